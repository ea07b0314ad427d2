//! How long a server asks its client to wait, by the headers of a response.

use crate::model::{Time, time::UNIX_MILLIS_FROM};
use chrono::{DateTime, Utc};
use reqwest::{StatusCode, header::HeaderMap};
use std::time::Duration;

const HEADER_PREFIXES: [&str; 3] = ["x-ratelimit", "x-rate-limit", "ratelimit"];
/// A reset above this is a Unix time, and one below it a number of seconds.
const UNIX_SECONDS_FROM: f64 = 1e9;
/// The wait for a quota that is used up and does not say until when.
const DEFAULT_RESET_DELAY: Duration = Duration::from_secs(1);

/// The wait by `Retry-After`, or else until a quota that is used up resets.
pub fn parse_requested_delay(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let is_throttled = matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
    let parse_quota = |remaining: Option<&str>, reset: Option<&str>| {
        let delay = reset.and_then(|reset| parse_reset(reset, headers));
        match remaining.and_then(|remaining| remaining.parse::<f64>().ok()) {
            Some(remaining) => (remaining < 1.0).then(|| delay.unwrap_or(DEFAULT_RESET_DELAY)),
            None => delay.filter(|_| is_throttled),
        }
    };
    let parse_separate_headers = |prefix: &str| {
        let get = |suffix| get_header(headers, &format!("{prefix}-{suffix}"));
        parse_quota(get("remaining"), get("reset-after").or_else(|| get("reset")))
    };
    // The IETF drafts write `limit=100, remaining=0, reset=30` or `"default";r=0;t=30`.
    let parse_combined_header = || {
        let fields = get_header(headers, "ratelimit")?.split([',', ';']).filter_map(|field| field.split_once('='));
        let get = |names: [&str; 2]| fields.clone().find(|field| names.contains(&field.0.trim())).map(|field| field.1);
        parse_quota(get(["remaining", "r"]), get(["reset", "t"]))
    };
    get_header(headers, "retry-after")
        .and_then(|value| value.parse().map_or_else(|_| parse_date_delay(value, headers), convert_seconds))
        .or_else(|| HEADER_PREFIXES.into_iter().find_map(parse_separate_headers))
        .or_else(parse_combined_header)
}

/// The server's clock.
pub fn parse_date_header(headers: &HeaderMap) -> Option<Time> {
    Some(DateTime::parse_from_rfc2822(get_header(headers, "date")?).ok()?.to_utc())
}

/// Providers write seconds from now, Unix seconds or milliseconds, or a date.
fn parse_reset(reset: &str, headers: &HeaderMap) -> Option<Duration> {
    match reset.parse::<f64>() {
        Ok(millis) if millis >= UNIX_MILLIS_FROM as f64 => convert_seconds(millis / 1e3 - get_server_time(headers)),
        Ok(seconds) if seconds >= UNIX_SECONDS_FROM => convert_seconds(seconds - get_server_time(headers)),
        Ok(seconds) => convert_seconds(seconds),
        Err(_) => parse_date_delay(reset, headers),
    }
}

fn parse_date_delay(date: &str, headers: &HeaderMap) -> Option<Duration> {
    let date = DateTime::parse_from_rfc2822(date).or_else(|_| DateTime::parse_from_rfc3339(date)).ok()?;
    convert_seconds(date.timestamp() as f64 - get_server_time(headers))
}

fn convert_seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.clamp(0.0, f64::from(u32::MAX))).ok()
}

/// In Unix seconds.
fn get_server_time(headers: &HeaderMap) -> f64 {
    parse_date_header(headers).unwrap_or_else(Utc::now).timestamp_millis() as f64 / 1e3
}

fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_delay(status: u16, headers: &[(&str, &str)]) -> Option<u64> {
        let headers = [&[("date", "Tue, 05 Jan 2027 08:00:00 GMT")], headers].concat();
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        parse_requested_delay(status.try_into().unwrap(), &headers).map(|delay| delay.as_secs())
    }

    #[test]
    fn every_spelling_of_a_reset_is_the_same_delay() {
        for reset in ["30", "1799136030", "1799136030000", "2027-01-05T08:00:30Z", "Tue, 05 Jan 2027 08:00:30 GMT"] {
            assert_eq!(parse_delay(200, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", reset)]), Some(30));
            assert_eq!(parse_delay(429, &[("x-rate-limit-reset", reset)]), Some(30), "{reset}");
        }
        for combined in ["limit=100, remaining=0, reset=30", r#""default";r=0;t=30"#] {
            assert_eq!(parse_delay(200, &[("ratelimit", combined)]), Some(30), "{combined}");
        }
    }

    #[test]
    fn a_quota_that_is_not_used_up_means_no_delay() {
        assert_eq!(parse_delay(429, &[("x-ratelimit-remaining", "1"), ("x-ratelimit-reset", "30")]), None);
        assert_eq!(parse_delay(200, &[("x-ratelimit-reset", "30")]), None);
    }
}
