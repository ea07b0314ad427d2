//! Rate limits that an API reports in the body.

use std::time::Duration;

use super::*;

/// Lists seven records while the first request for the third page gets `throttled`. Returns the wait after it.
fn measure_wait(throttled: Reply) -> Duration {
    let mut feed = Feed::new("");
    feed.set(orders(1..=7));
    feed.serve(move |request, records| if request.index == 2 { throttled.clone() } else { linked(request, records) });
    feed.expect_creates(1..=7);
    let requests = feed.api.requests();
    assert_eq!((requests.len(), &requests[3].target), (4, &requests[2].target));
    requests[3].at - requests[2].at
}

#[test]
fn a_throttled_page_is_repeated() {
    let responses = [
        reply(json!({ "errors": [{ "message": "Wait", "extensions": { "code": "THROTTLED" } }] })),
        reply(json!({ "data": null, "errors": [{ "type": "RATE_LIMITED" }] })),
        reply(json!({ "ok": false, "error": "ratelimited" })),
        reply(json!({ "orders": [], "status": "OVER_QUERY_LIMIT" })),
        reply(json!({ "code": 429 })),
        Reply::status(400).body(r#"{"__type": "ThrottlingException"}"#),
        Reply::status(403).body(r#"[{"errorCode": "REQUEST_LIMIT_EXCEEDED"}]"#),
    ];
    for response in responses {
        assert!(measure_wait(response) >= Duration::from_millis(500));
    }
}

#[test]
fn the_body_sets_the_wait() {
    let cost = json!({ "requestedQueryCost": 100, "throttleStatus": { "currentlyAvailable": 40, "restoreRate": 50 } });
    let body = json!({ "errors": [{ "extensions": { "code": "THROTTLED" } }], "extensions": { "cost": cost } });
    assert!(measure_wait(reply(body)) >= Duration::from_millis(1_200));

    let mut feed = Feed::new("");
    feed.serve(|_, _| reply(json!({ "errors": [{ "extensions": { "code": "RATE_LIMITED", "retryAfter": 3600 } }] })));
    feed.expect_failure(&["no requests until"]);
}

#[test]
fn records_and_quota_fields_are_not_throttling() {
    let mut feed = Feed::new("");
    feed.serve(|_, _| page(&[json!({ "id": 1, "status": "THROTTLED" })]));
    feed.expect_creates([1]);
    feed.serve(|_, _| reply(json!({ "orders": [], "rateLimit": { "remaining": 429, "docs": "/rate-limits" } })));
    feed.expect_creates([]);
    assert_eq!(feed.api.count(), 2);
}
