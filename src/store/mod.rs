//! All state, in SQLite or PostgreSQL. `engine` runs the same statements on both.

/// The statement in `queries/store/NAME.sql`.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/queries/store/", $name, ".sql"))
    };
}

/// A statement's parameters.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        vec![$($crate::store::engine::Param::from($value)),*]
    };
}

mod alerts;
mod backup;
mod bells;
mod calls;
mod complaint;
mod deliveries;
mod endpoints;
mod engine;
mod errors;
mod files;
mod history;
mod leases;
mod new_calls;
mod nodes;
mod oauth_grants;
mod outcomes;
mod outdated;
mod owners;
mod query_runs;
mod queue;
mod replay;
mod requests;
mod seen;
mod stored_ids;
mod transfer;
mod usage;
mod user_events;

pub use bells::Topic;
pub use complaint::Complaint;
pub use deliveries::{Delivery, DeliveryFilter, KEPT_DELIVERIES};
pub use endpoints::{Backlog, Batches};
pub use errors::{ErrorEntry, ErrorFilter};
pub use history::{CallDetail, CallFilter, Direction};
pub use new_calls::NewCalls;
pub use nodes::{NodeEntry, Peers};
pub use oauth_grants::create_grant_store;
pub use outcomes::Outcome;
pub use outdated::Resend;
pub use owners::{Ownership, Subject};
pub use query_runs::RunState;
pub use queue::{Bounds, Lane, Outlook};
pub use requests::{Operation, Request, Turn};
pub use seen::{ContentKey, SeenKey};
pub use stored_ids::{Changes, Generation};
pub use usage::{Counts, DayUsage, TotalUsage};

use crate::config::{self, Location};
use anyhow::Result;
use files::Locks;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::Arc,
};
use tokio::sync::OnceCell;

/// A handle that is cheap to clone.
#[derive(Clone)]
pub struct Store {
    db: engine::Db,
    folder: Arc<Path>,
    locks: Arc<Locks>,
    node: Arc<OnceCell<Arc<nodes::Node>>>,
    bells: Arc<bells::Bells>,
}

/// Writes that happen together or not at all. There is one at a time, so it must not wait for anything else.
pub struct Transaction {
    db: engine::Transaction,
    bells: Arc<bells::Bells>,
    to_ring: HashSet<Topic>,
}

impl Store {
    /// Creates or migrates the store where that is needed.
    pub async fn open(settings: &config::Store) -> Result<Self> {
        Self::at(settings.location()?, &settings.folder).await
    }

    pub async fn open_file(path: &Path) -> Result<Self> {
        Self::at(&Location::File(path.to_owned()), &path.with_file_name("")).await
    }

    async fn at(location: &Location, folder: &Path) -> Result<Self> {
        let db = engine::Db::open(location).await?;
        let locks = match location {
            Location::File(path) => Locks::beside(path)?,
            Location::Server(_) => Locks::within(folder),
        };
        Ok(Self { db, folder: folder.into(), locks: locks.into(), node: Arc::default(), bells: Arc::default() })
    }

    /// Creates nothing.
    pub async fn exists(settings: &config::Store) -> Result<bool> {
        engine::Db::exists(settings.location()?).await
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction { db: self.db.begin().await?, bells: self.bells.clone(), to_ring: HashSet::new() })
    }

    /// Where large temporary files go: `/tmp` is often memory.
    pub fn folder(&self) -> PathBuf {
        self.folder.to_path_buf()
    }

    pub async fn close(&self) {
        if let Err(error) = self.leave().await {
            tracing::debug!("the lease is left to run out: {error:#}");
        }
        self.db.close().await;
    }
}

impl Transaction {
    pub async fn commit(mut self) -> Result<()> {
        self.tell_other_nodes().await?;
        self.db.commit().await?;
        self.to_ring.iter().for_each(|topic| self.bells.ring(topic));
        Ok(())
    }
}
