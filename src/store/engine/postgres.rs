//! A PostgreSQL database that several nodes share. A lock gives it one writer at a time, as SQLite has, so ids
//! appear in their order.

use super::{Param, Row, VERSION, explain, known_version, values::bind};
use crate::{config::ServerUrl, net::database::PgConnector};
use anyhow::{Context, Result, bail};
use futures_util::{Stream, TryStreamExt};
use sqlx::{
    AssertSqlSafe, Connection, PgConnection, PgPool, SqlStr,
    postgres::{PgArguments, PgListener, PgPoolOptions},
    query::Query,
};
use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

const MIGRATIONS: [&str; VERSION] = [
    include_str!("../../../queries/migrations/0001_postgres.sql"),
    include_str!("../../../queries/migrations/0002_postgres.sql"),
];
/// SQLite's functions, and those that do their work here.
const FUNCTIONS: [(&str, &str); 3] =
    [("json_each(", "rowhook_values("), ("jsonb_each(", "rowhook_rows("), ("json_array(", "json_build_array(")];
/// The queue fills and drains faster than statistics follow. So no plan is kept, and each goes by an index.
const PLANNING: [(&str, &str); 4] =
    [("plan_cache_mode", "force_custom_plan"), ("enable_seqscan", "off"), ("enable_bitmapscan", "off"), ("jit", "off")];
const CHANNEL: &str = "rowhook";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Postgres(Arc<Link>);

struct Link {
    /// The `application_name` of its connections.
    name: String,
    writer: PgPool,
    readers: PgPool,
    /// For the lease and for news, which must not wait behind other statements.
    control: PgPool,
    /// The pools connect through it.
    _connector: PgConnector,
    /// The node that has to be in the store for a write to begin.
    fence: OnceLock<i64>,
    ended: CancellationToken,
}

pub struct Transaction(sqlx::Transaction<'static, sqlx::Postgres>, Postgres);

impl Postgres {
    pub(super) async fn open(url: &Arc<ServerUrl>) -> Result<Self> {
        let name = format!("rowhook-{}", Uuid::new_v4().simple());
        let connector = PgConnector::new(url)?.map_options(|options| options.application_name(&name));
        migrate(connect(&connector).await?).await?;
        let options = connector.options().options(PLANNING);
        let pool = |size, options| {
            let pool = PgPoolOptions::new().max_connections(size).test_before_acquire(false);
            pool.acquire_timeout(STATEMENT_TIMEOUT).connect_lazy_with(options)
        };
        Ok(Self(Arc::new(Link {
            name,
            // A command that is frozen in the middle of a write holds up all others for no longer than this.
            writer: pool(1, options.clone().options([("idle_in_transaction_session_timeout", "10s")])),
            readers: pool(4, options.clone()),
            control: pool(2, options),
            _connector: connector,
            fence: OnceLock::new(),
            ended: CancellationToken::new(),
        })))
    }

    pub(super) async fn exists(url: &Arc<ServerUrl>) -> Result<bool> {
        let mut connection = connect(&PgConnector::new(url)?).await?;
        let version = version(&mut connection).await?;
        connection.close().await.map(|()| version > 0).map_err(explain)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// From now on, nothing can be written once this node has been dropped from the store.
    pub fn fence(&self, node: i64) {
        self.0.fence.get_or_init(|| node);
    }

    /// Once this is cancelled, every statement fails. That happens whenever the store's state is in doubt.
    pub fn ended(&self) -> &CancellationToken {
        &self.0.ended
    }

    pub(super) async fn begin(&self) -> Result<Transaction> {
        let mut transaction = Transaction(self.run(self.0.writer.begin()).await?, self.clone());
        let sql = SqlStr::from_static("SELECT rowhook_take_turn($1)");
        if !transaction.all(sql, params![self.0.fence.get().copied()]).await?[0].take::<bool>()? {
            self.0.ended.cancel();
            bail!(ENDED);
        }
        Ok(transaction)
    }

    pub(super) async fn snapshot(&self) -> Result<Transaction> {
        let begin = self.0.readers.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
        Ok(Transaction(self.run(begin).await?, self.clone()))
    }

    pub(super) async fn all(&self, sql: SqlStr, params: Vec<Param>) -> Result<Vec<Row>> {
        Ok(self.run(query(sql, params).fetch_all(&self.0.readers)).await?.into_iter().map(Row::from).collect())
    }

    /// Runs a statement about nodes at once, and out of turn.
    pub async fn control(&self, sql: &'static str, params: Vec<Param>) -> Result<Vec<Row>> {
        let rows = self.run(query(SqlStr::from_static(sql), params).fetch_all(&self.0.control)).await?;
        Ok(rows.into_iter().map(Row::from).collect())
    }

    /// Hands each piece of news from another process to `hear`, until the connection fails.
    pub async fn listen(&self, hear: impl Fn(&str)) -> Result<()> {
        let mut listener = self.run(PgListener::connect_with(&self.0.control)).await?;
        self.run(listener.listen(CHANNEL)).await?;
        while let Some(notice) = listener.try_recv().await.map_err(explain)? {
            notice.payload().split_once(' ').filter(|(from, _)| *from != self.name()).inspect(|(_, news)| hear(news));
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        let Link { writer, readers, control, .. } = &*self.0;
        let closed = async { tokio::join!(writer.close(), readers.close(), control.close()) };
        self.0.ended.run_until_cancelled(timeout(CONNECT_TIMEOUT, closed)).await;
        self.0.ended.cancel();
    }

    async fn run<T>(&self, statement: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        match self.0.ended.run_until_cancelled(timeout(STATEMENT_TIMEOUT, statement)).await.context(ENDED)? {
            Ok(result) => result.map_err(explain),
            Err(_) => {
                self.0.ended.cancel();
                bail!("the store gave no answer within {}", humantime::format_duration(STATEMENT_TIMEOUT))
            }
        }
    }
}

const ENDED: &str = "the store has been out of reach, and this process has lost its lease";

impl Transaction {
    pub(super) async fn execute(&mut self, sql: SqlStr, params: Vec<Param>) -> Result<u64> {
        Ok(self.1.run(query(sql, params).execute(&mut *self.0)).await?.rows_affected())
    }

    pub(super) async fn all(&mut self, sql: SqlStr, params: Vec<Param>) -> Result<Vec<Row>> {
        Ok(self.1.run(query(sql, params).fetch_all(&mut *self.0)).await?.into_iter().map(Row::from).collect())
    }

    pub(super) fn stream(&mut self, sql: SqlStr) -> impl Stream<Item = Result<Row>> {
        query(sql, Vec::new()).fetch(&mut *self.0).map_ok(Row::from).map_err(explain)
    }

    /// The other processes hear it when this commits.
    pub async fn tell(&mut self, news: Vec<String>) -> Result<()> {
        let params = params![self.1.name(), Param::json(news)];
        self.execute(SqlStr::from_static(sql!("nodes/tell")), params).await.map(drop)
    }

    /// A commit that fails may have happened, so all that this process remembers of the store is then in doubt.
    pub(super) async fn commit(self) -> Result<()> {
        self.1.run(self.0.commit()).await.inspect_err(|_| self.1.ended().cancel())
    }
}

/// A pool would keep trying, and then hide the cause.
async fn connect(connector: &PgConnector) -> Result<PgConnection> {
    let limit = connector.connect_timeout().unwrap_or(CONNECT_TIMEOUT);
    timeout(limit, connector.connect()).await.ok().context("the server does not answer")?.map_err(explain)
}

async fn migrate(mut connection: PgConnection) -> Result<()> {
    if version(&mut connection).await? < VERSION {
        let mut transaction = connection.begin().await.map_err(explain)?;
        let encoding: String =
            sqlx::query_scalar(sql!("postgres/lock_schema")).fetch_one(&mut *transaction).await.map_err(explain)?;
        anyhow::ensure!(encoding == "UTF8", "its encoding is {encoding}; create a database with ENCODING 'UTF8'");
        for (index, migration) in MIGRATIONS.iter().enumerate().skip(version(&mut transaction).await?) {
            let sql = AssertSqlSafe(format!("{migration}; UPDATE rowhook_store SET version = {}", index + 1));
            let hint = "rowhook needs a database or schema of its own, in which its login may create tables";
            sqlx::raw_sql(sql).execute(&mut *transaction).await.map_err(explain).context(hint)?;
        }
        transaction.commit().await.map_err(explain)?;
    }
    connection.close().await.map_err(explain)
}

async fn version(connection: &mut PgConnection) -> Result<usize> {
    if !sqlx::query_scalar(sql!("postgres/has_store")).fetch_one(&mut *connection).await.map_err(explain)? {
        return Ok(0);
    }
    known_version(sqlx::query_scalar("SELECT version FROM rowhook_store").fetch_one(connection).await.map_err(explain)?)
}

fn query(sql: SqlStr, params: Vec<Param>) -> Query<'static, sqlx::Postgres, PgArguments> {
    let sql = FUNCTIONS.iter().fold(sql.as_str().to_owned(), |sql, (theirs, ours)| sql.replace(theirs, ours));
    params.into_iter().map(without_nul).fold(sqlx::query(AssertSqlSafe(sql)), bind::<sqlx::Postgres>)
}

/// PostgreSQL's text cannot hold the character NUL. Bodies are safe, since they have it escaped.
fn without_nul(param: Param) -> Param {
    match param {
        Param::Text(Some(text)) if text.contains('\0') => text.replace('\0', "\u{fffd}").into(),
        Param::Json(json) if json.contains(r"\u0000") => {
            let parts: Vec<_> = json.split(r"\\").map(|part| part.replace(r"\u0000", r"\ufffd")).collect();
            Param::Json(parts.join(r"\\"))
        }
        param => param,
    }
}
