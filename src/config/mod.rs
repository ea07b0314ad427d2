//! Reads the config file, validates it, and resolves it once into typed settings.

mod alert;
mod auth;
mod broker;
mod broker_url;
mod cloud;
mod database;
mod endpoint;
mod error;
mod exposure;
mod file;
mod inbound;
mod listen;
mod netsuite;
mod paging;
mod place;
mod preset;
mod producer;
mod pull;
mod query_run;
mod schedule;
mod schema;
mod secret;
mod secret_file;
mod source;
mod store;
mod table;
mod user_event;
mod value;
mod webhook;

pub use alert::{Alert, AlertRoute, Email};
pub use auth::{ClientAuth, Connection, JwtAlgorithm, OAuth2, Provider};
pub use broker::{Broker, Sasl};
pub use broker_url::{BrokerKind, BrokerUrl};
pub use cloud::Aws;
pub use database::{CertificateFile, DatabaseUrl, ServerUrl, TlsMode};
pub use endpoint::{Endpoint, Format, Method};
pub use error::{ConfigError, suggest};
pub use exposure::Secrets;
pub use inbound::{Inbound, Scheme};
pub use listen::Listen;
pub use netsuite::SuiteQl;
pub use paging::{Locator, Paging, Param, Since, Step};
pub use place::Place;
pub use preset::{Preset, presets};
pub use producer::Producer;
pub use pull::{Ask, FirstRun, Pull};
pub use query_run::{Columns, QueryRun, Relation};
pub use schedule::Schedule;
pub use schema::schema;
pub use secret::MIN_SECRET_CHARS;
pub use secret_file::write_durably;
pub use source::{Source, zone_named};
pub use store::{Location, Store};
pub use table::{FieldType, LONGEST_NAME, Mapping, Mode, Nested, TEXT_ID, Table};
pub use user_event::{Triggers, UserEvent};
pub use value::{Rate, Span};
pub use webhook::Webhook;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

type Named<T> = BTreeMap<String, Arc<T>>;

#[derive(Debug)]
pub struct Config {
    pub path: PathBuf,
    /// The same for configs that differ only in layout, comments, `[store]` and `[listen]`.
    pub digest: String,
    pub store: Store,
    pub listen: Listen,
    pub sources: Named<Source>,
    pub query_runs: Named<QueryRun>,
    pub pulls: Named<Pull>,
    pub user_events: Named<UserEvent>,
    pub inbounds: Named<Inbound>,
    /// Every table above that makes events.
    pub producers: Named<Producer>,
    pub endpoints: Named<Endpoint>,
    pub webhooks: Named<Webhook>,
    pub alerts: Named<Alert>,
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self, ConfigError> {
        let path = file::locate(path)?;
        let (file, digest) = file::read(&path)?;
        let root = Place::root(&path);
        let mut config = Self {
            store: file.store.resolve(root.child("store"))?,
            listen: file.listen.resolve(root.child("listen"))?,
            sources: resolve_each(&root, "source", file.source, Source::resolve)?,
            query_runs: Named::new(),
            pulls: resolve_each(&root, "pull", file.pull, pull::PullTable::resolve)?,
            user_events: Named::new(),
            inbounds: resolve_each(&root, "inbound", file.inbound, inbound::InboundTable::resolve)?,
            producers: Named::new(),
            endpoints: resolve_each(&root, "endpoint", file.endpoint, endpoint::EndpointTable::resolve)?,
            webhooks: Named::new(),
            alerts: Named::new(),
            digest,
            path,
        };
        let depths = query_run::depths(&root, &file.query_run)?;
        config.query_runs = resolve_each(&root, "query_run", file.query_run, |run, place| {
            let depth = depths[place.name()];
            run.resolve(place, &config.sources, depth)
        })?;
        config.user_events =
            resolve_each(&root, "user_event", file.user_event, |event, place| event.resolve(place, &config.sources))?;
        config.producers = Producer::all(&config)?;
        config.webhooks = resolve_each(&root, "webhook", file.webhook, |hook, place| hook.resolve(place, &config))?;
        config.alerts =
            resolve_each(&root, "alert", file.alert, |alert, place| alert.resolve(place, &config.endpoints))?;
        Ok(config)
    }

    /// The active webhooks of one producer.
    pub fn webhooks_from(&self, producer: &str) -> Vec<Arc<Webhook>> {
        self.webhooks.values().filter(|hook| hook.active && hook.from == producer).cloned().collect()
    }

    /// The user events whose triggers write to one source's outbox.
    pub fn triggers_on<'a>(&'a self, source: &'a str) -> impl Iterator<Item = (&'a UserEvent, &'a Triggers)> {
        let all = self.user_events.values().filter_map(|event| Some((&**event, event.triggers.as_ref()?)));
        all.filter(move |(_, triggers)| triggers.source == source)
    }

    /// The sources that have an outbox for one of these user events, or for any if `names` is empty.
    pub fn outbox_sources(&self, names: &[String]) -> BTreeSet<&String> {
        let events = self.user_events.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
        events.filter_map(|(_, event)| Some(&event.triggers.as_ref()?.source)).collect()
    }

    pub fn query_run(&self, name: &str) -> Result<&Arc<QueryRun>, ConfigError> {
        self.named("query run", &self.query_runs, name)
    }

    pub fn user_event(&self, name: &str) -> Result<&Arc<UserEvent>, ConfigError> {
        self.named("user event", &self.user_events, name)
    }

    pub fn inbound(&self, name: &str) -> Result<&Arc<Inbound>, ConfigError> {
        self.named("inbound hook", &self.inbounds, name)
    }

    pub fn endpoint(&self, name: &str) -> Result<&Arc<Endpoint>, ConfigError> {
        self.named("endpoint", &self.endpoints, name)
    }

    pub fn webhook(&self, name: &str) -> Result<&Arc<Webhook>, ConfigError> {
        self.named("webhook", &self.webhooks, name)
    }

    pub fn alert(&self, name: &str) -> Result<&Arc<Alert>, ConfigError> {
        self.named("alert", &self.alerts, name)
    }

    fn named<'a, T>(&self, kind: &str, among: &'a Named<T>, name: &str) -> Result<&'a Arc<T>, ConfigError> {
        Place::root(&self.path).find("", kind, among, name)
    }
}

fn resolve_each<Table, Settings>(
    root: &Place,
    kind: &str,
    tables: BTreeMap<String, Table>,
    resolve: impl Fn(Table, Place) -> Result<Settings, ConfigError>,
) -> Result<Named<Settings>, ConfigError> {
    let resolve = |(name, table): (String, Table)| {
        let place = root.child(kind).named(&name)?;
        Ok((name, Arc::new(resolve(table, place)?)))
    };
    tables.into_iter().map(resolve).collect()
}
