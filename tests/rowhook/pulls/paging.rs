//! Each way of paging, and each way in which a listing ends.

use super::*;

const ALL: [&str; 7] = ["create 1", "create 2", "create 3", "create 4", "create 5", "create 6", "create 7"];

/// Returns the requests that it took to list seven records.
#[track_caller]
fn lists_all(keys: &str, script: fn(&Request, &[Value]) -> Reply) -> Vec<Request> {
    let mut feed = Feed::new(keys);
    feed.set(orders(1..=7));
    feed.serve(move |request, records| script(request, records));
    feed.expect(&ALL);
    assert_eq!(feed.status()["state"], "ok");
    feed.api.requests()
}

fn targets(requests: &[Request]) -> Vec<&str> {
    requests.iter().map(|request| request.target.as_str()).collect()
}

#[test]
fn the_link_header_is_followed_by_default_and_with_the_credentials() {
    let requests = lists_all("bearer = 'token-1'\napi_key = { query = 'key', value = 'key-1' }", linked);
    assert_eq!(targets(&requests), ["/orders?key=key-1", "/orders?at=3&key=key-1", "/orders?at=6&key=key-1"]);
    assert!(requests.iter().all(|r| r.method == "GET" && r.header("authorization") == Some("Bearer token-1")));
}

#[test]
fn page_numbers_go_on_until_a_page_is_empty() {
    let requests =
        lists_all("paging = { by = 'page', start = 1 }", |request, all| page(get_numbered_page(request, all)));
    assert_eq!(targets(&requests), ["/orders?page=1", "/orders?page=2", "/orders?page=3", "/orders?page=4"]);
}

#[test]
fn an_api_may_repeat_its_last_page_for_ever() {
    let keys = "paging = { by = 'page', param = 'p', start = 0 }";
    assert_eq!(lists_all(keys, |request, all| page(three(all, 3 * number(request, "p").min(2)))).len(), 4);
}

#[test]
fn offsets_count_the_records_that_came() {
    let requests = lists_all("paging = { by = 'offset' }", |request, all| page(three(all, number(request, "offset"))));
    assert_eq!(targets(&requests), ["/orders?offset=0", "/orders?offset=3", "/orders?offset=6", "/orders?offset=7"]);
}

#[test]
fn a_cursor_may_be_the_last_id() {
    let keys = "paging = { by = 'cursor', param = 'after', next = '$.orders[-1].id', more = '$.has_more' }";
    let requests = lists_all(keys, |request, all| {
        let after = number(request, "after");
        reply(json!({ "orders": three(all, after), "has_more": after + 3 < all.len() }))
    });
    assert_eq!(targets(&requests), ["/orders", "/orders?after=3", "/orders?after=6"]);
}

#[test]
fn a_cursor_stays_text_and_leads_over_an_empty_page() {
    lists_all("paging = { by = 'cursor', next = 'next' }", |request, all| {
        reply(match query(request).get("cursor").map(String::as_str) {
            None => json!({ "orders": all[..2], "next": "a&b=+/#" }),
            Some("a&b=+/#") => json!({ "orders": [], "next": 2 }),
            _ => json!({ "orders": all[2..], "next": "" }),
        })
    });
}

#[test]
fn the_next_url_may_be_in_the_body() {
    lists_all("paging = { by = 'next_url', next = \"$['@odata.nextLink']\" }", |request, all| {
        let at = number(request, "at");
        let next = format!("http://{}/orders?at={}", request.header("host").unwrap(), at + 3);
        reply(json!({ "orders": three(all, at), "@odata.nextLink": (at < 6).then_some(next) }))
    });
}

#[test]
fn the_page_may_go_into_a_posted_body() {
    let keys = "body = '{\"state\": \"open\"}'\npaging = { by = 'offset', param = '$.page.from' }";
    let requests =
        lists_all(keys, |request, all| page(three(all, request.json()["page"]["from"].as_u64().unwrap() as usize)));
    assert_eq!(requests[1].json(), json!({ "state": "open", "page": { "from": 3 } }));
    assert_eq!((requests[1].method.as_str(), requests[1].header("content-type")), ("POST", Some("application/json")));
}

#[test]
fn a_last_page_that_points_to_itself_ends_the_listing() {
    let requests = lists_all("", |request, all| {
        let at = number(request, "at");
        page(three(all, at)).header("link", &format!("<?at={}>; rel=next", (at + 3).min(6)))
    });
    assert_eq!(requests.len(), 4);
}

#[test]
fn empty_pages_that_point_on_for_ever_end_the_listing() {
    let requests = lists_all("", |request, all| {
        let at = number(request, "at");
        page(three(all, at)).header("link", &format!("<?at={}>; rel=next", at + 3))
    });
    assert_eq!(requests.len(), 23);
}

/// Lists four records, then lets `script` show only some, one of which is edited.
#[track_caller]
fn ends_early(keys: &str, words: &str, script: impl Fn(&Request, &[Value]) -> Reply + Send + 'static) -> Feed {
    let mut feed = Feed::new("id = 'id'");
    feed.set(orders(1..=7));
    feed.expect(&[]);
    feed.project.edit_config("id = 'id'", &format!("id = 'id'\n{keys}"));
    feed.change(|records| records[0]["total"] = 11.into());
    feed.serve(move |request, records| script(request, records));
    feed.project.poll().mentions(&[words]);
    assert_eq!(feed.news(), ["edit 1"]);
    assert_eq!(feed.status()["state"], "incomplete");
    feed.project.ok(&["errors"]).mentions(&[words]);
    feed
}

#[test]
fn a_next_page_on_another_host_is_never_asked_and_deletes_nothing() {
    let other = Receiver::start();
    let link = format!("<{}/orders?at=3>; rel=next", other.url());
    let mut feed =
        ends_early("bearer = 'token-1'", "another host", move |_, all| page(&all[..3]).header("link", &link));

    let location = other.url();
    feed.api.reply(move |_| Reply::status(302).header("location", &location));
    feed.expect_failure(&["never followed"]);
    assert_eq!(other.count(), 0);
}

#[test]
fn a_loop_ends_and_deletes_nothing() {
    ends_early("", "leads back", |request, all| {
        let at = number(request, "at");
        page(three(all, at)).header("link", if at == 0 { "<?at=3>; rel=next" } else { "</orders>; rel=next" })
    });
}

#[test]
fn paging_that_has_no_effect_deletes_nothing() {
    ends_early("paging = { by = 'page' }", "repeats the first", |_, all| page(&all[..3]));
    let keys = "paging = { by = 'cursor', next = 'typo', more = 'more' }";
    ends_early(keys, "leads nowhere", |_, all| reply(json!({ "orders": all[..3], "more": true })));
}

#[test]
fn too_many_pages_delete_nothing() {
    ends_early("paging = { max_pages = 2 }", "max_pages", linked);
}

#[test]
fn a_next_url_in_the_body_is_followed_by_default() {
    lists_all("", |request, all| {
        let at = number(request, "at");
        let next = (at < 6).then(|| format!("/orders?at={}", at + 3));
        reply(json!({ "orders": three(all, at), "next": next, "has_more": at < 6, "errors": [] }))
    });
}

#[test]
fn other_signs_of_more_pages_ask_for_paging_and_delete_nothing() {
    for signs in [json!({ "hasMore": true }), json!({ "next_cursor": "c" }), json!({ "total_pages": 3 })] {
        ends_early("", "set `paging`", move |_, all| reply(json!({ "orders": all[..3], "meta": signs })));
    }
    lists_all("", |_, all| reply(json!({ "orders": all, "has_more": false, "next_cursor": "c" })));
}

#[test]
fn a_later_page_that_repeats_and_leads_on_deletes_nothing() {
    ends_early("", "repeats the one before", |request, all| {
        let at = number(request, "at");
        page(three(all, at.min(3))).header("link", &format!("<?at={}>; rel=next", at + 3))
    });
}

#[test]
fn null_in_place_of_a_page_deletes_nothing() {
    let mut feed = ends_early("paging = { by = 'page' }", "page 2 has null", |request, all| {
        reply(json!({ "orders": (number(request, "page") == 1).then(|| &all[..3]) }))
    });
    feed.serve(|_, _| reply(json!({ "orders": null })));
    feed.expect(&[]);
}

#[test]
fn a_404_is_the_end_unless_the_page_before_promised_more() {
    fn numbered(request: &Request, all: &[Value]) -> Reply {
        let at = 3 * number(request, "page").saturating_sub(1);
        let body = json!({ "orders": three(all, at), "next": (at < 6).then_some("/next") });
        if at < all.len() { reply(body) } else { Reply::status(404) }
    }
    assert_eq!(lists_all("paging = { by = 'page', start = 1 }", numbered).len(), 4);
    let mut feed = Feed::new("paging = { by = 'page' }");
    feed.set(orders(1..=3));
    feed.serve(|request, records| numbered(request, records));
    feed.expect_failure(&["page 2", "404"]);
}
