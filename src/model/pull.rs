//! What a pull remembers beyond what a query run does.

use super::Time;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PullProgress {
    pub phase: Phase,
    /// A digest of the request that gave the last complete listing.
    pub definition: Option<String>,
    /// The names of the fields in that listing.
    pub fields: BTreeSet<String>,
    /// The fields that the stored fingerprints leave out.
    pub ignored: Vec<String>,
    /// The greatest value of `since.field` so far, as JSON.
    pub cursor: Option<String>,
    /// Without `id`: the fingerprints of the records that the next listing may repeat.
    pub at_cursor: BTreeSet<u64>,
    /// The API has asked to be left alone until then.
    pub not_before: Option<Time>,
    /// Why the last listing stopped short of its end.
    pub cut_short: Option<String>,
    /// The member names of the `since.field` that `cursor` was read from.
    #[serde(default)]
    pub cursor_field: Option<Vec<String>>,
    #[serde(default)]
    pub paging: PagingProfile,
}

/// What earlier listings have shown about an API's pages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PagingProfile {
    /// A digest of the request that it applies to.
    pub definition: String,
    /// Whether page or offset 0 has had records of its own.
    pub is_zero_based: bool,
    /// The record count of the largest page that was not the last.
    pub page_size: Option<u64>,
    /// Whether a page that was not the last has had fewer records than `page_size`.
    pub has_irregular_pages: bool,
}

impl PagingProfile {
    /// Whether a page with `record_count` records can only be the last.
    pub fn is_partial_page(&self, record_count: u64) -> bool {
        !self.has_irregular_pages && self.page_size.is_some_and(|page_size| record_count < page_size)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// No run has ended yet.
    #[default]
    New,
    /// No run has ended since `reset`.
    Reset,
    Running,
}

impl PullProgress {
    pub fn warning(&self) -> Option<String> {
        let effect = "it concludes no deletes and its cursor passes no unlisted record";
        self.cut_short.as_ref().map(|reason| format!("the listing ended early, so {effect}: {reason}"))
    }
}
