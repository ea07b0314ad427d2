//! `since`, `dedupe` and GraphQL: what keeps a record from coming twice, or not at all.

use super::*;

const SINCE: &str = "since = { field = 'updated', param = 'from' }";

fn stamped(id: u64, minute: u32) -> Value {
    json!({ "id": id, "updated": format!("2020-01-01T00:{minute:02}:00Z") })
}

/// Like most APIs, it includes the records at the cursor.
fn incremental(keys: &str) -> Feed {
    let feed = Feed::new(keys);
    feed.serve(|request, records| {
        let from = query(request).remove("from").unwrap_or_default();
        page(&records.iter().filter(|record| record["updated"].as_str() >= Some(&from)).cloned().collect::<Vec<_>>())
    });
    feed
}

fn last_cursor(feed: &Feed) -> Option<String> {
    query(feed.api.requests().last().unwrap()).remove("from")
}

#[test]
fn without_a_key_every_run_sends_every_record() {
    let mut feed = Feed::new("");
    feed.set(orders([2, 1]));
    feed.expect(&["create 2", "create 1"]);
    feed.expect(&["create 2", "create 1"]);
}

#[test]
fn records_at_the_cursor_come_once() {
    let mut feed = incremental(SINCE);
    feed.set([stamped(2, 5), stamped(1, 1)]);
    feed.expect(&["create 2", "create 1"]);
    assert_eq!(last_cursor(&feed), None);
    feed.project.send();
    assert_eq!(feed.sink.bodies(), [stamped(1, 1), stamped(2, 5)]);

    feed.expect(&[]);
    assert_eq!(last_cursor(&feed).unwrap(), "2020-01-01T00:05:00Z");
    feed.change(|records| records.push(stamped(3, 5)));
    feed.expect(&["create 3"]);
    feed.change(|records| records[1] = stamped(1, 6));
    feed.expect(&["create 1"]);
    feed.expect(&[]);
    assert_eq!(feed.status()["cursor"], "2020-01-01T00:06:00Z");
}

#[test]
fn an_overlap_finds_a_record_that_shows_up_late() {
    let mut feed = incremental("since = { field = 'updated', param = 'from', overlap = '3m', start = '2020' }");
    feed.set([stamped(1, 4), stamped(2, 5)]);
    feed.expect(&["create 1", "create 2"]);
    assert_eq!(last_cursor(&feed).unwrap(), "2020");
    feed.change(|records| records.push(stamped(3, 3)));
    feed.expect(&["create 3"]);
    assert_eq!(last_cursor(&feed).unwrap(), "2020-01-01T00:02:00Z");
}

#[test]
fn the_cursor_never_passes_the_start_of_its_listing() {
    let mut feed = incremental(SINCE);
    feed.set([stamped(1, 1), json!({ "id": 2, "updated": "2099-01-01T00:00:00Z" })]);
    feed.expect(&["create 1", "create 2"]);
    feed.change(|records| records.push(stamped(3, 2)));
    feed.expect(&["create 3"]);
}

#[test]
fn a_run_that_is_killed_keeps_neither_its_records_nor_its_cursor() {
    let mut feed = Feed::new(SINCE);
    feed.set((1..=4).map(|id| stamped(id, 10 - id as u32)));
    feed.serve(|request, records| if number(request, "at") == 0 { linked(request, records) } else { Reply::never() });
    let poll = feed.project.spawn(&["poll"]);
    feed.api.wait_for(2);
    poll.kill();
    assert_eq!(feed.status()["cursor"], Value::Null);
    feed.serve_linked();
    feed.expect(&["create 1", "create 2", "create 3", "create 4"]);
}

#[test]
fn reset_skips_what_is_there_and_backfill_sends_it() {
    let mut feed = incremental(&format!("{SINCE}\nfirst_run = 'silent'"));
    feed.set([stamped(1, 1)]);
    feed.expect(&[]);
    feed.change(|records| records.push(stamped(2, 2)));
    feed.project.ok(&["reset", "orders"]);
    feed.change(|records| records.push(stamped(3, 3)));
    feed.expect(&["create 3"]);
    feed.project.ok(&["backfill", "orders"]);
    feed.expect(&["create 1", "create 2", "create 3"]);
}

#[test]
fn a_field_that_no_record_has_is_an_error() {
    let mut feed = incremental(SINCE);
    feed.serve(|_, _| page(&orders([1])));
    feed.expect_failure(&["no record has updated", "since.field"]);
}

#[test]
fn with_an_id_only_a_sweep_finds_deletes() {
    let mut feed = incremental(&format!("{SINCE}\nid = 'id'\nevery = '100ms'"));
    feed.set([stamped(1, 1), stamped(2, 2), stamped(3, 3)]);
    let daemon = feed.project.daemon();
    feed.api.wait_for(2);
    feed.set([stamped(2, 4), stamped(3, 3)]);
    feed.sink.wait_for(1);
    feed.api.wait_for(feed.api.count() + 2);
    assert_eq!(last_cursor(&feed).unwrap(), "2020-01-01T00:04:00Z");
    assert_eq!(feed.news(), ["edit 2"]);
    feed.expect(&["delete 1"]);
    daemon.stop();

    feed.project.edit_config("id = 'id'", "id = 'id'\nsweep_every = '300ms'");
    let daemon = feed.project.daemon();
    feed.api.wait_for(feed.api.count() + 2);
    feed.set([stamped(2, 4)]);
    feed.sink.wait_for(3);
    daemon.stop();
    assert_eq!(feed.news(), ["delete 3"]);
}

#[test]
fn dedupe_drops_repeats_for_as_long_as_they_are_listed() {
    let mut feed = Feed::new("dedupe = '$.event'");
    feed.set(["a", "b", "a"].map(|event| json!({ "event": event })));
    feed.expect(&["create a", "create b"]);
    feed.change(|records| records.push(json!({ "event": "c" })));
    assert_eq!(feed.project.json(&["poll", "--dry-run"]).iter().map(event).collect::<Vec<_>>(), ["create c"]);
    feed.expect(&["create c"]);
    feed.project.store_sql("UPDATE seen SET until = until - 8 * 86400000");
    feed.expect(&[]);
}

#[test]
fn graphql_errors_fail_the_pull_and_keep_the_cursor() {
    let mut feed = Feed::new(&format!(
        "graphql = 'query ($after: String, $from: String, $first: Int) {{ orders }}'
         variables = {{ first = 3 }}
         {SINCE}
         [pull.orders.paging]
         by = 'cursor'
         param = 'after'
         next = '$.data.orders.pageInfo.endCursor'
         more = '$.data.orders.pageInfo.hasNextPage'"
    ));
    feed.project.edit_config("'$.orders'", "'$.data.orders.edges[*].node'");
    let serve = |feed: &Feed, errors: Value| {
        feed.serve(move |request, records| {
            let at = request.json()["variables"]["after"].as_str().map_or(0, |after| after.parse().unwrap());
            let edges: Vec<_> = three(records, at).iter().map(|node| json!({ "node": node })).collect();
            let info = json!({ "endCursor": (at + 3).to_string(), "hasNextPage": at + 3 < records.len() });
            let errors = if at == 0 { json!([]) } else { errors.clone() };
            reply(json!({ "data": { "orders": { "edges": edges, "pageInfo": info } }, "errors": errors }))
        });
    };
    serve(&feed, json!([{ "message": "Access denied" }]));
    feed.set([stamped(1, 1)]);
    feed.expect(&["create 1"]);
    feed.set((1..=4).map(|id| stamped(id, id as u32)));
    feed.expect_failure(&["Access denied"]);
    assert_eq!(feed.status()["cursor"], "2020-01-01T00:01:00Z");

    serve(&feed, Value::Null);
    feed.expect(&["create 2", "create 3", "create 4"]);
    let last = feed.api.requests().pop().unwrap().json();
    assert_eq!(last["variables"], json!({ "first": 3, "after": "3", "from": "2020-01-01T00:01:00Z" }));
    assert!(last["query"].as_str().unwrap().starts_with("query"));
}

#[test]
fn a_text_id_that_grows_loses_and_repeats_nothing() {
    for ids in [["INV8", "INV9", "INV10", "INV11"], ["2026_99", "2026_100", "2027_1", "2027_2"]] {
        let mut feed = Feed::new("since = { field = 'id', param = 'from' }");
        feed.serve(|request, records| {
            let from = query(request).remove("from");
            page(&records[records.iter().position(|record| record["id"].as_str() == from.as_deref()).unwrap_or(0)..])
        });
        for id in ids {
            feed.change(|records| records.push(json!({ "id": id })));
            feed.expect(&[&format!("create {id}")]);
        }
        feed.expect(&[]);
    }
}

#[test]
fn dedupe_keeps_every_record_with_an_empty_key() {
    let mut feed = Feed::new("dedupe = '$.event'");
    feed.set([1, 2].map(|id| json!({ "id": id, "event": "" })));
    feed.expect(&["create 1", "create 2"]);
}

#[test]
fn a_reload_keeps_the_schedule() {
    let mut feed = Feed::new("every = '12h'");
    feed.set(orders([1]));
    let mut daemon = feed.project.daemon();
    feed.sink.wait_for(1);
    // A command's run comes after any that is due.
    feed.expect(&["create 1", "create 1"]);
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_log("reloaded the config");
    feed.expect(&["create 1"]);

    feed.project.edit_config("12h", "100ms");
    daemon.signal(libc::SIGHUP);
    feed.api.wait_for(5);
}

#[test]
fn a_stray_value_does_not_become_the_cursor() {
    let mut feed = Feed::new(SINCE);
    feed.set([stamped(1, 1), json!({ "id": 2, "updated": false }), json!({ "id": 3, "updated": "never" })]);
    feed.project.poll();
    assert_eq!(feed.news().len(), 3);
    feed.expect(&[]);
    assert_eq!(last_cursor(&feed).unwrap(), "2020-01-01T00:01:00Z");
}

#[test]
fn a_silent_start_lasts_until_a_listing_is_complete() {
    let mut feed = Feed::new(&format!("{SINCE}\nfirst_run = 'silent'\npaging = {{ max_pages = 1 }}"));
    feed.serve_linked();
    feed.set((1..=5).map(|id| stamped(id, 1)));
    feed.project.poll().mentions(&["sends nothing until"]);
    feed.project.edit_config("max_pages = 1", "max_pages = 9");
    feed.expect(&[]);
    feed.change(|records| records.push(stamped(6, 2)));
    feed.expect(&["create 6"]);
}

#[test]
fn a_field_that_only_the_edited_records_gain_is_an_edit() {
    let mut feed = incremental(&format!("{SINCE}\nid = 'id'\nignore = ['updated']\ndeletes = false"));
    feed.set((1..=400).map(|id| stamped(id, u32::from(id <= 150))));
    feed.expect(&[]);
    feed.change(|records| records[..150].iter_mut().for_each(|record| record["on_sale"] = true.into()));
    feed.project.poll();
    assert_eq!(feed.news().len(), 150);
}
