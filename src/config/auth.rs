//! The keys that say where an HTTP request goes and how it proves itself.

use super::{ConfigError, Place, secret::Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};
use url::{Host, Url};

/// All that an HTTP client needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub place: Place,
    pub url: Secret,
    pub allow_http: bool,
    pub timeout: Duration,
    pub headers: BTreeMap<String, Secret>,
    pub bearer: Option<Secret>,
    pub basic: Option<Basic>,
    pub api_key: Option<ApiKey>,
    pub oauth2: Option<OAuth2>,
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basic {
    pub username: Secret,
    pub password: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    /// The header that carries the key.
    pub header: Option<String>,
    /// The query parameter that carries the key, in place of `header`.
    pub query: Option<String>,
    pub value: Secret,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: Secret,
    pub client_id: Secret,
    pub client_secret: Option<Secret>,
    /// A PEM key that signs a JWT, in place of `client_secret`.
    pub private_key: Option<Secret>,
    /// The provider's name for that key.
    pub key_id: Option<Secret>,
    /// The JWT's signature algorithm. By default PS256 for an RSA key, and else the one that fits the key.
    pub algorithm: Option<JwtAlgorithm>,
    pub scope: Option<String>,
    pub audience: Option<String>,
    /// With it the refresh token grant is used, else client credentials.
    pub refresh_token: Option<Secret>,
    /// Where the client's id and secret go.
    #[serde(default)]
    pub client_auth: ClientAuth,
    #[serde(skip)]
    pub provider: Provider,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum JwtAlgorithm {
    Rs256,
    Rs384,
    Rs512,
    Ps256,
    Ps384,
    Ps512,
    Es256,
    Es384,
    #[serde(rename = "EdDSA")]
    EdDsa,
}

/// NetSuite and Google take the client's id and the scope from the JWT alone.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Provider {
    #[default]
    Standard,
    NetSuite,
    Google,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ClientAuth {
    #[default]
    Basic,
    Body,
}

impl Connection {
    pub(super) fn validate(&self) -> Result<(), ConfigError> {
        self.validate_keys()?;
        if self.url.is_text() {
            self.reveal_url("url", &self.url)?;
        }
        Ok(())
    }

    pub(super) fn validate_keys(&self) -> Result<(), ConfigError> {
        let place = &self.place;
        let logins = [self.bearer.is_some(), self.basic.is_some(), self.oauth2.is_some()];
        let one_login = logins.iter().filter(|&&given| given).count() <= 1;
        place.require(one_login, "", "use only one of `bearer`, `basic` and `oauth2`")?;
        let one_proof = self.oauth2.iter().all(|login| login.client_secret.is_none() || login.private_key.is_none());
        place.require(one_proof, "oauth2", "use only one of `client_secret` and `private_key`")?;
        let has_key = self.oauth2.iter().all(|login| login.algorithm.is_none() || login.private_key.is_some());
        place.require(has_key, "oauth2.algorithm", "needs `private_key`")?;
        let one_carrier = self.api_key.iter().all(|key| key.header.is_some() != key.query.is_some());
        place.require(one_carrier, "api_key", "needs either `header` or `query`")?;
        place.require(self.client_cert.is_some() || self.client_key.is_none(), "client_key", "needs `client_cert`")?;
        place.require(!self.timeout.is_zero(), "timeout", "must be more than zero")
    }

    pub fn reveal_url(&self, key: &str, url: &Secret) -> Result<Url, ConfigError> {
        let place = &self.place;
        let url = Url::parse(&place.reveal(key, url)?);
        let url = url.map_err(|error| place.error(key, format!("{error}; write it like https://example.com/hook")))?;
        let is_database = matches!(url.scheme(), "postgres" | "postgresql" | "mysql" | "mariadb" | "sqlite");
        place.require(!is_database, key, "must start with https://; an endpoint that is a database needs `table`")?;
        place.require(matches!(url.scheme(), "http" | "https"), key, "must start with https://")?;
        let is_private = url.scheme() == "https" || self.allow_http || Self::is_loopback(&url);
        place.require(is_private, key, "http:// is not encrypted; use https://, or set `allow_http = true`")?;
        Ok(url)
    }

    pub fn is_loopback(url: &Url) -> bool {
        url.host().as_ref().is_some_and(is_loopback)
    }
}

pub(super) fn is_loopback(host: &Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}
