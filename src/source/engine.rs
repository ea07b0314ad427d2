//! What differs between databases. To add one, implement these traits, and name it in `pool`, in
//! `outbox/dialect` and in `config::DatabaseUrl`.

use super::stamps::Since;
use crate::model::{Cell, Column};
use anyhow::Result;
use futures_util::{TryStreamExt, future::BoxFuture};
use sqlx::{AssertSqlSafe, Executor};
use std::{fmt, time::Duration};

/// Rows that are always ready would keep the runtime from its timers and sockets, and so delay quick scans.
const ROWS_PER_TURN: u64 = 2_048;

pub trait Engine: Send + Sync {
    /// Opens a connection that cannot write, and on which the server ends statements after `timeout`.
    fn connect(&self, timeout: Duration) -> BoxFuture<'_, Result<Box<dyn Connection>>>;

    /// The limit that the URL sets on connecting.
    fn connect_timeout(&self) -> Option<Duration> {
        None
    }

    fn statements(&self) -> &'static Statements;

    /// Quotes an identifier, so that it can never be read as anything else.
    fn quote(&self, name: &str) -> String;

    /// Writes a literal that equals `cell` in a comparison with `column`, whatever the session's settings.
    fn write_literal(&self, out: &mut String, cell: Cell, column: &Column);

    /// What to compare with the literal of `cell`, if the database would refuse a comparison with `column` itself.
    fn write_operand(&self, _cell: Cell, _column: &Column) -> Option<String> {
        None
    }

    /// Classifies a column by the type that a result reported and the one that the catalog declares.
    fn column(&self, name: &str, reported: &str, declared: Option<&str>) -> Column;

    /// The expression that reads `column` without loss.
    fn select(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    /// The expression that reads `column` as text that the database takes back as a literal, for the types whose
    /// JSON does not determine that text.
    fn select_literal(&self, _column: &Column) -> Option<String> {
        None
    }

    /// The expression by which `column` sorts the way that it compares.
    fn sort(&self, column: &Column) -> String {
        self.quote(&column.name)
    }

    /// Whether an index serves `(a, b) >= (1, 2)`.
    fn compares_rows(&self) -> bool {
        true
    }

    /// A condition that an index can serve and that holds for every stamp from `since` on.
    fn since(&self, stamp: &str, column: &Column, since: Since) -> String {
        since.condition(stamp, column.kind)
    }

    /// The schema that a table without one is in, as SQL.
    fn default_schema(&self) -> &'static str {
        "NULL"
    }
}

/// Statements about one table may hold `{from}`, `{table}`, `{schema}` and `{name}`: see `Table::fill`.
pub struct Statements {
    /// Starts a read-only snapshot and selects the server's clock, or NULL for this host's. The server must end the
    /// snapshot by itself once its client has been silent for the timeout.
    pub begin: &'static str,
    /// Ends the snapshot.
    pub end: &'static str,
    /// Selects each column's name, declared type and place in the primary key.
    pub catalog: &'static str,
    /// Selects the names of all tables and views.
    pub tables: &'static str,
    /// Selects roughly how many rows a table has, at once.
    pub estimate: &'static str,
    /// Selects the columns that the login may read, if it has rights on single columns only.
    pub granted: Option<&'static str>,
    /// Selects a row if the login may change a table.
    pub writable: Option<&'static str>,
    /// Selects the first column of each index, and no row at all for what can have none, such as a view.
    pub indexed: &'static str,
    /// Advice for an administrator, with `{index}`, `{from}` and `{columns}`. It is never run.
    pub create_index: &'static str,
    /// See `row_versions`.
    pub horizon: Option<&'static str>,
    /// Selects a table that this snapshot has read and wrongly found empty, where that can happen.
    pub rewritten: Option<&'static str>,
}

pub type Visit<'a> = &'a mut (dyn FnMut(&dyn Row) -> Result<()> + Send);

pub trait Connection: Send {
    /// Runs one or more statements, and shows each row to `visit` as it arrives.
    fn query<'a>(&'a mut self, sql: String, visit: Visit<'a>) -> BoxFuture<'a, Result<()>>;

    /// False once it would show something other than what a new connection shows.
    fn is_current(&self) -> bool {
        true
    }
}

pub trait Row {
    fn cell(&self, index: usize) -> Cell<'_>;

    /// Each column's name and reported type.
    fn columns(&self) -> Vec<(String, String)>;
}

/// [`Connection::query`] for any sqlx connection.
pub fn stream<'a, E>(
    connection: E,
    sql: String,
    visit: Visit<'a>,
    explain: impl Fn(sqlx::Error) -> anyhow::Error + Send + Sync + 'a,
) -> BoxFuture<'a, Result<()>>
where
    E: Executor<'a, Database: sqlx::Database<Row: Row>> + 'a,
{
    let mut results = connection.fetch_many(sqlx::raw_sql(AssertSqlSafe(sql)));
    Box::pin(async move {
        let mut count = 0_u64;
        while let Some(result) = results.try_next().await.map_err(&explain)? {
            if let Some(row) = result.right() {
                visit(&row)?;
            }
            count += 1;
            if count.is_multiple_of(ROWS_PER_TURN) {
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    })
}

/// The database finds fault with a statement, as when a column or a right is missing. Trying again is of no use.
#[derive(Debug)]
pub struct Refused(String);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A login method, a permission or TLS has to be set up differently, and the message says how.
#[derive(Debug)]
pub struct Misconfigured(String);

impl fmt::Display for Misconfigured {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The cause alone: sqlx would say it twice.
pub fn explain(error: sqlx::Error) -> anyhow::Error {
    match error {
        sqlx::Error::Database(error) if error.code().is_some_and(|code| is_refusal(&code)) => {
            anyhow::Error::msg(Refused(error.message().to_owned()))
        }
        sqlx::Error::Database(error) => anyhow::anyhow!("{}", error.message()),
        sqlx::Error::Configuration(advice) => anyhow::Error::msg(Misconfigured(advice.to_string())),
        sqlx::Error::Io(error) => error.into(),
        other => anyhow::anyhow!("{other}"),
    }
}

/// SQLite has one code for all of them. The others have the classes of SQLSTATE.
fn is_refusal(code: &str) -> bool {
    code == "1" || (code.len() == 5 && ["0A", "22", "3F", "42"].iter().any(|class| code.starts_with(class)))
}
