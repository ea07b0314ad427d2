//! The built-in bodies.

use crate::model::{Event, Kind, json, time};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Payload {
    Ping,
    Changes,
    Row,
    /// The record itself, with nothing around it.
    Record,
}

type Field<'a> = (&'a str, &'a str);

impl Payload {
    /// `producer` needs no escaping: names are letters, digits, `_` and `-`.
    /// With `omits_nulls`, a field that only one side of an edit has is null on the other.
    pub fn render(self, producer: &str, event: &Event, omits_nulls: bool) -> String {
        if self == Payload::Record {
            let (mut out, key) = (String::new(), [("id", event.id)]);
            let fields = event.new.as_deref().or(event.old.as_deref()).filter(|fields| !fields.is_empty());
            json::write_object(&mut out, fields.unwrap_or(&key).iter().copied());
            return out;
        }
        let timestamp = time::format(event.position.requested_at);
        let mut out = String::with_capacity(if self == Payload::Ping { 128 } else { 512 });
        out.extend([r#"{"type":""#, producer, ".", event.action.as_str(), r#"","timestamp":""#, &timestamp]);
        out.extend([r#"","data":{"id":"#, event.id]);
        for (name, row, other) in [(r#","new":"#, &event.new, &event.old), (r#","old":"#, &event.old, &event.new)] {
            let Some(row) = row.as_deref().filter(|_| self != Payload::Ping) else { continue };
            let unchanged = other.as_deref().filter(|_| self == Payload::Changes);
            out.push_str(name);
            let nulls = unchanged.filter(|_| omits_nulls).into_iter().flat_map(|other| find_omitted_fields(row, other));
            json::write_object(&mut out, differing(row, unchanged.unwrap_or_default()).chain(nulls));
        }
        out.push_str("}}");
        out
    }
}

/// The fields of `row` that `other` lacks or has another value for.
pub fn differing<'a>(row: &'a [Field<'a>], other: &'a [Field<'a>]) -> impl Iterator<Item = Field<'a>> {
    // Both rows nearly always list their fields alike, which spares the look-up.
    let by_name = LazyCell::new(|| other.iter().copied().collect::<HashMap<_, _>>());
    let differs = move |(index, (name, value)): &(usize, &Field)| {
        let beside = other.get(*index).filter(|beside| beside.0 == *name).map(|beside| &beside.1);
        beside.or_else(|| by_name.get(name)).is_none_or(|other| other != value && unpadded(other) != unpadded(value))
    };
    row.iter().enumerate().filter(differs).map(|(_, field)| *field)
}

/// The fields that have a value in `other` and are absent from `row`, as nulls.
fn find_omitted_fields<'a>(row: &'a [Field<'a>], other: &'a [Field<'a>]) -> impl Iterator<Item = Field<'a>> {
    let names: HashSet<_> = row.iter().map(|(name, _)| *name).collect();
    other.iter().filter(move |(name, value)| *value != "null" && !names.contains(name)).map(|(name, _)| (*name, "null"))
}

/// A decimal column that is widened gains zeros, which are no change.
fn unpadded(json: &str) -> &[u8] {
    let is_decimal = json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'-');
    if is_decimal { Kind::Number.unpadded(json.as_bytes()) } else { json.as_bytes() }
}
