//! Decides which page comes next, and whether a listing that ends is complete.

use super::{
    counter::Counter, envelope, hints::is_url, identity::ListedRecord, rejection::Rejection, response::PageResponse,
};
use crate::{
    config::{Paging, Step},
    model::{PagingProfile, document, json},
};
use anyhow::{Result, bail};
use std::collections::HashSet;
use url::Url;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// Some APIs filter a page after they have cut it, so one that is empty and points on need not be the last.
pub const MAX_EMPTY_PAGES: u32 = 20;
pub const SECOND_PAGE_REPEATS: &str = "the second page repeats the first; check `paging`";
pub const LATER_PAGE_REPEATS: &str = "a page repeats the one before, and yet leads on";

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    /// The request as it is configured.
    First,
    /// A page number or an offset.
    Number(u64),
    /// As JSON.
    Cursor(String),
    At(Url),
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Next,
    End,
    /// More records may exist, for this reason.
    CutShort(String),
    /// The same, where paging works and the API serves only the start of the listing.
    Truncated(String),
}

pub struct Pager<'a> {
    pub page: Page,
    /// How many pages have come, without repeated ones and a probe that had no records.
    pub count: u64,
    settings: &'a Paging,
    /// For page numbers and offsets.
    counter: Option<Counter>,
    /// For links and tokens, as are the fields up to `expects_more`.
    profile: PagingProfile,
    requested_page_size: Option<u64>,
    last_page: LastPage,
    /// Whether the request is the same as the previous one.
    is_scrolling: bool,
    visited: HashSet<u64>,
    last_digest: Option<u64>,
    empty_in_a_row: u32,
    record_count: u64,
    /// Whether `paging.more` was true on the latest page.
    expects_more: bool,
}

/// The latest page with records.
#[derive(Default)]
struct LastPage {
    length: u64,
    ids: HashSet<u64>,
    /// Whether a flag or a total said that more records follow.
    reports_more: bool,
    /// Whether the API gave a link or a token, as opposed to a cursor that is a field of a record.
    has_pointer: bool,
}

impl Page {
    /// What the request has to carry, as JSON.
    pub fn mark(&self) -> Option<String> {
        match self {
            Page::Number(number) => Some(number.to_string()),
            Page::Cursor(cursor) => Some(cursor.clone()),
            Page::First | Page::At(_) => None,
        }
    }

    fn digest(&self) -> u64 {
        xxh3_64(if let Page::At(url) = self { url.to_string() } else { self.mark().unwrap_or_default() }.as_bytes())
    }
}

impl<'a> Pager<'a> {
    pub fn new(
        settings: &'a Paging,
        counter: Option<Counter>,
        profile: PagingProfile,
        requested_page_size: Option<u64>,
    ) -> Self {
        Self {
            page: counter.as_ref().map_or(Page::First, |counter| Page::Number(counter.number)),
            count: 0,
            settings,
            counter,
            profile,
            requested_page_size,
            last_page: LastPage::default(),
            is_scrolling: false,
            visited: HashSet::new(),
            last_digest: None,
            empty_in_a_row: 0,
            record_count: 0,
            expects_more: false,
        }
    }

    pub fn get_counter(&self) -> Option<&Counter> {
        self.counter.as_ref()
    }

    pub fn into_profile(self) -> PagingProfile {
        self.counter.map_or(self.profile, |counter| counter.profile)
    }

    /// The number by which messages name the current page.
    pub fn get_page_number(&self) -> u64 {
        match (&self.settings.step, &self.page) {
            (Step::Page { .. }, Page::Number(number)) => *number,
            _ => self.count + 1,
        }
    }

    /// Takes the response for `page`. Returns whether it repeats the previous page, and what comes after it.
    pub fn turn(&mut self, response: &PageResponse, records: &[ListedRecord]) -> (bool, Turn) {
        let more = self.settings.more.as_ref().and_then(|more| response.find_value(more));
        let more = more.map(|value| envelope::is_set(&value));
        let mut digest = Xxh3Default::new();
        records.iter().for_each(|record| digest.update(&record.fingerprint.to_le_bytes()));
        let digest = (!records.is_empty()).then(|| digest.digest());
        let is_repeat = (digest.is_some() && digest == self.last_digest)
            || self.counter.as_ref().is_some_and(|counter| counter.repeats_earlier_page(records))
            || (self.is_scrolling
                && digest.is_some()
                && records.iter().all(|record| self.last_page.ids.contains(&record.get_identity())));
        let is_empty_probe = records.is_empty() && self.counter.as_ref().is_some_and(Counter::is_probing);
        (self.last_digest, self.expects_more) = (digest, more == Some(true));
        self.count += u64::from(!is_repeat && !is_empty_probe);
        let turn = match &mut self.counter {
            Some(counter) => counter.accept_page(response, records, is_repeat, more),
            None => self.follow(response, records, is_repeat, more),
        };
        (is_repeat, self.finish_turn(turn))
    }

    /// Takes a response without a list of records, which fails the run unless it marks the start or the end.
    pub fn reject(&mut self, rejection: Rejection) -> Result<Turn> {
        let turn = match &mut self.counter {
            Some(counter) => counter.accept_rejection(rejection)?,
            None => bail!(rejection.message),
        };
        Ok(self.finish_turn(turn))
    }

    /// Whether an earlier page has said that this one has records.
    pub fn expects_records(&self) -> bool {
        self.counter.as_ref().map_or(self.expects_more, Counter::expects_records)
    }

    fn finish_turn(&mut self, mut turn: Turn) -> Turn {
        if let Some(counter) = &self.counter {
            turn = counter.check_page_zero(turn);
            self.page = Page::Number(counter.number);
        }
        if turn == Turn::Next && self.count >= self.settings.max_pages {
            return cut(&format!("it has more than {} pages; raise `paging.max_pages`", self.count));
        }
        turn
    }

    fn follow(
        &mut self,
        response: &PageResponse,
        records: &[ListedRecord],
        is_repeat: bool,
        more: Option<bool>,
    ) -> Turn {
        let record_count = records.len() as u64;
        self.empty_in_a_row = if record_count == 0 { self.empty_in_a_row + 1 } else { 0 };
        let has_new_records = record_count > 0 && !is_repeat;
        if has_new_records {
            self.count_page(response, records);
        }
        // Past the end, some APIs give the last page again. But the first again means that paging has no effect.
        if is_repeat && self.count == 1 {
            return cut(SECOND_PAGE_REPEATS);
        } else if more == Some(false) {
            return Turn::End;
        }
        let next = match self.find_next_page(response) {
            Ok(next) => next,
            Err(reason) => return Turn::CutShort(reason),
        };
        let this = if matches!(next, Some(Page::At(_))) { Page::At(response.url.clone()) } else { self.page.clone() };
        self.visited.extend([this.digest(), self.page.digest()]);
        // A scroll token stays the same while the API moves on.
        let is_same_page = next.as_ref().is_some_and(|next| *next == this || *next == self.page);
        self.is_scrolling = is_same_page && has_new_records && self.count > 1 && response.hints.more != Some(false);
        if self.is_scrolling {
            return Turn::Next;
        }
        let Some(next) = next.filter(|_| !is_same_page) else {
            return self.check_last_page(response, record_count, more);
        };
        if is_repeat {
            cut(LATER_PAGE_REPEATS)
        } else if self.empty_in_a_row >= MAX_EMPTY_PAGES && more.is_none() {
            // Some APIs generate links without end.
            let is_below_requested_size = self.requested_page_size.is_some_and(|size| self.last_page.length < size);
            let is_partial = self.record_count == 0
                || self.profile.is_partial_page(self.last_page.length)
                || (self.profile.page_size.is_none() && is_below_requested_size);
            if response.hints.more.map_or(is_partial, |has_more| !has_more) {
                return Turn::End;
            }
            cut(&format!(
                r#"{MAX_EMPTY_PAGES} empty pages in a row lead on; set `paging.more`, or `paging.by = "page"`"#
            ))
        } else if self.visited.contains(&next.digest()) {
            cut("a page leads back to an earlier one")
        } else {
            self.page = next;
            Turn::Next
        }
    }

    fn count_page(&mut self, response: &PageResponse, records: &[ListedRecord]) {
        let (length, previous_length) = (records.len() as u64, self.last_page.length);
        if previous_length > 0 {
            let profile = &mut self.profile;
            profile.has_irregular_pages |= profile.is_partial_page(previous_length) && !profile.is_partial_page(length);
            profile.page_size = profile.page_size.max(Some(previous_length));
        }
        self.record_count += length;
        self.last_page = LastPage {
            length,
            ids: records.iter().map(ListedRecord::get_identity).collect(),
            reports_more: response.hints.reports_more(self.count, self.record_count),
            has_pointer: !matches!(&self.settings.step, Step::Cursor(locator) if response.is_record_field(locator)),
        };
    }

    /// Decides whether a page that leads nowhere is the last.
    fn check_last_page(&self, response: &PageResponse, record_count: u64, more: Option<bool>) -> Turn {
        let LastPage { length, reports_more, has_pointer, .. } = self.last_page;
        let is_blank = document::members(response.json).is_empty();
        if response.has_no_list()
            && (reports_more || (has_pointer && is_blank))
            && !self.profile.is_partial_page(length)
        {
            return cut(&format!("page {} has no list, but the page before it says that there are more", self.count));
        }
        let hint = || response.hints.describe_more_pages(self.count, self.record_count, record_count > 0);
        // A style that has led to a second page works, and an unrelated field must not contradict it.
        let is_unproven = self.count == 1 || response.hints.more == Some(true);
        let reason = match self.settings.step {
            _ if more.is_some() => {
                Some("a page says that there are more, but leads nowhere; check `paging`".to_owned())
            }
            Step::None => None,
            Step::Auto => hint().map(|hint| format!("a page says that there are more; set `paging`. {hint}")),
            _ => hint()
                .filter(|_| is_unproven)
                .map(|hint| format!("a page says that there are more, but leads nowhere; check `paging`. {hint}")),
        };
        reason.map_or(Turn::End, if self.count > 1 { Turn::Truncated } else { Turn::CutShort })
    }

    fn find_next_page(&self, response: &PageResponse) -> Result<Option<Page>, String> {
        let find_given =
            |locator| response.find_value(locator).filter(|value| !matches!(&**value, r#""""# | "false" | "null"));
        let link = match &self.settings.step {
            Step::Cursor(locator) => match find_given(locator) {
                Some(url) if locator.path.is_none() && url.contains("://") && is_url(&json::plain_text(&url)) => {
                    Some(json::plain_text(&url))
                }
                cursor => return Ok(cursor.map(Page::Cursor)),
            },
            Step::NextUrl(locator) => find_given(locator).map(|url| json::plain_text(&url)),
            Step::Auto => response.fetched.next_link().or(response.hints.get_next_url()).map(str::to_owned),
            Step::Link => response.fetched.next_link().map(str::to_owned),
            Step::Page { .. } | Step::Offset { .. } | Step::None => None,
        };
        link.map(|link| on_the_same_host(response.url, &link).map(Page::At)).transpose()
    }
}

pub fn cut(reason: &str) -> Turn {
    Turn::CutShort(reason.to_owned())
}

fn on_the_same_host(here: &Url, link: &str) -> Result<Url, String> {
    let mut next = here.join(link).map_err(|error| format!("the address of the next page is invalid: {error}"))?;
    // Behind a proxy that ends TLS, an API may not know that it is reached by https.
    if here.scheme() == "https" && next.scheme() == "http" {
        let _ = next.set_scheme("https");
    }
    if next.scheme() != here.scheme() || next.origin() != here.origin() {
        let origin = next.origin().ascii_serialization();
        return Err(format!("the next page is on another host, {origin}, which is never asked"));
    }
    let _ = (next.set_username(""), next.set_password(None));
    next.set_fragment(None);
    Ok(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_links_to_the_same_host_and_port_are_followed() {
        let here = Url::parse("https://shop.example/api/orders?page=1").unwrap();
        for link in ["?page=2", "/api/orders?page=2#top", "http://shop.example/api/orders?page=2"] {
            assert_eq!(on_the_same_host(&here, link).unwrap().as_str(), "https://shop.example/api/orders?page=2");
        }
        for link in ["//other.example/", "https://shop.example:8443/", "https://shop.example@other.example/", "data:,"]
        {
            assert!(on_the_same_host(&here, link).is_err(), "{link}");
        }
    }
}
