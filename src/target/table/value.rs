//! A field's value, and the type that it suggests for a column.

use crate::{
    config::FieldType,
    model::{Time, document, json, time},
};
use chrono::{DateTime, Datelike, NaiveDate};
use std::borrow::Cow;

/// Any JSON but null.
#[derive(Clone, Debug)]
pub struct Value<'a> {
    pub json: &'a str,
    /// A string's own text, or else the JSON.
    pub text: Cow<'a, str>,
    pub kind: FieldType,
}

impl<'a> Value<'a> {
    pub fn new(json: &'a str) -> Self {
        // No database takes every string. One with a NUL or half a surrogate pair stays JSON, escapes and all.
        let string = document::text(json).filter(|text| !text.contains('\0'));
        let kind = match (&string, json.as_bytes().first()) {
            (Some(text), _) if date(text).is_some() => FieldType::Date,
            (Some(text), _) if DateTime::parse_from_rfc3339(text).is_ok() => FieldType::Timestamp,
            (Some(_), _) => FieldType::Text,
            (None, Some(b't' | b'f')) => FieldType::Boolean,
            (None, Some(b'-' | b'0'..=b'9')) if json.parse::<i64>().is_ok() => FieldType::Integer,
            (None, Some(b'-' | b'0'..=b'9')) => FieldType::Decimal,
            (None, _) => FieldType::Json,
        };
        Self { json, text: string.unwrap_or(json.into()), kind }
    }

    /// For text from a source database, which may hold a NUL. It has no JSON.
    pub fn from_text(text: &'a str) -> Self {
        Self { json: "", text: text.into(), kind: FieldType::Text }
    }

    /// A time without an offset counts as UTC. `None` outside the years 1 to 9999.
    pub fn parse_time(&self) -> Option<Time> {
        time::parse(&self.text, chrono_tz::UTC).filter(|time| (1..=9999).contains(&time.year()))
    }

    /// `None` unless the text is a JSON number of a size that databases take.
    pub fn digits(&self) -> Option<Digits> {
        const MAX_EXPONENT: usize = 1_000;
        let text = &*self.text;
        let (mantissa, exponent) = json::is_number(text).then(|| text.split_once(['e', 'E']).unwrap_or((text, "0")))?;
        let exponent = exponent.parse::<isize>().ok().filter(|exponent| exponent.unsigned_abs() <= MAX_EXPONENT)?;
        let mantissa = mantissa.trim_start_matches('-');
        let point = mantissa.find('.').unwrap_or(mantissa.len()).cast_signed() + exponent;
        let mut places = mantissa.bytes().filter(u8::is_ascii_digit).zip(0..).filter(|(digit, _)| *digit != b'0');
        let Some((_, first)) = places.next() else { return Some(Digits::default()) };
        let end = places.last().map_or(first, |(_, last)| last) + 1;
        let count = |places: isize| places.max(0).cast_unsigned();
        Some(Digits { whole: count(point - first), fraction: count(end - point), significant: count(end - first) })
    }
}

/// The digits that a number needs, without the zeros at either end.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Digits {
    pub whole: usize,
    pub fraction: usize,
    pub significant: usize,
}

pub fn date(text: &str) -> Option<NaiveDate> {
    let is_shaped = text.len() == 10 && text.as_bytes()[4] == b'-';
    is_shaped.then(|| text.parse::<NaiveDate>().ok())?.filter(|date| date.to_string() == text)
}

/// Whether SQLite turns `text` into a number in a numeric column.
pub fn is_numeral(text: &str) -> bool {
    let text = text.split('\0').next().unwrap_or_default().trim();
    text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok()
}

/// Whether no string in `json` has a NUL or half a surrogate pair.
pub fn has_storable_strings(json: &str) -> bool {
    // Escapes occur in strings only, so the whole text can be decoded as one string to check them all.
    let as_one_string = || format!("\"{}\"", json.replace(['"', '\n', '\r', '\t'], "/"));
    !json.contains("\\u") || Value::new(&as_one_string()).kind != FieldType::Json
}

/// Whether a column that was made for `column` is the place for a value of this kind.
pub fn belongs(kind: FieldType, column: FieldType) -> bool {
    use FieldType::{Date, Decimal, Integer, Text, Timestamp};
    kind == column || matches!((kind, column), (Integer | Decimal, Integer | Decimal) | (Timestamp | Date, Text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_counted_around_the_point() {
        let digits = |json| Value::new(json).digits().map(|found| (found.whole, found.fraction, found.significant));
        assert_eq!(digits("-120.50"), Some((3, 1, 4)));
        assert_eq!(digits("0.0012e1"), Some((0, 3, 2)));
        assert_eq!(digits("12E+3"), Some((5, 0, 2)));
        assert_eq!(digits("0.000"), Some((0, 0, 0)));
        assert_eq!(digits(r#""19.99""#), Some((2, 2, 4)));
        for other in ["1e99999", r#""007""#, r#""1 ""#, "true"] {
            assert_eq!(digits(other), None, "{other}");
        }
    }
}
