//! Reads all the pages of one request, in as many passes as it takes to miss no record.

use super::{
    api::Api,
    counter::{Counter, START_HINT},
    coverage::{Coverage, MAX_PASSES, PageKind, Scope, Verdict},
    identity::ListedRecord,
    page_reader::PageReader,
    paging::{Pager, Turn},
    response::PageResponse,
    since::Tracker,
};
use crate::{
    config::{Ask, Step},
    model::Time,
};
use anyhow::Result;
use chrono::Utc;
use std::{ops::ControlFlow, path::Path, time::Instant};

/// Takes the records of a page, and whether that belongs to the first pass.
pub trait PageConsumer: FnMut(&[ListedRecord], bool) -> Result<()> {}

impl<F: FnMut(&[ListedRecord], bool) -> Result<()>> PageConsumer for F {}

pub struct Listing {
    /// Of the first pass, as are `cursor` and `newest_stamp`.
    pub records: u64,
    /// Why records may be missing.
    pub cut_short: Option<String>,
    /// Whether that is only because its pages kept shifting.
    pub has_gaps: bool,
    /// Whether the API serves only the start of it.
    pub is_truncated: bool,
    /// Where the next one may start, as JSON.
    pub cursor: Option<String>,
    pub newest_stamp: Option<Time>,
    /// Whether a change during the first pass can have hidden a record.
    pub may_have_shifted: bool,
    pub coverage: Coverage,
    /// The cursor that it was requested from.
    from: Option<String>,
    /// Whether its end rests on a total or on a later request, which may fail in a way that looks like the end.
    has_inferred_end: bool,
}

#[derive(Clone, Copy)]
struct PageContext {
    /// The time of the pass's first request, by the API's clock.
    started_at: Time,
    kind: PageKind,
}

/// The result of one pass.
struct Pass {
    cut_short: Option<String>,
    is_truncated: bool,
    request_count: u64,
}

impl Listing {
    pub fn needs_delete_confirmation(&self) -> bool {
        self.has_inferred_end && self.coverage.pass_count() == 1
    }
}

impl Api {
    /// Makes the first pass. Without `cursor` it has all records. `directory` is for temporary files.
    pub async fn list(
        &mut self,
        cursor: Option<&str>,
        directory: &Path,
        consume: &mut impl PageConsumer,
    ) -> Result<Listing> {
        let pull = self.pull.clone();
        let (mut coverage, mut tracker, mut record_count) = (Coverage::new(directory), None, 0);
        coverage.start_pass();
        let pass = self.read_pass(cursor, true, |records, PageContext { started_at, kind }| {
            let tracker = tracker.get_or_insert_with(|| Tracker::new(pull.since.as_ref(), cursor, started_at));
            tracker.note(&records.iter().map(|record| record.json).collect::<Vec<_>>())?;
            record_count += records.len() as u64;
            coverage.add_page(records, kind).and_then(|()| consume(records, true)).map(ControlFlow::Continue)
        });
        let Pass { cut_short, is_truncated, request_count } = pass.await?;
        tracing::debug!(pull = pull.name(), requests = request_count, records = record_count, "listed");
        let (new_cursor, newest_stamp) = tracker.map(|tracker| tracker.finish(is_truncated)).unwrap_or_default();
        let new_cursor = new_cursor.filter(|_| cut_short.is_none() || is_truncated);
        // SuiteQL pages start after the last id, so they do not shift. Any other token may encode an offset.
        let can_shift = (cut_short.is_none() || new_cursor.is_some()) && !matches!(pull.ask, Ask::SuiteQl(_));
        Ok(Listing {
            records: record_count,
            has_gaps: false,
            is_truncated,
            cursor: new_cursor,
            newest_stamp,
            may_have_shifted: can_shift && coverage.may_have_gaps(|length| self.profile.is_partial_page(length)),
            cut_short,
            coverage,
            from: cursor.map(str::to_owned),
            has_inferred_end: can_shift
                && (request_count > 1 || matches!(pull.paging.step, Step::Page { .. } | Step::Offset { .. })),
        })
    }

    /// Makes further passes until no record in `scope` can be missing, or else marks `listing` as cut short.
    pub async fn verify_listing(
        &mut self,
        listing: &mut Listing,
        scope: Scope,
        consume: &mut impl PageConsumer,
    ) -> Result<()> {
        let coverage = &mut listing.coverage;
        let (failure, has_gaps) = loop {
            coverage.start_pass();
            let pass = self.read_pass(listing.from.as_deref(), false, |records, PageContext { kind, .. }| {
                coverage.add_page(records, kind).and_then(|()| consume(records, false)).map(ControlFlow::Continue)
            });
            let pass = pass.await?;
            if let Some(reason) = pass.cut_short.filter(|_| !(pass.is_truncated && listing.is_truncated)) {
                break (Some(reason), false);
            }
            match coverage.evaluate(scope)? {
                Verdict::Complete => break (None, false),
                Verdict::HasGaps if coverage.pass_count() < MAX_PASSES => {}
                Verdict::HasGaps => {
                    let reason = format!("its pages shifted in each of {MAX_PASSES} passes; ask for larger pages");
                    break (Some(reason), true);
                }
                Verdict::Unverifiable(reason) => break (Some(reason.to_owned()), true),
            }
        };
        tracing::debug!(pull = self.pull.name(), passes = coverage.pass_count(), "verified the listing");
        if failure.is_some() {
            (listing.cut_short, listing.has_gaps, listing.cursor) = (failure, has_gaps, None);
        }
        Ok(())
    }

    /// How many records the first page has, if they are as the config expects.
    pub async fn sample(&mut self) -> Result<usize> {
        let (pull, mut record_count) = (self.pull.clone(), 0);
        let pass = self.read_pass(None, true, |records, PageContext { started_at, .. }| {
            let records: Vec<_> = records.iter().map(|record| record.json).collect();
            Tracker::new(pull.since.as_ref(), None, started_at).note(&records)?;
            record_count = records.len();
            Ok(if records.is_empty() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        });
        pass.await.map(|_| record_count)
    }

    /// Calls `visit` with the records of each page. A request that finds no page gives no records.
    async fn read_pass(
        &mut self,
        cursor: Option<&str>,
        is_first_pass: bool,
        mut visit: impl FnMut(&[ListedRecord], PageContext) -> Result<ControlFlow<()>>,
    ) -> Result<Pass> {
        let pull = self.pull.clone();
        let since = pull.since.as_ref().and_then(|since| since.asking_from(cursor));
        let page_size = self.get_requested_page_size();
        let counter = Counter::new(&pull.paging, self.profile.clone(), page_size, cursor.is_none());
        let pager = Pager::new(&pull.paging, counter, self.profile.clone(), page_size);
        let mut reader = PageReader::new(&pull, pager, cursor.is_some());
        let (mut request_count, mut started_at) = (0, None);
        let (cut_short, is_truncated) = loop {
            let (pager, requested_at) = (&reader.pager, Instant::now());
            let (request, page_number) = (self.request(&pager.page, since.as_deref())?, pager.get_page_number());
            // A transient failure of page 0 makes the listing incomplete, so it is retried like a later page.
            let is_probe = pager.get_counter().is_some_and(Counter::is_probing_page_zero);
            let is_first_page = is_first_pass && pager.count == 0 && !is_probe;
            let add_page_number = |error: anyhow::Error| match (is_first_page, is_probe) {
                (true, _) => error,
                (_, true) => error.context(format!("page 0 ({START_HINT})")),
                _ => error.context(format!("page {page_number}")),
            };
            let fetched = self.fetch(&request, is_first_pass && request_count == 0, !is_first_page).await;
            let fetched = fetched.map_err(add_page_number)?;
            request_count += 1;
            let started_at =
                *started_at.get_or_insert_with(|| fetched.date().unwrap_or_else(Utc::now) - requested_at.elapsed());
            let kind = match (&pull.paging.step, page_number) {
                (Step::Page { .. }, 0) => PageKind::Zero,
                (Step::Page { .. }, 1) if !self.profile.is_zero_based => PageKind::One,
                // An API whose offsets count from 1 may clamp offset 0, so that the second page overlaps the first.
                (Step::Page { .. }, _) | (Step::Offset { .. }, 3..) => PageKind::Disjoint,
                _ => PageKind::MayOverlap,
            };
            let context = PageContext { started_at, kind };
            let response = PageResponse::parse(&request.url, &fetched, &pull.records);
            match reader.read_page(response, |records| visit(records, context)).map_err(add_page_number)? {
                Turn::Next => {}
                Turn::End => break (None, false),
                Turn::CutShort(reason) => break (Some(reason), false),
                Turn::Truncated(reason) => break (Some(reason), true),
            }
        };
        self.profile = reader.pager.into_profile();
        Ok(Pass { cut_short, is_truncated, request_count })
    }
}
