//! The columns that a user event's triggers record, and how a recorded row is read.
//!
//! A recorded row is a JSON object. Each value is null, or text whose first letter says what follows: `t`ext as
//! a SELECT returns it, `b`inary in hex, or SQLite's `i`nteger or `r`eal.

use crate::{
    config::{Columns, Relation, Triggers, UserEvent},
    model::{Cell, Column, Key, Native, Natives, json},
    source::{Snapshot, describe::Reported, sql::Table},
};
use anyhow::{Context, Result, bail};
use chrono_tz::Tz;
use serde::Deserialize;
use std::{borrow::Cow, collections::HashMap, sync::Arc};

pub struct Layout {
    key: Vec<Column>,
    /// Those that may be sent.
    pub columns: Vec<Column>,
    zone: Tz,
    reported: Reported,
}

/// A row before or after a change. The id and the values are JSON.
pub struct Image<'a> {
    /// `None` if the key is NULL.
    pub id: Option<String>,
    pub values: Vec<(&'a str, String)>,
    /// Empty unless they were requested.
    pub natives: Natives,
}

/// Bytes, since SQLite's text need not be UTF-8.
#[derive(Deserialize)]
struct Tagged<'a>(#[serde(borrow)] Cow<'a, [u8]>);

impl Layout {
    /// Returns `known` unless the table's columns have changed.
    pub(super) async fn of(
        snapshot: &mut Snapshot<'_>,
        event: &UserEvent,
        triggers: &Triggers,
        zone: Tz,
        known: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let (place, table) = (&event.place, Table::new(&*snapshot.engine, &Relation::Table(triggers.table.clone())));
        let unreadable = || place.error("table", format!("cannot read `{}`", triggers.table)).to_string();
        let reported = snapshot.readable(&table).await.with_context(unreadable)?;
        if let Some(known) = known.filter(|known| known.reported == reported) {
            return Ok(known);
        }
        let described = snapshot.describe(&table, &reported).await?;
        let key = described.key(place, &triggers.id)?;
        let columns = match &event.columns {
            Some(Columns::All) => described.columns,
            Some(Columns::Listed(names)) => described.find_all(place, "columns", names)?,
            Some(Columns::AllBut { .. }) | None => Vec::new(),
        };
        Ok(Arc::new(Self { key, columns, zone, reported }))
    }

    pub(super) fn recorded(&self) -> impl Iterator<Item = &Column> {
        self.key.iter().chain(self.columns.iter().filter(|column| !self.key.contains(column)))
    }

    /// Leaves out the columns that the triggers did not record, and whatever they did that may not be sent.
    pub fn read(&self, recorded: &[u8], with_natives: bool) -> Result<Image<'_>> {
        let fields: HashMap<String, Option<Tagged>> =
            serde_json::from_slice(recorded).ok().context("it holds no row")?;
        let (mut key, mut is_whole, mut values) = (Key::default(), true, Vec::new());
        let mut natives = Natives::default();
        for column in &self.key {
            let value = fields.get(&column.name).with_context(|| format!("it lacks the key `{}`", column.name))?;
            is_whole &= with_cell(value, |cell| key.push(cell, column.kind))?;
        }
        for column in &self.columns {
            let Some(value) = fields.get(&column.name) else { continue };
            let mut text = String::new();
            with_cell(value, |cell| json::write_cell(&mut text, cell, column, self.zone))?;
            if with_natives {
                natives.add_field(column, &text, with_cell(value, |cell| Native::from_cell(cell, column))?, self.zone);
            }
            values.push((column.name.as_str(), text));
        }
        if with_natives && is_whole {
            natives.add_key(&key, &self.key, self.zone);
        }
        Ok(Image { id: is_whole.then(|| key.to_json(&self.key, self.zone)), values, natives })
    }
}

fn with_cell<T>(value: &Option<Tagged>, visit: impl FnOnce(Cell) -> T) -> Result<T> {
    Ok(match value.as_ref().and_then(|value| value.0.split_first()) {
        None => visit(Cell::Null),
        Some((b't', text)) => visit(Cell::Text(text)),
        Some((b'b', digits)) => visit(Cell::Blob(&hex::decode(digits)?)),
        Some((b'i', digits)) => visit(Cell::Int(str::from_utf8(digits)?.parse()?)),
        Some((b'r', digits)) => visit(Cell::Real(str::from_utf8(digits)?.parse()?)),
        Some(_) => bail!("rowhook's triggers did not write it"),
    })
}
