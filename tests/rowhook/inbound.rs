//! Inbound hooks: bodies, validation, duplicates, limits and durability.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use serde_json::{Value, json};

use crate::support::door::{self, BEARER, Caller, Door, TOKEN};
use crate::support::{Authority, Database, Project, Receiver, block_on, wait_for, wait_until};

const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
const JSON: (&str, &str) = ("content-type", "application/json");

/// The head of a request with the token, whose body is framed by `framing`.
fn head(framing: &str) -> String {
    format!("POST /in/shop?token={TOKEN} HTTP/1.1\r\nhost: hooks\r\n{framing}\r\n\r\n")
}

fn counts(answer: door::Answer) -> (i64, i64) {
    let answer = answer.expect(200).json();
    (answer["records"].as_i64().unwrap(), answer["duplicates"].as_i64().unwrap())
}

#[test]
fn each_record_is_forwarded_byte_for_byte_and_in_order() {
    let receiver = Receiver::start();
    let door = Door::open(Project::new(&door::config("", &format!("url = '{}'", receiver.url()))));
    let records = [r#"{"id": 7,  "total": 12345678901234567890.10}"#, r#"{"z":1e400,"a":"\u00e9"}"#, "3"];
    assert_eq!(counts(door.send(records[0])), (1, 0));
    assert_eq!(counts(door.send(format!("[{}, {}]", records[1], records[2]))), (2, 0));
    assert_eq!(counts(door.send("[]")), (0, 0));

    let bodies: Vec<_> = receiver.wait_for(3).into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, records);
    assert_eq!(door.project.json(&["calls", "--record", "7"]).len(), 1);
}

#[test]
fn conditions_and_templates_see_fields_and_headers() {
    let config = door::config("records = '$.data.orders'", "url = 'sqlite:out.db'\ntable = 'landed'");
    let keys = r#"
        when = 'new.total > 10 and new._headers["x-topic"] == "paid"'
        template = '{"sum": {{ new.total }}, "note": {{ new.note }}}'
        [endpoint.out]"#;
    let door = Door::open(Project::new(&config.replace("[endpoint.out]", keys)));
    let body = r#"{"data": {"orders": [{"total": 10.00}, {"total": 10.50}, {}]}}"#;
    door.post(&[BEARER, ("x-topic", "paid")], body).expect(200);
    door.post(&[BEARER, ("x-topic", "open")], body).expect(200);
    door.send(r#"{"data": {}}"#).expect(422).mentions("$.data.orders");
    assert_eq!(door.bodies(), [r#"{"sum": 10.50, "note": null}"#]);

    door.post(&[BEARER, ("x-topic", "paid")], r#"{"data": {"orders": {"total": "a lot"}}}"#).expect(200);
    door.project.ok(&["show", "2"]).mentions(&["Fail-Final", "`when` failed", r#"{"total": "a lot"}"#]);
}

#[test]
fn what_a_condition_reads_stays_out_of_the_body() {
    let config = door::config("", "url = 'sqlite:out.db'\ntable = 'landed'");
    let keys = r#"
        when = 'new._headers["x-topic"] == "paid" and not new.absent'
        template = '[{{ new }}, {{ changed }}, {{ new._raw.total }}]'
        [endpoint.out]"#;
    let door = Door::open(Project::new(&config.replace("[endpoint.out]", keys)));
    door.post(&[BEARER, ("x-topic", "paid")], r#"{"total": 5}"#).expect(200);
    assert_eq!(door.bodies(), [r#"[{"total":5}, ["total"], 5]"#]);
}

#[test]
fn a_form_becomes_an_object_and_any_other_body_lands_whole() {
    let db = Database::sqlite();
    let door = Door::to_table(&db, "", "");
    door.post(&[BEARER, FORM], "name=J%C3%BCrgen+B&tag=a&tag=b&zip=01067").expect(200);
    door.post(&[BEARER, FORM], r#"{"name": "a=b"}"#).expect(200);
    door.post(&[BEARER, ("content-type", "text/xml")], "<a b='c'>\\</a>\n").expect(200);
    door.post(&[BEARER, JSON], r#"{"name": "#).expect(200);
    door.send([0, 159, 255]).expect(200);
    door.settle();

    assert_eq!(
        db.rows("SELECT name, tag, zip, _raw FROM landed ORDER BY _seq"),
        [
            ["Jürgen B", r#"["a","b"]"#, "01067", r#"{"name":"Jürgen B","tag":["a","b"],"zip":"01067"}"#],
            ["a=b", "NULL", "NULL", r#"{"name": "a=b"}"#],
            ["NULL", "NULL", "NULL", "<a b='c'>\\</a>\n"],
            ["NULL", "NULL", "NULL", r#"{"name": "#],
            ["NULL", "NULL", "NULL", "data:application/octet-stream;base64,AJ//"],
        ]
    );
    let deliveries = door.project.json(&["deliveries"]);
    let formats: Vec<_> = deliveries.iter().map(|delivery| delivery["format"].clone()).collect();
    assert_eq!(formats, ["form", "json", "raw", "raw", "raw"]);
    assert!(deliveries[3]["reason"].as_str().unwrap().contains("not JSON"));
}

#[test]
fn a_record_that_breaks_a_rule_rejects_its_whole_request() {
    let door = Door::new(
        "require = ['$.customer.email']
         validate = ['new.qty > 0', { rule = 'new.state in [\"open\", \"paid\"]', reason = 'unknown state' }]",
    );
    let order = |qty: Value, state| json!({"customer": {"email": "a@example.com"}, "qty": qty, "state": state});
    let send = |second: Value| door.send(json!([order(1.into(), "open"), second]).to_string());
    send(json!({"qty": 1})).expect(422).mentions("record 2: $.customer.email is missing");
    send(order(0.into(), "open")).expect(422).mentions("`new.qty > 0` does not hold");
    send(order("many".into(), "open")).expect(422).mentions("new.qty > 0");
    send(order(1.into(), "lost")).expect(422).mentions("unknown state");
    assert!(door.bodies().is_empty());
    assert_eq!(counts(send(order(2.into(), "paid"))), (2, 0));
}

#[test]
fn deliveries_list_rejected_requests_too_and_hold_no_secret() {
    let door = Door::new("require = ['id']");
    let proxied = format!("/in/shop?token={TOKEN}");
    door.post(&[BEARER, ("x-original-uri", &proxied), ("cookie", "crumb-81"), ("x-topic", "a")], r#"{"id":1}"#)
        .expect(200);
    door.post(&[("authorization", "Bearer nearly-right")], r#"{"id":2}"#).expect(401);
    door.send(format!(r#"{{"echo":"{TOKEN}"}}"#)).expect(422);
    door.settle();

    let listed = door.project.json(&["deliveries", "shop"]);
    let summary = |delivery: &Value| json!([delivery["status"], delivery["calls"], delivery["excerpt"]]);
    let expected = [json!([200, 1, null]), json!([401, 0, null]), json!([422, 0, r#"{"echo":"[redacted]"}"#])];
    assert_eq!(listed.iter().map(summary).collect::<Vec<_>>(), expected);
    assert_eq!(door.project.json(&["deliveries", "--rejected"]).len(), 2);
    door.project.ok(&["deliveries"]).mentions(&["127.0.0.1", "token is missing or wrong", "id is missing"]);
    door.project.run(&["deliveries", "shpo"]).expect_code(2).mentions(&["did you mean `shop`"]);

    assert!(!door.daemon.stop().text().contains(TOKEN));
    assert_eq!(door.project.files_holding(TOKEN), [door.project.path("rowhook.toml")]);
    assert!(door.project.files_holding("crumb-81").is_empty() && door.project.files_holding("nearly-right").is_empty());
    assert!(door.project.files_holding(r#""x-topic":"a""#).contains(&door.project.path("out.db")));
}

#[test]
fn a_flood_of_rejections_keeps_the_list_short_and_the_accepted_in_it() {
    let door = Door::new("");
    door.send("{}").expect(200);
    thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| {
                let mut caller = door.connect();
                (0..64).for_each(|_| drop(caller.post("/in/shop", &[], b"").unwrap().expect(401)));
            });
        }
    });
    door.send("{}").expect(200);
    let listed = wait_for("the list", || {
        let listed = door.project.json(&["deliveries", "--limit", "0"]);
        (listed.last()?["status"] == 200).then_some(listed)
    });
    assert!((1_002..=1_202).contains(&listed.len()), "{}", listed.len());
    assert_eq!(listed[0]["status"], 200);
}

#[test]
fn duplicates_are_dropped_for_seven_days_and_through_a_restart() {
    let door = Door::new("dedupe = '$.key'");
    assert_eq!(counts(door.send(r#"[{"key": "a"}, {"key": "b"}, {"key": "a"}, {}, {}]"#)), (5, 1));
    door.daemon.kill();
    let door = Door::open(door.project);
    let age = |days: f64| door.project.store_sql(&format!("UPDATE seen SET until = until - {}", days * 86_400e3));
    age(6.9);
    assert_eq!(counts(door.send(r#"[{"key": "b"}, {"key": "B"}]"#)), (2, 1));
    age(0.2);
    assert_eq!(counts(door.send(r#"[{"key": "b"}, {"key": "B"}]"#)), (2, 1));
    assert_eq!(door.bodies()[4..], [r#"{"key": "B"}"#, r#"{"key": "b"}"#]);

    door.project.ok(&["cleanup"]);
    assert_eq!(door.project.store_number("SELECT count(*) FROM seen"), 2);
}

#[test]
fn a_key_beside_the_records_stands_for_the_request() {
    let door = Door::new("records = '$.items'\ndedupe = '$.batch'");
    for duplicates in [0, 2] {
        assert_eq!(counts(door.send(r#"{"batch": 1, "items": [{}, {}]}"#)), (2, duplicates));
    }
}

#[test]
fn a_request_that_cannot_be_stored_is_refused_and_not_remembered() {
    let door = Door::new("dedupe = 'id'");
    door.project.store_sql("ALTER TABLE call_block RENAME TO missing");
    assert!(door.send(r#"{"id": 1}"#).expect(503).retry_after.is_some());
    door.daemon.wait_for_log("call_block");
    door.project.store_sql("ALTER TABLE missing RENAME TO call_block");
    assert_eq!(counts(door.send(r#"{"id": 1}"#)), (1, 0));
}

#[test]
fn a_body_past_the_limit_is_refused_as_soon_as_that_shows() {
    let door = Door::new("max_body = 1000");
    door.send("x".repeat(1000)).expect(200);
    door.send("x".repeat(3_000_000)).expect(413).mentions("max_body");

    let mut promising = door.connect();
    promising.write(head("content-length: 1001")).unwrap();
    promising.answer().unwrap().expect(413);

    // The body never ends, so the answer cannot have waited for that.
    let mut chunked = door.connect();
    chunked.write(head("transfer-encoding: chunked") + &format!("1f5\r\n{}\r\n", "x".repeat(501)).repeat(2)).unwrap();
    chunked.answer().unwrap().expect(413);
    assert_eq!(door.bodies().len(), 1);
}

#[test]
fn nesting_and_the_number_of_records_are_limited() {
    let door = Door::new("max_records = 3");
    let nested = |depth| r#"{"a":"#.repeat(depth) + "1" + &"}".repeat(depth);
    door.send(nested(64)).expect(200);
    door.send(nested(65)).expect(400).mentions("max_depth");
    door.send(nested(300_000)).expect(400);
    door.send("[1,2,3,4]").expect(413).mentions("max_records");
    door.settle();
    assert_eq!(door.count("Success"), 1);
}

#[test]
fn the_rate_limit_counts_verified_requests_only() {
    let door = Door::new("rate_limit = '3/h'");
    (0..5).for_each(|_| drop(door.post(&[], "{}").expect(401)));
    (0..3).for_each(|_| drop(door.send("{}").expect(200)));
    let wait = door.send("{}").expect(429).retry_after.unwrap();
    assert!((1_100..=1_200).contains(&wait), "{wait}");
    assert_eq!(door.bodies().len(), 3);
}

#[test]
fn slow_clients_are_timed_out() {
    let config = door::config("", "url = 'sqlite:out.db'\ntable = 'landed'");
    let door = Door::open(Project::new(&config.replace("[listen]", "[listen]\ntimeout = '500ms'")));
    let [mut silent, mut slow_head, mut slow_body] = [(); 3].map(|()| door.connect());
    slow_head.write("POST /in/shop HTTP/1.1\r\nhost:").unwrap();
    slow_body.write(head("content-length: 10") + "{").unwrap();
    slow_body.answer().unwrap().expect(408);
    for caller in [&mut silent, &mut slow_head] {
        caller.0.read_to_end(&mut Vec::new()).unwrap();
    }
    assert!(door.bodies().is_empty());
}

#[test]
fn idle_connections_give_way_to_new_ones() {
    let config = door::config("", "url = 'sqlite:out.db'\ntable = 'landed'");
    let door = Door::open(Project::new(&config.replace("[listen]", "[listen]\ntimeout = '1h'")));
    let mut idle: Vec<_> = (0..705).map(|_| door.connect()).collect();
    door.send("{}").expect(200);
    assert_eq!(idle[0].answer().unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn large_bodies_share_a_bounded_memory_and_leave_room_for_small_ones() {
    let config = door::config("", "url = 'sqlite:out.db'\ntable = 'landed'");
    let door = Door::open(Project::new(&config.replace("[listen]", "[listen]\ntimeout = '1h'")));
    let unfinished = head("content-length: 10000000") + &"x".repeat(9_000_000);
    let mut callers: Vec<_> = (0..30).map(|_| door.connect()).collect();
    callers.iter_mut().for_each(|caller| drop(caller.write(&unfinished)));
    assert!(callers[29].answer().unwrap().expect(503).retry_after.is_some());
    door.send("{}").expect(200);
    assert!(door.daemon.peak_memory_kib() < 200_000, "{} KiB", door.daemon.peak_memory_kib());

    drop(callers);
    wait_until("the memory to be free", || door.send("x".repeat(2_000_000)).status == 200);
}

#[test]
fn only_a_post_to_a_known_hook_is_served() {
    let door = Door::new("");
    door.connect().post("/in/other", &[BEARER], b"{}").unwrap().expect(404);
    door.connect().post("/healthz", &[BEARER], b"{}").unwrap().expect(404);
    let mut caller = door.connect();
    caller.write(head("content-length: 0").replace("POST", "GET")).unwrap();
    caller.answer().unwrap().expect(405);
}

#[test]
fn the_listener_speaks_tls_and_a_reload_brings_new_secrets_and_certificates() {
    let config = door::config("", "url = 'sqlite:out.db'\ntable = 'landed'");
    let project = Project::new(&config.replace("[listen]", "[listen]\ninbound_cert = 'c.pem'\ninbound_key = 'k.pem'"));
    project.run(&["check"]).expect_code(2).mentions(&["listen.inbound_cert"]);
    let certify = |project: &Project| {
        let authority = Authority::generate();
        let (certificate, key) = authority.issue_pem(&["127.0.0.1"]);
        project.write("c.pem", certificate);
        project.write("k.pem", key);
        reqwest::Certificate::from_pem(authority.pem().as_bytes()).unwrap()
    };
    let first = certify(&project);
    let mut door = Door::open(project);
    let url = format!("https://{}/in/shop", door.address);
    #[allow(deprecated, reason = "a test client needs no post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let post = |authority: &reqwest::Certificate, token: &str| {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([authority.clone()]).build().unwrap();
        block_on(async { client.post(&url).bearer_auth(token).body("{}").send().await.unwrap().status() })
    };
    assert_eq!(post(&first, TOKEN), 200);

    let second = certify(&door.project);
    door.project.edit_config(TOKEN, "the-next-token");
    door.daemon.signal(libc::SIGHUP);
    door.daemon.wait_for_log("reloaded");
    assert_eq!([post(&second, TOKEN), post(&second, "the-next-token")], [401, 200]);
}

#[test]
fn mistakes_in_a_hook_name_their_key() {
    for (hook, words) in [
        ("verify = 'token'", "`secret` is missing"),
        ("verify = 'none'\nsecret = 's'", "inbound.shop.verify"),
        ("verify = 'token'\nsecret = ''", "inbound.shop.secret"),
        ("verify = 'standard'\nsecret = 'not base64!'", "inbound.shop.secret"),
        ("verify = 'github'\nsecret = 's'\nheader = 'x'", "inbound.shop.header"),
        ("records = '$..a'", "inbound.shop.records"),
        ("validate = ['new.a >']", "inbound.shop.validate"),
        ("max_body = 0", "inbound.shop.max_body"),
    ] {
        let project = Project::new(&door::config(hook, "url = 'https://example.com'"));
        project.run(&["check"]).expect_code(2).mentions(&[words]);
    }
}

on_engines!(kill_9_under_load_loses_no_acknowledged_request: sqlite, postgres, mariadb);
fn kill_9_under_load_loses_no_acknowledged_request(db: &Database) {
    const CALLERS: usize = 16;
    let mut door = Door::to_table(db, "rate_limit = '1000000/s'", "");
    let (next, answered, mut acknowledged) = (AtomicUsize::new(0), AtomicUsize::new(0), BTreeSet::new());
    for round in 1..=4 {
        let (address, started) = (door.address, Barrier::new(CALLERS + 1));
        let call = || {
            let (mut caller, mut taken) = (Caller::new(address).unwrap(), Vec::new());
            started.wait();
            loop {
                let number = next.fetch_add(1, SeqCst);
                let Ok(answer) = caller.post("/in/shop", &[BEARER], format!(r#"{{"n":{number}}}"#).as_bytes()) else {
                    return taken;
                };
                answer.expect(200);
                taken.push(number);
                answered.fetch_add(1, SeqCst);
            }
        };
        thread::scope(|scope| {
            let callers: Vec<_> = (0..CALLERS).map(|_| scope.spawn(call)).collect();
            started.wait();
            wait_until("load", || answered.load(SeqCst) >= round * 700);
            door.daemon.kill();
            acknowledged.extend(callers.into_iter().flat_map(|caller| caller.join().unwrap()));
        });
        door = Door::open(door.project);
    }
    wait_until("the calls", || door.count("Pending") + door.count("Fail-Retry") == 0);

    let landed = db.rows("SELECT n FROM landed ORDER BY _seq");
    let stored: Vec<_> = door.bodies().iter().map(|body| vec![body[5..body.len() - 1].to_owned()]).collect();
    assert!(landed == stored, "each call lands once, and in order");
    assert!(acknowledged.is_subset(&landed.iter().map(|row| row[0].parse().unwrap()).collect()));
}

#[test]
fn status_shows_each_hook() {
    let door = Door::new("");
    assert_eq!(door.project.status("inbound", "shop")["state"], "new");
    door.send("{}").expect(200);
    assert_eq!(door.project.status("inbound", "shop")["state"], "ok");
    door.project.ok(&["status"]).mentions(&["INBOUND HOOK", "shop"]);
}

#[test]
fn check_names_the_command_that_makes_a_missing_secret() {
    let hook = "verify = 'token'\nsecret = { credential = 'shop' }";
    let project = Project::new(&door::config(hook, "url = 'sqlite:out.db'\ntable = 'landed'"));
    project.run(&["check"]).expect_code(2).mentions(&["rowhook secret shop"]);
    project.ok(&["secret", "shop"]);
    project.ok(&["check"]);
}

#[test]
fn a_port_that_rowhook_holds_itself_needs_a_restart() {
    let mut door = Door::new("");
    door.project
        .edit_config("[listen]", &format!("[listen]\ntoken = 'console-token-4b1e'\nconsole = '{}'", door.address));
    door.daemon.signal(libc::SIGHUP);
    door.daemon.wait_for_log("needs a restart");
    door.send("{}").expect(200);
}
