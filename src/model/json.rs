//! Database values as JSON text. Numbers keep their digits, and what fits no JSON type becomes a string.

use super::{Cell, Column, Kind, time};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::SecondsFormat;
use chrono_tz::Tz;
use serde_json::value::RawValue;

pub fn write_string(out: &mut String, text: &str) {
    if text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Writes `"name":`.
pub fn write_name(out: &mut String, name: &str) {
    write_string(out, name);
    out.push(':');
}

/// Writes an object of names and JSON texts.
pub fn write_object<'a>(out: &mut String, fields: impl IntoIterator<Item = (&'a str, &'a str)>) {
    out.push('{');
    for (index, (name, value)) in fields.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write_name(out, name);
        out.push_str(value);
    }
    out.push('}');
}

/// Inserts `member`, which is `"name":value`, at the start of `object`. `None` if that is no object.
pub fn prepend_member(object: &str, member: &str) -> Option<String> {
    let rest = object.trim_start().strip_prefix('{')?;
    Some(["{", member, if rest.trim_start().starts_with('}') { "" } else { "," }, rest].concat())
}

/// The text of a JSON string, or any other JSON as it is written.
pub fn plain_text(json: &str) -> String {
    let string = json.starts_with('"').then(|| serde_json::from_str(json).ok());
    string.flatten().unwrap_or_else(|| json.to_owned())
}

pub fn validate(text: &str) -> Result<(), serde_json::Error> {
    serde_json::from_str::<&RawValue>(text).map(drop)
}

pub fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && text.ends_with(|last: char| last.is_ascii_digit())
        && validate(text).is_ok()
}

pub fn write_cell(out: &mut String, cell: Cell, column: &Column, zone: Tz) {
    if matches!(column.kind, Kind::Local | Kind::Instant)
        && let Some(at) = time::read(cell, column.kind, zone)
    {
        return write_string(out, &at.to_rfc3339_opts(SecondsFormat::AutoSi, true));
    }
    match cell {
        Cell::Null => out.push_str("null"),
        Cell::Int(0) | Cell::Text(b"f") if column.kind == Kind::Bool => out.push_str("false"),
        Cell::Int(1) | Cell::Text(b"t") if column.kind == Kind::Bool => out.push_str("true"),
        Cell::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
        Cell::Real(number) => write_number(out, &format!("{number:?}")),
        Cell::Blob(bytes) => write_binary(out, bytes),
        Cell::Text(bytes) => match str::from_utf8(bytes) {
            Ok(text) if column.array => write_array(out, text, column.kind, zone),
            Ok(text) if column.kind != Kind::Binary => write_text(out, text, column.kind),
            _ => write_binary(out, bytes),
        },
    }
}

fn write_text(out: &mut String, text: &str, kind: Kind) {
    match kind {
        Kind::Number | Kind::Double | Kind::Money | Kind::Bits => write_number(out, text),
        // MySQL's FLOAT is read widened, and has to lose the digits which that added.
        Kind::Float => write_number(
            out,
            &text.parse::<f32>().map_or(text.to_owned(), |number| {
                if number.is_finite() { format!("{number:?}") } else { text.to_owned() }
            }),
        ),
        Kind::Json | Kind::Jsonb | Kind::Composite if validate(text).is_ok() => out.push_str(text.trim()),
        Kind::Hex => write_binary(out, &hex::decode(text.trim_start_matches("\\x")).unwrap_or_default()),
        _ => write_string(out, text),
    }
}

fn write_number(out: &mut String, text: &str) {
    // MySQL's ZEROFILL pads with zeros, which JSON forbids.
    let padding = text.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit());
    let digits = &text[padding.count()..];
    // SQLite keeps any text in a numeric column.
    if digits.starts_with(|first: char| first == '-' || first.is_ascii_digit()) && validate(digits).is_ok() {
        out.push_str(digits);
    } else {
        write_string(out, text);
    }
}

fn write_binary(out: &mut String, bytes: &[u8]) {
    write_string(out, &BASE64_STANDARD.encode(bytes));
}

/// The database's JSON is right as it is, but for times and binary.
fn write_array(out: &mut String, json: &str, kind: Kind, zone: Tz) {
    if !matches!(kind, Kind::Local | Kind::Instant | Kind::Hex) || json == "null" {
        return out.push_str(json);
    }
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) else {
        return write_cell(out, Cell::Text(plain_text(json).as_bytes()), &Column::new("", kind), zone);
    };
    out.push('[');
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write_array(out, item.get(), kind, zone);
    }
    out.push(']');
}
