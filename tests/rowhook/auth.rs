//! How a request proves where it comes from: tokens, OAuth2, client certificates and signatures.

use std::collections::HashMap;
use std::mem::replace;
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::{Value, json};

use crate::support::shop::{Shop, text};
use crate::support::{Authority, Process, Receiver, Reply, Request, leave_out, provided};

fn request_with(endpoint: &str) -> Request {
    let shop = Shop::new(endpoint);
    shop.set_url(&format!("{}/hooks?v=2", shop.crm.url()));
    shop.create(1..=1);
    shop.send();
    shop.crm.requests().remove(0)
}

fn basic(credentials: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(credentials))
}

#[test]
fn bearer_basic_and_api_keys() {
    let request = request_with(r#"bearer = "token-1""#);
    assert_eq!(request.header("authorization"), Some("Bearer token-1"));

    let request = request_with(r#"basic = { username = "ann", password = "pä:ss" }"#);
    assert_eq!(request.header("authorization"), Some(&*basic("ann:pä:ss")));

    let request = request_with(r#"api_key = { header = "X-Api-Key", value = "key-1" }"#);
    assert_eq!(request.header("x-api-key"), Some("key-1"));
    assert_eq!(request.header("authorization"), None);

    let request = request_with(r#"api_key = { query = "key", value = "a&b=c" }"#);
    assert_eq!(request.target, "/hooks?v=2&key=a%26b%3Dc");
}

/// A shop whose endpoint gets its tokens from the second receiver: `access-0`, `access-1`…
fn shop_with_oauth2(more: &str) -> (Shop, Receiver) {
    let provider = Receiver::start();
    provider.reply(|request| grant(request, 3600));
    let shop = Shop::new(&format!(
        "[endpoint.crm.oauth2]\ntoken_url = \"{}/token\"\nclient_id = \"rowhook\"\n\
         client_secret = \"client-secret\"\n{more}",
        provider.url()
    ));
    (shop, provider)
}

fn grant(request: &Request, expires_in: u64) -> Reply {
    let tokens = json!({
        "access_token": format!("access-{}", request.index),
        "refresh_token": format!("refresh-{}", request.index),
        "token_type": "Bearer",
        "expires_in": expires_in,
    });
    Reply::ok().body(tokens.to_string())
}

fn form(request: &Request) -> HashMap<String, String> {
    serde_urlencoded::from_str(&request.body).unwrap()
}

fn tokens_seen(shop: &Shop) -> Vec<String> {
    let token = |request: &Request| request.header("authorization").unwrap()[7..].to_owned();
    shop.crm.requests().iter().map(token).collect()
}

#[test]
fn oauth2_fetches_one_token_for_many_calls() {
    let (shop, provider) = shop_with_oauth2("scope = \"read write\"\naudience = \"crm\"");
    shop.create(1..=3);
    shop.send();

    assert_eq!(tokens_seen(&shop), ["access-0"; 3]);
    assert_eq!(provider.count(), 1);
    let request = &provider.requests()[0];
    let authorization = basic("rowhook:client-secret");
    assert_eq!(request.header("authorization"), Some(&*authorization));
    let form = form(request);
    assert_eq!(form["grant_type"], "client_credentials");
    assert_eq!((&*form["scope"], &*form["audience"]), ("read write", "crm"));
    assert!(!form.contains_key("client_secret"));
}

#[test]
fn oauth2_can_put_the_client_in_the_body() {
    let (shop, provider) = shop_with_oauth2(r#"client_auth = "body""#);
    shop.create(1..=1);
    shop.send();

    let request = &provider.requests()[0];
    assert_eq!(request.header("authorization"), None);
    assert_eq!(form(request)["client_id"], "rowhook");
    assert_eq!(form(request)["client_secret"], "client-secret");
}

#[test]
fn oauth2_renews_a_token_that_has_expired() {
    let (shop, provider) = shop_with_oauth2("");
    provider.reply(|request| grant(request, 1));
    shop.crm.reply(|request| match request.index {
        0 => Reply::ok().after(Duration::from_millis(1100)),
        _ => Reply::ok(),
    });
    shop.create(1..=2);
    shop.send();
    assert_eq!(tokens_seen(&shop), ["access-0", "access-1"]);
}

#[test]
fn oauth2_renews_once_on_401() {
    let (shop, _provider) = shop_with_oauth2("");
    shop.crm.reply(|request| Reply::status([200, 401, 200, 401, 401][request.index]));
    shop.create(1..=3);
    shop.send();

    assert_eq!(shop.received(), [1, 2, 2, 3, 3]);
    assert_eq!(tokens_seen(&shop), ["access-0", "access-0", "access-1", "access-1", "access-2"]);
    assert_eq!(shop.statuses(), ["Success", "Success", "Fail-Retry"]);
    assert_eq!(shop.call(1)["retry_count"], 0);
}

#[test]
fn concurrent_requests_share_one_renewal() {
    let (shop, provider) = shop_with_oauth2("");
    shop.edit_config("[endpoint.crm]", "[endpoint.crm]\norder = \"record\"\nconcurrency = 8");
    shop.crm.reply(|request| match request.header("authorization") {
        Some("Bearer access-0") => Reply::status(401).after(Duration::from_millis(50)),
        _ => Reply::ok(),
    });
    shop.create(1..=16);
    shop.send();
    assert_eq!(shop.count("Success"), 16);
    assert_eq!(provider.count(), 2);
}

#[test]
fn a_provider_that_refuses_burns_no_calls() {
    let (shop, provider) = shop_with_oauth2("");
    provider.reply(|_| Reply::status(400).body(r#"{"error": "invalid_client"}"#));
    shop.create(1..=2);
    shop.send();

    assert_eq!(shop.statuses(), ["Fail-Retry", "Pending"]);
    assert!(text(&shop.call(0)["error_message"]).contains("invalid_client"));
    assert_eq!(shop.crm.count(), 0);
}

/// Writes `key.pem` with `openssl genpkey`. False if the test has to be skipped.
fn generate_key(shop: &Shop, options: &str) -> bool {
    let output = shop.shell(&format!("openssl genpkey -algorithm {options} -out key.pem")).output().unwrap();
    if !output.status.success() {
        leave_out("openssl");
    }
    output.status.success()
}

#[test]
fn an_assertion_is_signed_with_the_configured_algorithm() {
    let (rsa, p256, p384) = ("RSA", "EC -pkeyopt group:P-256", "EC -pkeyopt group:P-384");
    let cases: [(_, _, &dyn VerificationAlgorithm, _); 9] = [
        (rsa, "RS256", &signature::RSA_PKCS1_2048_8192_SHA256, "ES256"),
        (rsa, "RS384", &signature::RSA_PKCS1_2048_8192_SHA384, "EdDSA"),
        (rsa, "RS512", &signature::RSA_PKCS1_2048_8192_SHA512, "HS256"),
        (rsa, "PS256", &signature::RSA_PSS_2048_8192_SHA256, "none"),
        (rsa, "PS384", &signature::RSA_PSS_2048_8192_SHA384, "ES384"),
        (rsa, "PS512", &signature::RSA_PSS_2048_8192_SHA512, "RS1"),
        (p256, "ES256", &signature::ECDSA_P256_SHA256_FIXED, "RS256"),
        (p384, "ES384", &signature::ECDSA_P384_SHA384_FIXED, "ES256"),
        ("Ed25519", "EdDSA", &signature::ED25519, "PS256"),
    ];
    let (shop, provider) = shop_with_oauth2("algorithm = 'RS256'");
    shop.run(&["check"]).expect_code(2).mentions(&["endpoint.crm.oauth2.algorithm", "private_key"]);
    shop.edit_config("client_secret = \"client-secret\"", "private_key = { file = 'key.pem' }");
    let mut configured = "RS256";
    let mut set_algorithm =
        |name| shop.edit_config(&format!("'{}'", replace(&mut configured, name)), &format!("'{name}'"));
    for (key_options, algorithm, verifier, mismatch) in cases {
        if !generate_key(&shop, key_options) {
            return;
        }
        set_algorithm(mismatch);
        shop.run(&["check"]).expect_code(2).mentions(&["endpoint.crm.oauth2.algorithm"]);
        set_algorithm(algorithm);
        shop.ok(&["test", "order_changed"]);

        let assertion = form(provider.requests().last().unwrap())["client_assertion"].clone();
        let parts: Vec<_> = assertion.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap()).collect();
        assert_eq!(serde_json::from_slice::<Value>(&parts[0]).unwrap()["alg"], algorithm);
        let key = rcgen::KeyPair::from_pem(&std::fs::read_to_string(shop.path("key.pem")).unwrap()).unwrap();
        let message = assertion.rsplit_once('.').unwrap().0;
        UnparsedPublicKey::new(verifier, key.public_key_raw()).verify(message.as_bytes(), &parts[2]).expect(algorithm);
    }
}

#[test]
fn a_client_certificate_opens_a_receiver_that_demands_one() {
    let authority = Authority::generate();
    let receiver = Receiver::start_tls(authority.server(&["127.0.0.1"], Some(&authority)));
    let shop = Shop::with_receiver(receiver, "", "ca_file = \"ca.pem\"\n# identity");
    let (certificate, key) = authority.issue_pem(&["rowhook"]);
    shop.write("ca.pem", authority.pem());
    shop.write("client.pem", &certificate);
    shop.write("client.key", &key);
    shop.write("both.pem", certificate + &key);
    shop.create(1..=1);
    shop.send();
    assert_eq!(shop.statuses(), ["Fail-Retry"]);
    assert_eq!(shop.crm.count(), 0);

    let two_files = "client_cert = \"client.pem\"\nclient_key = \"client.key\"";
    shop.edit_config("# identity", two_files);
    shop.retry();
    shop.edit_config(two_files, r#"client_cert = "both.pem""#);
    shop.create(2..=2);
    shop.send();
    assert_eq!(shop.statuses(), ["Success"; 2]);
}

const OLD_KEY: &str = "whsec_b2xkLWtleS1vbGQta2V5LW9sZC1rZXktb2xk";
const NEW_KEY: &str = "whsec_bmV3LWtleS1uZXcta2V5LW5ldy1rZXktbmV3LWtleT8=";

const VERIFY: &str = "
import json, sys
from standardwebhooks import Webhook, WebhookVerificationError
key, body, headers = json.loads(open(sys.argv[1], 'rb').read())
try:
    Webhook(key).verify(body.encode(), dict(headers))
    print('valid')
except WebhookVerificationError:
    print('invalid')
";

#[test]
fn the_standardwebhooks_package_verifies_signatures_through_a_rotation() {
    let Some(python) = provided("ROWHOOK_TEST_PYTHON", "the standardwebhooks package") else {
        return;
    };
    let shop = Shop::with(r#"payload = "row""#, &format!("sign = {OLD_KEY:?}"));
    let verifies = |key: &str, index: usize| {
        let request = &shop.crm.requests()[index];
        let input = json!([key, request.body, request.headers]).to_string();
        let input = shop.write("request.json", input);
        let mut command = Command::new(&python);
        let verifier = Process::spawn(command.args(["-c", VERIFY]).arg(input));
        verifier.wait().success().stdout.trim() == "valid"
    };
    shop.create(1..=1);
    shop.edit(1, "Grüße, 你好 🚚");
    shop.send();
    assert!(shop.crm.requests()[1].body.contains("Grüße, 你好 🚚"));
    assert!(verifies(OLD_KEY, 1));
    assert!(!verifies(NEW_KEY, 1));

    let rotating = format!("[{NEW_KEY:?}, {OLD_KEY:?}]\nbatch = 2");
    shop.edit_config(&format!("{OLD_KEY:?}"), &rotating);
    shop.create(2..=3);
    shop.send();
    assert_eq!(shop.crm.requests()[2].orders(), [2, 3]);
    assert!(verifies(OLD_KEY, 2));
    assert!(verifies(NEW_KEY, 2));
}
