//! Commits outcomes behind the sender, in groups.

use crate::{
    config::Endpoint,
    model::{Hold, Time, retry::Streak},
    store::{Batches, Outcome, Store},
};
use anyhow::{Result, anyhow};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use tokio::sync::{Notify, mpsc, watch};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

/// A crash repeats at most this many requests, those in flight included, unless `concurrency` is higher.
const MOST_BEHIND: usize = 100;
/// A commit costs as much as several fast requests, so after each, outcomes gather for this time or this many calls.
const GATHER: Duration = Duration::from_millis(10);
const GATHERED_CALLS: usize = 60;
const RETRY: Duration = Duration::from_secs(1);

pub enum Entry {
    Outcome(Outcome),
    Streak(Streak),
    Plan(Batches),
    Batch { id: i64, calls: Vec<i64> },
    Probed { hold: Hold, due: Option<Time> },
}

pub struct Journal {
    entries: mpsc::UnboundedSender<Entry>,
    /// The limit on requests that are in flight or have an uncommitted outcome. It is at least `concurrency`.
    max_unrecorded: usize,
    written: u64,
    gathered_calls: usize,
    /// How many entries are committed, or why no more will be.
    committed: watch::Receiver<Result<u64, String>>,
    hurry: Arc<Notify>,
    /// Each outcome that may not be committed yet, by its number and with its calls.
    behind: VecDeque<(u64, Vec<i64>)>,
    _writer: AbortOnDropHandle<()>,
}

struct Writer {
    store: Store,
    endpoint: String,
    give_up: CancellationToken,
    hurry: Arc<Notify>,
}

impl Journal {
    /// A commit that fails is tried again until `give_up` is cancelled. To drop it would repeat its requests.
    pub fn start(store: Store, endpoint: &Endpoint, give_up: CancellationToken) -> Self {
        let (entries, inbox) = mpsc::unbounded_channel();
        let (progress, committed) = watch::channel(Ok(0));
        let hurry = Arc::new(Notify::new());
        let writer = Writer { store, endpoint: endpoint.name().to_owned(), give_up, hurry: hurry.clone() };
        let _writer = AbortOnDropHandle::new(tokio::spawn(writer.run(inbox, progress)));
        Self {
            entries,
            max_unrecorded: MOST_BEHIND.max(endpoint.concurrency),
            written: 0,
            gathered_calls: 0,
            committed,
            hurry,
            behind: VecDeque::new(),
            _writer,
        }
    }

    pub fn write(&mut self, entry: Entry) {
        self.written += 1;
        if let Entry::Outcome(outcome) = &entry {
            self.behind.push_back((self.written, outcome.calls.iter().map(|call| call.id).collect()));
            self.gathered_calls += outcome.calls.len();
        }
        // If the writer has given up, the next wait says why.
        let _ = self.entries.send(entry);
        if self.gathered_calls >= GATHERED_CALLS {
            self.gathered_calls = 0;
            self.hurry.notify_one();
        }
    }

    /// The calls that the store may still show as they were before their attempt.
    pub fn unrecorded(&mut self) -> impl Iterator<Item = i64> {
        self.forget_committed();
        self.behind.iter().flat_map(|(_, calls)| calls).copied()
    }

    /// Waits until another request may start beside the `in_flight_count` others.
    pub async fn make_room(&mut self, in_flight_count: usize) -> Result<()> {
        self.forget_committed();
        match self.behind.len().checked_sub(self.max_unrecorded - in_flight_count) {
            Some(excess) => self.wait_for(self.behind[excess].0).await,
            None => Ok(()),
        }
    }

    pub async fn flush(&mut self) -> Result<()> {
        self.wait_for(self.written).await
    }

    async fn wait_for(&mut self, number: u64) -> Result<()> {
        let is_over = |committed: &Result<u64, String>| !matches!(committed, Ok(committed) if *committed < number);
        if !is_over(&self.committed.borrow()) {
            self.hurry.notify_one();
        }
        self.committed.wait_for(is_over).await?.clone().map(drop).map_err(|error| anyhow!(error))
    }

    fn forget_committed(&mut self) {
        let committed = *self.committed.borrow().as_ref().unwrap_or(&0);
        while self.behind.pop_front_if(|(number, _)| *number <= committed).is_some() {}
    }
}

impl Writer {
    async fn run(self, mut inbox: mpsc::UnboundedReceiver<Entry>, progress: watch::Sender<Result<u64, String>>) {
        let (mut entries, mut committed) = (Vec::new(), 0);
        while inbox.recv_many(&mut entries, usize::MAX).await > 0 {
            let gathered = tokio::time::sleep(GATHER);
            if let Err(error) = self.insist(&entries).await {
                return drop(progress.send_replace(Err(format!("{error:#}"))));
            }
            committed += entries.len() as u64;
            let _ = progress.send_replace(Ok(committed));
            entries.clear();
            tokio::select! {
                () = gathered => {}
                () = self.hurry.notified() => {}
            }
        }
    }

    async fn insist(&self, entries: &[Entry]) -> Result<()> {
        let mut reported = false;
        while let Err(error) = self.commit(entries).await {
            if self.give_up.is_cancelled() {
                return Err(error);
            }
            if !std::mem::replace(&mut reported, true) {
                tracing::error!("{}: sending waits, because {error:#}", self.endpoint);
            }
            self.give_up.run_until_cancelled(tokio::time::sleep(RETRY)).await;
        }
        Ok(())
    }

    async fn commit(&self, entries: &[Entry]) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        let (mut outcomes, mut streak) = (Vec::new(), None);
        for entry in entries {
            match entry {
                Entry::Outcome(outcome) => outcomes.push(outcome),
                Entry::Streak(latest) => streak = Some(*latest),
                Entry::Plan(batches) => transaction.save_plan(&self.endpoint, batches).await?,
                Entry::Batch { id, calls } => transaction.mark_batch(*id, calls).await?,
                Entry::Probed { hold, due } => transaction.probed(&self.endpoint, *hold, *due).await?,
            }
        }
        transaction.add_outcomes(&self.endpoint, &outcomes).await?;
        if let Some(streak) = streak {
            transaction.save_streak(&self.endpoint, streak).await?;
        }
        transaction.commit().await
    }
}
