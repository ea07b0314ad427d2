//! People hear of trouble and of its end, in a handful of messages.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::shop::{Shop, text, texts};
use crate::support::{Authority, Process, Project, Receiver, Reply, provided, wait_for, wait_until};

const EMAIL: &str = "[alert.ops]\nfrom = 'rowhook <rowhook@example.com>'\nto = ['a@example.com', 'b@example.com']";

/// A shop whose alerts go to the returned receiver. `alert` continues the table `[alert.ops]`.
fn shop(endpoint: &str, alert: &str) -> (Shop, Receiver) {
    let chat = Receiver::start();
    let tables =
        format!("[endpoint.chat]\nurl = '{}'\nbearer = 'chat-token'\n[alert.ops]\nendpoint = 'chat'", chat.url());
    (Shop::new(&format!("{endpoint}\n{tables}\n{alert}")), chat)
}

/// The kinds of news in each message so far.
fn kinds(chat: &Receiver) -> Vec<String> {
    chat.bodies().iter().map(|body| texts(body["data"]["alerts"].as_array().unwrap(), "kind").join(" ")).collect()
}

struct MailServer {
    process: Process,
    port: String,
}

impl MailServer {
    fn start(args: &[&str]) -> Option<Self> {
        let mut python = Command::new(provided("ROWHOOK_TEST_PYTHON", "aiosmtpd")?);
        let process = Process::spawn(python.args(["-c", include_str!("support/mail_server.py")]).args(args));
        let port = wait_for("the mail server's port", || Some(process.logs().split_once('\n')?.0.to_owned()));
        Some(Self { process, port })
    }

    fn mails(&self) -> Vec<Value> {
        self.process.logs().lines().filter_map(|line| serde_json::from_str(line).ok()).skip(1).collect()
    }
}

#[test]
fn five_and_twenty_failures_in_a_row_and_the_recovery() {
    let (shop, chat) = shop(&format!("backoff = [{}]", "'1h', ".repeat(30)), "");
    shop.crm.reply(|_| Reply::status(401).body("<!channel> who are you"));
    shop.create(1..=50);
    for failures in 1..=22 {
        shop.retry();
        assert_eq!(chat.count(), usize::from(failures >= 5) + usize::from(failures >= 20), "after {failures}");
    }
    shop.crm.answer(200);
    shop.retry();
    shop.send();
    assert_eq!(kinds(&chat), ["failures_5", "failures_20", "recovery"]);

    let first = &chat.requests()[0];
    assert_eq!(first.header("authorization"), Some("Bearer chat-token"));
    assert_eq!(first.json()["data"]["alerts"][0]["subject"], "endpoint.crm");
    let text = text(&first.json()["text"]);
    assert!(text.contains("5 times in a row") && text.contains("HTTP 401: &lt;!channel>"), "{text}");
}

#[test]
fn a_hold_is_reported_after_ten_minutes() {
    let (mut shop, chat) = shop("", "");
    if !shop.control_clock() {
        return;
    }
    shop.crm.answer(503);
    shop.create(1..=3);
    for (minutes, messages) in [(0, 0), (9, 0), (11, 1), (16, 1)] {
        shop.set_clock(minutes);
        shop.send();
        assert_eq!(chat.count(), messages, "after {minutes} minutes");
    }
    assert!(chat.requests()[0].body.contains("rowhook try-again 1"));

    // To give the call up mends nothing.
    shop.ok(&["cancel", "1", "2", "3"]);
    shop.send();
    assert_eq!(kinds(&chat), ["hold"]);
    shop.crm.answer(200);
    shop.create(4..=4);
    shop.send();
    assert_eq!(kinds(&chat), ["hold", "recovery"]);
}

#[test]
fn fail_final_is_reported_at_once_and_then_once_an_hour() {
    let (mut shop, chat) = shop("", "");
    if !shop.control_clock() {
        return;
    }
    shop.crm.reply(|request| Reply::status(if request.orders()[0] % 2 == 1 { 422 } else { 200 }));
    for (minutes, ids) in [(0, 1..=2), (1, 3..=40), (61, 42..=42), (200, 44..=44)] {
        shop.set_clock(minutes);
        shop.create(ids);
        shop.send();
    }
    let headline = |body: &Value| text(&body["data"]["alerts"][0]["headline"]);
    assert_eq!(
        chat.bodies().iter().map(headline).collect::<Vec<_>>(),
        ["endpoint.crm has 1 Fail-Final call", "endpoint.crm has 20 Fail-Final calls"]
    );
}

#[test]
fn a_failing_query_run_and_the_flood_guard_are_reported_by_poll() {
    let (shop, chat) = shop("", "quiet = '0s'");
    shop.create(1..=20);
    shop.erp.execute("ALTER TABLE orders RENAME TO gone");
    (0..2).for_each(|_| _ = shop.run(&["poll"]).expect_code(1));
    shop.erp.execute("ALTER TABLE gone RENAME TO orders");
    shop.poll();

    shop.erp.execute("DELETE FROM orders");
    (0..2).for_each(|_| _ = shop.run(&["poll"]).expect_code(1));
    shop.ok(&["confirm", "orders"]);
    shop.poll();
    assert_eq!(kinds(&chat), ["failing", "recovery", "flood_guard", "recovery"]);
    assert!(chat.requests()[2].body.contains("rowhook confirm orders"));
}

#[test]
fn triggers_that_have_gone_are_reported() {
    let (shop, chat) = shop("", "[user_event.saved]\nsource = 'erp'\ntable = 'orders'");
    for args in [&["triggers", "saved"][..], &["triggers", "saved", "--remove"]] {
        shop.erp.execute(&shop.ok(args).stdout);
        shop.run(&["poll"]);
    }
    assert_eq!(kinds(&chat), ["failing"]);
    assert_eq!(chat.bodies()[0]["data"]["alerts"][0]["subject"], "user_event.saved");
}

#[test]
fn an_alert_that_cannot_be_sent_is_tried_again_and_fails_no_command() {
    let (shop, chat) = shop("", "");
    chat.answer(500);
    shop.crm.answer(400);
    shop.create(1..=1);
    shop.send().mentions(&["cannot send the alert"]);
    shop.run(&["test-alert", "ops"]).expect_code(1).mentions(&["HTTP 500"]);
    chat.answer(200);
    (0..2).for_each(|_| _ = shop.send());
    assert_eq!(kinds(&chat), ["fail_final", "test", "fail_final"]);
}

#[test]
fn an_outage_under_the_daemon_makes_a_handful_of_emails_through_a_restart() {
    let Some(server) = MailServer::start(&["plain"]) else { return };
    let shop = Shop::new(&format!("backoff = ['1ms']\n{EMAIL}\nsmtp = 'smtp://127.0.0.1:{}'", server.port));
    let has_said = |what: &str| server.mails().iter().any(|mail| text(&mail["text"]).contains(what));
    shop.crm.reply(|_| Reply::status(503).body("Wartung läuft"));
    shop.insert(1..=60);
    let daemon = shop.daemon();
    wait_until("the end of the retries", || shop.count("Fail-Final") == 60);
    daemon.wait_for_log("told ops that endpoint.crm has failed");
    daemon.stop();

    let _daemon = shop.daemon();
    shop.send();
    shop.crm.answer(200);
    shop.insert(61..=61);
    wait_until("the recovery", || has_said("endpoint.crm has recovered"));
    let mails = server.mails();
    assert!(mails.len() <= 5 && has_said("Fail-Final") && has_said("HTTP 503: Wartung läuft"), "{mails:#?}");
    assert_eq!(mails[0]["from"], "rowhook@example.com");
    assert_eq!(mails[0]["to"], json!(["a@example.com", "b@example.com"]));
    assert!(text(&mails[0]["subject"]).contains("endpoint.crm has"));
}

#[test]
fn email_goes_over_tls_with_a_login_that_stays_secret() {
    let (authority, mut project) = (Authority::generate(), Project::new(""));
    let (certificate, key) = authority.issue_pem(&["127.0.0.1"]);
    let files = [project.write("server.pem", certificate), project.write("server.key", key)];
    project.write("ca.pem", authority.pem());
    let [certificate, key] = files.each_ref().map(|path| path.to_str().unwrap());
    for (mode, scheme) in [("starttls", "smtp"), ("tls", "smtps")] {
        let Some(server) = MailServer::start(&[mode, certificate, key]) else { return };
        let url = |password: &str| format!("{scheme}://ops:{password}@127.0.0.1:{}", server.port);
        project.configure(&format!("{EMAIL}\nsmtp = {{ env = 'SMTP' }}\nstarttls = true"));
        project.set_env("SMTP", url("s3cret%2Fp%40ss"));
        project.run(&["test-alert", "ops"]).expect_code(1).mentions(&["certificate"]);

        project.edit_config("starttls", "ca_file = 'ca.pem'\nstarttls");
        project.ok(&["test-alert", "ops"]);
        project.ok(&["doctor"]).mentions(&["the mail server answers"]);
        project.set_env("SMTP", url("mistyped"));
        project.run(&["doctor"]).expect_code(1).mentions(&["535"]);
        let refused = project.run(&["test-alert", "ops"]).expect_code(1).mentions(&["535", "PLAIN [redacted]"]);
        assert!(!refused.text().contains("mistyped"));
        assert_eq!(server.mails().len(), 1);
    }
}

#[test]
fn a_server_without_starttls_gets_no_mail_that_should_be_encrypted() {
    let Some(server) = MailServer::start(&["plain"]) else { return };
    let project = Project::new(&format!("{EMAIL}\nsmtp = 'smtp://127.0.0.1:{}'\nstarttls = true", server.port));
    project.run(&["test-alert", "ops"]).expect_code(1).mentions(&["STARTTLS"]);
    assert!(server.mails().is_empty());
}

#[test]
fn mistakes_in_an_alert_are_named() {
    for (keys, hint) in [
        ("[alert.ops]", "either `smtp` or `endpoint`"),
        ("[alert.ops]\nendpoint = 'chat'", "no endpoint `chat`"),
        ("[alert.ops]\nsmtp = 'smtp://localhost'\nfrom = 'a@example.com'", "`to` is missing"),
        ("[alert.ops]\nsmtp = 'smtp://localhost'\nfrom = 'a@example.com'\nto = 'ops'", "alert.ops.to"),
        (&format!("{EMAIL}\nsmtp = 'smtp://ops:12/s3cret@localhost'"), "percent-encoded"),
        (&format!("{EMAIL}\nsmtp = {{ env = 'SMTP' }}"), "SMTP is not set"),
    ] {
        let refused = Project::new(keys).run(&["check"]).expect_code(2).mentions(&[hint]);
        assert!(!refused.text().contains("s3cret"));
    }
}

#[test]
fn an_endpoint_without_its_secret_is_failing_until_that_appears() {
    let (shop, chat) = shop("bearer = { file = 'crm_token' }", "");
    let _daemon = shop.daemon();
    chat.wait_for(1);
    let status = shop.status("endpoint", "crm");
    assert_eq!(status["state"], "failing");
    assert!(text(&status["message"]).contains("crm_token"), "{status}");

    shop.write("crm_token", "the-token");
    chat.wait_for(2);
    assert_eq!(kinds(&chat), ["failing", "recovery"]);
    assert_eq!(shop.status("endpoint", "crm")["state"], "ok");
}
