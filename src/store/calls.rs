//! What operators and the cleanup do to calls.

use super::{
    Store,
    engine::{Param, Row},
};
use crate::{
    config::Config,
    model::{Call, Time},
};
use anyhow::Result;
use chrono::Utc;
use std::collections::BTreeSet;

/// The cleanup lets other writers in after this many ids.
const CLEANUP_STEP: i64 = 1_000;

impl Store {
    /// Returns how many of the calls had failed.
    pub async fn try_again(&self, calls: &[Call], force: bool) -> Result<u64> {
        self.change(sql!("calls/try_again"), calls, params![ids(calls), force]).await
    }

    /// Returns how many of the calls were still waiting.
    pub async fn cancel(&self, calls: &[Call]) -> Result<u64> {
        self.change(sql!("calls/cancel"), calls, params![ids(calls)]).await
    }

    async fn change(&self, sql: &'static str, calls: &[Call], params: Vec<Param>) -> Result<u64> {
        let mut transaction = self.begin().await?;
        let changed = transaction.db.execute(sql, params).await?;
        for endpoint in calls.iter().map(|call| call.endpoint.as_str()).collect::<BTreeSet<_>>() {
            transaction.revise(endpoint, None).await?;
        }
        transaction.commit().await?;
        Ok(changed)
    }

    /// Deletes the Success calls that were sent before `cutoff`, and returns their number.
    pub async fn delete_sent(&self, config: &Config, cutoff: Time) -> Result<u64> {
        let (mut after, mut deleted) = (0_i64, 0);
        while let Some(mut row) = self.db.all(sql!("calls/oldest_after"), params![after]).await?.pop() {
            let (first, written): (i64, i64) = (row.take()?, row.take()?);
            // A time in the future was written by a wrong clock, and says nothing about the calls after it.
            if cutoff.timestamp() < written && written <= Utc::now().timestamp() {
                break;
            }
            after = first + CLEANUP_STEP;
            self.mark_outdated_failures(config, first, after).await?;
            let mut transaction = self.begin().await?;
            let mut rows = transaction.db.all(sql!("calls/delete_sent"), params![first, after, cutoff]).await?;
            deleted += rows.len() as u64;
            let headers_ids = rows.iter_mut().filter_map(|row| row.take::<Option<i64>>().transpose());
            let headers_ids = Param::json(headers_ids.collect::<Result<BTreeSet<_>>>()?);
            transaction.db.execute(sql!("inbound_headers/delete_unused"), params![headers_ids]).await?;
            transaction.commit().await?;
        }
        Ok(deleted)
    }

    /// No call has a higher id so far.
    pub async fn newest_call(&self) -> Result<i64> {
        self.db.one(sql!("calls/newest_id"), params![]).await?.take()
    }

    pub async fn bodies(&self, calls: &[Call]) -> Result<Vec<String>> {
        self.db.all(sql!("calls/bodies"), params![ids(calls)]).await?.iter_mut().map(Row::take).collect()
    }

    /// The latest request timestamp among a producer's Pending calls.
    pub async fn latest_pending(&self, producer: &str) -> Result<Option<Time>> {
        self.db.one(sql!("calls/latest_pending"), params![producer]).await?.time()
    }
}

fn ids(calls: &[Call]) -> Param {
    Param::json(calls.iter().map(|call| call.id).collect::<Vec<_>>())
}
