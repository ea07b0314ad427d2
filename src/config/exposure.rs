//! Where a config keeps its secrets. It goes by the file as written, so it holds for every kind of table.

use super::{BrokerUrl, ConfigError, DatabaseUrl, Place, secret::Secret};
use figment::{
    providers::{Format, Toml},
    value::Value,
};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};
use url::Url;

/// A key or header whose name ends in one of these takes a secret.
const SECRET_NAMES: [&str; 11] = [
    "bearer",
    "private_key",
    "password",
    "secret",
    "token",
    "sign",
    "value",
    "authorization",
    "-key",
    "secret_access_key",
    "service_account",
];

#[derive(Default)]
pub struct Secrets {
    /// The keys whose secret stands in the config itself.
    pub written_out: Vec<String>,
    pub files: BTreeSet<PathBuf>,
}

impl Secrets {
    pub fn of(path: &Path) -> Result<Self, ConfigError> {
        let (root, mut secrets) = (Place::root(path), Self::default());
        let config = Toml::from_path(path).map_err(|_| root.error("", "cannot be read"))?;
        secrets.find(&root, "", &config);
        secrets.written_out.dedup();
        Ok(secrets)
    }

    fn find(&mut self, root: &Place, key: &str, value: &Value) {
        match (value, value.deserialize::<Secret>().ok().and_then(|secret| secret.file(root))) {
            (Value::String(_, path), _) if key.ends_with(".client_key") || key.ends_with(".inbound_key") => {
                _ = self.files.insert(root.path(path))
            }
            (Value::String(_, text), _) if is_secret(key, text) => self.written_out.push(key[1..].to_owned()),
            (Value::Array(_, values), _) => values.iter().for_each(|value| self.find(root, key, value)),
            (_, Some(file)) => _ = self.files.insert(file),
            (Value::Dict(_, table), _) => {
                table.iter().for_each(|(name, value)| self.find(root, &format!("{key}.{name}"), value));
            }
            _ => {}
        }
    }
}

fn is_secret(key: &str, text: &str) -> bool {
    let key = key.to_lowercase();
    let has_password = Url::parse(text).is_ok_and(|url| url.password().is_some());
    let broker_login = BrokerUrl::parse(text).and_then(|url| url.ok()?.login);
    has_password
        || DatabaseUrl::contains_password(text)
        || broker_login.is_some_and(|(_, password)| !password.is_empty())
        || SECRET_NAMES.iter().any(|name| key.ends_with(name))
}
