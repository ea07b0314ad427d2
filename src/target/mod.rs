//! One attempt at one destination. To add a kind, implement [`Target`] and name it in [`open`].

mod broker;
mod http;
mod table;

pub use broker::Broker;
pub use table::{PlannedColumn, preview};

use crate::{
    config::{self, Config, ConfigError, Endpoint},
    model::{Queued, Reply},
    net::GrantStore,
};
use futures_util::future::BoxFuture;
use std::sync::Arc;

const NO_BODY: &str = "it has no body, since its condition or template failed";

/// What one attempt carries.
pub struct Message<'a> {
    /// The same on every retry.
    pub id: &'a str,
    /// In their order. More than one only if the endpoint has `batch`.
    pub calls: &'a [Queued],
}

pub trait Target: Send + Sync {
    /// Replies with success only once the destination has taken every call. It must end within the endpoint's
    /// timeout, retry nothing that the destination has refused, and leave no secret in the reply.
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Reply>;

    /// Connects, and delivers nothing. Says what worked or what failed, without a secret.
    fn reach(&self) -> BoxFuture<'_, Result<String, String>>;

    /// Whether the destination knows a repeat of each call by itself. If not, it has only the message's id to go by,
    /// and a batch's members are stored before its first attempt.
    fn knows_repeated_calls(&self) -> bool {
        false
    }

    /// Whether two calls can go in one message.
    fn can_share(&self, _first: &Queued, _other: &Queued) -> bool {
        true
    }

    /// A broker takes a batch as separate messages, and answers for each.
    fn as_broker(&self) -> Option<&Broker> {
        None
    }
}

/// Reads the endpoint's secrets, and connects to nothing yet.
pub fn open(
    config: &Config,
    endpoint: &Endpoint,
    grant_store: Arc<dyn GrantStore>,
) -> Result<Arc<dyn Target>, ConfigError> {
    Ok(match &endpoint.table {
        Some(table) => Arc::new(table::Table::new(config, table, endpoint.connection.timeout)?),
        None => match config::Broker::of(endpoint)? {
            Some(broker) => Arc::new(Broker::new(config, &broker)?),
            None => Arc::new(http::Http::new(config, endpoint, grant_store)?),
        },
    })
}
