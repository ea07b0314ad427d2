//! The table that user events' triggers write to. Its rows are all that rowhook ever deletes in a source.

mod dialect;
mod layout;
mod script;

pub use layout::{Image, Layout};

use super::{
    Source,
    engine::Row,
    pool::within,
    sql::{self, Table},
};
use crate::{
    config::{self, DatabaseUrl, Relation, Triggers, UserEvent},
    model::{Cell, Kind, Time, time},
    net::database::PgConnector,
};
use anyhow::{Context, Result};
use chrono_tz::Tz;
use dialect::Dialect;
use sqlx::postgres::{PgListener, PgPoolOptions};
use std::{collections::HashMap, sync::Arc};
use tokio::{
    sync::{Mutex, Notify},
    time::timeout,
};
use xxhash_rust::xxh3::xxh3_64;

/// A page ends after the entry that takes it past this size.
const PAGE_BYTES: usize = 4 << 20;
const LISTEN: &str = "LISTEN rowhook_outbox";

pub struct Outbox {
    source: Source,
    /// By user event. To ask the catalog would take longer than the rest of a round.
    layouts: Mutex<HashMap<String, Arc<Layout>>>,
}

/// One change to one row.
pub struct Entry {
    pub id: i64,
    pub event: String,
    pub at: Time,
    /// For [`Layout::read`]. An insert has no old row, a delete no new one, and an update of other columns neither.
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
}

pub struct Page {
    pub entries: Vec<Entry>,
    /// False if more may follow.
    pub is_last: bool,
    /// By the source's clock.
    pub read_at: Time,
}

pub struct Installed {
    pub outbox: bool,
    pub triggers: bool,
}

impl Outbox {
    pub fn new(settings: Arc<config::Source>) -> Self {
        Self { source: Source::new(settings).with_outbox(), layouts: Mutex::default() }
    }

    pub async fn installed(&self, event: &UserEvent, triggers: &Triggers) -> Result<Installed> {
        // The primary key may have changed, which the columns do not show.
        self.layouts.lock().await.remove(event.name());
        let answers = self.ask(self.dialect()?.installed, event, triggers).await?;
        let [outbox, triggers] = answers.map(|answer| answer.as_deref() == Some("1"));
        Ok(Installed { outbox, triggers })
    }

    pub async fn layout(&self, event: &UserEvent, triggers: &Triggers) -> Result<Arc<Layout>> {
        let (mut layouts, mut snapshot) = (self.layouts.lock().await, self.source.snapshot().await?);
        let (zone, known) = (self.source.settings.timezone, layouts.remove(event.name()));
        let layout = Layout::of(&mut snapshot, event, triggers, zone, known).await?;
        layouts.insert(event.name().to_owned(), layout.clone());
        snapshot.finish().await.map(|()| layout)
    }

    /// The oldest committed entries of these user events.
    pub async fn read(&self, events: &[&str], after: i64, limit: usize) -> Result<Page> {
        let mut snapshot = self.source.snapshot().await?;
        let events: Vec<_> = events.iter().map(|event| sql::text_literal(&*snapshot.engine, event)).collect();
        let values = [("events", &*events.join(", ")), ("after", &*after.to_string()), ("limit", &*limit.to_string())];
        let sql = sql::fill(include_str!("../../../queries/source/outbox/read.sql"), &values);
        let (mut entries, mut size) = (Vec::new(), 0);
        let mut collect = |row: &dyn Row| {
            if size < PAGE_BYTES {
                let entry = Entry::read(row)?;
                size += entry.old.iter().chain(&entry.new).map(Vec::len).sum::<usize>();
                entries.push(entry);
            }
            Ok(())
        };
        snapshot.query(sql, &mut collect).await.context("cannot read rowhook_outbox")?;
        let page = Page { is_last: entries.len() < limit && size < PAGE_BYTES, entries, read_at: snapshot.now };
        snapshot.finish().await.map(|()| page)
    }

    pub async fn delete(&self, entries: &[Entry]) -> Result<()> {
        let ids: Vec<_> = entries.iter().map(|entry| entry.id.to_string()).collect();
        let (dialect, template) = (self.dialect()?, include_str!("../../../queries/source/outbox/delete.sql"));
        let deletes = ids.chunks(dialect.ids_per_delete).map(|ids| sql::fill(template, &[("ids", &ids.join(","))]));
        let (timeout, statements) = (self.source.settings.timeout.0, deletes.collect::<String>());
        let sql = sql::fill_with_timeout(dialect.write, timeout, &[("statements", &statements)]);
        let refused = "cannot delete from rowhook_outbox; check that rowhook may write to it";
        self.source.snapshot().await?.finish_with(sql).await.context(refused)
    }

    /// Rings `bell` whenever a transaction that wrote to the outbox commits, where the database can tell.
    pub async fn listen(&self, bell: &Notify) -> Result<()> {
        let DatabaseUrl::Postgres(url) = self.source.settings.url()? else { return std::future::pending().await };
        let (connector, limit) = (PgConnector::new(&url)?, self.source.settings.timeout.0);
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with(connector.options());
        let mut listener = PgListener::connect_with(&pool).await?;
        loop {
            // Repeating LISTEN changes nothing, and detects a connection whose packets are dropped.
            let listen = sqlx::raw_sql(LISTEN).execute(&mut listener);
            within(limit, async { Ok(listen.await?) }).await?;
            bell.notify_one();
            // `None` means that the listener has reconnected, which also needs a new LISTEN.
            while let Ok(notification) = timeout(limit, listener.try_recv()).await
                && notification?.is_some()
            {
                bell.notify_one();
            }
        }
    }

    fn dialect(&self) -> Result<&'static Dialect> {
        Ok(Dialect::of(&self.source.settings.url()?))
    }

    /// The one row that a statement about a user event's table selects.
    async fn ask<const N: usize>(
        &self,
        template: &str,
        event: &UserEvent,
        triggers: &Triggers,
    ) -> Result<[Option<String>; N]> {
        let mut snapshot = self.source.snapshot().await?;
        let table = Table::new(&*snapshot.engine, &Relation::Table(triggers.table.clone()));
        let sql = table.fill(&*snapshot.engine, template, &[("stem", &stem(event))]);
        let row = snapshot.texts(sql).await?.pop().context("the database returned no row")?;
        snapshot.finish().await.map(|()| row)
    }
}

impl Entry {
    fn read(row: &dyn Row) -> Result<Self> {
        let text = |index| row.cell(index).text().unwrap_or_default();
        let bytes = |index| match row.cell(index) {
            Cell::Text(bytes) | Cell::Blob(bytes) => bytes.to_vec(),
            _ => Vec::new(),
        };
        let action = text(2);
        Ok(Self {
            id: text(0).parse()?,
            event: text(1),
            at: time::read(row.cell(3), Kind::Instant, Tz::UTC).unwrap_or_default(),
            old: matches!(&*action, "update" | "delete").then(|| bytes(4)),
            new: matches!(&*action, "insert" | "update").then(|| bytes(5)),
        })
    }
}

/// What the names of a user event's triggers start with. Databases take about 63 bytes for a name.
fn stem(event: &UserEvent) -> String {
    match event.name() {
        name if name.len() <= 48 => format!("rowhook_{name}"),
        name => format!("rowhook_{}_{:016x}", &name[..name.floor_char_boundary(30)], xxh3_64(name.as_bytes())),
    }
}
