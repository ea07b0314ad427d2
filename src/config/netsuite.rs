//! `[pull.NAME.netsuite]`: fills in a pull that runs SuiteQL over NetSuite's REST API.

use super::{
    ClientAuth, ConfigError, OAuth2, Place, Provider,
    paging::{By, PagingTable, RawLocator, SinceTable},
    pull::PullTable,
    secret::Secret,
    value::{List, Span},
};
use crate::model::JsonPath;
use figment::providers::{Format, Toml};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{collections::BTreeMap, time::Duration};
use url::Url;

/// 1,000 rows is the largest page that NetSuite gives.
const QUERY_PATH: &str = "/services/rest/query/v1/suiteql?limit=1000";
const TOKEN_PATH: &str = "/services/rest/auth/oauth2/v1/token";
const PRESETS: &str = include_str!("../../config/presets/netsuite.toml");

/// A NetSuite account, and what to read from it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NetSuiteTable {
    /// The account ID, such as `1234567` or `1234567_SB1`.
    account: String,
    /// Of the integration record.
    client_id: Secret,
    /// What NetSuite shows for the certificate under OAuth 2.0 Client Credentials (M2M) Setup.
    certificate_id: Secret,
    /// The certificate's key, as PEM.
    private_key: Secret,
    /// A SuiteQL table. By default the preset's.
    table: Option<String>,
    /// A SELECT, in place of `table`.
    query: Option<String>,
    /// Columns or expressions with an alias. By default the preset's, else all.
    columns: Option<List<String>>,
    /// SuiteQL filter, beside the preset's.
    #[serde(rename = "where")]
    filter: Option<String>,
    /// The column with the time of the last change. By default the preset's.
    modified: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Preset {
    table: Option<String>,
    columns: Vec<String>,
    #[serde(rename = "where")]
    filter: Option<String>,
    modified: Option<String>,
}

#[derive(Debug)]
pub struct SuiteQl {
    pub columns: Vec<String>,
    pub from: String,
    pub filters: Vec<String>,
    /// A column of whole numbers.
    pub id: String,
    pub modified: Option<String>,
}

impl SuiteQl {
    /// The field that `modified` is read into, since NetSuite writes dates as its user prefers, without the time.
    pub const STAMP: &str = "modified_utc";

    /// The fields that change when a record is saved unchanged. A column that `columns` names is compared.
    fn list_timestamp_fields(&self) -> Vec<String> {
        let Some(modified) = &self.modified else { return Vec::new() };
        let selects_all = self.columns.iter().any(|column| column.ends_with(".*"));
        [Self::STAMP.to_owned()].into_iter().chain(selects_all.then(|| modified.to_lowercase())).collect()
    }
}

impl NetSuiteTable {
    pub(super) fn fill_in(
        self,
        pull: &mut PullTable,
        preset: Option<&str>,
        place: &Place,
    ) -> Result<SuiteQl, ConfigError> {
        let given = [
            ("body", pull.body.is_some()),
            ("graphql", pull.graphql.is_some()),
            ("records", pull.records.is_some()),
            ("paging", pull.paging.is_some()),
            ("since", pull.since.is_some()),
            ("oauth2", pull.oauth2.is_some()),
        ];
        place.refuse(&given, "`netsuite` sets it; remove it")?;
        let base = self.base(pull.url.as_ref(), place)?;
        let query = self.query(pull.id.get_or_insert(List::One("id".to_owned())), preset, place)?;

        let path = |text: &str| JsonPath::parse(text).expect("a plain name is a valid path");
        pull.url = Some(Secret::Text(format!("{base}{QUERY_PATH}")));
        pull.headers.insert("prefer".to_owned(), Secret::Text("transient".to_owned()));
        pull.timeout.get_or_insert(Span(Duration::from_secs(60)));
        pull.id = Some(List::One(query.id.clone()));
        pull.records = Some(path("items"));
        pull.paging = Some(PagingTable {
            by: By::Cursor,
            next: Some(RawLocator::Path(format!("items[-1].{}", query.id))),
            more: Some(RawLocator::Path("hasMore".to_owned())),
            ..PagingTable::default()
        });
        pull.since = query.modified.as_ref().map(|_| SinceTable {
            field: path(SuiteQl::STAMP),
            param: None,
            start: None,
            overlap: Some(Span(Duration::from_mins(5))),
            format: None,
        });
        pull.ignore = List::Many(pull.ignore.iter().cloned().chain(query.list_timestamp_fields()).collect());
        pull.oauth2 = Some(OAuth2 {
            token_url: Secret::Text(format!("{base}{TOKEN_PATH}")),
            client_id: self.client_id,
            client_secret: None,
            private_key: Some(self.private_key),
            key_id: Some(self.certificate_id),
            algorithm: None,
            scope: Some("rest_webservices".to_owned()),
            audience: None,
            refresh_token: None,
            client_auth: ClientAuth::Body,
            provider: Provider::NetSuite,
        });
        Ok(query)
    }

    /// The account's address, unless `url` gives another.
    fn base(&self, url: Option<&Secret>, place: &Place) -> Result<String, ConfigError> {
        let is_id = !self.account.is_empty() && self.account.chars().all(|c| is_in_a_name(c) || c == '-');
        place.require(is_id, "netsuite.account", "write it like \"1234567\" or \"1234567_SB1\"")?;
        match url {
            None => Ok(format!("https://{}.suitetalk.api.netsuite.com", self.account.to_lowercase().replace('_', "-"))),
            Some(Secret::Text(url)) if Url::parse(url).is_ok_and(|url| url.path() == "/") => {
                Ok(url.trim_end_matches('/').to_owned())
            }
            Some(_) => Err(place.error("url", "with `netsuite` it is text without a path; remove it to use `account`")),
        }
    }

    fn query(&self, id: &[String], preset: Option<&str>, place: &Place) -> Result<SuiteQl, ConfigError> {
        let presets: BTreeMap<String, Preset> = Toml::from_str(PRESETS).expect("the built-in presets are valid");
        let presets = presets.into_iter().map(|(name, preset)| (format!("netsuite.{name}"), preset)).collect();
        let none = Preset::default();
        let preset = preset.map_or(Ok(&none), |name| place.find("preset", "preset", &presets, name))?;
        let id = match id {
            [id] if !id.is_empty() && id.chars().all(is_in_a_name) => id.to_lowercase(),
            _ => return Err(place.error("id", "with `netsuite` it is the name of one column of whole numbers")),
        };
        let (from, name) = match (self.table.as_ref().or(preset.table.as_ref()), &self.query) {
            (Some(table), None) => (table.clone(), table.as_str()),
            (None, Some(query)) => (format!("({}\n) q", query.trim().trim_end_matches(';')), "q"),
            _ => return Err(place.error("netsuite", "needs one of `table`, `query` and the pull's `preset`")),
        };
        let mut columns = self.columns.as_deref().unwrap_or(&preset.columns).to_vec();
        if columns.is_empty() || columns == ["*"] {
            columns = vec![format!("{name}.*")];
        } else if !columns.iter().any(|column| column.eq_ignore_ascii_case(&id)) {
            columns.insert(0, id.clone());
        }
        let filters = preset.filter.iter().chain(&self.filter).cloned().collect();
        Ok(SuiteQl { columns, from, filters, id, modified: self.modified.clone().or(preset.modified.clone()) })
    }
}

fn is_in_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
