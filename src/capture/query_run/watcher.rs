//! One query run, while this process owns it.

use super::{
    Shared,
    backfill::Pages,
    job::{Done, Ended, Job, Task},
    quick_scan::QuickScans,
    sweep::Swept,
    view::View,
};
use crate::{
    capture::{Intake, ledger::Ledger},
    config::{Config, ConfigError, QueryRun},
    render::Reads,
    source::{Layout, Snapshot},
    store::{Complaint, Operation, Ownership, Store},
};
use anyhow::{Result, ensure};
use std::{
    fmt,
    sync::Arc,
    time::{Duration, Instant},
};

/// A job that fails is tried again within this time, however long it took.
const LONGEST_REST_AFTER_FAILURE: Duration = Duration::from_secs(60);

pub struct Watcher {
    pub run: Arc<QueryRun>,
    pub(super) shared: Arc<Shared>,
    pub ledger: Ledger,
    pub quick_scans: QuickScans,
    pub pages: Pages,
    pub job: Option<Job>,
    pub job_cost: Duration,
    pub swept: Option<Swept>,
    pub asks: Asks,
    /// Its last failure took long, so it would hold up the others in a round.
    pub is_slow: bool,
    reads: Reads,
    layout: Option<Arc<Layout>>,
    /// When the snapshot began in which the layout was last checked.
    checked_in: Option<Instant>,
    next_job: Instant,
    pub scan_problem: Option<Problem>,
    job_problem: Option<Problem>,
    complaint: Complaint,
    _ownership: Ownership,
}

/// Commands that wait for a sweep, by their requests. One that runs in this process has none.
#[derive(Default)]
pub struct Asks {
    pub for_next_job: Option<Vec<i64>>,
    pub for_this_job: Option<Vec<i64>>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    pub is_in_config: bool,
}

/// Ends a scan whose table has been altered. It is no failure: the next round adapts.
#[derive(Debug)]
struct Altered;

impl fmt::Display for Altered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        "the table's columns have changed".fmt(f)
    }
}

impl Watcher {
    pub(super) async fn new(
        config: &Config,
        run: Arc<QueryRun>,
        shared: Arc<Shared>,
        store: Store,
        ownership: Ownership,
    ) -> Result<Self> {
        let intake = Intake::new(config, run.name());
        Ok(Self {
            reads: intake.reads(),
            ledger: Ledger::load(store, run.name(), intake, run.depth).await?,
            run,
            shared,
            quick_scans: QuickScans::default(),
            pages: Pages::default(),
            job: None,
            job_cost: Duration::ZERO,
            swept: None,
            asks: Asks::default(),
            is_slow: false,
            layout: None,
            checked_in: None,
            next_job: Instant::now(),
            scan_problem: None,
            job_problem: None,
            complaint: Complaint::default(),
            _ownership: ownership,
        })
    }

    /// Does what a command asks, up to the poll that some of them end with. `request` is answered in the end.
    pub async fn perform(&mut self, operation: &Operation, request: Option<i64>) -> Result<()> {
        match operation {
            Operation::Reset => {
                (self.job, self.job_problem, self.ledger.state.progress) = (None, None, None);
                let waiting = self.asks.for_this_job.take().unwrap_or_default();
                self.asks.for_next_job.get_or_insert_default().extend(waiting);
            }
            Operation::Confirm => {
                self.ledger.confirm()?;
                self.next_job = Instant::now();
            }
            Operation::Backfill { webhook } => self.add_backfill(webhook)?,
            Operation::Poll | Operation::Send => {}
        }
        if *operation != Operation::Poll {
            self.ledger.touch();
            Ledger::release(&mut [&mut self.ledger]).await?;
        }
        if matches!(operation, Operation::Poll | Operation::Reset) {
            self.asks.for_next_job.get_or_insert_default().extend(request);
            return Ok(());
        }
        self.ledger.store.answer(request.as_slice(), None).await
    }

    pub fn is_asked(&self) -> bool {
        self.asks.for_next_job.is_some() || self.asks.for_this_job.is_some()
    }

    /// Whether it has not read its table yet, and has no work but that of its schedule.
    pub fn is_idle(&self) -> bool {
        let has_work = self.ledger.state.progress.as_ref().is_none_or(|progress| !progress.backfills.is_empty());
        self.layout.is_none() && !has_work && !self.is_asked()
    }

    pub fn layout(&self) -> Arc<Layout> {
        self.layout.clone().expect("the table is described before it is read")
    }

    /// Whether the stored IDs were made from the table as it is now.
    pub fn is_current(&self) -> bool {
        let known = self.layout.as_ref().zip(self.ledger.state.progress.as_ref());
        known.is_some_and(|(layout, progress)| layout.reader.shape == progress.shape)
    }

    pub async fn describe(&mut self, snapshot: &mut Snapshot<'_>) -> Result<()> {
        if self.checked_in != Some(snapshot.began) {
            let zone = self.shared.source.settings.timezone;
            let layout = Layout::of(snapshot, &self.run, &self.reads, zone, self.layout.as_ref()).await?;
            let fields: Vec<_> = layout.reader.shape.fields().collect();
            self.ledger.intake.webhooks.iter().try_for_each(|webhook| webhook.check_fields(&fields))?;
            (self.layout, self.checked_in) = (Some(layout), Some(snapshot.began));
        }
        Ok(())
    }

    /// A snapshot in which rows can be compared with the stored IDs.
    pub async fn enter<'v, 'a>(&mut self, view: &'v mut View<'a>) -> Result<&'v mut Snapshot<'a>> {
        let snapshot = view.snapshot().await?;
        self.describe(snapshot).await?;
        ensure!(self.is_current(), Altered);
        Ok(snapshot)
    }

    pub async fn commit_if_large(&mut self, view: &mut View<'_>) -> Result<()> {
        if self.ledger.has_a_piece() {
            view.close().await;
            self.ledger.commit_piece().await?;
        }
        Ok(())
    }

    pub fn wants_a_job(&self, on_tick: bool) -> bool {
        let is_rested = self.next_job <= Instant::now();
        let must_adapt = !self.is_current() && self.job_problem.is_none();
        self.job.is_none() && (self.asks.for_next_job.is_some() || must_adapt || (on_tick && is_rested))
    }

    pub fn start_job(&mut self) {
        let task = Task {
            shared: self.shared.clone(),
            store: self.ledger.store.clone(),
            run: self.run.clone(),
            layout: self.layout(),
            generation: self.ledger.generation(),
            cost: Duration::ZERO,
        };
        self.job = Some(Job::start(task, self.ledger.state.progress.clone()));
        if let Some(asks) = self.asks.for_next_job.take() {
            self.asks.for_this_job.get_or_insert_default().extend(asks);
        }
    }

    /// Takes over the result of the job, and starts the sweep that follows a conversion.
    pub async fn end_job(&mut self, Ended { result, cost, at }: Ended) -> Result<()> {
        // The next sweep reads row versions where a baseline read rows, which costs about an eighth.
        let has_versions = matches!(&result, Ok(Done::Baseline(progress)) if progress.horizon.is_some());
        let rest = self.shared.sweeps.rest(&self.run, if has_versions { cost / 8 } else { cost });
        (self.job, self.job_cost, self.job_problem, self.next_job) = (None, cost, None, at + rest);
        let (progress, was_conversion) = match result {
            Ok(Done::Baseline(progress)) => (progress, false),
            Ok(Done::Conversion(progress)) => (progress, true),
            Ok(Done::Sweep(swept)) => {
                self.swept = Some(swept);
                return Ok(());
            }
            Err(error) => {
                self.next_job = at + rest.min(LONGEST_REST_AFTER_FAILURE);
                self.job_problem = Some(Problem::new(&error));
                return Ok(());
            }
        };
        let (rows, before) = (progress.rows, self.ledger.state.progress.replace(progress));
        if let Some(before) = before {
            // Commands may have changed these meanwhile.
            let progress = self.ledger.progress_mut();
            (progress.confirmed, progress.backfills) = (before.confirmed, before.backfills);
        }
        self.ledger.touch();
        Ledger::release(&mut [&mut self.ledger]).await?;
        self.ledger.store.keep_only(&self.ledger.generation()).await?;
        if was_conversion {
            tracing::info!(query_run = self.run.name(), rows, "adapted to its new columns or filter");
            self.start_job();
        } else {
            tracing::info!(query_run = self.run.name(), rows, "took its baseline; changes from now on make calls");
        }
        Ok(())
    }

    /// Drops what the scan has not committed, so that the next one finds it again.
    pub async fn fail(&mut self, error: anyhow::Error) {
        self.ledger.roll_back();
        self.swept = None;
        if error.is::<Altered>() {
            self.job.take_if(|job| job.is_sweep);
            self.job_problem = None;
            if let Some(asks) = self.asks.for_this_job.take() {
                self.asks.for_next_job.get_or_insert_default().extend(asks);
            }
        } else {
            self.scan_problem = Some(Problem::new(&Layout::explain(&self.shared.source, error).await));
        }
    }

    pub fn failure(&self) -> Option<&Problem> {
        self.scan_problem.as_ref().or(self.job_problem.as_ref())
    }

    /// Why a poll of it does not count as a success.
    pub fn problem(&self) -> Option<Problem> {
        self.failure().cloned().or_else(|| {
            let progress = self.ledger.state.progress.as_ref()?;
            Some(Problem { message: progress.hold_message(self.run.name())?, is_in_config: false })
        })
    }

    /// Reports its problem, and answers the commands whose sweep is over.
    pub async fn conclude(&mut self) {
        let (message, store) = (self.problem().map(|problem| problem.message), self.ledger.store.clone());
        let news = self.complaint.renew(&store, self.run.name(), message.as_deref()).await;
        // A command that runs in this process ends with the message.
        if let Some(message) = news.filter(|_| self.shared.is_daemon) {
            tracing::error!("{}: {message}", self.run.name());
        }
        let mut over = self.asks.for_this_job.take_if(|_| self.job.is_none()).unwrap_or_default();
        over.extend(self.asks.for_next_job.take_if(|_| self.scan_problem.is_some()).unwrap_or_default());
        if let Err(error) = store.answer(&over, message.as_deref()).await {
            tracing::error!("{}: {error:#}", self.run.name());
            self.asks.for_this_job.get_or_insert_default().extend(over);
        }
    }
}

impl Problem {
    pub fn new(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<ConfigError>() {
            Some(error) => Self { message: error.to_string(), is_in_config: true },
            None => Self { message: format!("{error:#}"), is_in_config: false },
        }
    }
}
