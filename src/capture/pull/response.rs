//! Parses the response for one page.

use super::{
    envelope,
    hints::{Hints, convert_header_to_json},
    rejection::Rejection,
};
use crate::{
    config::Locator,
    model::{Code, JsonPath, document},
    net::Fetched,
};
use url::Url;

pub struct PageResponse<'a> {
    pub url: &'a Url,
    pub fetched: &'a Fetched,
    pub json: &'a str,
    /// `None` if the body has nothing at `records`.
    pub records: Option<Vec<&'a str>>,
    pub hints: Hints,
}

impl<'a> PageResponse<'a> {
    pub fn parse(url: &'a Url, fetched: &'a Fetched, path: &JsonPath) -> Result<Self, Rejection> {
        let reject = |detail: &str, cause: &str| {
            let detail = fetched.quote(detail);
            Rejection { status: None, message: format!("{cause}: {detail}"), detail }
        };
        let text = match &fetched.body {
            Ok(_) if fetched.has_no_content => None,
            Ok(body) => Some(body.as_str()),
            Err(reply) => {
                let status = if let Code::Http(status) = reply.code { Some(status) } else { None };
                return Err(Rejection { status, detail: reply.text.clone(), message: reply.summary() });
            }
        };
        let json = text.map_or(Ok("[]"), |text| {
            document::parse(text, document::DEEPEST)
                .map_err(|invalid| reject(text, &format!("the response is unusable, because {invalid}")))
        })?;
        if let Some(failure) = envelope::failure(json, path) {
            return Err(reject(failure, "the API reports errors"));
        }
        let records = if text.is_some() { path.records(json) } else { Some(Vec::new()) };
        let hints = Hints::from_response(&fetched.headers, json, records.as_deref().unwrap_or_default());
        Ok(Self { url, fetched, json, records, hints })
    }

    /// Whether it is a 204, or has nothing at `records`.
    pub fn has_no_list(&self) -> bool {
        self.records.is_none() || self.fetched.has_no_content
    }

    pub fn has_next_pointer(&self) -> bool {
        self.hints.has_next_pointer() || self.fetched.next_link().is_some()
    }

    /// Whether `locator` selects a field of a record, which has a value on the last page too.
    pub fn is_record_field(&self, locator: &Locator) -> bool {
        let value = locator.path.as_ref().and_then(|path| path.first(self.json));
        let mut ranges = self.records.iter().flatten().map(|record| record.as_bytes().as_ptr_range());
        value.is_some_and(|value| ranges.any(|range| range.contains(&value.as_ptr())))
    }

    /// The rejection for a body with nothing at `path`.
    pub fn reject_missing_list(&self, path: &JsonPath) -> Rejection {
        let detail = self.fetched.quote(self.json);
        let message = match self.fetched.has_no_content {
            true => "the response is a 204, but the previous page says that there are more records".to_owned(),
            false => format!("the response has nothing at {path}; check `records` against it: {detail}"),
        };
        Rejection { status: None, detail, message }
    }

    /// The value as JSON, which may be null. `None` if the response has no such member or header.
    pub fn find_value(&self, locator: &Locator) -> Option<String> {
        if let Some(path) = locator.path.as_ref().filter(|path| path.each_record(self.json, |_| ())) {
            return Some(path.first(self.json).unwrap_or("null").to_owned());
        }
        let value = self.fetched.headers.get(locator.header.as_ref()?)?;
        Some(convert_header_to_json(&String::from_utf8_lossy(value.as_bytes())))
    }
}
