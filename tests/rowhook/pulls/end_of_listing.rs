//! What APIs answer after their last page, and the errors that look like it.

use super::*;

const KEYS: &str = "id = 'id'\nfirst_run = 'send'\npaging = { by = 'page' }";

fn start_feed(record_count: u64, past_end: Reply) -> Feed {
    let feed = Feed::new(KEYS);
    feed.set(orders(1..=record_count));
    feed.serve(move |request, records| match get_numbered_page(request, records) {
        [] => past_end.clone(),
        records => page(records),
    });
    feed
}

#[test]
fn an_error_or_no_list_after_a_partial_page_is_the_end() {
    let responses = [
        Reply::status(400),
        Reply::status(416),
        Reply::status(422).body("no"),
        reply(json!({})),
        reply(json!({ "page": 4, "status": "ok" })),
        reply(json!({ "orders": null })),
        reply(json!({ "success": false, "message": "No more records" })),
    ];
    for past_end in responses {
        let mut feed = start_feed(8, past_end);
        feed.expect_creates(1..=8);
        feed.set(orders([1, 2]));
        feed.expect(&["delete 3", "delete 4", "delete 5", "delete 6", "delete 7", "delete 8"]);
    }
}

#[test]
fn after_a_full_page_the_response_or_the_config_has_to_name_the_end() {
    let named_end = Reply::status(400).body(r#"{"code": "rest_post_invalid_page_number"}"#);
    for past_end in [named_end, reply(json!({}))] {
        start_feed(6, past_end).expect_creates(1..=6);
    }
    let mut feed = start_feed(6, Reply::status(400));
    feed.expect_incomplete(&["`paging.end_status = 400`"]);
    feed.project.edit_config("'page'", "'page', end_status = 400");
    feed.set(orders(1..=3));
    feed.expect(&["delete 4", "delete 5", "delete 6"]);
}

#[test]
fn the_requested_page_size_shows_that_a_single_page_is_the_last() {
    let mut feed = start_feed(2, Reply::status(400));
    feed.project.edit_config("/orders'", "/orders?per_page=3'");
    feed.expect_creates(1..=2);
}

#[test]
fn an_error_before_the_end_deletes_nothing() {
    let mut feed = start_feed(10, page(&[]));
    feed.expect_creates(1..=10);
    let failures = [
        (3..=3, Reply::status(404), "incomplete"),
        (3..=3, reply(json!({})), "incomplete"),
        (3..=3, Reply::status(400).body("invalid page"), "incomplete"),
        (3..=9, Reply::status(400).body("bad request"), "incomplete"),
        (3..=9, Reply::status(400).body("page out of range: the maximum is 2"), "incomplete"),
        (3..=9, Reply::status(403), "failing"),
        (3..=9, reply(json!({ "message": "session expired" })), "failing"),
    ];
    for (pages, failure, expected_state) in failures {
        feed.serve(move |request, records| match pages.contains(&number(request, "page")) {
            true => failure.clone(),
            false => page(get_numbered_page(request, records)),
        });
        feed.project.run(&["poll"]);
        assert_eq!((feed.news(), &feed.status()["state"]), (vec![], &json!(expected_state)), "{}", feed.status());
    }
}

#[test]
fn a_total_in_a_header_ends_the_listing() {
    let totals = [("X-WP-TotalPages", "2"), ("X-Total-Count", "6"), ("Content-Range", "items 0-2/6")];
    for ((name, total), by) in totals.into_iter().flat_map(|total| [(total, "page"), (total, "offset")]) {
        let mut feed = Feed::new(&format!("paging = {{ by = '{by}' }}"));
        feed.set(orders(1..=6));
        feed.serve(move |request, records| {
            match if by == "page" { get_numbered_page(request, records) } else { three(records, number(request, by)) } {
                [] => Reply::status(403),
                records => page(records).header(name, total),
            }
        });
        feed.expect_creates(1..=6);
    }
}

#[test]
fn a_total_that_is_too_low_deletes_nothing() {
    let mut feed = start_feed(7, page(&[]));
    feed.expect_creates(1..=7);
    feed.serve(|request, records| match get_numbered_page(request, records) {
        [] => Reply::status(403),
        records => page(records).header("x-total-count", "6"),
    });
    feed.project.run(&["poll"]);
    assert_eq!(feed.news(), [""; 0]);
    feed.set(orders(1..=6));
    feed.expect(&["delete 7"]);
}

#[test]
fn pages_that_end_before_the_total_delete_nothing() {
    let mut feed = start_feed(9, page(&[]));
    feed.expect_creates(1..=9);
    feed.serve(|request, records| page(get_numbered_page(request, &records[..6])).header("x-total-count", "9"));
    feed.expect_incomplete(&["3 more records"]);
}

#[test]
fn an_incremental_run_accepts_an_omitted_list_on_its_first_page() {
    let mut feed = Feed::new("since = { field = 'id', param = 'from' }");
    feed.set(orders([1]));
    feed.expect_creates([1]);
    feed.serve(|_, _| reply(json!({ "kind": "list" })));
    feed.expect_creates([]);
    for body in [json!({ "message": "expired" }), json!({ "items": [{ "id": 2 }] })] {
        feed.serve(move |_, _| reply(body.clone()));
        feed.expect_failure(&["nothing at $.orders"]);
    }
}

#[test]
fn a_cursor_leads_over_many_empty_pages_and_to_an_omitted_list() {
    let mut feed = Feed::new("paging = { by = 'cursor', next = 'next' }");
    feed.serve(|request, _| match number(request, "cursor") {
        0 => reply(json!({ "orders": orders([0, 1]), "next": 1 })),
        7 => reply(json!({ "orders": orders([7]), "next": 8 })),
        8 => reply(json!({})),
        index => reply(json!({ "orders": [], "next": index + 1 })),
    });
    feed.expect_creates([0, 1, 7]);
}
