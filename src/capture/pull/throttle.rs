//! Recognizes a response that reports a rate limit, by its status or in its body.

use super::envelope::{self, contains_any_phrase, is_outcome_name, visit_scalars};
use crate::{
    model::{Code, JsonPath, document, json},
    net::Fetched,
};
use std::time::Duration;

/// Parts of the error codes and messages that APIs use, as `normalize_name` returns them.
const THROTTLING_PHRASES: [&str; 12] = [
    "calllimit",
    "complexitybudget",
    "concurrencylimit",
    "querylimit",
    "quotaexceeded",
    "rateexceeded",
    "ratelimit",
    "requestlimit",
    "resourceexhausted",
    "slowdown",
    "throttl",
    "toomanyrequests",
];
const RETRY_SECONDS_NAMES: [&str; 4] = ["retryafter", "retryafterseconds", "retryin", "retryinseconds"];
/// A larger 2xx body is a page of records, and is not parsed a second time.
const MAX_ERROR_BODY_BYTES: usize = 256 * 1024;

pub struct Throttling {
    /// For the error when no try is left.
    pub message: String,
    /// The wait that the body asks for.
    pub pause: Option<Duration>,
}

pub fn find_throttling(fetched: &Fetched, records: &JsonPath) -> Option<Throttling> {
    match &fetched.body {
        Ok(body) => {
            let json = parse_json(Some(body).filter(|text| text.len() <= MAX_ERROR_BODY_BYTES)?)?;
            let has_no_records = || records.records(json).is_none_or(|records| records.is_empty());
            let report = envelope::failure(json, records).or_else(|| has_no_records().then_some(json))?;
            let message = || format!("the API reports errors: {}", fetched.quote(report));
            reports_throttling(report).then(|| Throttling { message: message(), pause: find_pause(json) })
        }
        Err(reply) => {
            let json = parse_json(&reply.text);
            let is_throttled = match reply.code {
                Code::Http(429) => true,
                Code::Http(403 | 503) if fetched.pause().is_some() => true,
                Code::Http(400 | 402 | 403 | 405..) => match json {
                    Some(json) => reports_throttling(json),
                    None => contains_any_phrase(&reply.text, &THROTTLING_PHRASES),
                },
                _ => false,
            };
            is_throttled.then(|| Throttling { message: reply.summary(), pause: json.and_then(find_pause) })
        }
    }
}

fn parse_json(text: &str) -> Option<&str> {
    document::parse(text, document::DEEPEST).ok()
}

/// Only codes and messages count: many APIs describe their quota in every response.
fn reports_throttling(json: &str) -> bool {
    let mut is_throttled = false;
    visit_scalars(json, "error", &mut |name, value| {
        let is_throttling = || matches!(value, "429" | r#""429""#) || contains_any_phrase(value, &THROTTLING_PHRASES);
        is_throttled |= is_outcome_name(name) && is_throttling();
    });
    is_throttled
}

/// A number of seconds, or the time that a GraphQL cost bucket needs to refill for the query.
fn find_pause(json: &str) -> Option<Duration> {
    let mut numbers = Vec::new();
    visit_scalars(json, "", &mut |name, value| {
        numbers.extend(json::plain_text(value).parse::<f64>().ok().map(|number| (name.to_owned(), number)));
    });
    let find_number = |expected: &str| numbers.iter().find(|(name, _)| name == expected).map(|(_, number)| *number);
    let seconds = RETRY_SECONDS_NAMES.into_iter().find_map(find_number).or_else(|| {
        Some((find_number("requestedquerycost")? - find_number("currentlyavailable")?) / find_number("restorerate")?)
    });
    Duration::try_from_secs_f64(seconds?).ok()
}
