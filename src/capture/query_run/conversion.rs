//! Carries stored IDs over to other columns or another filter, without a flood or a gap.
//!
//! One pass compares each row by the old shape and stores it by the new. A row that has changed keeps an entry
//! that does not fit it, so the next sweep reports it like any other, flood guard and all.

use super::{
    job::Task,
    stride::{Stride, bytes_of},
};
use crate::{
    capture::sorter::{Sorted, Sorter},
    model::{
        Key, Progress, Shape, Time, Values,
        chunk::{Entry, lesser},
        guard::ORDINARY,
    },
    source::Reader,
};
use anyhow::{Result, ensure};

/// What the pass saw of a row, beside its new fingerprint and values.
struct Seen {
    matched: bool,
    matches: bool,
    stamp_is_recent: bool,
    old_fingerprint: u64,
}

/// How much of the old shape the table still has.
#[derive(Clone, Copy)]
struct Readable {
    columns: bool,
    filter: bool,
}

#[derive(Debug, PartialEq)]
enum Keep {
    New,
    Stale,
    Nothing,
}

impl Task {
    pub async fn convert(&mut self, before: Progress) -> Result<Progress> {
        let (layout, name) = (self.layout.clone(), self.run.name().to_owned());
        let (old, new) = (&before.shape, &layout.reader.shape);
        let fix = format!("undo that, or run `rowhook reset {name}` to take a new baseline");
        ensure!(old.key == new.key, "its `id` has changed, so its stored IDs no longer apply; {fix}");
        let old_reader = layout.reader_by(&self.shared.source, old).await?;
        let readable = Readable {
            columns: (&old_reader.shape.columns, &old_reader.shape.related) == (&old.columns, &old.related),
            filter: old_reader.shape.filter == old.filter,
        };
        let since = before.newest_stamp.map_or(before.last_run, |newest| newest.min(before.last_run));
        let sorted = self.read_by_both(&old_reader, since).await?;
        let (rows, differing) = self.write_generation(sorted, old, readable).await?;
        let still_applies =
            old.from == new.from || (readable.columns && differing <= ORDINARY && differing * 10 <= before.rows);
        ensure!(still_applies, "its `table` or `query` has changed, and its stored IDs do not fit the rows; {fix}");
        if !readable.columns || !readable.filter {
            let still_there: Vec<_> = old_reader.shape.fields().collect();
            let gone = old.fields().filter(|field| !still_there.contains(field));
            let gone: Vec<_> = gone.chain((!readable.filter).then_some("where")).collect();
            let message = format!(
                "`{}` can no longer be read as before, so this once changes were found by keys and stamps alone",
                gone.join("`, `")
            );
            self.store.report(&name, &message).await;
        }
        Ok(Progress { shape: new.clone(), generation: before.generation + 1, rows, horizon: None, ..before })
    }

    async fn read_by_both(&mut self, old_reader: &Reader, since: Time) -> Result<Sorted> {
        self.start().await?;
        let (reader, bar) = (&self.layout.reader, self.progress_bar("adapting to a change").await);
        let (condition, mut from) = (reader.keyed(), None);
        let (mut sorter, mut stride) = (Sorter::new(&self.store.folder()), Stride::new(256, 20_000));
        loop {
            let mut snapshot = self.shared.source.snapshot().await?;
            let (by_old, _) =
                old_reader.records(&mut snapshot, condition.as_deref(), from.as_ref(), stride.size).await?;
            let (by_new, next) =
                reader.records(&mut snapshot, condition.as_deref(), from.as_ref(), stride.size).await?;
            let (now, took) = (snapshot.now, snapshot.began.elapsed());
            snapshot.finish().await?;
            self.cost += took;
            stride.adjust(took, bytes_of(&by_new));
            bar.inc(by_new.len() as u64);

            let by_old = old_reader.distinct(by_old)?;
            // The next page starts with every row that has its first key.
            for record in reader.distinct(by_new)?.iter().filter(|record| Some(&record.key) != next.as_ref()) {
                let old = by_old.binary_search_by(|old| old.key.cmp(&record.key)).ok().map(|index| &by_old[index]);
                let seen = Seen {
                    matched: old.is_some_and(|old| old.matches),
                    matches: record.matches,
                    stamp_is_recent: record.stamp().is_some_and(|stamp| since < stamp && stamp <= now),
                    old_fingerprint: old.map_or(0, |old| old.fingerprint),
                };
                if seen.matched || seen.matches {
                    let values = if reader.shape.kept.is_empty() { "" } else { &record.values.0 };
                    sorter.push(Entry {
                        key: &record.key.0,
                        fingerprint: record.fingerprint,
                        values: &seen.pack(values),
                    })?;
                }
            }
            from = next;
            if from.is_none() {
                return sorter.finish();
            }
        }
    }

    /// Returns how many entries it wrote, and how many rows it left for the sweep.
    async fn write_generation(&self, mut sorted: Sorted, old: &Shape, readable: Readable) -> Result<(u64, u64)> {
        let mut builder = self.store.next_generation(&self.generation).await?;
        let mut ids = self.store.stored_ids(&self.generation).await?;
        let (mut rows, mut differing) = (0, 0);
        while let Some((stored, row)) = lesser(ids.current(), sorted.current()) {
            let seen = row.map(|row| Seen::unpack(row.values));
            let (keep, differs) =
                decide(stored.map(|stored| stored.fingerprint), seen.as_ref().map(|(seen, _)| seen), readable);
            (rows, differing) = (rows + u64::from(keep != Keep::Nothing), differing + u64::from(differs));
            match (keep, stored, row, seen) {
                (Keep::New, _, Some(row), Some((_, values))) => builder.push(Entry { values, ..row }).await?,
                (Keep::Stale, Some(stored), ..) => {
                    let would_fit = row.is_some_and(|row| row.fingerprint == stored.fingerprint);
                    let fingerprint = if would_fit { !stored.fingerprint } else { stored.fingerprint };
                    let values = rearrange(stored.values, &old.kept, &self.layout.reader.shape.kept);
                    builder.push(Entry { key: stored.key, fingerprint, values: values.0.as_bytes() }).await?;
                }
                _ => {}
            }
            let (was_stored, was_listed) = (stored.is_some(), row.is_some());
            if was_stored {
                ids.advance();
                ids.refill().await?;
            }
            if was_listed {
                sorted.advance()?;
            }
            if let Some(key) = sorted.repeated.take() {
                return Err(self.layout.reader.duplicate(&Key(key)));
            }
        }
        builder.finish().await.map(|()| (rows, differing))
    }
}

/// Which entry a key gets, and whether the old shape sees a change in it.
fn decide(stored: Option<u64>, seen: Option<&Seen>, readable: Readable) -> (Keep, bool) {
    let Some(seen) = seen else { return (Keep::Stale, true) };
    let as_it_is = if seen.matches { Keep::New } else { Keep::Nothing };
    match stored {
        None if seen.matched && (readable.filter || seen.stamp_is_recent) => (Keep::Nothing, true),
        None => (as_it_is, false),
        Some(fingerprint) if readable.columns && fingerprint != seen.old_fingerprint => (Keep::Stale, true),
        Some(_) if !readable.columns && seen.stamp_is_recent => (Keep::Stale, true),
        Some(_) => (as_it_is, false),
    }
}

/// Values that were not kept before stay unknown.
fn rearrange(values: &[u8], old_names: &[String], new_names: &[String]) -> Values {
    let (old, mut new) = (Values(String::from_utf8_lossy(values).into_owned()), Values::default());
    let known: Vec<_> = old.list_entries(old_names).collect();
    for name in new_names {
        new.push_with(|out| out.extend(known.iter().find(|(known, _)| known == name).map(|(_, value)| *value)));
    }
    new
}

impl Seen {
    fn pack(&self, values: &str) -> Vec<u8> {
        let flags = [self.matched, self.matches, self.stamp_is_recent].map(u8::from);
        [&flags, self.old_fingerprint.to_le_bytes().as_slice(), values.as_bytes()].concat()
    }

    fn unpack(bytes: &[u8]) -> (Self, &[u8]) {
        let [matched, matches, stamp_is_recent] = [0, 1, 2].map(|index| bytes[index] == 1);
        let old_fingerprint = u64::from_le_bytes(std::array::from_fn(|index| bytes[3 + index]));
        (Self { matched, matches, stamp_is_recent, old_fingerprint }, &bytes[11..])
    }
}
