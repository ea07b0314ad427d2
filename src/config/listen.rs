//! `[listen]`

use super::{ConfigError, MIN_SECRET_CHARS, Place, secret::Secret, value::Span};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{net::SocketAddr, path::PathBuf, time::Duration};

/// Where the daemon takes requests. By default nothing listens.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListenTable {
    /// The address of the console, the API and the metrics, such as `127.0.0.1:8470`.
    console: Option<String>,
    /// The address of the inbound hooks, such as `127.0.0.1:8471`.
    inbound: Option<String>,
    /// The inbound hooks' address as senders know it, such as `https://hooks.example.com`.
    inbound_url: Option<String>,
    /// PEM file of a certificate chain, with which the inbound hooks speak TLS.
    inbound_cert: Option<PathBuf>,
    /// PEM file of its key, unless that is in `inbound_cert`.
    inbound_key: Option<PathBuf>,
    /// How long a client may keep rowhook waiting. By default 10s.
    timeout: Option<Span>,
    /// Login for the console, and bearer token for the API and the metrics. At least 16 characters.
    token: Option<Secret>,
}

#[derive(Debug)]
pub struct Listen {
    pub place: Place,
    pub console: Option<SocketAddr>,
    pub inbound: Option<SocketAddr>,
    inbound_url: Option<String>,
    pub inbound_cert: Option<PathBuf>,
    pub inbound_key: Option<PathBuf>,
    pub timeout: Duration,
    pub token: Option<Secret>,
}

impl ListenTable {
    pub fn resolve(self, place: Place) -> Result<Listen, ConfigError> {
        let address = |key, text: Option<String>| {
            let invalid = |_| place.error(key, "expected an IP address and a port, such as \"127.0.0.1:8470\"");
            text.map(|text| text.replace("localhost:", "127.0.0.1:").parse::<SocketAddr>().map_err(invalid)).transpose()
        };
        let (console, inbound) = (address("console", self.console)?, address("inbound", self.inbound)?);
        let is_shared = console == inbound && console.is_some_and(|address| address.port() != 0);
        place.require(!is_shared, "inbound", "is the console's address; give it a port of its own")?;
        let has_login = console.is_none() || self.token.is_some();
        place.require(has_login, "token", "is missing; the console needs one, such as { env = \"CONSOLE_TOKEN\" }")?;
        let Self { inbound_url, inbound_cert, inbound_key, token, .. } = self;
        place.require(inbound_cert.is_some() || inbound_key.is_none(), "inbound_key", "needs `inbound_cert`")?;
        let timeout = self.timeout.map_or(Duration::from_secs(10), |span| span.0);
        place.require(!timeout.is_zero(), "timeout", "must be more than zero")?;
        if let Some(token) = token.as_ref().filter(|token| token.is_text()) {
            reveal_token(&place, token)?;
        }
        Ok(Listen { place, console, inbound, inbound_url, inbound_cert, inbound_key, timeout, token })
    }
}

impl Listen {
    /// A console if there is an address for it, and nothing else.
    pub fn only_console(self, console: Option<SocketAddr>, token: &str) -> Self {
        Self { console, inbound: None, token: Some(Secret::Text(token.to_owned())), ..self }
    }

    /// What the URL of each inbound hook starts with.
    pub fn inbound_url(&self) -> Result<String, ConfigError> {
        let missing = || self.place.error("inbound", "is missing; hooks need an address, such as \"127.0.0.1:8471\"");
        let (address, scheme) =
            (self.inbound.ok_or_else(missing)?, if self.inbound_cert.is_some() { "https" } else { "http" });
        Ok(self
            .inbound_url
            .as_ref()
            .map_or(format!("{scheme}://{address}"), |url| url.trim_end_matches('/').to_owned()))
    }

    /// `None` without a console.
    pub fn token(&self) -> Result<Option<String>, ConfigError> {
        self.console.and(self.token.as_ref()).map(|token| reveal_token(&self.place, token)).transpose()
    }
}

fn reveal_token(config_path: &Place, token: &Secret) -> Result<String, ConfigError> {
    let token = config_path.reveal("token", token)?.trim().to_owned();
    let problem = format!("must have at least {MIN_SECRET_CHARS} characters; `openssl rand -hex 24` makes one");
    config_path.require(token.chars().count() >= MIN_SECRET_CHARS, "token", problem)?;
    Ok(token)
}
