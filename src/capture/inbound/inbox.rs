//! Commits requests in groups: all that arrive during one commit share the next.

use super::{Hook, Rejection, hook::Accepted, listing::Listing, records::Record};
use crate::{
    model::{JsonRecord, Position, Time, time},
    store::{Delivery, NewCalls, Store, Transaction},
};
use anyhow::Result;
use chrono::Utc;
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc, oneshot},
    time::{timeout, timeout_at},
};

const WAITING: usize = 1_024;
/// A group takes no more requests once it has this many records.
const GROUP_RECORDS: usize = 2_000;
/// Calls go into the transaction in pieces of about this many bytes.
const PIECE: usize = 1 << 20;
/// How long the answer to a rejected request waits for its entry in the list of deliveries.
const REJECTION_WAITS: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Inbox(mpsc::Sender<Job>);

struct Job {
    delivery: Delivery,
    work: Option<(Arc<Hook>, Accepted)>,
    committed: oneshot::Sender<Delivery>,
    /// Its share of the memory for bodies, which it holds even if its sender hangs up.
    _memory: Option<OwnedSemaphorePermit>,
}

struct Committer {
    store: Store,
    /// The latest request timestamp so far. Calls keep their order if the clock goes back.
    latest: Time,
    listing: Listing,
}

impl Inbox {
    /// It works until its last clone is dropped.
    pub fn start(store: Store) -> Self {
        let (jobs, waiting) = mpsc::channel(WAITING);
        tokio::spawn(Committer { store, latest: Time::UNIX_EPOCH, listing: Listing::new() }.run(waiting));
        Self(jobs)
    }

    /// Returns once the request's calls would survive a power loss, with the counts filled in.
    pub async fn store(
        &self,
        hook: Arc<Hook>,
        accepted: Accepted,
        delivery: Delivery,
        memory: Option<OwnedSemaphorePermit>,
    ) -> Result<Delivery, Rejection> {
        let stored = self.submit(delivery, Some((hook, accepted)), memory).await;
        stored.ok_or_else(|| Rejection::busy("the request could not be stored; send it again"))
    }

    pub async fn note(&self, delivery: Delivery, rejection: &Rejection) {
        let delivery =
            Delivery { status: rejection.status.as_u16(), reason: Some(rejection.reason.clone()), ..delivery };
        let _ = timeout(REJECTION_WAITS, self.submit(delivery, None, None)).await;
    }

    async fn submit(
        &self,
        delivery: Delivery,
        work: Option<(Arc<Hook>, Accepted)>,
        _memory: Option<OwnedSemaphorePermit>,
    ) -> Option<Delivery> {
        let (committed, answer) = oneshot::channel();
        self.0.send(Job { delivery, work, committed, _memory }).await.ok()?;
        answer.await.ok()
    }
}

impl Committer {
    async fn run(mut self, mut waiting: mpsc::Receiver<Job>) {
        let mut is_failing = false;
        while let Some(mut group) = self.next(&mut waiting).await {
            match self.commit(&mut group, &mut waiting).await {
                Ok(()) => {
                    is_failing = false;
                    group.into_iter().for_each(|job| _ = job.committed.send(job.delivery));
                }
                Err(error) => {
                    self.listing = Listing::new();
                    if !std::mem::replace(&mut is_failing, true) {
                        tracing::error!("inbound requests are answered with 503, because {error:#}");
                    }
                }
            }
        }
    }

    /// The start of a group, which is empty if only the listing has something to write.
    async fn next(&self, waiting: &mut mpsc::Receiver<Job>) -> Option<Vec<Job>> {
        let first = match self.listing.due() {
            Some(due) => timeout_at(due, waiting.recv()).await,
            None => Ok(waiting.recv().await),
        };
        first.map_or(Some(Vec::new()), |job| job.map(|job| vec![job]))
    }

    async fn commit(&mut self, group: &mut Vec<Job>, waiting: &mut mpsc::Receiver<Job>) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        // Whatever came while the store was busy joins in.
        let mut records = group.first().map_or(0, |job| job.delivery.records);
        while records < GROUP_RECORDS
            && let Ok(job) = waiting.try_recv()
        {
            records += job.delivery.records.max(1);
            group.push(job);
        }
        self.advance(&mut transaction, group).await?;
        let (at, mut by_hook) = (time::format(self.latest), BTreeMap::<_, Vec<_>>::new());
        for (index, Job { delivery, work, .. }) in group.iter_mut().enumerate() {
            delivery.at.clone_from(&at);
            if let Some((hook, accepted)) = work {
                by_hook.entry(hook.settings.name()).or_default().push(Arrival { index, hook, accepted, delivery });
            }
        }
        let mut calls = NewCalls::default();
        for (hook, arrivals) in by_hook {
            self.add_calls(&mut transaction, hook, arrivals, &mut calls).await?;
        }
        transaction.add_calls(calls).await?;
        self.listing.add(&mut transaction, group.iter().map(|job| job.delivery.clone())).await?;
        transaction.commit().await
    }

    /// Goes past every waiting call of the group's hooks, which a node with another clock may have written.
    async fn advance(&mut self, transaction: &mut Transaction, group: &[Job]) -> Result<()> {
        let webhooks = group.iter().flat_map(|job| &job.work).flat_map(|(hook, _)| &hook.intake.webhooks);
        let routes: BTreeSet<_> = webhooks.map(|webhook| (&webhook.from, &webhook.endpoint)).collect();
        let now = Utc::now();
        for (hook, endpoint) in routes {
            self.latest = self.latest.max(transaction.latest_ahead(hook, endpoint, now).await?.unwrap_or_default());
        }
        self.latest = now.max(self.latest + Duration::from_micros(1));
        Ok(())
    }

    /// Drops the requests that have been seen before, and then the records.
    async fn add_calls(
        &self,
        transaction: &mut Transaction,
        hook: &str,
        mut arrivals: Vec<Arrival<'_>>,
        calls: &mut NewCalls,
    ) -> Result<()> {
        arrivals.iter_mut().for_each(|arrival| arrival.delivery.duplicates = arrival.delivery.records);
        if arrivals.iter().any(|arrival| arrival.hook.signs_only_body()) {
            let keys: Vec<_> = arrivals.iter().map(|arrival| arrival.accepted.content_key.as_ref()).collect();
            let mut are_repeats = transaction.find_consecutive_repeats(hook, &keys).await?.into_iter();
            arrivals.retain(|_| are_repeats.next() == Some(false));
        }
        let keys: Vec<_> = arrivals.iter().map(|arrival| arrival.accepted.key.clone()).collect();
        let mut are_new = transaction.are_new(hook, &keys).await?.into_iter();
        arrivals.retain(|_| are_new.next() == Some(true));

        let mut records: Vec<_> = arrivals.iter().map(Arrival::records).collect();
        let keys: Vec<_> = records.iter_mut().flatten().map(|record| record.key.take()).collect();
        let mut are_new = transaction.are_new(hook, &keys).await?.into_iter();
        for (Arrival { index, hook, accepted, delivery }, records) in arrivals.into_iter().zip(records) {
            for (number, record) in records.into_iter().enumerate() {
                if are_new.next() != Some(true) {
                    continue;
                }
                // Ids that count up keep the store's index of them compact.
                let made_up = || format!("\"{:x}-{index}-{number}\"", self.latest.timestamp_micros());
                let record = JsonRecord {
                    action: record.action,
                    id: &record.id.map_or_else(made_up, str::to_owned),
                    position: Position::at(self.latest),
                    json: record.json,
                    before: None,
                    headers: Some(&accepted.headers),
                };
                let before = calls.len();
                hook.intake.accept_record(&record, calls);
                delivery.calls += calls.len() - before;
                delivery.duplicates -= 1;
                if calls.size() > PIECE {
                    transaction.add_calls(std::mem::take(calls)).await?;
                }
            }
        }
        Ok(())
    }
}

/// An accepted request within its group.
struct Arrival<'a> {
    index: usize,
    hook: &'a Hook,
    accepted: &'a Accepted,
    delivery: &'a mut Delivery,
}

impl<'a> Arrival<'a> {
    fn records(&self) -> Vec<Record<'a>> {
        Record::all(&self.hook.settings, &self.accepted.body, &self.accepted.headers)
    }
}
