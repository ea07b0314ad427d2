//! Nothing is lost through `kill -9`, a stop or a full disk.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::support::disk::{set_room, spawn_with_room};
use crate::support::shop::Shop;
use crate::support::{Reply, seed, store, wait_until};

/// Random moments. `ROWHOOK_TEST_SEED` picks other ones.
fn dice() -> fastrand::Rng {
    fastrand::Rng::with_seed(seed())
}

/// Asserts that orders 1 to `count` arrived in order, and that each step back repeats at most 100
/// answered requests and the one in flight, with their ids. Returns the number of steps back.
#[track_caller]
fn assert_delivered_in_order(shop: &Shop, count: i64) -> usize {
    let (mut ids, mut previous, mut steps_back) = (HashMap::new(), 0, 0);
    for request in shop.crm.requests() {
        let (order, id) = (request.orders()[0], request.webhook_id().to_owned());
        assert_eq!(ids.entry(order).or_insert(id.clone()), &id);
        let allowed = previous - 100..=previous + 1;
        assert!(allowed.contains(&order), "{order} follows {previous}");
        steps_back += usize::from(order <= previous);
        previous = order;
    }
    assert_eq!(ids.len() as i64, count);
    assert_eq!(shop.count("Success"), count);
    steps_back
}

#[test]
fn a_call_in_flight_goes_first_after_a_kill() {
    let shop = Shop::new("");
    shop.crm.reply(|request| match request.index {
        0 => Reply::never(),
        _ => Reply::ok(),
    });
    shop.create(1..=3);
    let daemon = shop.daemon();
    shop.crm.wait_for(1);
    daemon.kill();

    let _daemon = shop.daemon();
    shop.wait_for_statuses(&["Success"; 3]);
    let requests = shop.crm.requests();
    assert_eq!(shop.received(), [1, 1, 2, 3]);
    assert_eq!(requests[0].webhook_id(), requests[1].webhook_id());
}

#[test]
fn kills_during_poll_lose_no_event_and_double_none() {
    let (shop, mut dice) = (Shop::new(""), dice());
    shop.insert(1..=6000);
    let start = Instant::now();
    shop.poll();
    let one_poll = start.elapsed();

    let mut killed = 0;
    for round in 1..=3 {
        let (first, last) = (round * 1000 + 1, round * 1000 + 1000);
        shop.insert(first + 5000..=last + 5000);
        shop.erp.execute(&format!(
            "UPDATE orders SET note = 'edited' WHERE id BETWEEN {first} AND {last};
             DELETE FROM orders WHERE id <= {round} * 300"
        ));
        for _ in 0..4 {
            let poll = shop.spawn(&["poll"]);
            std::thread::sleep(one_poll.mul_f64(dice.f64() * 0.8));
            killed += usize::from(poll.kill().code.is_none());
        }
    }
    shop.poll();

    assert!(killed > 0, "every poll ended before its kill");
    let counts = shop.store_sql(
        "SELECT action || ' ' || count(*) || ' ' || count(DISTINCT record_id)
         FROM webhook_call GROUP BY action ORDER BY action",
    );
    let expected = ["create 9000 9000", "delete 900 900", "edit 3000 3000"];
    assert_eq!(counts.concat(), expected);
    shop.send();
    assert_eq!(shop.crm.count(), 12_900);
}

#[test]
fn kills_during_send_repeat_few_calls_in_order_with_their_ids() {
    let (shop, mut dice) = (Shop::new(""), dice());
    shop.create(1..=4000);
    for command in ["send", "run"].repeat(4) {
        let target = shop.crm.count() + dice.usize(1..300);
        let sender = shop.spawn(&[command]);
        wait_until("the moment to kill", || shop.crm.count() >= target || shop.count("Pending") == 0);
        sender.kill();
    }
    shop.send();
    assert!(assert_delivered_in_order(&shop, 4000) <= 8);
}

#[test]
fn the_sender_waits_for_a_stalled_store_within_100_requests() {
    let shop = Shop::new(r#"timeout = "1h""#);
    let gate = CancellationToken::new();
    let reply = Reply::ok().held_by(&gate);
    shop.crm.reply(move |_| reply.clone());
    shop.create(1..=1000);
    let sender = shop.spawn(&["send"]);
    shop.crm.wait_for(1);

    let mut writer = shop.lock_store();
    gate.cancel();
    // Only time can show that something does not happen.
    std::thread::sleep(Duration::from_millis(700));
    assert!(shop.crm.count() <= 101, "{} requests", shop.crm.count());

    writer.execute("ROLLBACK");
    sender.wait().success();
    assert_eq!(assert_delivered_in_order(&shop, 1000), 0);
}

#[test]
fn a_clean_stop_repeats_nothing() {
    let (shop, mut dice) = (Shop::new(""), dice());
    shop.crm.reply(|request| match request.index % 10 {
        0 => Reply::ok().after(Duration::from_millis(3)),
        _ => Reply::ok(),
    });
    shop.create(1..=2000);
    for command in ["run", "send", "run"] {
        let target = (shop.crm.count() + dice.usize(1..200)).min(2000);
        let mut sender = shop.spawn(&[command]);
        shop.crm.wait_for(target);
        sender.signal(libc::SIGTERM);
        sender.wait();
        assert_eq!(shop.count("Success"), shop.crm.count() as i64, "{command}");
    }
    shop.send();
    assert_eq!(assert_delivered_in_order(&shop, 2000), 0);
}

#[test]
fn a_clean_stop_waits_for_the_reply_in_flight() {
    let shop = Shop::new("");
    shop.crm.reply(|_| Reply::ok().after(Duration::from_millis(500)));
    shop.create(1..=1);
    let daemon = shop.daemon();
    shop.crm.wait_for(1);
    daemon.stop();
    assert_eq!(shop.statuses(), ["Success"]);
}

#[test]
fn a_full_disk_fails_a_poll_and_consumes_no_event() {
    store::use_sqlite();
    let shop = Shop::new("");
    shop.insert(1..=3000);
    spawn_with_room(shop.command(&["poll"]), 200_000).wait().expect_code(1).mentions(&["store", "disk"]);

    shop.poll();
    shop.send();
    assert_eq!(assert_delivered_in_order(&shop, 3000), 0);
}

#[test]
fn a_full_disk_fails_a_send_and_loses_no_call() {
    store::use_sqlite();
    let shop = Shop::new("");
    shop.create(1..=2000);
    spawn_with_room(shop.command(&["send"]), 100_000).wait().expect_code(1).mentions(&["store", "disk"]);

    shop.send();
    assert!(assert_delivered_in_order(&shop, 2000) <= 1);
}

#[test]
fn the_daemon_carries_on_when_the_disk_has_room_again() {
    store::use_sqlite();
    let shop = Shop::new("");
    shop.create(1..=2000);
    let daemon = spawn_with_room(shop.command(&["run"]), 300_000);
    shop.insert(2001..=4000);
    daemon.wait_for_log("disk");

    set_room(daemon.pid(), libc::RLIM_INFINITY).unwrap();
    wait_until("every call", || shop.count("Success") == 4000);
    daemon.stop();
    assert_eq!(assert_delivered_in_order(&shop, 4000), 0);
}

#[test]
fn a_reload_on_a_full_disk_repeats_nothing() {
    store::use_sqlite();
    let (shop, gate) = (Shop::new(""), CancellationToken::new());
    let reply = Reply::ok().held_by(&gate);
    shop.crm.reply(move |_| reply.clone());
    shop.create(1..=200);
    let mut daemon = spawn_with_room(shop.command(&["run"]), libc::RLIM_INFINITY);
    shop.crm.wait_for(1);
    // Room for the log, and for no page of the store.
    set_room(daemon.pid(), 4_000).unwrap();
    gate.cancel();
    shop.crm.wait_for(100);
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_log("reloaded");
    // Time for the old sender to give up, if it would.
    std::thread::sleep(Duration::from_millis(300));

    set_room(daemon.pid(), libc::RLIM_INFINITY).unwrap();
    wait_until("every call", || shop.count("Success") == 200);
    assert_eq!(assert_delivered_in_order(&shop, 200), 0);
}

#[test]
fn requests_in_flight_count_against_the_bound_on_repeats() {
    for (concurrency, max_repeats) in [(60, 100), (300, 300)] {
        let shop = Shop::new(&format!("order = 'record'\nconcurrency = {concurrency}\ntimeout = '1h'"));
        let gate = tokio_util::sync::CancellationToken::new();
        let reply = Reply::ok().held_by(&gate);
        shop.crm.reply(move |_| reply.clone());
        shop.create(1..=600);
        let sender = shop.spawn(&["send"]);
        shop.crm.wait_for(concurrency);
        let lock = shop.lock_store();
        gate.cancel();
        shop.crm.wait_for(max_repeats);
        // Time for requests that must not start.
        std::thread::sleep(std::time::Duration::from_millis(500));
        sender.kill();
        drop(lock);
        shop.send();
        assert_eq!(shop.crm.count() - 600, max_repeats, "concurrency {concurrency}");
    }
}
