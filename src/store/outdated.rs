//! Finds the calls that must not be sent again without `force`.

use super::{
    Store,
    engine::{Param, Row},
};
use crate::{
    config::Config,
    model::outdated::{CallSummary, Overlap, have_common_fields},
};
use anyhow::{Context, Result};
use std::collections::HashSet;

/// How the calls would be sent again.
#[derive(Clone, Copy, PartialEq)]
pub enum Resend {
    /// Ahead of the waiting calls, and each with an outcome of its own.
    TryAgain,
    /// Behind the waiting calls, and in their order.
    Replay,
}

impl Store {
    /// Those of `ids` that would undo a later call at the receiver, in ascending order.
    pub async fn find_outdated_calls(&self, config: &Config, ids: &[i64], resend: Resend) -> Result<Vec<i64>> {
        let replayed_ids = match resend {
            Resend::Replay => self.load_replay_sources(ids).await?.iter().map(|source| source.original_id).collect(),
            Resend::TryAgain => HashSet::new(),
        };
        let params = params![Param::json(ids), resend == Resend::Replay];
        let mut outdated_ids = Vec::new();
        for mut row in self.db.all(sql!("outdated/candidates"), params).await? {
            let (is_marked, call): (bool, _) = (row.take()?, take_summary(&mut row)?);
            if is_marked || self.is_outdated(config, &call, resend, &replayed_ids).await? {
                outdated_ids.push(call.id);
            }
        }
        Ok(outdated_ids)
    }

    /// Those of the Fail-Final calls among `ids` that would be sent ahead of a waiting replay of older values.
    pub async fn find_calls_behind_replays(&self, ids: &[i64]) -> Result<Vec<i64>> {
        self.db
            .all(sql!("outdated/behind_replays"), params![Param::json(ids)])
            .await?
            .iter_mut()
            .map(Row::take)
            .collect()
    }

    /// Clears `try_again` and returns true if the call has become outdated since it was flagged.
    pub async fn unflag_if_outdated(&self, config: &Config, call_id: i64) -> Result<bool> {
        if self.find_outdated_calls(config, &[call_id], Resend::TryAgain).await?.is_empty() {
            return Ok(false);
        }
        let mut transaction = self.begin().await?;
        transaction.db.execute(sql!("outdated/unflag"), params![call_id]).await?;
        transaction.commit().await.map(|()| true)
    }

    /// Keeps the verdict on the Fail-Final calls in a range of ids, before the cleanup deletes the evidence.
    pub(super) async fn mark_outdated_failures(&self, config: &Config, first_id: i64, last_id: i64) -> Result<()> {
        let mut rows = self.db.all(sql!("outdated/unmarked_failures"), params![first_id, last_id]).await?;
        let ids: Vec<i64> = rows.iter_mut().map(Row::take).collect::<Result<_>>()?;
        let outdated_ids = self.find_outdated_calls(config, &ids, Resend::TryAgain).await?;
        if outdated_ids.is_empty() {
            return Ok(());
        }
        let mut transaction = self.begin().await?;
        transaction.db.execute(sql!("outdated/mark"), params![Param::json(outdated_ids)]).await?;
        transaction.commit().await
    }

    /// The later calls among `replayed_ids` follow `call` again, so it cannot undo them.
    async fn is_outdated(
        &self,
        config: &Config,
        call: &CallSummary,
        resend: Resend,
        replayed_ids: &HashSet<i64>,
    ) -> Result<bool> {
        let is_partial = config.webhooks.get(&call.webhook).is_some_and(|webhook| webhook.may_omit_fields());
        let body = if is_partial { self.load_body(call.id).await? } else { String::new() };
        let mut before_id = i64::MAX;
        loop {
            let params = params![call.id, resend == Resend::Replay, call.original_id, before_id];
            let page = self.db.all(sql!("outdated/later_calls"), params).await?;
            if page.is_empty() {
                return Ok(false);
            }
            for mut row in page {
                let later = take_summary(&mut row)?;
                let is_same_webhook = count_as_one_webhook(config, [&call.webhook, &later.webhook], resend);
                match (call.get_overlap(&later, is_same_webhook, is_partial), replayed_ids.contains(&later.original_id))
                {
                    (Overlap::Total, is_replayed) => return Ok(!is_replayed),
                    (Overlap::Fields, false) if have_common_fields(&body, &self.load_body(later.id).await?) => {
                        return Ok(true);
                    }
                    _ => before_id = later.id,
                }
            }
        }
    }
}

/// A name that has left the config may be the other's old one. For a replay, two webhooks that divide the actions
/// between them count as one too.
fn count_as_one_webhook(config: &Config, names: [&String; 2], resend: Resend) -> bool {
    match names.map(|name| config.webhooks.get(name)) {
        [Some(first), Some(second)] if names[0] != names[1] => {
            resend == Resend::Replay && first.on.iter().all(|action| !second.on.contains(action))
        }
        _ => true,
    }
}

fn take_summary(row: &mut Row) -> Result<CallSummary> {
    Ok(CallSummary {
        id: row.take()?,
        original_id: row.take()?,
        webhook: row.take()?,
        action: row.variant()?.context("a call has no action")?,
        has_values: row.take()?,
    })
}
