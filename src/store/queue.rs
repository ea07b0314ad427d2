//! An endpoint's waiting calls, as its sender reads them.

use super::{Store, Subject, engine::Param};
use crate::model::{Action, Hold, Position, Queued, Standing, Status, Time, retry::Order, time};
use anyhow::{Context, Result};
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// One JSON array of calls, since sqlx hands each row from thread to thread.
macro_rules! queued {
    ($name:literal) => {
        concat!("SELECT '[' || string_agg(queued, ',') || ']' FROM (", sql!("queue/select"), sql!($name), ") AS calls")
    };
}

/// What there is to do for an endpoint.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    pub paused: bool,
    pub revision: i64,
    pub bounds: Bounds,
    pub any_flagged: bool,
    pub any_immediate: bool,
    /// Whether a call that holds only its record is due, and when the next of them will be.
    pub any_due: bool,
    pub next_due: Option<Time>,
    /// The first of the calls that hold the whole endpoint.
    pub holder: Option<Queued>,
}

/// Which Pending calls one pass over the queue takes. A call written behind the pass's back would otherwise
/// be overtaken by a later one about its record.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    pub newest_id: i64,
    /// Calls from this request timestamp on wait for a scan to end.
    pub gate: Option<Time>,
}

/// Calls that go ahead of the queue.
#[derive(Clone, Copy, Debug)]
pub enum Lane {
    Flagged,
    Immediate,
    DueBy(Time),
}

impl Store {
    /// A retry counts as due if it is so at `now`.
    pub async fn outlook(&self, endpoint: &str, now: Time) -> Result<Outlook> {
        let mut row = self.db.one(sql!("queue/outlook"), params![endpoint, now]).await?;
        let mut outlook = Outlook {
            paused: row.take()?,
            revision: row.take()?,
            bounds: Bounds { newest_id: row.take()?, gate: None },
            any_flagged: row.take()?,
            any_immediate: row.take()?,
            any_due: row.time()?.is_some_and(|earliest| earliest <= now),
            next_due: row.time()?,
            holder: None,
        };
        if row.take()? {
            outlook.holder = self.queued(queued!("queue/holder"), params![endpoint]).await?.pop();
        }
        if row.take()? {
            let (gate, newest_id) = (self.gate(endpoint).await?, &mut outlook.bounds.newest_id);
            // A gate that has opened since may have let out more calls, which belong together with those seen.
            if gate.is_none() {
                *newest_id = self.newest_call().await?;
            }
            outlook.bounds.gate = gate;
        }
        Ok(outlook)
    }

    /// The gate of a query run without an owner was left by a crash.
    async fn gate(&self, endpoint: &str) -> Result<Option<Time>> {
        for mut row in self.db.all(sql!("queue/gates"), params![endpoint]).await? {
            if self.is_owned(&Subject::QueryRun(row.take()?)).await? {
                return row.time();
            }
        }
        Ok(None)
    }

    /// Makes each of the endpoint's retries due by `latest`.
    pub async fn hasten_retries(&self, endpoint: &str, latest: Time) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.db.execute(sql!("queue/hasten_retries"), params![endpoint, latest]).await?;
        transaction.commit().await
    }

    pub async fn unflag_unrendered_calls(&self, endpoint: &str) -> Result<()> {
        let mut transaction = self.begin().await?;
        transaction.db.execute(sql!("queue/unflag_unrendered"), params![endpoint]).await?;
        transaction.commit().await
    }

    /// Rewrites the batches and holds that an earlier config has left and that the current one cannot make.
    pub async fn adapt_queue(&self, endpoint: &str, order: Order, keeps_batches: bool) -> Result<()> {
        let mut row =
            self.db.one(sql!("queue/needs_adapting"), params![endpoint, keeps_batches, order.as_str()]).await?;
        let (has_obsolete_batches, has_obsolete_holds): (bool, bool) = (row.take()?, row.take()?);
        if !has_obsolete_batches && !has_obsolete_holds {
            return Ok(());
        }
        let mut transaction = self.begin().await?;
        if has_obsolete_batches {
            transaction.db.execute(sql!("queue/requeue_batch_members"), params![endpoint]).await?;
            transaction.db.execute(sql!("queue/dissolve_batches"), params![endpoint]).await?;
        }
        if has_obsolete_holds {
            let hold = if order == Order::Record { Hold::Record } else { Hold::Endpoint };
            transaction.db.execute(sql!("queue/replace_holds"), params![endpoint, hold.as_str()]).await?;
            transaction.db.execute(sql!("endpoints/save_order"), params![endpoint, order.as_str()]).await?;
        }
        transaction.commit().await
    }

    /// Up to `limit` Pending calls that follow the one at `after`, in their order.
    pub async fn pending(
        &self,
        endpoint: &str,
        bounds: Bounds,
        after: Option<(Position, i64)>,
        limit: usize,
    ) -> Result<Vec<Queued>> {
        let params = |limit: usize, last: Param| match after {
            Some((at, _)) => {
                params![endpoint, at.requested_at, at.stamp, i64::from(at.rank), bounds.newest_id, limit, last]
            }
            None => params![endpoint, "", 0_i64, 0_i64, bounds.newest_id, limit, last],
        };
        let mut calls = match after {
            Some((_, id)) => self.queued(queued!("queue/pending_level"), params(limit, id.into())).await?,
            None => Vec::new(),
        };
        if calls.len() < limit {
            let gate = bounds.gate.map_or("9999".to_owned(), time::format);
            calls.extend(self.queued(queued!("queue/pending_later"), params(limit - calls.len(), gate.into())).await?);
        }
        Ok(calls)
    }

    pub async fn first_in(&self, endpoint: &str, lane: Lane, except: &[i64]) -> Result<Option<Queued>> {
        let mut params = params![endpoint, Param::json(except)];
        let sql = match lane {
            Lane::Flagged => queued!("queue/flagged"),
            Lane::Immediate => queued!("queue/immediate"),
            Lane::DueBy(time) => {
                params.push(time.into());
                queued!("queue/due")
            }
        };
        Ok(self.queued(sql, params).await?.pop())
    }

    /// The waiting members of a batch.
    pub async fn batch(&self, batch_id: i64) -> Result<Vec<Queued>> {
        self.queued(queued!("queue/batch"), params![batch_id]).await
    }

    /// Reads the bodies that were too large to read ahead.
    pub async fn complete(&self, calls: &mut [Queued]) -> Result<()> {
        for call in calls.iter_mut().filter(|call| call.body.len() < call.size) {
            call.body = self.load_body(call.id).await?;
        }
        Ok(())
    }

    pub(super) async fn load_body(&self, call_id: i64) -> Result<String> {
        self.db.one(sql!("queue/body"), params![call_id]).await?.take()
    }

    pub async fn is_drained(&self, endpoint: &str, webhook: &str) -> Result<bool> {
        self.db.one(sql!("queue/drained"), params![endpoint, webhook]).await?.take()
    }

    async fn queued(&self, sql: &'static str, params: Vec<Param>) -> Result<Vec<Queued>> {
        let json: Option<String> = self.db.one(sql, params).await?.take()?;
        let rows: Vec<QueueRow> = serde_json::from_str(json.as_deref().unwrap_or("[]"))
            .context("a waiting call has been changed into something that rowhook cannot read")?;
        let mut calls: Vec<_> = rows.into_iter().map(Queued::from).collect();
        calls.sort_by_key(|call| (call.position, call.id));
        Ok(calls)
    }
}

/// In the order of `queue/select.sql`.
#[derive(Deserialize)]
struct QueueRow {
    id: i64,
    webhook_id: String,
    producer: String,
    webhook: String,
    action: Action,
    record_id: String,
    requested_at: Time,
    stamp: i64,
    rank: i32,
    batch_id: Option<i64>,
    status: Status,
    retry_count: u32,
    next_retry: u32,
    /// An operator may have written it in any form.
    next_call_at: Option<String>,
    hold: Option<Hold>,
    tried: u8,
    held: u8,
    is_forced: u8,
    size: usize,
    body: Option<String>,
    headers: Option<String>,
}

impl From<QueueRow> for Queued {
    fn from(row: QueueRow) -> Self {
        let QueueRow { requested_at, stamp, rank, status, retry_count, next_retry, hold, .. } = row;
        let next_call_at = row.next_call_at.and_then(|text| time::parse(&text, chrono_tz::UTC));
        Self {
            id: row.id,
            webhook_id: row.webhook_id,
            webhook: row.webhook,
            action: row.action,
            record: xxh3_64_with_seed(row.record_id.as_bytes(), xxh3_64(row.producer.as_bytes())),
            record_id: row.record_id,
            position: Position { requested_at, stamp, rank },
            batch_id: row.batch_id,
            standing: Standing { status, retry_count, next_retry, next_call_at, hold },
            tried: row.tried != 0,
            held: row.held != 0,
            is_forced: row.is_forced != 0,
            size: row.size,
            body: row.body.unwrap_or_default(),
            headers: row.headers,
        }
    }
}
