//! `[source.NAME]`

use super::{ConfigError, DatabaseUrl, Place, database::Access, secret::Secret, suggest, value::Span};
use chrono_tz::{TZ_VARIANTS, Tz};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use std::time::Duration;

/// A database to watch.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    #[serde(skip)]
    pub place: Place,
    /// `postgres://`, `mysql://`, `mariadb://` or `sqlite:path`. SELECT rights are enough.
    url: Secret,
    /// Zone of timestamps stored without one, and of `cron`. By default UTC.
    #[serde(default, deserialize_with = "zone")]
    #[schemars(with = "String")]
    pub timezone: Tz,
    /// Longest time for one statement. By default 60s.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
    /// Connections that the source's query runs share.
    #[serde(default = "default_connections")]
    pub connections: usize,
}

impl Source {
    /// A source that is in no config yet. A path counts from the working directory.
    pub fn at(url: &str) -> Result<Self, ConfigError> {
        let (url, timezone) = (Secret::Text(url.to_owned()), Tz::UTC);
        let (timeout, connections) = (default_timeout(), default_connections());
        let source = Self { place: Place::default(), url, timezone, timeout, connections };
        source.resolve(Place::root("init".as_ref()).child("source.erp"))
    }

    pub(super) fn resolve(self, place: Place) -> Result<Self, ConfigError> {
        place.require((1..=64).contains(&self.connections), "connections", "must be from 1 to 64")?;
        place.require(!self.timeout.0.is_zero(), "timeout", "must be more than zero")?;
        let source = Self { place, ..self };
        if source.url.is_text() {
            source.url()?;
        }
        Ok(source)
    }

    pub fn url(&self) -> Result<DatabaseUrl, ConfigError> {
        DatabaseUrl::reveal_for(Access::Read, &self.place, &self.url)
    }

    /// The URL for draining the outbox, which deletes its rows.
    pub fn writable_url(&self) -> Result<DatabaseUrl, ConfigError> {
        DatabaseUrl::reveal(&self.place, &self.url)
    }
}

fn zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tz, D::Error> {
    zone_named(&String::deserialize(deserializer)?).map_err(D::Error::custom)
}

pub fn zone_named(name: &str) -> Result<Tz, String> {
    let known = TZ_VARIANTS.iter().map(|zone| zone.name());
    name.parse().map_err(|_| format!("there is no time zone `{name}`; {}", suggest(name, known)))
}

fn default_timeout() -> Span {
    Span(Duration::from_secs(60))
}

fn default_connections() -> usize {
    4
}
