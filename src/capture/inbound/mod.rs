//! Inbound hooks: a request is verified, parsed and validated by its hook, and then committed by the inbox.

mod body;
mod budget;
mod compression;
mod headers;
mod hook;
mod inbox;
mod listing;
mod records;
mod verify;

pub use body::Parsed;
pub use budget::{BodyBudget, MAX_SMALL_BODY_BYTES};
pub use hook::Hook;
pub use inbox::Inbox;

use reqwest::{StatusCode, header::HeaderMap};
use std::{net::IpAddr, time::Duration};

/// A request without its body.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub headers: &'a HeaderMap,
    pub query: &'a str,
    pub peer: IpAddr,
}

/// Why a request is not taken.
#[derive(Debug)]
pub struct Rejection {
    pub status: StatusCode,
    /// Goes to the sender too.
    pub reason: String,
    pub retry_after: Option<Duration>,
}

impl<'a> Head<'a> {
    fn header(self, name: &str) -> Option<&'a str> {
        self.headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).filter(|text| !text.is_empty())
    }

    fn get_content_type(self) -> &'a str {
        self.header("content-type").unwrap_or_default()
    }
}

impl Rejection {
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), retry_after: None }
    }

    fn rate_limited(reason: &str, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..Self::new(StatusCode::TOO_MANY_REQUESTS, reason) }
    }

    /// The request is not at fault, and should come again.
    pub fn busy(reason: &str) -> Self {
        Self { retry_after: Some(Duration::from_secs(5)), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, reason) }
    }
}
