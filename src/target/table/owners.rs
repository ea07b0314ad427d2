//! The table beside the others that says which field each column holds.

use super::{
    column::Column,
    layout::Layout,
    link::Link,
    own_columns::{self, OwnColumn},
    schema::Name,
};
use crate::config::FieldType;

pub const OWNERS: &str = "_rowhook_columns";
/// The `kind` of a column that rowhook did not create. NULL marks such a column as [`Column::is_legacy`].
const NATIVE_KIND: &str = "native";

/// Sets `field`, `kind` and `is_legacy` for each of `columns`, which are those of `table`.
pub async fn load_owners(link: &mut Link, table: &Name, columns: &mut [Column]) -> sqlx::Result<()> {
    let (dialect, sibling) = (table.dialect, table.with_name(OWNERS));
    let (owners, name) = (sibling.quoted(), table.literal());
    if sibling.columns(link).await?.is_empty() {
        let (name_type, text_type) = (dialect.declare_key(), dialect.declare(FieldType::Text, None));
        let text_type = [text_type, dialect.pick("", " CHARACTER SET utf8mb4", "")].concat();
        link.execute(sql!("create_owners", owners = owners, name_type = name_type, text_type = text_type)).await?;
    }
    // Any owners are those of a dropped table with the same name.
    if !columns.iter().any(|column| own_columns::is_own_name(&column.name)) {
        return Ok(());
    }
    let owned: Vec<[String; 3]> = link.run(sql!("owners", owners = owners, name = name)).await?;
    let mut has_legacy_rows = owned.iter().any(|[.., kind]| kind.is_empty());
    if has_legacy_rows && !has_written_rows(link, table, columns).await? {
        link.execute(sql!("upgrade_owners", owners = owners, kind = dialect.text(NATIVE_KIND), name = name)).await?;
        has_legacy_rows = false;
    }
    for column in columns {
        if let Some([_, field, kind]) = owned.iter().find(|[owned, ..]| *owned == column.name) {
            column.field = Some(field.clone());
            column.is_legacy = has_legacy_rows && kind.is_empty();
            // Someone may have replaced the column, or changed its type.
            column.kind = serde_json::from_value(kind.as_str().into()).ok().filter(|_| dialect.may_declare(column));
        }
    }
    Ok(())
}

async fn has_written_rows(link: &mut Link, table: &Name, columns: &[Column]) -> sqlx::Result<bool> {
    let event_id = OwnColumn::EventId.name();
    if !columns.iter().any(|column| column.name.eq_ignore_ascii_case(event_id)) {
        return Ok(true);
    }
    Ok(!link.run::<1>(sql!("find_written_row", table = table.quoted(), event_id = event_id)).await?.is_empty())
}

pub async fn save_owners(link: &mut Link, table: &Name, layout: &Layout) -> sqlx::Result<()> {
    let (dialect, owners) = (table.dialect, table.with_name(OWNERS).quoted());
    let row = |column: &Column| {
        let kind = serde_json::json!(column.kind);
        let kind = kind.as_str().or((!column.is_legacy).then_some(NATIVE_KIND));
        let kind = kind.map_or("NULL".to_owned(), |kind| dialect.text(kind));
        let (name, field) = (dialect.text(&column.name), dialect.text(column.field.as_ref()?));
        Some(format!("({}, {name}, {field}, {kind})", table.literal()))
    };
    let rows: Vec<_> = layout.columns.iter().filter_map(row).collect();
    link.execute(sql!("forget_owners", owners = owners, name = table.literal())).await?;
    if rows.is_empty() {
        Ok(())
    } else {
        link.execute(sql!("add_owners", owners = owners, rows = rows.join(", "))).await
    }
}
