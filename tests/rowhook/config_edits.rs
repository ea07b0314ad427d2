//! Waiting calls keep their order, and query runs their schedules, through edits of the config.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::support::shop::{Shop, text};
use crate::support::{Process, Reply, Request, seed, wait_until};

/// The order and the note of each body in a request.
fn parse_versions(request: &Request) -> Vec<(i64, String)> {
    let json = request.json();
    let bodies = json.as_array().map_or(std::slice::from_ref(&json), Vec::as_slice);
    bodies.iter().map(|body| (body["data"]["id"].as_i64().unwrap(), text(&body["data"]["new"]["note"]))).collect()
}

#[test]
fn the_members_of_a_batch_keep_their_order_once_batch_is_removed() {
    for order in ["time", "record"] {
        let shop = Shop::with("payload = 'row'", &format!("order = '{order}'\nbatch = 10"));
        shop.create(1..=1);
        shop.edit(1, "second");
        shop.create(2..=2);
        shop.crm.answer(500);
        shop.send();

        shop.edit_config("batch = 10", "");
        shop.create(3..=3);
        shop.crm.reply(|request| Reply::status(if parse_versions(request) == [(1, "new".into())] { 500 } else { 200 }));
        shop.retry();
        assert_eq!(shop.statuses(), ["Fail-Retry", "Pending", "Success", "Success"], "{order}");

        shop.crm.answer(200);
        shop.retry();
        let last_requests: Vec<_> = shop.crm.requests().iter().rev().take(2).flat_map(parse_versions).collect();
        assert_eq!(last_requests, [(1, "second".into()), (1, "new".into())]);
    }
}

#[test]
fn a_new_order_applies_to_the_call_that_is_failing() {
    for (before, after, expected) in [("record", "strict", "Pending"), ("strict", "record", "Success")] {
        let shop = Shop::new(&format!("order = '{before}'"));
        shop.reject(1, 500);
        shop.create(1..=1);
        shop.send();
        shop.edit_config(before, after);
        shop.create(2..=2);
        shop.send();
        assert_eq!(shop.statuses(), ["Fail-Retry", expected], "{after}");
    }
}

#[test]
fn random_failures_and_edits_swap_no_calls_about_one_record() {
    for seed in seed()..seed() + 3 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shop = Shop::with("payload = 'row'", &format!("backoff = {:?}", ["1h"; 100]));
        let base_config = std::fs::read_to_string(shop.path("rowhook.toml")).unwrap();
        shop.create(1..=3);
        shop.send();

        let accepted = Arc::new(Mutex::new(HashMap::<i64, Vec<String>>::new()));
        let fail_randomly = |mut rng: fastrand::Rng, failure_percent: u8| {
            let accepted = accepted.clone();
            shop.crm.reply(move |request| {
                if rng.u8(..100) < failure_percent {
                    return Reply::status(500);
                }
                for (id, note) in parse_versions(request) {
                    accepted.lock().unwrap().entry(id).or_default().push(note);
                }
                Reply::ok()
            });
        };
        fail_randomly(rng.fork(), 65);
        let mut expected = HashMap::<i64, Vec<String>>::new();
        for step in 0..12 {
            for version in 0..2 {
                let (id, note) = (rng.i64(1..=3), format!("{step}.{version}"));
                shop.edit(id, &note);
                expected.entry(id).or_default().push(note);
            }
            let order = rng.choice(["'time'", "'strict'", "'record'", "'record'\nconcurrency = 3"]).unwrap();
            shop.configure(&format!("{base_config}batch = {}\norder = {order}", rng.choice([1, 1, 3, 10]).unwrap()));
            shop.retry();
        }
        fail_randomly(rng.fork(), 0);
        shop.retry();
        assert_eq!(*accepted.lock().unwrap(), expected, "seed {seed}");
    }
}

/// Adds a query run that polls often, by which a test knows that the daemon has had time to poll.
fn start_daemon_with_schedule(schedule: &str) -> (Shop, Process) {
    let shop = Shop::new("");
    shop.edit_config("every = \"100ms\"", schedule);
    let clock = "[query_run.clock]\nsource = 'erp'\ntable = 'orders'\nevery = '100ms'\n\
                 [webhook.clock]\nfrom = 'clock'\nendpoint = 'crm'\n[endpoint.crm]";
    shop.edit_config("[endpoint.crm]", clock);
    shop.poll();
    shop.insert(1..=1);
    let daemon = shop.daemon();
    shop.wait_for_statuses(&["Success"; 2]);
    wait_for_clock(&shop, 2);
    (shop, daemon)
}

fn wait_for_clock(shop: &Shop, id: i64) {
    shop.insert(id..=id);
    wait_until("the frequent query run", || shop.received().contains(&id));
}

fn reload(daemon: &mut Process) {
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_log("reloaded the config");
}

fn count_scheduled_calls(shop: &Shop) -> usize {
    shop.json(&["calls", "--webhook", "order_changed"]).len()
}

#[test]
fn a_reload_keeps_the_schedule_of_a_query_run() {
    for schedule in ["cron = '0 3 29 2 *'", "every = '24h'"] {
        let (shop, mut daemon) = start_daemon_with_schedule(schedule);
        reload(&mut daemon);
        (3..=5).for_each(|id| wait_for_clock(&shop, id));
        assert_eq!(count_scheduled_calls(&shop), 1, "{schedule}");

        shop.ok(&["poll", "orders"]);
        assert_eq!(count_scheduled_calls(&shop), 5, "{schedule}");
    }
}

#[test]
fn a_reload_applies_a_shorter_interval_or_other_columns_at_once() {
    for (old, new) in [("24h", "200ms"), ("[\"note\"]", "[\"note\", \"id\"]")] {
        let (shop, mut daemon) = start_daemon_with_schedule("every = '24h'");
        shop.edit_config(old, new);
        reload(&mut daemon);
        wait_until("the poll", || count_scheduled_calls(&shop) == 2);
    }
}
