//! Takes a record apart into the fields that get columns.

use super::{layout::Layout, value::Value};
use crate::{
    config::{Mapping, Nested, Table},
    model::{Native, Natives, document},
};

/// What lies past one of these limits stays in `_raw`.
const DEEPEST: usize = 200;
const LONGEST_PATH: usize = 1_000;
const MOST_FIELDS: usize = 10_000;

pub struct Field<'a> {
    /// Its name after those of its parents, with dots between them. No two fields are spelt alike, since a dot,
    /// backslash or control character within a name is escaped.
    pub path: String,
    pub mapping: Option<&'a Mapping>,
    /// `None` for null.
    pub value: Option<Value<'a>>,
    pub native: Option<&'a Native>,
}

impl Field<'_> {
    /// The name that its column goes by.
    pub fn label(&self) -> &str {
        self.mapping.and_then(|mapping| mapping.column.as_deref()).unwrap_or(&self.path)
    }
}

pub fn of<'a>(record: &'a str, natives: &'a Natives, table: &'a Table, layout: &Layout) -> Vec<Field<'a>> {
    let mut collector = Collector { natives, table, layout, fields: Vec::new() };
    if let Ok(json) = document::parse(record, usize::MAX) {
        collector.collect_members(json, "", 1);
    }
    collector.fields
}

/// The path of a member of the record itself.
pub fn escape_name(name: &str) -> String {
    let mut path = String::with_capacity(name.len());
    for character in name.chars() {
        match character {
            '.' | '\\' => path.extend(['\\', character]),
            _ if character.is_control() => path.extend(character.escape_unicode()),
            _ => path.push(character),
        }
    }
    path
}

struct Collector<'a, 'l> {
    natives: &'a Natives,
    table: &'a Table,
    layout: &'l Layout,
    fields: Vec<Field<'a>>,
}

impl<'a> Collector<'a, '_> {
    fn collect_members(&mut self, object: &'a str, prefix: &str, depth: usize) {
        document::each_child(object, |name, json| {
            let has_capacity = depth <= DEEPEST && self.fields.len() < MOST_FIELDS;
            let Some(name) = name.filter(|name| has_capacity && prefix.len() + name.len() <= LONGEST_PATH) else {
                return;
            };
            let mut path = escape_name(&name);
            path.insert_str(0, prefix);
            let natives = if depth == 1 { Some(&self.natives.fields) } else { self.natives.nested.get(prefix) };
            let native = natives.and_then(|natives| natives.get(&*name));
            let mapping = self.table.fields.get(&path);
            if mapping.is_some_and(|mapping| mapping.drop) {
                return;
            }
            if mapping.is_none() && self.table.nested == Nested::Flatten && json.starts_with('{') {
                let column = self.layout.find_existing_column(&path);
                let is_whole = column.is_some_and(|column| native.is_some() || column.takes_objects());
                let prefix = format!("{path}.");
                // Columns that its members already have stay filled.
                if !is_whole || self.layout.has_field_under(&prefix) {
                    self.collect_members(json, &prefix, depth + 1);
                }
                if !is_whole {
                    return;
                }
            }
            self.fields.push(Field { path, mapping, native, value: (json != "null").then(|| Value::new(json)) });
        });
    }
}
