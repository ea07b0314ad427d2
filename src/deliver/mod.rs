//! Takes calls from the store to their endpoints, and clears away old ones.

mod alerts;
mod cleanup;
mod journal;
mod members;
mod pass;
mod plan;
mod queue;
mod sender;

pub use alerts::Messenger;
pub use cleanup::clean_up;
pub use sender::{Sender, Totals};

use crate::{
    config::{Config, ConfigError, Endpoint},
    store::create_grant_store,
    target::{self, Target},
};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::runtime::{Builder, Runtime};

/// A sender starts no request on what it has read longer ago than this. So a command that changes a queue has
/// taken effect, in any process, once it has waited as long.
pub const FRESHNESS: Duration = Duration::from_millis(100);

/// Where senders run. On one thread of their own, a request wakes no other thread, and no scan delays it.
pub static SENDING: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("sending").enable_all().build();
    runtime.expect("the system can start a thread")
});

/// Reads the endpoint's secrets, and connects to nothing yet.
pub fn create_target(config: &Config, endpoint: &Endpoint) -> Result<Arc<dyn Target>, ConfigError> {
    target::open(config, endpoint, create_grant_store(&config.store))
}
