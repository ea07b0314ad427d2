//! Decides whether one or more passes over a listing have read every record, although its pages shift.
//!
//! A page is a consistent read of an interval in the API's sort order. A record can hide only in the gap between two
//! pages, when one before it is deleted or moves back between the two requests. Two pages have no gap if they share
//! an unchanged record, or if they are consecutive and a later pass shows that no record before the gap was removed.
//! The listing is complete when such links connect its start to its end.

use super::identity::ListedRecord;
use crate::{
    capture::{sorter::Sorter, spool::Spool},
    model::chunk::Entry,
};
use anyhow::Result;
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const MAX_PASSES: usize = 8;

/// The records that must not be missed.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// Those that existed before the first pass.
    ExistingRecords,
    /// Also those that changed during the first pass, which the new cursor may be later than.
    ChangedRecords,
}

/// Which records a page may share with the previous one, while the listing does not change.
#[derive(Clone, Copy, PartialEq)]
pub enum PageKind {
    /// A page number 0 that the API may not have.
    Zero,
    /// Page number 1, which such a page 0 may equal or contain.
    One,
    /// None.
    Disjoint,
    /// Its first ones, as with an inclusive cursor.
    MayOverlap,
}

#[derive(PartialEq)]
pub enum Verdict {
    Complete,
    /// Another pass may close the gaps.
    HasGaps,
    /// Another pass would not help, for this reason.
    Unverifiable(&'static str),
}

/// Memory grows with the pages. The observations of records are in a temporary file.
pub struct Coverage {
    directory: PathBuf,
    observations: Spool,
    observation_count: usize,
    pages: Vec<PageSummary>,
    passes: Vec<PassSummary>,
    previous_fingerprints: Vec<u64>,
    /// Whether every record has an id, and no page has had one id twice.
    has_unique_ids: bool,
}

/// A page with records.
struct PageSummary {
    pass: usize,
    length: usize,
    digest: u64,
    /// Whether it starts with the end of the previous page, as it does after an insert.
    overlaps_previous: bool,
}

#[derive(Default)]
struct PassSummary {
    /// Indexes into `Coverage::pages`.
    first_page: usize,
    end_page: usize,
    /// Page number 0, unless it has turned out to repeat another page.
    page_zero: Option<usize>,
    digest: u64,
    since_digest: u64,
    /// How many different records its pages have room for.
    slot_count: usize,
    /// Whether a further request showed its end, which leaves a gap after its last page.
    has_trailing_gap: bool,
    /// Whether a `PageKind::Disjoint` page shares a record with the previous one.
    has_repeated_records: bool,
}

#[derive(Clone, Copy)]
struct Observation {
    version: u64,
    fingerprint: u64,
    index: usize,
    page: usize,
}

impl Coverage {
    pub fn new(directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            observations: Spool::new(directory),
            observation_count: 0,
            pages: Vec::new(),
            passes: Vec::new(),
            previous_fingerprints: Vec::new(),
            has_unique_ids: true,
        }
    }

    pub fn pass_count(&self) -> usize {
        self.passes.len()
    }

    pub fn start_pass(&mut self) {
        let first_page = self.pages.len();
        self.passes.push(PassSummary { first_page, end_page: first_page, ..PassSummary::default() });
        self.previous_fingerprints.clear();
    }

    pub fn add_page(&mut self, records: &[ListedRecord], kind: PageKind) -> Result<()> {
        let pass_index = self.passes.len() - 1;
        let pass = &mut self.passes[pass_index];
        pass.has_trailing_gap = records.is_empty();
        if records.is_empty() {
            return Ok(());
        }
        let (mut ids, mut digest) = (HashSet::new(), 0);
        for record in records {
            let id_hash = record.id_hash.unwrap_or_default();
            let values = [id_hash, record.version, self.pages.len() as u64].map(u64::to_be_bytes);
            self.observations.push(Entry {
                key: &[],
                fingerprint: record.fingerprint,
                values: values.as_flattened(),
            })?;
            self.has_unique_ids &= record.id_hash.is_some() && ids.insert(id_hash);
            digest = chain_hash(digest, record.fingerprint ^ record.since_hash);
            pass.since_digest = chain_hash(pass.since_digest, record.since_hash);
        }
        let fingerprints: Vec<_> = records.iter().map(|record| record.fingerprint).collect();
        let previous = &self.previous_fingerprints;
        let overlap = previous.iter().position(|fingerprint| *fingerprint == fingerprints[0]);
        let overlap = overlap.map(|start| &previous[start..]).filter(|suffix| fingerprints.starts_with(suffix));
        let shared_count = HashSet::<_>::from_iter(previous).intersection(&HashSet::from_iter(&fingerprints)).count();
        pass.has_repeated_records |= kind == PageKind::Disjoint && shared_count > 0;
        // An API that counts from 1 may answer page 0 with page 1, with all records, or with the last page.
        if let Some(index) = pass.page_zero {
            let PageSummary { length, digest: page_zero_digest, .. } = &self.pages[index];
            let is_last_page = self.pages.len() > index + 1 && *page_zero_digest == digest;
            if is_last_page || (kind == PageKind::One && shared_count * 2 >= fingerprints.len()) {
                (pass.slot_count, pass.page_zero) = (pass.slot_count.saturating_sub(*length), None);
                pass.first_page += usize::from(is_last_page);
            }
        } else if kind == PageKind::Zero {
            pass.page_zero = Some(self.pages.len());
        }
        pass.slot_count += HashSet::<_>::from_iter(&fingerprints[overlap.map_or(0, <[_]>::len)..]).len();
        (pass.digest, pass.end_page) = (chain_hash(pass.digest, digest), pass.end_page + 1);
        let overlaps_previous = overlap.is_some();
        self.pages.push(PageSummary { pass: pass_index, length: records.len(), digest, overlaps_previous });
        self.observation_count += records.len();
        self.previous_fingerprints = fingerprints;
        Ok(())
    }

    /// Whether the first pass has several pages, or one that is followed by a gap and may be full.
    pub fn may_have_gaps(&self, is_partial_page: impl Fn(u64) -> bool) -> bool {
        match &self.pages[..] {
            [] => false,
            [page] => self.passes[0].has_trailing_gap && !is_partial_page(page.length as u64),
            _ => true,
        }
    }

    /// Whether the latest pass has a record twice, which takes an insert or an unstable order.
    pub fn has_repeated_records(&self) -> bool {
        self.has_unique_ids && self.passes.last().is_some_and(|pass| pass.has_repeated_records)
    }

    /// Needs at least two passes.
    pub fn evaluate(&mut self, scope: Scope) -> Result<Verdict> {
        let [start, end] = [self.pages.len(), self.pages.len() + 1];
        let mut components = Components((0..=end).collect());
        // By page: the index in its pass of the first page whose following gap no removal from this page affects.
        let mut affected_until = vec![0; self.pages.len()];
        let first_pass = usize::from(scope == Scope::ChangedRecords);
        let (mut distinct_count, mut has_common_record) = (0, false);
        self.visit_records(|coverage, observations| {
            distinct_count += observations.chunk_by(|a, b| a.fingerprint == b.fingerprint).count();
            has_common_record |= coverage.spans_passes(observations);
            coverage.note_removals(observations, &mut affected_until);
            for version in observations.chunk_by(|a, b| a.version == b.version) {
                let pages = version.iter().map(|observation| observation.page);
                let pages = pages.filter(|page| *page >= coverage.passes[first_pass].first_page);
                let pages = pages.filter(|page| *page >= coverage.passes[coverage.pages[*page].pass].first_page);
                pages.reduce(|a, b| components.join(a, b));
            }
        })?;

        let page_size = self.pages.iter().map(|page| page.length).max().unwrap_or_default();
        for pass in &self.passes[first_pass..] {
            let (mut previous, mut affected_pages) = (start, 0);
            for (index, page) in (pass.first_page..pass.end_page).enumerate() {
                if affected_pages < index.max(1) {
                    components.join(previous, page);
                }
                // The inserted record was not read, so its removal would go unnoticed.
                let is_after_insert = self.pages[page].overlaps_previous;
                affected_pages = if is_after_insert { usize::MAX } else { affected_pages.max(affected_until[page]) };
                previous = page;
            }
            let is_partial = self.pages.get(previous).is_none_or(|page| page.length < page_size);
            if !pass.has_trailing_gap || is_partial || affected_pages < pass.end_page - pass.first_page {
                components.join(previous, end);
            }
        }

        // Where the API orders ties differently for each request, one record comes twice and another not at all.
        let fills_all_slots = self.passes.iter().all(|pass| pass.slot_count <= distinct_count) || !self.has_unique_ids;
        let [.., previous, last] = &self.passes[..] else { return Ok(Verdict::HasGaps) };
        let (is_unchanged, is_connected) =
            (previous.digest == last.digest, components.find(start) == components.find(end));
        // An insert would have changed the next pass.
        let has_unstable_order = is_unchanged && self.has_repeated_records();
        Ok(if fills_all_slots && !has_unstable_order && (is_unchanged || is_connected) {
            Verdict::Complete
        } else if is_unchanged {
            Verdict::Unverifiable("its pages repeat some records and may omit others; sort by a unique field")
        } else if has_common_record || self.has_unique_ids {
            Verdict::HasGaps
        } else if previous.since_digest == last.since_digest {
            Verdict::Complete
        } else {
            Verdict::Unverifiable("no record was the same in two passes; set `id`, and `ignore` what changes by itself")
        })
    }

    /// For each record in the order of `add_page`, whether an earlier page had it. Equal records without an id may be
    /// different events, so within the first pass they count only with `drops_equal_records`.
    pub fn find_duplicates(&mut self, drops_equal_records: bool) -> Result<Vec<bool>> {
        let mut duplicate_flags = vec![false; self.observation_count];
        let drops_equal_records = drops_equal_records || self.has_unique_ids;
        if self.pages.len() < 2 || (self.passes.len() == 1 && !drops_equal_records) {
            return Ok(duplicate_flags);
        }
        let mut has_common_record = false;
        self.visit_records(|coverage, observations| {
            has_common_record |= coverage.spans_passes(observations);
            for version in observations.chunk_by(|a, b| a.version == b.version) {
                let first_page = version.iter().map(|observation| observation.page).min();
                for copies in version.chunk_by(|a, b| a.fingerprint == b.fingerprint) {
                    // A difference that keeps `since.field` and is seen only once is a field that changes by itself.
                    let is_volatile = copies.len() == 1 && Some(copies[0].page) > first_page;
                    for copy in copies {
                        let (is_repeated, is_later_pass) =
                            (copy.page > copies[0].page, coverage.pages[copy.page].pass > 0);
                        duplicate_flags[copy.index] =
                            if is_later_pass { is_repeated || is_volatile } else { is_repeated && drops_equal_records };
                    }
                }
            }
        })?;
        if !has_common_record && !self.has_unique_ids {
            // The passes cannot be matched, so only the first one counts.
            let first_pass_count = self.pages.iter().filter(|page| page.pass == 0).map(|page| page.length).sum();
            duplicate_flags[first_pass_count..].fill(true);
        }
        Ok(duplicate_flags)
    }

    /// Calls `visit` with the observations of each record, sorted by version, fingerprint and index.
    fn visit_records(&mut self, mut visit: impl FnMut(&Self, &[Observation])) -> Result<()> {
        let (mut sorter, mut entries) = (Sorter::new(&self.directory), self.observations.all()?);
        for index in 0..self.observation_count as u64 {
            let Some(Entry { fingerprint, values, .. }) = entries.current() else { break };
            let [id, version, page] = decode_numbers(values);
            let [id, version] = if self.has_unique_ids { [id, version] } else { [fingerprint; 2] };
            let key = [id, version, fingerprint, index].map(u64::to_be_bytes);
            sorter.push(Entry { key: key.as_flattened(), fingerprint: page, values: &[] })?;
            entries.advance(&mut self.observations)?;
        }
        let (mut sorted, mut observations) = (sorter.finish()?, Vec::new());
        while let Some(entry) = sorted.current() {
            let [id, version, fingerprint, index] = decode_numbers(entry.key);
            observations.push(Observation {
                version,
                fingerprint,
                index: index as usize,
                page: entry.fingerprint as usize,
            });
            sorted.advance()?;
            if sorted.current().is_none_or(|next| decode_numbers(next.key) != [id]) {
                visit(self, &observations);
                observations.clear();
            }
        }
        Ok(())
    }

    fn spans_passes(&self, observations: &[Observation]) -> bool {
        observations.iter().any(|other| self.pages[other.page].pass != self.pages[observations[0].page].pass)
    }

    /// A version that no later pass has may have been removed from before each gap up to the record's later page.
    fn note_removals(&self, observations: &[Observation], affected_until: &mut [usize]) {
        let mut earliest_index_by_pass = [usize::MAX; MAX_PASSES];
        for Observation { page, .. } in observations {
            let pass = self.pages[*page].pass;
            earliest_index_by_pass[pass] =
                earliest_index_by_pass[pass].min(page.saturating_sub(self.passes[pass].first_page));
        }
        for version in observations.chunk_by(|a, b| a.version == b.version) {
            let last_pass =
                version.iter().map(|observation| self.pages[observation.page].pass).max().unwrap_or_default();
            let later_index = earliest_index_by_pass[last_pass + 1..].iter().copied().min().unwrap_or(usize::MAX);
            for Observation { page, .. } in
                version.iter().filter(|observation| self.pages[observation.page].pass == last_pass)
            {
                affected_until[*page] = affected_until[*page].max(later_index);
            }
        }
    }
}

fn chain_hash(digest: u64, value: u64) -> u64 {
    xxh3_64_with_seed(&value.to_le_bytes(), digest)
}

fn decode_numbers<const COUNT: usize>(bytes: &[u8]) -> [u64; COUNT] {
    std::array::from_fn(|index| u64::from_be_bytes(bytes.as_chunks().0[index]))
}

/// A union-find structure: the parent of each node.
struct Components(Vec<usize>);

impl Components {
    fn find(&mut self, mut node: usize) -> usize {
        while self.0[node] != node {
            self.0[node] = self.0[self.0[node]];
            node = self.0[node];
        }
        node
    }

    /// Returns the root of the joined component.
    fn join(&mut self, a: usize, b: usize) -> usize {
        let (root, other_root) = (self.find(a), self.find(b));
        self.0[other_root] = root;
        root
    }
}
