//! A Google Pub/Sub topic, by REST. A request may have only one ordering key, so each record gets its own.

use super::{
    Deadline, Publisher, attributes,
    rest::{Api, order_key, unacknowledged},
};
use crate::{
    config::{self, ConfigError},
    model::{Queued, Reply},
    net::Request,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::{BoxFuture, join_all};
use reqwest::{
    Method,
    header::{CONTENT_TYPE, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use tokio::sync::Semaphore;

const OBJECTIONS: &[&str] = &["INVALID_ARGUMENT"];
const LONGEST_KEY: usize = 1_024;
/// For each batch.
const REQUESTS_AT_ONCE: usize = 16;

pub struct PubSub {
    api: Api,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    message_ids: Vec<String>,
}

impl PubSub {
    pub fn new(settings: &config::Broker) -> Result<Self, ConfigError> {
        let mut api = Api::new(&settings.over_http(&format!("v1/{}:publish", settings.url.path))?, OBJECTIONS)?;
        settings.url.path.split('/').skip(1).step_by(2).for_each(|name| api.client.redactor.add_unless_a_word(name));
        api.client.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Ok(Self { api })
    }

    /// The calls are about one record.
    async fn send(&self, calls: &[&Queued], deadline: Deadline) -> Vec<Reply> {
        let body = json!({ "messages": calls.iter().map(|call| message(call)).collect::<Vec<_>>() }).to_string();
        let (url, headers) = (self.api.client.url.clone(), self.api.client.headers.clone());
        match self.api.ask(&Request { method: Method::POST, url, headers, body: body.into() }, deadline).await {
            Ok(Answer { message_ids }) if message_ids.len() == calls.len() => {
                message_ids.iter().map(|id| self.api.acknowledge(id)).collect()
            }
            answer => vec![answer.err().unwrap_or_else(unacknowledged); calls.len()],
        }
    }
}

impl Publisher for PubSub {
    fn publish<'a>(&'a self, calls: &'a [&'a Queued], deadline: Deadline) -> BoxFuture<'a, Vec<Reply>> {
        Box::pin(async move {
            // By the place of each record's first call, so that the oldest starts first.
            let (mut firsts, mut records) = (HashMap::new(), BTreeMap::<_, Vec<_>>::new());
            for (index, call) in calls.iter().enumerate() {
                records.entry(*firsts.entry(&call.record_id).or_insert(index)).or_default().push(index);
            }
            let turns = &Semaphore::new(REQUESTS_AT_ONCE);
            let requests = records.into_values().map(|places| async move {
                let (_turn, members) = (turns.acquire().await, places.iter().map(|&at| calls[at]).collect::<Vec<_>>());
                places.into_iter().zip(self.send(&members, deadline).await)
            });
            let replies: BTreeMap<_, _> = join_all(requests).await.into_iter().flatten().collect();
            replies.into_values().collect()
        })
    }

    fn reach(&self, _: Deadline) -> BoxFuture<'_, Result<String, String>> {
        Box::pin(self.api.client.reach())
    }

    fn takes_a_record_whole(&self) -> bool {
        true
    }
}

fn message(call: &Queued) -> Value {
    json!({
        "data": BASE64_STANDARD.encode(&call.body),
        "attributes": BTreeMap::from(attributes(call)),
        "orderingKey": order_key(&call.record_id, |id| (1..=LONGEST_KEY).contains(&id.len())),
    })
}
