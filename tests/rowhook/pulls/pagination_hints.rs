//! Cursors in response headers, and other signs of pages that `paging` does not reach.

use super::*;

fn serve_header_cursor(feed: &Feed) {
    feed.set(orders(1..=7));
    feed.serve(|request, records| {
        let offset = query(request).get("token").map_or(0, |token| token[2..].parse().unwrap());
        let response = page(three(records, offset));
        if offset < 6 { response.header("NextPageToken", &format!("t+{}", offset + 3)) } else { response }
    });
}

#[test]
fn a_cursor_in_a_header_is_reported_with_the_setting_that_reads_it() {
    for paging in ["", "paging = { by = 'link' }", "paging = { by = 'cursor', next = '$.meta.next' }"] {
        let mut feed = Feed::new(paging);
        serve_header_cursor(&feed);
        feed.expect_incomplete(&[r#"next_header = "nextpagetoken""#]);
    }
}

#[test]
fn paging_reads_a_header() {
    let spellings = [
        "by = 'cursor', next_header = 'NextPageToken'",
        "by = 'cursor', next = { header = 'NextPageToken' }",
        "by = 'cursor', next = 'header:NextPageToken'",
        "by = 'cursor', next = '$.headers.NextPageToken'",
        "by = 'cursor', next = 'NextPageToken'",
        "by = 'header', header = 'nextpagetoken'",
    ];
    for spelling in spellings {
        let mut feed = Feed::new(&format!("paging = {{ {spelling}, param = 'token' }}"));
        serve_header_cursor(&feed);
        feed.expect_creates(1..=7);
    }
}

#[test]
fn other_signs_of_more_pages_delete_nothing() {
    let mut feed = Feed::new("id = 'id'");
    feed.set(orders(1..=7));
    feed.expect(&[]);
    let headers = [
        ("X-Next-Page", "2"),
        ("x-ms-continuation", "abc"),
        ("X-Cursor", "abc"),
        ("X-Has-More", "True"),
        ("X-Total-Pages", "3"),
        ("X-Total-Count", "7"),
        ("Content-Range", "0-2/7"),
    ];
    let members = [
        json!({ "nextPageCursor": "abc" }),
        json!({ "LastEvaluatedKey": { "id": 3 } }),
        json!({ "offset": "itr/rec3" }),
        json!({ "isLast": false }),
        json!({ "total": 7 }),
    ];
    let responses = headers.map(|(name, value)| page(&orders(1..=3)).header(name, value)).into_iter();
    for response in responses.chain(members.map(|meta| reply(json!({ "orders": orders(1..=3), "meta": meta })))) {
        feed.api.reply(move |_| response.clone());
        feed.expect_incomplete(&["set `paging`"]);
    }
}

#[test]
fn fields_of_a_last_page_and_unrelated_ones_are_no_sign() {
    let mut feed = Feed::new("");
    feed.serve(|_, _| {
        let body =
            json!({ "orders": orders([1]), "total": 1, "offset": 0, "summary": { "total": 90 }, "nextSyncToken": "a" });
        let headers =
            [("X-Next-Page", ""), ("X-Total-Pages", "1"), ("X-RateLimit-Total", "99"), ("x-nextjs-cache", "HIT")];
        headers.into_iter().fold(reply(body), |response, (name, value)| response.header(name, value))
    });
    feed.expect_creates([1]);
}

#[test]
fn a_next_url_in_a_header_or_a_link_object_is_followed() {
    let mut feed = Feed::new("");
    feed.serve(|request, _| match number(request, "at") {
        0 => page(&orders([0])).header("X-Next-Url", "/orders?at=1"),
        1 => reply(json!({ "orders": orders([1]), "_links": { "next": { "href": "/orders?at=2" } } })),
        2 => reply(json!({ "orders": orders([2]), "links": [{ "rel": "next", "href": "/orders?at=3" }] })),
        _ => page(&orders([3])),
    });
    feed.expect_creates(0..=3);
}
