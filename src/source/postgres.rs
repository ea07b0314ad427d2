//! PostgreSQL.

use super::engine::{self, Connection, Engine, Row, Statements, Visit};
use crate::{
    model::{Cell, Column, Kind},
    net::database::PgConnector,
};
use anyhow::Result;
use futures_util::future::BoxFuture;
use sqlx::{Column as _, PgConnection, Row as _, postgres::PgRow};
use std::time::Duration;

pub struct Postgres(pub PgConnector);

impl Engine for Postgres {
    fn connect(&self, _: Duration) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async { Ok(Box::new(self.0.connect().await.map_err(engine::explain)?) as _) })
    }

    fn connect_timeout(&self) -> Option<Duration> {
        self.0.connect_timeout()
    }

    fn statements(&self) -> &'static Statements {
        &Statements {
            begin: include_str!("../../queries/source/postgres/begin.sql"),
            end: "ROLLBACK",
            catalog: include_str!("../../queries/source/postgres/catalog.sql"),
            tables: include_str!("../../queries/source/postgres/tables.sql"),
            estimate: include_str!("../../queries/source/postgres/estimate.sql"),
            granted: Some(include_str!("../../queries/source/postgres/granted.sql")),
            writable: Some(include_str!("../../queries/source/postgres/writable.sql")),
            indexed: include_str!("../../queries/source/postgres/indexed.sql"),
            create_index: include_str!("../../queries/source/postgres/create_index.sql"),
            horizon: Some(include_str!("../../queries/source/postgres/horizon.sql")),
            rewritten: Some(include_str!("../../queries/source/postgres/rewritten.sql")),
        }
    }

    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    /// A quoted literal takes the type of whatever it is compared with.
    fn write_literal(&self, out: &mut String, cell: Cell, _: &Column) {
        match cell {
            Cell::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
            _ => out.extend(["E'", &cell.text().unwrap_or_default().replace('\\', "\\\\").replace('\'', "''"), "'"]),
        }
    }

    fn column(&self, name: &str, _: &str, declared: Option<&str>) -> Column {
        let declared = declared.unwrap_or_default();
        let kind = match declared.trim_end_matches("[]") {
            "bool" => Kind::Bool,
            "int2" | "int4" | "int8" | "numeric" | "oid" => Kind::Number,
            "float4" => Kind::Float,
            "float8" => Kind::Double,
            "money" => Kind::Money,
            "bpchar" => Kind::Padded,
            "date" => Kind::Date,
            "time" => Kind::TimeOfDay,
            "timestamp" => Kind::Local,
            "timestamptz" => Kind::Instant,
            "json" => Kind::Json,
            "jsonb" => Kind::Jsonb,
            "record" => Kind::Composite,
            "bytea" => Kind::Hex,
            _ => Kind::Text,
        };
        Column { array: declared.ends_with("[]"), ..Column::new(name, kind) }
    }

    fn select(&self, column: &Column) -> String {
        let name = self.quote(&column.name);
        match (column.kind, column.array) {
            // Money's own text follows the server's locale.
            (Kind::Money, false) => format!("({name}::numeric + 0)"),
            (Kind::Money, true) => format!("to_json({name}::numeric[])"),
            (Kind::Composite, _) | (_, true) => format!("to_json({name})"),
            _ => name,
        }
    }

    fn select_literal(&self, column: &Column) -> Option<String> {
        (column.array || column.kind == Kind::Composite).then(|| self.quote(&column.name))
    }
}

impl Connection for PgConnection {
    fn query<'a>(&'a mut self, sql: String, visit: Visit<'a>) -> BoxFuture<'a, Result<()>> {
        engine::stream(self, sql, visit, engine::explain)
    }
}

impl Row for PgRow {
    fn cell(&self, index: usize) -> Cell<'_> {
        let value = self.try_get_raw(index).expect("the statement selects this column");
        if sqlx::ValueRef::is_null(&value) { Cell::Null } else { value.as_bytes().map_or(Cell::Null, Cell::Text) }
    }

    fn columns(&self) -> Vec<(String, String)> {
        let oid = |column: &sqlx::postgres::PgColumn| column.type_info().oid().unwrap_or_default().0.to_string();
        sqlx::Row::columns(self).iter().map(|column| (column.name().to_owned(), oid(column))).collect()
    }
}
