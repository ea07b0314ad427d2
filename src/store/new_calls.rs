//! Writes calls, many in one statement.

use super::{Topic, Transaction, engine::Param, usage::Usage};
use crate::model::{NewCall, Time, time};
use anyhow::Result;
use chrono::Utc;
use uuid::Uuid;

/// Calls that are ready to be written.
#[derive(Default)]
pub struct NewCalls {
    /// A JSON array without its closing bracket.
    json: Vec<u8>,
    count: usize,
    /// Those of inbound requests. A call has an index into this list.
    headers: Vec<String>,
    usage: Usage,
    /// The webhook and the cause, for each body that could not be made.
    errors: Vec<(String, String)>,
}

impl NewCalls {
    pub fn push(&mut self, call: &NewCall) {
        let NewCall { producer, webhook, endpoint, action, record_id, position, body, has_values, immediate, .. } =
            *call;
        // Ids that ascend keep a table target from writing all over its index of them.
        let mut id = Uuid::encode_buffer();
        let row = (
            &*Uuid::now_v7().hyphenated().encode_lower(&mut id),
            producer,
            webhook,
            endpoint,
            action,
            record_id,
            time::format(position.requested_at),
            position.stamp,
            position.rank,
            u8::from(has_values),
            u8::from(immediate),
            body.unwrap_or_default(),
            body.err(),
            call.headers.map(|headers| self.add_headers(headers)),
            call.unrendered,
        );
        self.json.push(if self.json.is_empty() { b'[' } else { b',' });
        serde_json::to_writer(&mut self.json, &row).expect("plain values are JSON");
        self.count += 1;
        self.usage.of(webhook, endpoint, position.requested_at).calls += 1;
        self.errors.extend(body.err().map(|error| (webhook.to_owned(), error.to_owned())));
    }

    /// The calls of one request follow one another, and get the same index.
    fn add_headers(&mut self, headers: &str) -> usize {
        if self.headers.last().is_none_or(|last| last != headers) {
            self.headers.push(headers.to_owned());
        }
        self.headers.len() - 1
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Roughly the memory that they take.
    pub fn size(&self) -> usize {
        self.json.len()
    }
}

impl Transaction {
    /// The latest request timestamp among a producer's Pending calls for an endpoint, unless that is before `now`.
    pub async fn latest_ahead(&mut self, producer: &str, endpoint: &str, now: Time) -> Result<Option<Time>> {
        self.db.one(sql!("calls/latest_ahead"), params![endpoint, producer, now]).await?.time()
    }

    pub async fn add_calls(&mut self, calls: NewCalls) -> Result<()> {
        if calls.is_empty() {
            return Ok(());
        }
        self.count(&calls.usage).await?;
        self.db.execute(sql!("calls/add_routes"), params![calls.usage.to_param()]).await?;
        let first_headers_id = self.insert_headers(&calls.headers).await?;
        let json = Param::Json(String::from_utf8(calls.json)? + "]");
        self.db.execute(sql!("calls/insert"), params![json, Utc::now().timestamp(), first_headers_id]).await?;
        self.db.execute(sql!("calls/close_blocks"), params![]).await?;
        self.to_ring.extend(calls.usage.endpoints().map(|endpoint| Topic::Queue(endpoint.to_owned())));
        self.log_errors(calls.errors).await
    }

    /// They get consecutive ids. Returns the first.
    async fn insert_headers(&mut self, headers: &[String]) -> Result<Option<i64>> {
        let Some(first) = headers.first() else { return Ok(None) };
        let first_id: i64 = self.db.one(sql!("inbound_headers/first_id"), params![first.as_str()]).await?.take()?;
        let rows = Param::json(Vec::from_iter((first_id..).zip(headers)));
        self.db.execute(sql!("inbound_headers/insert"), params![rows]).await.map(|_| Some(first_id))
    }
}
