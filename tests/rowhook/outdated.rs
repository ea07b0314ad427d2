//! Which calls `try-again` and `replay` refuse without `--force`.

use crate::support::console::{Console, LISTEN};
use crate::support::shop::{Shop, text, texts};
use crate::support::{Reply, wait_for};

/// Order 1 exists and has been sent. Its columns are `note` and `state`.
fn create_shop(webhook: &str) -> Shop {
    let shop = Shop::new("");
    shop.erp.execute("ALTER TABLE orders ADD COLUMN state TEXT");
    shop.edit_config("[\"note\"]", "[\"note\", \"state\"]");
    shop.edit_config("[endpoint.crm]", &format!("{webhook}\n[endpoint.crm]"));
    shop.poll();
    shop.erp.execute("INSERT INTO orders (id, note) VALUES (1, 'new')");
    shop.poll();
    shop.send();
    shop
}

/// Runs a statement on the ERP, and answers its calls with `status`.
fn deliver(shop: &Shop, sql: &str, status: u16) {
    shop.crm.answer(status);
    shop.erp.execute(sql);
    shop.poll();
    shop.send();
    shop.crm.answer(200);
}

#[track_caller]
fn expect_refusal(shop: &Shop, command: &str, index: usize) {
    shop.run(&[command, &shop.call_id(index)]).expect_code(1).mentions(&["--force"]);
}

fn get_last_note(shop: &Shop) -> String {
    text(&shop.crm.bodies().last().unwrap()["data"]["new"]["note"])
}

#[test]
fn another_webhooks_success_outdates_nothing() {
    let second_webhook = "[webhook.second]\nfrom = 'orders'\nendpoint = 'crm'\npayload = 'row'";
    let shop = create_shop(&format!("template = '{{\"first\": {{{{ new.note }}}}}}'\n{second_webhook}"));
    shop.crm.reply(|request| Reply::status(if request.body.contains("first") { 400 } else { 200 }));
    shop.edit(1, "edited");
    shop.erp.execute("INSERT INTO orders (id) VALUES (2)");
    shop.poll();
    shop.send();
    shop.crm.answer(200);
    shop.ok(&["try-again", "--status", "fail-final"]).mentions(&["2 calls"]);
    shop.send();
    assert_eq!(shop.statuses(), ["Success"; 6]);
}

#[test]
fn a_partial_body_is_outdated_only_by_its_own_fields() {
    let template = r#"template = '{"id": {{ id }}{% if "state" in changed %}, "state": {{ new.state }}{% endif %}
        {% if "note" in changed %}, "note": {{ new.note }}{% endif %}}'"#
        .replace('\n', "");
    for webhook in ["payload = 'changes'", &template] {
        let shop = create_shop(webhook);
        deliver(&shop, "UPDATE orders SET state = 'paid'", 400);
        deliver(&shop, "UPDATE orders SET note = 'rejected'", 400);
        deliver(&shop, "UPDATE orders SET note = 'accepted'", 200);
        let (state_call, note_call) = (shop.call_id(1), shop.call_id(2));
        expect_refusal(&shop, "try-again", 2);

        // The verdicts outlive the calls that they rest on.
        shop.edit_config("[source.erp]", "[store]\nkeep_success = '1ms'\n[source.erp]");
        shop.ok(&["cleanup"]).mentions(&["Deleted 2"]);
        shop.run(&["try-again", &note_call]).expect_code(1);
        shop.ok(&["try-again", &state_call]);
    }
}

#[test]
fn a_delete_and_a_create_outdate_each_other_across_webhooks() {
    let delete_webhook = "[webhook.removed]\nfrom = 'orders'\nendpoint = 'crm'\non = ['delete']";
    let shop = create_shop(&format!("payload = 'changes'\non = ['create', 'edit']\n{delete_webhook}"));
    deliver(&shop, "UPDATE orders SET state = 'paid'", 400);
    deliver(&shop, "DELETE FROM orders", 200);
    expect_refusal(&shop, "try-again", 1);
    expect_refusal(&shop, "replay", 0);

    deliver(&shop, "INSERT INTO orders (id) VALUES (1)", 200);
    expect_refusal(&shop, "replay", 2);
    deliver(&shop, "DELETE FROM orders", 400);
    deliver(&shop, "INSERT INTO orders (id) VALUES (1)", 200);
    expect_refusal(&shop, "try-again", 4);
}

#[test]
fn a_replay_that_would_leave_old_values_needs_force() {
    let shop = create_shop("payload = 'row'");
    shop.edit(1, "second");
    expect_refusal(&shop, "replay", 0);
    shop.send();
    shop.edit(1, "third");
    shop.send();
    expect_refusal(&shop, "replay", 1);
    shop.run(&["replay", "1", "2"]).expect_code(1);

    shop.ok(&["replay", "3", "1"]);
    shop.send();
    assert_eq!((shop.crm.count(), get_last_note(&shop)), (5, "third".into()));
    expect_refusal(&shop, "replay", 3);

    shop.ok(&["replay", "--force", "1"]);
    shop.send();
    assert_eq!(get_last_note(&shop), "new");
    shop.ok(&["replay", "3"]);
}

#[test]
fn a_change_that_is_found_after_a_replay_follows_it() {
    let shop = create_shop("payload = 'row'");
    shop.erp.execute(&format!("UPDATE orders SET note = 'second', updated_at = {}", shop.erp.now()));
    shop.ok(&["replay", "1"]);
    shop.poll();
    shop.send();
    assert_eq!((shop.crm.count(), get_last_note(&shop)), (3, "second".into()));
}

#[test]
fn a_cancelled_call_that_is_tried_again_stays_behind_earlier_ones() {
    let shop = create_shop("payload = 'row'");
    ["second", "third", "fourth"].into_iter().for_each(|note| shop.edit(1, note));
    shop.ok(&["cancel", "3"]);
    shop.ok(&["try-again", "3"]);
    shop.send();
    let rows: Vec<_> = shop.crm.bodies().iter().map(|body| body["data"]["new"].clone()).collect();
    assert_eq!(texts(&rows, "note"), ["new", "second", "third", "fourth"]);
}

#[test]
fn a_flagged_call_is_not_sent_once_the_call_in_flight_has_outdated_it() {
    let (shop, gate) = (create_shop("payload = 'row'"), tokio_util::sync::CancellationToken::new());
    deliver(&shop, "UPDATE orders SET note = 'second'", 400);
    let reply = Reply::ok().held_by(&gate);
    shop.crm.reply(move |_| reply.clone());
    shop.edit(1, "third");
    let sender = shop.spawn(&["send"]);
    shop.crm.wait_for(3);
    shop.ok(&["try-again", "2"]);
    gate.cancel();
    sender.wait().success();
    shop.send();
    assert_eq!((shop.crm.count(), &shop.call(1)["try_again"]), (3, &false.into()));
    shop.ok(&["errors"]).mentions(&["outdated"]);
}

#[test]
fn a_replay_and_a_later_call_that_is_tried_again_do_not_wait_together() {
    let [replay, try_again] = [["replay", "1"], ["try-again", "2"]];
    for (first, second) in [(replay, try_again), (try_again, replay)] {
        let shop = create_shop("payload = 'row'");
        deliver(&shop, "UPDATE orders SET note = 'second'", 400);
        shop.ok(&first);
        shop.run(&second).expect_code(1);
    }
}

#[test]
fn a_rename_does_not_hide_that_a_call_is_outdated() {
    let new_names = [
        &[("webhook.order_changed", "webhook.renamed")][..],
        &[("query_run.orders", "query_run.renamed"), ("from = \"orders\"", "from = 'renamed'")],
    ];
    for edits in new_names {
        let shop = create_shop("payload = 'row'");
        deliver(&shop, "UPDATE orders SET note = 'second'", 400);
        edits.iter().for_each(|(old, new)| shop.edit_config(old, new));
        shop.poll();
        deliver(&shop, "UPDATE orders SET note = 'third'", 200);
        expect_refusal(&shop, "try-again", 1);
    }
}

#[test]
fn a_replayed_create_is_outdated_by_the_webhook_for_edits() {
    let edit_webhook = "[webhook.edited]\nfrom = 'orders'\nendpoint = 'crm'\non = ['edit']\npayload = 'row'";
    let shop = create_shop(&format!("payload = 'row'\non = ['create']\n{edit_webhook}"));
    deliver(&shop, "UPDATE orders SET note = 'second'", 200);
    expect_refusal(&shop, "replay", 0);
}

#[test]
fn the_console_and_the_api_refuse_an_outdated_replay() {
    let shop = create_shop("payload = 'row'");
    deliver(&shop, "UPDATE orders SET note = 'second'", 200);
    shop.edit_config("[source.erp]", &format!("{LISTEN}[source.erp]"));
    let daemon = shop.daemon();
    let console = wait_for("the console", || Console::announced_in(&daemon.logs()));
    console.post("/api/calls/1/replay").expect(409);

    let cookie = console.log_in();
    let page = console.browse(&cookie, "/calls/1").mentions(&["Replay anyway"]).text;
    let form_key = page.split("name=\"form_key\" value=\"").nth(1).unwrap().split('"').next().unwrap();
    for (action, call_count) in [("replay", 2), ("replay-anyway", 3)] {
        let form = console.form(&format!("/actions/{action}"), &[("subject", "1"), ("form_key", form_key)]);
        crate::support::console::Answer::to(form.header("cookie", &cookie)).expect(303);
        assert_eq!(shop.calls().len(), call_count, "{action}");
    }
    assert_eq!(console.post("/api/calls/1/replay?force=true").json()["id"], 4);
}

#[test]
fn flagging_a_call_that_failed_to_render_keeps_its_error() {
    let shop = create_shop("template = '{\"double\": {{ new.note * 2 - 1 }}}'");
    let before = shop.show(0);
    assert_eq!(before["error_code"], "render");
    shop.store_sql("UPDATE webhook_call SET try_again = TRUE");
    shop.send();
    assert_eq!(shop.show(0), before);
}
