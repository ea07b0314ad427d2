//! No secret reaches a log, an error, a listing or the store.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::shop::{Shop, text};
use crate::support::{Project, Receiver, Reply, closed_port};

/// Every secret in these tests contains this.
const MARK: &str = "s3cr3t";

/// Runs every command that could let one of `secrets` slip, and searches what they leave.
#[track_caller]
fn assert_kept(shop: &mut Shop, secrets: &[&str]) {
    shop.set_env("ROWHOOK_LOG_LEVEL", "trace");
    let commands = [
        "check",
        "poll",
        "send",
        "test order_changed",
        "status",
        "status --json",
        "calls",
        "calls --json",
        "show 1",
        "show 1 --json",
        "errors",
        "errors --json",
    ];
    for command in commands {
        let output = shop.run(&Vec::from_iter(command.split(' '))).text();
        for secret in secrets {
            assert!(!output.contains(secret), "{command}:\n{output}");
        }
    }
    for secret in secrets {
        let mut holders = shop.files_holding(secret);
        holders.retain(|path| !path.ends_with("rowhook.toml"));
        assert!(holders.is_empty(), "{secret} is in {holders:?}");
    }
}

fn echo(receiver: &Receiver) {
    receiver.reply(|r| Reply::status(400).body(format!("{} {:?} {}", r.target, r.headers, r.body)));
}

#[test]
fn the_url_of_an_endpoint_that_refuses_connections() {
    let mut shop = Shop::new("");
    let address = closed_port();
    shop.set_url(&format!("http://ann:{MARK}-1@{address}/hooks/{MARK}-2?token={MARK}-3"));
    shop.create(1..=1);
    assert_kept(&mut shop, &[MARK]);
    assert_eq!(shop.call(0)["error_code"], "connect");
}

#[test]
fn what_a_receiver_echoes() {
    let endpoints = [
        r#"bearer = "s3cr3t-bearer""#,
        r#"basic = { username = "ann", password = "s3cr3t-password" }"#,
        r#"api_key = { query = "key", value = "s3cr3t/key+1=" }"#,
        r#"api_key = { header = "X-Key", value = "s3cr3t-key" }"#,
        r#"headers = { X-Token = "s3cr3t-header", Authorization = "Token s3cr3t-other" }"#,
    ];
    let basic = BASE64_STANDARD.encode("ann:s3cr3t-password");
    for endpoint in endpoints {
        let mut shop = Shop::new(endpoint);
        let url = shop.crm.url();
        shop.set_url(&format!("{url}/{MARK}-path/REC_OR_TRANS_ID?t={MARK}-query"));
        echo(&shop.crm);
        shop.create(1..=1);
        assert_kept(&mut shop, &[MARK, &basic]);
        let response = text(&shop.show(0)["attempts"][0]["response"]);
        assert!(response.contains("webhook-id"), "{response}");
    }
}

#[test]
fn a_key_that_stands_as_the_user_name() {
    let mut shop = Shop::new(&format!("basic = {{ username = '{MARK}-key', password = 'api_token' }}"));
    shop.crm.reply(|_| Reply::status(400).body(format!("unknown user {MARK}-key")));
    shop.create(1..=1);
    assert_kept(&mut shop, &[MARK]);
}

#[test]
fn an_echo_that_is_escaped_or_cut_off() {
    let token = format!("{MARK}/{}", "long+token/".repeat(30));
    let mut shop = Shop::new(&format!("bearer = {token:?}"));
    shop.crm.reply(move |request| {
        let body = match request.index {
            0 => token.replace('/', "\\/"),
            1 => token.replace('/', "%2F").replace('+', "%2B"),
            _ => token.repeat(100),
        };
        Reply::status(400).body(body)
    });
    shop.create(1..=3);
    assert_kept(&mut shop, &[MARK, "long"]);
    assert_eq!(shop.statuses(), ["Fail-Final"; 3]);
}

#[test]
fn oauth2_tokens_and_what_their_provider_echoes() {
    let provider = Receiver::start();
    let mut shop = Shop::new(&format!(
        "[endpoint.crm.oauth2]\ntoken_url = \"{}/{MARK}-tenant\"\nclient_id = \"rowhook\"\n\
         client_secret = \"{MARK}-client\"\nrefresh_token = \"{MARK}-refresh\"\n\
         client_auth = \"body\"",
        provider.url()
    ));
    echo(&shop.crm);
    let grants = [r#"{"access_token": "s3cr3t-access"}"#, r#"{"accessToken": "s3cr3t-under-another-name"}"#];
    for (id, grant) in (1..).zip(grants) {
        provider.reply(move |_| Reply::ok().body(grant));
        shop.create(id..=id);
        assert_kept(&mut shop, &[MARK]);
    }
    echo(&provider);
    shop.retry();
    assert_kept(&mut shop, &[MARK]);
    assert_eq!(shop.statuses(), ["Fail-Final", "Fail-Retry"]);
}

#[test]
fn a_signing_secret_that_an_oauth2_endpoint_echoes() {
    let (provider, secret) = (Receiver::start(), "c2lnbmluZyBzZWNyZXQgb2YgdGhlIHRlc3Qh");
    provider.reply(|_| Reply::ok().body(r#"{"access_token": "access-1"}"#));
    let oauth2 = format!("oauth2 = {{ token_url = '{}', client_id = 'rowhook' }}", provider.url());
    let mut shop = Shop::new(&format!("sign = 'whsec_{secret}'\n{oauth2}"));
    shop.crm.reply(move |_| Reply::status(400).body(format!("expected a signature by {secret}")));
    shop.create(1..=1);
    assert_kept(&mut shop, &[secret]);
}

#[test]
fn the_password_of_a_source_that_is_down() {
    for scheme in ["postgres", "mysql"] {
        let mut shop = Shop::new("");
        let url = format!("{scheme}://reader:{MARK}@{}/erp", closed_port());
        shop.edit_config(shop.erp.url(), &url);
        assert_kept(&mut shop, &[MARK]);
        assert_eq!(shop.status("query_run", "orders")["state"], "failing");
    }
}

#[test]
fn config_errors() {
    crate::support::store::use_sqlite();
    let url = "url = \"https://crm.invalid\"";
    let configs = [
        format!("[endpoint.crm]\n{url}\nbearer = \"{MARK}"),
        format!("[endpoint.crm]\n{url}\nbearer = {MARK}"),
        format!("[endpoint.crm]\n{url}\nbearer = \"{MARK}\" x"),
        format!("[endpoint.crm]\n{url}\nbearer = \"a\"\nbearer = \"{MARK}\""),
        format!("[endpoint.crm]\n{url}\nbearer = [\"{MARK}\"]"),
        format!("[endpoint.crm]\n{url}\nbearer = \"{MARK}\\n\\u0000\""),
        format!("[endpoint.crm]\n{url}\nbaerer = \"{MARK}\""),
        format!("[endpoint.crm]\n{url}\nbasic = \"ann:{MARK}\""),
        format!("[endpoint.crm]\n{url}\napi_key = \"{MARK}\""),
        format!("[endpoint.crm]\n{url}\nheaders = \"X-Key: {MARK}\""),
        format!("[endpoint.crm]\n{url}\nsign = \"whsec_{MARK}!\""),
        format!("[endpoint.crm]\nurl = \"htps://crm.invalid/{MARK}\""),
        format!("[endpoint.crm]\nurl = \"http://crm.invalid/{MARK}\""),
        format!("[endpoint]\ncrm = \"https://crm.invalid/{MARK}\""),
        format!("[source.erp]\nurl = \"postgress://ann:{MARK}@db.invalid/erp\""),
        format!("[source.erp]\nurl = \"postgres://ann:{MARK}/@db.invalid:port/erp\""),
        format!("[store]\nurl = \"oracle://ann:{MARK}@db.invalid/erp\""),
    ];
    for config in configs {
        let output = Project::new(&config).run(&["check"]);
        assert_eq!(output.code, Some(2), "{config}");
        assert!(!output.text().contains(MARK), "{}", output.text());
    }
}

#[test]
fn the_files_of_the_store_are_for_their_owner_alone() {
    crate::support::store::use_sqlite();
    use std::os::unix::fs::PermissionsExt;

    let shop = Shop::new("");
    let _daemon = shop.daemon();
    shop.insert(1..=1);
    shop.crm.wait_for(1);
    let mut files = shop.files();
    files.retain(|path| !path.ends_with("rowhook.toml"));
    assert!(files.contains(&shop.path("rowhook.db-wal")), "{files:?}");
    for file in files {
        let mode = file.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{file:?}");
    }
}
