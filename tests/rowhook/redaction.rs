//! An echoed secret is redacted in every usual escaping, and ordinary text stays readable.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use crate::support::door::Door;
use crate::support::shop::{Shop, text};
use crate::support::{Project, Receiver, Reply, seed};

const SECRET: &str = "Zk3+Vq8/Lm2&Rw5=";

/// Each escapes one ASCII character.
const ESCAPES: [fn(u8) -> String; 8] = [
    |byte| format!("\\u{byte:04x}"),
    |byte| format!("\\u{byte:04X}"),
    |byte| format!("\\x{byte:02x}"),
    |byte| format!("%{byte:02x}"),
    |byte| format!("%{byte:02X}"),
    |byte| format!("&#{byte};"),
    |byte| format!("&#x{byte:x};"),
    |byte| format!("&#X{byte:04X};"),
];

/// Escapes all punctuation and some other characters, each in a random style.
fn escape_randomly(random: &mut fastrand::Rng, text: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() && random.u8(..4) > 0 {
        true => char::from(byte).to_string(),
        false => ESCAPES[random.usize(..ESCAPES.len())](byte),
    };
    text.bytes().map(escape).collect()
}

/// `SECRET` in four encodings, between ordinary words.
fn build_echo() -> String {
    let base64 = BASE64_STANDARD.encode(SECRET);
    format!(r"got Zk3\u002BVq8\/Lm2\u0026Rw5\u003d, Zk3%2bVq8%2fLm2%26Rw5%3d, Zk3&#43;Vq8/Lm2&amp;Rw5=, {base64} here")
}

const REDACTED_ECHO: &str = "got [redacted], [redacted], [redacted], [redacted] here";

/// Returns what the store keeps of `reply`.
fn get_stored_reply(shop: &Shop, reply: &str) -> String {
    let reply = Reply::status(400).body(reply);
    shop.crm.reply(move |_| reply.clone());
    shop.create(1..=1);
    shop.send();
    text(&shop.show(0)["attempts"][0]["response"])
}

#[test]
fn random_secrets_under_random_layers_of_escapes() {
    let mut random = fastrand::Rng::with_seed(seed());
    for _ in 0..5 {
        let secret: String = (0..random.usize(8..40)).map(|_| random.char('!'..='~')).collect();
        let shop = Shop::new(&format!("bearer = {}", json!(secret)));
        let mut escape_secret =
            |layer_count| (0..layer_count).fold(secret.clone(), |text, _| escape_randomly(&mut random, &text));
        let echoes: Vec<_> = (0..40).map(|index| escape_secret(index % 4)).collect();
        let replies = echoes.clone();
        shop.crm.reply(move |request| Reply::ok().body(format!("got {} %20 here", replies[request.index])));
        shop.create(1..=40);
        shop.send();
        let responses = shop.store_sql("SELECT response FROM attempt ORDER BY call_id");
        assert_eq!(responses.len(), echoes.len());
        for (row, echo) in responses.iter().zip(echoes) {
            assert_eq!(row[0], "got [redacted] %20 here", "{secret} as {echo}");
        }
    }
}

#[test]
fn an_escaped_secret_that_crosses_the_end_of_the_excerpt() {
    let shop = Shop::new(&format!("bearer = '{SECRET}'"));
    let (padding, escaped) = (".".repeat(4_080), SECRET.bytes().map(ESCAPES[0]).collect::<String>());
    let reply = get_stored_reply(&shop, &format!("{padding}{escaped}{padding}"));
    assert_eq!(reply.trim_start_matches('.'), "[redacted]");
}

#[test]
fn echoes_by_a_pulled_api_and_an_oauth2_provider() {
    let server = Receiver::start();
    server.reply(|_| Reply::status(400).body(build_echo()));
    let url = server.url();
    for login in [
        format!("bearer = '{SECRET}'"),
        format!("oauth2 = {{ token_url = '{url}', client_id = 'rowhook', client_secret = '{SECRET}' }}"),
    ] {
        let project = Project::new(&format!("[pull.orders]\nurl = '{url}'\nid = 'id'\n{login}"));
        project.run(&["poll"]).expect_code(1).mentions(&[REDACTED_ECHO]);
        project.ok(&["errors", "--json"]).mentions(&[REDACTED_ECHO]);
    }
}

#[cfg(feature = "sqs")]
#[test]
fn an_echo_by_a_broker() {
    let shop = Shop::new(&format!("aws = {{ access_key_id = 'AKID', secret_access_key = '{SECRET}', region = 'r' }}"));
    shop.set_url(&format!("sqs+http://{}/123456789012/orders", shop.crm.address()));
    assert_eq!(get_stored_reply(&shop, &build_echo()), format!("HTTP 400: {REDACTED_ECHO}"));
}

#[test]
fn an_echo_in_an_inbound_header_and_excerpt() {
    let door = Door::new(&format!("verify = 'token'\nsecret = '{SECRET}'\nrequire = ['id']"));
    let (bearer, echo) = (format!("Bearer {SECRET}"), build_echo());
    door.post(&[("authorization", &bearer)], &echo).expect(422);
    door.post(&[("authorization", &bearer), ("x-original-uri", &echo)], r#"{"id": 1}"#).expect(200);
    door.settle();
    assert_eq!(door.project.json(&["deliveries"])[0]["excerpt"], REDACTED_ECHO);
    door.daemon.stop();
    assert_eq!(door.project.files_holding("Vq8"), [door.project.path("rowhook.toml")]);
}

#[test]
fn words_and_numbers_from_the_url_and_headers_stay_readable() {
    let shop = Shop::new(
        "basic = { username = 'integration', password = 'hunter22' }
         headers = { X-Api-Version = '2027', Accept-Language = 'en-US', X-Tenant = 'northwind', Prefer = 'return=minimal' }",
    );
    shop.set_url(&format!(
        "{}/api/v2/SalesOrders/20270108/customers?status=completed&since=2027-01-08",
        shop.crm.url()
    ));
    let reply = "customers.edit at /api/v2/SalesOrders/20270108/customers?status=completed&since=2027-01-08 is denied \
                 to integration of northwind in en-US since 2027-01-08 with return=minimal";
    assert_eq!(get_stored_reply(&shop, reply), reply);
}

#[test]
fn secrets_in_the_url_and_headers_are_redacted() {
    let mut shop = Shop::new(&format!(
        "headers = {{ X-Api-Key = 'sunshine', X-Tenant = {{ env = 'TENANT' }}, X-Shop = 'f3A9c27Be41d', \
         Cookie = 'lang=en; sid=77c0ffee41', Authorization = 'Basic {}' }}\nsign = 'whsec_c2lnbmluZy1rZXk='",
        BASE64_STANDARD.encode("ann:pw7")
    ));
    shop.set_env("TENANT", "northwind");
    let path = "services/T024BE7LD/o2r7ufx/bot4711:AAHdqTcvCH1vGW/key/opensesame?password=letmein&t=9f8e7d6c";
    shop.set_url(&format!("{}/{path}", shop.crm.url()));
    let secrets = format!(
        "sunshine northwind f3A9c27Be41d 77c0ffee41 pw7 T024BE7LD o2r7ufx AAHdqTcvCH1vGW opensesame letmein 9f8e7d6c \
         c2lnbmluZy1rZXk= {}",
        BASE64_URL_SAFE_NO_PAD.encode("northwind")
    );
    assert_eq!(get_stored_reply(&shop, &secrets), ["[redacted]"; 13].join(" "));
}

#[test]
fn the_path_of_a_url_that_is_kept_out_of_the_config_is_redacted_whole() {
    let mut shop = Shop::new("");
    let url = format!("{}/hooks", shop.crm.url());
    shop.edit_config(&format!("\"{url}\""), "{ env = 'URL' }");
    shop.set_env("URL", format!("{url}/purple-monkey"));
    assert_eq!(get_stored_reply(&shop, "no hooks at /hooks/purple-monkey"), "no hooks at [redacted]");
}

#[test]
fn a_secret_is_redacted_when_wrapped_in_another_case_in_hex_or_without_its_start() {
    let secret = "Zk9+qW/3xT7mLp0Rv8Ys2Hd5Bn1Jc4Ga==";
    let wrap_text = |text: &str, line_break: &str| [&text[..5], &text[5..30], &text[30..]].join(line_break);
    let mut echoes = vec![
        secret.to_lowercase(),
        secret.to_uppercase(),
        hex::encode(secret),
        hex::encode_upper(secret),
        secret[4..].to_owned(),
        secret[24..].to_owned(),
        secret[4..20].to_owned(),
        secret[2..].to_lowercase().replace('+', "%2B"),
    ];
    for line_break in ["\n", "\r\n\t", "\n    ", r"\n", r"\r\n", r"\\n", "%0D%0A", "&#10;"] {
        echoes.extend([secret, &BASE64_STANDARD.encode(secret)].map(|text| wrap_text(text, line_break)));
    }
    let shop = Shop::new(&format!("bearer = '{secret}'"));
    let reply = format!("got {}\nhere", echoes.join(",\n"));
    let expected = format!("got {}\nhere", vec!["[redacted]"; echoes.len()].join(",\n"));
    assert_eq!(get_stored_reply(&shop, &reply), expected);
}
