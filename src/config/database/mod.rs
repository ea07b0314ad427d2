//! The URL of a source, the store or a table target. Each parameter is honoured or refused by name, and no error
//! quotes a part of the password.

mod parameters;
mod server;
mod syntax;
mod tls;

pub use server::ServerUrl;
pub use tls::{CertificateFile, TlsMode};

use super::{ConfigError, Place, secret::Secret};
use parameters::Protocol;
use std::{path::PathBuf, sync::Arc};

/// Not `Debug`, since it may hold a password.
pub enum DatabaseUrl {
    Postgres(Arc<ServerUrl>),
    MySql(Arc<ServerUrl>),
    Sqlite(PathBuf),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

impl DatabaseUrl {
    /// The URL of a database that rowhook writes to.
    pub(super) fn reveal(place: &Place, url: &Secret) -> Result<Self, ConfigError> {
        Self::reveal_for(Access::Write, place, url)
    }

    pub(super) fn reveal_for(access: Access, place: &Place, url: &Secret) -> Result<Self, ConfigError> {
        let text = place.reveal("url", url)?;
        let text = text.trim();
        let parsed = match (Protocol::from_url(text), text.strip_prefix("sqlite:")) {
            (Some(protocol), _) => ServerUrl::parse(protocol, place, text).map(|url| match protocol {
                Protocol::Postgres => Self::Postgres(url.into()),
                Protocol::MySql => Self::MySql(url.into()),
            }),
            (_, Some(location)) => parse_sqlite_path(access, place, location).map(Self::Sqlite),
            _ => Err("must start with postgres://, mysql://, mariadb:// or sqlite:".to_owned()),
        };
        parsed.map_err(|problem| place.error("url", problem))
    }

    /// Whether `text` is the URL of a database server with a password in it.
    pub(super) fn contains_password(text: &str) -> bool {
        let parameters = Protocol::from_url(text).and_then(|protocol| syntax::parse_url(protocol, text).ok());
        parameters.is_some_and(|parameters| parameters.get(parameters::Key::Password).is_some())
    }
}

fn parse_sqlite_path(access: Access, place: &Place, location: &str) -> Result<PathBuf, String> {
    let location = location.strip_prefix("//").unwrap_or(location);
    let (path, query) = location.split_once('?').unwrap_or((location, ""));
    if path.is_empty() || path == ":memory:" {
        return Err("name a file, as in sqlite:erp.db".to_owned());
    }
    let path = place.path(path);
    for (name, value) in syntax::split_query(query) {
        let problem = match (name, value, access) {
            ("mode", "ro", Access::Write) => "forbids writing, and rowhook writes to this database; remove it",
            ("mode", "rw", Access::Write) if !path.exists() => "forbids creating the file, which does not exist",
            ("mode", "ro" | "rw" | "rwc", _) | ("cache", "private", _) | ("immutable", "0" | "false", _) => continue,
            ("mode", ..) => "must be ro, rw or rwc",
            _ => "is not supported; remove it",
        };
        return Err(format!("{} {problem}", syntax::describe_parameter(name)));
    }
    Ok(path)
}
