//! Reads a query run's rows as records: by page, by key or by stamp.

use super::{
    Detail, Snapshot,
    engine::Engine,
    projection::Projection,
    related, sql,
    stamps::{Since, Stamps},
};
use crate::model::{Fingerprinter, Key, Record, Shape, Time};
use anyhow::{Result, anyhow};
use std::sync::Arc;

/// Sees each record once. The record is reused for the next row.
pub type Each<'a> = &'a mut (dyn FnMut(&Record) -> Result<()> + Send);

pub struct Reader {
    pub shape: Shape,
    /// The names of a full record's values.
    pub fields: Vec<String>,
    pub(super) engine: Arc<dyn Engine>,
    pub(super) stamps: Stamps,
    fingerprint: Projection,
    full: Projection,
}

/// Up to `size` rows that meet `condition`, in the database's order of keys, starting at `from`.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub condition: Option<&'a str>,
    pub from: Option<&'a Key>,
    pub size: usize,
    pub detail: Detail,
}

impl Reader {
    pub(super) fn new(
        engine: Arc<dyn Engine>,
        shape: Shape,
        stamps: Stamps,
        fields: Vec<String>,
        with_natives: bool,
    ) -> Self {
        let project = |detail| Projection::new(&*engine, &shape, &stamps, &fields, detail, with_natives);
        Self { fingerprint: project(Detail::Fingerprint), full: project(Detail::Full), shape, fields, engine, stamps }
    }

    /// The key as JSON.
    pub fn id(&self, key: &Key) -> String {
        key.to_json(&self.shape.key, self.shape.zone)
    }

    pub fn duplicate(&self, key: &Key) -> anyhow::Error {
        let names: Vec<_> = self.shape.key.iter().map(|column| column.name.as_str()).collect();
        anyhow!(
            "the key `{}` is {} in more than one row; choose an `id` that is unique",
            names.join(", "),
            self.id(key)
        )
    }

    /// The condition for rows stamped from `since` on, unless there are no stamps.
    pub fn stamped_since(&self, since: Time, now: Time) -> Option<String> {
        let recent = self.stamps.since(&*self.engine, Since::new(since, now, self.shape.zone))?;
        Some(self.keyed().iter().fold(recent, |recent, keyed| format!("{recent} AND {keyed}")))
    }

    /// Hides a condition from the indexes, so that paging walks the key's index once. An index on the condition
    /// would have every page sort all that is left.
    pub fn unindexed(condition: &str) -> String {
        format!("(CASE WHEN {condition} THEN 1 END) IS NOT NULL")
    }

    /// A page of full records, and the key at which the next starts.
    pub async fn records(
        &self,
        snapshot: &mut Snapshot<'_>,
        condition: Option<&str>,
        from: Option<&Key>,
        size: usize,
    ) -> Result<(Vec<Record>, Option<Key>)> {
        let mut records = Vec::new();
        let next = self
            .page(snapshot, Page { condition, from, size, detail: Detail::Full }, &mut |record| {
                records.push(record.clone());
                Ok(())
            })
            .await?;
        Ok((records, next))
    }

    /// Sorts records by key. Rows may share a key as long as the filter lets only one of them through.
    pub fn distinct(&self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        records.sort_by(|a, b| a.key.cmp(&b.key).then(b.matches.cmp(&a.matches)));
        if let Some([twin, _]) = records.array_windows().find(|[a, b]| a.key == b.key && b.matches) {
            return Err(self.duplicate(&twin.key));
        }
        records.dedup_by(|later, earlier| later.key == earlier.key);
        Ok(records)
    }

    /// Returns the key at which the next page starts.
    pub async fn page(&self, snapshot: &mut Snapshot<'_>, page: Page<'_>, each: Each<'_>) -> Result<Option<Key>> {
        let from = page.from.map(|key| sql::from_key(&*self.engine, &self.shape.key, key));
        let conditions: Vec<_> = [page.condition, from.as_deref()].into_iter().flatten().collect();
        let condition = if conditions.is_empty() { "1 = 1".to_owned() } else { conditions.join(" AND ") };
        // The extra row starts the next page. Starting after a key instead would hide a second row with it.
        let tail = format!("{condition}{} LIMIT {}", sql::order_by(&*self.engine, &self.shape.key), page.size + 1);
        let (mut count, mut next) = (0, None);
        self.read(snapshot, &tail, page.detail, &mut |record| {
            count += 1;
            if count <= page.size {
                return each(record);
            }
            next = Some(record.key.clone());
            Ok(())
        })
        .await?;
        snapshot.ensure_truthful().await?;
        match next {
            Some(key) if page.from == Some(&key) => Err(self.duplicate(&key)),
            next => Ok(next),
        }
    }

    /// Up to `limit` rows that meet `condition`. Asking for no order leaves the database free to use any index.
    pub async fn any(&self, snapshot: &mut Snapshot<'_>, condition: &str, limit: usize) -> Result<Vec<Record>> {
        let records = self.collect(snapshot, &format!("{condition} LIMIT {limit}")).await?;
        if !records.is_empty() && !self.shape.related.is_empty() {
            snapshot.ensure_truthful().await?;
        }
        Ok(records)
    }

    /// The row with each of `keys`, which ascend, whether or not it matches the filter.
    pub async fn by_keys(&self, snapshot: &mut Snapshot<'_>, keys: &[&Key]) -> Result<Vec<Option<Record>>> {
        let mut records = Vec::with_capacity(keys.len());
        for among in sql::among_keys(&*self.engine, &self.shape.key, keys) {
            records.extend(self.collect(snapshot, &among).await?);
        }
        if !keys.is_empty() {
            snapshot.ensure_truthful().await?;
        }
        // A loose collation adds rows that were not asked for.
        records.retain(|record| keys.binary_search(&&record.key).is_ok());
        let mut records = self.distinct(records)?.into_iter().peekable();
        Ok(keys.iter().map(|key| records.next_if(|record| record.key == **key)).collect())
    }

    /// Fails if a row has NULL in its key, since paging by key would pass over it.
    pub async fn refuse_null_keys(&self, snapshot: &mut Snapshot<'_>) -> Result<()> {
        let filter = self.shape.filter.as_deref().unwrap_or("1 = 1");
        self.any(snapshot, &format!("{} AND {filter}", self.null_key()), 1).await.map(drop)
    }

    /// The condition for every row that can be a record. A row that the filter keeps out may lack a key.
    pub fn keyed(&self) -> Option<String> {
        self.shape.filter.as_ref().map(|filter| format!("(NOT {} OR {filter})", self.null_key()))
    }

    fn null_key(&self) -> String {
        let nulls: Vec<_> = self.shape.key.iter().map(|column| self.engine.quote(&column.name) + " IS NULL").collect();
        format!("({})", nulls.join(" OR "))
    }

    async fn collect(&self, snapshot: &mut Snapshot<'_>, tail: &str) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.read(snapshot, tail, Detail::Full, &mut |record| {
            records.push(record.clone());
            Ok(())
        })
        .await?;
        Ok(records)
    }

    /// `tail` is the SQL that follows WHERE.
    pub(super) async fn read(
        &self,
        snapshot: &mut Snapshot<'_>,
        tail: &str,
        detail: Detail,
        each: Each<'_>,
    ) -> Result<()> {
        let projection = if detail == Detail::Full { &self.full } else { &self.fingerprint };
        let (mut fingerprinter, mut record) = (Fingerprinter::default(), Record::default());
        let mut parents = Vec::new();
        snapshot
            .query(format!("{} WHERE {tail}", projection.statement), &mut |row| {
                projection.read(row, &mut fingerprinter, &mut record)?;
                if self.shape.related.is_empty() {
                    return each(&record);
                }
                parents.push(record.clone());
                Ok(())
            })
            .await?;
        for child in &self.shape.related {
            let with_values = detail == Detail::Full && self.fields.contains(&child.name);
            related::attach(snapshot, &self.shape, child, with_values, &mut parents).await?;
        }
        parents.iter().try_for_each(each)
    }
}
