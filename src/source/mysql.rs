//! MySQL and MariaDB.

use super::{
    engine::{self, Connection, Engine, Row, Statements, Visit},
    sql,
};
use crate::{
    model::{Cell, Column, Kind},
    net::database::MySqlConnector,
};
use anyhow::Result;
use chrono::NaiveDate;
use futures_util::future::BoxFuture;
use sqlx::{
    Column as _, MySqlConnection, Row as _, Type, TypeInfo,
    mysql::{MySqlColumn, MySqlRow},
};
use std::time::Duration;

pub struct MySql(MySqlConnector);

impl MySql {
    pub fn new(connector: MySqlConnector) -> Self {
        // `||` in a user's SQL has to mean what it means in their own client.
        Self(connector.map_options(|options| options.pipes_as_concat(false).no_engine_substitution(false)))
    }
}

impl Engine for MySql {
    fn connect(&self, timeout: Duration) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            let mut connection = self.0.connect().await.map_err(engine::explain)?;
            let session = sql::with_timeout(include_str!("../../queries/source/mysql/session.sql"), timeout);
            connection.query(session, &mut |_| Ok(())).await?;
            Ok(Box::new(connection) as _)
        })
    }

    fn connect_timeout(&self) -> Option<Duration> {
        self.0.connect_timeout()
    }

    fn statements(&self) -> &'static Statements {
        &Statements {
            begin: include_str!("../../queries/source/mysql/begin.sql"),
            end: include_str!("../../queries/source/mysql/end.sql"),
            catalog: include_str!("../../queries/source/mysql/catalog.sql"),
            tables: include_str!("../../queries/source/mysql/tables.sql"),
            estimate: include_str!("../../queries/source/mysql/estimate.sql"),
            granted: Some(include_str!("../../queries/source/mysql/granted.sql")),
            writable: Some(include_str!("../../queries/source/mysql/writable.sql")),
            indexed: include_str!("../../queries/source/mysql/indexed.sql"),
            create_index: include_str!("../../queries/source/create_index.sql"),
            horizon: None,
            rewritten: None,
        }
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn write_literal(&self, out: &mut String, cell: Cell, column: &Column) {
        let Cell::Text(bytes) = cell else {
            return out.push_str(&cell.text().unwrap_or_default());
        };
        let is_numeral = |byte: &u8| b"0123456789.-+eE".contains(byte);
        match column.kind {
            // As a string, a long decimal would be compared as a double.
            Kind::Number if bytes.iter().all(is_numeral) => out.push_str(&String::from_utf8_lossy(bytes)),
            // NO_ZERO_DATE refuses the string, and accepts the number.
            _ if is_date_column(column) && is_zero_date(bytes) => out.push('0'),
            Kind::Binary => out.extend(["X'", &hex::encode(bytes), "'"]),
            // What a backslash means depends on `sql_mode`.
            _ if bytes.contains(&b'\\') || bytes.contains(&0) => out.extend(["_utf8mb4 X'", &hex::encode(bytes), "'"]),
            _ => out.extend(["'", &String::from_utf8_lossy(bytes).replace('\'', "''"), "'"]),
        }
    }

    /// `sql_mode` may refuse a date such as `2027-00-00` or `2027-02-31`. A date's text sorts as the date does.
    fn write_operand(&self, cell: Cell, column: &Column) -> Option<String> {
        let Cell::Text(bytes) = cell else { return None };
        let is_valid = || NaiveDate::parse_and_remainder(&String::from_utf8_lossy(bytes), "%Y-%m-%d").is_ok();
        let is_invalid = is_date_column(column) && !is_zero_date(bytes) && !is_valid();
        is_invalid.then(|| format!("CONCAT({})", self.quote(&column.name)))
    }

    fn column(&self, name: &str, reported: &str, declared: Option<&str>) -> Column {
        let kind = match (reported.trim_end_matches(" UNSIGNED"), declared) {
            ("JSON", _) => Kind::Jsonb,
            (_, Some("json")) => Kind::Json,
            (_, Some("enum" | "set")) | ("ENUM" | "SET", _) => Kind::Choice,
            ("BOOLEAN" | "TINYINT" | "SMALLINT" | "MEDIUMINT" | "INT" | "BIGINT" | "DECIMAL" | "YEAR", _) => {
                Kind::Number
            }
            ("FLOAT", _) => Kind::Float,
            ("DOUBLE", _) => Kind::Double,
            ("BIT", _) => Kind::Bits,
            ("DATE", _) => Kind::Date,
            ("TIME", _) => Kind::TimeOfDay,
            ("DATETIME", _) => Kind::Local,
            ("TIMESTAMP", _) => Kind::Instant,
            ("TEXT" | "NULL", _) => Kind::Text,
            _ => Kind::Binary,
        };
        Column::new(name, kind)
    }

    fn select(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match column.kind {
            // A FLOAT's own text stops at six digits.
            Kind::Float => format!("({name} + 0e0)"),
            Kind::Bits => format!("({name} + 0)"),
            _ => name,
        }
    }

    fn sort(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        if column.kind == Kind::Choice { format!("CONCAT({name})") } else { name }
    }

    fn compares_rows(&self) -> bool {
        false
    }

    fn default_schema(&self) -> &'static str {
        "DATABASE()"
    }
}

fn is_date_column(column: &Column) -> bool {
    matches!(column.kind, Kind::Date | Kind::Local | Kind::Instant)
}

fn is_zero_date(text: &[u8]) -> bool {
    text.iter().all(|byte| b"0-: .".contains(byte))
}

impl Connection for MySqlConnection {
    fn query<'a>(&'a mut self, sql: String, visit: Visit<'a>) -> BoxFuture<'a, Result<()>> {
        engine::stream(self, sql, visit, engine::explain)
    }
}

impl Row for MySqlRow {
    fn cell(&self, index: usize) -> Cell<'_> {
        let value = self.try_get_raw(index).expect("the statement selects this column");
        // sqlx calls a zero date NULL only in the binary protocol.
        if sqlx::ValueRef::is_null(&value) {
            return Cell::Null;
        }
        <&[u8] as sqlx::Decode<sqlx::MySql>>::decode(value).map_or(Cell::Null, Cell::Text)
    }

    fn columns(&self) -> Vec<(String, String)> {
        // sqlx names text in a `_bin` collation as if it were binary.
        let reported = |column: &MySqlColumn| match column.type_info().name() {
            name @ ("ENUM" | "SET") => name.to_owned(),
            _ if <str as Type<sqlx::MySql>>::compatible(column.type_info()) => "TEXT".to_owned(),
            name => name.to_owned(),
        };
        sqlx::Row::columns(self).iter().map(|column| (column.name().to_owned(), reported(column))).collect()
    }
}
