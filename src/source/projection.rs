//! A SELECT list, and how its rows become records.

use super::{
    engine::{Engine, Row},
    stamps::{Stamp, Stamps},
};
use crate::model::{Cell, Column, Fingerprinter, Key, Native, Record, Shape, json, time};
use anyhow::{Result, ensure};
use chrono_tz::Tz;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// Key and fingerprint.
    Fingerprint,
    /// Stamps, values and whether the row matches the filter, too.
    Full,
}

/// Expressions to select, each once.
#[derive(Default)]
pub struct SelectList(Vec<String>);

/// Columns with their places in a select list.
pub type Placed = Vec<(usize, Column)>;

impl SelectList {
    pub fn add(&mut self, expression: String) -> usize {
        self.0.iter().position(|known| *known == expression).unwrap_or_else(|| {
            self.0.push(expression);
            self.0.len() - 1
        })
    }

    pub fn add_columns(&mut self, engine: &dyn Engine, columns: &[Column]) -> Placed {
        columns.iter().map(|column| (self.add(engine.select(column)), column.clone())).collect()
    }

    pub fn statement(&self, from: &str) -> String {
        format!("SELECT {} FROM {from}", self.0.join(", "))
    }
}

pub fn read_key(row: &dyn Row, columns: &Placed, key: &mut Key) -> Result<()> {
    key.0.clear();
    for (index, column) in columns {
        let name = &column.name;
        ensure!(
            key.push(row.cell(*index), column.kind),
            "the key `{name}` is NULL in a row; choose another `id`, or filter such rows out"
        );
    }
    Ok(())
}

pub struct Projection {
    pub statement: String,
    key: Placed,
    columns: Placed,
    /// For each of `columns`, whether its value is wanted.
    wanted: Vec<bool>,
    /// For each of `columns`, the index of its `Engine::select_literal`. Empty unless values get their [`Native`].
    literals: Vec<Option<usize>>,
    created: Option<(usize, Column)>,
    modified: Option<(usize, Column)>,
    matches: Option<usize>,
    /// Makes sure that a fingerprint of other columns never passes for one of these.
    salt: u64,
    zone: Tz,
}

impl Projection {
    pub fn new(
        engine: &dyn Engine,
        shape: &Shape,
        stamps: &Stamps,
        fields: &[String],
        detail: Detail,
        with_natives: bool,
    ) -> Self {
        let mut list = SelectList::default();
        let key = list.add_columns(engine, &shape.key);
        let columns = list.add_columns(engine, &shape.columns);
        let full = detail == Detail::Full;
        let add_literal = |column: &Column| {
            engine.select_literal(column).filter(|_| fields.contains(&column.name)).map(|sql| list.add(sql))
        };
        let literals = shape.columns.iter().filter(|_| full && with_natives).map(add_literal).collect();
        let mut add_stamp = |stamp: &Option<Stamp>| {
            stamp.as_ref().filter(|_| full).map(|stamp| (list.add(stamp.sql.clone()), stamp.column.clone()))
        };
        let (created, modified) = (add_stamp(&stamps.created), add_stamp(&stamps.modified));
        let matches =
            shape.filter.as_ref().filter(|_| full).map(|filter| list.add(format!("CASE WHEN {filter} THEN 1 END")));
        let mut names = Fingerprinter::default();
        shape.fields().for_each(|name| names.add(Cell::Blob(name.as_bytes()), crate::model::Kind::Text));
        Self {
            statement: list.statement(&shape.from),
            wanted: shape.columns.iter().map(|column| full && fields.contains(&column.name)).collect(),
            key,
            columns,
            literals,
            created,
            modified,
            matches,
            salt: names.finish(),
            zone: shape.zone,
        }
    }

    pub fn read(&self, row: &dyn Row, fingerprinter: &mut Fingerprinter, record: &mut Record) -> Result<()> {
        read_key(row, &self.key, &mut record.key)?;
        record.values.0.clear();
        for (position, ((index, column), wanted)) in self.columns.iter().zip(&self.wanted).enumerate() {
            let cell = row.cell(*index);
            fingerprinter.add(cell, column.kind);
            if *wanted {
                record.values.push_with(|out| json::write_cell(out, cell, column, self.zone));
                let native =
                    self.literals.get(position).and_then(|literal| match literal.map(|index| row.cell(index)) {
                        Some(Cell::Text(bytes)) if let Ok(text) = str::from_utf8(bytes) => {
                            Some(Native::Literal(text.to_owned()))
                        }
                        _ => Native::from_cell(cell, column),
                    });
                native.iter().for_each(|native| record.values.attach_native(native));
            }
        }
        record.fingerprint = fingerprinter.finish() ^ self.salt;
        let stamp = |(index, column): &(usize, Column)| time::read(row.cell(*index), column.kind, self.zone);
        record.created = self.created.as_ref().and_then(stamp);
        record.modified = self.modified.as_ref().and_then(stamp);
        record.matches = self.matches.is_none_or(|index| row.cell(index) != Cell::Null);
        Ok(())
    }
}
