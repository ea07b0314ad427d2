//! Matches a query run's settings with the live table.

use super::{
    Reader, Snapshot, Source,
    describe::{Description, Reported},
    engine::Refused,
    sql::{self, Table},
    stamps::{Stamp, Stamps},
};
use crate::{
    config::{Columns, Place, QueryRun, Relation, suggest},
    model::{Column, Related, Shape},
    render::Reads,
};
use anyhow::{Context, Result, anyhow, ensure};
use chrono_tz::Tz;
use std::{fmt, sync::Arc};

/// A query run as it applies to the table today.
pub struct Layout {
    pub reader: Reader,
    pub(super) table: Table,
    /// Whether the database itself keeps the key unique.
    pub key_is_primary: bool,
    pub(super) all_columns: Vec<Column>,
    reported: Vec<Reported>,
}

/// Marks the failure to read a table, so that a mistyped name can be told from other causes.
#[derive(Debug)]
struct Unreadable(Place, Relation);

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.1 {
            Relation::Table(name) => self.0.error("table", format!("cannot read `{name}`")).fmt(f),
            Relation::Query(_) => self.0.error("query", "the database refuses it").fmt(f),
        }
    }
}

impl Layout {
    /// Returns `known` unless a table's columns have changed. `reads` are the values that webhooks use.
    pub async fn of(
        snapshot: &mut Snapshot<'_>,
        run: &QueryRun,
        reads: &Reads,
        zone: Tz,
        known: Option<&Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let children = run.related.iter().map(|related| (&related.place, Relation::Table(related.table.clone())));
        let relations: Vec<_> = [(&run.place, run.relation.clone())].into_iter().chain(children).collect();
        let (mut tables, mut reported) = (Vec::new(), Vec::new());
        for (place, relation) in relations {
            let table = Table::new(&*snapshot.engine, &relation);
            reported.push(snapshot.readable(&table).await.with_context(|| Unreadable(place.clone(), relation))?);
            tables.push(table);
        }
        if let Some(known) = known.filter(|known| known.reported == reported) {
            return Ok(known.clone());
        }
        let mut described = Vec::new();
        for (table, reported) in tables.iter().zip(&reported) {
            described.push(snapshot.describe(table, reported).await?);
        }
        let (table, own) = (tables[0].clone(), &described[0]);

        let mut shape = shape(run, &tables, &described, zone)?;
        let is_read = |field: &&str| reads.all || reads.fields.contains(*field);
        let fields: Vec<_> = shape.fields().filter(is_read).map(str::to_owned).collect();
        if reads.old {
            shape.kept.clone_from(&fields);
        }
        if let Some(filter) = &shape.filter {
            let refused = || run.place.error("where", "the database refuses it").to_string();
            snapshot.try_filter(filter, &table.from).await.with_context(refused)?;
        }
        let stamps = Stamps {
            created: stamp(snapshot, &table, own, &run.place, "created", run.created.as_deref()).await?,
            modified: stamp(snapshot, &table, own, &run.place, "modified", run.modified.as_deref()).await?,
        };
        Ok(Arc::new(Self {
            key_is_primary: !own.primary_key.is_empty()
                && own.primary_key.iter().all(|column| shape.key.contains(column)),
            reader: Reader::new(snapshot.engine.clone(), shape, stamps, fields, reads.natives),
            table,
            all_columns: own.columns.clone(),
            reported,
        }))
    }

    /// Adds the likely fix to an error from [`Layout::of`] that a mistyped table caused.
    pub async fn explain(source: &Source, error: anyhow::Error) -> anyhow::Error {
        let Some(Unreadable(_, Relation::Table(name))) = error.downcast_ref() else { return error };
        match source.tables().await {
            Ok(tables) if !tables.contains(name) && !name.contains('.') => {
                anyhow!("{error:#}; {}", suggest(name, tables))
            }
            _ => error,
        }
    }

    pub async fn estimate(&self, source: &Source) -> Option<u64> {
        source.estimate(&self.table).await
    }

    /// A reader for today's table by an earlier shape, without the columns that have been dropped or retyped
    /// since. Its shape equals `earlier`, but for `from`, only if nothing had to be left out.
    pub async fn reader_by(&self, source: &Source, earlier: &Shape) -> Result<Reader> {
        let today = &self.reader.shape;
        let mut shape = Shape { from: today.from.clone(), key: today.key.clone(), kept: Vec::new(), ..earlier.clone() };
        shape.columns.retain(|column| self.all_columns.contains(column));
        let mut related = Vec::new();
        for child in &earlier.related {
            if source.still_has(child).await? {
                related.push(child.clone());
            }
        }
        shape.related = related;
        if let Some(filter) = &earlier.filter {
            let mut snapshot = source.snapshot().await?;
            match unless_refused(snapshot.try_filter(filter, &shape.from).await)? {
                Some(()) => snapshot.finish().await?,
                None => shape.filter = None,
            }
        }
        Ok(Reader::new(self.reader.engine.clone(), shape, Stamps::default(), Vec::new(), false))
    }
}

impl Source {
    async fn still_has(&self, child: &Related) -> Result<bool> {
        let mut snapshot = self.snapshot().await?;
        let table = Table::new(&*snapshot.engine, &Relation::Table(child.from.clone()));
        let Some(reported) = unless_refused(snapshot.readable(&table).await)? else { return Ok(false) };
        let today = snapshot.describe(&table, &reported).await?.columns;
        snapshot.finish().await?;
        Ok([&child.on, &child.order, &child.columns].into_iter().flatten().all(|column| today.contains(column)))
    }
}

impl Snapshot<'_> {
    async fn try_filter(&mut self, filter: &str, from: &str) -> Result<()> {
        self.reported(&format!("CASE WHEN {filter} THEN 1 END AS matches"), from).await.map(drop)
    }
}

/// A lock or a lost connection does not show that something has been dropped.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.is::<Refused>() => Ok(None),
        result => result.map(Some),
    }
}

fn shape(run: &QueryRun, tables: &[Table], described: &[Description], zone: Tz) -> Result<Shape> {
    let (place, own) = (&run.place, &described[0]);
    let key = own.key(place, &run.id)?;
    let columns = watched(own, place, &run.columns)?;
    let mut related = Vec::new();
    for ((child, table), described) in run.related.iter().zip(&tables[1..]).zip(&described[1..]) {
        let (place, name) = (&child.place, child.place.name());
        ensure!(child.on.len() == key.len(), "{}", place.error("on", "needs one column for each of the parent's `id`"));
        let is_free = columns.iter().all(|column| column.name != name);
        ensure!(is_free, "{}", place.error("", "a watched column has this name; choose another"));
        related.push(Related {
            name: name.to_owned(),
            from: table.from.clone(),
            on: described.find_all(place, "on", &child.on)?,
            order: described.primary_key.clone(),
            columns: watched(described, place, &child.columns)?,
        });
    }
    let filter = run.filter.as_deref().map(sql::enclose);
    Ok(Shape { from: tables[0].from.clone(), key, filter, columns, related, kept: Vec::new(), zone })
}

fn watched(table: &Description, place: &Place, columns: &Columns) -> Result<Vec<Column>> {
    Ok(match columns {
        Columns::All => table.columns.clone(),
        Columns::Listed(names) => {
            let mut columns = table.find_all(place, "columns", names)?;
            let mut seen = std::collections::HashSet::new();
            columns.retain(|column| seen.insert(column.name.clone()));
            columns
        }
        Columns::AllBut { ignored, by_preset } => {
            if !by_preset && !table.is_partial {
                table.find_all(place, "ignore", ignored)?;
            }
            let ignored: Vec<_> = ignored.iter().filter_map(|name| table.get(name)).collect();
            table.columns.iter().filter(|column| !ignored.contains(column)).cloned().collect()
        }
    })
}

async fn stamp(
    snapshot: &mut Snapshot<'_>,
    table: &Table,
    described: &Description,
    place: &Place,
    key: &str,
    setting: Option<&str>,
) -> Result<Option<Stamp>> {
    let Some(setting) = setting else { return Ok(None) };
    if described.get(setting).is_some() || sql::unquote(setting).chars().all(|c| c.is_alphanumeric() || c == '_') {
        let column = described.find(place, key, setting)?;
        return Ok(Some(Stamp { sql: snapshot.engine.quote(&column.name), column }));
    }
    let sql = sql::enclose(setting);
    let refused = || place.error(key, "is neither a column nor an expression that the database takes").to_string();
    let reported = snapshot.reported(&format!("{sql} AS rowhook_stamp"), &table.from).await.with_context(refused)?;
    Ok(snapshot.describe(table, &reported).await?.columns.pop().map(|column| Stamp { sql, column }))
}
