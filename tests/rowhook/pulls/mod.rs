//! Pulls, against APIs on loopback.

mod changes;
mod completeness;
mod concurrent_edits;
mod cursors;
mod decoding;
mod end_of_listing;
mod first_page;
mod json_paths;
mod limits;
mod netsuite;
mod omitted_fields;
mod pagination_hints;
mod paging;
mod settings;
mod shifting_pages;
mod throttling;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::{Output, Project, Receiver, Reply, Request};

/// A pull `orders` whose records go to a receiver.
struct Feed {
    project: Project,
    api: Receiver,
    sink: Receiver,
    records: Arc<Mutex<Vec<Value>>>,
    calls_seen: usize,
}

impl Feed {
    /// `keys` go into `[pull.orders]`. The API lists `records` as `{"orders": […]}` until told otherwise.
    fn new(keys: &str) -> Self {
        let (api, sink) = (Receiver::start(), Receiver::start());
        let pull = format!("url = '{}/orders'\nrecords = '$.orders'\n{keys}", api.url());
        let feed = Self { project: project(&pull, &sink), api, sink, records: Arc::default(), calls_seen: 0 };
        feed.serve(|_, records| page(records));
        feed
    }

    fn serve(&self, mut script: impl FnMut(&Request, &mut Vec<Value>) -> Reply + Send + 'static) {
        let records = self.records.clone();
        self.api.reply(move |request| script(request, &mut records.lock().unwrap()));
    }

    /// Pages of three, linked by the Link header.
    fn serve_linked(&self) {
        self.serve(|request, records| linked(request, records));
    }

    fn set(&self, records: impl IntoIterator<Item = Value>) {
        *self.records.lock().unwrap() = records.into_iter().collect();
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Value>)) {
        change(&mut self.records.lock().unwrap());
    }

    /// The calls since the last look, such as `edit 7`.
    #[track_caller]
    fn news(&mut self) -> Vec<String> {
        let calls = self.project.calls();
        let seen = std::mem::replace(&mut self.calls_seen, calls.len());
        calls[seen..].iter().map(event).collect()
    }

    #[track_caller]
    fn expect(&mut self, events: &[&str]) {
        self.project.poll();
        assert_eq!(self.news(), events);
    }

    /// A poll that fails with these words, and writes no call.
    #[track_caller]
    fn expect_failure(&mut self, words: &[&str]) -> Output {
        let output = self.project.run(&["poll"]).expect_code(1).mentions(words);
        assert_eq!(self.news(), [""; 0]);
        output
    }

    /// Polls, and expects one create for each of `ids` and the state `ok`.
    #[track_caller]
    fn expect_creates(&mut self, ids: impl IntoIterator<Item = u64>) {
        self.project.poll();
        let (mut events, mut expected) =
            (self.news(), Vec::from_iter(ids.into_iter().map(|id| format!("create {id}"))));
        events.sort();
        expected.sort();
        assert_eq!((events, &self.status()["state"]), (expected, &json!("ok")), "{}", self.status());
    }

    /// Polls, and expects the state `incomplete` with `words` in the warning, and no delete.
    #[track_caller]
    fn expect_incomplete(&mut self, words: &[&str]) {
        self.project.poll().mentions(words);
        assert_eq!(self.status()["state"], "incomplete");
        assert!(!self.news().iter().any(|event| event.starts_with("delete")));
    }

    fn status(&self) -> Value {
        self.project.status("pull", "orders")
    }
}

fn project(pull: &str, sink: &Receiver) -> Project {
    let hook = "[webhook.order]\nfrom = 'orders'\nendpoint = 'sink'";
    Project::new(&format!("[endpoint.sink]\nurl = '{}'\n{hook}\n[pull.orders]\n{pull}\n", sink.url()))
}

fn event(call: &Value) -> String {
    format!("{} {}", call["action"].as_str().unwrap(), call["record_id"].as_str().unwrap())
}

fn orders(ids: impl IntoIterator<Item = u64>) -> Vec<Value> {
    ids.into_iter().map(|id| json!({ "id": id, "total": 10 })).collect()
}

fn reply(body: Value) -> Reply {
    Reply::ok().header("content-type", "application/json").body(body.to_string())
}

fn page(records: &[Value]) -> Reply {
    reply(json!({ "orders": records }))
}

/// Up to three records from `offset` on.
fn three(records: &[Value], offset: usize) -> &[Value] {
    &records[offset.min(records.len())..(offset + 3).min(records.len())]
}

/// The requested page of three, for an API that counts from 1 and answers page 0 with page 1.
fn get_numbered_page<'a>(request: &Request, records: &'a [Value]) -> &'a [Value] {
    three(records, 3 * number(request, "page").saturating_sub(1))
}

fn linked(request: &Request, records: &[Value]) -> Reply {
    let at = number(request, "at");
    let reply = page(three(records, at));
    if at + 3 < records.len() {
        reply.header("link", &format!(r#"</orders?at={}>; rel="next""#, at + 3))
    } else {
        reply
    }
}

fn query(request: &Request) -> BTreeMap<String, String> {
    serde_urlencoded::from_str(request.target.split_once('?').unwrap_or_default().1).unwrap()
}

/// A query parameter, or 0.
fn number(request: &Request, name: &str) -> usize {
    query(request).get(name).map_or(0, |value| value.parse().unwrap())
}
