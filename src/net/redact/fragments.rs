//! Finds any part of a secret, regardless of whitespace and ASCII letter case, in one pass over the text.

use super::{MIN_SUBSTRING_BYTES, PREFIX_BYTES, classify::is_ordinary_text};
use foldhash::fast::FixedState;
use memchr::memmem;
use std::{collections::HashSet, ops::Range};

/// The shortest part of a secret that is recognized. A window of this many bytes is compared as one `u64`.
const WINDOW_BYTES: usize = size_of::<u64>();

#[derive(Clone, Default)]
pub struct FragmentIndex {
    /// Normalized.
    secrets: Vec<Vec<u8>>,
    /// Every window of `secrets`.
    windows: HashSet<u64, FixedState>,
    /// The value and length of each secret that is shorter than a window.
    short_secrets: Vec<(u64, usize)>,
}

impl FragmentIndex {
    pub fn add(&mut self, secret: &[u8]) {
        let normalized = normalize_bytes(secret);
        let is_short = normalized.len() < WINDOW_BYTES;
        let is_ambiguous = normalized.len() < MIN_SUBSTRING_BYTES || is_short && is_ordinary_fragment(secret);
        if is_ambiguous || self.secrets.contains(&normalized) {
            return;
        }
        if is_short {
            self.short_secrets.push((normalized.iter().copied().fold(0, shift_window), normalized.len()));
        }
        self.windows.extend(normalized.array_windows().copied().map(u64::from_be_bytes));
        self.secrets.push(normalized);
    }

    pub fn extend(&mut self, other: &Self) {
        let added: Vec<_> = other.secrets.iter().filter(|secret| !self.secrets.contains(secret)).cloned().collect();
        self.secrets.extend(added);
        self.windows.extend(&other.windows);
        self.short_secrets.extend(&other.short_secrets);
    }

    pub fn find_matches(&self, text: &[u8]) -> Vec<Range<usize>> {
        // `offsets` is a ring buffer of where the bytes of `window` are in `text`.
        let (mut ranges, mut window, mut offsets) = (Vec::<Range<usize>>::new(), 0, [0; WINDOW_BYTES]);
        let bytes = text.iter().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace());
        for (index, (offset, byte)) in bytes.enumerate() {
            window = shift_window(window, byte.to_ascii_lowercase());
            offsets[index % WINDOW_BYTES] = offset;
            let Some(length) = self.match_window(window).filter(|length| *length <= index + 1) else { continue };
            let start = offsets[(index + 1 - length) % WINDOW_BYTES];
            match ranges.last_mut() {
                Some(last) if start < last.end => *last = start.min(last.start)..offset + 1,
                _ => ranges.push(start..offset + 1),
            }
        }
        ranges.retain(|range| self.is_revealing(&text[range.clone()]));
        ranges
    }

    /// How many of the last bytes of `window` belong to a secret.
    fn match_window(&self, window: u64) -> Option<usize> {
        if self.windows.contains(&window) {
            return Some(WINDOW_BYTES);
        }
        let is_suffix = |(value, length): &&(u64, usize)| window & ((1 << (8 * length)) - 1) == *value;
        self.short_secrets.iter().find(is_suffix).map(|(_, length)| *length)
    }

    /// A secret may contain a word that a reply has by coincidence, such as `production`.
    fn is_revealing(&self, fragment: &[u8]) -> bool {
        let normalized = normalize_bytes(fragment);
        normalized.len() >= PREFIX_BYTES
            || !is_ordinary_fragment(fragment)
            || self.secrets.iter().any(|secret| memmem::find(&normalized, secret).is_some())
    }
}

fn shift_window(window: u64, byte: u8) -> u64 {
    (window << 8) | u64::from(byte)
}

fn normalize_bytes(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).map(u8::to_ascii_lowercase).collect()
}

fn is_ordinary_fragment(fragment: &[u8]) -> bool {
    is_ordinary_text(&String::from_utf8_lossy(fragment).replace(['\r', '\n'], ""))
}
