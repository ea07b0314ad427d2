//! One pull: its schedule in the daemon, and what commands ask of it.

use super::{
    api::Api,
    identity,
    run::{Run, pull_progress},
};
use crate::{
    capture::{Intake, Problem, ledger::Ledger},
    config::{self, Config, ConfigError, Pull},
    model::{Phase, Progress, PullProgress, Shape, Time},
    store::{Complaint, Operation, Ownership, Store, Subject, Topic},
};
use anyhow::{Context, Result, ensure};
use chrono::Utc;
use chrono_tz::Tz;
use std::{
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::time::{Instant, sleep, sleep_until};

const OWNER_CHECK: Duration = Duration::from_millis(100);
const AFTER_STORE_FAILURE: Duration = Duration::from_secs(2);

/// The tick of a pull's last scheduled run, by both clocks. Each config's puller hands it on to the next.
pub type LastTick = Arc<Mutex<Option<(Instant, Time)>>>;

pub struct Puller {
    pull: Arc<Pull>,
    intake: Intake,
    store: Store,
    store_settings: config::Store,
    /// `None` until its secrets could be read.
    api: Option<Api>,
    complaint: Complaint,
}

impl Puller {
    pub fn new(config: &Config, pull: Arc<Pull>, store: Store) -> Self {
        let (intake, store_settings) = (Intake::new(config, pull.name()), config.store.clone());
        Self { pull, intake, store, store_settings, api: None, complaint: Complaint::default() }
    }

    /// Reads the secrets and connects to nothing.
    pub fn check(config: &Config, pull: &Arc<Pull>) -> Result<(), ConfigError> {
        Api::new(pull.clone(), &config.store).map(drop)
    }

    /// Fetches the first page, and counts its records. It stores nothing.
    pub async fn sample(config: &Config, pull: &Arc<Pull>) -> Result<usize> {
        Api::new(pull.clone(), &config.store)?.sample().await
    }

    /// Pulls and query runs share their names, and so their locks.
    pub fn subject(&self) -> Subject {
        Subject::QueryRun(self.pull.name().to_owned())
    }

    /// A command's work, where no daemon owns the pull.
    pub async fn once(mut self, _ownership: Ownership, operation: &Operation) -> Option<Problem> {
        self.perform(Some(operation)).await
    }

    /// Runs until it is dropped.
    pub async fn run(mut self, last_tick: LastTick) {
        let mut complaint = Complaint::default();
        loop {
            if let Err(error) = self.serve(&last_tick).await {
                complaint.log(self.pull.name(), &error);
                sleep(AFTER_STORE_FAILURE).await;
            }
            sleep(OWNER_CHECK).await;
        }
    }

    /// Returns at once if another process owns the pull.
    async fn serve(&mut self, last_tick: &LastTick) -> Result<()> {
        let (subject, mut requests) = (self.subject(), self.store.bell(Topic::Requests));
        let Some(_ownership) = self.store.try_serve(&subject).await? else { return Ok(()) };
        let last = *last_tick.lock().expect("no holder panics");
        let (mut next_run, mut jitter) = last.map_or((Instant::now(), Duration::ZERO), |tick| self.run_after(tick));
        loop {
            if next_run <= Instant::now() {
                // Counted from the tick, so that jitter does not add up.
                let tick = (Instant::now() - jitter, Utc::now() - jitter);
                (next_run, jitter) = self.run_after(tick);
                self.perform(None).await;
                *last_tick.lock().expect("no holder panics") = Some(tick);
            }
            for request in self.store.open_requests().await? {
                if request.subject == subject.to_string() {
                    let problem = self.perform(Some(&request.operation)).await.map(|problem| problem.message);
                    self.store.answer(&[request.id], problem.as_deref()).await?;
                    if request.operation == Operation::Confirm && problem.is_none() {
                        (next_run, jitter) = (Instant::now(), Duration::ZERO);
                    }
                }
            }
            tokio::select! {
                () = requests.rung() => {}
                () = sleep_until(next_run) => {}
            }
        }
    }

    /// When the next run is due, and how much of that is jitter.
    fn run_after(&self, (tick, time): (Instant, Time)) -> (Instant, Duration) {
        let wait = self.pull.schedule.until_next(time).unwrap_or(Duration::from_hours(24));
        let jitter = self.pull.jitter.mul_f64(fastrand::f64());
        (tick + wait + jitter, jitter)
    }

    /// Without an operation it is a run by the schedule.
    async fn perform(&mut self, operation: Option<&Operation>) -> Option<Problem> {
        if operation == Some(&Operation::Confirm) {
            return self.confirm().await.err().map(|error| Problem::new(&error));
        }
        let failure = self.attempt(operation).await.err().map(|error| Problem::new(&error));
        let name = self.pull.name().to_owned();
        let (problem, warning) = match self.save_outcome(failure.as_ref()).await {
            Ok(Some(progress)) => {
                let hold = progress.hold_message(&name).map(|message| Problem { message, is_in_config: false });
                (failure.or(hold), progress.pull.and_then(|own| own.warning()))
            }
            Ok(None) => (failure, None),
            Err(error) => (failure.or(Some(Problem::new(&error))), None),
        };
        let message = problem.as_ref().map(|problem| problem.message.clone()).or(warning);
        if let Some(message) = self.complaint.renew(&self.store, &name, message.as_deref()).await {
            match problem {
                None => tracing::warn!("{name}: {message}"),
                Some(_) if operation.is_none() => tracing::error!("{name}: {message}"),
                // The command ends with the message.
                Some(_) => {}
            }
        }
        problem
    }

    async fn attempt(&mut self, operation: Option<&Operation>) -> Result<()> {
        let backfill = match operation {
            Some(Operation::Backfill { webhook }) => {
                let unknown = || format!("the running daemon does not know the webhook {webhook}; reload it");
                Some(self.intake.only(webhook).with_context(unknown)?)
            }
            _ => None,
        };
        let mut ledger = self.load().await?;
        let not_before = ledger.state.progress.as_ref().and_then(|progress| progress.pull.as_ref()?.not_before);
        self.prepare(&mut ledger, operation == Some(&Operation::Reset)).await?;
        let api = match &mut self.api {
            Some(api) => api,
            none => none.insert(Api::new(self.pull.clone(), &self.store_settings)?),
        };
        api.not_before = not_before;
        Run::new(api, ledger, operation.is_some(), backfill).perform().await
    }

    async fn load(&self) -> Result<Ledger> {
        Ledger::load(self.store.clone(), self.pull.name(), self.intake.clone(), 0).await
    }

    /// Before a first run, gives the pull an empty set of stored IDs, which that run fills like any other.
    async fn prepare(&self, ledger: &mut Ledger, is_reset: bool) -> Result<()> {
        let (name, shape) = (self.pull.name(), self.shape());
        let known = ledger.state.progress.as_ref();
        if !is_reset && known.is_some_and(|progress| progress.pull.is_some() && progress.shape.key == shape.key) {
            ledger.progress_mut().shape = shape;
            return Ok(());
        }
        let phase = match known {
            _ if is_reset => Phase::Reset,
            Some(progress) => progress.pull.as_ref().map_or(Phase::Running, |own| own.phase),
            None => Phase::New,
        };
        ensure!(
            phase != Phase::Running,
            "its `id` has changed; undo that, or run `rowhook reset {name}` to take a new baseline"
        );
        let current = ledger.generation();
        self.store.next_generation(&current).await?.finish().await?;
        let start: Time = self.store.latest_pending(name).await?.unwrap_or_default().max(Utc::now());
        let own = PullProgress { phase, ..PullProgress::default() };
        ledger.state.progress = Some(Progress { pull: Some(own), ..Progress::new(shape, current.number + 1, start) });
        Ledger::release(&mut [&mut *ledger]).await?;
        ledger.touch();
        self.store.keep_only(&ledger.generation()).await
    }

    fn shape(&self) -> Shape {
        let kept = if self.intake.reads().old { vec!["record".to_owned()] } else { Vec::new() };
        let (from, key) = (self.pull.name().to_owned(), identity::key_columns(&self.pull.id));
        Shape { from, key, filter: None, columns: Vec::new(), related: Vec::new(), kept, zone: Tz::UTC }
    }

    async fn confirm(&self) -> Result<()> {
        let mut ledger = self.load().await?;
        ledger.confirm()?;
        Ledger::release(&mut [&mut ledger]).await
    }

    /// Starts from what the store has, so a run that failed leaves only its error and the API's wish for a pause.
    async fn save_outcome(&self, failure: Option<&Problem>) -> Result<Option<Progress>> {
        let mut ledger = self.load().await?;
        let before = ledger.state.clone();
        ledger.state.error = failure.map(|problem| problem.message.clone());
        if let Some((progress, api)) = ledger.state.progress.as_mut().zip(self.api.as_ref()) {
            pull_progress(progress).not_before = api.not_before;
        }
        if ledger.state != before {
            Ledger::release(&mut [&mut ledger]).await?;
        }
        Ok(ledger.state.progress)
    }
}
