//! The parameters of a server's URL under their usual spellings, and libpq's environment variables.

use std::str::FromStr;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    Postgres,
    MySql,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Key {
    Host,
    HostAddress,
    Port,
    Socket,
    Database,
    User,
    Password,
    ApplicationName,
    Options,
    Collation,
    ConnectTimeout,
    ConnectTimeoutMillis,
    StatementCacheCapacity,
    SslMode,
    Ssl,
    RequireSsl,
    VerifyCertificate,
    VerifyIdentity,
    RootCertificate,
    ClientCertificate,
    ClientKeyFile,
    ServerName,
    /// An index into `FIXED_VALUES`.
    Fixed(usize),
    Unsupported,
}

/// Parameters that are accepted only with the values that describe what rowhook does anyway.
const FIXED_VALUES: [(Protocol, &[&str], &[&str]); 12] = [
    (Protocol::Postgres, &["channelbinding"], &["disable", "prefer"]),
    (Protocol::Postgres, &["gssencmode"], &["disable", "prefer"]),
    (Protocol::Postgres, &["targetsessionattrs", "targetservertype"], &["any"]),
    (Protocol::Postgres, &["clientencoding"], &["UTF8", "UTF-8"]),
    (Protocol::Postgres, &["sslnegotiation"], &["postgres"]),
    (Protocol::Postgres, &["sslminprotocolversion"], &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    (Protocol::Postgres, &["sslcompression"], &["0"]),
    (Protocol::Postgres, &["sslsni"], &["1"]),
    (Protocol::MySql, &["charset", "characterencoding"], &["utf8mb4", "utf8", "UTF-8"]),
    (Protocol::MySql, &["timezone", "servertimezone", "connectiontimezone"], &["UTC", "+00:00"]),
    (Protocol::MySql, &["useunicode"], &["true"]),
    (Protocol::MySql, &["allowpublickeyretrieval"], &["true"]),
];

/// Other drivers' parameters. An error may quote these even where an unknown name could be a part of the password.
const UNSUPPORTED_NAMES: &str = "allowcleartextpasswords authplugin autoreconnect compress connectionlimit \
    fallbackapplicationname gsslib initcommand keepalives keepalivescount keepalivesidle keepalivesinterval \
    krbsrvname loadbalancehosts logintimeout parsetime passfile pgbouncer preparethreshold readonly readtimeout \
    replication requireauth requirepeer service sessionvariables sockettimeout sslcapath sslcertmode sslcipher sslcrl \
    sslcrldir sslcrlpath sslfactory sslmaxprotocolversion sslpassword tcpkeepalive tcpusertimeout timeout tlsversion \
    trustcertificatekeystorepassword trustcertificatekeystoreurl trustservercertificate writetimeout";

/// libpq's variables, each with the parameter that it is the default of.
const VARIABLES: [(&str, &str); 23] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGAPPNAME", "application_name"),
    ("PGOPTIONS", "options"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGSSLMODE", "sslmode"),
    ("PGREQUIRESSL", "requiressl"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLCERT", "sslcert"),
    ("PGSSLKEY", "sslkey"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSERVICE", "service"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
];

pub(super) struct Parameter {
    pub key: Key,
    /// For errors, such as "the parameter `sslmode`".
    pub label: String,
    pub value: String,
    /// The environment variable that it comes from.
    pub variable: Option<&'static str>,
}

impl Parameter {
    fn requires_tls_only(&self) -> bool {
        matches!(self.key, Key::Ssl | Key::RequireSsl) && parse_boolean(&self.value) == Some(true)
    }
}

pub(super) fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}

pub(super) struct Parameters {
    pub protocol: Protocol,
    entries: Vec<Parameter>,
}

impl Protocol {
    pub fn from_url(text: &str) -> Option<Self> {
        match text.split_once("://")?.0 {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            _ => None,
        }
    }
}

impl Key {
    /// Drivers differ in case and in `-` or `_`, so neither counts.
    pub fn from_name(protocol: Protocol, name: &str) -> Option<Self> {
        use Protocol::{MySql, Postgres};
        let normalized = name.to_ascii_lowercase().replace(['-', '_'], "");
        Some(match (protocol, normalized.as_str()) {
            (_, "host") => Self::Host,
            (_, "port") => Self::Port,
            (_, "dbname" | "database") => Self::Database,
            (_, "user" | "username") => Self::User,
            (_, "password") => Self::Password,
            (MySql, _) if name == "connectTimeout" => Self::ConnectTimeoutMillis,
            (_, "connecttimeout") => Self::ConnectTimeout,
            (_, "statementcachecapacity") => Self::StatementCacheCapacity,
            (_, "sslmode") => Self::SslMode,
            (_, "ssl" | "usessl" | "tls") => Self::Ssl,
            (_, "requiressl") => Self::RequireSsl,
            (_, "verifyservercertificate" | "sslverifycert") => Self::VerifyCertificate,
            (_, "sslverifyidentity" | "sslverifyservercert") => Self::VerifyIdentity,
            (_, "sslrootcert" | "sslca" | "serversslcert") => Self::RootCertificate,
            (_, "sslcert") => Self::ClientCertificate,
            (_, "sslkey") => Self::ClientKeyFile,
            (Postgres, "hostaddr") => Self::HostAddress,
            (Postgres, "applicationname") => Self::ApplicationName,
            (Postgres, _) if name == "options" || parse_setting_name(name).is_some() => Self::Options,
            (MySql, "socket" | "unixsocket" | "localsocket" | "socketpath") => Self::Socket,
            (MySql, "collation") => Self::Collation,
            (MySql, "tlssniservername") => Self::ServerName,
            (_, name) if UNSUPPORTED_NAMES.split(' ').any(|known| known == name) => Self::Unsupported,
            (_, name) => Self::Fixed(FIXED_VALUES.iter().position(|row| row.0 == protocol && row.1.contains(&name))?),
        })
    }

    fn sets_tls_mode(self) -> bool {
        matches!(self, Self::SslMode | Self::Ssl | Self::RequireSsl | Self::VerifyCertificate | Self::VerifyIdentity)
    }
}

impl Parameter {
    /// `expected` describes the valid values. The error never quotes the given one.
    pub fn parse<T: FromStr>(&self, expected: &str) -> Result<T, String> {
        self.value.parse().map_err(|_| self.reject(expected))
    }

    pub fn reject(&self, expected: &str) -> String {
        format!("{} must be {expected}", self.label)
    }

    pub fn contradict(&self, other: &Self) -> String {
        format!("{} contradicts {}; remove one of them", self.label, other.label)
    }
}

impl Parameters {
    pub fn new(protocol: Protocol) -> Self {
        Self { protocol, entries: Vec::new() }
    }

    pub fn get(&self, key: Key) -> Option<&Parameter> {
        self.iter().find(|parameter| parameter.key == key)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Parameter> {
        self.entries.iter()
    }

    /// Adds a parameter of the query. Only `options` may be repeated with another value.
    pub fn add(&mut self, key: Key, name: &str, label: String, value: String) -> Result<(), String> {
        if value.is_empty() && key != Key::Unsupported {
            return if key == Key::Password { Ok(()) } else { Err(format!("{label} needs a value")) };
        }
        let value = match parse_setting_name(name) {
            Some(setting) => format!("-c {}", format!("{setting}={value}").replace('\\', r"\\").replace(' ', r"\ ")),
            None => value,
        };
        let parameter = Parameter { key, label, value, variable: None };
        match self.get(key).filter(|earlier| earlier.value != parameter.value) {
            Some(earlier) if !matches!(key, Key::Options | Key::Fixed(_)) => Err(parameter.contradict(earlier)),
            _ => self.push(parameter),
        }
    }

    /// Adds a value unless it is empty or `key` has one.
    pub fn add_default(&mut self, key: Key, label: String, value: String) -> Result<(), String> {
        if value.is_empty() || self.get(key).is_some() {
            return Ok(());
        }
        self.push(Parameter { key, label, value, variable: None })
    }

    /// Adds libpq's variables for what the URL leaves out. sqlx reads most of them too, but skips invalid values.
    pub fn add_variables(&mut self, get_variable: impl Fn(&str) -> Option<String>) -> Result<(), String> {
        for (variable, name) in VARIABLES {
            let key = Key::from_name(Protocol::Postgres, name).expect("each variable names a known parameter");
            let Some(value) = get_variable(variable).filter(|value| !value.is_empty()) else { continue };
            let overrides = |given: &Parameter| match key {
                // sqlx always sends PGOPTIONS, ahead of the URL's `options`.
                Key::Options => false,
                // `ssl=true` is only a lower bound, and must not turn verification off.
                Key::SslMode if value.starts_with("verify") && given.requires_tls_only() => false,
                _ => given.key == key || (given.key.sets_tls_mode() && key.sets_tls_mode()),
            };
            if !self.iter().any(overrides) {
                self.push(Parameter {
                    key,
                    label: format!("the variable {variable}"),
                    value,
                    variable: Some(variable),
                })?;
            }
        }
        Ok(())
    }

    fn push(&mut self, parameter: Parameter) -> Result<(), String> {
        let is_given = |value: &&str| value.eq_ignore_ascii_case(&parameter.value);
        match parameter.key {
            Key::Unsupported => Err(format!("{} is not supported; remove it", parameter.label)),
            Key::Fixed(index) if !FIXED_VALUES[index].2.iter().any(is_given) => {
                Err(format!("{} is supported only as {}", parameter.label, FIXED_VALUES[index].2.join(" or ")))
            }
            _ => {
                self.entries.push(parameter);
                Ok(())
            }
        }
    }
}

/// The PostgreSQL setting that the parameter `name` stands for, as in sqlx's `options[work_mem]`.
fn parse_setting_name(name: &str) -> Option<&str> {
    match name {
        "search_path" | "currentSchema" | "schema" => Some("search_path"),
        _ => name.strip_prefix("options[")?.strip_suffix(']'),
    }
}
