//! How inbound requests prove themselves, and the providers' delivery ids.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Barrier;
use std::thread;

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::support::door::{self, BEARER, Door, TOKEN, compute_hmac};
use crate::support::{Process, Project, provided, wait_until};

const SECRET: &str = "whsec_c2VjcmV0LW9mLXRoZS1pbmJvdW5kLXRlc3Rz";
const BODY: &str = "{\"id\": \"evt_1\",\n  \"note\": \"Grüße 🚚\"}";

/// Prints a line of headers for each age in seconds.
const SIGN: &str = "
import datetime, json, sys, time
scheme, secret, body, *ages = sys.argv[1:]
for at in (int(time.time()) - int(age) for age in ages):
    if scheme == 'stripe':
        import stripe
        print(json.dumps([['Stripe-Signature', stripe.WebhookSignature.generate_signature_header(body, secret, at)]]))
    else:
        from standardwebhooks import Webhook
        signature = Webhook(secret).sign('msg_1', datetime.datetime.fromtimestamp(at, datetime.timezone.utc), body)
        print(json.dumps([['webhook-id', 'msg_1'], ['webhook-timestamp', str(at)], ['webhook-signature', signature]]))
";

fn hook(scheme: &str, more: &str) -> Door {
    Door::new(&format!("verify = '{scheme}'\nsecret = ['whsec_b2xkZXI=', '{SECRET}']\n{more}"))
}

fn hmac(body: &str) -> Vec<u8> {
    compute_hmac(SECRET, body)
}

fn the_package_signs(scheme: &str) {
    let Some(python) = provided("ROWHOOK_TEST_PYTHON", "the stripe and standardwebhooks packages") else { return };
    let door = hook(scheme, "");
    let mut command = Command::new(python);
    command.env("PYTHONUTF8", "1").args(["-c", SIGN, scheme, SECRET, BODY, "0", "100", "400", "-400"]);
    let signed = Process::spawn(&mut command).wait().success().json();
    let post = |index: usize, body: &str| {
        let pairs = signed[index].as_array().unwrap().iter();
        door.post(&pairs.map(|pair| (pair[0].as_str().unwrap(), pair[1].as_str().unwrap())).collect::<Vec<_>>(), body)
    };
    post(0, &BODY.replace('\n', "")).expect(401).mentions("signature is wrong");
    post(2, BODY).expect(401).mentions("timestamp");
    post(3, BODY).expect(401).mentions("timestamp");
    door.post(&[], BODY).expect(401).mentions("missing");
    assert!(door.bodies().is_empty());

    assert_eq!(post(0, BODY).expect(200).json()["duplicates"], 0);
    // The provider's retry has another time and signature, and the same id.
    assert_eq!(post(1, BODY).expect(200).json()["duplicates"], 1);
    assert_eq!(door.bodies(), [BODY]);
}

#[test]
fn the_stripe_package_signs() {
    the_package_signs("stripe");
}

#[test]
fn the_standardwebhooks_package_signs() {
    the_package_signs("standard");
}

#[test]
fn github_shopify_and_plain_hmac_sign_the_raw_body() {
    let (in_hex, in_base64) = (hex::encode(hmac(BODY)), BASE64_STANDARD.encode(hmac(BODY)));
    for (scheme, more, header, signature, id_header) in [
        ("github", "", "X-Hub-Signature-256", &format!("sha256={in_hex}"), "X-GitHub-Delivery"),
        ("shopify", "", "X-Shopify-Hmac-Sha256", &in_base64, "X-Shopify-Webhook-Id"),
        ("hmac", "", "X-Signature", &in_hex, "Idempotency-Key"),
        ("hmac", "header = 'X-Proof'\ndedupe_header = 'X-Number'", "X-Proof", &in_base64, "X-Number"),
    ] {
        let door = hook(scheme, more);
        door.post(&[(header, signature)], format!("{BODY} ")).expect(401);
        for wrong in ["", "sha256=", &signature[..signature.len() - 4], SECRET] {
            door.post(&[(header, wrong)], BODY).expect(401);
        }
        for id in ["1", "2", "1"] {
            door.post(&[(header, signature), (id_header, id)], BODY).expect(200);
        }
        assert_eq!(door.bodies(), [BODY; 2], "{scheme}");
        door.daemon.stop();
        assert!(door.project.files_holding(signature).is_empty());
    }
}

#[test]
fn a_github_form_holds_its_json_in_a_field() {
    let (door, body) = (hook("github", ""), "payload=%7B%22a%22%3A+1%7D");
    let signature = format!("sha256={}", hex::encode(hmac(body)));
    let headers = [("x-hub-signature-256", signature.as_str()), ("content-type", "application/x-www-form-urlencoded")];
    door.post(&headers, body).expect(200);
    assert_eq!(door.bodies(), [r#"{"a": 1}"#]);
}

#[test]
fn the_same_signed_request_many_times_at_once_lands_once() {
    let (door, together) = (hook("github", ""), Barrier::new(8));
    let signature = format!("sha256={}", hex::encode(hmac(BODY)));
    let headers = [("x-hub-signature-256", signature.as_str()), ("x-github-delivery", "1")];
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let mut caller = door.connect();
                together.wait();
                caller.post("/in/shop", &headers, BODY.as_bytes()).unwrap().expect(200);
            });
        }
    });
    assert_eq!(door.bodies(), [BODY]);
}

#[test]
fn without_an_id_a_signed_body_is_a_repeat_for_a_moment_only() {
    let (door, signature) = (hook("hmac", ""), hex::encode(hmac(BODY)));
    let request = door::request("/in/shop", &[("x-signature", &signature)], BODY.as_bytes());
    let mut caller = door.connect();
    caller.write(request.repeat(2)).unwrap();
    let duplicates = [(); 2].map(|()| caller.answer().unwrap().expect(200).json()["duplicates"].clone());
    assert_eq!(duplicates, [0, 1]);
    door.project.store_sql("UPDATE seen SET until = until - 2000");
    assert_eq!(door.post(&[("x-signature", &signature)], BODY).json()["duplicates"], 0);
}

#[test]
fn without_an_id_a_signed_body_is_new_after_a_different_request() {
    let (open, closed) = (r#"{"state":"open"}"#, r#"{"state":"closed"}"#);
    for (scheme, header) in [("hmac", "x-signature"), ("github", "x-hub-signature-256")] {
        let door = hook(scheme, "dedupe_header = 'x-id'");
        // An empty header is no delivery id.
        let requests = [(open, ""), (closed, ""), (open, ""), (open, ""), (closed, "1"), (open, ""), (closed, "1")];
        for (body, id) in requests {
            door.post(&[(header, &hex::encode(compute_hmac(SECRET, body))), ("x-id", id)], body).expect(200);
        }
        assert_eq!(door.bodies(), [open, closed, open, closed, open], "{scheme}");
    }
}

#[test]
fn concurrent_copies_of_a_signed_body_make_one_call() {
    let (door, barrier) = (hook("hmac", ""), Barrier::new(8));
    let signature = hex::encode(compute_hmac(SECRET, BODY));
    thread::scope(|scope| {
        for mut connection in [(); 8].map(|()| door.connect()) {
            let (barrier, signature) = (&barrier, &signature);
            scope.spawn(move || {
                barrier.wait();
                connection.post("/in/shop", &[("x-signature", signature)], BODY.as_bytes()).unwrap().expect(200);
            });
        }
    });
    assert_eq!(door.bodies(), [BODY]);
}

#[test]
fn a_token_comes_where_the_config_says() {
    let (in_query, in_key) = (format!("/in/shop?a=1&token={TOKEN}"), format!("/in/shop?key={TOKEN}"));
    let requests: [(&str, &[(&str, &str)]); 6] = [
        ("/in/shop", &[BEARER]),
        (&in_query, &[]),
        ("/in/shop", &[("x-gitlab-token", TOKEN)]),
        (&in_key, &[]),
        (&in_query[..in_query.len() - 1], &[]),
        ("/in/shop?token=&key=", &[("authorization", "Bearer ")]),
    ];
    for (keys, expected) in [
        ("", [200, 200, 401, 401, 401, 401]),
        ("header = 'X-Gitlab-Token'", [401, 401, 200, 401, 401, 401]),
        ("query = 'key'", [401, 401, 401, 200, 401, 401]),
    ] {
        let door = Door::new(keys);
        let statuses = requests.map(|(target, headers)| door.connect().post(target, headers, b"{}").unwrap().status);
        assert_eq!(statuses, expected, "{keys}");
    }
}

#[test]
fn the_secret_command_saves_a_new_secret_once_and_prints_the_url() {
    let config = door::config("verify = 'token'\nsecret = { credential = 'shop' }", "url = 'sqlite:o.db'\ntable = 't'");
    let project = Project::new(&config.replace("[listen]", "[listen]\ninbound_url = 'https://hooks.example.com/'"));
    project.run(&["check"]).expect_code(2).mentions(&["inbound.shop.secret"]);
    let printed = project.ok(&["secret", "shop"]).stdout;
    let target = printed.lines().next().unwrap().strip_prefix("url     https://hooks.example.com").unwrap();
    assert_eq!(project.path("credentials/shop").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_ne!(project.ok(&["secret", "shop"]).stdout, printed);

    Door::open(project).connect().post(target, &[], b"{}").unwrap().expect(200);
}

#[test]
fn one_signed_body_under_two_topics_is_two_events() {
    let (door, signature) = (hook("hmac", ""), hex::encode(hmac(BODY)));
    let build_request =
        |topic| door::request("/in/shop", &[("x-signature", &signature), ("x-topic", topic)], BODY.as_bytes());
    let mut caller = door.connect();
    caller.write(["created", "paid"].map(build_request).concat()).unwrap();
    (0..2).for_each(|_| drop(caller.answer().unwrap().expect(200)));
    assert_eq!(door.bodies(), [BODY; 2]);
}

#[test]
fn woocommerce_pings_signs_and_gives_one_delivery_id_to_different_events() {
    let hook = "verify = 'woocommerce'\nsecret = { credential = 'shop' }";
    let project = Project::new(&door::config(hook, "url = 'sqlite:out.db'\ntable = 'landed'"));
    let printed = project.ok(&["secret", "shop"]).stdout;
    let (door, secret) = (Door::open(project), printed.split_whitespace().last().unwrap());
    let form = ("content-type", "application/x-www-form-urlencoded");
    assert_eq!(door.post(&[form], "webhook_id=3").expect(200).json()["records"], 0);
    assert_eq!(door.project.status("inbound", "shop")["state"], "new");
    for body in ["webhook_id=3&total=1", "webhook_id=", r#"{"webhook_id":3}"#] {
        door.post(&[form], body).expect(401);
    }
    let post_signed = |secret: &str, topic: &str, body: &str| {
        let signature = BASE64_STANDARD.encode(compute_hmac(secret, body));
        let id = ("X-WC-Webhook-Delivery-ID", "one-second");
        door.post(&[("X-WC-Webhook-Signature", &signature), ("X-WC-Webhook-Topic", topic), id], body)
    };
    let (first, second) = (r#"{"id":1}"#, r#"{"id":2}"#);
    post_signed("another", "order.updated", first).expect(401);
    for (topic, body) in [("order.updated", first), ("order.updated", second), ("order.deleted", second)].repeat(2) {
        let duplicate_counts = [(); 2].map(|()| post_signed(secret, topic, body).json()["duplicates"].clone());
        assert_eq!(duplicate_counts, [0, 1]);
    }
    assert_eq!(door.bodies(), [first, second, second].repeat(2));
    assert_eq!(door.project.json(&["deliveries"]).last().unwrap()["delivery_id"], "one-second");
}

#[test]
fn only_woocommerce_has_an_unsigned_ping() {
    hook("hmac", "").post(&[], "webhook_id=3").expect(401);
}

#[test]
fn guesses_are_rate_limited_where_the_secret_is_short() {
    for (scheme, header) in [("token", "authorization"), ("hmac", "x-signature")] {
        let post_with_secret = |door: &Door, secret: &str| {
            let proof =
                if scheme == "token" { format!("Bearer {secret}") } else { hex::encode(compute_hmac(secret, BODY)) };
            door.post(&[(header, &proof)], BODY)
        };
        let door = Door::new(&format!("verify = '{scheme}'\nsecret = 'short'"));
        post_with_secret(&door, "short").expect(200);
        wait_until("429 for the right secret", || {
            (0..10).for_each(|index| drop(post_with_secret(&door, &format!("guess-{index}"))));
            post_with_secret(&door, "short").status == 429
        });

        let door = Door::new(&format!("verify = '{scheme}'\nsecret = '{SECRET}'"));
        (0..50).for_each(|index| drop(post_with_secret(&door, &format!("guess-{index}")).expect(401)));
        post_with_secret(&door, SECRET).expect(200);
    }
}
