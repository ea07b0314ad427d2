//! Classifies a response that is not a page, by its status and text.

use super::envelope::contains_any_phrase;

/// Parts of the errors for a page after the last. All phrases here are as `normalize_name` returns them.
const PAST_END_PHRASES: [&str; 17] = [
    "beyondthe",
    "invalidpage",
    "lastpage",
    "nomore",
    "nodata",
    "norecord",
    "noresult",
    "nosuchpage",
    "numberofpages",
    "outofbounds",
    "outofrange",
    "pagedoesnotexist",
    "pagenotfound",
    "pageoverflow",
    "pastthe",
    "pastend",
    "totalpages",
];
/// Parts of the errors that are about something else, such as a cap on how deep an API pages.
const OTHER_ERROR_PHRASES: [&str; 6] = ["deep", "expired", "maximum", "pagesize", "token", "window"];
/// Parts of the errors for a page number below the first.
const BEFORE_START_PHRASES: [&str; 4] = ["badpage", "invalidpage", "negative", "pagemust"];
const TRANSIENT_PHRASES: [&str; 7] =
    ["busy", "maintenance", "temporar", "timedout", "timeout", "tryagain", "unavailable"];

/// A response that is not a page. It must not pass for an empty one, or all records would be deleted.
pub struct Rejection {
    /// `None` for a 2xx.
    pub status: Option<u16>,
    /// The API's own error text, if any.
    pub detail: String,
    pub message: String,
}

impl Rejection {
    pub fn names_end(&self) -> bool {
        contains_any_phrase(&self.detail, &PAST_END_PHRASES)
    }

    /// Whether it says that the page does not exist. HTML may come from a proxy that has no route to the API.
    pub fn marks_end(&self) -> bool {
        let has_end_text = self.names_end() && !contains_any_phrase(&self.detail, &OTHER_ERROR_PHRASES);
        (matches!(self.status, Some(404 | 416)) || has_end_text) && !self.detail.trim_start().starts_with('<')
    }

    /// For page 0: whether it fails to show that the API counts from 1.
    pub fn may_be_transient(&self) -> bool {
        let rejects_number = matches!(self.status, None | Some(400 | 404 | 410 | 416 | 422))
            || contains_any_phrase(&self.detail, &BEFORE_START_PHRASES);
        !rejects_number || contains_any_phrase(&self.detail, &TRANSIENT_PHRASES)
    }
}
