//! One endpoint's sender: starts requests, and turns their replies into outcomes.

use super::{
    FRESHNESS,
    journal::{Entry, Journal},
    members,
    plan::{self, Plan},
    queue::{Queue, Unit},
};
use crate::{
    config::{Config, Endpoint},
    model::{
        self, Hold, Queued, Status,
        retry::{Reason, Streak},
        time,
    },
    store::{Batches, Complaint, Operation, Outcome, Ownership, Store, Subject, Topic},
    target::{Message, Target},
};
use anyhow::Result;
use chrono::Utc;
use std::{sync::Arc, time::Duration};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;

const AFTER_STORE_ERROR: Duration = Duration::from_secs(1);

/// Calls that a sender has made an attempt at.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub succeeded: usize,
    pub failed: usize,
}

pub struct Sender {
    store: Store,
    endpoint: Arc<Endpoint>,
    target: Arc<dyn Target>,
    queue: Queue,
    journal: Journal,
    plan: Plan,
    streak: Streak,
    in_flight: JoinSet<(Vec<Outcome>, Reason)>,
    /// When the rate limit allows the next request.
    next_start: Instant,
    totals: Totals,
    /// No request starts once these calls have started.
    until: Option<Vec<i64>>,
    stop: CancellationToken,
    _ownership: Ownership,
}

impl Sender {
    /// Sends what is due now, until it is done, the calls in `until` have gone, or `stop` is cancelled.
    pub async fn drain(
        config: Arc<Config>,
        store: Store,
        endpoint: Arc<Endpoint>,
        target: Arc<dyn Target>,
        ownership: Ownership,
        stop: CancellationToken,
        until: Option<Vec<i64>>,
    ) -> Result<Totals> {
        let impatient = CancellationToken::new();
        impatient.cancel();
        let queue = Queue::new(config, store.clone(), endpoint.clone(), target.clone(), Some(Utc::now()));
        let journal = Journal::start(store.clone(), &endpoint, impatient);
        let mut sender = Self::new(store, endpoint, target, (queue, journal), ownership, stop).await?;
        sender.until = until;
        while !sender.stop.is_cancelled() {
            if sender.start_requests().await? && sender.in_flight.is_empty() {
                break;
            }
            sender.wait(std::future::pending()).await?;
        }
        sender.finish().await
    }

    /// Sends calls as they come, until `stop` is cancelled. It then waits for the store to take its outcomes, since the
    /// next sender would repeat their requests, unless `exit` is cancelled too.
    pub async fn serve(
        config: Arc<Config>,
        store: Store,
        endpoint: Arc<Endpoint>,
        target: Arc<dyn Target>,
        ownership: Ownership,
        stop: CancellationToken,
        exit: CancellationToken,
    ) -> Result<Totals> {
        let queue = Queue::new(config, store.clone(), endpoint.clone(), target.clone(), None);
        let journal = Journal::start(store.clone(), &endpoint, exit);
        let (mut calls, mut requests) =
            (store.bell(Topic::Queue(endpoint.name().to_owned())), store.bell(Topic::Requests));
        let mut sender = Self::new(store, endpoint, target, (queue, journal), ownership, stop).await?;
        let (mut asked, mut may_be_asked, mut complaint) = (Vec::new(), true, Complaint::default());
        while !sender.stop.is_cancelled() {
            let step = async {
                if std::mem::take(&mut may_be_asked) {
                    asked = sender.send_requests().await?;
                }
                if sender.start_requests().await? && sender.in_flight.is_empty() && !asked.is_empty() {
                    sender.journal.flush().await?;
                    sender.store.answer(&std::mem::take(&mut asked), None).await?;
                }
                let news = async {
                    tokio::select! {
                        () = calls.rung() => {}
                        () = requests.rung() => may_be_asked = true,
                    }
                };
                sender.wait(news).await
            };
            if let Err(error) = step.await {
                complaint.log(sender.endpoint.name(), &error);
                may_be_asked = true;
                sender.queue.start_over();
                sender.stop.run_until_cancelled(sleep(AFTER_STORE_ERROR)).await;
            }
        }
        sender.finish().await
    }

    async fn new(
        store: Store,
        endpoint: Arc<Endpoint>,
        target: Arc<dyn Target>,
        (queue, journal): (Queue, Journal),
        _ownership: Ownership,
        stop: CancellationToken,
    ) -> Result<Self> {
        store.keep_planned_batches(endpoint.name()).await?;
        let keeps_batches = members::stay_together(&endpoint, &*target);
        store.adapt_queue(endpoint.name(), endpoint.policy.order, keeps_batches).await?;
        let (streak, in_flight, totals) = (store.streak(endpoint.name()).await?, JoinSet::new(), Totals::default());
        Ok(Self {
            store,
            endpoint,
            target,
            queue,
            journal,
            plan: Plan::default(),
            streak,
            in_flight,
            next_start: Instant::now(),
            totals,
            until: None,
            stop,
            _ownership,
        })
    }

    /// The `send` commands that wait for this sender.
    async fn send_requests(&self) -> Result<Vec<i64>> {
        let subject = Subject::Endpoint(self.endpoint.name().to_owned()).to_string();
        let requests = self.store.open_requests().await?.into_iter();
        Ok(requests
            .filter(|request| request.subject == subject && request.operation == Operation::Send)
            .map(|request| request.id)
            .collect())
    }

    /// Starts as many requests as may be in flight. True if that left no call ready.
    async fn start_requests(&mut self) -> Result<bool> {
        while self.in_flight.len() < self.endpoint.concurrency {
            if self.until.as_ref().is_some_and(Vec::is_empty) {
                return Ok(true);
            }
            self.journal.make_room(self.in_flight.len()).await?;
            if self.is_rate_limited() && self.next_start < Instant::now() + FRESHNESS {
                sleep_until(self.next_start).await;
            }
            let Some(unit) = self.queue.next(&mut self.journal).await? else { return Ok(true) };
            if self.is_rate_limited() {
                // These calls may have been cancelled by the time that they can go.
                self.queue.start_over();
                break;
            }
            self.start(unit).await?;
        }
        Ok(false)
    }

    fn is_rate_limited(&self) -> bool {
        !self.endpoint.spacing.is_zero() && Instant::now() < self.next_start
    }

    async fn start(&mut self, Unit { mut calls, reason }: Unit) -> Result<()> {
        self.store.complete(&mut calls).await?;
        let batch_id = members::stay_together(&self.endpoint, &*self.target).then(|| model::batch_id(&calls));
        if let Some(id) = batch_id {
            if self.target.knows_repeated_calls() {
                // Such batches are large, so their outcomes are not left to pile up.
                self.journal.flush().await?;
            } else if let Some(batches) = self.plan.start(id, &calls, || self.queue.upcoming()) {
                self.journal.write(Entry::Plan(batches));
                self.journal.flush().await?;
            }
        }
        if !self.queue.still_stands().await? {
            batch_id.into_iter().for_each(|id| self.plan.end(id));
            return Ok(());
        }
        self.store.check_lease()?;
        let id = batch_id.map_or_else(|| calls[0].webhook_id.clone(), model::batch_name);
        self.queue.started(&calls);
        if let Some(until) = &mut self.until {
            until.retain(|&id| calls.iter().all(|call| call.id != id));
        }
        let (target, began) = (self.target.clone(), Instant::now());
        self.next_start = began + self.endpoint.spacing;
        self.in_flight.spawn(async move {
            let at = Utc::now();
            if let Some(broker) = target.as_broker() {
                let replies = broker.publish(&calls).await;
                return (members::outcomes(calls, replies, at, began.elapsed()), reason);
            }
            let reply = target.send(Message { id: &id, calls: &calls }).await;
            calls.iter_mut().for_each(|call| call.body = String::new());
            let duration = began.elapsed();
            (vec![Outcome { standing: calls[0].standing, calls, batch_id, at, duration, reply }], reason)
        });
        Ok(())
    }

    fn mark_batch(&mut self, calls: &[Queued]) {
        let (id, calls) = plan::batch_of(calls);
        self.journal.write(Entry::Batch { id, calls });
    }

    /// Waits for a reply, or for anything else that may let a request start.
    async fn wait(&mut self, news: impl Future<Output = ()>) -> Result<()> {
        let wake_at = if self.is_rate_limited() { self.next_start } else { Instant::now() + self.queue.idle_for() };
        let has_room = self.in_flight.len() < self.endpoint.concurrency;
        tokio::select! {
            biased;
            () = news => self.queue.look_again(),
            Some(done) = self.in_flight.join_next() => self.conclude_all(done?).await?,
            () = sleep_until(wake_at), if has_room => self.queue.look_again(),
            () = self.stop.cancelled(), if has_room => {}
        }
        Ok(())
    }

    /// Waits for the requests in flight and for their outcomes, so that a restart repeats none.
    async fn finish(mut self) -> Result<Totals> {
        while let Some(done) = self.in_flight.join_next().await {
            self.conclude_all(done?).await?;
        }
        if !self.plan.is_empty() {
            self.journal.write(Entry::Plan(Batches::new()));
        }
        self.journal.flush().await.map(|()| self.totals)
    }

    async fn conclude_all(&mut self, (mut outcomes, reason): (Vec<Outcome>, Reason)) -> Result<()> {
        if outcomes.len() > 1 {
            let held = members::take_held(&mut outcomes, &self.endpoint.policy);
            self.queue.put_back(&held);
        }
        for outcome in outcomes {
            self.conclude(outcome, reason).await?;
        }
        Ok(())
    }

    async fn conclude(&mut self, mut outcome: Outcome, reason: Reason) -> Result<()> {
        let (before, code) = (outcome.standing, outcome.reply.code);
        let scheduled = self.endpoint.policy.after(before, &outcome.reply, self.streak, Utc::now());
        let splits = reason == Reason::Regular
            && outcome.calls.len() > 1
            && self.endpoint.policy.should_split(before, scheduled, &outcome.reply, self.streak);
        if !splits {
            outcome.standing = reason.standing_after(before, scheduled, code);
        }
        if let Some(id) = outcome.batch_id {
            self.plan.end(id);
            if !code.is_success() {
                // Its members wait, and are tried again, together.
                self.mark_batch(&outcome.calls);
            }
        }
        if splits {
            // The other half is then a batch that has lost members, and gets its own id when its turn comes.
            self.mark_batch(&outcome.calls[..outcome.calls.len() / 2]);
        }
        if reason == Reason::Probe {
            let hold = if code.is_success() { Hold::Record } else { Hold::Endpoint };
            // The outcome must not be lost over a failed read, and an early retry does no harm.
            let due =
                (code.is_success() && self.queue.is_held_by_a_batch().await.unwrap_or(true)).then(|| self.queue.now());
            self.journal.write(Entry::Probed { hold, due });
        }
        let streak = self.streak.after(code);
        if std::mem::replace(&mut self.streak, streak) != streak {
            self.journal.write(Entry::Streak(streak));
        }

        let after = outcome.standing;
        self.queue.ended(&outcome.calls);
        if after.status == Status::FailRetry {
            self.queue.hold(&outcome.calls);
        }
        if !splits {
            self.log(&outcome);
        }
        self.journal.write(Entry::Outcome(outcome));
        let lifts_a_hold = before.status == Status::FailRetry && after.status != Status::FailRetry;
        if lifts_a_hold || splits || reason == Reason::Probe {
            self.queue.start_over();
        } else if after.status != Status::FailRetry {
            return Ok(());
        }
        // What may go next has changed, and the store is asked for that.
        self.queue.look_again();
        self.journal.flush().await
    }

    fn log(&mut self, Outcome { calls, reply, standing, .. }: &Outcome) {
        let (endpoint, first) = (self.endpoint.name(), &calls[0]);
        let (call, record, batch) = (first.id, &first.record_id, Some(calls.len()).filter(|&size| size > 1));
        if reply.code.is_success() {
            self.totals.succeeded += calls.len();
            tracing::debug!(endpoint, call, record, batch, "sent");
        } else {
            self.totals.failed += calls.len();
            let (status, next_call_at) = (standing.status.as_str(), standing.next_call_at.map(time::format));
            tracing::warn!(
                endpoint,
                call,
                record,
                batch,
                status,
                next_call_at,
                error = reply.summary(),
                "a call failed"
            );
        }
    }
}
