//! SQLite.

use super::{
    engine::{self, Connection, Engine, Row, Statements, Visit},
    sql,
    stamps::Since,
};
use crate::{
    model::{Cell, Column, Kind},
    net::database::sqlite,
};
use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use sqlx::{
    Column as _, ConnectOptions, Decode, Row as _, SqliteConnection, TypeInfo, ValueRef,
    sqlite::{SqliteConnectOptions, SqliteRow},
};
use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};
use tokio_util::sync::{CancellationToken, DropGuard};

const STEPS_BETWEEN_CHECKS: i32 = 10_000;

pub struct Sqlite {
    pub path: PathBuf,
    pub read_only: bool,
}

struct OpenFile {
    connection: SqliteConnection,
    path: PathBuf,
    version: FileVersion,
    /// A statement that has timed out would go on, and keep the ERP from committing.
    _interrupt: DropGuard,
}

type FileVersion = (u64, i64, i64);

/// An open connection would go on reading a file that a restore has replaced.
fn version(path: &Path) -> io::Result<FileVersion> {
    fs::metadata(path).map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
}

impl Engine for Sqlite {
    fn connect(&self, timeout: Duration) -> BoxFuture<'_, Result<Box<dyn Connection>>> {
        Box::pin(async move {
            let path = self.path.clone();
            let version = version(&path).with_context(|| path.display().to_string())?;
            let options = SqliteConnectOptions::new().filename(&path).read_only(self.read_only).row_buffer_size(256);
            let options = options.busy_timeout(timeout.min(Duration::from_secs(15))).disable_statement_logging();
            let (mut connection, closed) =
                (sqlite::connect(&options).await.map_err(engine::explain)?, CancellationToken::new());
            let _interrupt = closed.clone().drop_guard();
            let mut handle = connection.lock_handle().await.map_err(engine::explain)?;
            handle.set_progress_handler(STEPS_BETWEEN_CHECKS, move || !closed.is_cancelled());
            drop(handle);
            Ok(Box::new(OpenFile { connection, path, version, _interrupt }) as _)
        })
    }

    fn statements(&self) -> &'static Statements {
        &Statements {
            begin: include_str!("../../queries/source/sqlite/begin.sql"),
            end: "ROLLBACK",
            catalog: include_str!("../../queries/source/sqlite/catalog.sql"),
            tables: include_str!("../../queries/source/sqlite/tables.sql"),
            estimate: include_str!("../../queries/source/sqlite/estimate.sql"),
            granted: None,
            writable: None,
            indexed: include_str!("../../queries/source/sqlite/indexed.sql"),
            create_index: include_str!("../../queries/source/create_index.sql"),
            horizon: None,
            rewritten: None,
        }
    }

    /// In double quotes, the name of a missing column would be read as a string.
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn write_literal(&self, out: &mut String, cell: Cell, _: &Column) {
        match cell {
            Cell::Null => out.push_str("NULL"),
            Cell::Int(number) => out.push_str(itoa::Buffer::new().format(number)),
            Cell::Real(number) => out.push_str(&format!("{number:?}").replace("inf", "9e999")),
            Cell::Blob(bytes) => out.extend(["X'", &hex::encode(bytes), "'"]),
            Cell::Text(bytes) => match str::from_utf8(bytes) {
                Ok(text) if !text.contains('\0') => out.extend(["'", &text.replace('\'', "''"), "'"]),
                _ => out.extend(["(X'", &hex::encode(bytes), "' || '')"]),
            },
        }
    }

    /// Values carry their own types. A column's kind says how to read its text, and shows when a rebuilt
    /// table has changed its affinity.
    fn column(&self, name: &str, reported: &str, declared: Option<&str>) -> Column {
        let declared = declared.unwrap_or(reported).to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
        let kind = match () {
            () if has(&["datetime", "timestamp"]) => Kind::Local,
            () if has(&["json"]) => Kind::Json,
            () if has(&["real", "floa", "doub"]) => Kind::Double,
            () if has(&["bool"]) => Kind::Bool,
            () if has(&["int", "num", "dec"]) => Kind::Number,
            () => Kind::Text,
        };
        Column::new(name, kind)
    }

    /// The text `t` and the integer 1 are both `true` in JSON.
    fn select_literal(&self, column: &Column) -> Option<String> {
        (column.kind == Kind::Bool).then(|| self.quote(&column.name))
    }

    fn since(&self, stamp: &str, _: &Column, since: Since) -> String {
        // Text with a Z is in UTC even where other text is in the source's zone.
        let text = since.local.min(since.utc.naive_utc());
        let values = [
            ("stamp", stamp),
            ("date", &text.date().to_string()),
            ("time", &text.format("%H:%M:%S").to_string()),
            ("unix", &since.utc.timestamp().to_string()),
        ];
        sql::fill(include_str!("../../queries/source/sqlite/since.sql"), &values)
    }
}

impl Connection for OpenFile {
    fn query<'a>(&'a mut self, sql: String, visit: Visit<'a>) -> BoxFuture<'a, Result<()>> {
        let explain = |error| engine::explain(sqlite::explain_error(&self.path, error));
        engine::stream(&mut self.connection, sql, visit, explain)
    }

    fn is_current(&self) -> bool {
        version(&self.path).is_ok_and(|version| version == self.version)
    }
}

impl Row for SqliteRow {
    fn cell(&self, index: usize) -> Cell<'_> {
        fn decode<'r, T: Decode<'r, sqlx::Sqlite>>(value: sqlx::sqlite::SqliteValueRef<'r>) -> T {
            T::decode(value).expect("the value has this type")
        }
        let value = self.try_get_raw(index).expect("the statement selects this column");
        if value.is_null() {
            return Cell::Null;
        }
        match value.type_info().into_owned().name() {
            "INTEGER" => Cell::Int(decode::<i64>(value).into()),
            "REAL" => Cell::Real(decode(value)),
            "TEXT" => Cell::Text(decode(value)),
            _ => Cell::Blob(decode(value)),
        }
    }

    fn columns(&self) -> Vec<(String, String)> {
        let columns = sqlx::Row::columns(self).iter();
        columns.map(|column| (column.name().to_owned(), column.type_info().name().to_owned())).collect()
    }
}
