//! Decides what each response of one pass stands for: records, an empty page or a failure.

use super::{
    counter::Counter,
    envelope,
    identity::ListedRecord,
    paging::{Pager, Turn},
    rejection::Rejection,
    response::PageResponse,
    suiteql,
};
use crate::config::{Ask, Pull};
use anyhow::Result;
use std::{borrow::Cow, ops::ControlFlow};

pub struct PageReader<'a> {
    pull: &'a Pull,
    pub pager: Pager<'a>,
    is_incremental: bool,
    /// The body of the latest page with records.
    previous_body: Option<String>,
}

impl<'a> PageReader<'a> {
    pub fn new(pull: &'a Pull, pager: Pager<'a>, is_incremental: bool) -> Self {
        Self { pull, pager, is_incremental, previous_body: None }
    }

    pub fn read_page(
        &mut self,
        response: Result<PageResponse, Rejection>,
        mut visit: impl FnMut(&[ListedRecord]) -> Result<ControlFlow<()>>,
    ) -> Result<Turn> {
        let (pull, path) = (self.pull, &self.pull.records);
        let is_probe = self.pager.get_counter().is_some_and(Counter::is_probing_page_zero);
        let response = response.and_then(|response| {
            let is_missing_list = match response.records {
                None => !self.omits_empty_list(&response),
                Some(_) if response.fetched.has_no_content => self.pager.expects_records(),
                // A scalar such as `false` is an error for page 0, not a record.
                Some(_) => is_probe && !response.json.starts_with(['{', '[']),
            };
            if is_missing_list { Err(response.reject_missing_list(path)) } else { Ok(response) }
        });
        let response = match response {
            Ok(response) => response,
            Err(rejection) => return self.pager.reject(rejection).and_then(|turn| visit(&[]).map(|_| turn)),
        };
        let texts: Vec<_> = response.records.iter().flatten().map(|record| tidy(pull, record)).collect();
        let records = texts.iter().map(|text| ListedRecord::parse(pull, text)).collect::<Result<Vec<_>>>()?;
        let has_suspect_null = self.needs_list() && path.finds_null(response.json);
        let page_number = self.pager.get_page_number();
        let (is_repeat, turn) = self.pager.turn(&response, &records);
        if !is_repeat && visit(&records)?.is_break() {
            return Ok(Turn::End);
        }
        if !records.is_empty() {
            self.previous_body = Some(response.json.to_owned());
        }
        if has_suspect_null {
            return Ok(Turn::CutShort(format!("page {page_number} has null at {path}, which may stand for a failure")));
        }
        Ok(turn)
    }

    fn may_delete(&self) -> bool {
        !self.pull.id.is_empty() && self.pull.deletes && !self.is_incremental
    }

    /// Some APIs write an empty list as null, and others a failure. Neither a delete nor a cursor may rest on it.
    fn needs_list(&self) -> bool {
        let counter = self.pager.get_counter();
        let is_expected_empty = counter.is_some_and(|counter| counter.expects_end() || counter.is_probing_page_zero());
        !is_expected_empty && (self.may_delete() || (self.pager.count > 0 && self.pull.since.is_some()))
    }

    /// Whether a body with nothing at `records` is an empty page.
    fn omits_empty_list(&self, response: &PageResponse) -> bool {
        let (json, is_total_zero) = (response.json, response.hints.record_total.is_some_and(|total| total.value == 0));
        let is_end_expected = self.pager.get_counter().is_some_and(Counter::expects_end);
        match &self.previous_body {
            _ if self.pager.expects_records() => false,
            Some(previous) => {
                envelope::omits_list(json, previous) || (is_end_expected && envelope::is_metadata_only(json))
            }
            None if self.is_incremental || is_total_zero => envelope::is_metadata_only(json),
            None => !self.may_delete() && envelope::omits_list(json, "{}"),
        }
    }
}

fn tidy<'a>(pull: &Pull, record: &'a str) -> Cow<'a, str> {
    if matches!(pull.ask, Ask::SuiteQl(_)) { suiteql::without_links(record).into() } else { record.into() }
}
