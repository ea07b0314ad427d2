//! Reads a table's layout from its database, and brings the database in line with a changed one.

use super::{
    column::{Change, Column},
    dialect::Dialect,
    failure::{Alteration, Failure},
    layout::{Cell, Layout},
    link::Link,
    own_columns::OwnColumn,
    owners::{self, OWNERS},
    statements::list,
};
use std::collections::{BTreeMap, BTreeSet};

/// The characters of a MySQL `TEXT` or `BLOB` column that an index covers: 767 bytes fit in every row format.
const MYSQL_INDEX_PREFIX_LENGTH: usize = 191;

/// The start of the names in `add_index.sql`.
const OWN_INDEX_PREFIX: &str = "rowhook_";

#[derive(Default)]
struct Index {
    name: String,
    columns: BTreeSet<String>,
    is_unique: bool,
    is_deferrable: bool,
    is_own: bool,
}

/// A table's name, as SQL needs it.
pub struct Name {
    pub dialect: Dialect,
    schema: Option<String>,
    name: String,
}

impl Name {
    pub fn new(text: &str, dialect: Dialect) -> Self {
        match text.split_once('.').filter(|_| dialect != Dialect::Sqlite) {
            Some((schema, name)) => Self { dialect, schema: Some(schema.to_owned()), name: name.to_owned() },
            None => Self { dialect, schema: None, name: text.to_owned() },
        }
    }

    pub fn quoted(&self) -> String {
        self.schema.iter().chain([&self.name]).map(|part| self.dialect.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// Another table in the same schema.
    pub fn with_name(&self, name: &str) -> Self {
        Self { dialect: self.dialect, schema: self.schema.clone(), name: name.to_owned() }
    }

    pub fn literal(&self) -> String {
        self.dialect.text(&self.name)
    }

    fn schema_literal(&self) -> String {
        let current = self.dialect.pick("current_schema()", "DATABASE()", "");
        self.schema.as_ref().map_or(current.to_owned(), |schema| self.dialect.text(schema))
    }

    /// The input of [`Column::from_catalog`]. There are none if the table does not exist.
    pub async fn columns(&self, link: &mut Link) -> sqlx::Result<Vec<[String; 5]>> {
        link.run(match self.dialect {
            Dialect::Postgres => sql!("postgres/columns", quoted = self.dialect.text(&self.quoted())),
            Dialect::MySql => sql!("mysql/columns", schema = self.schema_literal(), name = self.literal()),
            Dialect::Sqlite => sql!("sqlite/columns", name = self.literal()),
        })
        .await
    }

    /// What would keep the table from being created.
    pub async fn obstacle(&self, link: &mut Link) -> sqlx::Result<Option<String>> {
        let (sql, kind) = match self.dialect {
            Dialect::Postgres => (sql!("postgres/may_create", schema = self.schema_literal()), "schema"),
            Dialect::MySql => (sql!("mysql/may_create", schema = self.schema_literal()), "database"),
            Dialect::Sqlite => return Ok(None),
        };
        let home = self.schema.as_ref().map_or(format!("default {kind}"), |schema| format!("{kind} {schema}"));
        Ok(match link.run(sql).await?.pop() {
            Some([may_create]) if may_create == "true" => None,
            Some(_) => Some(format!("the login may not create tables in the {home}; grant it CREATE")),
            None => Some(format!("the login finds no {home}; create it")),
        })
    }

    async fn list_indexes(&self, link: &mut Link) -> sqlx::Result<Vec<Index>> {
        let sql = match self.dialect {
            Dialect::Postgres => sql!("postgres/indexes", quoted = self.dialect.text(&self.quoted())),
            Dialect::MySql => sql!("mysql/indexes", schema = self.schema_literal(), name = self.literal()),
            Dialect::Sqlite => sql!("sqlite/indexes", name = self.literal()),
        };
        let mut indexes = BTreeMap::<_, Index>::new();
        for [name, column, is_unique, is_deferrable] in link.run(sql).await? {
            let suffix = name.strip_prefix(OWN_INDEX_PREFIX);
            let is_own = suffix.is_some_and(|suffix| suffix.len() == 16 && u64::from_str_radix(suffix, 16).is_ok());
            let index = indexes.entry(name.clone()).or_insert_with(|| Index { name, ..Index::default() });
            (index.is_unique, index.is_deferrable, index.is_own) = (is_unique == "1", is_deferrable == "1", is_own);
            index.columns.insert(column);
        }
        Ok(indexes.into_values().collect())
    }
}

/// Keeps other endpoints and processes from changing tables until the transaction ends with [`unlock`].
pub async fn lock(link: &mut Link, dialect: Dialect) -> sqlx::Result<()> {
    match dialect {
        Dialect::Postgres => link.execute(sql!("postgres/lock")).await,
        Dialect::MySql => link.execute(sql!("mysql/lock")).await,
        Dialect::Sqlite => Ok(()),
    }
}

pub async fn unlock(link: &mut Link, dialect: Dialect) -> sqlx::Result<()> {
    link.execute("COMMIT").await?;
    if dialect == Dialect::MySql { link.execute(sql!("mysql/unlock")).await } else { Ok(()) }
}

/// Keeps other endpoints and processes from looking up keys in `table` until the transaction ends.
pub async fn lock_writers(link: &mut Link, table: &Name) -> sqlx::Result<()> {
    link.execute(match table.dialect {
        Dialect::Postgres => sql!("postgres/lock_writers", quoted = table.dialect.text(&table.quoted())),
        Dialect::MySql => sql!("mysql/lock_writers", owners = table.with_name(OWNERS).quoted(), name = table.literal()),
        Dialect::Sqlite => return Ok(()),
    })
    .await
}

pub async fn read(link: &mut Link, table: &Name, max_columns: usize, refused: &[Alteration]) -> sqlx::Result<Layout> {
    let dialect = table.dialect;
    let mut columns: Vec<_> =
        table.columns(link).await?.into_iter().map(|entry| Column::from_catalog(entry, dialect)).collect();
    owners::load_owners(link, table, &mut columns).await?;
    let mut layout = Layout::new(dialect, columns, max_columns, refused);
    if dialect == Dialect::Sqlite {
        layout.is_strict = !link.run::<1>(sql!("sqlite/is_strict", name = table.literal())).await?.is_empty();
        let has_replace_clause = sql!("sqlite/has_replace_clause", name = table.literal());
        layout.has_replace_clause = !link.run::<1>(has_replace_clause).await?.is_empty();
    }
    Ok(layout)
}

pub async fn widen(link: &mut Link, table: &Name, layout: &Layout) -> sqlx::Result<()> {
    for column in layout.columns.iter().filter(|column| column.change == Some(Change::Widened)) {
        let (quoted, name, declared) = (table.quoted(), table.dialect.quote(&column.name), &column.declared);
        link.execute(match table.dialect {
            Dialect::MySql => sql!("mysql/widen", table = quoted, column = name, declared = declared),
            _ => sql!("postgres/widen", table = quoted, column = name, declared = declared),
        })
        .await?;
    }
    Ok(())
}

/// Creates the table, or adds the new columns.
pub async fn add_columns(link: &mut Link, table: &Name, layout: &mut Layout) -> Result<(), Failure> {
    let (dialect, quoted) = (table.dialect, table.quoted());
    // MySQL commits at each change of a table. An owner without its column is ignored, so owners go first.
    if layout.has_changes() {
        owners::save_owners(link, table, layout).await.map_err(Failure::from_row_error)?;
    }
    let alteration =
        if layout.may(Alteration::AddNamedColumn) { Alteration::AddNamedColumn } else { Alteration::AddColumn };
    let declare = |column: &Column| {
        // The table's own character set may lack some characters.
        let charset = if column.declared == "LONGTEXT" { " CHARACTER SET utf8mb4" } else { "" };
        format!("{} {}{charset}", dialect.quote(&column.name), column.declared)
    };
    let mut added: Vec<_> = layout.columns.iter().filter(|column| column.change == Some(Change::Added)).collect();
    if added.len() == layout.columns.len() {
        let columns = list(added.into_iter().map(declare));
        let create = match dialect {
            Dialect::Postgres => sql!("postgres/create", table = quoted, columns = columns),
            Dialect::MySql => sql!("mysql/create", table = quoted, columns = columns),
            Dialect::Sqlite => sql!("sqlite/create", table = quoted, columns = columns),
        };
        link.execute(create).await.map_err(|error| Failure::Alter(alteration, error))?;
    } else {
        // Near the database's limit of columns, rowhook's own go first.
        added.sort_by_key(|column| column.field.is_some());
        for column in added {
            let add_column = sql!("add_column", table = quoted, column = declare(column));
            link.execute(add_column).await.map_err(|error| Failure::Alter(alteration, error))?;
        }
    }
    layout.columns.iter_mut().for_each(|column| column.change = None);
    Ok(())
}

/// Makes sure of an index on the event id, and of one on the columns of `key`. Each is unique if the table allows it.
pub async fn add_indexes(link: &mut Link, table: &Name, layout: &mut Layout, key: &[Cell]) -> Result<(), Failure> {
    let write_create = |columns: &[usize], is_unique: bool| {
        let write_part = |&index: &usize| {
            let declared = layout.columns[index].declared.to_lowercase();
            let is_long = declared.ends_with("text") || declared.ends_with("blob");
            match layout.quote_column(index) {
                name if is_long && table.dialect == Dialect::MySql => format!("{name}({MYSQL_INDEX_PREFIX_LENGTH})"),
                name => name,
            }
        };
        let (unique, columns) = (if is_unique { "UNIQUE" } else { "" }, list(columns.iter().map(write_part)));
        sql!("add_index", unique = unique, random = fastrand::u64(..), table = table.quoted(), columns = columns)
    };
    let list_names = |columns: &[usize]| columns.iter().map(|&index| layout.columns[index].name.clone()).collect();
    let (indexes, event_id) = (table.list_indexes(link).await?, [layout.get_own_index(OwnColumn::EventId)]);
    if indexes.iter().all(|index| index.columns != list_names(&event_id)) {
        let create = write_create(&event_id, layout.may(Alteration::AddUniqueEventIndex));
        link.execute(create).await.map_err(|error| Failure::Alter(Alteration::AddUniqueEventIndex, error))?;
    }
    let key: Vec<_> = key.iter().map(|cell| cell.0).collect();
    if key.is_empty() {
        return Ok(());
    }
    let key_indexes: Vec<_> = indexes.iter().filter(|index| index.columns == list_names(&key)).collect();
    let mut is_unique = key_indexes.iter().any(|index| index.is_unique);
    // An own index that is not unique records an earlier refusal. Another attempt would scan the table again.
    if !is_unique && !key_indexes.iter().any(|index| index.is_own) {
        is_unique = layout.may(Alteration::AddUniqueKeyIndex);
        let create = write_create(&key, is_unique);
        link.execute(create).await.map_err(|error| Failure::Alter(Alteration::AddUniqueKeyIndex, error))?;
    }
    // ON CONFLICT fails if any unique index on its columns is deferrable.
    layout.needs_key_lookup = !is_unique || key_indexes.iter().any(|index| index.is_deferrable);
    if table.dialect == Dialect::Postgres {
        let select = sql!("postgres/has_rules_or_children", quoted = table.dialect.text(&table.quoted()));
        layout.needs_key_lookup |= !link.run::<1>(select).await?.is_empty();
    }
    Ok(())
}

/// Drops the unique indexes that rowhook created for a key other than `key`. They would refuse valid records.
pub async fn drop_stale_indexes(link: &mut Link, table: &Name, layout: &Layout, key: &[Cell]) -> Result<(), Failure> {
    let key: BTreeSet<_> = key.iter().map(|cell| layout.columns[cell.0].name.clone()).collect();
    let event_id = BTreeSet::from([layout.columns[layout.get_own_index(OwnColumn::EventId)].name.clone()]);
    for index in table.list_indexes(link).await? {
        if index.is_own && index.is_unique && index.columns != key && index.columns != event_id {
            let drop_index = match table.dialect {
                Dialect::MySql => sql!("mysql/drop_index", index = index.name, table = table.quoted()),
                _ => sql!("drop_index", index = table.with_name(&index.name).quoted()),
            };
            link.execute(drop_index).await.map_err(|error| Failure::Alter(Alteration::DropIndex, error))?;
        }
    }
    Ok(())
}
