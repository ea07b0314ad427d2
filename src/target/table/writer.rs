//! Writes the rows of one transaction, and checks that each changed only the row with its own key.

use super::{
    column::Generation,
    dialect::Dialect,
    exact::INVALID_ENUM_PLACEHOLDER,
    failure::Failure,
    keys,
    layout::{Cell, Layout},
    link::Link,
    own_columns::OwnColumn,
    rows::Row,
    statements::{self, list},
};
use std::collections::HashSet;

const KEY_COLLISION: &str = "the table takes the key for that of another row, as when it ignores letter case, accents \
                             or trailing spaces; give the key's column and index a binary collation";

pub struct Writer<'a> {
    pub link: &'a mut Link,
    /// Quoted.
    pub table: &'a str,
    pub layout: &'a Layout,
    pub max_statement_bytes: usize,
}

impl Writer<'_> {
    /// Drops the rows whose event id is in the table.
    pub async fn drop_repeats(&mut self, rows: &mut Vec<Row<'_>>) -> sqlx::Result<()> {
        let event_id = self.layout.quote_own_column(OwnColumn::EventId);
        let select = sql!("landed", table = self.table, event_id = event_id, ids = self.list_event_ids(rows));
        let landed: HashSet<[String; 1]> = self.link.run(select).await?.into_iter().collect();
        rows.retain(|row| landed.is_empty() || !landed.contains(std::array::from_ref(&row.call.webhook_id)));
        Ok(())
    }

    /// In upsert mode, `rows` have been merged by key. Removals go first.
    pub async fn write_rows(&mut self, rows: Vec<Row<'_>>) -> Result<(), Failure> {
        let (mut kept, mut removed): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.cells.is_some());
        if !removed.is_empty() {
            self.look_up_keys(&mut removed).await?;
            self.delete_rows(&removed).await?;
        }
        self.look_up_keys(&mut kept).await?;
        // A row that has no value for a counter's column keeps the one that it has, which takes another statement.
        let columns = &self.layout.columns;
        let counters: Vec<_> = (0..columns.len()).filter(|&index| columns[index].has_counter()).collect();
        let is_alike = |a: &Row, b: &Row| {
            let mut claimed = counters.iter().filter(|&&index| columns[index].field.is_some());
            a.is_update == b.is_update
                && claimed.all(|&index| a.get_cell(index).is_some() == b.get_cell(index).is_some())
        };
        for rows in kept.chunk_by_mut(is_alike) {
            self.store_rows(rows).await?;
        }
        // Two new keys that are written differently, such as 1.5 and 1.50, may be equal in the table.
        if kept.iter().filter(|row| !row.is_update).count() > 1 {
            self.look_up_keys(&mut kept).await?;
        }
        self.check_keys(&kept).await?;
        self.write_invalid_enums(&kept).await
    }

    /// Sets `is_update` for each of `rows`, and locks what it finds. Fails if several rows have one of the keys.
    async fn look_up_keys(&mut self, rows: &mut [Row<'_>]) -> Result<(), Failure> {
        if rows.is_empty() || !self.layout.needs_key_lookup {
            return Ok(());
        }
        let (layout, locking) = (self.layout, self.layout.dialect.pick("FOR UPDATE", "FOR UPDATE", ""));
        let write_select = |(index, row): (usize, &Row)| {
            let has_key = keys::match_row(layout, &row.key);
            sql!("find_row", index = index, table = self.table, has_key = has_key, locking = locking)
        };
        let selects = rows.iter().enumerate().map(write_select).collect::<Vec<_>>().join(";");
        let mut row_counts = vec![0; rows.len()];
        let found = self.run_statement(selects).await?;
        found.iter().filter_map(|[index]| index.parse().ok()).for_each(|index: usize| row_counts[index] += 1);
        for (row, row_count) in rows.iter_mut().zip(row_counts) {
            if row_count > 1 {
                let key = list(row.key.iter().map(|cell| format!("{} = {:.100}", layout.columns[cell.0].name, cell.1)));
                return Err(Failure::Refused(format!(
                    "the table has {row_count} rows with {key}; delete all but one of them, or add the fields that \
                     distinguish them to the endpoint's `key`, and then use `try-again`"
                )));
            }
            row.is_update = row_count == 1;
        }
        Ok(())
    }

    async fn write_invalid_enums(&mut self, rows: &[Row<'_>]) -> Result<(), Failure> {
        for row in rows {
            for (index, _) in row.cells.iter().flatten().filter(|cell| cell.1 == INVALID_ENUM_PLACEHOLDER) {
                let update = sql!(
                    "mysql/write_invalid_enum",
                    table = self.table,
                    column = self.layout.quote_column(*index),
                    event_id = self.layout.quote_own_column(OwnColumn::EventId),
                    id = self.layout.dialect.text(&row.call.webhook_id)
                );
                self.run_statement::<0>(update).await?;
            }
        }
        Ok(())
    }

    async fn delete_rows(&mut self, rows: &[Row<'_>]) -> Result<(), Failure> {
        let keys: Vec<_> = rows.iter().map(|row| &*row.key).collect();
        let has_key = keys::match_equal(self.layout, &keys);
        if keys::may_collide(self.layout, keys[0]) && self.has_other_rows(&has_key, &keys).await? {
            return Err(Failure::Refused(KEY_COLLISION.to_owned()));
        }
        let is_complete = self.modify_rows(sql!("delete", table = self.table, has_key = has_key), rows).await?;
        if !is_complete && self.count_rows(&has_key, "1 = 1").await? > 0 {
            return Err(Failure::Refused("a trigger, rule or policy of the table has suppressed the delete".into()));
        }
        Ok(())
    }

    async fn store_rows(&mut self, rows: &mut [Row<'_>]) -> Result<(), Failure> {
        let identities = self.find_changed_identities(rows).await?;
        let write_sql =
            |rows: &[Row]| statements::write_statements(self.table, self.layout, rows, !identities.is_empty());
        let mut sql = write_sql(rows);
        // A batch that is refused for its size comes back in halves.
        if let [row] = rows
            && sql.len() > self.max_statement_bytes
        {
            for statement in row.shorten(sql.len() - self.max_statement_bytes, self.layout) {
                self.run_statement::<0>(statement).await?;
            }
            sql = write_sql(rows);
        }
        self.set_generated(&identities, "BY DEFAULT").await?;
        if !self.modify_rows(sql, rows).await? {
            self.check_stored(rows).await?;
        }
        self.set_generated(&identities, "ALWAYS").await
    }

    /// A row that does not count as affected may be in the table nonetheless: a trigger can route it to a child table.
    async fn check_stored(&mut self, rows: &[Row<'_>]) -> Result<(), Failure> {
        let event_id = self.layout.quote_own_column(OwnColumn::EventId);
        let has_event_id = format!("{event_id} IN ({})", self.list_event_ids(rows));
        if self.count_rows(&has_event_id, "1 = 1").await? >= rows.len() {
            return Ok(());
        }
        Err(Failure::Refused("a trigger, rule or ON CONFLICT clause of the table has suppressed the write".into()))
    }

    /// The identity columns outside the key, if `rows` change one of them in a row that exists. Otherwise none.
    async fn find_changed_identities(&mut self, rows: &[Row<'_>]) -> Result<Vec<usize>, Failure> {
        let key = &rows[0].key;
        let is_identity = |&index: &usize| self.layout.columns[index].generation == Some(Generation::Identity);
        let other_cells = rows[0].cells.iter().flatten().skip(key.len());
        let identities: Vec<_> = other_cells.map(|cell| cell.0).filter(is_identity).collect();
        if key.is_empty() || identities.is_empty() {
            return Ok(Vec::new());
        }
        let to_tuple = |row: &Row| {
            row.key.iter().chain(identities.iter().filter_map(|&index| row.get_cell(index))).cloned().collect()
        };
        let tuples: Vec<Vec<_>> = rows.iter().map(to_tuple).collect();
        let has_key = keys::match_equal(self.layout, &rows.iter().map(|row| &*row.key).collect::<Vec<_>>());
        let is_changed = self.has_other_rows(&has_key, &tuples).await?;
        Ok(if is_changed { identities } else { Vec::new() })
    }

    /// No other transaction sees the setting in between.
    async fn set_generated(&mut self, identities: &[usize], when: &str) -> Result<(), Failure> {
        for &index in identities {
            let column = self.layout.quote_column(index);
            self.run_statement::<0>(sql!("postgres/set_generated", table = self.table, column = column, when = when))
                .await?;
        }
        Ok(())
    }

    /// An upsert never sets a key, so a call whose event id is beside another key has replaced the wrong row. MySQL
    /// does that for a clash in any unique index.
    async fn check_keys(&mut self, rows: &[Row<'_>]) -> Result<(), Failure> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let Some(key) = rows.first().map(|row| &row.key).filter(|key| !key.is_empty()) else { return Ok(()) };
        if dialect != Dialect::MySql && !keys::may_collide(layout, key) {
            return Ok(());
        }
        let event_id = layout.get_own_index(OwnColumn::EventId);
        let to_tuple = |row: &Row| [&[(event_id, dialect.text(&row.call.webhook_id))], &*row.key].concat();
        let condition = keys::match_exact(layout, &rows.iter().map(to_tuple).collect::<Vec<_>>());
        let filter = format!("{} IN ({})", layout.quote_column(event_id), self.list_event_ids(rows));
        if self.count_rows(&filter, &condition).await? == rows.len() {
            return Ok(());
        }
        Err(Failure::Refused(match dialect {
            Dialect::MySql => {
                format!("a row with another key has the same value in a unique index, or {KEY_COLLISION}")
            }
            _ => KEY_COLLISION.to_owned(),
        }))
    }

    /// Whether a row that passes `filter` is spelt like none of `tuples`.
    async fn has_other_rows(&mut self, filter: &str, tuples: &[impl AsRef<[Cell]> + Sync]) -> Result<bool, Failure> {
        let condition = format!("NOT {}", keys::match_exact(self.layout, tuples));
        Ok(self.count_rows(filter, &condition).await? > 0)
    }

    async fn count_rows(&mut self, filter: &str, condition: &str) -> Result<usize, Failure> {
        let rows =
            self.run_statement(sql!("count", table = self.table, filter = filter, condition = condition)).await?;
        Ok(rows.first().and_then(|[count]| count.parse().ok()).unwrap_or_default())
    }

    async fn run_statement<const N: usize>(&mut self, statement: String) -> Result<Vec<[String; N]>, Failure> {
        self.check_size(&statement)?;
        self.link.run(statement).await.map_err(Failure::from_row_error)
    }

    /// Returns whether `statement` has affected at least as many rows as there are `rows`.
    async fn modify_rows(&mut self, statement: String, rows: &[Row<'_>]) -> Result<bool, Failure> {
        self.check_size(&statement)?;
        Ok(self.link.modify_rows(statement).await.map_err(Failure::from_row_error)? >= rows.len() as u64)
    }

    fn check_size(&self, statement: &str) -> Result<(), Failure> {
        if statement.len() > self.max_statement_bytes {
            return Err(Failure::Refused("the row is too large; raise the server's max_allowed_packet".to_owned()));
        }
        Ok(())
    }

    fn list_event_ids(&self, rows: &[Row]) -> String {
        list(rows.iter().map(|row| self.layout.dialect.text(&row.call.webhook_id)))
    }
}
