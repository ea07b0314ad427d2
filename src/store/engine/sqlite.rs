//! A SQLite file, with one connection that writes and a few that read.

use super::{Param, Row, VERSION, explain, known_version, values::bind};
use crate::store::files::{self, Locks};
use anyhow::{Context, Result, ensure};
use futures_util::{Stream, TryStreamExt};
use sqlx::{
    AssertSqlSafe, ConnectOptions, SqlStr, SqlitePool,
    query::Query,
    sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use std::{path::Path, time::Duration};

const MIGRATIONS: [&str; VERSION] = [
    include_str!("../../../queries/migrations/0001_sqlite.sql"),
    include_str!("../../../queries/migrations/0002_sqlite.sql"),
];
/// How long a write waits for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Sqlite {
    writer: SqlitePool,
    readers: SqlitePool,
}

pub struct Transaction(sqlx::Transaction<'static, sqlx::Sqlite>);

impl Sqlite {
    pub(super) async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(BUSY_TIMEOUT)
            // A checkpoint stalls the writer, and costs little more for a longer log.
            .pragma("wal_autocheckpoint", "3800")
            .pragma("journal_size_limit", "16777216")
            .pragma("temp_store", "memory")
            .row_buffer_size(256)
            .disable_statement_logging();
        let pool = || SqlitePoolOptions::new().test_before_acquire(false).acquire_timeout(BUSY_TIMEOUT * 4);
        let db = Self {
            writer: pool().max_connections(1).idle_timeout(None).max_lifetime(None).connect_lazy_with(options.clone()),
            readers: pool().max_connections(4).connect_lazy_with(options.pragma("cache_size", "-512")),
        };
        files::create(path)?;
        db.migrate(path).await.map(|()| db)
    }

    /// Opens a migrated copy of the store at `path`, and leaves that store as it is.
    pub async fn open_copy(path: &Path, copy_path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new().filename(path).busy_timeout(BUSY_TIMEOUT);
        let mut original = options.connect().await.map_err(explain)?;
        let copy = sqlx::query("VACUUM INTO $1").bind(copy_path.to_str().context("its path is not UTF-8")?);
        copy.execute(&mut original).await.map_err(explain)?;
        sqlx::Connection::close(original).await.map_err(explain)?;
        Self::open(copy_path).await
    }

    async fn migrate(&self, path: &Path) -> Result<()> {
        if self.version().await? == VERSION {
            return Ok(());
        }
        // SQLite does not wait for others when it switches to WAL.
        let lock = Locks::beside(path)?.file("migration")?;
        lock.lock()?;
        let version = self.version().await?;
        sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&self.writer).await.map_err(explain)?;
        for (index, migration) in MIGRATIONS.iter().enumerate().skip(version) {
            let mut transaction = self.begin().await?;
            let sql = AssertSqlSafe(format!("{migration}; PRAGMA user_version = {}", index + 1));
            sqlx::raw_sql(sql).execute(&mut *transaction.0).await.map_err(explain)?;
            transaction.commit().await?;
        }
        Ok(())
    }

    async fn version(&self) -> Result<usize> {
        let sql = "SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version";
        let (version, tables): (i64, i64) = sqlx::query_as(sql).fetch_one(&self.writer).await.map_err(explain)?;
        ensure!(version > 0 || tables == 0, "it is another program's database; point `store.url` at a file of its own");
        known_version(version)
    }

    /// The copy gets the journal mode of a store, so that it can be restored as it is.
    pub async fn copy_to(&self, file: &str) -> Result<()> {
        sqlx::query("VACUUM INTO $1").bind(file).execute(&self.readers).await.map_err(explain)?;
        let options = SqliteConnectOptions::new().filename(file).journal_mode(SqliteJournalMode::Wal);
        sqlx::Connection::close(options.connect().await.map_err(explain)?).await.map_err(explain)
    }

    pub(super) async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction(self.writer.begin_with("BEGIN IMMEDIATE").await.map_err(explain)?))
    }

    pub(super) async fn snapshot(&self) -> Result<Transaction> {
        Ok(Transaction(self.readers.begin().await.map_err(explain)?))
    }

    pub(super) async fn all(&self, sql: SqlStr, params: Vec<Param>) -> Result<Vec<Row>> {
        Ok(query(sql, params).fetch_all(&self.readers).await.map_err(explain)?.into_iter().map(Row::from).collect())
    }

    /// A number that changes whenever another process commits.
    pub async fn outside_writes(&self) -> Result<i64> {
        sqlx::query_scalar("PRAGMA data_version").fetch_one(&self.writer).await.map_err(explain)
    }

    pub(super) async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

impl Transaction {
    pub(super) async fn execute(&mut self, sql: SqlStr, params: Vec<Param>) -> Result<u64> {
        Ok(query(sql, params).execute(&mut *self.0).await.map_err(explain)?.rows_affected())
    }

    pub(super) async fn all(&mut self, sql: SqlStr, params: Vec<Param>) -> Result<Vec<Row>> {
        Ok(query(sql, params).fetch_all(&mut *self.0).await.map_err(explain)?.into_iter().map(Row::from).collect())
    }

    pub(super) fn stream(&mut self, sql: SqlStr) -> impl Stream<Item = Result<Row>> {
        query(sql, Vec::new()).fetch(&mut *self.0).map_ok(Row::from).map_err(explain)
    }

    pub(super) async fn commit(self) -> Result<()> {
        self.0.commit().await.map_err(explain)
    }
}

fn query(sql: SqlStr, params: Vec<Param>) -> Query<'static, sqlx::Sqlite, SqliteArguments> {
    params.into_iter().fold(sqlx::query(sql), bind::<sqlx::Sqlite>)
}
