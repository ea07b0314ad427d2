//! Makes a pull's requests, no faster than the config and the API allow.

use super::{envelope::normalize_name, paging::Page, suiteql, throttle};
use crate::{
    config::{self, Ask, ConfigError, Param, Pull},
    model::{Code, PagingProfile, Time, json, time},
    net::{Client, Fetched, Request},
    store::create_grant_store,
};
use anyhow::{Result, bail};
use chrono::Utc;
use reqwest::{
    Method,
    header::{ACCEPT, CONTENT_TYPE, HeaderValue},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, sleep_until};
use url::{Url, form_urlencoded};

/// A run that would have to wait longer for its first page is left to a later tick.
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(60);
/// A listing that is under way sits out an hourly quota, or it might never end.
const PATIENCE_LATER: Duration = Duration::from_mins(65);
const LONGEST_PAUSE: Duration = Duration::from_hours(24);
const TRIES_WHEN_THROTTLED: u32 = 6;
const TRIES_AFTER_FAILURE: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);

/// Parameter names for the page size, as `normalize_name` returns them.
const PAGE_SIZE_NAMES: [&str; 9] =
    ["count", "first", "limit", "maxresults", "pagelimit", "pagesize", "perpage", "size", "top"];

pub struct Api {
    pub pull: Arc<Pull>,
    /// The API has asked to be left alone until then.
    pub not_before: Option<Time>,
    pub profile: PagingProfile,
    client: Client,
    next_turn: Instant,
}

impl Api {
    /// Reads the secrets and connects to nothing.
    pub fn new(pull: Arc<Pull>, store: &config::Store) -> Result<Self, ConfigError> {
        let mut client = Client::new(&pull.connection, Some(create_grant_store(store)))?;
        client.headers.entry(ACCEPT).or_insert(HeaderValue::from_static("application/json"));
        Ok(Self { pull, not_before: None, profile: PagingProfile::default(), client, next_turn: Instant::now() })
    }

    /// A digest of all that decides which records a complete listing has.
    pub fn definition(&self) -> Result<String> {
        let start = self.pull.since.as_ref().and_then(|since| since.start.as_deref());
        let Request { url, body, .. } = self.request(&Page::First, start)?;
        let digest = Sha256::new().chain_update(url.as_str()).chain_update(body);
        Ok(hex::encode(digest.chain_update(self.pull.records.to_string()).finalize()))
    }

    /// `since` is JSON.
    pub fn request(&self, page: &Page, since: Option<&str>) -> Result<Request> {
        let (mut url, mark) = (self.client.url.clone(), page.mark());
        let body = match &self.pull.ask {
            Ask::SuiteQl(query) => Some(suiteql::body(query, mark.as_deref(), since)?),
            Ask::Plain { body, page: page_param, since: since_param } => {
                let mut body = body.clone();
                for (param, value) in [(since_param, since), (page_param, mark.as_deref())] {
                    match (param, value, &mut body) {
                        (Some(Param::Query(name)), Some(value), _) => set(&mut url, name, &json::plain_text(value)),
                        (Some(Param::Body(path)), Some(value), Some(body)) => {
                            *path.iter().fold(body, |value, name| &mut value[name]) = serde_json::from_str(value)?;
                        }
                        _ => {}
                    }
                }
                body
            }
        };
        if let Page::At(next) = page {
            url = self.with_api_key(next.clone());
        }
        let mut headers = self.client.headers.clone();
        if body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        let method = if body.is_some() { Method::POST } else { Method::GET };
        Ok(Request { method, url, headers, body: body.as_ref().map(Value::to_string).unwrap_or_default().into() })
    }

    /// The page size in the configured query string, body or variables. The API may use a smaller one.
    pub fn get_requested_page_size(&self) -> Option<u64> {
        let is_page_size = |name: &str| PAGE_SIZE_NAMES.contains(&&*normalize_name(name));
        let in_query = self.client.url.query_pairs().find(|(name, _)| is_page_size(name));
        let Ask::Plain { body, .. } = &self.pull.ask else { return None };
        let objects = body.iter().flat_map(|body| [body, &body["variables"]]).filter_map(Value::as_object);
        let in_body = objects.flatten().find(|(name, _)| is_page_size(name));
        in_query.and_then(|(_, size)| size.parse().ok()).or_else(|| in_body?.1.as_u64())
    }

    /// Returns the response with any HTTP status, unless that is about the rate limit or the request's timeout.
    /// `is_first` marks the first request of a run, and `retries_failures` one whose failure would waste others.
    pub async fn fetch(&mut self, request: &Request, is_first: bool, retries_failures: bool) -> Result<Fetched> {
        let mut tries = 0;
        loop {
            self.wait_for_turn(if is_first { PATIENCE_AT_FIRST } else { PATIENCE_LATER }).await?;
            let fetched = self.client.fetch(request, self.pull.max_response).await;
            let throttling = throttle::find_throttling(&fetched, &self.pull.records);
            let pause = fetched.pause().max(throttling.as_ref().and_then(|throttling| throttling.pause));
            self.not_before = pause.map(|pause| Utc::now() + pause.min(LONGEST_PAUSE));
            tries += 1;
            let failure_tries = if retries_failures { TRIES_AFTER_FAILURE } else { 1 };
            let (max_tries, message) = match (throttling, &fetched.body) {
                (Some(throttling), _) => (TRIES_WHEN_THROTTLED, throttling.message),
                (None, Ok(_)) => return Ok(fetched),
                (None, Err(reply)) => match reply.code {
                    Code::Http(500..) if tries < failure_tries => (failure_tries, reply.summary()),
                    Code::Http(408) | Code::Unreachable(_) => (failure_tries, reply.summary()),
                    Code::Http(_) => return Ok(fetched),
                    Code::Unsendable => (1, reply.summary()),
                },
            };
            if tries >= max_tries {
                bail!("{message}");
            }
            if pause.is_none_or(|pause| pause.is_zero()) {
                sleep(FIRST_BACKOFF * (1 << (tries - 1))).await;
            }
        }
    }

    async fn wait_for_turn(&mut self, patience: Duration) -> Result<()> {
        if let Some(end) = self.not_before
            && let Ok(pause) = (end - Utc::now()).to_std()
        {
            if pause > patience {
                bail!("the API has asked for no requests until {}", time::format(end));
            } else if pause > PATIENCE_AT_FIRST {
                tracing::info!(pull = self.pull.name(), until = time::format(end), "waits, as the API has asked");
            }
            sleep(pause).await;
        }
        sleep_until(self.next_turn).await;
        self.next_turn = Instant::now() + self.pull.spacing;
        Ok(())
    }

    /// An API's links to its pages often leave the key out.
    fn with_api_key(&self, mut url: Url) -> Url {
        let name = self.pull.connection.api_key.as_ref().and_then(|key| key.query.as_deref());
        if let Some((name, key)) = self.client.url.query_pairs().filter(|(known, _)| Some(&**known) == name).last() {
            set(&mut url, &name, &key);
        }
        url
    }
}

/// Leaves the other parameters as they are written.
fn set(url: &mut Url, name: &str, value: &str) {
    let is_another = |pair: &&str| form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|pair| pair.0 != name);
    let others: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_another).collect();
    url.set_query(Some(&others.join("&")));
    url.query_pairs_mut().append_pair(name, value);
}
