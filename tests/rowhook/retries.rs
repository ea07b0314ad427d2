//! The backoff, the hold behind a failing call, and the limits of that hold.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::support::Reply;
use crate::support::shop::{Shop, minutes_to_retry, text, texts, time};

#[test]
fn each_status_code_has_its_outcome() {
    let outcomes = [
        ("Success", &[200, 201, 202, 204][..]),
        ("Fail-Final", &[400, 403, 404, 409, 410, 413, 422]),
        ("Fail-Retry", &[304, 401, 408, 429, 500, 502, 503, 504]),
    ];
    // Holding by record lets one endpoint show every outcome. The order's id is the status it gets.
    let shop = Shop::new(r#"order = "record""#);
    shop.crm.reply(|request| Reply::status(request.orders()[0] as u16));
    for &code in outcomes.iter().flat_map(|(_, codes)| *codes) {
        shop.insert(code..=code);
    }
    shop.poll();
    shop.send();

    for (status, codes) in outcomes {
        let calls = shop.json(&["calls", "--status", status]);
        let codes: Vec<_> = codes.iter().map(i64::to_string).collect();
        assert_eq!(texts(&calls, "record_id"), codes, "{status}");
    }
}

#[test]
fn retry_on_adds_status_codes() {
    let shop = Shop::new("retry_on = [409]");
    shop.crm.reply(|request| Reply::status([422, 409][request.index]));
    shop.create(1..=2);
    shop.send();
    assert_eq!(shop.statuses(), ["Fail-Final", "Fail-Retry"]);
}

#[test]
fn the_default_backoff_is_15_60_120_and_1440_minutes() {
    let mut shop = Shop::new("");
    if !shop.control_clock() {
        return;
    }
    shop.crm.answer(500);
    shop.create(1..=1);
    shop.send();

    let mut clock = 0;
    for (retries, minutes) in [15, 60, 120, 1440].into_iter().enumerate() {
        let call = shop.show(0);
        assert_eq!(call["status"], "Fail-Retry");
        assert_eq!(call["retry_count"], retries);
        assert_eq!(minutes_to_retry(&call), minutes);

        clock += minutes;
        shop.set_clock(clock - 2);
        shop.send();
        assert_eq!(shop.crm.count(), retries + 1, "not yet due");
        shop.set_clock(clock);
        shop.send();
        assert_eq!(shop.crm.count(), retries + 2, "due");
    }

    shop.set_clock(clock * 100);
    shop.send();
    let call = shop.call(0);
    assert_eq!(call["status"], "Fail-Final");
    assert_eq!(call["retry_count"], 4);
    assert_eq!(call["next_call_at"], Value::Null);
    let requests = shop.crm.requests();
    assert_eq!(requests.len(), 5);
    assert_eq!(requests[0].webhook_id(), requests[4].webhook_id());
    assert_eq!(requests[0].body, requests[4].body);
    let stamp = |index: usize| requests[index].header("webhook-timestamp");
    assert_ne!(stamp(0), stamp(4));
}

#[test]
fn a_clock_that_was_set_back_delays_no_pending_call() {
    let mut shop = Shop::new("");
    if !shop.control_clock() {
        return;
    }
    shop.create(1..=2);
    shop.set_clock(-60);
    shop.edit(1, "later, though the clock says earlier");
    shop.send();
    let types = texts(&shop.crm.bodies(), "type");
    assert_eq!(types, ["orders.create", "orders.create", "orders.edit"]);
}

#[test]
fn a_clock_that_was_set_back_delays_no_retry_beyond_the_longest_step() {
    for order in ["time", "record"] {
        let mut shop = Shop::new(&format!("backoff = ['100ms']\norder = '{order}'"));
        if !shop.control_clock() {
            return;
        }
        shop.crm.reply(|request| Reply::status(if request.index == 0 { 503 } else { 200 }));
        shop.create(1..=1);
        shop.send();
        shop.set_clock(-60);
        let _daemon = shop.daemon();
        shop.wait_for_statuses(&["Success"]);
    }
}

#[test]
fn the_daemon_retries_on_its_own_and_then_moves_on() {
    let shop = Shop::new("backoff = [\"200ms\", \"400ms\"]\norder = \"strict\"");
    shop.reject(1, 500);
    shop.create(1..=2);
    let _daemon = shop.daemon();
    shop.wait_for_statuses(&["Fail-Final", "Success"]);

    let requests = shop.crm.requests();
    assert_eq!(shop.received(), [1, 1, 1, 2]);
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(190));
    assert!(requests[2].at - requests[1].at >= Duration::from_millis(390));
}

#[test]
fn an_empty_backoff_never_retries() {
    let shop = Shop::new("backoff = []");
    shop.reject(1, 500);
    shop.create(1..=2);
    shop.send();
    assert_eq!(shop.statuses(), ["Fail-Final", "Success"]);
}

#[test]
fn a_failing_call_holds_later_ones_which_spend_no_retries() {
    let shop = Shop::new("");
    shop.reject(2, 503);
    shop.create(1..=3);
    shop.send();
    shop.create(4..=4);
    shop.send();

    assert_eq!(shop.received(), [1, 2]);
    assert_eq!(shop.statuses(), ["Success", "Fail-Retry", "Pending", "Pending"]);
    let status = shop.status("endpoint", "crm");
    assert_eq!(status["state"], "held");
    assert_eq!(status["held_by"], shop.call(1)["id"]);
    assert_eq!(status["next_call_at"], shop.call(1)["next_call_at"]);
    assert_eq!(status["oldest_pending_at"], shop.call(2)["requested_at"]);
    assert_eq!(status["pending"], 2);
    assert_eq!(status["fail_retry"], 1);
    shop.ok(&["status"]).mentions(&["try-again", "cancel"]);

    shop.crm.answer(200);
    shop.retry();
    assert_eq!(shop.received(), [1, 2, 2, 3, 4]);
    assert_eq!(texts(&shop.calls(), "retry_count"), ["0", "1", "0", "0"]);
    assert_eq!(shop.status("endpoint", "crm")["state"], "ok");
}

#[test]
fn a_final_failure_holds_nothing() {
    let shop = Shop::new("");
    shop.reject(1, 422);
    shop.create(1..=2);
    shop.edit(1, "again");
    shop.send();
    shop.send();

    assert_eq!(shop.received(), [1, 2, 1]);
    let status = shop.status("endpoint", "crm");
    assert_eq!(status["state"], "ok");
    assert_eq!(status["fail_final"], 2);
}

#[test]
fn one_bad_record_holds_only_itself_after_the_first_retry() {
    let shop = Shop::new("");
    shop.reject(1, 500);
    shop.create(1..=1);
    shop.edit(1, "held behind its create");
    shop.create(2..=3);
    shop.send();
    assert_eq!(shop.received(), [1]);

    shop.retry();
    assert_eq!(shop.received(), [1, 1, 2, 3]);

    // The verdict outlives the process that reached it.
    shop.create(4..=4);
    shop.send();
    assert_eq!(shop.received(), [1, 1, 2, 3, 4]);
    assert_eq!(shop.statuses()[..2], ["Fail-Retry", "Pending"]);

    shop.crm.answer(200);
    shop.retry();
    let types = texts(&shop.crm.bodies()[5..], "type");
    assert_eq!(types, ["orders.create", "orders.edit"]);
    assert_eq!(shop.statuses(), ["Success"; 5]);
}

#[test]
fn a_call_that_comes_after_the_failed_retry_is_the_probe() {
    let shop = Shop::new("");
    shop.reject(1, 500);
    shop.create(1..=1);
    shop.send();
    shop.retry();
    shop.create(2..=3);
    shop.send();
    assert_eq!(shop.received(), [1, 1, 2, 3]);
}

#[test]
fn two_bad_records_in_a_row_do_not_block_the_rest_for_a_day() {
    let shop = Shop::new("");
    shop.crm.reply(|request| match request.orders()[0] {
        1 | 2 => Reply::status(500),
        _ => Reply::ok(),
    });
    shop.create(1..=4);
    shop.send();
    shop.retry();
    shop.retry();
    assert!(shop.received().contains(&3), "{:?}", shop.received());
}

#[test]
fn a_failed_probe_stays_pending_and_is_not_repeated_until_the_next_retry() {
    let shop = Shop::new("");
    shop.crm.answer(500);
    shop.create(1..=3);
    shop.send();
    shop.retry();
    shop.send();

    assert_eq!(shop.received(), [1, 1, 2]);
    assert_eq!(shop.statuses(), ["Fail-Retry", "Pending", "Pending"]);

    shop.crm.answer(200);
    shop.retry();
    assert_eq!(shop.received()[3..], [1, 2, 3]);
    assert_eq!(texts(&shop.calls(), "retry_count"), ["2", "0", "0"]);
}

#[test]
fn a_rejected_login_leads_to_no_probe() {
    let shop = Shop::new("");
    shop.reject(1, 401);
    shop.create(1..=2);
    shop.send();
    shop.retry();
    assert_eq!(shop.received(), [1, 1]);
}

#[test]
fn any_failure_that_a_record_can_cause_leads_to_a_probe() {
    for failure in [Reply::never(), Reply::raw(""), Reply::status(408), Reply::status(409)] {
        let shop = Shop::new("timeout = '2s'\nretry_on = [409]");
        shop.crm.reply(move |request| if request.orders() == [1] { failure.clone() } else { Reply::ok() });
        shop.create(1..=3);
        shop.send();
        shop.retry();
        assert_eq!(shop.statuses(), ["Fail-Retry", "Success", "Success"]);
    }
}

#[test]
fn strict_order_never_probes() {
    let shop = Shop::new(r#"order = "strict""#);
    shop.reject(1, 500);
    shop.create(1..=2);
    shop.send();
    for _ in 0..3 {
        shop.retry();
    }
    assert_eq!(shop.received(), [1; 4]);

    shop.retry();
    assert_eq!(shop.statuses(), ["Fail-Final", "Success"]);
}

#[test]
fn an_endpoint_that_answers_404_to_everything_burns_20_calls() {
    let shop = Shop::new("");
    shop.crm.answer(404);
    shop.create(1..=10_000);
    shop.send();
    shop.retry();

    assert_eq!(shop.count("Fail-Final"), 20);
    assert_eq!(shop.count("Fail-Retry"), 1);
    assert_eq!(shop.count("Pending"), 9_979);

    shop.crm.answer(200);
    shop.retry();
    assert_eq!(shop.count("Success"), 9_980);
}

#[test]
fn any_status_that_may_describe_the_endpoint_costs_20_calls() {
    for status in [402, 405, 407, 410, 415, 423, 451] {
        let shop = Shop::new("");
        shop.crm.answer(status);
        shop.create(1..=100);
        shop.send();
        assert_eq!((shop.count("Fail-Final"), shop.count("Pending")), (20, 79), "{status}");
    }
}

#[test]
fn a_refusing_or_throttling_endpoint_is_held_under_record_order_too() {
    for (reply, request_count) in [(Reply::status(410), 21), (Reply::status(429).header("retry-after", "600"), 1)] {
        let shop = Shop::new("order = 'record'");
        shop.crm.reply(move |_| reply.clone());
        shop.create(1..=100);
        shop.send();
        shop.send();
        assert_eq!(shop.crm.count(), request_count);

        shop.crm.answer(200);
        shop.retry();
        assert_eq!(shop.count("Success"), 101 - request_count as i64);
    }
}

#[test]
fn another_failure_between_refusals_does_not_restart_their_count() {
    let shop = Shop::new("");
    shop.crm.reply(|request| {
        Reply::status(match request.index {
            5 => 400,
            15 => 503,
            _ => 410,
        })
    });
    shop.create(1..=100);
    shop.send();
    shop.retry();
    assert_eq!(shop.count("Fail-Final"), 21);
}

#[test]
fn the_streak_of_403_and_404_spans_restarts_and_ends_with_a_success() {
    let shop = Shop::new("");
    shop.crm.reply(|request| Reply::status([403, 404][request.index % 2]));
    shop.create(1..=15);
    shop.send();
    shop.create(16..=25);
    shop.send();
    assert_eq!(shop.count("Fail-Final"), 20);
    assert_eq!(shop.call(20)["status"], "Fail-Retry");

    shop.reject(22, 404);
    shop.retry();
    assert_eq!(shop.statuses()[20..], ["Success", "Fail-Final", "Success", "Success", "Success"]);
}

fn shop_told_to_wait(status: u16, retry_after: &str) -> Shop {
    let shop = Shop::new("");
    let reply = Reply::status(status).header("retry-after", retry_after);
    shop.crm.reply(move |_| reply.clone());
    shop.create(1..=1);
    shop.send();
    shop
}

#[test]
fn retry_after_replaces_the_wait_up_to_the_longest_step() {
    let cases = [
        (429, "120", 2),
        (503, "7200", 120),
        (429, "31536000", 1440),
        (429, "99999999999999999999999", 1440),
        (429, "soon", 15),
        (500, "120", 15),
    ];
    for (status, header, minutes) in cases {
        let call = shop_told_to_wait(status, header).show(0);
        assert_eq!(minutes_to_retry(&call), minutes, "{status} {header}");
    }
}

#[test]
fn rate_limit_headers_replace_the_wait() {
    let in_five_minutes = (Utc::now().timestamp() + 300).to_string();
    let cases = [
        (429, &[("x-ratelimit-reset", in_five_minutes.as_str())][..]),
        (429, &[("ratelimit", "limit=10, remaining=0, reset=300")]),
        (503, &[("x-rate-limit-remaining", "0"), ("x-rate-limit-reset", "300")]),
        (403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "300")]),
        (403, &[("retry-after", "300")]),
    ];
    for (status, headers) in cases {
        let shop = Shop::new("");
        let reply = headers.iter().fold(Reply::status(status), |reply, (name, value)| reply.header(name, value));
        shop.crm.reply(move |_| reply.clone());
        shop.create(1..=1);
        shop.send();
        assert_eq!(minutes_to_retry(&shop.show(0)), 5, "{status} {headers:?}");
    }
}

#[test]
fn retry_after_may_be_a_date() {
    let then = Utc::now() + TimeDelta::minutes(7);
    let header = then.format("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let call = shop_told_to_wait(429, &header).call(0);
    assert!((time(&call["next_call_at"]) - then).abs() < TimeDelta::seconds(5));
}

#[test]
fn a_short_retry_after_spends_no_retry_and_a_long_one_does() {
    let patient = shop_told_to_wait(429, "60");
    let exhausted = shop_told_to_wait(429, "86400");
    for _ in 0..6 {
        patient.retry();
        exhausted.retry();
    }
    assert_eq!(patient.crm.count(), 7);
    assert_eq!(patient.statuses(), ["Fail-Retry"]);
    assert_eq!(exhausted.crm.count(), 5);
    assert_eq!(exhausted.statuses(), ["Fail-Final"]);

    patient.crm.answer(500);
    patient.retry();
    assert_eq!(text(&patient.call(0)["error_code"]), "500");
    assert_eq!(minutes_to_retry(&patient.show(0)), 15);
}

#[test]
fn the_daemon_retries_when_told_but_waits_a_second_at_least() {
    let shop = Shop::new("");
    shop.crm.reply(|request| match request.index {
        0 => Reply::status(429).header("retry-after", "0"),
        _ => Reply::ok(),
    });
    shop.create(1..=2);
    let _daemon = shop.daemon();

    let requests = shop.crm.wait_for(3);
    assert_eq!(shop.received(), [1, 1, 2]);
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(950));
}

#[test]
fn a_call_whose_probe_failed_in_an_outage_is_the_probe_again() {
    let shop = Shop::new("");
    shop.crm.answer(500);
    shop.create(1..=2);
    shop.send();
    shop.retry();
    shop.reject(1, 500);
    shop.retry();
    assert_eq!(shop.statuses(), ["Fail-Retry", "Success"]);
}
