//! Literals that restore a value of a source database in a column of the same type.

use super::{capacity::Capacity, column::Column, dialect::Dialect, value, value::Value};
use crate::model::{Native, document, json};
use base64::{Engine, prelude::BASE64_STANDARD};

/// MySQL refuses a JSON document that nests deeper.
const MAX_MYSQL_JSON_DEPTH: usize = 100;

/// Stands in for the empty string that a lax MySQL server stores in an `enum`. Only `UPDATE IGNORE` can write that.
pub const INVALID_ENUM_PLACEHOLDER: &str = "1 /* invalid */";

/// `None` if `native` says nothing about a column of this type.
pub fn write_literal(native: &Native, value: &Value, column: &Column, dialect: Dialect) -> Option<String> {
    if dialect == Dialect::Sqlite {
        return write_for_sqlite(native, value, column);
    }
    let is_postgres = dialect == Dialect::Postgres;
    match (native, &column.capacity) {
        (Native::Binary | Native::Blob | Native::InvalidText, Capacity::Binary) => {
            Some(dialect.write_bytes(&decode_base64(value)?))
        }
        // MySQL parses a double and then rounds that, so it gets the float's exact value.
        (Native::Float, Capacity::Float { significant: 6 }) if !is_postgres => {
            Some(format!("{:e}", f64::from(value.json.parse::<f32>().ok()?)))
        }
        (Native::Float, Capacity::Float { .. })
        | (Native::Double | Native::Real(_), Capacity::Float { significant: 15 }) => {
            json::is_number(value.json).then(|| dialect.text(value.json))
        }
        (Native::Json(text), capacity) => {
            let text = text.as_deref().unwrap_or(value.json);
            match capacity {
                Capacity::Json if is_postgres => value::has_storable_strings(text).then(|| dialect.text(text)),
                Capacity::Json => {
                    let json = document::parse(text, MAX_MYSQL_JSON_DEPTH).ok()?;
                    Some(format!("CAST({} AS JSON)", build_mysql_json(json).unwrap_or_else(|| dialect.text(json))))
                }
                Capacity::JsonText => Some(dialect.text(text)),
                _ => None,
            }
        }
        (Native::Local(text), Capacity::Timestamp { has_zone: false, .. }) => {
            let literal = column.capacity.literal(&Value::from_text(text), dialect);
            literal.or_else(|| is_special_time(text, dialect).then(|| dialect.text(text)))
        }
        (Native::Local(text) | Native::Text(text), Capacity::Date | Capacity::Timestamp { .. }) => {
            is_special_time(text, dialect).then(|| dialect.text(text))
        }
        (Native::Text(text), Capacity::Decimal { .. } | Capacity::Float { .. }) => {
            (is_postgres && matches!(&**text, "NaN" | "Infinity" | "-Infinity")).then(|| dialect.text(text))
        }
        (Native::Text(text), Capacity::Text { .. } | Capacity::Bytes(_)) if !is_postgres => {
            column.capacity.literal(&Value::from_text(text), dialect)
        }
        (Native::Text(text), _) if text.is_empty() && column.base_type.starts_with("enum(") => {
            let is_member = ["('',", ",'',", ",'')"].iter().any(|member| column.base_type.contains(member));
            Some(if is_member { "''" } else { INVALID_ENUM_PLACEHOLDER }.to_owned())
        }
        // The padding is no part of the value, and a key is compared without it.
        (Native::Padded, Capacity::Text { is_padded: true, .. }) => {
            column.capacity.literal(&Value::from_text(value.text.trim_end_matches(' ')), dialect)
        }
        (Native::Literal(text), Capacity::Structure) => Some(dialect.text(text)),
        (Native::Structure(json), Capacity::Structure) => Some(write_structure(json, column)),
        _ => None,
    }
}

/// Has PostgreSQL convert `json` to the array or composite type of `column`.
pub fn write_structure(json: &str, column: &Column) -> String {
    let record = Dialect::Postgres.text(&format!(r#"{{"item":{json}}}"#));
    format!("(SELECT item FROM json_to_record({record}) AS parsed (item {}))", column.declared)
}

/// A value keeps its storage class, unless the column's affinity would convert it.
fn write_for_sqlite(native: &Native, value: &Value, column: &Column) -> Option<String> {
    let dialect = Dialect::Sqlite;
    let is_declared = |words: &[&str]| words.iter().any(|word| column.base_type.contains(word));
    let has_text_affinity = is_declared(&["char", "clob", "text"]) && !is_declared(&["int"]);
    let write_text = |text: &str| {
        let is_kept = matches!(column.capacity, Capacity::Text { .. }) || !value::is_numeral(text);
        is_kept.then(|| dialect.text(text))
    };
    match native {
        Native::Binary if has_text_affinity => None,
        Native::Binary | Native::Blob => Some(dialect.write_bytes(&decode_base64(value)?)),
        Native::InvalidText => Some(format!("CAST({} AS TEXT)", dialect.write_bytes(&decode_base64(value)?))),
        Native::Json(text) => write_text(text.as_deref().unwrap_or(value.json)),
        Native::Text(text) => write_text(text),
        Native::Local(text) if is_declared(&["datetime", "timestamp"]) => write_text(text),
        Native::Literal(text) if is_declared(&["bool"]) => write_text(text),
        _ if has_text_affinity => None,
        Native::Integer(number) if !matches!(column.capacity, Capacity::Float { .. }) => Some(number.to_string()),
        Native::Real(text) => write_sqlite_real(text.parse().ok()?),
        Native::Float | Native::Double => write_sqlite_real(value.json.parse().ok()?),
        _ => None,
    }
}

/// SQLite's parser may round a decimal literal to a neighbouring double. Scaling an integer by powers of two is exact.
fn write_sqlite_real(number: f64) -> Option<String> {
    const MAX_SHIFT_BITS: u32 = 62;
    if !number.is_finite() || number == 0.0 {
        return (!number.is_nan()).then(|| format!("{number:?}").replace("inf", "9e999"));
    }
    let (biased_exponent, fraction) = ((number.to_bits() >> 52 & 0x7ff) as i32, number.to_bits() & ((1 << 52) - 1));
    let mantissa = fraction | u64::from(biased_exponent > 0) << 52;
    let exponent = biased_exponent.max(1) - 1075 + mantissa.trailing_zeros().cast_signed();
    let (sign, operator) = (if number < 0.0 { "-" } else { "" }, if exponent < 0 { '/' } else { '*' });
    let mut literal = format!("(CAST({sign}{} AS REAL)", mantissa >> mantissa.trailing_zeros());
    for done in (0..exponent.unsigned_abs()).step_by(MAX_SHIFT_BITS as usize) {
        literal += &format!(" {operator} {}", 1_u64 << (exponent.unsigned_abs() - done).min(MAX_SHIFT_BITS));
    }
    Some(literal + ")")
}

/// MySQL's JSON parser rounds fractions inexactly, and its SQL parser does not. Returns the SQL that builds `json`,
/// or `None` if that has no such number.
fn build_mysql_json(json: &str) -> Option<String> {
    let dialect = Dialect::MySql;
    if json::is_number(json) && json.contains(['.', 'e', 'E']) {
        // A document can hold a DECIMAL too.
        let is_double =
            json.parse().is_ok_and(|number: f64| [number.to_string(), format!("{number:.1}")].contains(&json.into()));
        return Some(if is_double { format!("{json}e0") } else { json.to_owned() });
    }
    let mut children = Vec::new();
    document::each_child(json, |name, child| children.push((name, child, build_mysql_json(child))));
    children.iter().any(|(.., built)| built.is_some()).then(|| {
        let arguments = children.into_iter().flat_map(|(name, child, built)| {
            let value = built.unwrap_or_else(|| format!("CAST({} AS JSON)", dialect.text(child)));
            name.map(|name| dialect.text(&name)).into_iter().chain([value])
        });
        let function = if json.starts_with('{') { "JSON_OBJECT" } else { "JSON_ARRAY" };
        format!("{function}({})", arguments.collect::<Vec<_>>().join(", "))
    })
}

/// Whether `text` is a date or timestamp outside the calendar of RFC 3339 that this database takes.
fn is_special_time(text: &str, dialect: Dialect) -> bool {
    let year_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let has_year = year_digits >= 4 && text[year_digits..].starts_with('-');
    let is_before_era = text.ends_with(" BC");
    match dialect {
        Dialect::Postgres => matches!(text, "infinity" | "-infinity") || has_year && (year_digits > 4 || is_before_era),
        _ => has_year && year_digits == 4 && !is_before_era && Value::from_text(text).parse_time().is_none(),
    }
}

fn decode_base64(value: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(&*value.text).ok()
}
