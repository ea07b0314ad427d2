//! `[query_run.NAME]`

use super::{
    ConfigError, Named, Place, Schedule, Source,
    preset::PRESETS,
    value::{List, Span},
};
use schemars::JsonSchema;
use serde::Deserialize;
use std::{collections::BTreeMap, time::Duration};

const DEFAULT_OVERLAP: Duration = Duration::from_secs(5);

/// A table, view or query to watch.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueryRunTable {
    /// The source that holds it.
    source: Option<String>,
    /// Such as `odoo.sale_order`. Other keys override it.
    preset: Option<String>,
    /// A table or view; `schema.name` too.
    pub(super) table: Option<String>,
    /// Any SELECT, in place of `table`.
    query: Option<String>,
    /// The key's column or columns. By default the primary key.
    pub(super) id: Option<List<String>>,
    /// Column or SQL expression for when a row was created.
    pub(super) created: Option<String>,
    /// Column or SQL expression for when a row was last changed.
    pub(super) modified: Option<String>,
    /// Interval down to 100ms. By default 15m.
    every: Option<Span>,
    /// Five-field cron in the source's time zone, in place of `every`.
    cron: Option<String>,
    /// How far before the last run a quick scan starts. By default 5s.
    overlap: Option<Span>,
    /// SQL filter. A row that enters it is a create, one that leaves it a leave.
    #[serde(rename = "where")]
    filter: Option<String>,
    /// The columns that count as an edit and may be sent: a list, or `"*"`.
    columns: Option<List<String>>,
    /// Columns that do not count as an edit, in place of `columns`.
    ignore: Option<List<String>>,
    /// Query runs that go first when stamps are equal.
    after: List<String>,
    /// Child rows that count as part of the record.
    related: BTreeMap<String, RelatedTable>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RelatedTable {
    /// The child table or view.
    table: String,
    /// The column or columns that hold the parent's id.
    on: List<String>,
    /// A list, or `"*"`.
    columns: List<String>,
}

#[derive(Debug, PartialEq)]
pub struct QueryRun {
    pub place: Place,
    pub source: String,
    pub relation: Relation,
    /// Empty for the primary key.
    pub id: Vec<String>,
    pub created: Option<String>,
    pub modified: Option<String>,
    pub schedule: Schedule,
    pub overlap: Duration,
    pub filter: Option<String>,
    pub columns: Columns,
    /// The length of the longest chain of `after` above it.
    pub depth: i32,
    pub related: Vec<Related>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    Table(String),
    Query(String),
}

#[derive(Debug, PartialEq)]
pub enum Columns {
    /// `"*"`
    All,
    Listed(Vec<String>),
    /// The default. These columns are watched but never sent. A preset also ignores columns that only some
    /// versions of its ERP have.
    AllBut {
        ignored: Vec<String>,
        by_preset: bool,
    },
}

#[derive(Debug, PartialEq)]
pub struct Related {
    pub place: Place,
    pub table: String,
    pub on: Vec<String>,
    pub columns: Columns,
}

impl QueryRun {
    /// Whether stored IDs that were made for `other` fit it.
    pub fn reads_same_data(&self, other: &Self) -> bool {
        let [own, other] =
            [self, other].map(|run| (&run.source, &run.relation, &run.id, &run.filter, &run.columns, &run.related));
        own == other
    }

    pub fn name(&self) -> &str {
        self.place.name()
    }
}

impl QueryRunTable {
    pub fn resolve(self, place: Place, sources: &Named<Source>, depth: i32) -> Result<QueryRun, ConfigError> {
        let source = self.source.ok_or_else(|| place.error("", "`source` is missing; add it"))?;
        let zone = place.find("source", "source", sources, &source)?.timezone;
        let preset = self.preset.map(|name| place.find("preset", "preset", &PRESETS, &name).cloned());
        let preset = preset.transpose()?.unwrap_or_default();
        let sql = |own: Option<String>, preset: Option<String>| own.or(preset).and_then(|sql| trim_sql(&sql));
        let relation = match (self.table, sql(self.query, None), preset.table) {
            (Some(_), Some(_), _) => return Err(place.error("query", "cannot be used with `table`; remove one")),
            (None, Some(query), _) => Relation::Query(query),
            (Some(table), ..) | (.., Some(table)) => Relation::Table(table),
            (None, None, None) => return Err(place.error("", "`table` is missing; add it, a `query` or a `preset`")),
        };
        let id = self.id.or(preset.id).unwrap_or_default().to_vec();
        let has_key = !id.is_empty() || matches!(relation, Relation::Table(_));
        place.require(has_key, "id", "a `query` has no primary key; name the column that identifies a row")?;
        let columns = match (self.columns, self.ignore) {
            (Some(_), Some(_)) => return Err(place.error("ignore", "cannot be used with `columns`; remove one")),
            (Some(columns), None) => Columns::resolve(&place, &columns)?,
            (None, own) => Columns::AllBut {
                by_preset: own.is_none(),
                ignored: own.or(preset.ignore).unwrap_or_default().to_vec(),
            },
        };
        let related = self.related.into_iter().map(|(name, related)| {
            let place = place.child("related").named(&name)?;
            let columns = Columns::resolve(&place, &related.columns)?;
            Ok(Related { place, table: related.table, on: related.on.to_vec(), columns })
        });
        Ok(QueryRun {
            source,
            relation,
            id,
            created: sql(self.created, preset.created),
            modified: sql(self.modified, preset.modified),
            schedule: Schedule::resolve(&place, self.every, self.cron.as_deref(), zone)?,
            overlap: self.overlap.map_or(DEFAULT_OVERLAP, |span| span.0),
            filter: sql(self.filter, preset.filter),
            columns,
            depth,
            related: related.collect::<Result<_, _>>()?,
            place,
        })
    }
}

impl Columns {
    pub(super) fn resolve(place: &Place, names: &[String]) -> Result<Self, ConfigError> {
        place.require(!names.is_empty(), "columns", "is empty; list at least one column, or write \"*\"")?;
        Ok(if names == ["*"] { Self::All } else { Self::Listed(names.to_vec()) })
    }
}

/// People end SQL with a semicolon, and switch a preset's key off with "".
fn trim_sql(sql: &str) -> Option<String> {
    Some(sql.trim().trim_end_matches(';').trim_end().to_owned()).filter(|sql| !sql.is_empty())
}

/// Checks every `after`, and counts how deep each query run stands.
pub fn depths(root: &Place, runs: &BTreeMap<String, QueryRunTable>) -> Result<BTreeMap<String, i32>, ConfigError> {
    let mut depths: BTreeMap<_, _> = runs.keys().map(|name| (name.clone(), 0)).collect();
    loop {
        let mut settled = true;
        for (name, run) in runs {
            let place = root.child("query_run").child(name);
            for parent in run.after.iter() {
                let same_source = place.find("after", "query run", runs, parent)?.source == run.source;
                place.require(same_source, "after", format!("`{parent}` reads another source; remove it"))?;
                if depths[name] <= depths[parent] {
                    let depth = depths[parent] + 1;
                    place.require((depth as usize) < runs.len(), "after", "goes round in a circle; remove one step")?;
                    depths.insert(name.clone(), depth);
                    settled = false;
                }
            }
        }
        if settled {
            return Ok(depths);
        }
    }
}
