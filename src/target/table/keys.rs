//! Conditions that find rows by their keys. A collation or a type may take two different keys for equal, so there is
//! an exact comparison beside the database's own.

use super::{
    capacity::Capacity,
    column::Column,
    dialect::Dialect,
    layout::{Cell, Layout},
    statements::list,
};

/// The database's own comparison, which an index serves. Each of `keys` has the same columns.
pub fn match_equal(layout: &Layout, keys: &[&[Cell]]) -> String {
    let tuples = keys.iter().map(|key| format!("({})", list(key.iter().map(|cell| cell.1.clone()))));
    format!("({}) IN ({})", list(keys[0].iter().map(|cell| layout.quote_column(cell.0))), list(tuples))
}

/// Holds only for rows whose values are spelt like one of `tuples`.
pub fn match_exact(layout: &Layout, tuples: &[impl AsRef<[Cell]>]) -> String {
    let dialect = layout.dialect;
    let stored = list(tuples[0].as_ref().iter().map(|cell| write_stored(&layout.columns[cell.0], dialect)));
    let write_tuple = |tuple: &[Cell]| {
        format!("({})", list(tuple.iter().map(|cell| write_expected(&layout.columns[cell.0], &cell.1, dialect))))
    };
    format!(
        "({stored}) IN ({}{})",
        dialect.pick("VALUES ", "", "VALUES "),
        list(tuples.iter().map(AsRef::as_ref).map(write_tuple))
    )
}

/// Holds for the row with exactly this key.
pub fn match_row(layout: &Layout, key: &[Cell]) -> String {
    format!("{} AND {}", match_equal(layout, &[key]), match_exact(layout, &[key]))
}

/// Whether the database may take two different values of `key` for equal. A column that rowhook made does so only if
/// it was created on MySQL before 8.0.17, which has no binary collation without padding.
pub fn may_collide(layout: &Layout, key: &[Cell]) -> bool {
    let mut columns = key.iter().map(|cell| &layout.columns[cell.0]);
    let is_mysql = layout.dialect == Dialect::MySql;
    columns.any(|column| (column.kind.is_none() || is_mysql) && is_compared_as_text(column, layout.dialect))
}

fn is_compared_as_text(column: &Column, dialect: Dialect) -> bool {
    match column.capacity {
        Capacity::Text { .. } | Capacity::Bytes(_) | Capacity::NumberOrText => true,
        Capacity::Unknown | Capacity::Structure if dialect == Dialect::Postgres => true,
        _ => column.base_type.starts_with("enum(") || column.base_type.starts_with("set("),
    }
}

fn write_stored(column: &Column, dialect: Dialect) -> String {
    let name = dialect.quote(&column.name);
    match dialect {
        _ if !is_compared_as_text(column, dialect) => name,
        Dialect::Postgres => format!("{name}::text COLLATE \"C\""),
        Dialect::MySql => format!("CAST(CONVERT({name} USING utf8mb4) AS BINARY)"),
        Dialect::Sqlite => format!("{name} COLLATE BINARY"),
    }
}

fn write_expected(column: &Column, literal: &str, dialect: Dialect) -> String {
    match (dialect, is_compared_as_text(column, dialect)) {
        (Dialect::MySql, true) => format!("CAST({literal} AS BINARY)"),
        // A cast to `char(n)` would drop the trailing spaces that are to be compared.
        (Dialect::Postgres, true) if matches!(column.capacity, Capacity::Text { .. }) => literal.to_owned(),
        (Dialect::Postgres, true) => format!("CAST({literal} AS {})::text", column.declared),
        (Dialect::Postgres, false) => format!("CAST({literal} AS {})", column.declared),
        _ => literal.to_owned(),
    }
}
