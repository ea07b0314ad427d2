//! A table in PostgreSQL, MySQL or SQLite. The calls of a message land in one transaction, and a call that has
//! landed before is skipped.

/// The statement in `queries/table/NAME.sql`, with its `{names}` filled in.
macro_rules! sql {
    ($name:literal $(, $key:ident = $value:expr)*) => {
        format!(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/queries/table/", $name, ".sql")) $(, $key = $value)*)
    };
}

mod address;
mod capacity;
mod column;
mod dialect;
mod exact;
mod failure;
mod fields;
mod history;
mod keys;
mod layout;
mod link;
mod naming;
mod own_columns;
mod owners;
mod preview;
mod rows;
mod schema;
mod statements;
mod truncation;
mod value;
mod writer;

pub use preview::{PlannedColumn, preview};

use super::{Message, Target};
use crate::{
    config::{self, Config, ConfigError, Mode, Producer},
    model::{Code, Queued, Reply},
};
use address::Address;
use dialect::Dialect;
use failure::{Alteration, Failure};
use futures_util::future::BoxFuture;
use history::History;
use layout::Layout;
use link::Link;
use rows::Row;
use schema::Name;
use std::{
    collections::HashMap,
    time::{Duration, Instant},
};
use tokio::{sync::Mutex, time::timeout};
use writer::Writer;

/// Firewalls forget idle connections without a word, and people alter tables.
const SESSION_LASTS: Duration = Duration::from_secs(60);

pub struct Table {
    settings: config::Table,
    address: Address,
    name: Name,
    timeout: Duration,
    /// For each webhook, whether its record ids are keys of rows.
    has_ids: HashMap<String, bool>,
    /// Whether another endpoint may write to the same table with a different `key`.
    has_other_key: bool,
    /// Kept only after a success. Dropping it rolls back its transaction.
    idle: Mutex<Option<Session>>,
}

struct Session {
    link: Link,
    opened: Instant,
    layout: Option<Layout>,
    /// In upsert mode, once there is a layout.
    history: Option<History>,
    largest_statement: usize,
}

impl Table {
    pub fn new(config: &Config, settings: &config::Table, timeout: Duration) -> Result<Self, ConfigError> {
        let address = Address::new(settings, timeout)?;
        let has_ids = |from: &str| matches!(*config.producers[from], Producer::QueryRun(_) | Producer::UserEvent(_));
        let mut tables = config.endpoints.values().filter_map(|endpoint| endpoint.table.as_ref());
        Ok(Self {
            name: Name::new(&settings.name, address.dialect()),
            has_ids: config
                .webhooks
                .values()
                .map(|webhook| (webhook.name().to_owned(), has_ids(&webhook.from)))
                .collect(),
            has_other_key: tables.any(|other| other.name == settings.name && other.key != settings.key),
            settings: settings.clone(),
            idle: Mutex::default(),
            address,
            timeout,
        })
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        timeout(self.timeout, work).await.unwrap_or(Err(Failure::Late(self.timeout)))
    }

    /// Returns how many of `calls` were skipped. A kept connection may be closed and its layout out of date, so only a
    /// new one's failure counts.
    async fn land(&self, calls: &[Queued]) -> Result<usize, Failure> {
        let mut idle = self.idle.lock().await;
        let (mut kept, mut refused) = (idle.take().filter(|kept| kept.opened.elapsed() < SESSION_LASTS), Vec::new());
        loop {
            let was_kept = kept.is_some();
            let mut session = match kept.take() {
                Some(session) => session,
                None => self.connect().await.map_err(Failure::Connect)?,
            };
            match self.write(&mut session, calls, &refused).await {
                Ok(skipped_count) => {
                    *idle = Some(session);
                    return Ok(skipped_count);
                }
                Err(failure) => match failure.get_refused_alteration() {
                    Some(alteration) if !refused.contains(&alteration) => refused.push(alteration),
                    _ if was_kept => {}
                    _ => return Err(failure),
                },
            }
        }
    }

    async fn connect(&self) -> sqlx::Result<Session> {
        let (mut link, mut largest_statement) = (self.address.connect().await?, usize::MAX);
        if self.address.dialect() == Dialect::MySql {
            let found = link.run(sql!("mysql/largest_statement")).await?.pop();
            largest_statement = found.and_then(|[bytes]| bytes.parse().ok()).unwrap_or(usize::MAX);
        }
        Ok(Session { link, opened: Instant::now(), layout: None, history: None, largest_statement })
    }

    async fn write(&self, session: &mut Session, calls: &[Queued], refused: &[Alteration]) -> Result<usize, Failure> {
        let planned = session.layout.take().map(|layout| self.plan(layout, calls)).transpose()?;
        let (layout, mut rows) = match planned.filter(|(layout, _)| !layout.has_changes()) {
            Some(planned) => planned,
            None => self.prepare(session, calls, refused).await?,
        };
        self.begin(&mut session.link).await?;
        if layout.needs_key_lookup {
            schema::lock_writers(&mut session.link, &self.name).await?;
        }
        let (table, max_statement_bytes) = (&self.name.quoted(), session.largest_statement);
        let mut writer = Writer { link: &mut session.link, table, layout: &layout, max_statement_bytes };
        match &mut session.history {
            Some(history) => rows = history.admit_rows(writer.link, table, &layout, rows).await?,
            None => writer.drop_repeats(&mut rows).await?,
        }
        let skipped_count = calls.len() - rows.len();
        if self.settings.mode == Mode::Upsert {
            rows::merge_by_key(&mut rows, &layout);
        }
        writer.write_rows(rows).await?;
        let commit = if layout.dialect == Dialect::MySql { sql!("mysql/commit") } else { "COMMIT".to_owned() };
        session.link.execute(commit).await.map_err(Failure::from_row_error)?;
        session.layout = Some(layout);
        Ok(skipped_count)
    }

    fn plan<'a>(&self, mut layout: Layout, calls: &'a [Queued]) -> Result<(Layout, Vec<Row<'a>>), Failure> {
        let rows = rows::plan(calls, &self.settings, &self.has_ids, &mut layout).map_err(Failure::Refused)?;
        Ok((layout, rows))
    }

    /// Plans the rows for the table as it is now, and creates or alters it to take them.
    async fn prepare<'a>(
        &self,
        Session { link, history, .. }: &mut Session,
        calls: &'a [Queued],
        refused: &[Alteration],
    ) -> Result<(Layout, Vec<Row<'a>>), Failure> {
        let (dialect, name) = (self.address.dialect(), &self.name);
        self.begin(link).await?;
        schema::lock(link, dialect).await?;
        let (mut layout, rows) =
            self.plan(schema::read(link, name, self.settings.max_columns, refused).await?, calls)?;
        if self.settings.mode == Mode::Upsert {
            *history = Some(History::open(link, name, layout.is_unwritten()).await?);
        }
        schema::widen(link, name, &layout).await.map_err(|error| Failure::Alter(Alteration::WidenColumn, error))?;
        schema::add_columns(link, name, &mut layout).await?;
        schema::add_indexes(link, name, &mut layout, &rows[0].key).await?;
        if !self.has_other_key && layout.may(Alteration::DropIndex) {
            schema::drop_stale_indexes(link, name, &layout, &rows[0].key).await?;
        }
        schema::unlock(link, dialect).await?;
        Ok((layout, rows))
    }

    /// The server ends a statement after half the timeout, which leaves time to go on without a wider column. It ends
    /// a transaction that has been idle for the other half, so a lost client leaves no lock.
    async fn begin(&self, link: &mut Link) -> sqlx::Result<()> {
        let limit = self.timeout / 2;
        link.execute(match self.address.dialect() {
            Dialect::Postgres => sql!("postgres/begin", timeout_ms = limit.as_millis().clamp(1, i32::MAX as u128)),
            Dialect::MySql => sql!("mysql/begin", timeout_s = limit.as_secs().max(1)),
            Dialect::Sqlite => sql!("sqlite/begin"),
        })
        .await
    }
}

impl Target for Table {
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            let landed = self.in_time(self.land(message.calls)).await;
            let describe = |skipped_count| match (skipped_count, message.calls.len()) {
                (0, _) => "landed".to_owned(),
                (_, 1) => "skipped, since this call or a later one about its key has landed".to_owned(),
                (_, call_count) => {
                    format!("landed, but for {skipped_count} of {call_count} calls that were repeats or superseded")
                }
            };
            landed
                .map_or_else(Failure::into_reply, |skipped_count| Reply::new(Code::Http(200), describe(skipped_count)))
        })
    }

    fn knows_repeated_calls(&self) -> bool {
        true
    }

    fn reach(&self) -> BoxFuture<'_, Result<String, String>> {
        let look = async {
            self.address.try_folder().map_err(Failure::Refused)?;
            if self.address.is_a_missing_file() {
                return Ok(false);
            }
            let mut link = self.address.connect().await.map_err(Failure::Connect)?;
            if !self.name.columns(&mut link).await?.is_empty() {
                return Ok(true);
            }
            self.name.obstacle(&mut link).await?.map_or(Ok(false), |obstacle| Err(Failure::Refused(obstacle)))
        };
        Box::pin(async {
            let exists = self.in_time(look).await.map_err(|failure| failure.into_reply().text)?;
            Ok(format!("the table {} {}", self.settings.name, if exists { "exists" } else { "will be created" }))
        })
    }
}
