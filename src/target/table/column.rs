//! One column of a target table.

use super::{capacity::Capacity, dialect::Dialect, exact, fields::Field, truncation, value::Value};
use crate::{config::FieldType, model::Native};

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub declared: String,
    /// The type that decides `capacity`, in lower case: `declared`, unless that is a domain or an alias.
    pub base_type: String,
    pub capacity: Capacity,
    /// The SQL for its default, where the keyword `DEFAULT` will not do.
    pub default: Option<String>,
    pub generation: Option<Generation>,
    /// The field that it holds. `None` for rowhook's own columns, and for those that no field has claimed.
    pub field: Option<String>,
    /// What it was made for. `None` if someone else made it: it then takes whatever fits.
    pub kind: Option<FieldType>,
    /// Whether it has rows from a version of rowhook that ignored the source's types.
    pub is_legacy: bool,
    pub change: Option<Change>,
}

/// How the database computes a column's values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    /// From other columns. It cannot be written.
    Expression,
    /// From a counter, unless a value is given.
    Sequence,
    /// PostgreSQL's `GENERATED ALWAYS AS IDENTITY`: an INSERT can override it, and an UPDATE cannot.
    Identity,
}

/// What the database has yet to hear about a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Added,
    Claimed,
    Widened,
}

impl Column {
    pub fn new(name: &str, declared: &str, dialect: Dialect) -> Self {
        Self {
            name: name.to_owned(),
            declared: declared.to_owned(),
            base_type: declared.to_lowercase(),
            capacity: Capacity::of(declared, dialect),
            default: None,
            generation: None,
            field: None,
            kind: None,
            is_legacy: false,
            change: None,
        }
    }

    /// Parses a row of `queries/table/*/columns.sql`.
    pub fn from_catalog([name, declared, base_type, default, generation]: [String; 5], dialect: Dialect) -> Self {
        let generation = match &*generation {
            "expression" => Some(Generation::Expression),
            "sequence" => Some(Generation::Sequence),
            "identity" => Some(Generation::Identity),
            _ => None,
        };
        let default = Some(default).filter(|default| !default.is_empty());
        Self { declared, default, generation, ..Self::new(&name, &base_type, dialect) }
    }

    /// Its type as people would write it.
    pub fn type_name(&self) -> &str {
        self.declared.split(" CHARACTER SET").next().unwrap_or_default()
    }

    pub fn is_writable(&self) -> bool {
        self.generation != Some(Generation::Expression)
    }

    pub fn has_counter(&self) -> bool {
        matches!(self.generation, Some(Generation::Sequence | Generation::Identity))
    }

    /// Whether its type is made for JSON objects.
    pub fn takes_objects(&self) -> bool {
        self.capacity == Capacity::Structure || self.base_type.starts_with("json")
    }

    /// `value` as SQL, or `None` if it would not come back the same.
    pub fn write_literal(&self, field: &Field, value: &Value, dialect: Dialect) -> Option<String> {
        if truncation::is_altered(self, value, dialect) {
            return None;
        }
        self.write_native(field, value, dialect).or_else(|| match self.capacity {
            _ if let Some(literal) = truncation::write_checked_interval(self, value) => Some(literal),
            Capacity::Structure if value.json.starts_with(['[', '{']) => Some(exact::write_structure(value.json, self)),
            _ => self.capacity.literal(value, dialect),
        })
    }

    /// The same for a key. It must be spelled like the keys that the column has, or it would match another row or none.
    pub fn write_key(&self, field: &Field, value: &Value, dialect: Dialect) -> Option<String> {
        let differs_from_json = dialect == Dialect::Sqlite
            || matches!(field.native, Some(Native::Local(_) | Native::Binary | Native::Blob | Native::InvalidText));
        let legacy = (self.is_legacy && differs_from_json).then(|| self.capacity.literal(value, dialect));
        legacy.flatten().or_else(|| self.write_literal(field, value, dialect))
    }

    /// `value` as its source database holds it. The columns that rowhook made hold a value's JSON form instead.
    pub fn write_native(&self, field: &Field, value: &Value, dialect: Dialect) -> Option<String> {
        exact::write_literal(field.native.filter(|_| self.kind.is_none())?, value, self, dialect)
    }
}
