//! Sorts any number of entries by key in a fixed amount of memory. The database's order cannot be used: it
//! depends on collations.

use super::spool::{Run, Spool};
use crate::model::chunk::Entry;
use anyhow::Result;
use std::{
    cmp::Ordering,
    collections::{BinaryHeap, binary_heap::PeekMut},
    ops::Range,
    path::Path,
};

const MEMORY: usize = 4 * 1024 * 1024;

pub struct Sorter {
    bytes: Vec<u8>,
    held: Vec<Held>,
    spool: Spool,
    runs: Vec<Range<u64>>,
    last_key: Vec<u8>,
}

/// An entry whose key and values are in `bytes`.
struct Held {
    /// The start of the key, which settles most comparisons.
    prefix: u64,
    fingerprint: u64,
    key_at: u32,
    values_at: u32,
    end: u32,
}

/// The entries in order. Each key comes once, with the entry that was pushed last.
pub struct Sorted {
    spool: Spool,
    runs: BinaryHeap<ByKey>,
    previous: Vec<u8>,
    /// The first key that came more than once.
    pub repeated: Option<Vec<u8>>,
}

/// A run and its index among the runs.
struct ByKey(Box<Run>, usize);

impl Sorter {
    pub fn new(folder: &Path) -> Self {
        Self { bytes: Vec::new(), held: Vec::new(), spool: Spool::new(folder), runs: Vec::new(), last_key: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        let prefix = u64::from_be_bytes(std::array::from_fn(|index| entry.key.get(index).copied().unwrap_or(0)));
        let key_at = self.bytes.len() as u32;
        self.bytes.extend_from_slice(entry.key);
        let values_at = self.bytes.len() as u32;
        self.bytes.extend_from_slice(entry.values);
        self.held.push(Held {
            prefix,
            fingerprint: entry.fingerprint,
            key_at,
            values_at,
            end: self.bytes.len() as u32,
        });
        if self.bytes.len() + size_of_val(self.held.as_slice()) >= MEMORY { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Sorted> {
        self.spill()?;
        let runs = self.runs.into_iter().enumerate();
        let runs = runs.map(|(index, run)| Ok(ByKey(Box::new(self.spool.run(run)?), index))).collect::<Result<_>>()?;
        Ok(Sorted { spool: self.spool, runs, previous: Vec::new(), repeated: None })
    }

    fn spill(&mut self) -> Result<()> {
        let bytes = &self.bytes;
        let key = |held: &Held| &bytes[held.key_at as usize..held.values_at as usize];
        self.held
            .sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix).then_with(|| key(a).cmp(key(b)).then(b.end.cmp(&a.end))));
        let (Some(first), Some(last)) = (self.held.first(), self.held.last()) else { return Ok(()) };
        let start = self.spool.mark()?;
        for held in &self.held {
            let values = &bytes[held.values_at as usize..held.end as usize];
            self.spool.push(Entry { key: key(held), fingerprint: held.fingerprint, values })?;
        }
        let end = self.spool.mark()?;
        // Rows mostly arrive in order, and then make one long run.
        match self.runs.last_mut() {
            Some(run) if self.last_key.as_slice() < key(first) => run.end = end,
            _ => self.runs.push(start..end),
        }
        self.last_key = key(last).to_vec();
        self.held.clear();
        self.bytes.clear();
        Ok(())
    }
}

impl Sorted {
    #[inline]
    pub fn current(&self) -> Option<Entry<'_>> {
        self.runs.peek()?.0.current()
    }

    #[inline]
    pub fn advance(&mut self) -> Result<()> {
        self.previous.clear();
        self.previous.extend_from_slice(self.runs.peek().and_then(ByKey::key).unwrap_or_default());
        loop {
            if let Some(mut first) = self.runs.peek_mut() {
                first.0.advance(&mut self.spool)?;
                if first.key().is_none() {
                    PeekMut::pop(first);
                }
            }
            if self.current().is_none_or(|entry| entry.key != self.previous) {
                return Ok(());
            }
            self.repeated.get_or_insert_with(|| self.previous.clone());
        }
    }
}

impl ByKey {
    #[inline]
    fn key(&self) -> Option<&[u8]> {
        self.0.current().map(|entry| entry.key)
    }
}

/// Reversed, since the heap yields its greatest.
impl Ord for ByKey {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.key().cmp(&self.key()).then(self.1.cmp(&other.1))
    }
}

impl PartialOrd for ByKey {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByKey {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for ByKey {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_entry_for_a_key_is_returned() {
        let mut sorter = Sorter::new(&std::env::temp_dir());
        for number in 0..20_000_u64 {
            sorter.push(Entry { key: &[(number % 100) as u8], fingerprint: number, values: &[1; 1_000] }).unwrap();
        }
        let mut sorted = sorter.finish().unwrap();
        for expected in 19_900..20_000 {
            assert_eq!(sorted.current().map(|entry| entry.fingerprint), Some(expected));
            sorted.advance().unwrap();
        }
    }

    #[test]
    fn more_than_fits_in_memory_comes_back_sorted_and_once() {
        let mut numbers: Vec<u64> = (0..20_000).chain([777]).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut numbers);
        let mut sorter = Sorter::new(&std::env::temp_dir());
        for number in numbers {
            sorter.push(Entry { key: &number.to_be_bytes(), fingerprint: number, values: &[1; 1_000] }).unwrap();
        }
        assert!(sorter.runs.len() > 2);
        let mut sorted = sorter.finish().unwrap();
        for number in 0..20_000 {
            assert_eq!(sorted.current().map(|entry| entry.fingerprint), Some(number));
            sorted.advance().unwrap();
        }
        assert_eq!(sorted.current(), None);
        assert_eq!(sorted.repeated, Some(777_u64.to_be_bytes().into()));
    }
}
