//! How each database spells names, values and types.

use super::{column::Column, value::Value};
use crate::{
    config::FieldType,
    model::{Time, time},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

/// Keys that differ in letter case or in trailing spaces are different keys. MariaDB skips comments for MySQL 5.7
/// and later, and MySQL skips those for MariaDB.
const MYSQL_KEY: &str =
    "VARCHAR(255) CHARACTER SET utf8mb4 /*!80017 COLLATE utf8mb4_0900_bin */ /*M!100202 COLLATE utf8mb4_nopad_bin */";

impl Dialect {
    pub fn quote(self, name: &str) -> String {
        let mark = self.pick("\"", "`", "\"");
        [mark, &name.replace(mark, &mark.repeat(2)), mark].concat()
    }

    /// A string literal. For PostgreSQL, `text` holds no NUL.
    pub fn text(self, text: &str) -> String {
        if text.contains('\0') {
            let bytes = self.write_bytes(text.as_bytes());
            return if self == Self::MySql { format!("_utf8mb4 {bytes}") } else { format!("CAST({bytes} AS TEXT)") };
        }
        let text = text.replace('\'', "''");
        match self {
            Self::Postgres if text.contains('\\') => ["E'", &text.replace('\\', "\\\\"), "'"].concat(),
            _ => ["'", &text, "'"].concat(),
        }
    }

    pub fn write_bytes(self, bytes: &[u8]) -> String {
        [self.pick(r"E'\\x", "X'", "X'"), &hex::encode(bytes), "'"].concat()
    }

    pub fn moment(self, at: Time) -> String {
        let text = time::format(at);
        self.text(&if self == Self::MySql { text.replace('T', " ").replace('Z', "") } else { text })
    }

    /// Stands for a field that a record lacks.
    pub fn absent(self) -> &'static str {
        self.pick("DEFAULT", "DEFAULT", "NULL")
    }

    /// The type of a new column, for which `value` is the first.
    pub fn declare(self, kind: FieldType, value: Option<&Value>) -> &'static str {
        match kind {
            FieldType::Boolean => "BOOLEAN",
            FieldType::Integer => self.pick("BIGINT", "BIGINT", "INTEGER"),
            // MySQL pads each number to its column's scale, so that starts small.
            FieldType::Decimal if self == Self::MySql => {
                match value.and_then(Value::digits).unwrap_or_default().fraction {
                    ..=2 => "DECIMAL(37,2)",
                    3..=6 => "DECIMAL(41,6)",
                    7..=18 => "DECIMAL(53,18)",
                    _ => "DECIMAL(65,30)",
                }
            }
            FieldType::Decimal => "NUMERIC",
            FieldType::Timestamp => self.pick("TIMESTAMPTZ", "DATETIME(6)", "TEXT"),
            FieldType::Date => self.pick("DATE", "DATE", "TEXT"),
            FieldType::Text => self.pick("TEXT", "LONGTEXT", "TEXT"),
            // MySQL's own JSON type rounds decimals. Its JSON functions take text as well.
            FieldType::Json => self.pick("JSONB", "LONGTEXT", "TEXT"),
        }
    }

    /// Whether the catalog shows `column` with a type that `declare` or `declare_key` returns.
    pub fn may_declare(self, column: &Column) -> bool {
        let types: &[&str] = match self {
            Self::Postgres => &["boolean", "bigint", "numeric", "timestamp with time zone", "date", "text", "jsonb"],
            Self::MySql if column.base_type.starts_with("decimal(") => return true,
            Self::MySql => &["tinyint(1)", "bigint", "bigint(20)", "datetime(6)", "date", "longtext", "varchar(255)"],
            Self::Sqlite => &["boolean", "integer", "numeric", "text"],
        };
        column.base_type != "json_text" && types.iter().any(|name| column.declared.eq_ignore_ascii_case(name))
    }

    /// The type of text that is indexed.
    pub fn declare_key(self) -> &'static str {
        self.pick("TEXT", MYSQL_KEY, "TEXT")
    }

    /// The most columns for fields that are sure to fit in a row.
    pub fn most_columns(self) -> usize {
        self.pick(usize::MAX, 180, usize::MAX)
    }

    pub fn pick<T>(self, postgres: T, mysql: T, sqlite: T) -> T {
        match self {
            Self::Postgres => postgres,
            Self::MySql => mysql,
            Self::Sqlite => sqlite,
        }
    }
}
