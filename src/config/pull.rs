//! `[pull.NAME]`

use super::{
    ConfigError, Connection, OAuth2, Place, Schedule,
    auth::{ApiKey, Basic},
    netsuite::{NetSuiteTable, SuiteQl},
    paging::{Paging, PagingTable, Param, Since, SinceTable},
    secret::Secret,
    value::{List, Rate, Span},
};
use crate::model::JsonPath;
use chrono_tz::Tz;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::{collections::BTreeMap, path::PathBuf, time::Duration};

const LONGEST_DEFAULT_JITTER: Duration = Duration::from_secs(30);

/// An API whose records are fetched on a schedule.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullTable {
    /// The first page. `https://`; `http://` for loopback, or with `allow_http`.
    pub(super) url: Option<Secret>,
    /// Allows unencrypted requests to other hosts.
    #[serde(default)]
    allow_http: bool,
    /// Interval, down to 100ms. By default 15m.
    every: Option<Span>,
    /// Five-field cron, in place of `every`.
    cron: Option<String>,
    /// Longest random delay of a run. By default a tenth of the interval, and at most 30s.
    jitter: Option<Span>,
    /// Zone of `cron`, and of times that the API writes without one. By default UTC.
    timezone: Option<String>,
    /// JSON to POST, in place of a GET.
    pub(super) body: Option<String>,
    /// A GraphQL query to POST.
    pub(super) graphql: Option<String>,
    /// Its fixed variables.
    variables: Option<Map<String, Value>>,
    /// JSONPath to the records. By default the whole response.
    pub(super) records: Option<JsonPath>,
    /// The field that identifies a record, or a list of them. Records are then compared with the stored IDs.
    pub(super) id: Option<List<String>>,
    /// With `id`: fields that do not count as an edit. A nested one reads `a.b`.
    #[serde(default)]
    pub(super) ignore: List<String>,
    /// With `id`: false if the API lists only some of its records, so that a missing one is no delete.
    deletes: Option<bool>,
    /// With `id` and `since`: how often all records are listed, to find deletes. By default 1h.
    sweep_every: Option<Span>,
    /// Without `id`: JSONPath to a key by which repeated records are dropped.
    pub(super) dedupe: Option<JsonPath>,
    /// What becomes of the records that exist at the start. By default silent with `id`, else send.
    first_run: Option<FirstRun>,
    pub(super) paging: Option<PagingTable>,
    pub(super) since: Option<SinceTable>,
    /// A NetSuite record type, such as `netsuite.sales_order`.
    preset: Option<String>,
    netsuite: Option<NetSuiteTable>,
    /// Header names and values.
    #[serde(default)]
    pub(super) headers: BTreeMap<String, Secret>,
    /// A bearer token.
    bearer: Option<Secret>,
    basic: Option<Basic>,
    api_key: Option<ApiKey>,
    pub(super) oauth2: Option<OAuth2>,
    /// PEM certificates to trust beside the system's.
    ca_file: Option<PathBuf>,
    /// PEM file of a client certificate.
    client_cert: Option<PathBuf>,
    /// PEM file of its key, unless that is in `client_cert`.
    client_key: Option<PathBuf>,
    /// For each request. By default 15s.
    pub(super) timeout: Option<Span>,
    rate_limit: Option<Rate>,
    /// Largest response, in bytes. By default 10000000.
    max_response: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FirstRun {
    Silent,
    Send,
}

#[derive(Debug)]
pub struct Pull {
    pub connection: Connection,
    pub schedule: Schedule,
    pub jitter: Duration,
    pub ask: Ask,
    pub records: JsonPath,
    pub paging: Paging,
    pub since: Option<Since>,
    /// Empty where each record is a new event.
    pub id: Vec<JsonPath>,
    pub ignore: Vec<String>,
    pub deletes: bool,
    pub sweep_every: Duration,
    pub dedupe: Option<JsonPath>,
    pub first_run: FirstRun,
    /// The least time between two requests.
    pub spacing: Duration,
    pub max_response: usize,
}

/// What a request holds, and where the page and the cursor go in it.
#[derive(Debug)]
pub enum Ask {
    Plain { body: Option<Value>, page: Option<Param>, since: Option<Param> },
    SuiteQl(SuiteQl),
}

impl Pull {
    pub fn name(&self) -> &str {
        self.connection.place.name()
    }
}

impl PullTable {
    pub fn resolve(mut self, place: Place) -> Result<Pull, ConfigError> {
        let ask = match (self.netsuite.take(), self.preset.take()) {
            (Some(netsuite), preset) => Ask::SuiteQl(netsuite.fill_in(&mut self, preset.as_deref(), &place)?),
            (None, Some(_)) => return Err(place.error("preset", "needs the account and its login in `netsuite`")),
            (None, None) => self.plain_ask(&place)?,
        };
        let id = self.id(&place)?;
        let ignore = self.ignore.iter().map(|field| parse_ignored_field(field)).collect::<Result<_, _>>();
        let ignore = ignore.map_err(|problem| place.error("ignore", problem))?;
        let zone = self
            .timezone
            .as_deref()
            .map_or(Ok(Tz::UTC), super::zone_named)
            .map_err(|problem| place.error("timezone", problem))?;
        let schedule = Schedule::resolve(&place, self.every, self.cron.as_deref(), zone)?;
        let usual_jitter = (schedule.interval(chrono::Utc::now()) / 10).min(LONGEST_DEFAULT_JITTER);
        let paging = self.paging.unwrap_or_default().resolve(&place.child("paging"))?;
        let since = self.since.map(|since| since.resolve(&place.child("since"), zone)).transpose()?;
        let connection = Connection {
            url: self.url.ok_or_else(|| place.error("", "`url` is missing; add it"))?,
            place,
            allow_http: self.allow_http,
            timeout: self.timeout.map_or(Duration::from_secs(15), |span| span.0),
            headers: self.headers,
            bearer: self.bearer,
            basic: self.basic,
            api_key: self.api_key,
            oauth2: self.oauth2,
            ca_file: self.ca_file,
            client_cert: self.client_cert,
            client_key: self.client_key,
        };
        connection.validate()?;
        Ok(Pull {
            connection,
            schedule,
            jitter: self.jitter.map_or(usual_jitter, |span| span.0),
            ask,
            records: self.records.unwrap_or_default(),
            paging,
            since,
            ignore,
            deletes: self.deletes.unwrap_or(true),
            sweep_every: self.sweep_every.map_or(Duration::from_hours(1), |span| span.0),
            dedupe: self.dedupe,
            first_run: self.first_run.unwrap_or(if id.is_empty() { FirstRun::Send } else { FirstRun::Silent }),
            id,
            spacing: self.rate_limit.map_or(Duration::ZERO, |rate| rate.interval),
            max_response: self.max_response.unwrap_or(10_000_000),
        })
    }

    fn id(&self, place: &Place) -> Result<Vec<JsonPath>, ConfigError> {
        let Some(id) = &self.id else {
            let given = [
                ("ignore", !self.ignore.is_empty()),
                ("deletes", self.deletes.is_some()),
                ("sweep_every", self.sweep_every.is_some()),
            ];
            place.refuse(&given, "needs `id`")?;
            return Ok(Vec::new());
        };
        place.require(!id.is_empty(), "id", "is empty; name a field")?;
        place.require(self.dedupe.is_none(), "dedupe", "`id` drops repeats already; remove one of them")?;
        id.iter().map(|path| JsonPath::parse(path).map_err(|problem| place.error("id", problem))).collect()
    }

    fn plain_ask(&self, place: &Place) -> Result<Ask, ConfigError> {
        let is_graphql = self.graphql.is_some();
        place.require(is_graphql || self.variables.is_none(), "variables", "needs `graphql`")?;
        place.require(
            !is_graphql || self.records.is_some(),
            "graphql",
            "needs `records`, such as $.data.orders.nodes",
        )?;
        let not_json = |error| place.error("body", format!("is not JSON: {error}"));
        let body = match (&self.body, &self.graphql) {
            (Some(_), Some(_)) => return Err(place.error("", "use only one of `body` and `graphql`")),
            (Some(body), None) => Some(serde_json::from_str(body).map_err(not_json)?),
            (None, Some(query)) => {
                Some(json!({ "query": query, "variables": self.variables.clone().unwrap_or_default() }))
            }
            (None, None) => None,
        };
        let param = |key, name: Option<&str>| {
            name.map(|name| Param::resolve(name, body.as_ref(), is_graphql).map_err(|fix| place.error(key, fix)))
                .transpose()
        };
        let page = param("paging.param", self.paging.as_ref().and_then(PagingTable::param))?;
        let since = param("since.param", self.since.as_ref().and_then(|since| since.param.as_deref()))?;
        place.require(since.is_some() == self.since.is_some(), "since", "`param` is missing; add it")?;
        Ok(Ask::Plain { body, page, since })
    }
}

/// Converts an entry of `ignore` to dotted member names. A plain name may start with `$`, as `$etag` does.
fn parse_ignored_field(field: &str) -> Result<String, String> {
    if !field.starts_with("$.") && !field.contains(['[', '\\']) {
        return Ok(field.to_owned());
    }
    let names = JsonPath::parse(field)?.member_names().map(|names| names.join("."));
    let names = names.filter(|_| !field.contains(".*"));
    names.ok_or_else(|| format!("`{field}` has an index or `.*`; write it like images[*].signed_url"))
}
