//! Finds calls, and tries them again, replays or cancels them.

use super::{Operator, Refusal};
use crate::{
    config::{ConfigError, Span, suggest},
    deliver::FRESHNESS,
    model::{Call, Status, Time, time},
    store::{CallDetail, CallFilter, Direction, Resend},
};
use anyhow::{Result, bail, ensure};
use chrono::Utc;
use std::collections::BTreeSet;

const IDS_AT_ONCE: usize = 20_000;
const CALLS_AT_ONCE: usize = 1_000;

/// Which calls, in an operator's words.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    pub status: Option<Status>,
    pub endpoint: Option<String>,
    pub system: Option<String>,
    pub webhook: Option<String>,
    pub folder: Option<String>,
    pub record: Option<String>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

/// Calls, newest first.
#[derive(Debug, Default, serde::Serialize)]
pub struct CallPage {
    pub calls: Vec<Call>,
    /// Where the page of older calls starts, if there is one.
    pub next_before: Option<i64>,
}

/// Walks through calls, oldest first.
pub struct Pages<'a> {
    operator: &'a Operator,
    filter: CallFilter,
    ids: std::vec::IntoIter<i64>,
    /// Where to find more ids.
    after: Option<i64>,
}

#[derive(Debug, Default, serde::Serialize)]
pub struct TriedAgain {
    pub flagged: u64,
    /// Left alone for want of `force`.
    pub outdated: u64,
}

impl Operator {
    /// A name that neither the config nor the store knows is a typing error, which an empty list would hide.
    pub async fn filter(&self, search: &Search) -> Result<CallFilter> {
        let (config, routes) = (&self.config, self.store.routes().await?);
        let endpoints = config.endpoints.keys().chain(routes.iter().map(|route| &route.0));
        let systems = |name: &String| config.endpoints.get(name).and_then(|endpoint| endpoint.system.as_ref());
        let webhooks = config.webhooks.keys().chain(routes.iter().map(|route| &route.1));
        let folders = |name: &String| config.webhooks.get(name).and_then(|webhook| webhook.folder.as_ref());
        Ok(CallFilter {
            status: search.status,
            endpoints: select(
                endpoints.collect(),
                systems,
                ("endpoint", &search.endpoint),
                ("system", &search.system),
            )?,
            webhooks: select(webhooks.collect(), folders, ("webhook", &search.webhook), ("folder", &search.folder))?,
            record: search.record.clone(),
            since: search.since,
            until: search.until,
        })
    }

    /// The newest `limit` calls that match, or all of them.
    pub async fn calls(&self, search: &Search, limit: Option<usize>) -> Result<Pages<'_>> {
        let filter = self.filter(search).await?;
        let mut ids = match limit {
            Some(limit) => self.store.find_calls(&filter, Direction::Before(i64::MAX), limit).await?,
            None => Vec::new(),
        };
        ids.reverse();
        Ok(Pages { operator: self, filter, ids: ids.into_iter(), after: limit.is_none().then_some(0) })
    }

    /// The newest `size` calls that match and have an id below `before`.
    pub async fn call_page(&self, search: &Search, before: Option<i64>, size: usize) -> Result<CallPage> {
        let (filter, start) = (self.filter(search).await?, Direction::Before(before.unwrap_or(i64::MAX)));
        let mut ids = self.store.find_calls(&filter, start, size + 1).await?;
        let older = ids.split_off(size.min(ids.len()));
        let mut calls = self.store.calls(&ids).await?;
        calls.reverse();
        Ok(CallPage { calls, next_before: older.first().map(|id| id + 1) })
    }

    pub async fn call(&self, id: i64) -> Result<CallDetail> {
        Ok(self.store.call(id).await?.ok_or(Refusal::NoSuchCall(id))?)
    }

    pub async fn try_again(&self, ids: &[i64], force: bool) -> Result<u64> {
        let calls = self
            .each_in(ids, &[Status::FailRetry, Status::FailFinal], "only a call that has failed can be tried again")
            .await?;
        self.reject_outdated_calls(ids, Resend::TryAgain, force).await?;
        if let Some(id) = self.store.find_calls_behind_replays(ids).await?.first() {
            bail!(Refusal::BehindReplay(*id));
        }
        self.store.try_again(&calls, force).await
    }

    /// Skips cancelled calls. `limit` counts the newest of each status.
    pub async fn try_again_matching(&self, search: &Search, limit: Option<usize>, force: bool) -> Result<TriedAgain> {
        let mut result = TriedAgain::default();
        for status in [Status::FailFinal, Status::FailRetry] {
            if search.status.is_some_and(|wanted| wanted != status) {
                continue;
            }
            let mut pages = self.calls(&Search { status: Some(status), ..search.clone() }, limit).await?;
            while let Some(mut calls) = pages.next().await? {
                calls.retain(Call::can_be_retried_in_bulk);
                let ids: Vec<_> = calls.iter().map(|call| call.id).collect();
                let mut skipped_ids = self.store.find_calls_behind_replays(&ids).await?;
                if !force {
                    skipped_ids.extend(self.store.find_outdated_calls(&self.config, &ids, Resend::TryAgain).await?);
                }
                calls.retain(|call| !skipped_ids.contains(&call.id));
                result.outdated += (ids.len() - calls.len()) as u64;
                result.flagged += self.store.try_again(&calls, force).await?;
            }
        }
        Ok(result)
    }

    /// Returns the ids of the new calls.
    pub async fn replay(&self, ids: &[i64], force: bool) -> Result<Vec<i64>> {
        self.each_in(ids, &[Status::Success], "only a Success can be replayed; see try-again").await?;
        self.reject_outdated_calls(ids, Resend::Replay, force).await?;
        self.store.replay(ids).await
    }

    /// Whether `try_again` or `replay`, whichever fits the call's status, needs `force`.
    pub async fn is_outdated(&self, call: &Call) -> Result<bool> {
        let resend = match call.status {
            Status::Pending => return Ok(false),
            Status::Success => Resend::Replay,
            Status::FailRetry | Status::FailFinal => Resend::TryAgain,
        };
        Ok(!self.store.find_outdated_calls(&self.config, &[call.id], resend).await?.is_empty())
    }

    async fn reject_outdated_calls(&self, ids: &[i64], resend: Resend, force: bool) -> Result<()> {
        if !force && let Some(id) = self.store.find_outdated_calls(&self.config, ids, resend).await?.first() {
            bail!(Refusal::Outdated(*id));
        }
        Ok(())
    }

    pub async fn cancel(&self, ids: &[i64]) -> Result<u64> {
        let calls =
            self.each_in(ids, &[Status::Pending, Status::FailRetry], "only a waiting call can be cancelled").await?;
        let cancelled = self.store.cancel(&calls).await?;
        tokio::time::sleep(FRESHNESS).await;
        Ok(cancelled)
    }

    async fn each_in(&self, ids: &[i64], statuses: &[Status], rule: &'static str) -> Result<Vec<Call>> {
        let calls = self.store.calls(ids).await?;
        for &id in ids {
            let call = &calls[calls.binary_search_by_key(&id, |call| call.id).or(Err(Refusal::NoSuchCall(id)))?];
            ensure!(statuses.contains(&call.status), Refusal::WrongStatus { id, status: call.status, rule });
            ensure!(call.has_a_body(), Refusal::NoBody(id));
        }
        Ok(calls)
    }
}

impl Pages<'_> {
    pub async fn next(&mut self) -> Result<Option<Vec<Call>>> {
        let store = &self.operator.store;
        if let Some(after) = self.after.filter(|_| self.ids.len() == 0) {
            let ids = store.find_calls(&self.filter, Direction::After(after), IDS_AT_ONCE).await?;
            (self.after, self.ids) = (ids.get(IDS_AT_ONCE - 1).copied(), ids.into_iter());
        }
        let ids: Vec<_> = self.ids.by_ref().take(CALLS_AT_ONCE).collect();
        if ids.is_empty() { Ok(None) } else { store.calls(&ids).await.map(Some) }
    }
}

/// The names that are the one asked for and are in the group asked for. `None` if neither was.
fn select<'a>(
    names: BTreeSet<&String>,
    group_of: impl Fn(&String) -> Option<&'a String>,
    (kind, name): (&str, &Option<String>),
    (group_kind, group): (&str, &Option<String>),
) -> Result<Option<Vec<String>>, ConfigError> {
    let groups: BTreeSet<_> = names.iter().filter_map(|name| group_of(name)).collect();
    for (kind, given, known) in [(kind, name, &names), (group_kind, group, &groups)] {
        if let Some(given) = given.as_ref().filter(|given| !known.contains(given)) {
            return Err(ConfigError(format!("there is no {kind} `{given}`; {}", suggest(given, known))));
        }
    }
    let matches = |known: &&String| {
        name.iter().all(|name| name == *known) && group.iter().all(|group| group_of(known) == Some(group))
    };
    Ok((name.is_some() || group.is_some()).then(|| names.into_iter().filter(matches).cloned().collect()))
}

/// RFC 3339, a date in UTC, or a duration back from now.
pub fn moment(text: &str) -> Result<Time, String> {
    let ago = || Span::parse(text).ok().map(|Span(span)| time::before(Utc::now(), span));
    time::parse(text.trim(), chrono_tz::UTC)
        .or_else(ago)
        .ok_or("write it like 2027-01-05, 2027-01-05T08:00:00Z or 2h".to_owned())
}
