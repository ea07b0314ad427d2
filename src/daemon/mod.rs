//! The daemon: keeps the workers of the current config running, and talks to systemd.

mod alerts;
mod clock;
mod share;
mod signals;
mod workers;

pub use signals::{exit_on_signal, reload_on_signal, stop_on_signal};

use crate::{
    config::{Config, ConfigError},
    operate::{self, Operator},
    store::{Complaint, Peers, Store},
    web::Listeners,
};
use anyhow::{Result, ensure};
use sd_notify::NotifyState;
use share::Share;
use std::{sync::Arc, time::Duration};
use tokio::signal::unix::Signal;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use workers::Workers;

const REJOIN_EVERY: Duration = Duration::from_millis(500);

struct Daemon {
    operator: Operator,
    listeners: Listeners,
    workers: Workers,
    /// Those that the config came into force with. They are no reason to refuse an edit elsewhere.
    problems: Vec<ConfigError>,
}

/// Runs until `stop` is cancelled. Each of `reloads` reloads the config.
pub async fn run(operator: Operator, stop: CancellationToken, reloads: Signal) -> Result<()> {
    let (problems, workers) = (operate::check(&operator.config), Workers::new().await?);
    let mut daemon = Daemon { operator, listeners: Listeners::default(), workers, problems };
    let peers = daemon.start(daemon.operator.clone()).await?;
    let config = &daemon.operator.config;
    tracing::info!(
        query_runs = config.query_runs.len(),
        endpoints = config.endpoints.len(),
        "rowhook {} is running",
        env!("CARGO_PKG_VERSION")
    );
    notify(&[NotifyState::Ready]);

    let result = tokio::select! {
        () = stop.cancelled() => Ok(()),
        error = daemon.serve(peers, reloads) => Err(error),
        never = feed_watchdog() => never,
    };
    notify(&[NotifyState::Stopping]);
    daemon.operator.store.retire();
    let (stopped, ()) = tokio::join!(daemon.workers.stop(), daemon.listeners.stop());
    daemon.operator.store.close().await;
    tracing::info!("stopped");
    result.and(stopped)
}

impl Daemon {
    /// Returns only if a worker crashes.
    async fn serve(&mut self, mut peers: Peers, mut reloads: Signal) -> anyhow::Error {
        loop {
            let store = self.operator.store.clone();
            let _bells = AbortOnDropHandle::new(tokio::spawn({
                let store = store.clone();
                async move { store.ring_for_others().await }
            }));
            loop {
                tokio::select! {
                    () = store.lost() => break,
                    error = self.workers.failure() => return error,
                    () = peers.changed() => self.follow(&mut peers),
                    _ = reloads.recv() => match self.reload().await {
                        Ok(new) => peers = new,
                        Err(error) => store.report("config", &format!("the old config stays in force: {error:#}")).await,
                    },
                }
            }
            peers = self.rejoin().await;
        }
    }

    /// Puts the operator's config and store in force, or changes nothing.
    async fn start(&mut self, operator: Operator) -> Result<Peers> {
        self.listeners.follow(&operator).await?;
        let mut peers = operator.store.serve(&operator.config.digest).await?;
        self.operator = operator;
        self.workers.start(&self.operator, self.share(&mut peers));
        Ok(peers)
    }

    fn share(&self, peers: &mut Peers) -> Share {
        share::of(&self.operator.config, peers.own, &peers.ids())
    }

    fn follow(&mut self, peers: &mut Peers) {
        let share = self.share(peers);
        if share != *self.workers.share() {
            tracing::info!(nodes = peers.ids().len(), "sharing out the work anew");
            self.workers.start(&self.operator, share);
        }
    }

    async fn reload(&mut self) -> Result<Peers> {
        let Operator { config: old, store } = self.operator.clone();
        let config = Config::load(Some(&old.path))?;
        let is_same_store =
            config.store.location()? == old.store.location()? && config.store.folder == old.store.folder;
        ensure!(is_same_store, "another `store.url` or `store.folder` needs a restart");
        // An editor may have saved only part of the file so far.
        ensure!(
            !config.producers.is_empty() || !config.endpoints.is_empty(),
            "{} defines nothing",
            config.path.display()
        );
        let problems = operate::check(&config);
        if let Some(problem) = problems.iter().find(|problem| self.problems.iter().all(|known| known.0 != problem.0)) {
            return Err(problem.clone().into());
        }
        let peers = self.start(Operator { config: Arc::new(config), store }).await?;
        self.problems = problems;
        tracing::info!("reloaded the config");
        Ok(peers)
    }

    /// Starts afresh as a new node, however long the store takes to come back.
    async fn rejoin(&mut self) -> Peers {
        tracing::warn!("this node has lost its lease, and pauses until it has a new one");
        self.workers.dismiss();
        let (config, mut complaint) = (self.operator.config.clone(), Complaint::default());
        loop {
            let joined = async {
                let store = Store::open(&config.store).await?;
                self.start(Operator { config: config.clone(), store }).await
            };
            match joined.await {
                Ok(peers) => {
                    tracing::info!("this node has joined again");
                    return peers;
                }
                Err(error) => complaint.log("joining", &error),
            }
            tokio::time::sleep(REJOIN_EVERY).await;
        }
    }
}

async fn feed_watchdog<Never>() -> Never {
    let every = sd_notify::watchdog_enabled().map_or(Duration::from_hours(24), |limit| limit / 2);
    loop {
        notify(&[NotifyState::Watchdog]);
        tokio::time::sleep(every).await;
    }
}

/// Does nothing outside systemd.
fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!("cannot reach systemd: {error}");
    }
}
