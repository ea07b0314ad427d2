//! `[store]`

use super::{ConfigError, DatabaseUrl, Place, ServerUrl, secret::Secret, value::Span};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{env, fmt, path::PathBuf, sync::Arc, time::Duration};

/// Where rowhook keeps its state.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StoreTable {
    /// `sqlite:path`, or `postgres://…` for several nodes. By default `rowhook.db` in `folder`.
    url: Option<Secret>,
    /// For temporary files, and encrypted copies of refresh tokens. By default that of a SQLite store, else `$STATE_DIRECTORY`,
    /// else that of the config.
    folder: Option<PathBuf>,
    /// How long a Success call is kept after it was sent. By default 30d.
    keep_success: Option<Span>,
}

#[derive(Clone, Debug)]
pub struct Store {
    /// A secret that cannot be read fails only the commands that need it.
    location: Result<Location, ConfigError>,
    pub folder: PathBuf,
    pub keep_success: Duration,
}

#[derive(Clone, PartialEq)]
pub enum Location {
    File(PathBuf),
    Server(Arc<ServerUrl>),
}

impl StoreTable {
    pub fn resolve(self, place: Place) -> Result<Store, ConfigError> {
        let folder = self.folder.map(|folder| place.path(folder));
        let usual = folder.clone().unwrap_or_else(|| place.path(env::var_os("STATE_DIRECTORY").unwrap_or_default()));
        let locate = |url| match DatabaseUrl::reveal(&place, url)? {
            DatabaseUrl::Sqlite(path) => Ok(Location::File(path)),
            DatabaseUrl::Postgres(url) if url.application_name.is_some() => {
                let reason = "nodes identify their connections by it";
                Err(place.error("url", format!("the parameter `application_name` is not supported, as {reason}")))
            }
            DatabaseUrl::Postgres(url) => Ok(Location::Server(url)),
            DatabaseUrl::MySql(_) => {
                Err(place.error("url", "the store is in SQLite or PostgreSQL; write sqlite:path or postgres://…"))
            }
        };
        let location = match &self.url {
            Some(url) if url.is_text() => Ok(locate(url)?),
            Some(url) => locate(url),
            None => Ok(Location::File(usual.join("rowhook.db"))),
        };
        let folder = match &location {
            Ok(Location::File(path)) => folder.unwrap_or_else(|| path.with_file_name("")),
            _ => usual,
        };
        Ok(Store {
            location,
            folder,
            keep_success: self.keep_success.map_or(Duration::from_hours(30 * 24), |span| span.0),
        })
    }
}

impl Store {
    pub fn location(&self) -> Result<&Location, ConfigError> {
        self.location.as_ref().map_err(Clone::clone)
    }

    /// The same settings for a store of its own in another folder.
    pub fn in_folder(&self, folder: PathBuf) -> Self {
        Self { location: Ok(Location::File(folder.join("rowhook.db"))), folder, ..*self }
    }
}

/// Without the login.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Server(url) => write!(f, "postgres://{}", url.format_location()),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
