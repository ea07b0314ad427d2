//! Writes successful calls again, as new ones.

use super::{
    Store, Topic,
    engine::{Param, Row},
    usage::Usage,
};
use anyhow::Result;
use chrono::Utc;
use uuid::Uuid;

pub(super) struct ReplaySource {
    id: i64,
    /// The id of the call that it replays, or else its own.
    pub original_id: i64,
    producer: String,
    webhook: String,
    endpoint: String,
}

impl Store {
    /// Returns the ids of the new calls.
    pub async fn replay(&self, ids: &[i64]) -> Result<Vec<i64>> {
        let (sources, now) = (self.load_replay_sources(ids).await?, Utc::now());
        let (mut usage, mut copy_ids) = (Usage::default(), Vec::new());
        let mut transaction = self.begin().await?;
        for ReplaySource { id, producer, webhook, endpoint, .. } in sources {
            // A change that the next scan finds may be stamped before `now`, and still has to follow the replay.
            let progress = transaction.run_state(&producer).await?.progress;
            let requested_at = progress.map_or(now, |progress| progress.window_end);
            let params = params![id, Uuid::now_v7().to_string(), requested_at, now.timestamp()];
            copy_ids.push(transaction.db.one(sql!("calls/replay"), params).await?.take()?);
            usage.of(&webhook, &endpoint, now).calls += 1;
            transaction.to_ring.insert(Topic::Queue(endpoint));
        }
        transaction.count(&usage).await?;
        transaction.commit().await?;
        Ok(copy_ids)
    }

    /// In the order of their events.
    pub(super) async fn load_replay_sources(&self, ids: &[i64]) -> Result<Vec<ReplaySource>> {
        let take_source = |mut row: Row| {
            Ok(ReplaySource {
                id: row.take()?,
                original_id: row.take()?,
                producer: row.take()?,
                webhook: row.take()?,
                endpoint: row.take()?,
            })
        };
        self.db
            .all(sql!("calls/replay_sources"), params![Param::json(ids)])
            .await?
            .into_iter()
            .map(take_source)
            .collect()
    }
}
