//! What a column can hold without cutting or rounding it.

use super::{
    dialect::Dialect,
    value::{self, Value},
};
use crate::model::{document, json};
use chrono::Timelike;
use std::ops::RangeInclusive;

/// The digits of PostgreSQL's `numeric` without a precision.
const UNCONSTRAINED_NUMERIC: Capacity = Capacity::Decimal { whole: 131_072, fraction: 16_383 };
/// JSON that nests deeper goes to a text column.
const MAX_JSON_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub enum Capacity {
    Boolean,
    Integer(RangeInclusive<i128>),
    /// MySQL's `tinyint(1)` and `bit(1)`, which take booleans too.
    Flag(RangeInclusive<i128>),
    /// MySQL's `year`, which would turn 27 into 2027.
    Year,
    /// PostgreSQL's `numeric` with a negative scale, which rounds to `zeros` places before the point.
    Rounded {
        zeros: usize,
    },
    Money {
        fraction: usize,
    },
    Decimal {
        whole: usize,
        fraction: usize,
    },
    Float {
        significant: usize,
    },
    /// SQLite's numeric columns keep 64-bit integers, and make a double of any other number.
    IntegerOrFloat,
    /// The same for a type that is not named after numbers. Text that is no numeral stays text.
    NumberOrText,
    TimeOfDay {
        fraction: usize,
    },
    Timestamp {
        fraction: u32,
        has_zone: bool,
    },
    Date,
    Text {
        characters: usize,
        is_padded: bool,
    },
    /// MySQL measures TEXT in bytes.
    Bytes(usize),
    /// PostgreSQL's `"char"`, which writes a byte outside ASCII as an octal escape.
    Byte,
    /// JSON that the database takes apart.
    Json,
    /// JSON that it only validates.
    JsonText,
    Binary,
    /// An array or composite type of PostgreSQL.
    Structure,
    /// The database decides.
    Unknown,
}

impl Capacity {
    /// Reads a type as a catalog shows it, such as `numeric(10,2)` or `int unsigned`.
    pub fn of(declared: &str, dialect: Dialect) -> Self {
        let declared = declared.to_lowercase();
        let name = declared.split(['(', ' ']).next().unwrap_or_default();
        let sizes = declared.split(['(', ')']).nth(1).unwrap_or_default();
        let mut sizes = sizes.split(',').map(|size| size.trim().parse::<usize>().ok());
        let (size, scale) = (sizes.next().flatten(), sizes.next().flatten().unwrap_or(0));
        let text = |characters| Self::Text { characters, is_padded: false };
        let has_any = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        let fraction = size.unwrap_or(if dialect == Dialect::Postgres { 6 } else { 0 });
        let range = |bits: u32| match declared.contains("unsigned") || name == "bit" {
            true => 0..=(1 << bits) - 1,
            false => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
        };
        let integer = |bits| Self::Integer(range(bits));
        match (name, dialect) {
            ("boolean" | "bool", _) => Self::Boolean,
            // These are the rules for a column's affinity, in their order.
            (_, Dialect::Sqlite) if has_any(&["int"]) => Self::IntegerOrFloat,
            (_, Dialect::Sqlite) if declared.is_empty() || has_any(&["char", "clob", "text", "blob"]) => {
                text(usize::MAX)
            }
            (_, Dialect::Sqlite) if has_any(&["real", "floa", "doub"]) => Self::Float { significant: 15 },
            (_, Dialect::Sqlite) if has_any(&["num", "dec"]) => Self::IntegerOrFloat,
            (_, Dialect::Sqlite) => Self::NumberOrText,
            ("structure", _) => Self::Structure,
            ("tinyint", _) if size == Some(1) => Self::Flag(range(8)),
            ("bit", Dialect::MySql) if size == Some(1) => Self::Flag(range(1)),
            ("bit", Dialect::MySql) => integer(size.unwrap_or(64) as u32),
            ("year", _) => Self::Year,
            ("money", _) => Self::Money { fraction },
            ("tinyint", _) => integer(8),
            ("smallint", _) => integer(16),
            ("mediumint", _) => integer(24),
            ("int" | "integer", _) => integer(32),
            ("bigint", _) => integer(64),
            ("numeric", _) if let Some((_, zeros)) = declared.split_once(",-") => {
                Self::Rounded { zeros: zeros.trim_end_matches(')').parse().unwrap_or(usize::MAX) }
            }
            ("numeric" | "decimal" | "float" | "double", _) if let Some(size) = size => {
                Self::Decimal { whole: size.saturating_sub(scale), fraction: scale }
            }
            ("numeric", _) => UNCONSTRAINED_NUMERIC,
            ("real" | "float", _) => Self::Float { significant: 6 },
            ("double", _) => Self::Float { significant: 15 },
            ("timestamp" | "timestamptz" | "datetime", _) => {
                let is_local = name == "datetime" || declared.contains("without");
                Self::Timestamp { fraction: fraction as u32, has_zone: !is_local }
            }
            ("time", _) => Self::TimeOfDay { fraction },
            ("date", _) => Self::Date,
            ("character" | "char" | "bpchar" | "varchar", _) => {
                Self::Text { characters: size.unwrap_or(usize::MAX), is_padded: !has_any(&["var"]) }
            }
            ("name", Dialect::Postgres) => Self::Bytes(63),
            ("\"char\"", _) => Self::Byte,
            ("tinytext", _) => Self::Bytes((1 << 8) - 1),
            ("text", Dialect::MySql) => Self::Bytes((1 << 16) - 1),
            ("mediumtext", _) => Self::Bytes((1 << 24) - 1),
            ("text" | "longtext", _) => text(usize::MAX),
            ("json", Dialect::Postgres) | ("json_text", _) => Self::JsonText,
            ("json" | "jsonb", _) => Self::Json,
            ("bytea" | "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob", _) => Self::Binary,
            // MySQL reads and writes these types in its internal binary format.
            (_, Dialect::MySql)
                if ["geom", "point", "linestring", "polygon", "multi", "vector"]
                    .iter()
                    .any(|start| name.starts_with(start)) =>
            {
                Self::Binary
            }
            _ => Self::Unknown,
        }
    }

    /// The value as SQL, or `None` if it would not come back the same. A string may spell a number, and the reverse.
    pub fn literal(&self, value: &Value, dialect: Dialect) -> Option<String> {
        let text = &*value.text;
        let holds = match *self {
            Self::Boolean => return matches!(text, "true" | "false").then(|| text.to_owned()),
            Self::Integer(ref range) => return integer(value).filter(|n| range.contains(n)).map(|n| n.to_string()),
            Self::Flag(ref range) => {
                let boolean = Self::Boolean.literal(value, dialect);
                return boolean.or_else(|| Self::Integer(range.clone()).literal(value, dialect));
            }
            Self::Year => return integer(value).filter(|n| matches!(n, 0 | 1901..=2155)).map(|n| n.to_string()),
            Self::Rounded { zeros } => value
                .digits()
                .is_some_and(|d| d.whole == 0 && d.fraction == 0 || d.whole >= d.significant.saturating_add(zeros)),
            // Money's own text follows the server's locale.
            Self::Money { fraction } if let Some(digits) = value.digits() => {
                return (digits.fraction <= fraction).then(|| format!("{}::numeric::money", dialect.text(text)));
            }
            Self::TimeOfDay { fraction } => text.split_once('.').is_none_or(|(_, digits)| {
                digits.bytes().take_while(u8::is_ascii_digit).skip(fraction).all(|digit| digit == b'0')
            }),
            Self::NumberOrText if !value::is_numeral(text) => true,
            Self::IntegerOrFloat | Self::NumberOrText => {
                let integer = Self::Integer(i64::MIN.into()..=i64::MAX.into()).literal(value, dialect);
                return integer.or_else(|| Self::Float { significant: 15 }.literal(value, dialect));
            }
            Self::Timestamp { fraction, .. } => {
                // The parser drops what is finer than a nanosecond, and counts a leap second as nanoseconds.
                let at = value.parse_time()?;
                let is_exact = text.split(|c: char| !c.is_ascii_digit()).all(|digits| digits.len() <= 9)
                    && at.nanosecond() < 1_000_000_000
                    && at.nanosecond().is_multiple_of(10_u32.pow(9_u32.saturating_sub(fraction)));
                return is_exact.then(|| dialect.moment(at));
            }
            Self::Json => return is_storable(value.json, dialect).then(|| dialect.text(value.json)),
            // MariaDB's JSON is text, so a string that spells a document stands for that.
            Self::JsonText
                if dialect == Dialect::MySql && text.starts_with(['{', '[']) && json::validate(text).is_ok() =>
            {
                true
            }
            Self::JsonText => return Some(dialect.text(value.json)),
            Self::Decimal { whole, fraction } => {
                let fits = value.digits().is_some_and(|d| d.whole <= whole && d.fraction <= fraction);
                // As a string, MySQL would compare a long decimal key as a double.
                if fits && dialect == Dialect::MySql && text.len() <= 67 && !text.contains(['e', 'E']) {
                    return Some(text.to_owned());
                }
                fits
            }
            Self::Float { significant } => {
                value.digits().is_some_and(|d| d.significant <= significant && d.whole.max(d.fraction) <= 37)
            }
            Self::Date => value::date(text).is_some() && value.parse_time().is_some(),
            Self::Text { characters, .. } => text.len() <= characters || text.chars().count() <= characters,
            Self::Byte => {
                text.len() <= 1
                    || text.len() == 4
                        && text.strip_prefix('\\').is_some_and(|digits| u8::from_str_radix(digits, 8).is_ok())
            }
            Self::Bytes(bytes) => text.len() <= bytes,
            Self::Money { .. } | Self::Binary | Self::Structure | Self::Unknown => true,
        };
        holds.then(|| dialect.text(text))
    }

    /// Whether the column would take `value`, a string such as `"1.0"`, for another one such as `"1"`.
    pub fn merges_spellings(&self, value: &Value) -> bool {
        let is_number_column = matches!(
            self,
            Self::Integer(_)
                | Self::Flag(_)
                | Self::Year
                | Self::Rounded { .. }
                | Self::Money { .. }
                | Self::Decimal { .. }
                | Self::Float { .. }
                | Self::IntegerOrFloat
                | Self::NumberOrText
        );
        let text = &*value.text;
        let is_redundant = text == "-0" || text.contains(['e', 'E']) || text.contains('.') && text.ends_with('0');
        is_number_column && value.json.starts_with('"') && is_redundant && json::is_number(text)
    }
}

/// `10.00` is one too.
fn integer(value: &Value) -> Option<i128> {
    let text = &*value.text;
    let whole = text.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|digit| digit == b'0'));
    value.digits().and(whole.map_or(text, |(whole, _)| whole).parse().ok())
}

/// Whether a database that takes JSON apart would keep all its strings and numbers.
fn is_storable(json: &str, dialect: Dialect) -> bool {
    fn has_plain_numbers(json: &str, dialect: Dialect) -> bool {
        let mut plain = true;
        document::each_child(json, |_, child| plain &= has_plain_numbers(child, dialect));
        // MySQL makes a double of any number but a 64-bit integer.
        let numbers = match dialect {
            Dialect::MySql if json.parse::<i64>().is_err() => Capacity::Float { significant: 15 },
            _ => UNCONSTRAINED_NUMERIC,
        };
        plain
            && (json.starts_with(['{', '[', '"', 't', 'f', 'n'])
                || numbers.literal(&Value::new(json), dialect).is_some())
    }
    document::parse(json, MAX_JSON_DEPTH).is_ok()
        && value::has_storable_strings(json)
        && has_plain_numbers(json, dialect)
}
