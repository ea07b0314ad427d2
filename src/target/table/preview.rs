//! The columns that a new table would get.

use super::{address::Address, column::Column, fields, layout::Layout, rows};
use crate::{config::Table, model::Natives};
use anyhow::{Result, anyhow};
use serde::Serialize;
use std::time::Duration;

#[derive(Debug, Serialize)]
pub struct PlannedColumn {
    pub column: String,
    #[serde(rename = "type")]
    pub declared: String,
    /// `None` for rowhook's own columns.
    pub field: Option<String>,
}

/// Connects to nothing.
pub fn preview(table: &Table, bodies: &[String]) -> Result<Vec<PlannedColumn>> {
    let dialect = Address::new(table, Duration::ZERO)?.dialect();
    let mut layout = Layout::new(dialect, Vec::new(), table.max_columns, &[]);
    layout.columns.push(Column::new("_seq", dialect.pick("BIGINT", "BIGINT", "INTEGER"), dialect));
    let natives = Natives::default();
    for body in bodies {
        rows::place(&fields::of(body, &natives, table, &layout), table, &mut layout, false)
            .map_err(|problem| anyhow!(problem))?;
    }
    layout.require_own_columns();
    let columns = layout.columns.into_iter();
    Ok(columns
        .map(|column| PlannedColumn {
            declared: column.type_name().to_owned(),
            column: column.name,
            field: column.field,
        })
        .collect())
}
