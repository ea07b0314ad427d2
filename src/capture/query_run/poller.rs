//! The daemon's loop for one source: starts a round whenever query runs are due.

use super::{
    Shared,
    round::{Member, round},
    ticks::{TickHistory, Ticker},
    watcher::Watcher,
};
use crate::{
    capture::Intake,
    config::{Config, QueryRun},
    store::{Complaint, Operation, Request, Store, Subject, Topic},
};
use anyhow::Result;
use chrono::Utc;
use std::{
    collections::{BTreeMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

/// A round waits this long for a member that is busy, and a job's result waits this long for the next tick.
const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST_GRACE: Duration = Duration::from_secs(30);
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const OWNER_CHECK: Duration = Duration::from_millis(100);
const BACKFILL_CHECK: Duration = Duration::from_millis(20);

pub struct Poller {
    config: Arc<Config>,
    store: Store,
    shared: Arc<Shared>,
    slots: BTreeMap<String, Slot>,
    rounds: JoinSet<Vec<Watcher>>,
}

struct Slot {
    run: Arc<QueryRun>,
    group: usize,
    /// `None` while it is in a round, or another process owns it.
    watcher: Option<Watcher>,
    is_owned: bool,
    away_since: Instant,
    /// Set once it should be in the next round: true for its own tick.
    due: Option<bool>,
    ticker: Ticker,
    next_backfill: Instant,
    requests: Vec<Request>,
    last_request: i64,
}

impl Poller {
    /// It runs those of the source's query runs that have a group. One process owns all of a group.
    pub fn new(
        config: Arc<Config>,
        store: Store,
        source: &str,
        ticks: &TickHistory,
        group_of: impl Fn(&str) -> Option<usize>,
    ) -> Self {
        let runs = config.query_runs.iter().filter(|(_, run)| run.source == source);
        let create_slot = |(name, run): (&String, &Arc<QueryRun>)| {
            let ticker = Ticker::new(ticks.clone(), run.clone(), Intake::new(&config, name).reads());
            Some((name.clone(), Slot::new(run.clone(), group_of(name)?, ticker)))
        };
        let mut slots: BTreeMap<_, _> = runs.filter_map(create_slot).collect();
        // Query runs on one schedule go together, or a child could overtake its parent.
        let overdue = slots.values().filter(|slot| slot.ticker.is_overdue);
        let schedules: Vec<_> = overdue.map(|slot| slot.run.schedule.clone()).collect();
        slots.values_mut().filter(|slot| schedules.contains(&slot.run.schedule)).for_each(|slot| slot.due = Some(true));
        Self { shared: Shared::new(config.sources[source].clone(), true), config, store, slots, rounds: JoinSet::new() }
    }

    /// Runs until it is dropped. `minutes` changes as each minute of the wall clock begins.
    pub async fn run(mut self, mut minutes: watch::Receiver<()>) {
        let (mut requests, mut may_be_asked) = (self.store.bell(Topic::Requests), true);
        let mut complaint = Complaint::default();
        loop {
            if let Err(error) = self.attend(mem::take(&mut may_be_asked)).await {
                complaint.log(self.shared.source.settings.place.name(), &error);
                may_be_asked = true;
                tokio::time::sleep(PATIENCE).await;
            }
            self.note_what_is_due();
            self.start_rounds();
            let wake_at =
                self.slots.values().filter_map(Slot::wake_at).fold(Instant::now() + LONGEST_SLEEP, Instant::min);
            tokio::select! {
                Some(round) = self.rounds.join_next() => {
                    for watcher in round.unwrap_or_else(|crash| std::panic::resume_unwind(crash.into_panic())) {
                        let slot = self.slots.get_mut(watcher.run.name()).expect("each watcher has a slot");
                        let pause = if watcher.failure().is_some() { PATIENCE } else { BACKFILL_CHECK };
                        (slot.watcher, slot.next_backfill) = (Some(watcher), Instant::now() + pause);
                    }
                }
                () = requests.rung() => may_be_asked = true,
                () = self.shared.job_ended.notified() => {}
                Ok(()) = minutes.changed() => {}
                () = sleep_until(wake_at) => {}
            }
        }
    }

    /// Takes over query runs that have no owner, and does what commands have asked for.
    async fn attend(&mut self, may_be_asked: bool) -> Result<()> {
        // All go in the order of the names, so whoever gets the first of a group gets the rest.
        let mut taken_groups = HashSet::new();
        for slot in self.slots.values_mut().filter(|slot| !slot.is_owned) {
            if taken_groups.contains(&slot.group) {
                continue;
            }
            let Some(ownership) = self.store.try_serve(&slot.subject()).await? else {
                taken_groups.insert(slot.group);
                continue;
            };
            let watcher =
                Watcher::new(&self.config, slot.run.clone(), self.shared.clone(), self.store.clone(), ownership);
            (slot.watcher, slot.is_owned) = (Some(watcher.await?), true);
        }
        let open = if may_be_asked { self.store.open_requests().await? } else { Vec::new() };
        for slot in self.slots.values_mut().filter(|slot| slot.is_owned) {
            for request in &open {
                if request.id > slot.last_request && request.subject == slot.subject().to_string() {
                    slot.last_request = request.id;
                    slot.requests.push(request.clone());
                }
            }
            slot.serve_requests(&self.store).await?;
        }
        Ok(())
    }

    fn note_what_is_due(&mut self) {
        let mut with_results = Vec::new();
        for slot in self.slots.values_mut() {
            if slot.ticker.has_ticked() {
                slot.due = Some(true);
            }
            let Some(watcher) = &slot.watcher else { continue };
            if slot.due.is_none() && watcher.job.is_none() && watcher.is_current() && watcher.failure().is_none() {
                slot.ticker.finish_tick();
            }
            let ticks_soon = slot.ticker.get_next_instant().is_some_and(|time| time < Instant::now() + PATIENCE);
            if watcher.job.as_ref().is_some_and(|job| job.has_ended()) && (!ticks_soon || watcher.is_asked()) {
                with_results.push(slot.run.schedule.clone());
            } else if watcher.wants_a_job(false) && watcher.scan_problem.is_none() && !watcher.is_idle()
                || watcher.asks.for_next_job.is_some() && watcher.job.is_none()
            {
                slot.due.get_or_insert(false);
            }
        }
        // A sweep may have found rows whose parents are new too.
        for slot in self.slots.values_mut().filter(|slot| with_results.contains(&slot.run.schedule)) {
            slot.due.get_or_insert(false);
        }
    }

    fn start_rounds(&mut self) {
        if self.slots.values().any(Slot::is_expected) {
            return;
        }
        let (mut together, mut grace) = (Vec::new(), LONGEST_GRACE);
        for slot in self.slots.values_mut() {
            let has_backfill =
                |watcher: &Watcher| slot.next_backfill <= Instant::now() && !watcher.backfills().is_empty();
            let Some(mut watcher) = slot.watcher.take_if(|watcher| slot.due.is_some() || has_backfill(watcher)) else {
                continue;
            };
            slot.away_since = Instant::now();
            let own_grace = (slot.run.schedule.interval(Utc::now()) / 4).max(if watcher.is_asked() {
                PATIENCE
            } else {
                Duration::ZERO
            });
            match slot.due.take() {
                None => drop(self.rounds.spawn(async move {
                    watcher.continue_backfills().await;
                    vec![watcher]
                })),
                Some(on_tick) if watcher.is_slow => {
                    slot.away_since -= PATIENCE;
                    self.rounds.spawn(one_round(vec![Member { watcher, on_tick }], Duration::ZERO));
                }
                Some(on_tick) => {
                    grace = grace.min(if on_tick || watcher.is_asked() { own_grace } else { PATIENCE.min(own_grace) });
                    together.push(Member { watcher, on_tick });
                }
            }
        }
        if !together.is_empty() {
            self.rounds.spawn(one_round(together, grace));
        }
    }
}

async fn one_round(mut members: Vec<Member>, grace: Duration) -> Vec<Watcher> {
    round(&mut members, grace).await;
    members.into_iter().map(|member| member.watcher).collect()
}

impl Slot {
    fn new(run: Arc<QueryRun>, group: usize, ticker: Ticker) -> Self {
        let (away_since, next_backfill) = (Instant::now(), Instant::now());
        Self {
            ticker,
            run,
            group,
            watcher: None,
            is_owned: false,
            away_since,
            due: None,
            next_backfill,
            requests: Vec::new(),
            last_request: 0,
        }
    }

    fn subject(&self) -> Subject {
        Subject::QueryRun(self.run.name().to_owned())
    }

    /// Whether it is due and will probably be back in a moment.
    fn is_expected(&self) -> bool {
        self.due.is_some() && self.watcher.is_none() && self.away_since.elapsed() < PATIENCE
    }

    fn wake_at(&self) -> Option<Instant> {
        let has_backfill = self.watcher.as_ref().is_some_and(|watcher| !watcher.backfills().is_empty());
        let times = [
            self.ticker.get_next_instant(),
            self.is_expected().then(|| self.away_since + PATIENCE),
            has_backfill.then(|| self.next_backfill.max(Instant::now() + BACKFILL_CHECK / 4)),
            (!self.is_owned).then(|| Instant::now() + OWNER_CHECK),
        ];
        times.into_iter().flatten().min()
    }

    async fn serve_requests(&mut self, store: &Store) -> Result<()> {
        let Some(watcher) = &mut self.watcher else { return Ok(()) };
        for request in self.requests.clone() {
            let lacks_baseline =
                matches!(request.operation, Operation::Backfill { .. }) && watcher.ledger.state.progress.is_none();
            let result = match watcher.failure() {
                None if lacks_baseline => continue,
                Some(problem) if lacks_baseline => Err(anyhow::anyhow!("{}", problem.message)),
                _ => watcher.perform(&request.operation, Some(request.id)).await,
            };
            match result {
                Err(error) => store.answer(&[request.id], Some(&format!("{error:#}"))).await?,
                Ok(()) if request.operation == Operation::Confirm => self.due = Some(true),
                Ok(()) => {}
            }
            self.requests.retain(|open| open.id != request.id);
        }
        Ok(())
    }
}
