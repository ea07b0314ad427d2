//! What every connection to a database has in common, be it a source, the store or a target.

mod mysql;
mod postgres;
mod sidecar;
pub mod sqlite;
mod tls;
mod tunnel;

use crate::config::{ConfigError, DatabaseUrl, ServerUrl, TlsMode};
use sqlx::{ConnectOptions, Connection, mysql::MySqlConnectOptions, postgres::PgConnectOptions};
use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::time::timeout;
use tunnel::{Stream, Tunnel, Upstream};

pub type PgConnector = Connector<PgConnectOptions>;
pub type MySqlConnector = Connector<MySqlConnectOptions>;

/// Opens connections to one server. Not `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Connector<O> {
    url: Arc<ServerUrl>,
    options: O,
    /// Carries the connections whose certificate is verified, until the last clone is dropped.
    _tunnel: Option<Arc<Tunnel>>,
}

/// What differs between PostgreSQL and MySQL in connecting.
pub trait Driver: ConnectOptions<Connection: Sized> {
    /// Options for a direct connection, which verifies no certificate.
    fn from_server_url(url: &ServerUrl) -> sqlx::Result<Self>;

    fn require_tls(self) -> Self;

    /// Options for an unencrypted connection to the [`Tunnel`] at `address`.
    fn route_to_tunnel(self, address: &str) -> Self;

    /// The Unix socket that sqlx connects to after [`Driver::route_to_tunnel`].
    fn get_socket_path(&self, address: &str) -> String;

    /// Connects to the server and starts TLS, so that `client` can then be relayed to it unchanged.
    fn start_tls(client: &mut Stream, upstream: &Upstream) -> impl Future<Output = io::Result<Stream>> + Send;

    /// The message with which a server would reject a connection for `error`.
    fn encode_error(error: &io::Error) -> Vec<u8>;

    /// What to change, if `message` says that sqlx lacks the authentication method of the login.
    fn explain_protocol_error(message: &str) -> Option<String>;
}

impl<O: Driver> Connector<O> {
    /// Reads the certificate files, and connects to nothing.
    pub fn new(url: &Arc<ServerUrl>) -> Result<Self, ConfigError> {
        report_variables(url);
        let options = O::from_server_url(url).map_err(|_| url.place.error("url", "the driver rejects it"))?;
        let (url, options) = (url.clone(), options.disable_statement_logging());
        let Some(config) = tls::build_verifying_config(&url)? else { return Ok(Self { url, options, _tunnel: None }) };
        let tunnel = Tunnel::start(&options, Upstream::new(url.clone(), config)?);
        let tunnel = tunnel.map_err(|error| url.place.error("url", format!("cannot open a local socket: {error}")))?;
        Ok(Self { url, options: options.route_to_tunnel(&tunnel.address), _tunnel: Some(tunnel.into()) })
    }

    pub fn map_options(self, change: impl FnOnce(O) -> O) -> Self {
        Self { options: change(self.options), ..self }
    }

    /// For a pool, which must not outlive `self`.
    pub fn options(&self) -> O {
        self.options.clone()
    }

    pub fn connect_timeout(&self) -> Option<Duration> {
        self.url.connect_timeout
    }

    pub async fn connect(&self) -> sqlx::Result<O::Connection> {
        let expired = |_| io::Error::new(io::ErrorKind::TimedOut, "no login within `connect_timeout`");
        let result = timeout(self.connect_timeout().unwrap_or(Duration::MAX), self.options.connect()).await;
        result.map_err(expired)?.map_err(|error| self.explain_login_error(error))
    }

    fn explain_login_error(&self, error: sqlx::Error) -> sqlx::Error {
        let advice = match &error {
            sqlx::Error::Protocol(message) => O::explain_protocol_error(message),
            sqlx::Error::Tls(cause) => Some(format!("`url` requires TLS: {cause}")),
            // SQLSTATE class 28 is a rejected login. PgBouncer reports one as a protocol violation.
            sqlx::Error::Database(cause)
                if self.url.has_encoded_password()
                    && cause.code().is_some_and(|code| code.starts_with("28") || code == "08P01") =>
            {
                Some(format!("{}; if the password has a literal %, percent-encode it as %25", cause.message()))
            }
            _ => None,
        };
        advice.map_or(error, |advice| sqlx::Error::Configuration(advice.into()))
    }

    async fn probe_tls_mode(url: &Arc<ServerUrl>) -> anyhow::Result<TlsMode> {
        if url.tls.mode != TlsMode::Prefer {
            return Ok(url.tls.mode);
        }
        // The server's own view would be that of a pooler's connection.
        match Self::new(url)?.options.require_tls().connect().await {
            Ok(connection) => {
                // The server may close its end before TLS is shut down.
                let _ = connection.close().await;
                Ok(TlsMode::Require)
            }
            Err(sqlx::Error::Tls(_)) => Ok(TlsMode::Disable),
            Err(error) => anyhow::bail!(cause(&error)),
        }
    }
}

/// Warns once per URL, since a shell and the service may have different variables.
fn report_variables(url: &ServerUrl) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let table = url.place.table();
    if !url.variables.is_empty() && REPORTED.lock().is_ok_and(|mut reported| reported.insert(table.to_owned())) {
        tracing::warn!("{table}: the environment adds {} to `url`", url.variables.join(", "));
    }
}

/// The mode that a working connection to `url` has, with `prefer` resolved. SQLite has none.
pub async fn probe_tls_mode(url: &DatabaseUrl) -> anyhow::Result<TlsMode> {
    match url {
        DatabaseUrl::Postgres(url) => PgConnector::probe_tls_mode(url).await,
        DatabaseUrl::MySql(url) => MySqlConnector::probe_tls_mode(url).await,
        DatabaseUrl::Sqlite(_) => Ok(TlsMode::Disable),
    }
}

/// Reads the certificate files that `url` names.
pub fn check_certificates(url: &ServerUrl) -> Result<(), ConfigError> {
    tls::build_verifying_config(url).map(drop)
}

/// The database's own words, where it has spoken.
pub fn cause(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::Configuration(advice) => advice.to_string(),
        error => error.to_string(),
    }
}
