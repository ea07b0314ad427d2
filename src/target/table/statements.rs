//! The statements that write rows, many at a time.

use super::{
    column::Generation, dialect::Dialect, keys, layout::Layout, own_columns::OwnColumn, rows::Row, value::Value,
};

/// `rows` have the same `is_update`, and values for the same columns with a counter. An upsert sets every other column
/// that holds a field, so a row never mixes two versions of its record. It sets identity columns only if `sets_identity`.
pub fn write_statements(table: &str, layout: &Layout, rows: &[Row], sets_identity: bool) -> String {
    let dialect = layout.dialect;
    let is_filled = |&index: &usize| {
        let column = &layout.columns[index];
        column.field.is_some() && column.is_writable() && (!column.has_counter() || rows[0].get_cell(index).is_some())
    };
    let filled = (0..layout.columns.len()).filter(is_filled);
    let written: Vec<_> = filled.chain(OwnColumn::ALL.map(|own| layout.get_own_index(own))).collect();
    let is_identity = |&index: &usize| layout.columns[index].generation == Some(Generation::Identity);
    let key: Vec<_> = rows[0].key.iter().map(|cell| cell.0).collect();
    let assigned =
        written.iter().copied().filter(|index| !key.contains(index) && (sets_identity || !is_identity(index)));
    // It also overrides the conflict clauses in triggers, so other tables do not get it.
    let on_conflict = if layout.has_replace_clause { " OR ABORT" } else { "" };

    if rows[0].is_update {
        let mut updates = String::new();
        visit_literals(layout, rows, |row, literals| {
            let assignments =
                list(assigned.clone().map(|index| format!("{} = {}", layout.quote_column(index), literals[index])));
            let has_key = keys::match_row(layout, &row.key);
            updates.push_str(if updates.is_empty() { "" } else { ";" });
            updates.push_str(&sql!(
                "update",
                on_conflict = on_conflict,
                table = table,
                assignments = assignments,
                has_key = has_key
            ));
        });
        return updates;
    }

    let mut values = String::new();
    visit_literals(layout, rows, |_, literals| {
        values.push_str(if values.is_empty() { "(" } else { ",(" });
        written.iter().for_each(|&index| values.extend([literals[index], ","]));
        values.pop();
        values.push(')');
    });
    let overriding = if written.iter().any(is_identity) { "OVERRIDING SYSTEM VALUE" } else { "" };
    let columns = list(written.iter().map(|&index| layout.quote_column(index)));
    let insert = sql!(
        "insert",
        on_conflict = on_conflict,
        table = table,
        columns = columns,
        overriding = overriding,
        rows = values
    );

    let assigned = assigned.map(|index| layout.quote_column(index));
    match dialect {
        _ if key.is_empty() || layout.needs_key_lookup => insert,
        Dialect::MySql => {
            let assignments = list(assigned.map(|name| format!("{name} = VALUES({name})")));
            sql!("mysql/upsert", insert = insert, assignments = assignments)
        }
        _ => {
            let assignments = list(assigned.map(|name| format!("{name} = excluded.{name}")));
            let key = list(key.iter().map(|&index| layout.quote_column(index)));
            sql!("upsert", insert = insert, key = key, assignments = assignments)
        }
    }
}

/// Calls `visit` with each of `rows` and its SQL for every column of `layout`.
fn visit_literals(layout: &Layout, rows: &[Row], mut visit: impl FnMut(&Row, &[&str])) {
    let dialect = layout.dialect;
    let absent: Vec<_> =
        layout.columns.iter().map(|column| column.default.as_deref().unwrap_or(dialect.absent())).collect();
    for row @ Row { call, cells, record, .. } in rows {
        let own_literals = [
            dialect.text(&call.webhook_id),
            dialect.text(call.action.as_str()),
            dialect.moment(call.position.requested_at),
            call.headers.as_deref().map_or("NULL".to_owned(), |headers| dialect.text(headers)),
            // A body that is no JSON travels as a JSON string.
            dialect.text(&Value::new(record).text),
        ];
        let mut literals = absent.clone();
        cells.iter().flatten().for_each(|(index, literal)| literals[*index] = literal);
        for (own, literal) in OwnColumn::ALL.into_iter().zip(&own_literals) {
            literals[layout.get_own_index(own)] = literal;
        }
        visit(row, &literals);
    }
}

pub fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
