//! The database under the store. On either engine, one transaction writes at a time while any number read.

mod postgres;
mod sqlite;
mod values;

pub use postgres::Postgres;
pub use sqlite::Sqlite;
pub use values::{Param, Row};

use crate::config::Location;
use anyhow::{Context, Result, anyhow, ensure};
use futures_util::{StreamExt, stream::BoxStream};
use sqlx::SqlSafeStr;

/// How many migrations each engine has.
const VERSION: usize = 2;

#[derive(Clone)]
pub enum Db {
    Sqlite(Sqlite),
    Postgres(Postgres),
}

pub enum Transaction {
    Sqlite(sqlite::Transaction),
    Postgres(postgres::Transaction),
}

/// Where a SELECT runs.
pub enum Reader<'a> {
    Committed(&'a Db),
    Within(&'a mut Transaction),
}

/// Evaluates the same expression for whichever engine it is.
macro_rules! either {
    ($value:expr, $engine:ident => $expression:expr) => {
        match $value {
            Self::Sqlite($engine) => $expression,
            Self::Postgres($engine) => $expression,
        }
    };
}

impl Db {
    pub async fn open(location: &Location) -> Result<Self> {
        let opened = match location {
            Location::File(path) => Sqlite::open(path).await.map(Self::Sqlite),
            Location::Server(url) => Postgres::open(url).await.map(Self::Postgres),
        };
        opened.with_context(|| format!("cannot open the store {location}"))
    }

    pub async fn exists(location: &Location) -> Result<bool> {
        let found = match location {
            Location::File(path) => path.try_exists().map_err(Into::into),
            Location::Server(url) => Postgres::exists(url).await,
        };
        found.with_context(|| format!("cannot open the store {location}"))
    }

    pub async fn begin(&self) -> Result<Transaction> {
        either!(self, db => db.begin().await.map(Into::into))
    }

    /// A transaction that only reads, and sees the store as it is now throughout.
    pub async fn snapshot(&self) -> Result<Transaction> {
        either!(self, db => db.snapshot().await.map(Into::into))
    }

    pub async fn all(&self, sql: impl SqlSafeStr, params: Vec<Param>) -> Result<Vec<Row>> {
        either!(self, db => db.all(sql.into_sql_str(), params).await)
    }

    pub async fn one(&self, sql: &'static str, params: Vec<Param>) -> Result<Row> {
        self.all(sql, params).await?.pop().context("the store returned no row")
    }

    /// The JSON that `sql` selects for `name`, or the default if it selects none.
    pub async fn document<T: serde::de::DeserializeOwned + Default>(&self, sql: &'static str, name: &str) -> Result<T> {
        let Some(mut row) = self.all(sql, params![name]).await?.pop() else { return Ok(T::default()) };
        serde_json::from_str(&row.take::<String>()?).with_context(|| format!("the store's state of {name} is damaged"))
    }

    pub async fn close(&self) {
        either!(self, db => db.close().await);
    }
}

impl Transaction {
    /// Returns how many rows it changed.
    pub async fn execute(&mut self, sql: impl SqlSafeStr, params: Vec<Param>) -> Result<u64> {
        either!(self, transaction => transaction.execute(sql.into_sql_str(), params).await)
    }

    pub async fn all(&mut self, sql: impl SqlSafeStr, params: Vec<Param>) -> Result<Vec<Row>> {
        either!(self, transaction => transaction.all(sql.into_sql_str(), params).await)
    }

    pub async fn one(&mut self, sql: &'static str, params: Vec<Param>) -> Result<Row> {
        self.all(sql, params).await?.pop().context("the store returned no row")
    }

    pub fn stream(&mut self, sql: impl SqlSafeStr) -> BoxStream<'_, Result<Row>> {
        either!(self, transaction => transaction.stream(sql.into_sql_str()).boxed())
    }

    /// For the few statements that the engines cannot share.
    pub fn pick<T>(&self, sqlite: T, postgres: T) -> T {
        if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }
    }

    pub async fn commit(self) -> Result<()> {
        either!(self, transaction => transaction.commit().await)
    }
}

impl From<sqlite::Transaction> for Transaction {
    fn from(transaction: sqlite::Transaction) -> Self {
        Self::Sqlite(transaction)
    }
}

impl From<postgres::Transaction> for Transaction {
    fn from(transaction: postgres::Transaction) -> Self {
        Self::Postgres(transaction)
    }
}

impl Reader<'_> {
    pub async fn all(self, sql: &'static str, params: Vec<Param>) -> Result<Vec<Row>> {
        match self {
            Reader::Committed(db) => db.all(sql, params).await,
            Reader::Within(transaction) => transaction.all(sql, params).await,
        }
    }
}

fn known_version(version: i64) -> Result<usize> {
    ensure!(version <= VERSION as i64, "a newer release of rowhook wrote it; upgrade rowhook");
    Ok(version as usize)
}

fn explain(error: sqlx::Error) -> anyhow::Error {
    let cause = crate::net::database::cause(&error);
    let is_about_room = cause.contains("full") || cause.contains("I/O");
    anyhow!("the store failed: {cause}{}", if is_about_room { "; check that its disk has room" } else { "" })
}
