//! What the daemon serves over HTTP.

mod connections;
mod console;
mod inbound;
mod listener;

use crate::{net, operate::Operator};
use anyhow::{Result, bail};
use axum::{
    Router,
    http::{HeaderName, header},
};
use listener::Listener;
use std::{collections::BTreeMap, net::SocketAddr, time::Duration};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::TaskTracker;

/// How long a stop waits for the requests under way.
const LAST_REQUESTS: Duration = Duration::from_secs(3);

/// The listeners of the current config, by their key in `[listen]`.
#[derive(Default)]
pub struct Listeners {
    open: BTreeMap<&'static str, Listener>,
    tasks: TaskTracker,
    sessions: console::Sessions,
}

/// What one listener serves, and how.
#[derive(Clone)]
struct Site {
    routes: Router,
    tls: Option<TlsAcceptor>,
    /// How long a client may take over a request's head, or sit idle.
    timeout: Duration,
}

/// What the config wants served, and where. Routes are made anew for each config.
fn sites(operator: &Operator, sessions: &console::Sessions) -> Result<Vec<(&'static str, SocketAddr, Site)>> {
    let (listen, mut sites) = (&operator.config.listen, Vec::new());
    if let Some(address) = listen.console {
        let routes = console::routes(operator, sessions)?;
        sites.push(("console", address, Site { routes, tls: None, timeout: listen.timeout }));
    }
    if let Some(address) = listen.inbound {
        let tls = net::server_tls(listen)?.map(TlsAcceptor::from);
        sites.push(("inbound", address, Site { routes: inbound::routes(operator)?, tls, timeout: listen.timeout }));
    } else if !operator.config.inbounds.is_empty() {
        tracing::warn!("the inbound hooks take no requests, since `listen.inbound` is not set");
    }
    Ok(sites)
}

fn build_retry_after(delay: Duration) -> [(HeaderName, String); 1] {
    [(header::RETRY_AFTER, delay.as_secs_f64().ceil().to_string())]
}

impl Listeners {
    /// Serves the operator's config, or changes nothing. A listener that keeps its address keeps its connections.
    pub async fn follow(&mut self, operator: &Operator) -> Result<()> {
        let (sites, mut bound) = (sites(operator, &self.sessions)?, BTreeMap::new());
        for &(key, address, _) in &sites {
            if self.open.get(key).is_none_or(|listener| listener.address != address) {
                let socket = listener::bind(key, address).await;
                if socket.is_err() && self.open.values().any(|open| open.port == address.port()) {
                    bail!("rowhook itself has the port of {address}, so this `listen.{key}` needs a restart");
                }
                bound.insert(key, socket?);
            }
        }
        self.open.retain(|open, _| sites.iter().any(|(key, ..)| key == open));
        for (key, address, site) in sites {
            match bound.remove(key) {
                Some(socket) => _ = self.open.insert(key, Listener::serve(key, address, socket, site, &self.tasks)),
                None => self.open[key].replace(site),
            }
        }
        Ok(())
    }

    pub async fn stop(self) {
        drop(self.open);
        self.tasks.close();
        let _ = tokio::time::timeout(LAST_REQUESTS, self.tasks.wait()).await;
    }
}
