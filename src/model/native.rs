//! What the JSON of a database value leaves out. A table target needs it to write the value back exactly.

use super::{Cell, Column, Key, Kind, document, json, time};
use chrono::Datelike;
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};
use std::{borrow::Cow, collections::BTreeMap};

/// The start of a body whose first member holds its [`Natives`].
const BODY_PREFIX: &str = r#"{"_rowhook":"#;

/// A value's type in its source database, with its text where the JSON has other text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Native {
    /// The JSON is the base64 of a binary column's bytes.
    Binary,
    /// The JSON is the base64 of a SQLite blob, which a column of any type may hold.
    Blob,
    /// The JSON is the base64 of text that is not UTF-8.
    InvalidText,
    Float,
    Double,
    /// The trailing spaces are the padding of a `char(n)` column.
    Padded,
    /// A JSON document, which may be a scalar or `null`.
    Json(Option<String>),
    /// A SQLite integer in a column that is not declared as a number.
    Integer(i64),
    /// A SQLite real.
    Real(String),
    /// A timestamp without a zone, as the column holds it.
    Local(String),
    /// Text that has a NUL or is no regular value of its column's type, such as `NaN` or a zero date.
    Text(String),
    /// The text that `Engine::select_literal` reads.
    Literal(String),
    /// PostgreSQL's `to_json` of an array or composite value.
    Structure(String),
}

/// The [`Native`] of each value of a record that has one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Natives {
    pub fields: BTreeMap<String, Native>,
    /// For an id of one column: its JSON and its type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<(String, Native)>,
    /// The same as `fields` for nested objects, by their paths with a trailing dot.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub nested: BTreeMap<String, BTreeMap<String, Native>>,
    /// For an edit, the same as `fields` for the previous values. A body has them in `nested`.
    #[serde(skip)]
    pub old_fields: BTreeMap<String, Native>,
}

impl Native {
    /// `None` if [`Native::from_column`] can derive everything from the JSON of `cell`.
    pub fn from_cell(cell: Cell, column: &Column) -> Option<Self> {
        let text = match cell {
            Cell::Null => return None,
            Cell::Int(_) if matches!(column.kind, Kind::Number | Kind::Bits) => return None,
            Cell::Int(number) => return number.try_into().ok().map(Self::Integer),
            Cell::Real(number) => return Some(Self::Real(format!("{number:?}"))),
            Cell::Blob(_) => return Some(Self::Blob),
            Cell::Text(_) if matches!(column.kind, Kind::Binary | Kind::Hex) && !column.array => return None,
            Cell::Text(bytes) => str::from_utf8(bytes),
        };
        let Ok(text) = text else { return Some(Self::InvalidText) };
        let is_regular = match column.kind {
            kind if column.array || kind == Kind::Composite => return Some(Self::Structure(text.to_owned())),
            Kind::Local => return Some(Self::Local(text.to_owned())),
            Kind::Json | Kind::Jsonb if json::validate(text).is_err() => false,
            Kind::Json | Kind::Jsonb if text == "null" || text.trim() != text => {
                return Some(Self::Json(Some(text.to_owned())));
            }
            Kind::Date | Kind::Instant => time::parse(text, Tz::UTC).is_some_and(|time| time.year() > 0),
            Kind::Number | Kind::Float | Kind::Double => text.parse().is_ok_and(f64::is_finite),
            Kind::Bool => matches!(text, "t" | "f"),
            Kind::Choice => !text.is_empty(),
            _ => !text.contains('\0'),
        };
        (!is_regular).then(|| Self::Text(text.to_owned()))
    }

    /// What the type of `column` says about a value with this JSON.
    pub fn from_column(column: &Column, json: &str, zone: Tz) -> Option<Self> {
        match column.kind {
            _ if json == "null" || column.array => None,
            Kind::Binary | Kind::Hex => Some(Self::Binary),
            Kind::Float => Some(Self::Float),
            Kind::Double => Some(Self::Double),
            Kind::Json | Kind::Jsonb => Some(Self::Json(None)),
            Kind::Padded => json.ends_with(" \"").then_some(Self::Padded),
            // The value was stored before a webhook to a table needed its text.
            Kind::Local => {
                let time = time::parse(&document::text(json)?, Tz::UTC)?;
                Some(Self::Local(time.with_timezone(&zone).naive_local().to_string()))
            }
            _ => None,
        }
    }
}

impl Natives {
    /// `from_cell` is the result of [`Native::from_cell`] for the value whose JSON is `json`.
    pub fn add_field(&mut self, column: &Column, json: &str, from_cell: Option<Native>, zone: Tz) {
        if let Some(native) = from_cell.or_else(|| Native::from_column(column, json, zone)) {
            self.fields.entry(column.name.clone()).or_insert(native);
        }
    }

    /// The parts of a composite key count as fields.
    pub fn add_key(&mut self, key: &Key, columns: &[Column], zone: Tz) {
        key.each_part(|index, cell| {
            let (column, mut json) = (&columns[index], String::new());
            json::write_cell(&mut json, cell, column, zone);
            let from_cell = Native::from_cell(cell, column);
            if columns.len() > 1 {
                self.add_field(column, &json, from_cell, zone);
            } else {
                self.id = from_cell.or_else(|| Native::from_column(column, &json, zone)).map(|native| (json, native));
            }
        });
    }

    /// Adds them to `body` as its first member, if `body` is an object and there are any.
    pub fn prepend_to(&self, body: String) -> String {
        if *self == Self::default() {
            return body;
        }
        let natives = serde_json::to_string(self).expect("plain values are JSON");
        json::prepend_member(&body, &[&BODY_PREFIX[1..], &natives].concat()).unwrap_or(body)
    }

    /// The inverse of [`Natives::prepend_to`].
    pub fn split_from(body: &str) -> (Self, Cow<'_, str>) {
        let split = body.strip_prefix(BODY_PREFIX).and_then(|members| {
            let mut stream = serde_json::Deserializer::from_str(members).into_iter::<Self>();
            let natives = stream.next()?.ok()?;
            let rest = &members[stream.byte_offset()..];
            Some((natives, ["{", rest.strip_prefix(',').unwrap_or(rest)].concat().into()))
        });
        split.unwrap_or((Self::default(), body.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn split_from_restores_the_body() {
        let natives = Natives {
            fields: [("a\"".to_owned(), Native::Json(Some("null".to_owned())))].into(),
            ..Natives::default()
        };
        for body in [r#"{"a\"":null}"#, "{ }", r#"{"_rowhook":{"fields":{}}}"#] {
            assert_eq!(Natives::split_from(&natives.prepend_to(body.to_owned())), (natives.clone(), body.into()));
        }
        for body in ["[1]", r#"{"_rowhook":1}"#, r#"{"_rowhook":{"fields":{},"other":1}}"#] {
            assert_eq!(Natives::split_from(body), (Natives::default(), body.into()));
        }
    }
}
