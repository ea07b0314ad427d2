//! The options for connecting to a table target's database.

use super::{dialect::Dialect, link::Link};
use crate::{
    config::{ConfigError, DatabaseUrl, Table},
    net::database::{MySqlConnector, PgConnector, sqlite},
};
use sqlx::{ConnectOptions, sqlite::SqliteConnectOptions};
use std::{io, path::Path, time::Duration};

/// Not `Debug`, since it may hold a password.
pub enum Address {
    Postgres(PgConnector),
    MySql(MySqlConnector),
    Sqlite(SqliteConnectOptions),
}

impl Address {
    pub fn new(table: &Table, timeout: Duration) -> Result<Self, ConfigError> {
        Ok(match table.url()? {
            DatabaseUrl::Postgres(url) => Self::Postgres(PgConnector::new(&url)?),
            DatabaseUrl::MySql(url) => Self::MySql(MySqlConnector::new(&url)?),
            DatabaseUrl::Sqlite(path) => {
                let options = SqliteConnectOptions::new().filename(path).create_if_missing(true);
                Self::Sqlite(options.busy_timeout(timeout / 2).disable_statement_logging())
            }
        })
    }

    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Postgres(_) => Dialect::Postgres,
            Self::MySql(_) => Dialect::MySql,
            Self::Sqlite(_) => Dialect::Sqlite,
        }
    }

    /// SQLite makes files beside a database, so it has to write in its folder.
    pub fn try_folder(&self) -> Result<(), String> {
        let Self::Sqlite(options) = self else { return Ok(()) };
        let directory = Path::new(".").join(options.get_filename().with_file_name(""));
        let failure = |error: io::Error| {
            format!("cannot write in {}: {}; create that folder, or change `url`", directory.display(), error.kind())
        };
        tempfile::tempfile_in(&directory).map(drop).map_err(failure)
    }

    /// Connecting would create it.
    pub fn is_a_missing_file(&self) -> bool {
        matches!(self, Self::Sqlite(options) if !options.get_filename().exists())
    }

    pub async fn connect(&self) -> sqlx::Result<Link> {
        Ok(match self {
            Self::Postgres(connector) => Link::Postgres(connector.connect().await?),
            Self::MySql(connector) => Link::MySql(connector.connect().await?),
            Self::Sqlite(options) => Link::Sqlite(sqlite::connect_for_writing(options).await?),
        })
    }
}
