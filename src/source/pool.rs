//! A source's few connections, and the short read-only snapshots taken on them.

use super::{
    engine::{Connection, Engine, Misconfigured, Row, Visit},
    mysql::MySql,
    postgres::Postgres,
    sql,
    sqlite::Sqlite,
};
use crate::{
    config::{self, DatabaseUrl},
    model::{Kind, Time, time},
    net::database::Connector,
};
use anyhow::{Result, anyhow, bail};
use chrono::{SubsecRound, Utc};
use chrono_tz::Tz;
use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
    time::{Duration, Instant},
};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Firewalls forget idle connections without a word.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// Not sqlx's pool: that hides why it cannot connect, and would lend out a half-finished snapshot.
pub struct Source {
    pub settings: Arc<config::Source>,
    engine: OnceLock<Arc<dyn Engine>>,
    idle: Mutex<Vec<(Box<dyn Connection>, Instant)>>,
    connections: Semaphore,
    long_scans: Semaphore,
    /// The tables on which `SELECT *` worked when it was last tried.
    wholly_readable: Mutex<HashSet<String>>,
    has_outbox: bool,
}

/// One consistent view of the database. Dropping it unfinished closes its connection.
pub struct Snapshot<'a> {
    source: &'a Source,
    pub(super) engine: Arc<dyn Engine>,
    connection: Box<dyn Connection>,
    _permit: SemaphorePermit<'a>,
    /// The source's clock when the snapshot began.
    pub now: Time,
    pub began: Instant,
}

impl Source {
    pub fn new(settings: Arc<config::Source>) -> Self {
        Self {
            engine: OnceLock::new(),
            idle: Mutex::default(),
            wholly_readable: Mutex::default(),
            connections: Semaphore::new(settings.connections),
            long_scans: Semaphore::new(settings.connections.div_ceil(2)),
            has_outbox: false,
            settings,
        }
    }

    /// Opens a SQLite file for writing. Other databases allow that for one transaction at a time.
    pub(super) fn with_outbox(self) -> Self {
        Self { has_outbox: true, ..self }
    }

    /// Waits for a turn at reading a whole table. Half of the connections stay free for quick scans.
    pub async fn long_scan(&self) -> Result<SemaphorePermit<'_>> {
        Ok(self.long_scans.acquire().await?)
    }

    pub async fn snapshot(&self) -> Result<Snapshot<'_>> {
        let engine = self.engine()?;
        let _permit = self.connections.acquire().await?;
        let (connection, now) = self.begin(&*engine).await.map_err(|error| {
            let advice = if error.is::<Misconfigured>() { "" } else { "; check its `url` and that the database is up" };
            error.context(format!("cannot connect to source {}{advice}", self.settings.place.name()))
        })?;
        Ok(Snapshot { source: self, engine, connection, _permit, now, began: Instant::now() })
    }

    pub(super) fn engine(&self) -> Result<Arc<dyn Engine>> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine.clone());
        }
        let url = if self.has_outbox { self.settings.writable_url() } else { self.settings.url() };
        let engine: Arc<dyn Engine> = match url? {
            DatabaseUrl::Postgres(url) => Arc::new(Postgres(Connector::new(&url)?)),
            DatabaseUrl::MySql(url) => Arc::new(MySql::new(Connector::new(&url)?)),
            DatabaseUrl::Sqlite(path) => Arc::new(Sqlite { path, read_only: !self.has_outbox }),
        };
        Ok(self.engine.get_or_init(|| engine).clone())
    }

    async fn begin(&self, engine: &dyn Engine) -> Result<(Box<dyn Connection>, Time)> {
        // The server may have closed an idle connection. Only a new one's failure counts.
        if let Some(mut connection) = self.take_idle()
            && let Ok(now) = self.begin_on(engine, &mut *connection).await
        {
            return Ok((connection, now));
        }
        let limit = self.settings.timeout.0;
        let connect_timeout = engine.connect_timeout().unwrap_or(CONNECT_TIMEOUT);
        let mut connection = within(limit.min(connect_timeout), engine.connect(limit)).await?;
        self.begin_on(engine, &mut *connection).await.map(|now| (connection, now))
    }

    async fn begin_on(&self, engine: &dyn Engine, connection: &mut dyn Connection) -> Result<Time> {
        let (limit, mut now) = (self.settings.timeout.0, None);
        let mut read_clock = |row: &dyn Row| {
            now = time::read(row.cell(0), Kind::Instant, Tz::UTC);
            Ok(())
        };
        let sql = sql::with_timeout(engine.statements().begin, limit);
        within(limit.min(CONNECT_TIMEOUT * 2), connection.query(sql, &mut read_clock)).await?;
        Ok(now.unwrap_or_else(|| Utc::now().trunc_subsecs(6)))
    }

    fn take_idle(&self) -> Option<Box<dyn Connection>> {
        let mut idle = self.idle.lock().ok()?;
        idle.retain(|(connection, since)| since.elapsed() < IDLE_TIMEOUT && connection.is_current());
        idle.pop().map(|(connection, _)| connection)
    }
}

impl Snapshot<'_> {
    pub(super) async fn query(&mut self, sql: String, visit: Visit<'_>) -> Result<()> {
        tracing::trace!(sql);
        within(self.source.settings.timeout.0, self.connection.query(sql, visit)).await
    }

    /// The first `N` columns of each row as text, for statements with few rows.
    pub(super) async fn texts<const N: usize>(&mut self, sql: String) -> Result<Vec<[Option<String>; N]>> {
        let mut rows = Vec::new();
        self.query(sql, &mut |row| {
            rows.push(std::array::from_fn(|index| row.cell(index).text()));
            Ok(())
        })
        .await?;
        Ok(rows)
    }

    /// For reads that take a missing row for a fact.
    pub(super) async fn ensure_truthful(&mut self) -> Result<()> {
        let Some(sql) = self.engine.statements().rewritten else { return Ok(()) };
        match self.texts(sql.to_owned()).await?.pop() {
            Some([name]) => bail!("`{}` was rewritten during a scan, which will be repeated", name.unwrap_or_default()),
            None => Ok(()),
        }
    }

    pub(super) fn wholly_readable(&self) -> MutexGuard<'_, HashSet<String>> {
        self.source.wholly_readable.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the snapshot and keeps its connection for the next.
    pub async fn finish(self) -> Result<()> {
        let sql = self.engine.statements().end.to_owned();
        self.finish_with(sql).await
    }

    /// `sql` must leave no transaction open.
    pub(super) async fn finish_with(mut self, sql: String) -> Result<()> {
        self.query(sql, &mut |_| Ok(())).await?;
        if let Ok(mut idle) = self.source.idle.lock() {
            idle.push((self.connection, Instant::now()));
        }
        Ok(())
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| anyhow!("the database did not answer within {}", humantime::format_duration(limit));
    timeout(limit, work).await.map_err(late)?
}
