//! A table's columns, and the rule that gives each value one of them.

use super::{
    capacity::Capacity,
    column::{Change, Column},
    dialect::Dialect,
    exact::INVALID_ENUM_PLACEHOLDER,
    failure::Alteration,
    fields::{self, Field},
    naming,
    own_columns::{self, ALTERNATIVE_PREFIX, OwnColumn},
    value::{self, Value},
};
use crate::config::FieldType;
use std::collections::HashMap;

/// SQLite adds no column with one of these names to a table that exists.
const SQLITE_ROWID_ALIASES: [&str; 3] = ["rowid", "oid", "_rowid_"];

#[derive(Clone, Debug)]
pub struct Layout {
    pub dialect: Dialect,
    pub columns: Vec<Column>,
    /// The columns of each field, oldest first.
    by_field: HashMap<String, Vec<usize>>,
    /// The index of each of [`OwnColumn::ALL`], after [`Layout::require_own_columns`].
    own_indexes: Vec<usize>,
    /// How many more columns fields may get.
    room: usize,
    /// Whether the table exists.
    exists: bool,
    /// Whether it is a SQLite table that takes only the basic types.
    pub is_strict: bool,
    /// Whether it is a SQLite table with `ON CONFLICT REPLACE`, by which a write would delete another row.
    pub has_replace_clause: bool,
    /// Whether no unique index can resolve an upsert's conflict, so that its row is looked up first.
    pub needs_key_lookup: bool,
    /// What the database has refused to do.
    refused: Vec<Alteration>,
}

/// A column's place in the layout, with a value as SQL.
pub type Cell = (usize, String);

pub const NULL: &str = "NULL";

impl Layout {
    pub fn new(dialect: Dialect, columns: Vec<Column>, max_columns: usize, refused: &[Alteration]) -> Self {
        let mut by_field = HashMap::<_, Vec<_>>::new();
        for (index, column) in columns.iter().enumerate() {
            column.field.iter().for_each(|field| by_field.entry(field.clone()).or_default().push(index));
        }
        let used = columns.iter().filter(|column| !own_columns::is_own_name(&column.name)).count();
        let max_columns = if refused.contains(&Alteration::AddColumn) { 0 } else { max_columns };
        let room = max_columns.min(dialect.most_columns()).saturating_sub(used);
        let (exists, refused) = (!columns.is_empty(), refused.to_vec());
        Self {
            dialect,
            columns,
            by_field,
            own_indexes: Vec::new(),
            room,
            exists,
            is_strict: false,
            has_replace_clause: false,
            needs_key_lookup: false,
            refused,
        }
    }

    pub fn has_changes(&self) -> bool {
        self.columns.iter().any(|column| column.change.is_some())
    }

    /// Whether no call has written to the table.
    pub fn is_unwritten(&self) -> bool {
        self.columns[self.get_own_index(OwnColumn::EventId)].change == Some(Change::Added)
    }

    pub fn may(&self, alteration: Alteration) -> bool {
        !self.refused.contains(&alteration)
    }

    pub fn quote_column(&self, index: usize) -> String {
        self.dialect.quote(&self.columns[index].name)
    }

    pub fn get_own_index(&self, own: OwnColumn) -> usize {
        self.own_indexes[own as usize]
    }

    pub fn quote_own_column(&self, own: OwnColumn) -> String {
        self.quote_column(self.get_own_index(own))
    }

    /// Finds or adds rowhook's own columns. A column that has such a name for another purpose is left alone.
    pub fn require_own_columns(&mut self) {
        for own in OwnColumn::ALL.into_iter().skip(self.own_indexes.len()) {
            let mut name = own.name().to_owned();
            let index = loop {
                match self.find_own_name(&name) {
                    Some(index) if own.can_use(&self.columns[index], self.dialect) => break index,
                    Some(_) => name.insert_str(0, ALTERNATIVE_PREFIX),
                    None => {
                        let column = Column::new(&name, own.declare(self.dialect), self.dialect);
                        self.columns.push(Column { change: Some(Change::Added), ..column });
                        break self.columns.len() - 1;
                    }
                }
            };
            self.own_indexes.push(index);
        }
    }

    /// Before rowhook first writes to a table, a field takes its column even if that has the name of an own column.
    /// A table that has all own columns was prepared for rowhook, unless it is the copy of a database's table.
    pub fn claim_own_names(&mut self, record: &[Field], is_from_database: bool) {
        let is_prepared = || OwnColumn::ALL.iter().all(|own| self.find_own_name(own.name()).is_some());
        let is_adopted = || self.columns.iter().any(|column| column.field.is_some() && column.change.is_none());
        let own_named: Vec<_> = record.iter().filter(|field| own_columns::is_own_name(field.label())).collect();
        if own_named.is_empty() || !self.own_indexes.is_empty() || is_adopted() || !is_from_database && is_prepared() {
            return;
        }
        for field in own_named {
            let index = self.columns.iter().position(|column| column.name == field.label() && column.field.is_none());
            index.into_iter().for_each(|index| self.claim(index, field.label()));
        }
    }

    /// The column that someone else has made for `field`.
    pub fn find_existing_column(&self, field: &str) -> Option<&Column> {
        let index = self.by_field.get(field).map(|columns| columns[0]).or_else(|| self.find_unclaimed(field, &[]))?;
        Some(&self.columns[index]).filter(|column| column.kind.is_none())
    }

    pub fn has_field_under(&self, prefix: &str) -> bool {
        self.by_field.keys().any(|field| field.starts_with(prefix))
    }

    /// A key has one column only. `Err` has that column if the value does not fit it.
    pub fn place_key(&mut self, field: &Field, value: &Value, record: &[Field]) -> Result<Cell, &Column> {
        let owner = self.owner(field).to_owned();
        let kind = field.mapping.and_then(|mapping| mapping.kind);
        let index = self.first_column(&owner, record).unwrap_or_else(|| {
            match kind.unwrap_or(if value.kind == FieldType::Integer { value.kind } else { FieldType::Text }) {
                FieldType::Text | FieldType::Json => {
                    self.add(&owner, FieldType::Text, self.dialect.declare_key(), record)
                }
                kind => self.add(&owner, kind, self.dialect.declare(kind, Some(value)), record),
            }
        });
        let column = &self.columns[index];
        // A mapping's `type` asks for the conversion.
        let is_distinct = kind.is_some() || !column.capacity.merges_spellings(value);
        let literal = column.write_key(field, value, self.dialect);
        let literal = literal.filter(|literal| is_distinct && literal != INVALID_ENUM_PLACEHOLDER);
        literal.map(|literal| (index, literal)).ok_or(column)
    }

    /// Finds or adds a column that holds the value exactly and is not in `row` yet. `None` past the column limit.
    pub fn place(&mut self, field: &Field, value: &Value, record: &[Field], row: &[Cell]) -> Option<Cell> {
        let wanted = field.mapping.and_then(|mapping| mapping.kind);
        let declared = |kind| self.dialect.declare(kind, Some(value));
        let kind = wanted.filter(|&kind| self.fits(declared(kind), value)).unwrap_or(value.kind);
        let is_open = |layout: &Self, index: usize| {
            layout.columns[index].kind.is_none_or(|column| value::belongs(kind, column))
                && row.iter().all(|cell| cell.0 != index)
        };
        let find = |layout: &Self, owner: &str| {
            let columns = layout.by_field.get(owner)?.iter().filter(|&&index| is_open(layout, index));
            columns.into_iter().find_map(|&index| layout.cell(index, field, value))
        };
        if let Some(cell) = find(self, self.owner(field)) {
            return Some(cell);
        }

        let owner = self.owner(field).to_owned();
        let first = self.first_column(&owner, record);
        if let Some(wanted) = wanted.filter(|&wanted| wanted != kind && first.is_none() && self.room > 0) {
            // The name belongs to the type that the config asks for, not to a value that does not fit it.
            self.add(&owner, wanted, self.dialect.declare(wanted, None), record);
        }
        let columns = self.by_field.get(&owner).into_iter().flatten().copied();
        let open = columns.into_iter().find(|&index| is_open(self, index));
        if let Some(cell) =
            find(self, &owner).or_else(|| self.widen(open.filter(|_| wanted != Some(FieldType::Integer))?, value))
        {
            return Some(cell);
        }
        let declared = Some(self.dialect.declare(kind, Some(value))).filter(|declared| self.fits(declared, value));
        let declared = declared.unwrap_or(self.dialect.declare(FieldType::Text, None));
        let index = (self.room > 0).then(|| self.add(&owner, kind, declared, record))?;
        self.cell(index, field, value)
    }

    /// A null adds no column. It keeps one that exists from getting its default, unless that is a counter.
    pub fn place_null(&mut self, field: &Field, record: &[Field], row: &[Cell]) -> Option<Cell> {
        let owner = self.owner(field).to_owned();
        let index = self.first_column(&owner, record)?;
        let column = &self.columns[index];
        (!column.has_counter() && row.iter().all(|cell| cell.0 != index)).then(|| {
            let json_null = column.write_native(field, &Value::new("null"), self.dialect);
            (index, json_null.unwrap_or(NULL.to_owned()))
        })
    }

    /// A generated column takes every value, and none is written.
    fn cell(&self, index: usize, field: &Field, value: &Value) -> Option<Cell> {
        let column = &self.columns[index];
        Some((
            index,
            if column.is_writable() { column.write_literal(field, value, self.dialect)? } else { String::new() },
        ))
    }

    fn fits(&self, declared: &str, value: &Value) -> bool {
        Capacity::of(declared, self.dialect).literal(value, self.dialect).is_some()
    }

    /// A field that is mapped to another field's column shares it.
    fn owner<'a>(&'a self, field: &'a Field) -> &'a str {
        let mapped = field.mapping.and_then(|mapping| mapping.column.as_deref());
        let column = mapped.and_then(|name| self.columns.iter().find(|column| column.name == name));
        column.and_then(|column| column.field.as_deref()).unwrap_or(field.label())
    }

    /// Claims a column that someone else made under the field's name, if the field has none.
    fn first_column(&mut self, field: &str, record: &[Field]) -> Option<usize> {
        if let Some(columns) = self.by_field.get(field) {
            return columns.first().copied();
        }
        self.find_unclaimed(field, record).inspect(|&index| self.claim(index, field))
    }

    fn find_unclaimed(&self, field: &str, record: &[Field]) -> Option<usize> {
        let name = naming::natural(field);
        let unclaimed = self.columns.iter().enumerate().filter(|(_, column)| {
            column.field.is_none()
                && !own_columns::is_own_name(&column.name)
                && naming::natural(&fields::escape_name(&column.name)) == name
                && !is_anothers(&column.name, field, record)
        });
        unclaimed.min_by_key(|(_, column)| fields::escape_name(&column.name) != field).map(|(index, _)| index)
    }

    /// Only PostgreSQL tells column names apart by their letter case.
    fn find_own_name(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| {
            column.name == name || self.dialect != Dialect::Postgres && column.name.eq_ignore_ascii_case(name)
        })
    }

    fn claim(&mut self, index: usize, field: &str) {
        let column = &mut self.columns[index];
        (column.field, column.change) = (Some(field.to_owned()), Some(Change::Claimed));
        self.by_field.insert(field.to_owned(), vec![index]);
    }

    fn add(&mut self, field: &str, kind: FieldType, declared: &str, record: &[Field]) -> usize {
        let wanted = match self.by_field.get(field) {
            Some(earlier) => format!("{}_v{}", self.columns[earlier[0]].name.to_lowercase(), earlier.len() + 1),
            None => naming::natural(field),
        };
        let is_taken = |name: &str| {
            let is_rowid_alias = self.dialect == Dialect::Sqlite && self.exists && SQLITE_ROWID_ALIASES.contains(&name);
            is_rowid_alias
                || name == wanted && !self.may(Alteration::AddNamedColumn)
                || is_anothers(name, field, record)
                || self.columns.iter().any(|column| column.name.to_lowercase() == name)
        };
        let declared = if self.is_strict && declared != "INTEGER" { "TEXT" } else { declared };
        let column = Column::new(&naming::free(&wanted, field, self.dialect, is_taken), declared, self.dialect);
        self.by_field.entry(field.to_owned()).or_default().push(self.columns.len());
        self.columns.push(Column {
            field: Some(field.to_owned()),
            kind: Some(kind),
            change: Some(Change::Added),
            ..column
        });
        self.room = self.room.saturating_sub(1);
        self.columns.len() - 1
    }

    /// 10 and 10.5 are one type to JSON, so a column of rowhook's making grows to hold both.
    fn widen(&mut self, index: usize, value: &Value) -> Option<Cell> {
        let wider = Column::new("", self.dialect.declare(FieldType::Decimal, Some(value)), self.dialect);
        let may_widen = self.may(Alteration::WidenColumn);
        let column = &mut self.columns[index];
        let keeps_all = match (&column.capacity, &wider.capacity) {
            (Capacity::Integer(_), Capacity::Decimal { .. }) => true,
            (Capacity::Decimal { whole, fraction }, Capacity::Decimal { whole: new_whole, fraction: new_fraction }) => {
                whole <= new_whole && fraction <= new_fraction
            }
            _ => false,
        };
        let is_allowed = keeps_all && column.kind.is_some() && (may_widen || column.change == Some(Change::Added));
        let literal = wider.capacity.literal(value, self.dialect).filter(|_| is_allowed)?;
        (column.declared, column.base_type, column.capacity) = (wider.declared, wider.base_type, wider.capacity);
        column.change.get_or_insert(Change::Widened);
        Some((index, literal))
    }
}

/// Of `Total` and `total` in one record, the second gets the column `total`.
fn is_anothers(name: &str, field: &str, record: &[Field]) -> bool {
    let name = fields::escape_name(name);
    name != field && record.iter().any(|other| other.label() == name)
}
