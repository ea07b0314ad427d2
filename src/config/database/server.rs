//! The validated settings of a connection to PostgreSQL, MySQL or MariaDB.

use super::{
    parameters::{Key, Parameter, Parameters, Protocol},
    syntax::{self, ENCODING_ADVICE, UrlParts},
    tls::{DatabaseTls, TlsMode},
};
use crate::config::{Place, auth::is_loopback};
use std::{
    env,
    net::{IpAddr, Ipv6Addr},
    num::NonZeroU16,
    time::Duration,
};
use url::Host;

/// Not `Debug`, since it may hold a password.
#[derive(PartialEq)]
pub struct ServerUrl {
    pub place: Place,
    text: String,
    /// An IPv6 address has no brackets.
    pub host: Option<String>,
    /// Replaces the DNS lookup of `host`.
    pub host_address: Option<IpAddr>,
    pub port: u16,
    /// A directory for PostgreSQL, and a file for MySQL. It takes precedence over `host`.
    pub socket: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    pub application_name: Option<String>,
    /// Command-line options for PostgreSQL's backend.
    pub options: Vec<String>,
    pub collation: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub statement_cache_capacity: usize,
    pub tls: DatabaseTls,
    /// The environment variables that take effect, other than PGPASSWORD.
    pub variables: Vec<&'static str>,
}

impl ServerUrl {
    pub(super) fn parse(protocol: Protocol, place: &Place, text: &str) -> Result<Self, String> {
        let mut parameters = syntax::parse_url(protocol, text)?;
        if protocol == Protocol::Postgres {
            parameters.add_variables(|name| env::var(name).ok())?;
        }
        let get_text = |key| parameters.get(key).map(|parameter| parameter.value.clone());
        let from_url = || parameters.iter().filter(|parameter| parameter.variable.is_none());
        let (host, host_address) = (parameters.get(Key::Host), parameters.get(Key::HostAddress));
        let host_path = host.filter(|host| host.value.starts_with('/'));
        if let Some((host, address)) = host.zip(host_address)
            && (host_path.is_some() || (host.variable.is_none() && address.variable.is_some()))
        {
            return Err(address.contradict(host));
        }
        let socket = parameters.get(Key::Socket).or(host_path).map(|socket| socket.value.clone());
        let tls = DatabaseTls::resolve(&parameters, protocol == Protocol::MySql || socket.is_none())?;
        let host = host.filter(|_| host_path.is_none()).or(host_address).map(parse_host).transpose()?;
        let collation = parameters.get(Key::Collation);
        if let Some(collation) = collation.filter(|collation| !collation.value.starts_with("utf8mb4_")) {
            return Err(collation.reject("a collation of utf8mb4"));
        }
        let capacity = parameters.get(Key::StatementCacheCapacity).map(|capacity| capacity.parse("an integer"));
        Ok(Self {
            place: place.clone(),
            text: text.to_owned(),
            // Without a host, sqlx would look for a Unix socket, which has no TLS.
            host: host.or_else(|| (tls.mode >= TlsMode::Require).then(|| "localhost".to_owned())),
            host_address: host_address.map(|address| address.parse("an IP address")).transpose()?,
            port: parse_port(&parameters)?,
            socket,
            user: get_text(Key::User),
            password: get_text(Key::Password),
            database: get_text(Key::Database),
            application_name: from_url().find(|it| it.key == Key::ApplicationName).map(|it| it.value.clone()),
            options: from_url().filter(|it| it.key == Key::Options).map(|it| it.value.clone()).collect(),
            collation: get_text(Key::Collation),
            connect_timeout: parse_connect_timeout(&parameters)?,
            statement_cache_capacity: capacity.transpose()?.unwrap_or(100),
            tls,
            variables: parameters.iter().filter(|it| it.key != Key::Password).filter_map(|it| it.variable).collect(),
        })
    }

    /// The URL as it was written, with its password.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn format_with_password(&self, encoded_password: &str) -> String {
        let UrlParts { scheme, user, location, .. } = UrlParts::split(&self.text);
        format!("{scheme}://{user}:{encoded_password}@{location}")
    }

    /// The host and port, or the socket, and the database.
    pub fn format_location(&self) -> String {
        let (port, database) = (self.port, self.database.as_deref().unwrap_or_default());
        match (&self.socket, self.host.as_deref().unwrap_or("localhost")) {
            (Some(socket), _) => format!("/{database}?host={socket}"),
            (_, host) if host.contains(':') => format!("[{host}]:{port}/{database}"),
            (_, host) => format!("{host}:{port}/{database}"),
        }
    }

    /// Whether percent-decoding has changed the password, which a literal `%` may not have meant.
    pub fn has_encoded_password(&self) -> bool {
        self.text.contains('%') && self.password.as_ref().is_some_and(|password| !self.text.contains(password))
    }

    /// Whether the traffic stays on this machine.
    pub fn is_local(&self) -> bool {
        let host = self.host.as_deref().unwrap_or("localhost");
        match self.host_address.or_else(|| host.parse().ok()) {
            _ if self.socket.is_some() => true,
            Some(address) => address.to_canonical().is_loopback(),
            None => is_loopback(&Host::Domain(host)),
        }
    }
}

fn parse_host(host: &Parameter) -> Result<String, String> {
    let name = host.value.trim_matches(['[', ']']);
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_name || name.parse::<Ipv6Addr>().is_ok() {
        return Ok(name.to_owned());
    }
    Err(format!("{}; {ENCODING_ADVICE}", host.reject("a single name, IP address or socket path")))
}

fn parse_port(parameters: &Parameters) -> Result<u16, String> {
    let default = if parameters.protocol == Protocol::Postgres { 5432 } else { 3306 };
    let Some(port) = parameters.get(Key::Port) else { return Ok(default) };
    port.parse("from 1 to 65535").map(NonZeroU16::get).map_err(|problem| format!("{problem}; {ENCODING_ADVICE}"))
}

/// Zero sets no limit, as in libpq.
fn parse_connect_timeout(parameters: &Parameters) -> Result<Option<Duration>, String> {
    let timeout = match (parameters.get(Key::ConnectTimeout), parameters.get(Key::ConnectTimeoutMillis)) {
        (Some(seconds), Some(millis)) => return Err(millis.contradict(seconds)),
        (Some(seconds), _) => Duration::from_secs(seconds.parse::<u32>("a number of seconds")?.into()),
        (_, Some(millis)) => Duration::from_millis(millis.parse::<u32>("a number of milliseconds")?.into()),
        (None, None) => return Ok(None),
    };
    Ok(Some(if timeout.is_zero() { Duration::MAX } else { timeout }))
}
