//! A call: one rendered message for one endpoint.

use super::{Action, Position, Time};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Status {
    Pending,
    Success,
    #[serde(rename = "Fail-Retry")]
    FailRetry,
    #[serde(rename = "Fail-Final")]
    FailFinal,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Status::Pending => "Pending",
            Status::Success => "Success",
            Status::FailRetry => "Fail-Retry",
            Status::FailFinal => "Fail-Final",
        }
    }
}

/// What a call in Fail-Retry keeps waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hold {
    Endpoint,
    /// The endpoint, but for one call about another record, which shows whose fault it is.
    Probe,
    Record,
}

impl Hold {
    pub fn as_str(self) -> &'static str {
        match self {
            Hold::Endpoint => "endpoint",
            Hold::Probe => "probe",
            Hold::Record => "record",
        }
    }
}

/// A call on its way into the store.
pub struct NewCall<'a> {
    pub producer: &'a str,
    pub webhook: &'a str,
    pub endpoint: &'a str,
    pub action: Action,
    pub record_id: &'a str,
    pub position: Position,
    /// The body, or why it could not be made. That makes the call Fail-Final.
    pub body: Result<&'a str, &'a str>,
    /// Whether a later call can outdate the body.
    pub has_values: bool,
    pub immediate: bool,
    /// The headers of an inbound request, for a table.
    pub headers: Option<&'a str>,
    /// A record from outside whose body could not be made. No one could read it again.
    pub unrendered: Option<&'a str>,
}

/// The call record, as people see it.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub id: i64,
    pub webhook: String,
    pub endpoint: String,
    pub action: String,
    pub record_id: String,
    pub status: Status,
    pub requested_at: String,
    pub retry_count: u32,
    pub next_call_at: Option<String>,
    pub error_code: Option<String>,
    pub error_message: Option<String>,
    pub try_again: bool,
    /// The time, the code and the start of the response of the latest attempt.
    pub last_call_at: Option<String>,
    pub last_code: Option<String>,
    pub last_response: Option<String>,
}

impl Call {
    /// False if its condition or template failed.
    pub fn has_a_body(&self) -> bool {
        self.error_code.as_deref() != Some("render")
    }

    pub fn can_be_retried_in_bulk(&self) -> bool {
        self.has_a_body() && self.error_code.as_deref() != Some("cancelled")
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub at: String,
    pub duration_ms: f64,
    pub code: String,
    pub response: String,
}

/// A call as the sender needs it.
#[derive(Clone, Debug)]
pub struct Queued {
    pub id: i64,
    pub webhook_id: String,
    pub webhook: String,
    pub action: Action,
    pub record_id: String,
    /// Stands for the producer and the record id together.
    pub record: u64,
    pub position: Position,
    /// Empty while a large one has not been read.
    pub body: String,
    pub size: usize,
    pub headers: Option<String>,
    pub batch_id: Option<i64>,
    pub standing: Standing,
    /// Whether an attempt at it has failed.
    pub tried: bool,
    /// Whether an earlier call about its record is in Fail-Retry.
    pub held: bool,
    /// Whether an operator has flagged it to be sent even if it is outdated.
    pub is_forced: bool,
}

impl Queued {
    /// A call that is sent at once and is in no store.
    pub fn unstored(id: &str, webhook: &str, action: Action, record_id: &str, body: String, now: Time) -> Self {
        Self {
            id: 0,
            webhook_id: id.to_owned(),
            webhook: webhook.to_owned(),
            action,
            record_id: record_id.to_owned(),
            record: 0,
            position: Position::at(now),
            size: body.len(),
            body,
            headers: None,
            batch_id: None,
            standing: Standing::PENDING,
            tried: false,
            held: false,
            is_forced: false,
        }
    }
}

/// The same members always make the same batch, and any others another.
pub fn batch_id(members: &[Queued]) -> i64 {
    let mut hash = xxhash_rust::xxh3::Xxh3::new();
    members.iter().for_each(|call| hash.update(call.webhook_id.as_bytes()));
    hash.digest().cast_signed()
}

/// A batch's `webhook-id`.
pub fn batch_name(batch_id: i64) -> String {
    format!("batch_{batch_id:016x}")
}

/// Where a call is in its schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub status: Status,
    pub retry_count: u32,
    /// What `retry_count` will be after the next attempt.
    pub next_retry: u32,
    pub next_call_at: Option<Time>,
    pub hold: Option<Hold>,
}

impl Standing {
    pub const PENDING: Self =
        Self { status: Status::Pending, retry_count: 0, next_retry: 0, next_call_at: None, hold: None };
}
