//! The daily cleanup.

use crate::{config::Config, model::time, store::Store};
use anyhow::Result;
use chrono::Utc;

/// Deletes old Success calls with their attempts, and returns how many.
pub async fn clean_up(store: &Store, config: &Config) -> Result<u64> {
    store.forget_expired_keys().await?;
    store.delete_sent(config, time::before(Utc::now(), config.store.keep_success)).await
}
