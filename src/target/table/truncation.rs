//! The types that alter a value without an error, in a way that their [`Capacity`] does not describe.

use super::{capacity::Capacity, column::Column, dialect::Dialect, value::Value};
use crate::model::document;

/// Whether `column` would store something other than `value`.
pub fn is_altered(column: &Column, value: &Value, dialect: Dialect) -> bool {
    match dialect {
        Dialect::Postgres if let Some(element_type) = column.declared.strip_suffix("[]") => {
            let has_limit = element_type.contains('(') || matches!(element_type, "name" | "\"char\"");
            has_limit && has_altered_element(value.json, &Capacity::of(element_type, dialect))
        }
        // MySQL takes a number that is not a member for the index of one, or for a bit mask.
        Dialect::MySql if column.base_type.starts_with("enum(") || column.base_type.starts_with("set(") => {
            value.text.trim().parse::<u64>().is_ok() && !column.base_type.contains(&format!("'{}'", value.text))
        }
        _ => false,
    }
}

/// An element such as `NaN` or `infinity` is left to the database.
fn has_altered_element(json: &str, capacity: &Capacity) -> bool {
    if json.starts_with('[') {
        let mut is_altered = false;
        document::each_child(json, |_, element| is_altered |= has_altered_element(element, capacity));
        return is_altered;
    }
    let element = Value::new(json);
    let is_comparable = match capacity {
        Capacity::Decimal { .. } | Capacity::Rounded { .. } => element.digits().is_some(),
        Capacity::Timestamp { .. } => element.parse_time().is_some(),
        Capacity::TimeOfDay { .. } | Capacity::Bytes(_) | Capacity::Byte => json != "null",
        _ => false,
    };
    is_comparable && capacity.literal(&element, Dialect::Postgres).is_none()
}

/// For a PostgreSQL type such as `interval day`: SQL for `value` that raises an error if the type would truncate it.
pub fn write_checked_interval(column: &Column, value: &Value) -> Option<String> {
    let is_restricted = column.base_type.starts_with("interval") && column.base_type != "interval";
    (is_restricted && column.capacity == Capacity::Unknown).then(|| {
        sql!("postgres/checked_interval", text = Dialect::Postgres.text(&value.text), declared = column.base_type)
    })
}
