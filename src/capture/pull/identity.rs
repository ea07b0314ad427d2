//! The key and the fingerprint of a JSON record.

use super::envelope::normalize_name;
use crate::{
    config::Pull,
    model::{Cell, Column, Fingerprinter, JsonPath, Key, Kind, document},
};
use anyhow::{Context, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// Fields that usually identify a record, best first.
const USUAL_ID_NAMES: [&str; 8] = ["id", "uuid", "guid", "gid", "key", "sku", "number", "code"];

/// One record of a page.
pub struct ListedRecord<'a> {
    pub json: &'a str,
    /// Empty without `id`.
    pub key: Key,
    pub fingerprint: u64,
    /// A hash of `id`, or else of `dedupe` or a field with a usual name, which need not be unique.
    pub id_hash: Option<u64>,
    /// A hash of the value of `since.field`.
    pub since_hash: u64,
    /// A hash that an edit changes. Without `id` there is no `ignore`, so it covers only `since.field`.
    pub version: u64,
}

impl<'a> ListedRecord<'a> {
    pub fn parse(pull: &Pull, json: &'a str) -> Result<Self> {
        let (key, fingerprint) = (key(&pull.id, json)?, fingerprint(json, &pull.ignore));
        let since_value = pull.since.as_ref().and_then(|since| since.value_in(json));
        let since_hash = xxh3_64(since_value.unwrap_or_default().as_bytes());
        let (id_hash, version) = if pull.id.is_empty() {
            let id = pull.dedupe.as_ref().and_then(|dedupe| dedupe.key(json)).or_else(|| find_usual_id(json));
            (id.map(|id| xxh3_64(id.as_bytes())), since_value.map_or(fingerprint, |_| since_hash))
        } else {
            (Some(xxh3_64(&key.0)), xxh3_64_with_seed(&fingerprint.to_le_bytes(), since_hash))
        };
        Ok(Self { json, key, fingerprint, id_hash, since_hash, version })
    }

    /// A hash that matches the record across pages.
    pub fn get_identity(&self) -> u64 {
        self.id_hash.unwrap_or(self.fingerprint)
    }
}

fn find_usual_id(record: &str) -> Option<&str> {
    let members = document::members(record).into_iter().filter(|(_, value)| !matches!(*value, "null" | r#""""#));
    let ranked = members.filter_map(|(name, value)| {
        let name = normalize_name(&name);
        Some((USUAL_ID_NAMES.iter().position(|usual| *usual == name)?, value))
    });
    ranked.min().map(|(_, value)| value)
}

pub fn key_columns(id: &[JsonPath]) -> Vec<Column> {
    id.iter().map(|path| Column::new(path.to_string().trim_start_matches("$."), Kind::Text)).collect()
}

fn key(id: &[JsonPath], record: &str) -> Result<Key> {
    let mut key = Key::default();
    for path in id {
        let value = path.first(record).filter(|value| !value.starts_with(['{', '[']));
        let value =
            value.with_context(|| format!("a record has no text or number at `{path}`; check `id` and `records`"))?;
        let text = document::text(value).unwrap_or(value.into());
        let _ = key.push(value.parse().map_or(Cell::Text(text.as_bytes()), Cell::Int), Kind::Text);
    }
    Ok(key)
}

/// The same whatever the order of fields, the white space and the escapes.
pub fn fingerprint(record: &str, ignored: &[String]) -> u64 {
    let mut fingerprinter = Fingerprinter::default();
    add(&mut fingerprinter, record, &ignored.iter().map(String::as_str).collect::<Vec<_>>());
    fingerprinter.finish()
}

/// `ignored` holds dotted names that count from `json`, and pass through lists.
fn add(to: &mut Fingerprinter, json: &str, ignored: &[&str]) {
    if let Some(text) = document::text(json) {
        return to.add(Cell::Text(text.as_bytes()), Kind::Text);
    }
    let is_nested = json.starts_with(['{', '[']);
    to.add(Cell::Blob(if is_nested { &json[..1] } else { json }.as_bytes()), Kind::Binary);
    if json.starts_with('[') {
        document::each_child(json, |_, item| add(to, item, ignored));
    } else {
        let mut members = document::members(json);
        members.retain(|(name, _)| !ignored.contains(&&**name));
        members.sort_by(|a, b| a.0.cmp(&b.0));
        for (name, value) in members {
            let within: Vec<_> =
                ignored.iter().filter_map(|path| path.strip_prefix(&*name)?.strip_prefix('.')).collect();
            to.add(Cell::Text(name.as_bytes()), Kind::Text);
            add(to, value, &within);
        }
    }
    if is_nested {
        to.add(Cell::Null, Kind::Text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_is_no_change() {
        let ignored = ["at".to_owned(), "lines.url".to_owned()];
        assert_eq!(
            fingerprint(r#"{"a": "é/", "at": 1, "lines": [{"n": 1, "url": "x"}]}"#, &ignored),
            fingerprint(r#"{"lines":[{"url":"y","n":1}],"a":"\u00e9\/"}"#, &ignored),
        );
    }

    #[test]
    fn near_misses_differ() {
        let records =
            ["1", r#""1""#, "null", r#""""#, "[]", "{}", "[[1],2]", "[[1,2]]", "[2,[1]]", r#"{"a":1}"#, r#"["a",1]"#];
        let distinct: std::collections::HashSet<_> = records.iter().map(|record| fingerprint(record, &[])).collect();
        assert_eq!(distinct.len(), records.len());
        assert_ne!(fingerprint("9007199254740992", &[]), fingerprint("9007199254740993", &[]));
    }
}
