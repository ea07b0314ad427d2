//! Page numbers and offsets: finds the number at which an API starts, and tells its end from an error.

use super::{
    hints::{Hints, Total},
    identity::ListedRecord,
    paging::{LATER_PAGE_REPEATS, MAX_EMPTY_PAGES, SECOND_PAGE_REPEATS, Turn, cut},
    rejection::Rejection,
    response::PageResponse,
};
use crate::{
    config::{Paging, Step},
    model::PagingProfile,
};
use anyhow::{Result, bail};
use std::collections::HashSet;

pub const START_HINT: &str = "if the API counts from 1, set `paging.start = 1`";

/// What the pages so far say about the next one.
#[derive(Clone, Copy, PartialEq)]
enum Expectation {
    Records,
    Unknown,
    /// The previous page was partial, or said that it is the last.
    End,
    /// A reliable total has been reached.
    TotalReached,
}

pub struct Counter {
    /// The page number or offset to request.
    pub number: u64,
    pub profile: PagingProfile,
    is_offset: bool,
    start: Option<u64>,
    end_status: Option<u16>,
    requested_page_size: Option<u64>,
    /// Whether offset 0 without records is a reason to try offset 1.
    is_complete_listing: bool,
    /// Pages with records so far, and the records on them.
    page_count: u64,
    record_count: u64,
    /// The ids on the first and on the latest page with records.
    first_ids: Vec<u64>,
    previous_ids: Vec<u64>,
    /// Whether a page has shared a record with the previous one, so that `record_count` may be too high.
    has_overlap: bool,
    /// Whether page 0 has had records that page 1 has not.
    counts_page_zero: bool,
    first_record_total: Option<Total>,
    repeat_count: u32,
    empty_count: u32,
    expectation: Expectation,
    /// The result of the previous response, which stands unless this page has records.
    pending_end: Option<Turn>,
    /// The error that `pending_end` rests on, if any.
    pending_error: Option<String>,
    /// The response for page or offset 0, if it was an error.
    probe_error: Option<Rejection>,
}

impl Counter {
    /// `None` unless `paging` is by page or offset.
    pub fn new(
        paging: &Paging,
        profile: PagingProfile,
        requested_page_size: Option<u64>,
        is_complete_listing: bool,
    ) -> Option<Self> {
        let (Step::Page { start } | Step::Offset { start }) = paging.step else { return None };
        Some(Self {
            number: start.unwrap_or(0),
            profile,
            is_offset: matches!(paging.step, Step::Offset { .. }),
            start,
            end_status: paging.end_status,
            requested_page_size,
            is_complete_listing,
            page_count: 0,
            record_count: 0,
            first_ids: Vec::new(),
            previous_ids: Vec::new(),
            has_overlap: false,
            counts_page_zero: false,
            first_record_total: None,
            repeat_count: 0,
            empty_count: 0,
            expectation: Expectation::Unknown,
            pending_end: None,
            pending_error: None,
            probe_error: None,
        })
    }

    /// Whether the request is for a page or offset 0 that the API may not have.
    pub fn is_probing(&self) -> bool {
        self.number == 0 && !self.profile.is_zero_based
    }

    /// Whether the request is for a page 0 that the config does not name.
    pub fn is_probing_page_zero(&self) -> bool {
        self.is_probing() && !self.is_offset && self.start.is_none()
    }

    pub fn expects_records(&self) -> bool {
        self.expectation == Expectation::Records
    }

    pub fn expects_end(&self) -> bool {
        matches!(self.expectation, Expectation::End | Expectation::TotalReached)
    }

    /// Whether more than the requested page size, which the API may cap, shows that the previous page was the last.
    fn has_evidence_of_end(&self) -> bool {
        self.expectation == Expectation::TotalReached || (self.expects_end() && self.profile.page_size.is_some())
    }

    /// Whether the API has clamped or wrapped the number, even if a field that changes by itself differs.
    pub fn repeats_earlier_page(&self, records: &[ListedRecord]) -> bool {
        let ids: Vec<_> = records.iter().filter_map(|record| record.id_hash).collect();
        (self.follows_page_zero() || self.expectation == Expectation::TotalReached)
            && !ids.is_empty()
            && (ids == self.previous_ids || ids == self.first_ids)
            && HashSet::<_>::from_iter(&ids).len() == ids.len()
    }

    /// Makes the last `turn` incomplete if page 0 may have failed transiently, unless a total covers what was listed.
    pub fn check_page_zero(&self, turn: Turn) -> Turn {
        let probe_error = self.probe_error.as_ref().filter(|error| error.may_be_transient());
        match (probe_error, turn) {
            (Some(error), Turn::End | Turn::Truncated(_)) if self.expectation != Expectation::TotalReached => {
                cut(&format!("page 0 has failed and may have records; {START_HINT}. {}", error.message))
            }
            (_, turn) => turn,
        }
    }

    fn follows_page_zero(&self) -> bool {
        !self.is_offset && self.number == 1 && self.page_count == 1
    }

    /// `more` is the value of `paging.more`.
    pub fn accept_page(
        &mut self,
        response: &PageResponse,
        records: &[ListedRecord],
        is_repeat: bool,
        more: Option<bool>,
    ) -> Turn {
        let (hints, length) = (&response.hints, records.len() as u64);
        if length == 0 {
            return self.accept_empty_page(response, more);
        } else if self.pending_end.is_some() && !is_repeat {
            return cut(&format!("the page after record {} gave no list, but a later page did", self.record_count));
        } else if self.is_offset && self.number == 1 && self.page_count == 0 && self.start != Some(1) {
            return cut(&format!("offset 0 gave no records, but offset 1 did; {START_HINT}"));
        } else if is_repeat && !self.follows_page_zero() {
            return self.accept_repeated_page(length, more);
        }
        self.count_page(records, is_repeat);
        if self.page_count == 1 {
            (self.first_record_total, self.first_ids) = (hints.record_total, self.previous_ids.clone());
        }
        self.expectation = self.predict_next_page(response, length, more);
        // Page 0 of an API that counts from 1 may be any page, so a guessed start makes the counts less certain.
        let is_guessed_zero = self.counts_page_zero && self.start.is_none();
        // A total may be stale, capped, rounded down or the count of this page, so a full page is never the last.
        let is_partial =
            self.profile.is_partial_page(length) || (self.is_partial_page(length) && hints.page_total.is_some());
        let is_last = more == Some(false) || (self.expectation == Expectation::TotalReached && is_partial);
        if is_last && !(is_guessed_zero && self.number == 0) {
            return self.check_total(hints, false);
        }
        self.advance(length)
    }

    fn count_page(&mut self, records: &[ListedRecord], is_repeat: bool) {
        let ids: Vec<_> = records.iter().map(ListedRecord::get_identity).collect();
        let previous_ids = HashSet::<_>::from_iter(&self.previous_ids);
        let overlaps = ids.iter().any(|id| previous_ids.contains(id));
        if self.follows_page_zero() && (is_repeat || (overlaps && !self.profile.is_zero_based)) {
            // The API clamps page 0 to page 1. If an insert caused the overlap instead, the counts are only too low.
            (self.page_count, self.record_count, self.counts_page_zero) = (0, 0, false);
        } else if self.page_count > 0 {
            self.confirm_page_zero();
            self.has_overlap |= overlaps;
            self.learn_page_size(ids.len() as u64);
        } else if self.number == 0 {
            self.counts_page_zero = !self.is_offset;
            self.profile.is_zero_based |= self.is_offset;
        }
        self.page_count += 1;
        self.record_count += ids.len() as u64;
        (self.previous_ids, self.repeat_count, self.empty_count) = (ids, 0, 0);
    }

    /// The page after page 0 has turned out not to repeat it.
    fn confirm_page_zero(&mut self) {
        self.profile.is_zero_based |= self.counts_page_zero;
    }

    /// A page with `length` records follows the previous one, which therefore was not the last.
    fn learn_page_size(&mut self, length: u64) {
        let previous_length = self.previous_ids.len() as u64;
        // A last page that an insert has extended is followed by a partial page too.
        if self.profile.is_partial_page(previous_length) && !self.profile.is_partial_page(length) {
            self.profile.has_irregular_pages |= !self.follows_page_zero();
        }
        if previous_length == length {
            self.profile.page_size = Some(length);
        } else if previous_length > length {
            self.profile.page_size = self.profile.page_size.max(Some(previous_length));
        }
    }

    fn is_partial_page(&self, length: u64) -> bool {
        match self.profile.page_size {
            Some(_) => self.profile.is_partial_page(length),
            None => self.page_count == 1 && self.requested_page_size.is_some_and(|page_size| length < page_size),
        }
    }

    fn predict_next_page(&self, response: &PageResponse, length: u64, more: Option<bool>) -> Expectation {
        let (hints, is_partial) = (&response.hints, self.is_partial_page(length));
        let page_position = self.number + u64::from(self.counts_page_zero);
        let totals = [
            hints.page_total.map(|total| (total, if self.is_offset { self.page_count } else { page_position })),
            hints.record_total.filter(|_| self.start <= Some(1)).map(|total| (total, self.record_count)),
        ];
        let totals = totals.into_iter().flatten();
        // An unreliable total that equals the length may be just the count of this page, if there are others.
        let totals =
            totals.filter(|(total, _)| total.is_reliable || total.value != length || self.profile.page_size.is_none());
        // A total that exact counts have exceeded is wrong.
        let are_counts_exact = !self.counts_page_zero && !self.has_overlap;
        let totals: Vec<_> = totals.filter(|(total, position)| !are_counts_exact || *position <= total.value).collect();
        let is_below_total = totals.iter().any(|(total, position)| *position < total.value);
        match more.or(hints.more) {
            Some(true) => Expectation::Records,
            _ if !is_below_total
                && totals.iter().any(|(total, position)| total.is_reliable && *position == total.value) =>
            {
                Expectation::TotalReached
            }
            Some(false) => Expectation::End,
            None if !is_below_total && !totals.is_empty() => Expectation::End,
            None if response.has_next_pointer() => Expectation::Records,
            None if is_below_total && is_partial => Expectation::Unknown,
            None if is_below_total => Expectation::Records,
            None if is_partial => Expectation::End,
            None => Expectation::Unknown,
        }
    }

    /// Some APIs answer every page after the last with the last. Inserts can also shift a listing by a whole page.
    fn accept_repeated_page(&mut self, length: u64, more: Option<bool>) -> Turn {
        self.repeat_count += 1;
        self.has_overlap = true;
        let is_partial = self.profile.is_partial_page(length) && !self.expects_records();
        if is_partial || self.expectation == Expectation::TotalReached {
            Turn::End
        } else if self.repeat_count == 1 && more != Some(false) {
            self.advance(length)
        } else if self.page_count == 1 {
            cut(SECOND_PAGE_REPEATS)
        } else if self.expects_records() && more != Some(false) {
            cut(LATER_PAGE_REPEATS)
        } else {
            Turn::End
        }
    }

    fn accept_empty_page(&mut self, response: &PageResponse, more: Option<bool>) -> Turn {
        if self.is_probing() && (!self.is_offset || (self.is_complete_listing && self.start.is_none())) {
            // Unless the API counts from 1, its listing is empty.
            self.expectation =
                if self.is_offset || self.start.is_some() { Expectation::End } else { Expectation::Unknown };
            return self.advance(1);
        }
        self.confirm_page_zero();
        self.empty_count += 1;
        let hints = &response.hints;
        let leads_on = response.has_next_pointer() && !self.has_evidence_of_end();
        let is_before_last = hints.page_total.is_some_and(|total| total.is_reliable && self.number + 1 < total.value);
        if let Some(error) = self.pending_error.take().filter(|_| !response.has_no_list()) {
            cut(&format!("the page after record {} has failed, and a later page has not. {error}", self.record_count))
        } else if let Some(turn) = self.pending_end.take() {
            turn
        } else if more == Some(true) && self.is_offset {
            cut("a page says that there are more, but leads nowhere; check `paging`")
        } else if more == Some(true) {
            self.advance(0)
        } else if more.is_none() && !self.is_offset && (hints.more.unwrap_or(leads_on) || is_before_last) {
            if self.empty_count < MAX_EMPTY_PAGES { self.advance(0) } else { self.check_total(hints, true) }
        } else if response.has_no_list() && self.page_count > 0 && !self.has_evidence_of_end() {
            let turn = self.check_total(hints, true);
            self.end_unless_next_page_has_records(turn)
        } else {
            self.check_total(hints, true)
        }
    }

    pub fn accept_rejection(&mut self, rejection: Rejection) -> Result<Turn> {
        let (status, message) = (rejection.status, rejection.message.clone());
        let is_unrelated_to_number = status == Some(401) || (self.is_offset && matches!(status, Some(403 | 501..)));
        if self.is_probing() && self.start.is_none() && !is_unrelated_to_number {
            self.probe_error = Some(rejection);
            return Ok(self.advance(1));
        } else if self.is_probing() && self.start.is_some() {
            bail!("{message} (`paging.start` is 0; if the API counts from 1, set it to 1)");
        }
        let is_declared_end = status.is_some() && status == self.end_status;
        let may_be_end = match status {
            _ if is_declared_end => true,
            Some(400 | 404 | 410 | 416 | 422) => true,
            _ if self.expectation == Expectation::TotalReached => true,
            Some(_) => false,
            None => rejection.names_end() || (rejection.detail.is_empty() && self.expects_end()),
        };
        let is_first_page = self.page_count == 0 && !self.expects_end();
        if is_first_page
            && self.is_offset
            && let Some(probe_error) = self.probe_error.take()
        {
            bail!(probe_error.message);
        } else if self.expects_records() && self.start == Some(1) {
            bail!("{message} (if the API counts from 0, set `paging.start = 0`)");
        } else if is_first_page || !may_be_end || self.expects_records() {
            bail!(message);
        }
        self.confirm_page_zero();
        Ok(if let Some(turn) = self.pending_end.take() {
            turn
        } else if self.has_evidence_of_end() || self.page_count == 0 {
            Turn::End
        } else if self.expects_end() || is_declared_end || rejection.marks_end() {
            self.pending_error = Some(message);
            self.end_unless_next_page_has_records(Turn::End)
        } else {
            let fix = status.map_or("`paging.more`".to_owned(), |status| format!("`paging.end_status = {status}`"));
            let cause = format!("the page after record {} may be past the end, or have failed", self.record_count);
            Turn::CutShort(format!("{cause}. If the API always ends this way, set {fix}. {message}"))
        })
    }

    fn end_unless_next_page_has_records(&mut self, turn: Turn) -> Turn {
        self.pending_end = Some(turn);
        self.advance(self.previous_ids.len() as u64)
    }

    /// Ends the listing, as incomplete if the API's totals show that pages are missing.
    fn check_total(&self, hints: &Hints, is_empty_page: bool) -> Turn {
        let total = hints.record_total.filter(|total| self.first_record_total.is_none_or(|first| first == *total));
        let total = total.filter(|_| self.start <= Some(1) && !self.has_overlap);
        let missing_count = total.map_or(0, |total| total.value.saturating_sub(self.record_count));
        let last_length = self.previous_ids.len() as u64;
        let page_size = self.profile.page_size.unwrap_or(last_length);
        let is_first_page_missing = match self.is_offset {
            true => missing_count == 1,
            false if self.page_count <= 1 => missing_count > 0 && missing_count >= page_size,
            false => missing_count == page_size,
        };
        let is_last_page_empty = is_empty_page
            && !self.is_offset
            && self.page_count > 0
            && hints.page_total.is_some_and(|total| total.is_reliable && total.value == self.number);
        let ends_at_full_page = self.page_count > 1 && last_length == page_size && !self.profile.has_irregular_pages;
        if (self.start == Some(1) || self.probe_error.is_some()) && (is_first_page_missing || is_last_page_empty) {
            cut("the API reports more records than were listed; if it counts from 0, set `paging.start = 0`")
        } else if missing_count > 0 && ends_at_full_page && is_empty_page {
            Turn::Truncated(format!(
                "the API reports {missing_count} more records than its pages have; narrow the request"
            ))
        } else {
            Turn::End
        }
    }

    /// `length` is the record count of the current page: the API may give fewer than it was asked for.
    fn advance(&mut self, length: u64) -> Turn {
        self.number += if self.is_offset { length } else { 1 };
        Turn::Next
    }
}
