//! Any request body as JSON.

use crate::{
    config::{Inbound, Scheme},
    model::{
        document::{self, Invalid},
        json,
    },
    net::decode_text,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode;
use std::{borrow::Cow, collections::HashMap};

const FORM: &str = "application/x-www-form-urlencoded";
/// A form with more fields is kept whole.
const MOST_FIELDS: usize = 10_000;

#[derive(Debug)]
pub struct Parsed {
    /// For `raw`, a JSON string.
    pub json: String,
    /// `json`, `form` or `raw`.
    pub format: &'static str,
    /// Why a body that is binary, or claims to be JSON, is raw.
    pub note: Option<String>,
    /// The size of the body in UTF-8, or of a binary body as it is.
    pub decoded_bytes: usize,
}

impl Parsed {
    /// Senders mislabel their bodies, so JSON is known by its look. Fails only on too deep a nesting.
    pub fn new(settings: &Inbound, content_type: &str, body: &[u8]) -> Result<Self, Invalid> {
        let content_type = content_type.to_ascii_lowercase();
        let text = &*match decode_body(&content_type, body) {
            Ok(text) => text,
            Err(reason) => {
                let uri = format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(body));
                return Ok(Self { decoded_bytes: body.len(), ..Self::raw(&uri, Some(reason)) });
            }
        };
        let parsed =
            |format, json: &str| Ok(Self { json: json.to_owned(), format, note: None, decoded_bytes: text.len() });
        let note = match document::parse(text, settings.max_depth) {
            Ok(json) if json.starts_with(['{', '[']) => return parsed("json", json),
            Err(invalid @ Invalid::TooDeep(_)) => return Err(invalid),
            Err(invalid) if content_type.contains("json") || text.starts_with(['{', '[']) => Some(invalid.to_string()),
            _ => None,
        };
        let Some(fields) = content_type.starts_with(FORM).then(|| form(&content_type, text, body)).flatten() else {
            return Ok(Self::raw(text, note));
        };
        match fields.as_slice() {
            [(name, payload)] if settings.scheme == Scheme::Github && name == "payload" && payload.len() == 1 => {
                Self::new(settings, "application/json", payload[0].as_bytes())
            }
            _ => parsed("form", &object(&fields)),
        }
    }

    fn raw(text: &str, note: Option<String>) -> Self {
        let mut json = String::new();
        json::write_string(&mut json, text);
        Self { json, format: "raw", note, decoded_bytes: text.len() }
    }

    /// Shows each record. False if `records` leads nowhere. A raw body is one record.
    pub fn each_record<'a>(&'a self, settings: &Inbound, mut visit: impl FnMut(&'a str)) -> bool {
        if self.format == "raw" {
            visit(&self.json);
            return true;
        }
        settings.records.each_record(&self.json, visit)
    }
}

pub fn decode_body<'a>(content_type: &str, body: &'a [u8]) -> Result<Cow<'a, str>, String> {
    let text = decode_text(Some(content_type), body)?;
    let is_binary = text.bytes().any(|byte| byte < b' ' && !byte.is_ascii_whitespace());
    if is_binary { Err("the body is not text".to_owned()) } else { Ok(text) }
}

/// Each name with its values, in their order. `None` for what is no form, or would not decode without loss.
/// `text` is `body` as decoded. The charset also applies to percent-encoded bytes, so fields are read from `body`.
fn form(content_type: &str, text: &str, body: &[u8]) -> Option<Vec<(String, Vec<String>)>> {
    // That is broken JSON or XML under the content type which curl gives to everything.
    if !text.contains('=') || text.trim_start().starts_with(['{', '[', '<']) {
        return None;
    }
    // Text has NUL bytes only in UTF-16, whose forms percent-encode UTF-8.
    let (content_type, body) = if body.contains(&0) { (FORM, text.as_bytes()) } else { (content_type, body) };
    let decode = |part: &[u8]| {
        let with_spaces: Vec<_> = part.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        Some(decode_text(Some(content_type), &Cow::from(percent_decode(&with_spaces))).ok()?.into_owned())
    };
    let (mut fields, mut places) = (Vec::<(String, Vec<String>)>::new(), HashMap::new());
    let mut pairs = body.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty());
    for pair in pairs.by_ref().take(MOST_FIELDS) {
        let (name, value) = memchr::memchr(b'=', pair).map_or((pair, &[][..]), |at| (&pair[..at], &pair[at + 1..]));
        let place = *places.entry(decode(name)?).or_insert_with_key(|name| {
            fields.push((name.clone(), Vec::new()));
            fields.len() - 1
        });
        fields[place].1.push(decode(value)?);
    }
    pairs.next().is_none().then_some(fields)
}

/// A name that repeats, or ends in `[]`, is a list.
fn object(fields: &[(String, Vec<String>)]) -> String {
    let value = |(name, values): &(String, Vec<String>)| match values.as_slice() {
        [one] if !name.ends_with("[]") => serde_json::json!(one).to_string(),
        many => serde_json::json!(many).to_string(),
    };
    let (values, mut out) = (fields.iter().map(value).collect::<Vec<_>>(), String::new());
    json::write_object(&mut out, fields.iter().zip(&values).map(|((name, _), value)| (name.as_str(), value.as_str())));
    out
}
