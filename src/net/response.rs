//! Reads as little of a response as a reply needs.

use super::{redact::Redactor, retry_after::parse_requested_delay};
use crate::model::{Code, Reply};
use reqwest::{Response, header::LOCATION};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

const EXCERPT: usize = 4_096;
/// The status is the answer, so a body that trickles is not waited for.
const BODY_PATIENCE: Duration = Duration::from_secs(1);

pub async fn reply(mut response: Response, redactor: &Redactor, deadline: Instant) -> Reply {
    let (status, code) = (response.status(), Code::Http(response.status().as_u16()));
    let retry_after = if status.is_success() { None } else { parse_requested_delay(status, response.headers()) };
    if status.is_redirection()
        && let Some(location) = response.headers().get(LOCATION).and_then(|location| location.to_str().ok())
        && let Ok(location) = response.url().join(location)
    {
        let origin = location.origin().ascii_serialization();
        return Reply::new(
            code,
            format!("redirects to {origin}, which is never followed; put the final address in `url`"),
        );
    }
    let (body, is_whole) =
        read(&mut response, EXCERPT + redactor.margin(), deadline.min(Instant::now() + BODY_PATIENCE)).await;
    // A body that broke off may end in the first part of a secret.
    let length = if is_whole { EXCERPT } else { body.len().saturating_sub(redactor.margin()).min(EXCERPT) };
    let text = redactor.excerpt(&String::from_utf8_lossy(&body), length).replace('\0', "\u{fffd}");
    Reply { retry_after, ..Reply::new(code, text) }
}

/// Up to `limit` bytes of the body, and whether that is all of it.
pub async fn read(response: &mut Response, limit: usize, deadline: Instant) -> (Vec<u8>, bool) {
    let mut body = Vec::new();
    while body.len() <= limit {
        match timeout_at(deadline, response.chunk()).await {
            Ok(Ok(Some(chunk))) => body.extend_from_slice(&chunk),
            Ok(Ok(None)) => return (body, true),
            _ => break,
        }
    }
    body.truncate(limit);
    (body, false)
}
