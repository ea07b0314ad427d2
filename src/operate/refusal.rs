//! Why an operation will not touch a call.

use crate::model::Status;
use std::fmt;

#[derive(Debug)]
pub enum Refusal {
    NoSuchCall(i64),
    WrongStatus { id: i64, status: Status, rule: &'static str },
    NoBody(i64),
    Outdated(i64),
    BehindReplay(i64),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoSuchCall(id) => write!(f, "there is no call {id}; the cleanup may have deleted it"),
            Self::WrongStatus { id, status, rule } => write!(f, "call {id} is {}: {rule}", status.as_str()),
            Self::NoBody(id) => write!(
                f,
                "call {id} has no body, since its condition or template failed; fix that, then edit the row or backfill"
            ),
            Self::BehindReplay(id) => write!(
                f,
                "a replay of an earlier call about its record waits, and would undo call {id}; cancel that, or wait for it"
            ),
            Self::Outdated(id) => write!(
                f,
                "a later call has newer values than those of call {id}; pass --force to send the old ones anyway"
            ),
        }
    }
}

impl std::error::Error for Refusal {}
