//! Turns calls into rows.

use super::{
    fields::{self, Field},
    layout::{Cell, Layout, NULL},
};
use crate::{
    config::{Mode, TEXT_ID, Table},
    model::{Action, Natives, Queued, document, json},
};
use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

pub struct Row<'a> {
    pub call: &'a Queued,
    /// The body without its [`Natives`].
    pub record: Cow<'a, str>,
    /// Empty in append mode.
    pub key: Vec<Cell>,
    /// The key's too. `None` if the row is to be removed.
    pub cells: Option<Vec<Cell>>,
    /// Whether a lookup has found its key in the table. See [`Layout::needs_key_lookup`].
    pub is_update: bool,
}

impl Row<'_> {
    pub fn get_cell(&self, column_index: usize) -> Option<&Cell> {
        self.cells.iter().flatten().find(|cell| cell.0 == column_index)
    }

    /// Replaces its largest fields, until it is shorter by `bytes` or has only its key left. A column that rowhook
    /// made gets NULL and leaves the field to `_raw`. Any other gets a MySQL variable, which the returned statements set.
    pub fn shorten(&mut self, mut bytes: usize, layout: &Layout) -> Vec<String> {
        let (mut cells, mut statements) =
            (Vec::from_iter(self.cells.iter_mut().flatten().skip(self.key.len())), Vec::new());
        cells.sort_by_key(|cell| cell.1.len());
        while let Some((index, literal)) = cells.pop().filter(|_| bytes > 0) {
            let replacement =
                if layout.columns[*index].kind.is_some() { NULL.to_owned() } else { format!("@rowhook_{index}") };
            bytes = (bytes + replacement.len()).saturating_sub(literal.len());
            if replacement != NULL {
                statements.push(format!("SET {replacement} = {literal}"));
            }
            *literal = replacement;
        }
        statements
    }
}

/// Adds the columns that the rows need to `layout`. `has_ids` says for each webhook whether its records come from a
/// database. Their record id then stands in for a key which the body leaves out.
pub fn plan<'a>(
    calls: &'a [Queued],
    table: &Table,
    has_ids: &HashMap<String, bool>,
    layout: &mut Layout,
) -> Result<Vec<Row<'a>>, String> {
    let mut rows = Vec::with_capacity(calls.len());
    for call in calls {
        if call.body.is_empty() {
            return Err(crate::target::NO_BODY.to_owned());
        }
        let (has_id, (natives, record)) = match has_ids.get(&call.webhook) {
            Some(false) => (false, (Natives::default(), Cow::from(&call.body))),
            has_id => (has_id.is_some(), Natives::split_from(&call.body)),
        };
        let mut fields = fields::of(&record, &natives, table, layout);
        let id = (table.mode == Mode::Upsert && has_id).then(|| {
            // A column of the source may have this name too.
            let is_text = fields.first().is_some_and(|field| {
                field.path == TEXT_ID
                    && field.value.as_ref().is_some_and(|id| id.json != id.text && id.text == call.record_id)
            });
            fields.drain(..usize::from(is_text));
            id_as_record(call, is_text, &natives, table)
        });
        let stand_ins = id.iter().flat_map(|id| fields::of(id, &natives, table, layout));
        let lacks = |key: &String| !fields.iter().any(|field| is_named(field, key));
        let missing = stand_ins.filter(|field| table.key.iter().any(|key| is_named(field, key) && lacks(key)));
        let id_native = natives.id.as_ref().map(|(_, native)| native);
        let missing: Vec<_> = missing.map(|field| Field { native: id_native.or(field.native), ..field }).collect();
        fields.extend(missing);

        layout.claim_own_names(&fields, has_id);
        let is_removal = table.mode == Mode::Upsert && matches!(call.action, Action::Delete | Action::Leave);
        let (key, cells) = place(&fields, table, layout, is_removal)?;
        rows.push(Row { call, record, key, cells: (!is_removal).then_some(cells), is_update: false });
    }
    layout.require_own_columns();
    Ok(rows)
}

/// Leaves at most a removal and a subsequent upsert for each key, with the same effect as all of `rows` in turn.
pub fn merge_by_key(rows: &mut Vec<Row>, layout: &Layout) {
    let (mut merged, mut removed_keys, mut upsert_indexes) = (Vec::<Row>::new(), HashSet::new(), HashMap::new());
    for row in rows.drain(..).rev() {
        if removed_keys.contains(&row.key) {
            continue;
        }
        if row.cells.is_none() {
            removed_keys.insert(row.key.clone());
        } else if let Some(&index) = upsert_indexes.get(&row.key) {
            // A column with a counter keeps its value through an upsert that has none.
            let later: &mut Row = &mut merged[index];
            for cell in row.cells.into_iter().flatten().filter(|cell| layout.columns[cell.0].has_counter()) {
                if later.get_cell(cell.0).is_none() {
                    later.cells.get_or_insert_default().push(cell);
                }
            }
            continue;
        } else {
            upsert_indexes.insert(row.key.clone(), merged.len());
        }
        merged.push(row);
    }
    rows.extend(merged.into_iter().rev());
}

/// The cells of a record's key, and all its cells.
pub fn place(
    fields: &[Field],
    table: &Table,
    layout: &mut Layout,
    key_only: bool,
) -> Result<(Vec<Cell>, Vec<Cell>), String> {
    let (mut key, mut key_fields) = (Vec::new(), Vec::new());
    for name in &table.key {
        let found = fields.iter().enumerate().rfind(|(_, field)| is_named(field, name));
        let found = found.and_then(|(index, field)| Some((index, field, field.value.as_ref()?)));
        let (index, field, value) = found.ok_or_else(|| format!("the record has no `{name}`, which is the key"))?;
        key_fields.push(index);
        key.push(layout.place_key(field, value, fields).map_err(|column| {
            format!(
                "the key does not fit the column `{}` ({}); change that column's type",
                column.name,
                column.type_name()
            )
        })?);
    }
    let mut cells = key.clone();
    for (_, field) in fields.iter().enumerate().filter(|(index, _)| !key_only && !key_fields.contains(index)) {
        let cell = field.value.as_ref().and_then(|value| layout.place(field, value, fields, &cells));
        cells.extend(cell);
    }
    for field in fields.iter().filter(|field| !key_only && field.value.is_none()) {
        let cell = layout.place_null(field, fields, &cells);
        cells.extend(cell);
    }
    Ok((key, cells))
}

fn is_named(field: &Field, key: &str) -> bool {
    field.path == key || field.label() == key || key.contains(['.', '\\']) && field.path == fields::escape_name(key)
}

/// A composite id is an object already.
fn id_as_record(call: &Queued, is_text: bool, natives: &Natives, table: &Table) -> String {
    let id = call.record_id.as_str();
    let value = match &natives.id {
        Some((json, _)) => json.clone(),
        None if is_text => serde_json::Value::from(id).to_string(),
        None if id.starts_with('{') && !document::members(id).is_empty() => return id.to_owned(),
        None if json::is_number(id) => id.to_owned(),
        None => serde_json::Value::from(id).to_string(),
    };
    let mut record = String::new();
    json::write_object(&mut record, table.key.iter().take(1).map(|key| (key.as_str(), value.as_str())));
    record
}
