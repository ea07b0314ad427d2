//! The tasks that a config calls for.

use super::{alerts, clock::Clock, share::Share};
use crate::{
    capture::{Drain, LastTick, Poller, Puller, TickHistory},
    config::Endpoint,
    deliver::{self, Sender},
    operate::Operator,
    store::{Complaint, Subject},
};
use anyhow::Result;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{sync::watch, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

const OWNER_CHECK: Duration = Duration::from_millis(50);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

pub struct Workers {
    clock: Clock,
    tasks: JoinSet<Result<()>>,
    /// By pull, so that a reload keeps the schedules.
    last_ticks: HashMap<String, LastTick>,
    tick_history: TickHistory,
    share: Share,
    /// Stops the workers of the current config.
    stop: CancellationToken,
    /// Cancelled once no others will follow them.
    exit: CancellationToken,
}

impl Workers {
    pub async fn new() -> Result<Self> {
        Ok(Self {
            clock: Clock::start().await?,
            tasks: JoinSet::new(),
            last_ticks: HashMap::new(),
            tick_history: TickHistory::new(),
            share: Share::new(),
            stop: CancellationToken::new(),
            exit: CancellationToken::new(),
        })
    }

    /// Replaces the workers. Each new one takes over its query run or endpoint once the old one has let go.
    pub fn start(&mut self, operator: &Operator, share: Share) {
        std::mem::take(&mut self.stop).cancel();
        let Operator { config, store } = operator;
        let has = |subject: fn(String) -> Subject, name: &str| share.contains_key(&subject(name.to_owned()));
        for source in config.sources.keys() {
            let group_of = |name: &str| share.get(&Subject::QueryRun(name.to_owned())).copied();
            let poller = Poller::new(config.clone(), store.clone(), source, &self.tick_history, group_of);
            self.spawn_until_stopped(poller.run(self.clock.minutes.clone()));
        }
        for source in config.outbox_sources(&[]).into_iter().filter(|source| has(Subject::Outbox, source)) {
            self.spawn_until_stopped(Drain::new(config.clone(), store.clone(), source).run());
        }
        for alert in config.alerts.values().filter(|alert| has(Subject::Alert, alert.name())) {
            self.spawn_until_stopped(alerts::watch(operator.clone(), alert.clone()));
        }
        for pull in config.pulls.values().filter(|pull| has(Subject::QueryRun, pull.name())) {
            let last_tick = self.last_ticks.entry(pull.name().to_owned()).or_default().clone();
            self.spawn_until_stopped(Puller::new(config, pull.clone(), store.clone()).run(last_tick));
        }
        for endpoint in config.endpoints.values().filter(|endpoint| has(Subject::Endpoint, endpoint.name())) {
            let store = store.clone();
            let sender = send(operator.clone(), endpoint.clone(), self.stop.clone(), self.exit.clone());
            // Requests in flight end with the lease.
            let sender = async move {
                tokio::select! {
                    biased;
                    () = store.lost() => Ok(()),
                    result = sender => result,
                }
            };
            self.tasks.spawn_on(sender, deliver::SENDING.handle());
        }
        self.spawn_until_stopped(clean_up(operator.clone(), self.clock.days.clone()));
        self.share = share;
    }

    pub fn share(&self) -> &Share {
        &self.share
    }

    /// Lets the workers end, and starts no others.
    pub fn dismiss(&self) {
        self.stop.cancel();
    }

    /// For work that is safe to drop at any moment.
    fn spawn_until_stopped(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        let stop = self.stop.clone();
        self.tasks.spawn(async move {
            stop.run_until_cancelled(work).await;
            Ok(())
        });
    }

    /// Returns only if a worker crashes.
    pub async fn failure(&mut self) -> anyhow::Error {
        loop {
            match self.tasks.join_next().await {
                Some(Err(crash)) => return crash.into(),
                Some(Ok(Err(error))) => tracing::error!("{error:#}"),
                Some(Ok(Ok(()))) => {}
                None => std::future::pending().await,
            }
        }
    }

    pub async fn stop(mut self) -> Result<()> {
        self.dismiss();
        self.exit.cancel();
        let mut result = Ok(());
        while let Some(ended) = self.tasks.join_next().await {
            result = result.and(ended.unwrap_or_else(|crash| Err(crash.into())));
        }
        result
    }
}

/// Keeps trying, since a missing secret may appear and a full disk may get room.
async fn send(
    operator: Operator,
    endpoint: Arc<Endpoint>,
    stop: CancellationToken,
    exit: CancellationToken,
) -> Result<()> {
    let store = &operator.store;
    let (subject, mut complaint) = (Subject::Endpoint(endpoint.name().to_owned()), Complaint::default());
    loop {
        let attempt = async {
            while !stop.is_cancelled() {
                match store.try_serve(&subject).await? {
                    Some(ownership) => {
                        let target = operator.open_target(&endpoint).await?;
                        Sender::serve(
                            operator.config.clone(),
                            store.clone(),
                            endpoint.clone(),
                            target,
                            ownership,
                            stop.clone(),
                            exit.clone(),
                        )
                        .await?;
                    }
                    None => sleep(OWNER_CHECK).await,
                }
            }
            anyhow::Ok(())
        };
        match attempt.await {
            Err(error) if !stop.is_cancelled() => complaint.report(store, endpoint.name(), &error).await,
            result => return result,
        }
        if stop.run_until_cancelled(sleep(AFTER_FAILURE)).await.is_none() {
            return Ok(());
        }
    }
}

/// At each start too, or a host that is off at night would never clean up.
async fn clean_up(Operator { config, store }: Operator, mut days: watch::Receiver<()>) {
    loop {
        days.mark_unchanged();
        match deliver::clean_up(&store, &config).await {
            Ok(0) => {}
            Ok(deleted) => tracing::info!(deleted, "cleaned up old Success calls"),
            Err(error) => store.report("cleanup", &format!("{error:#}")).await,
        }
        if days.changed().await.is_err() {
            return;
        }
    }
}
