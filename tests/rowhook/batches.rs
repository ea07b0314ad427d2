//! Several calls in one request.

use std::collections::HashSet;

use crate::support::shop::Shop;
use crate::support::{Reply, Request};

fn batches(shop: &Shop) -> Vec<Vec<i64>> {
    shop.crm.requests().iter().map(Request::orders).collect()
}

#[test]
fn bodies_go_as_arrays_in_order() {
    let shop = Shop::new("batch = 3");
    shop.create(1..=7);
    shop.send();

    assert_eq!(batches(&shop), [&[1, 2, 3][..], &[4, 5, 6], &[7]]);
    assert!(shop.crm.bodies()[2].is_array());
    assert_eq!(shop.statuses(), ["Success"; 7]);
    assert_eq!(shop.show(4)["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_long_backlog_goes_in_full_batches() {
    let shop = Shop::new("batch = 300");
    shop.create(1..=6000);
    shop.send();
    assert_eq!(shop.received(), Vec::from_iter(1..=6000));
    assert_eq!(shop.crm.count(), 20);
}

#[test]
fn the_byte_limit_ends_a_batch_and_a_larger_body_goes_alone() {
    let shop = Shop::with(r#"payload = "row""#, "batch = 100\nbatch_bytes = 500");
    shop.insert(1..=20);
    shop.erp.execute("UPDATE orders SET note = hex(zeroblob(400)) WHERE id = 10");
    shop.poll();
    shop.send();

    assert_eq!(shop.received(), Vec::from_iter(1..=20));
    assert!(shop.crm.count() < 10);
    for request in shop.crm.requests() {
        assert!(request.body.len() <= 500 || request.orders() == [10]);
    }
}

#[test]
fn a_retried_batch_keeps_its_members_and_id() {
    let shop = Shop::new("batch = 10");
    shop.crm.answer(503);
    shop.create(1..=3);
    shop.send();
    assert_eq!(shop.statuses(), ["Fail-Retry"; 3]);

    shop.crm.answer(200);
    shop.create(4..=5);
    shop.edit_config("batch = 10", "batch = 2");
    shop.retry();

    let requests = shop.crm.requests();
    assert_eq!(batches(&shop), [&[1, 2, 3][..], &[1, 2, 3], &[4, 5]]);
    assert_eq!(requests[0].webhook_id(), requests[1].webhook_id());
    assert_ne!(requests[1].webhook_id(), requests[2].webhook_id());
}

#[test]
fn a_batch_in_flight_keeps_its_members_and_id_through_a_kill() {
    let shop = Shop::new("batch = 10");
    shop.crm.reply(|_| Reply::never());
    shop.create(1..=3);
    let sender = shop.spawn(&["send"]);
    shop.crm.wait_for(1);
    sender.kill();

    shop.crm.answer(200);
    shop.create(4..=5);
    shop.send();
    let requests = shop.crm.requests();
    assert_eq!(batches(&shop), [&[1, 2, 3][..], &[1, 2, 3], &[4, 5]]);
    assert_eq!(requests[0].webhook_id(), requests[1].webhook_id());
}

#[test]
fn a_rejected_record_does_not_take_its_batch_with_it() {
    let shop = Shop::new("batch = 16");
    shop.reject(6, 422);
    shop.create(1..=20);
    shop.send();

    let mut expected = ["Success"; 20];
    expected[5] = "Fail-Final";
    assert_eq!(shop.statuses(), expected);
    let accepted = batches(&shop).into_iter().filter(|b| !b.contains(&6));
    let accepted: Vec<_> = accepted.flatten().collect();
    assert_eq!(accepted, Vec::from_iter((1..=20).filter(|&id| id != 6)));
    let requests = shop.crm.requests();
    let ids: HashSet<_> = requests.iter().map(Request::webhook_id).collect();
    assert_eq!(ids.len(), requests.len(), "each part has a new id");
    assert!(requests.len() <= 10, "{:?}", batches(&shop));
}

#[test]
fn a_batch_that_is_too_large_for_the_receiver_is_split() {
    let shop = Shop::new("batch = 8");
    shop.crm.reply(|request| Reply::status(if request.orders().len() > 2 { 413 } else { 200 }));
    shop.create(1..=8);
    shop.send();
    assert_eq!(shop.statuses(), ["Success"; 8]);
}

#[test]
fn a_record_that_always_gets_a_500_does_not_take_its_batch_with_it() {
    let shop = Shop::new("batch = 8");
    shop.reject(3, 500);
    shop.create(1..=12);
    shop.send();
    for _ in 0..12 {
        shop.retry();
    }
    let mut expected = ["Success"; 12];
    expected[2] = "Fail-Final";
    assert_eq!(shop.statuses(), expected);
}

#[test]
fn a_record_that_closes_the_connection_does_not_take_its_batch_with_it() {
    let shop = Shop::new("batch = 4");
    shop.crm.reply(|request| if request.orders().contains(&2) { Reply::raw("") } else { Reply::ok() });
    shop.create(1..=5);
    shop.send();
    shop.retry();
    shop.send();
    assert_eq!(shop.statuses(), ["Success", "Fail-Retry", "Success", "Success", "Success"]);
}

#[test]
fn an_endpoint_that_answers_404_to_every_batch_burns_20_calls_at_most() {
    let shop = Shop::new("batch = 100");
    shop.crm.answer(404);
    shop.create(1..=1000);
    shop.send();
    assert!(shop.count("Fail-Final") <= 20);
    assert!(shop.count("Pending") >= 800);
}

#[test]
fn a_batch_that_lost_a_member_gets_a_new_id() {
    let shop = Shop::new("batch = 10");
    shop.crm.answer(503);
    shop.create(1..=3);
    shop.send();
    shop.crm.answer(200);
    shop.ok(&["cancel", &shop.call_id(1)]);
    shop.retry();

    let requests = shop.crm.requests();
    assert_eq!(shop.received(), [1, 2, 3, 1, 3]);
    assert_ne!(requests[0].webhook_id(), requests[1].webhook_id());
}

#[test]
fn try_again_on_one_member_lifts_the_hold_of_its_batch() {
    let shop = Shop::new("batch = 3");
    shop.crm.answer(503);
    shop.create(1..=4);
    shop.send();
    shop.crm.answer(200);
    shop.ok(&["try-again", &shop.call_id(1)]);
    shop.send();

    let requests = shop.crm.requests();
    assert_eq!(batches(&shop), [&[1, 2, 3][..], &[1, 2, 3], &[4]]);
    assert_eq!(requests[0].webhook_id(), requests[1].webhook_id());
}

#[test]
fn calls_with_different_methods_share_no_batch() {
    let shop = Shop::with(
        "on = [\"create\"]\n\n[webhook.order_edited]\nfrom = \"orders\"\n\
         endpoint = \"crm\"\non = [\"edit\"]\nmethod = \"PUT\"",
        "batch = 10",
    );
    shop.create(1..=2);
    shop.edit(1, "edited");
    shop.create(3..=3);
    shop.send();

    let methods: Vec<_> = shop.crm.requests().into_iter().map(|r| r.method).collect();
    assert_eq!(methods, ["POST", "PUT", "POST"]);
    assert_eq!(batches(&shop), [&[1, 2][..], &[1], &[3]]);
}

#[test]
fn batches_of_a_backlog_keep_their_members_and_ids_through_a_kill() {
    let shop = Shop::new("batch = 5");
    shop.crm.reply(|request| if request.index == 3 { Reply::never() } else { Reply::ok() });
    shop.create(1..=42);
    let sender = shop.spawn(&["send"]);
    shop.crm.wait_for(4);
    sender.kill();

    shop.edit_config("batch = 5", "batch = 7");
    shop.send();
    let requests = shop.crm.requests();
    for first in &requests {
        let mut repeats = requests.iter().filter(|other| other.orders().contains(&first.orders()[0]));
        assert!(repeats.all(|other| (other.orders(), other.webhook_id()) == (first.orders(), first.webhook_id())));
    }
    assert_eq!(shop.statuses(), ["Success"; 42]);
}

#[test]
fn a_batch_that_waits_for_the_store_does_not_start_after_a_pause() {
    let shop = Shop::new("batch = 2");
    shop.create(1..=3);
    let first_reply = tokio_util::sync::CancellationToken::new();
    let gate = first_reply.clone();
    shop.crm.reply(move |_| Reply::ok().held_by(&gate));
    let send = shop.spawn(&["send"]);
    shop.crm.wait_for(1);

    // The second batch is read before the pause is committed, and cannot be stored until then.
    let mut pause = shop.lock_store();
    pause.execute("UPDATE endpoint SET paused = TRUE");
    first_reply.cancel();
    std::thread::sleep(std::time::Duration::from_millis(500));
    pause.execute("COMMIT");
    send.wait().success();
    assert_eq!(shop.statuses(), ["Success", "Success", "Pending"]);
}
