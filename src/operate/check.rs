//! The part of a config that loading it leaves unread: its secrets and files.

use crate::{
    capture::{Hook, Puller},
    config::{AlertRoute, Config, ConfigError, DatabaseUrl, Location},
    deliver::{Messenger, create_target},
    net,
};

/// Connects to nothing.
pub fn check(config: &Config) -> Vec<ConfigError> {
    let outbox_sources = config.outbox_sources(&[]);
    let sources = config.sources.iter().filter_map(|(name, source)| {
        match if outbox_sources.contains(name) { source.writable_url() } else { source.url() } {
            Ok(DatabaseUrl::Postgres(url) | DatabaseUrl::MySql(url)) => net::database::check_certificates(&url).err(),
            result => result.err(),
        }
    });
    let store = match config.store.location() {
        Ok(Location::Server(url)) => net::database::check_certificates(url).err(),
        result => result.err(),
    };
    let endpoints = config.endpoints.values().filter_map(|endpoint| create_target(config, endpoint).err());
    let pulls = config.pulls.values().filter_map(|pull| Puller::check(config, pull).err());
    let emails = config.alerts.values().filter(|alert| matches!(alert.route, AlertRoute::Email(_)));
    let alerts = emails.filter_map(|alert| Messenger::open(config, alert).err());
    let hooks = config.inbounds.values().filter_map(|hook| Hook::new(config, hook).err());
    let address = config.listen.inbound_url().err().filter(|_| !config.inbounds.is_empty());
    let others = [store, config.listen.token().err(), net::server_tls(&config.listen).err(), address];
    sources.chain(pulls).chain(endpoints).chain(alerts).chain(hooks).chain(others.into_iter().flatten()).collect()
}
