//! APIs whose page numbers start at 0, or whose offsets start at 1.

use super::*;

const BY_PAGE: &str = "paging = { by = 'page' }";

fn serve_from_zero(request: &Request, records: &[Value]) -> Reply {
    page(three(records, 3 * number(request, "page")))
}

#[test]
fn page_zero_is_listed_where_the_api_has_it() {
    for record_count in [2, 3, 7] {
        let mut feed = Feed::new(BY_PAGE);
        feed.set(orders(1..=record_count));
        feed.serve(|request, records| serve_from_zero(request, records));
        feed.expect_creates(1..=record_count);
    }
}

#[test]
fn an_api_that_counts_from_one_may_answer_page_zero_in_any_way() {
    let responses: [fn(&[Value]) -> Reply; 8] = [
        |records| page(&records[..3]),
        |records| page(&records[6..]),
        page,
        |_| page(&[]),
        |_| Reply::status(400),
        |_| Reply::status(500).body("OFFSET must not be negative"),
        |_| reply(json!({ "orders": null })),
        |_| reply(json!({ "error": "page must be positive" })),
    ];
    for respond_to_zero in responses {
        let mut feed = Feed::new(&format!("{BY_PAGE}\nsince = {{ field = 'id', param = 'from' }}"));
        feed.set(orders(1..=7));
        feed.serve(move |request, records| match number(request, "page") {
            0 => respond_to_zero(records),
            _ => page(get_numbered_page(request, records)),
        });
        feed.expect_creates(1..=7);
    }
}

#[test]
fn a_failure_of_a_page_zero_that_has_had_records_deletes_nothing() {
    let mut feed = Feed::new(&format!("{BY_PAGE}\nid = 'id'"));
    feed.set(orders(1..=7));
    feed.serve(|request, records| serve_from_zero(request, records));
    feed.expect(&[]);
    feed.serve(|request, records| match number(request, "page") {
        0 => Reply::status(400),
        _ => serve_from_zero(request, records),
    });
    feed.expect_failure(&["HTTP 400"]);
}

#[test]
fn a_total_shows_that_a_rejected_page_zero_has_records() {
    let mut feed = Feed::new(BY_PAGE);
    feed.set(orders(1..=7));
    feed.serve(|request, records| match number(request, "page") {
        0 => Reply::status(400),
        _ => serve_from_zero(request, records).header("x-total-count", "7"),
    });
    feed.expect_incomplete(&["`paging.start = 0`"]);
}

#[test]
fn a_wrong_start_is_named_or_passed_over() {
    let mut feed = Feed::new("paging = { by = 'page', start = 1 }");
    feed.set(orders(1..=7));
    feed.serve(|request, records| serve_from_zero(request, records).header("x-total-count", "7"));
    feed.expect_incomplete(&["`paging.start = 0`"]);

    feed.project.edit_config("start = 1", "start = 0");
    feed.api.answer(400);
    feed.expect_failure(&["HTTP 400", "`paging.start`"]);
    feed.serve(|request, records| {
        page(if number(request, "page") == 0 { &[] } else { get_numbered_page(request, records) })
    });
    feed.expect_creates(1..=7);
}

#[test]
fn offsets_that_count_from_one_are_listed_or_name_start() {
    fn serve_from_one(request: &Request, records: &[Value]) -> Reply {
        page(three(records, number(request, "offset").saturating_sub(1))).header("x-total-count", "6")
    }
    let mut feed = Feed::new("paging = { by = 'offset' }");
    feed.set(orders(1..=6));
    feed.serve(|request, records| serve_from_one(request, records));
    feed.expect_creates(1..=6);

    for response in [Reply::status(400), page(&[])] {
        let mut feed = Feed::new("paging = { by = 'offset' }");
        feed.set(orders(1..=6));
        feed.serve(move |request, records| match number(request, "offset") {
            0 => response.clone(),
            _ => serve_from_one(request, records),
        });
        feed.expect_incomplete(&["`paging.start = 1`"]);
        feed.project.edit_config("'offset'", "'offset', start = 1");
        feed.expect_creates(1..=6);
    }
}
