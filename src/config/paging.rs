//! A pull's `paging` and `since`: how it gets to the next page, and how it asks only for what is new.

use super::{ConfigError, Place, value::Span};
use crate::model::JsonPath;
use chrono::DateTime;
use chrono_tz::Tz;
use reqwest::header::HeaderName;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;

/// How to get to the next page.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PagingTable {
    pub(super) by: By,
    /// The query parameter or GraphQL variable for the page, or its place in `body`, such as `$.page`.
    /// By default `page`, `offset` or `cursor`.
    pub(super) param: Option<String>,
    /// The first page number or offset. By default it is detected.
    pub(super) start: Option<u64>,
    /// JSONPath to the next page's cursor or URL.
    pub(super) next: Option<RawLocator>,
    /// The response header with the next page's cursor or URL, in place of `next`.
    #[serde(alias = "header")]
    pub(super) next_header: Option<String>,
    /// JSONPath to a value that is false or null on the last page.
    pub(super) more: Option<RawLocator>,
    /// The status with which the API answers the page after the last, such as 400.
    pub(super) end_status: Option<u16>,
    /// The most pages in one run. By default 10000.
    pub(super) max_pages: Option<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum By {
    #[default]
    Auto,
    Link,
    NextUrl,
    #[serde(alias = "header")]
    Cursor,
    Page,
    Offset,
    None,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = r#"expected a JSONPath in quotes, or { header = "Name" }"#)]
#[schemars(inline)]
pub enum RawLocator {
    Path(String),
    Header { header: String },
}

/// Asks only for records that have changed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SinceTable {
    /// JSONPath to a record's time of change, or to a number that only grows.
    pub(super) field: JsonPath,
    /// The query parameter or GraphQL variable for its greatest value so far, or its place in `body`.
    pub(super) param: Option<String>,
    /// What is sent while there is no such value. By default nothing.
    pub(super) start: Option<Value>,
    /// How much earlier to start, for records that show up late.
    pub(super) overlap: Option<Span>,
    /// How to write the time, such as `%Y-%m-%d %H:%M:%S` or `%s`. By default as the API did.
    pub(super) format: Option<String>,
}

#[derive(Debug)]
pub struct Paging {
    pub step: Step,
    pub more: Option<Locator>,
    pub end_status: Option<u16>,
    pub max_pages: u64,
}

/// Where a response has a value: at `path` in its body, or else in `header`.
#[derive(Debug)]
pub struct Locator {
    pub path: Option<JsonPath>,
    pub header: Option<HeaderName>,
}

#[derive(Debug)]
pub enum Step {
    /// The `Link` header, or else a URL under a usual name in the body.
    Auto,
    Link,
    NextUrl(Locator),
    Cursor(Locator),
    Page {
        start: Option<u64>,
    },
    Offset {
        start: Option<u64>,
    },
    None,
}

#[derive(Debug)]
pub struct Since {
    pub field: JsonPath,
    /// As JSON.
    pub start: Option<String>,
    pub overlap: Duration,
    pub format: Option<String>,
    pub zone: Tz,
}

/// Where a value goes in a request.
#[derive(Debug)]
pub enum Param {
    Query(String),
    /// The names that lead to it, through objects only.
    Body(Vec<String>),
}

impl PagingTable {
    pub(super) fn param(&self) -> Option<&str> {
        let usual = match self.by {
            By::Cursor => "cursor",
            By::Page => "page",
            By::Offset => "offset",
            By::Auto | By::Link | By::NextUrl | By::None => return None,
        };
        Some(self.param.as_deref().unwrap_or(usual))
    }

    pub(super) fn resolve(self, place: &Place) -> Result<Paging, ConfigError> {
        let only_by = |styles: &str| format!("needs `by` to be {styles}");
        let counts = matches!(self.by, By::Page | By::Offset);
        place.require(self.param.is_none() || self.param().is_some(), "param", only_by("page, offset or cursor"))?;
        place.require(self.start.is_none() || counts, "start", only_by("page or offset"))?;
        place.require(self.max_pages != Some(0), "max_pages", "must be 1 or more")?;
        place.require(self.end_status.is_none() || counts, "end_status", only_by("page or offset"))?;
        let is_error_status = self.end_status.is_none_or(|status| (400..600).contains(&status) && status != 429);
        place.require(is_error_status, "end_status", "must be an HTTP status from 400 to 599, other than 429")?;
        let has_both = self.next.is_some() && self.next_header.is_some();
        place.require(!has_both, "", "use only one of `next` and `next_header`")?;
        let next_key = if self.next_header.is_some() { "next_header" } else { "next" };
        let resolve_locator = |key, locator: Option<RawLocator>| {
            locator.map(RawLocator::resolve).transpose().map_err(|problem| place.error(key, problem))
        };
        let next = self.next.or(self.next_header.map(|header| RawLocator::Header { header }));
        let step = match (self.by, resolve_locator(next_key, next)?) {
            (By::NextUrl, Some(next)) => Step::NextUrl(next),
            (By::Cursor, Some(next)) => Step::Cursor(next),
            (By::NextUrl | By::Cursor, None) => {
                return Err(place.error("", "`next` is missing; add its JSONPath, or name a header in `next_header`"));
            }
            (_, Some(_)) => return Err(place.error(next_key, only_by("cursor or next_url"))),
            (By::Page, None) => Step::Page { start: self.start },
            (By::Offset, None) => Step::Offset { start: self.start },
            (By::Auto, None) => Step::Auto,
            (By::Link, None) => Step::Link,
            (By::None, None) => Step::None,
        };
        let more = resolve_locator("more", self.more)?;
        Ok(Paging { step, more, end_status: self.end_status, max_pages: self.max_pages.unwrap_or(10_000) })
    }
}

impl RawLocator {
    fn resolve(self) -> Result<Locator, String> {
        let from_header = |name: &str| {
            let header = name.trim().parse().map_err(|_| format!("`{name}` is not a valid header name"))?;
            Ok(Locator { path: None, header: Some(header) })
        };
        let text = match self {
            Self::Header { header } => return from_header(&header),
            Self::Path(text) => text,
        };
        if let Some(name) = text.strip_prefix("header:").or(text.strip_prefix("headers:")) {
            return from_header(name);
        }
        let path = JsonPath::parse(&text)?;
        let header = match path.member_names().as_deref() {
            Some([name] | ["header" | "headers" | "_headers", name]) => name.parse().ok(),
            _ => None,
        };
        Ok(Locator { path: Some(path), header })
    }
}

impl SinceTable {
    pub(super) fn resolve(self, place: &Place, zone: Tz) -> Result<Since, ConfigError> {
        let is_valid =
            self.format.iter().all(|format| DateTime::UNIX_EPOCH.format(format).write_to(&mut String::new()).is_ok());
        place.require(is_valid, "format", "is not a time format; write it like %Y-%m-%dT%H:%M:%SZ")?;
        let is_plain = self.start.iter().all(|start| start.is_string() || start.is_number());
        place.require(is_plain, "start", "expected text in quotes, or a number")?;
        Ok(Since {
            field: self.field,
            start: self.start.map(|start| start.to_string()),
            overlap: self.overlap.map_or(Duration::ZERO, |span| span.0),
            format: self.format,
            zone,
        })
    }
}

impl Param {
    pub(super) fn resolve(name: &str, body: Option<&Value>, is_graphql: bool) -> Result<Self, String> {
        const OBJECTS_ONLY: &str = "has to lead through objects only, such as $.page.cursor";
        // OData's query parameters, such as `$skip`, start with `$` too.
        let path: Vec<_> = if name.starts_with("$.") || name.starts_with("$[") {
            let path = JsonPath::parse(name)?;
            let names = path.member_names().filter(|_| !path.has_wildcard()).ok_or(OBJECTS_ONLY)?;
            names.into_iter().map(str::to_owned).collect()
        } else if is_graphql {
            vec!["variables".to_owned(), name.to_owned()]
        } else {
            return Ok(Self::Query(name.to_owned()));
        };
        let mut value = body.ok_or("is a place in the body; add `body`, or name a query parameter")?;
        for name in &path {
            if !(value.is_object() || value.is_null()) {
                return Err(OBJECTS_ONLY.to_owned());
            }
            value = &value[name];
        }
        Ok(Self::Body(path))
    }
}
