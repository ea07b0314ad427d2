//! Pagination fields in a response's headers and around its records, under the names that APIs commonly use.

use super::envelope::{is_set, normalize_name};
use crate::model::{document, json};
use reqwest::header::{CONTENT_RANGE, HeaderMap};
use std::collections::HashSet;

/// The words that may follow `next` in the name of a pointer to the next page. All names here are as `normalize_name`
/// returns them.
const NEXT_WORDS: &str = "batch continuation cursor href id index info items key link marker number num offset page \
    pagination position range records results row start token uri url";
const CONTINUATION_NAMES: [&str; 5] =
    ["continuation", "continuationtoken", "continue", "lastevaluatedkey", "sforcelocator"];
/// These may also describe the current page, or be set on the last one.
const AMBIGUOUS_TOKEN_NAMES: [&str; 9] =
    ["after", "bookmark", "cursor", "endcursor", "marker", "offset", "pagetoken", "paginationtoken", "scrollid"];
const MORE_NAMES: [&str; 7] =
    ["istruncated", "more", "moreavailable", "moreitems", "morerecords", "moreresults", "truncated"];
const LAST_NAMES: [&str; 6] = ["done", "endofstream", "islast", "islastpage", "last", "lastpage"];
const PAGE_TOTAL_NAMES: [&str; 5] = ["numberofpages", "numpages", "pagestotal", "paginationpagecount", "totalpages"];
/// These may also be the last page's index, or the record count of the current page.
const AMBIGUOUS_PAGE_TOTAL_NAMES: [&str; 6] = ["lastpage", "nbpages", "pagecount", "pages", "pagetotal", "totalpage"];
const RECORD_TOTAL_NAMES: [&str; 13] = [
    "numfound",
    "odatacount",
    "paginationtotal",
    "total",
    "totalcount",
    "totalelements",
    "totalentries",
    "totalhits",
    "totalitems",
    "totalrecords",
    "totalresults",
    "totalrows",
    "totalsize",
];
/// Headers and objects with one of these in their name hold other counts than the listing's.
const UNRELATED_NAME_PARTS: [&str; 10] =
    ["aggregat", "cost", "facet", "quota", "ratelimit", "shards", "stats", "summary", "time", "totals"];

#[derive(Clone, Copy, PartialEq)]
pub struct Total {
    pub value: u64,
    /// Whether its name leaves no doubt that it covers the whole listing, so that it may end one.
    pub is_reliable: bool,
}

#[derive(Default)]
pub struct Hints {
    pub more: Option<bool>,
    pub page_total: Option<Total>,
    pub record_total: Option<Total>,
    next_url: Option<String>,
    token: Option<TokenSource>,
    ambiguous_token: Option<TokenSource>,
    /// Whether there is a field for the next page, even an empty one.
    has_next_field: bool,
}

enum TokenSource {
    Header(String),
    Member(String),
}

impl Hints {
    pub fn from_response(headers: &HeaderMap, json: &str, records: &[&str]) -> Self {
        let mut hints = Self::default();
        hints.read_object(json, &records.iter().map(|record| record.as_ptr()).collect());
        for (name, value) in headers {
            let Ok(value) = value.to_str() else { continue };
            match value.rsplit_once('/').filter(|_| name == CONTENT_RANGE && !value.starts_with("bytes")) {
                Some((_, total)) => hints.read_field("total", total, true),
                None if is_unrelated(&normalize_name(name.as_str())) => false,
                None => hints.read_field(name.as_str(), &convert_header_to_json(value), true),
            };
        }
        hints
    }

    /// A record's own fields say nothing about pages.
    fn read_object(&mut self, json: &str, records: &HashSet<*const u8>) {
        if !json.starts_with('{') || records.contains(&json.as_ptr()) {
            return;
        }
        for (name, value) in document::members(json) {
            let normalized = normalize_name(&name);
            if ["link", "links"].contains(&&*normalized) && value.starts_with('[') {
                document::each_child(value, |_, link| self.read_link(link, records));
            } else if !self.read_field(&name, value, false) && !is_unrelated(&normalized) {
                self.read_object(value, records);
            }
        }
    }

    /// Reads `{"rel": "next", "href": …}`.
    fn read_link(&mut self, link: &str, records: &HashSet<*const u8>) {
        let is_next = |(name, value): &(_, &str)| (name == "rel" || name == "relation") && *value == r#""next""#;
        if !records.contains(&link.as_ptr()) && document::members(link).iter().any(is_next) {
            self.read_field("next", link, false);
        }
    }

    /// Returns whether the field is about pagination. `value` is JSON.
    fn read_field(&mut self, name: &str, value: &str, is_header: bool) -> bool {
        let normalized = normalize_name(name);
        // A header's name may start with the vendor's, as in `X-WP-TotalPages`.
        let is_named = |names: &[&str]| {
            names.iter().any(|known| normalized == *known || (is_header && normalized.ends_with(known)))
        };
        let source = || if is_header { TokenSource::Header } else { TokenSource::Member }(name.to_owned());
        let (is_boolean, number) = (matches!(value, "true" | "false"), value.trim_matches('"').parse::<u64>().ok());
        let is_next = normalized.rsplit_once("next").is_some_and(|(_, suffix)| consists_of_next_words(suffix));
        if normalized.contains("hasmore") || normalized.contains("hasnext") || (is_boolean && is_named(&MORE_NAMES)) {
            self.more = self.more.max(Some(is_set(value)));
        } else if is_boolean && LAST_NAMES.contains(&normalized.trim_start_matches('x')) {
            // `true` does not override a link, since a flag with such a name may mean something else.
            self.more = self.more.max((value == "false").then_some(true));
            self.has_next_field = true;
        } else if is_next || is_named(&CONTINUATION_NAMES) {
            self.has_next_field = true;
            let members = document::members(value);
            let target = members.iter().find(|(name, _)| ["href", "uri", "url"].contains(&&**name));
            let target = target.map_or(value, |(_, target)| target);
            // A token in base64 may start with a slash.
            let is_token = normalized.ends_with("token") && !target.contains("://") && !target.contains('?');
            match document::text(target).filter(|text| is_url(text)) {
                Some(url) if is_next && !is_token => self.next_url = Some(url.into_owned()),
                _ if is_set(target) && target != "-1" => self.token = Some(source()),
                _ => {}
            }
        } else if is_named(&AMBIGUOUS_TOKEN_NAMES)
            && !normalized.contains("retry")
            && number.map_or(value.starts_with('"'), |_| is_header && !is_named(&["offset"]))
        {
            self.ambiguous_token = is_set(value).then(source).or(self.ambiguous_token.take());
        } else if let Some(value) = number {
            if is_named(&PAGE_TOTAL_NAMES) {
                self.page_total = Some(Total { value, is_reliable: true });
            } else if is_named(&AMBIGUOUS_PAGE_TOTAL_NAMES) {
                self.page_total.get_or_insert(Total { value, is_reliable: false });
            } else if is_named(&RECORD_TOTAL_NAMES) {
                let is_specific = !normalized.ends_with("total") || is_named(&["paginationtotal", "wptotal", "xtotal"]);
                self.record_total =
                    Some(Total { value, is_reliable: is_header && (is_specific || normalized == "total") });
            } else if is_named(&["count"]) && (!is_header || normalized.ends_with("resultcount")) {
                self.record_total.get_or_insert(Total { value, is_reliable: false });
            }
        } else {
            return false;
        }
        true
    }

    pub fn get_next_url(&self) -> Option<&str> {
        self.next_url.as_deref().filter(|_| self.more != Some(false))
    }

    pub fn has_next_pointer(&self) -> bool {
        self.next_url.is_some() || self.token.is_some()
    }

    /// Whether a flag or a total says that more follows `page_count` pages with `record_count` records in all.
    pub fn reports_more(&self, page_count: u64, record_count: u64) -> bool {
        let exceeds = |total: Option<Total>, count| total.is_some_and(|total| total.value > count);
        self.more.unwrap_or(exceeds(self.page_total, page_count) || exceeds(self.record_total, record_count))
    }

    /// Names the field that says that more follows a page with no link, after `page_count` pages with `record_count`
    /// records in all.
    pub fn describe_more_pages(&self, page_count: u64, record_count: u64, has_records: bool) -> Option<String> {
        if self.more == Some(false) {
            return None;
        }
        let is_only_page = page_count == 1 && has_records;
        let token =
            self.token.as_ref().or(self.ambiguous_token.as_ref().filter(|_| is_only_page && !self.has_next_field));
        // Across several pages, concurrent changes make the count differ a little from the total.
        let tolerance = if is_only_page { 0 } else { record_count / page_count.max(1) };
        // A record total may count hidden records, so a page total that has been reached overrides it.
        let is_last_page = self.page_total.is_some_and(|total| total.is_reliable && total.value == page_count);
        let record_total =
            self.record_total.filter(|total| has_records && !is_last_page && total.value > record_count + tolerance);
        match (token, self.page_total.filter(|total| total.value > page_count), record_total) {
            (Some(TokenSource::Header(name)), ..) => Some(format!(
                r#"The header `{name}` is set: use {{ by = "cursor", param = "…", next_header = "{name}" }}"#
            )),
            (Some(TokenSource::Member(name)), ..) => Some(format!("The field `{name}` is set")),
            (_, Some(total), _) => Some(format!("It reports {} pages", total.value)),
            (_, _, Some(total)) => Some(format!(
                r#"It reports {} records, and {record_count} were listed; if that is all, use {{ by = "none" }}"#,
                total.value
            )),
            _ if self.next_url.is_some() => Some("It has a URL for the next page".to_owned()),
            _ => self.more.map(|_| "It has a flag for more pages".to_owned()),
        }
    }
}

pub fn is_url(text: &str) -> bool {
    ["http://", "https://", "/", "?"].iter().any(|start| text.starts_with(start))
}

/// Headers write JSON's literals as plain text.
pub fn convert_header_to_json(value: &str) -> String {
    let mut converted = value.trim().to_ascii_lowercase();
    if !["true", "false", "null"].contains(&&*converted) {
        converted.clear();
        json::write_string(&mut converted, value.trim());
    }
    converted
}

fn consists_of_next_words(text: &str) -> bool {
    text.is_empty() || NEXT_WORDS.split(' ').any(|word| text.strip_prefix(word).is_some_and(consists_of_next_words))
}

fn is_unrelated(normalized_name: &str) -> bool {
    UNRELATED_NAME_PARTS.iter().any(|part| normalized_name.contains(part))
}
