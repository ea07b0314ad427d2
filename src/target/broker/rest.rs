//! What the brokers that are HTTP APIs share.

use super::{Deadline, acknowledged, refused};
use crate::{
    config::{ConfigError, Connection},
    model::{Code, Reply},
    net::{Client, Request},
};
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const LARGEST_ANSWER: usize = 1_000_000;
const MAX_MESSAGE_ID_BYTES: usize = 200;

pub struct Api {
    pub client: Client,
    /// The names of the errors that are about a message.
    objections: &'static [&'static str],
}

impl Api {
    pub fn new(settings: &Connection, objections: &'static [&'static str]) -> Result<Self, ConfigError> {
        Ok(Self { client: Client::new(settings, None)?, objections })
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: &Request, deadline: Deadline) -> Result<T, Reply> {
        let body = deadline.meet(async { self.client.fetch(request, LARGEST_ANSWER).await.body }).await;
        serde_json::from_str(&body.map_err(|reply| self.blame(reply))?).map_err(|_| unacknowledged())
    }

    pub fn acknowledge(&self, message_id: &str) -> Reply {
        acknowledged(format!("message {}", self.client.redactor.excerpt(message_id, MAX_MESSAGE_ID_BYTES)))
    }

    /// These APIs answer 4xx to a missing queue or right as well, and that must not make a backlog Fail-Final.
    fn blame(&self, reply: Reply) -> Reply {
        match reply.code {
            Code::Http(..=399 | 401 | 408 | 429 | 500..) | Code::Unreachable(_) => reply,
            _ if reply.text.contains("Invalid resource name") => refused(reply.summary()),
            Code::Http(status) if status == 413 || self.objections.iter().any(|name| reply.text.contains(name)) => {
                Reply::new(Code::Unsendable, reply.summary())
            }
            _ => refused(reply.summary()),
        }
    }
}

pub fn unacknowledged() -> Reply {
    refused("the answer does not acknowledge the message; is `url` the broker's?")
}

/// What a record's messages are ordered by: its id, or a hash of one that the broker would not take.
pub fn order_key(record_id: &str, is_allowed: impl Fn(&str) -> bool) -> String {
    if is_allowed(record_id) { record_id.to_owned() } else { hex::encode(Sha256::digest(record_id)) }
}
