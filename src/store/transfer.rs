//! Copies a whole store to the other engine.

use super::{
    Store,
    engine::{Db, Param, Sqlite, Transaction},
    files::Locks,
};
use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use sqlx::AssertSqlSafe;
use std::path::Path;

/// Bytes of rows in one statement.
const STEP: usize = 1 << 20;

struct Table {
    name: String,
    /// Each one's name, and its type in SQLite.
    columns: Vec<(String, String)>,
}

impl Store {
    /// Takes over all of a SQLite store, or nothing. This store must be unused, and no process may work on the other.
    pub async fn take_over(&self, path: &Path) -> Result<()> {
        let _locks = Locks::beside(path)?.take_all()?.context("rowhook is running on it; stop that first")?;
        // Opening the file itself would migrate it, and the release that wrote it could no longer use it.
        let scratch = tempfile::Builder::new().prefix(".rowhook-move-").tempdir_in(path.with_file_name(""))?;
        let old = Db::Sqlite(Sqlite::open_copy(path, &scratch.path().join("rowhook.db")).await?);
        let result = self.import_tables(&old).await;
        old.close().await;
        result
    }

    async fn import_tables(&self, old: &Db) -> Result<()> {
        let (mut from, mut into) = (old.begin().await?, self.db.begin().await?);
        let is_unused = self.nodes().await?.is_empty() && into.one(sql!("is_unused"), params![]).await?.take()?;
        ensure!(is_unused, "the new store is in use already; point `store.url` at an empty database");
        copy(&tables(old).await?, &mut from, &mut into).await?;
        into.commit().await
    }

    /// Fills a new SQLite store from this one, as it is at one moment.
    pub(super) async fn export(&self, file: &Db) -> Result<()> {
        let (mut from, mut into) = (self.db.snapshot().await?, file.begin().await?);
        copy(&tables(file).await?, &mut from, &mut into).await?;
        into.commit().await
    }
}

/// Both engines have the tables that SQLite has.
async fn tables(sqlite: &Db) -> Result<Vec<Table>> {
    let rows = sqlite.all(sql!("sqlite/columns"), params![]).await?.into_iter();
    rows.map(|mut row| Ok(Table { name: row.take()?, columns: serde_json::from_str(&row.take::<String>()?)? }))
        .collect()
}

async fn copy(tables: &[Table], from: &mut Transaction, into: &mut Transaction) -> Result<()> {
    for table in tables {
        table.copy(from, into).await?;
        if table.columns.iter().any(|(name, _)| name == "id") {
            let (name, last_id) = (table.name.as_str(), from.pick(sql!("sqlite/last_id"), sql!("postgres/last_id")));
            let last_id: i64 = from.one(last_id, params![name]).await?.take()?;
            let set_last_id = into.pick(sql!("sqlite/set_last_id"), sql!("postgres/set_last_id"));
            into.execute(set_last_id, params![name, last_id]).await?;
        }
    }
    Ok(())
}

impl Table {
    /// Rows travel as JSON arrays.
    async fn copy(&self, from: &mut Transaction, into: &mut Transaction) -> Result<()> {
        let (select, insert) = (self.select(from), self.insert(into));
        // A command that has opened the new store may have left an error in it.
        into.execute(AssertSqlSafe(format!("DELETE FROM {}", self.name)), params![]).await?;
        let (mut rows, mut json) = (from.stream(AssertSqlSafe(select)), String::new());
        loop {
            let row = rows.try_next().await?.map(|mut row| row.take::<String>()).transpose()?;
            json.extend(row.iter().flat_map(|row| [",", row]));
            if json.len() >= STEP || row.is_none() && !json.is_empty() {
                let step = Param::Json(format!("[{}]", &std::mem::take(&mut json)[1..]));
                into.execute(AssertSqlSafe(insert.clone()), params![step]).await?;
            }
            if row.is_none() {
                return Ok(());
            }
        }
    }

    fn select(&self, from: &Transaction) -> String {
        let values = self.columns.iter().map(|(name, kind)| match kind.as_str() {
            "BOOLEAN" => format!("CAST({name} AS INTEGER)"),
            "BLOB" => from.pick(format!("hex({name})"), format!("encode({name}, 'hex')")),
            _ => name.clone(),
        });
        format!("SELECT CAST(json_array({}) AS TEXT) FROM {}", values.collect::<Vec<_>>().join(", "), self.name)
    }

    fn insert(&self, into: &Transaction) -> String {
        let names: Vec<_> = self.columns.iter().map(|(name, _)| name.as_str()).collect();
        let values = self.columns.iter().enumerate().map(|(index, (_, kind))| match kind.as_str() {
            "TEXT" => format!("value ->> {index}"),
            "BOOLEAN" => format!("CAST(value ->> {index} AS INTEGER) = 1"),
            "BLOB" => into.pick(format!("unhex(value ->> {index})"), format!("decode(value ->> {index}, 'hex')")),
            _ => format!("CAST(value ->> {index} AS BIGINT)"),
        });
        let (names, values) = (names.join(", "), values.collect::<Vec<_>>().join(", "));
        format!("INSERT INTO {} ({names}) SELECT {values} FROM jsonb_each($1)", self.name)
    }
}
