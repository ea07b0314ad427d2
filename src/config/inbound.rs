//! `[inbound.NAME]`

use super::{
    ConfigError, Place,
    secret::Secret,
    value::{List, Rate, Span},
};
use crate::{
    model::{JsonPath, document},
    render::Condition,
};
use reqwest::header::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;
use std::{path::PathBuf, time::Duration};

/// A hook that takes requests at `POST /in/NAME`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InboundTable {
    /// How a request proves itself.
    verify: Scheme,
    /// The token or signing secret, or a list while rotating.
    secret: List<Secret>,
    /// The header that carries the token or the HMAC.
    header: Option<String>,
    /// The query parameter that carries the token.
    query: Option<String>,
    /// How far a signed timestamp may be from now. By default 5m.
    tolerance: Option<Span>,
    /// JSONPath to the records. By default the body, or its items.
    #[serde(default)]
    records: JsonPath,
    /// JSONPath to a record's id. By default `$.id`.
    id: Option<JsonPath>,
    /// JSONPath to a record's idempotency key.
    dedupe: Option<JsonPath>,
    /// The header that carries the sender's delivery id, in place of the scheme's.
    dedupe_header: Option<String>,
    /// JSONPaths at which each record must have a value.
    #[serde(default)]
    require: Vec<JsonPath>,
    /// Jinja expressions over `new` that each record must meet.
    #[serde(default)]
    validate: Vec<RuleText>,
    /// Jinja expression over `new` that makes a record a delete event.
    delete_when: Option<String>,
    /// Largest body in bytes, as received and as decoded. By default 10000000.
    max_body: Option<usize>,
    /// Deepest nesting. By default 64.
    max_depth: Option<usize>,
    /// Most records in one request. By default 100000.
    max_records: Option<usize>,
    /// By default 1000/s.
    rate_limit: Option<Rate>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected a rule in quotes, or { rule = "…", reason = "…" }"#)]
enum RuleText {
    Bare(String),
    Explained { rule: String, reason: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    Token,
    Hmac,
    Standard,
    Stripe,
    Shopify,
    Github,
    Woocommerce,
}

#[derive(Debug)]
pub struct Inbound {
    pub place: Place,
    pub scheme: Scheme,
    secrets: Vec<Secret>,
    pub header: Option<HeaderName>,
    pub query: Option<String>,
    pub tolerance: Duration,
    pub records: JsonPath,
    pub id: JsonPath,
    pub dedupe: Option<JsonPath>,
    pub dedupe_header: Option<HeaderName>,
    pub require: Vec<JsonPath>,
    /// Each with what to say of a record that breaks it.
    pub rules: Vec<(Condition, String)>,
    pub delete_when: Option<Condition>,
    pub max_body: usize,
    pub max_depth: usize,
    pub max_records: usize,
    pub rate_limit: Rate,
}

impl InboundTable {
    pub fn resolve(self, place: Place) -> Result<Inbound, ConfigError> {
        let scheme = self.verify;
        place.require(!self.secret.is_empty(), "secret", "is empty; `rowhook secret` makes one")?;
        let takes_header = self.header.is_none() || matches!(scheme, Scheme::Token | Scheme::Hmac);
        place.require(takes_header, "header", "is for `token` and `hmac`; the other schemes have their own")?;
        place.require(self.query.is_none() || scheme == Scheme::Token, "query", "is for `verify = \"token\"`")?;
        let has_window = self.tolerance.is_none() || matches!(scheme, Scheme::Standard | Scheme::Stripe);
        place.require(has_window, "tolerance", "is for `standard` and `stripe`; the other schemes sign no time")?;

        let header = |key, name: Option<String>| {
            name.map(|name| name.parse().map_err(|_| place.error(key, "is not a header name"))).transpose()
        };
        let limit = |key, given: Option<usize>, default, most: usize| {
            let limit = given.unwrap_or(default);
            place.require((1..=most).contains(&limit), key, format!("must be from 1 to {most}")).map(|()| limit)
        };
        let condition = |key, text: &str| Condition::compile(text).map_err(|problem| place.error(key, problem));
        let rule = |text| match text {
            RuleText::Bare(rule) => Ok((condition("validate", &rule)?, format!("`{rule}` does not hold"))),
            RuleText::Explained { rule, reason } => Ok((condition("validate", &rule)?, reason)),
        };
        Ok(Inbound {
            scheme,
            secrets: self.secret.to_vec(),
            header: header("header", self.header)?,
            query: self.query,
            tolerance: self.tolerance.map_or(Duration::from_mins(5), |span| span.0),
            records: self.records,
            id: self.id.map_or_else(|| JsonPath::parse("$.id"), Ok).map_err(|problem| place.error("id", problem))?,
            dedupe: self.dedupe,
            dedupe_header: header("dedupe_header", self.dedupe_header)?,
            require: self.require,
            rules: self.validate.into_iter().map(rule).collect::<Result<_, ConfigError>>()?,
            delete_when: self.delete_when.map(|text| condition("delete_when", &text)).transpose()?,
            max_body: limit("max_body", self.max_body, 10_000_000, 100_000_000)?,
            max_depth: limit("max_depth", self.max_depth, document::DEEPEST, 200)?,
            max_records: limit("max_records", self.max_records, 100_000, 1_000_000)?,
            rate_limit: self.rate_limit.unwrap_or(Rate { count: 1_000, interval: Duration::from_millis(1) }),
            place,
        })
    }
}

impl Inbound {
    pub fn name(&self) -> &str {
        self.place.name()
    }

    pub fn secrets(&self) -> Result<Vec<String>, ConfigError> {
        let fix = match self.scheme {
            Scheme::Stripe | Scheme::Shopify => "the provider issues it".to_owned(),
            _ => format!("`rowhook secret {}` makes one", self.name()),
        };
        let reveal = |secret: &Secret| {
            let is_to_be_made = secret.file(&self.place).is_none_or(|path| path.try_exists().is_ok_and(|is| !is));
            let problem = match secret.reveal(&self.place) {
                Ok(secret) if !secret.trim().is_empty() => return Ok(secret),
                Ok(_) => format!("is empty; {fix}"),
                Err(problem) if is_to_be_made => format!("{problem}; {fix}"),
                Err(problem) => problem,
            };
            Err(self.place.error("secret", problem))
        };
        self.secrets.iter().map(reveal).collect()
    }

    /// The query parameter that may carry the token.
    pub fn token_parameter(&self) -> Option<&str> {
        self.query.as_deref().or((self.scheme == Scheme::Token && self.header.is_none()).then_some("token"))
    }

    /// A file that `secret` names and that does not exist yet.
    pub fn missing_secret_file(&self) -> Option<PathBuf> {
        self.secrets.iter().filter_map(|secret| secret.file(&self.place)).find(|path| !path.exists())
    }
}
