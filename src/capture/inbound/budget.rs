//! Applies `max_body` and the shared memory limit to a request body, as received and as decoded.

use super::Rejection;
use reqwest::StatusCode;
use std::sync::Arc;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body up to this size is bounded by the number of connections, so that large ones cannot starve it.
pub const MAX_SMALL_BODY_BYTES: usize = 64 * 1024;

pub struct BodyBudget {
    max_body: usize,
    /// One permit per byte.
    shared_memory: Arc<Semaphore>,
    permit: Option<OwnedSemaphorePermit>,
}

impl BodyBudget {
    pub fn new(max_body: usize, shared_memory: Arc<Semaphore>) -> Self {
        Self { max_body, shared_memory, permit: None }
    }

    pub fn check_size(&self, byte_count: usize) -> Result<(), Rejection> {
        if byte_count > self.max_body {
            let reason = format!("the body is larger than {} bytes, which is `max_body`", self.max_body);
            return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
        Ok(())
    }

    /// Grows the reservation to cover a body of `byte_count` bytes in total.
    pub fn reserve(&mut self, byte_count: usize) -> Result<(), Rejection> {
        self.check_size(byte_count)?;
        let reserved = MAX_SMALL_BODY_BYTES + self.permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if byte_count > reserved {
            let added = self.shared_memory.clone().try_acquire_many_owned((byte_count - reserved) as u32);
            let added = added.map_err(|_| Rejection::busy("too many large bodies are under way; send it again"))?;
            match &mut self.permit {
                Some(permit) => permit.merge(added),
                None => self.permit = Some(added),
            }
        }
        Ok(())
    }

    pub fn into_permit(self) -> Option<OwnedSemaphorePermit> {
        self.permit
    }
}
