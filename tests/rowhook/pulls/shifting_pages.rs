//! Records that a change between two requests moves across a page boundary.

use super::*;

const PAGED_SINCE: &str = "since = { field = 'updated', param = 'from' }\npaging = { by = 'page', start = 1 }";

fn build_record(id: u64, minute: u64) -> Value {
    json!({ "id": id, "updated": format!("2020-01-01T00:{minute:02}:00Z") })
}

/// Serves records 1 to 8 in their stored order, and calls `change` after each request for page 1, with their count.
fn start_feed(keys: &str, mut change: impl FnMut(usize, &mut Vec<Value>) + Send + 'static) -> Feed {
    let (feed, mut pass_count) = (Feed::new(keys), 0);
    feed.set((1..=8).map(|id| build_record(id, id)));
    feed.serve(move |request, records| {
        let from = query(request).remove("from").unwrap_or_default();
        let matches: Vec<_> =
            records.iter().filter(|record| record["updated"].as_str() >= Some(&from)).cloned().collect();
        if number(request, "page") == 1 {
            pass_count += 1;
            change(pass_count, records);
        }
        page(get_numbered_page(request, &matches))
    });
    feed
}

fn delete_first_record_once(pass_count: usize, records: &mut Vec<Value>) {
    records.retain(|record| pass_count > 1 || record["id"] != 1);
}

#[test]
fn an_edit_between_two_pages_hides_no_record() {
    for keys in ["", "id = 'id'\ndeletes = false\nfirst_run = 'send'"] {
        let mut feed = start_feed(&format!("{PAGED_SINCE}\n{keys}"), |pass_count, records| {
            if pass_count == 1 {
                records.remove(1);
                records.extend([build_record(2, 20), build_record(9, 21)]);
            }
        });
        feed.expect_creates((1..=9).chain(keys.is_empty().then_some(2)));
        feed.expect(&[]);
        assert_eq!(feed.status()["cursor"], "2020-01-01T00:21:00Z");
        feed.project.send();
        assert!(feed.sink.bodies().contains(&build_record(2, 20)));
    }
}

#[test]
fn a_silent_first_run_takes_hidden_records_into_its_baseline() {
    let keys = "id = 'id'\ndeletes = false\npaging = { by = 'page', start = 1 }";
    let mut feed = start_feed(keys, delete_first_record_once);
    feed.expect(&[]);
    feed.expect(&[]);
}

#[test]
fn backfill_sends_hidden_records() {
    for keys in ["id = 'id'", "dedupe = 'id'", "first_run = 'silent'"] {
        let mut feed = start_feed(&format!("{PAGED_SINCE}\n{keys}"), delete_first_record_once);
        feed.project.ok(&["backfill", "orders"]);
        let mut events = feed.news();
        events.sort();
        assert_eq!(events, Vec::from_iter((1..=8).map(|id| format!("create {id}"))), "{keys}");
    }
}

#[test]
fn the_cursor_advances_although_a_record_changes_in_every_pass() {
    let mut feed = start_feed(&format!("{PAGED_SINCE}\nid = 'id'\nfirst_run = 'send'"), |pass_count, records| {
        records[0] = build_record(1, 10 + pass_count as u64);
    });
    feed.expect_creates(1..=8);
    assert_eq!(feed.status()["cursor"], "2020-01-01T00:08:00Z");
}

#[test]
fn a_record_that_every_pass_hides_holds_the_cursor_and_is_not_deleted() {
    let mut feed = Feed::new(&format!("{PAGED_SINCE}\nid = 'id'"));
    feed.set((1..=8).map(|id| build_record(id, id)));
    feed.serve(|request, records| page(get_numbered_page(request, records)));
    feed.expect(&[]);
    // A new record is first while page 1 is read, and is gone by page 2.
    feed.serve(|request, records| match number(request, "page") {
        1 => page(&[build_record(100 + request.index as u64, 30), records[0].clone(), records[1].clone()]),
        _ => page(get_numbered_page(request, records)),
    });
    feed.expect_incomplete(&["pages shifted"]);
    assert_eq!(feed.status()["cursor"], "2020-01-01T00:08:00Z");
}

#[test]
fn ties_in_an_order_that_differs_per_page_hold_the_cursor() {
    let mut feed = Feed::new(PAGED_SINCE);
    feed.serve(|request, _| {
        let records = [1, 2, 3, 5, 2, 6, 7].map(|id| build_record(id, if id < 7 { 1 } else { 2 }));
        page(get_numbered_page(request, &records))
    });
    feed.expect_incomplete(&["sort by a unique field"]);
    assert_eq!(feed.status()["cursor"], Value::Null);
    feed.expect(&[]);
}

#[test]
fn inserts_that_shift_a_whole_page_do_not_end_the_listing() {
    let mut feed = Feed::new("paging = { by = 'page', start = 1 }");
    feed.set(orders(1..=8));
    feed.serve(|request, records| {
        if request.index == 2 {
            records.splice(..0, orders(11..=13));
        }
        page(get_numbered_page(request, records))
    });
    feed.expect_creates(1..=8);
}

#[test]
fn a_field_that_changes_by_itself_repeats_no_record() {
    for id_field in ["id", "label"] {
        let mut feed = Feed::new(PAGED_SINCE);
        feed.serve(move |request, _| {
            let build = |id| json!({ id_field: id, "updated": id, "fetched_at": request.index });
            page(get_numbered_page(request, &Vec::from_iter((1..=7).map(build))))
        });
        feed.project.poll();
        assert_eq!((feed.news().len(), &feed.status()["cursor"]), (7, &json!("7")), "{id_field}");
    }
}

#[test]
fn a_run_that_keeps_its_cursor_makes_one_pass() {
    let mut feed = start_feed(&format!("{PAGED_SINCE}\nid = 'id'"), |_, _| {});
    feed.expect(&[]);
    let request_count = feed.api.count();
    feed.expect(&[]);
    assert_eq!(feed.api.count() - request_count, 4);
}

#[test]
fn a_cursor_from_another_field_is_not_used() {
    let mut feed = Feed::new("since = { field = 'total', param = 'from' }");
    feed.set(orders([1]));
    feed.expect(&["create 1"]);
    feed.project.edit_config("'total'", "'id'");
    feed.set(orders([1, 2]));
    feed.expect_failure(&["`since.field` has changed", "rowhook reset orders"]);
    feed.project.ok(&["reset", "orders"]);
    feed.set(orders([2, 3]));
    feed.expect(&["create 3"]);
}
