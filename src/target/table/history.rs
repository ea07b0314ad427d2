//! The calls that an upsert table has taken. After a restore of the store they come again, and must not overwrite
//! what later calls did.
//!
//! No single order is reliable: a restore reuses call ids and moves the queue position back, and event ids follow a
//! clock. So a call is skipped if its own event id is recorded, or if a call about its key is later in all three.

use super::{
    dialect::Dialect, failure::Failure, keys, layout::Layout, link::Link, own_columns::OwnColumn, rows::Row,
    schema::Name,
};
use crate::model::{Position, Queued};
use std::collections::{HashMap, HashSet};
use uuid::Uuid;
use xxhash_rust::xxh3::Xxh3;

const HISTORY_TABLE: &str = "_rowhook_calls";
/// Older calls expire, each time that another `EXPIRY_INTERVAL_CALLS` have been added.
const MAX_RECORDED_CALLS: i64 = 100_000;
const EXPIRY_INTERVAL_CALLS: i64 = 10_000;
/// The ordinal of the row that bounds the calls from before the history began.
const START_ORDINAL: i64 = 0;
/// The ordinal of the row that bounds the expired calls.
const EXPIRED_ORDINAL: i64 = -1;

pub struct History {
    dialect: Dialect,
    /// The history table, quoted.
    history: String,
    /// The target table's name as a literal.
    name: String,
    call_count: i64,
}

/// A call's rank in each of the three orders, or a bound on those of several calls.
#[derive(Clone, Debug, PartialEq)]
struct Version {
    event_id: String,
    /// Sorts as the queue does.
    position: String,
    call_id: i64,
}

/// The part of the history that is not earlier than a batch.
#[derive(Default)]
struct LaterCalls {
    event_ids: HashSet<String>,
    by_key_hash: HashMap<String, Vec<Version>>,
    start: Option<Version>,
    expired: Option<Version>,
}

impl History {
    /// The caller holds the schema lock. `is_new` says that no call has written to `table` yet.
    pub async fn open(link: &mut Link, table: &Name, is_new: bool) -> sqlx::Result<Self> {
        let (dialect, sibling) = (table.dialect, table.with_name(HISTORY_TABLE));
        let mut this = Self { dialect, history: sibling.quoted(), name: table.literal(), call_count: 0 };
        if sibling.columns(link).await?.is_empty() {
            let name_type = dialect.pick("TEXT COLLATE \"C\"", dialect.declare_key(), "TEXT");
            let text_type = dialect.pick("TEXT", "LONGTEXT", "TEXT");
            link.execute(sql!("history/create", history = this.history, name_type = name_type, text_type = text_type))
                .await?;
        } else if is_new {
            link.execute(sql!("history/clear", history = this.history, name = this.name)).await?;
        }
        let counted = link.run(sql!("history/count_calls", history = this.history, name = this.name)).await?;
        if let Some(call_count) = counted.first().and_then(|[count]| count.parse().ok()) {
            this.call_count = call_count;
        } else {
            let event_id = if is_new { Uuid::nil() } else { Uuid::now_v7() }.to_string();
            let start = Version { event_id, position: "z".to_owned(), call_id: i64::MAX };
            link.execute(this.write_insert(&start, START_ORDINAL, "")).await?;
        }
        Ok(this)
    }

    /// Records the calls of `rows`, and returns the rows that are to be written.
    pub async fn admit_rows<'a>(
        &mut self,
        link: &mut Link,
        table: &str,
        layout: &Layout,
        rows: Vec<Row<'a>>,
    ) -> Result<Vec<Row<'a>>, Failure> {
        // A test call is in no store and no order.
        if rows.iter().any(|row| row.call.id == 0) {
            return Ok(rows);
        }
        let calls: Vec<_> = rows.iter().map(|row| (Version::from_call(row.call), hash_key(row))).collect();
        let Some(earliest) = Version::find_minimum(calls.iter().map(|(version, _)| version)) else { return Ok(rows) };
        let later = self.load_later_calls(link, &earliest).await?;
        let is_stale = later.find_stale_calls(link, table, layout, &rows, &calls).await?;
        let is_recorded = |version: &Version| later.event_ids.contains(&version.event_id);
        let added = calls.iter().zip(&is_stale).filter(|(call, is_stale)| !**is_stale && !is_recorded(&call.0));
        self.record_calls(link, &added.map(|(call, _)| call).collect::<Vec<_>>()).await?;
        Ok(rows.into_iter().zip(is_stale).filter_map(|(row, is_stale)| (!is_stale).then_some(row)).collect())
    }

    /// While calls arrive in their order, this finds nothing.
    async fn load_later_calls(&self, link: &mut Link, earliest: &Version) -> sqlx::Result<LaterCalls> {
        let select = sql!(
            "history/list_later",
            history = self.history,
            name = self.name,
            event_id = self.dialect.text(&earliest.event_id),
            position = self.dialect.text(&earliest.position),
            call_id = earliest.call_id
        );
        let mut later = LaterCalls::default();
        for [ordinal, event_id, position, call_id, calls] in link.run(select).await? {
            match ordinal.parse() {
                Ok(START_ORDINAL) => later.start = Version::parse([&event_id, &position, &call_id]),
                Ok(EXPIRED_ORDINAL) => later.expired = Version::parse([&event_id, &position, &call_id]),
                _ => {}
            }
            for line in calls.lines() {
                if let [event_id, position, call_id, key_hash] = line.split(' ').collect::<Vec<_>>()[..] {
                    later.event_ids.insert(event_id.to_owned());
                    let versions = later.by_key_hash.entry(key_hash.to_owned()).or_default();
                    versions.extend(Version::parse([event_id, position, call_id]));
                }
            }
        }
        Ok(later)
    }

    async fn record_calls(&mut self, link: &mut Link, calls: &[&(Version, String)]) -> sqlx::Result<()> {
        let Some(latest) = Version::find_maximum(calls.iter().map(|(version, _)| version)) else { return Ok(()) };
        let write_line = |(Version { event_id, position, call_id }, key_hash): &&(Version, String)| {
            format!("{event_id} {position} {call_id} {key_hash}\n")
        };
        let previous_interval = self.call_count / EXPIRY_INTERVAL_CALLS;
        self.call_count += calls.len() as i64;
        let lines: String = calls.iter().map(write_line).collect();
        link.execute(self.write_insert(&latest, self.call_count, &lines)).await?;
        if self.call_count / EXPIRY_INTERVAL_CALLS == previous_interval || self.call_count <= MAX_RECORDED_CALLS {
            return Ok(());
        }
        let ordinal = self.call_count - MAX_RECORDED_CALLS;
        let expire =
            sql!("history/expire", history = self.history, name = self.name, start = START_ORDINAL, ordinal = ordinal);
        match link.run::<3>(expire).await?.first().and_then(|row| Version::parse(row.each_ref().map(String::as_str))) {
            Some(expired) => link.execute(self.write_insert(&expired, EXPIRED_ORDINAL, "")).await,
            None => Ok(()),
        }
    }

    fn write_insert(&self, latest: &Version, ordinal: i64, calls: &str) -> String {
        sql!(
            "history/add",
            history = self.history,
            name = self.name,
            event_id = self.dialect.text(&latest.event_id),
            position = self.dialect.text(&latest.position),
            call_id = latest.call_id,
            ordinal = ordinal,
            calls = self.dialect.text(calls)
        )
    }
}

impl LaterCalls {
    /// For each of `rows`, whether its call is a repeat or superseded. `calls` are their versions and key hashes.
    async fn find_stale_calls(
        &self,
        link: &mut Link,
        table: &str,
        layout: &Layout,
        rows: &[Row<'_>],
        calls: &[(Version, String)],
    ) -> Result<Vec<bool>, Failure> {
        // An event id from the future shows that the clock has gone back, and so proves nothing.
        let now = Uuid::now_v7().to_string();
        let (mut is_stale, mut unrecorded) = (vec![false; rows.len()], Vec::new());
        for (index, (version, key_hash)) in calls.iter().enumerate() {
            if rows[index].call.is_forced {
                continue;
            }
            let is_later = |other: &Version| other.event_id <= now && other.is_at_least(version);
            let mut about_key = self.by_key_hash.get(key_hash).into_iter().flatten();
            is_stale[index] = self.event_ids.contains(&version.event_id) || about_key.any(is_later);
            let is_expired = self.expired.iter().any(is_later);
            if !is_stale[index] && (is_expired || self.start.iter().any(is_later)) {
                unrecorded.push((index, is_expired));
            }
        }

        // Where the history has a gap, the row itself says which call wrote it.
        let unrecorded_rows = unrecorded.iter().map(|&(index, _)| (index, &rows[index])).collect();
        let writers = load_last_writers(link, table, layout, unrecorded_rows).await?;
        for (index, is_expired) in unrecorded {
            if let Some(writer) = writers.get(&index) {
                is_stale[index] = writer.as_ref().is_some_and(|id| calls[index].0.event_id <= *id && *id <= now);
            } else if is_expired && rows[index].cells.is_some() {
                return Err(Failure::Refused(format!(
                    "the call is older than the {MAX_RECORDED_CALLS} calls in {HISTORY_TABLE}, and a later call may \
                     have removed its row; use `try-again --force` to write it"
                )));
            }
        }
        Ok(is_stale)
    }
}

/// For the index of each of `rows` whose key is in the table: the event id there, unless its request timestamp is earlier.
async fn load_last_writers(
    link: &mut Link,
    table: &str,
    layout: &Layout,
    rows: Vec<(usize, &Row<'_>)>,
) -> Result<HashMap<usize, Option<String>>, Failure> {
    let write_select = |(index, row): (usize, &Row)| {
        sql!(
            "last_writer",
            index = index,
            event_id = layout.quote_own_column(OwnColumn::EventId),
            received_at = layout.quote_own_column(OwnColumn::ReceivedAt),
            requested_at = layout.dialect.moment(row.call.position.requested_at),
            table = table,
            has_key = keys::match_row(layout, &row.key)
        )
    };
    let selects = rows.into_iter().map(write_select).collect::<Vec<_>>().join(";");
    if selects.is_empty() {
        return Ok(HashMap::new());
    }
    let writers = link.run(selects).await.map_err(Failure::from_row_error)?.into_iter();
    let parse =
        |[index, event_id, is_later]: [String; 3]| Some((index.parse().ok()?, (is_later == "1").then_some(event_id)));
    Ok(writers.filter_map(parse).collect())
}

fn hash_key(row: &Row) -> String {
    let mut hash = Xxh3::new();
    row.key.iter().flat_map(|cell| [&cell.1, ","]).for_each(|part| hash.update(part.as_bytes()));
    format!("{:016x}", hash.digest())
}

impl Version {
    fn from_call(call: &Queued) -> Self {
        let Position { requested_at, stamp, rank } = call.position;
        let [time, stamp, id] = [requested_at.timestamp_micros(), stamp, call.id].map(|part| part.abs_diff(i64::MIN));
        let position = format!("{time:016x}{stamp:016x}{:08x}{id:016x}", rank.abs_diff(i32::MIN));
        Self { event_id: call.webhook_id.clone(), position, call_id: call.id }
    }

    fn parse([event_id, position, call_id]: [&str; 3]) -> Option<Self> {
        Some(Self { event_id: event_id.to_owned(), position: position.to_owned(), call_id: call_id.parse().ok()? })
    }

    fn is_at_least(&self, other: &Self) -> bool {
        self.event_id >= other.event_id && self.position >= other.position && self.call_id >= other.call_id
    }

    fn find_minimum<'a>(versions: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        Some(Self {
            event_id: versions.clone().map(|version| &version.event_id).min()?.clone(),
            position: versions.clone().map(|version| &version.position).min()?.clone(),
            call_id: versions.map(|version| version.call_id).min()?,
        })
    }

    fn find_maximum<'a>(versions: impl Iterator<Item = &'a Self> + Clone) -> Option<Self> {
        Some(Self {
            event_id: versions.clone().map(|version| &version.event_id).max()?.clone(),
            position: versions.clone().map(|version| &version.position).max()?.clone(),
            call_id: versions.map(|version| version.call_id).max()?,
        })
    }
}
