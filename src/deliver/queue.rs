//! Decides which calls go next: those that an operator or `emit` has asked for, then retries that are due, and
//! then the Pending ones unless a call holds them.

use super::{
    FRESHNESS,
    journal::Journal,
    members,
    pass::{Pass, Picking},
};
use crate::{
    config::{Config, Endpoint},
    model::{Hold, Queued, Status, Time, retry::Reason},
    store::{Batches, Bounds, Lane, Outlook, Store},
    target::Target,
};
use anyhow::Result;
use chrono::Utc;
use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

/// How long a pass that is costly to repeat goes on without the calls that are newer than it.
const LONGEST_PASS: Duration = Duration::from_secs(1);
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

/// The calls of one request.
pub struct Unit {
    pub calls: Vec<Queued>,
    pub reason: Reason,
}

pub struct Queue {
    config: Arc<Config>,
    store: Store,
    endpoint: Arc<Endpoint>,
    target: Arc<dyn Target>,
    /// Retries that fall due after this are left for another time.
    cutoff: Option<Time>,
    outlook: Outlook,
    looked: Option<Instant>,
    looked_at: Time,
    pass: Pass,
    busy_records: HashSet<u64>,
    busy_calls: HashSet<i64>,
}

impl Queue {
    pub fn new(
        config: Arc<Config>,
        store: Store,
        endpoint: Arc<Endpoint>,
        target: Arc<dyn Target>,
        cutoff: Option<Time>,
    ) -> Self {
        let (outlook, looked_at, busy_records, busy_calls) = Default::default();
        Self {
            config,
            store,
            endpoint,
            target,
            cutoff,
            outlook,
            looked: None,
            looked_at,
            pass: Pass::new(Bounds::default()),
            busy_records,
            busy_calls,
        }
    }

    pub fn now(&self) -> Time {
        self.cutoff.unwrap_or_else(Utc::now)
    }

    /// Notes that the store may have changed.
    pub fn look_again(&mut self) {
        self.looked = None;
    }

    /// Notes that calls which the pass has skipped or taken may be ready to go.
    pub fn start_over(&mut self) {
        self.pass = Pass::new(self.outlook.bounds);
    }

    /// Notes that these calls now hold their records.
    pub fn hold(&mut self, calls: &[Queued]) {
        self.pass.block(calls);
    }

    pub async fn is_held_by_a_batch(&self) -> Result<bool> {
        match self.outlook.holder.as_ref().and_then(|call| call.batch_id) {
            Some(batch_id) => Ok(self.store.batch(batch_id).await?.len() > 1),
            None => Ok(false),
        }
    }

    /// The batches that will go next unless something changes.
    pub fn upcoming(&mut self) -> Batches {
        self.pass.upcoming(&self.endpoint, &*self.target)
    }

    pub fn started(&mut self, calls: &[Queued]) {
        self.busy_records.extend(calls.iter().map(|call| call.record));
        self.busy_calls.extend(calls.iter().map(|call| call.id));
    }

    pub fn ended(&mut self, calls: &[Queued]) {
        for call in calls {
            self.busy_records.remove(&call.record);
            self.busy_calls.remove(&call.id);
        }
    }

    /// Notes that these calls have ended without an outcome, and are as they were.
    pub fn put_back(&mut self, calls: &[Queued]) {
        if !calls.is_empty() {
            self.ended(calls);
            self.start_over();
        }
    }

    /// How long nothing will be ready, unless the store changes or a request ends.
    pub fn idle_for(&self) -> Duration {
        let holder = self.outlook.holder.as_ref().and_then(|call| call.standing.next_call_at);
        let coming = [holder.filter(|due| *due > self.looked_at), self.outlook.next_due].into_iter().flatten();
        // A gate's owner may die without a word.
        let is_unsure = self.outlook.bounds.gate.is_some() || self.pass.bounds != self.outlook.bounds;
        let longest = if is_unsure { LONGEST_PASS } else { LONGEST_SLEEP };
        let waits = coming.filter(|_| self.cutoff.is_none()).map(|due| (due - Utc::now()).to_std().unwrap_or_default());
        waits.fold(longest, Duration::min)
    }

    pub async fn next(&mut self, journal: &mut Journal) -> Result<Option<Unit>> {
        self.look_unless_fresh().await?;
        if self.outlook.paused {
            return Ok(None);
        }
        if let Some(unit) = self.urgent(journal).await? {
            return Ok(Some(unit));
        }
        let reason = match &self.outlook.holder {
            None => Reason::Regular,
            Some(holder) if holder.standing.hold == Some(Hold::Probe) && self.busy_calls.is_empty() => Reason::Probe,
            Some(_) => return Ok(None),
        };
        let mut picking = Picking {
            store: &self.store,
            endpoint: &self.endpoint,
            target: &*self.target,
            busy: &self.busy_records,
            sent: &mut || journal.unrecorded().chain(self.busy_calls.iter().copied()).collect(),
            is_probe: reason == Reason::Probe,
        };
        let mut calls = self.pass.take(&mut picking).await?;
        if calls.is_empty() && self.pass.fall_back_on_failed_probes() {
            calls = self.pass.take(&mut picking).await?;
        }
        Ok((!calls.is_empty()).then_some(Unit { calls, reason }))
    }

    /// Whether the calls from `next` may still go. A command may have come in while they were being prepared.
    pub async fn still_stands(&mut self) -> Result<bool> {
        let revision = self.outlook.revision;
        self.look_unless_fresh().await?;
        let stands = self.outlook.revision == revision && !self.outlook.paused;
        if !stands {
            self.start_over();
        }
        Ok(stands)
    }

    async fn look_unless_fresh(&mut self) -> Result<()> {
        if self.looked.is_some_and(|looked| looked.elapsed() < FRESHNESS) { Ok(()) } else { self.look().await }
    }

    async fn look(&mut self) -> Result<()> {
        let (looked, revision) = (Instant::now(), self.outlook.revision);
        self.looked_at = self.now();
        self.outlook = self.store.outlook(self.endpoint.name(), self.looked_at).await?;
        // A retry that is due any later was set before the clock went back, or before `backoff` was shortened.
        let latest = Utc::now() + self.endpoint.policy.longest_wait();
        let holder = self.outlook.holder.as_ref().and_then(|call| call.standing.next_call_at);
        if holder.max(self.outlook.next_due) > Some(latest) {
            self.store.hasten_retries(self.endpoint.name(), latest).await?;
            self.outlook = self.store.outlook(self.endpoint.name(), self.looked_at).await?;
        }
        self.looked = Some(looked);
        let may_go_on = self.pass.is_costly_to_repeat() && self.pass.began.elapsed() < LONGEST_PASS;
        if self.outlook.revision != revision || (self.outlook.bounds != self.pass.bounds && !may_go_on) {
            self.start_over();
        }
        Ok(())
    }

    async fn urgent(&mut self, journal: &mut Journal) -> Result<Option<Unit>> {
        if self.outlook.any_flagged
            && let Some(unit) = self.first_in(Lane::Flagged, Reason::TryAgain, journal).await?
        {
            return Ok(Some(unit));
        }
        if self.outlook.any_immediate {
            // The call that it waits for may have arrived already.
            journal.flush().await?;
            if let Some(unit) = self.first_in(Lane::Immediate, Reason::Regular, journal).await? {
                self.start_over();
                return Ok(Some(unit));
            }
        }
        if self.outlook.any_due
            && let Some(unit) = self.first_in(Lane::DueBy(self.now()), Reason::Regular, journal).await?
        {
            return Ok(Some(unit));
        }
        // With no request in flight, only a change in the store can bring more.
        if self.busy_calls.is_empty() {
            (self.outlook.any_flagged, self.outlook.any_immediate, self.outlook.any_due) = (false, false, false);
        }
        let is_due = |call: &&Queued| call.standing.next_call_at.is_none_or(|due| due <= self.now());
        let Some(holder) = self.outlook.holder.as_ref().filter(is_due) else { return Ok(None) };
        let calls = self.with_its_batch(holder.clone()).await?;
        Ok(self.if_ready(calls, Reason::Regular).ok())
    }

    async fn first_in(&self, lane: Lane, reason: Reason, journal: &mut Journal) -> Result<Option<Unit>> {
        let mut except: Vec<_> = journal.unrecorded().chain(self.busy_calls.iter().copied()).collect();
        while let Some(call) = self.store.first_in(self.endpoint.name(), lane, &except).await? {
            // Plain SQL can flag a call whose template failed. An attempt would only overwrite that error.
            if call.size == 0 && reason == Reason::TryAgain {
                self.store.unflag_unrendered_calls(self.endpoint.name()).await?;
                continue;
            }
            match self.if_ready(self.with_its_batch(call).await?, reason) {
                Ok(unit) if self.reject_if_outdated(&unit.calls[0], journal).await? => {}
                Ok(unit) => return Ok(Some(unit)),
                // Flagged calls keep their order too.
                Err(waiting) if reason == Reason::TryAgain && !waiting.iter().any(|call| call.held) => break,
                Err(waiting) => except.extend(waiting.iter().map(|call| call.id)),
            }
        }
        Ok(None)
    }

    /// A later call about the record may have been in flight when `try-again` checked this one.
    async fn reject_if_outdated(&self, call: &Queued, journal: &mut Journal) -> Result<bool> {
        if call.standing.status != Status::FailFinal || call.is_forced {
            return Ok(false);
        }
        if journal.unrecorded().any(|id| id > call.id) {
            journal.flush().await?;
        }
        let is_outdated = self.store.unflag_if_outdated(&self.config, call.id).await?;
        if is_outdated {
            let message = "a flagged call stays Fail-Final, since a later call has outdated it meanwhile";
            self.store.report(self.endpoint.name(), message).await;
        }
        Ok(is_outdated)
    }

    async fn with_its_batch(&self, call: Queued) -> Result<Vec<Queued>> {
        let batch = match call.batch_id.filter(|_| members::stay_together(&self.endpoint, &*self.target)) {
            Some(batch_id) => self.store.batch(batch_id).await?,
            None => Vec::new(),
        };
        Ok(if batch.iter().any(|member| member.id == call.id) { batch } else { vec![call] })
    }

    /// Gives the calls back while they wait for another call about one of their records.
    fn if_ready(&self, calls: Vec<Queued>, reason: Reason) -> Result<Unit, Vec<Queued>> {
        let must_wait = |call: &Queued| self.busy_records.contains(&call.record) || call.held;
        if calls.iter().any(must_wait) { Err(calls) } else { Ok(Unit { calls, reason }) }
    }
}
