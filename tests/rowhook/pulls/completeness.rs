//! A listing is complete only on positive evidence: responses that look like its end, and are not.

use super::*;

const BY_PAGE: &str = "id = 'id'\nfirst_run = 'send'\npaging = { by = 'page' }";
const BY_CURSOR: &str = "id = 'id'\nfirst_run = 'send'\npaging = { by = 'cursor', next = 'next' }";

fn start_feed(keys: &str, record_count: u64) -> Feed {
    let feed = Feed::new(keys);
    feed.set(orders(1..=record_count));
    feed
}

#[test]
fn a_total_that_is_too_low_hides_no_record() {
    for (name, total) in [("x-total-count", "6"), ("x-total-count", "3"), ("x-total-pages", "2")] {
        let mut feed = start_feed(BY_PAGE, 8);
        feed.serve(move |request, records| page(get_numbered_page(request, records)).header(name, total));
        feed.expect_creates(1..=8);
    }
}

#[test]
fn after_a_total_the_next_page_may_repeat_the_first_or_the_last() {
    for offset_past_end in [0, 3] {
        let mut feed = start_feed("paging = { by = 'page' }", 6);
        feed.serve(move |request, records| {
            let offset = if number(request, "page") > 2 { offset_past_end } else { 3 * (number(request, "page") / 2) };
            page(three(records, offset)).header("x-total-pages", "2")
        });
        feed.expect_creates(1..=6);
    }
}

#[test]
fn an_omitted_list_has_to_report_the_outcome_of_earlier_pages() {
    let mut feed = start_feed(BY_PAGE, 9);
    let serve_until = |feed: &Feed, last_page: usize, body: Value| {
        feed.serve(move |request, records| match number(request, "page") > last_page {
            true => reply(body.clone()),
            false => reply(json!({ "errcode": 0, "errmsg": "ok", "orders": get_numbered_page(request, records) })),
        });
    };
    serve_until(&feed, 3, json!({ "errcode": 0, "errmsg": "ok" }));
    feed.expect_creates(1..=9);
    for body in [json!({ "errcode": 45009, "errmsg": "quota" }), json!({})] {
        serve_until(&feed, 2, body);
        feed.expect_failure(&["nothing at $.orders"]);
    }
}

#[test]
fn a_blank_response_after_a_full_page_with_a_cursor_deletes_nothing() {
    for blank in [reply(json!({})), Reply::status(204)] {
        let mut feed = start_feed(BY_CURSOR, 8);
        feed.serve(move |request, records| {
            match (number(request, "cursor"), three(records, number(request, "cursor"))) {
                (_, []) => blank.clone(),
                (offset, records) => reply(json!({ "orders": records, "next": offset + 3 })),
            }
        });
        feed.expect_creates(1..=8);
        feed.set(orders(1..=6));
        feed.expect_incomplete(&["page 3 has no list"]);
    }
}

#[test]
fn a_cursor_from_the_last_record_may_lead_to_a_blank_response() {
    let mut feed = start_feed("paging = { by = 'cursor', next = '$.orders[-1].id' }", 6);
    feed.serve(|request, records| match three(records, number(request, "cursor")) {
        [] => reply(json!({})),
        records => page(records),
    });
    feed.expect_creates(1..=6);
}

#[test]
fn a_204_before_the_total_fails_the_run() {
    let mut feed = start_feed(BY_PAGE, 9);
    feed.serve(|request, records| match number(request, "page") {
        3.. => Reply::status(204),
        _ => page(get_numbered_page(request, records)).header("x-total-count", "9"),
    });
    feed.expect_failure(&["page 3", "204"]);
}

#[test]
fn an_error_after_a_page_that_the_api_has_capped_is_not_the_end() {
    for (by, failing_number, record_count) in [("page", 2, 8), ("page", 2, 5), ("offset", 3, 8)] {
        let mut feed = start_feed(&format!("paging = {{ by = '{by}' }}"), record_count);
        feed.project.edit_config("/orders'", "/orders?per_page=100'");
        feed.serve(move |request, records| match number(request, by) {
            number if number == failing_number => Reply::status(400),
            offset if by == "offset" => page(three(records, offset)),
            _ => page(get_numbered_page(request, records)),
        });
        feed.expect_incomplete(&["the page after record 3"]);
    }
}

#[test]
fn a_transient_error_on_page_zero_holds_the_cursor() {
    for error in [Reply::status(502), Reply::status(403), Reply::status(400).body("temporary failure")] {
        let mut feed = start_feed("paging = { by = 'page' }\nsince = { field = 'id', param = 'from' }", 7);
        feed.serve(move |request, records| match number(request, "page") {
            0 => error.clone(),
            index => page(three(records, 3 * index)),
        });
        feed.expect_incomplete(&["page 0", "`paging.start = 1`"]);
        feed.serve(|request, records| page(three(records, 3 * number(request, "page"))));
        feed.expect_creates(1..=3);
    }
}

#[test]
fn a_total_shows_that_a_failing_page_zero_has_no_records() {
    let mut feed = start_feed(BY_PAGE, 7);
    feed.serve(|request, records| match number(request, "page") {
        0 => Reply::status(403),
        _ => page(get_numbered_page(request, records)).header("x-total-pages", "3"),
    });
    feed.expect_creates(1..=7);
}

#[test]
fn a_scalar_on_page_zero_is_skipped_and_an_oversized_page_zero_names_start() {
    let mut feed = start_feed(BY_PAGE, 7);
    feed.project.edit_config("records = '$.orders'", "max_response = 1000");
    let serve_page_zero = |feed: &Feed, body: Value| {
        feed.serve(move |request, records| match number(request, "page") {
            0 => reply(body.clone()),
            _ => reply(json!(get_numbered_page(request, records))),
        });
    };
    serve_page_zero(&feed, json!(false));
    feed.expect_creates(1..=7);
    serve_page_zero(&feed, json!(orders(1..=200)));
    feed.expect_failure(&["max_response", "`paging.start = 1`"]);
}

/// Serves the records after `from`, of which only the first six can be reached.
fn serve_result_window(feed: &Feed) {
    feed.serve(|request, records| {
        let (from, page_number) = (number(request, "from"), number(request, "page").max(1));
        let matches = records.iter().filter(|record| record["version"].as_u64() > Some(from as u64));
        let matches: Vec<_> = matches.cloned().collect();
        let window = &matches[..matches.len().min(6)];
        let response = reply(json!({ "orders": get_numbered_page(request, window), "total_count": matches.len() }));
        let link = format!("<?from={from}&page={}>; rel=next", page_number + 1);
        if 3 * page_number < window.len() { response.header("link", &link) } else { response }
    });
}

#[test]
fn the_cursor_moves_through_a_capped_result_window_only_if_records_ascend() {
    // Records 6 and 7 share a version across the end of the first window.
    let records = Vec::from_iter((1..=10).map(|id| json!({ "id": id, "version": id / 2 + 1 })));
    for keys in ["", "paging = { by = 'page' }", "id = 'id'\ndeletes = false\nfirst_run = 'send'"] {
        let keys = format!("since = {{ field = 'version', param = 'from' }}\n{keys}");
        let mut feed = Feed::new(&keys);
        feed.set(records.clone());
        serve_result_window(&feed);
        feed.expect_incomplete(&["records"]);
        feed.expect_creates(7..=10);

        let mut feed = Feed::new(&keys);
        feed.set(records.iter().rev().cloned());
        serve_result_window(&feed);
        feed.expect_incomplete(&["records"]);
        assert_eq!(feed.status()["cursor"], Value::Null);
    }
}

#[test]
fn a_page_total_of_one_overrides_a_record_total_that_counts_hidden_records() {
    let mut feed = start_feed("", 2);
    feed.serve(|_, records| page(records).header("x-wp-total", "3").header("x-wp-totalpages", "1"));
    feed.expect_creates(1..=2);
}

#[test]
fn the_cursor_does_not_enter_the_current_second() {
    for (earlier, current) in
        [(json!("2020-01-01T00:00:00Z"), json!("2020-01-01T00:01:00Z")), (json!(1_577_836_800), json!(1_577_836_860))]
    {
        let mut feed = Feed::new("since = { field = 'updated', param = 'from' }");
        feed.set([json!({ "id": 1, "updated": earlier }), json!({ "id": 2, "updated": current })]);
        // The request started before this time, and so within the second of record 2.
        feed.serve(|_, records| page(records).header("date", "Wed, 01 Jan 2020 00:01:01 GMT"));
        feed.expect_creates(1..=2);
        feed.expect_creates([]);
        assert_eq!(query(&feed.api.requests()[1])["from"], earlier.to_string().trim_matches('"'));
    }
}

#[test]
fn empty_pages_with_a_next_link_do_not_end_the_listing() {
    for keys in ["", "paging = { by = 'page', start = 1 }"] {
        let mut feed = Feed::new(keys);
        feed.serve(|request, _| {
            let page_number = number(request, "page").max(1) as u64;
            let response = page(&orders([1, 7].contains(&page_number).then_some(page_number)));
            let link = format!("<?page={}>; rel=next", page_number + 1);
            if page_number < 7 { response.header("link", &link) } else { response }
        });
        feed.expect_creates([1, 7]);
    }
    let mut feed = start_feed("", 6);
    feed.serve(|request, records| {
        let offset = number(request, "at");
        page(three(records, offset)).header("link", &format!("<?at={}>; rel=next", offset + 3))
    });
    feed.expect_incomplete(&["20 empty pages"]);
}

#[test]
fn an_html_404_after_a_full_page_deletes_nothing() {
    let mut feed = start_feed(BY_PAGE, 8);
    feed.serve(|request, records| match get_numbered_page(request, records) {
        [] => Reply::status(404).body("<html>Page not found</html>"),
        records => page(records),
    });
    feed.expect_creates(1..=8);
    feed.set(orders(1..=6));
    feed.expect_incomplete(&["`paging.end_status = 404`"]);
}

#[test]
fn pages_that_repeat_records_in_place_of_others_are_incomplete() {
    for ids in [[1, 2, 3, 3, 5, 6, 7, 8], [1, 2, 3, 5, 2, 6, 7, 8], [1, 2, 3, 4, 5, 6, 6, 8]] {
        let mut feed = start_feed(BY_PAGE, 0);
        feed.serve(|request, records| page(get_numbered_page(request, records)));
        for listed_ids in [ids, [1, 2, 3, 4, 5, 6, 7, 8], ids] {
            feed.set(orders(listed_ids));
            if listed_ids == ids {
                feed.expect_incomplete(&["sort by a unique field"])
            } else {
                _ = feed.project.poll()
            }
        }
    }
}

#[test]
fn a_constant_scroll_token_is_followed_while_pages_have_new_records() {
    for max_offset in [6, 9] {
        let (mut feed, mut offset) = (start_feed(BY_CURSOR, 8), 0);
        feed.serve(move |request, records| {
            offset = if query(request).contains_key("cursor") { (offset + 3).min(max_offset) } else { 0 };
            reply(json!({ "orders": three(records, offset), "next": "scroll" }))
        });
        feed.expect_creates(1..=8);
    }
}

#[test]
fn a_numeric_cursor_or_a_range_in_a_header_shows_more_pages() {
    for (name, value) in [("x-cursor", "2"), ("cb-after", "2"), ("next-range", "id ]3..; max=3")] {
        let mut feed = start_feed("", 3);
        feed.serve(move |_, records| page(records).header(name, value));
        feed.expect_incomplete(&["set `paging`", name]);
    }
}
