//! An Amazon SQS queue, standard or FIFO, by `SendMessageBatch` in the JSON protocol.

use super::{
    Deadline, Publisher, attributes, refused,
    rest::{Api, order_key, unacknowledged},
};
use crate::{
    config::{self, ConfigError},
    model::{Code, Queued, Reply},
    net::Request,
};
use anyhow::Result;
use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use futures_util::future::BoxFuture;
use reqwest::{
    Method,
    header::{CONTENT_TYPE, HeaderName, HeaderValue},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use std::time::SystemTime;

const OBJECTIONS: &[&str] = &["BatchRequestTooLong", "InvalidMessageContents", "InvalidParameterValue"];
const LONGEST_GROUP: usize = 128;

pub struct Sqs {
    api: Api,
    credentials: Credentials,
    region: String,
    is_fifo: bool,
}

/// A 200 has an entry for each message, in one list or the other.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    #[serde(default)]
    successful: Vec<Entry>,
    #[serde(default)]
    failed: Vec<Entry>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Entry {
    id: String,
    message_id: String,
    code: String,
    message: Option<String>,
    sender_fault: bool,
}

impl Sqs {
    pub fn new(settings: &config::Broker) -> Result<Self, ConfigError> {
        let (place, (aws, region)) = (&settings.connection.place, settings.aws()?);
        let id = place.reveal("aws.access_key_id", &aws.access_key_id)?;
        let secret = place.reveal("aws.secret_access_key", &aws.secret_access_key)?;
        let mut api = Api::new(&settings.over_http(&settings.url.path)?, OBJECTIONS)?;
        [&id, &secret].into_iter().for_each(|secret| api.client.redactor.add(secret));
        api.client.headers.extend([
            (CONTENT_TYPE, HeaderValue::from_static("application/x-amz-json-1.0")),
            (HeaderName::from_static("x-amz-target"), HeaderValue::from_static("AmazonSQS.SendMessageBatch")),
        ]);
        let credentials = Credentials::new(id, secret, None, None, "config");
        Ok(Self { api, credentials, region, is_fifo: settings.url.path.ends_with(".fifo") })
    }

    async fn send(&self, calls: &[&Queued], deadline: Deadline) -> Result<Answer, Reply> {
        let entries: Vec<_> = calls.iter().map(|call| self.entry(call)).collect();
        let body = json!({ "QueueUrl": self.api.client.url.as_str(), "Entries": entries }).to_string();
        let request = self.signed(body).map_err(|error| refused(format!("cannot sign with `aws`: {error}")))?;
        self.api.ask(&request, deadline).await
    }

    fn entry(&self, call: &Queued) -> Value {
        let attribute = |(name, value): (&str, _)| (name.into(), json!({ "DataType": "String", "StringValue": value }));
        let attributes: Map<_, _> = attributes(call).into_iter().map(attribute).collect();
        // SQS takes neither character. In JSON they stand only in strings, where an escape means the same.
        let body = call.body.replace('\u{fffe}', r"\ufffe").replace('\u{ffff}', r"\uffff");
        let mut entry = json!({ "Id": call.id.to_string(), "MessageBody": body, "MessageAttributes": attributes });
        if self.is_fifo {
            let is_group =
                |id: &str| (1..=LONGEST_GROUP).contains(&id.len()) && id.chars().all(|c| c.is_ascii_graphic());
            entry["MessageGroupId"] = order_key(&call.record_id, is_group).into();
            entry["MessageDeduplicationId"] = call.webhook_id.as_str().into();
        }
        entry
    }

    fn signed(&self, body: String) -> Result<Request> {
        let (url, mut headers) = (self.api.client.url.join("/")?, self.api.client.headers.clone());
        let identity = self.credentials.clone().into();
        let params = SigningParams::builder().identity(&identity).region(&self.region).name("sqs");
        let params = params.time(SystemTime::now()).settings(SigningSettings::default()).build()?.into();
        let pairs = headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap_or_default()));
        let signable = SignableRequest::new("POST", url.as_str(), pairs, SignableBody::Bytes(body.as_bytes()))?;
        let (proof, _) = sign(signable, &params)?.into_parts();
        for (name, value) in proof.headers() {
            headers.insert(HeaderName::try_from(name)?, value.try_into()?);
        }
        Ok(Request { method: Method::POST, url, headers, body: body.into() })
    }

    fn reply(&self, answer: &Answer, call: &Queued) -> Reply {
        let id = call.id.to_string();
        if let Some(entry) = answer.successful.iter().find(|entry| entry.id == id) {
            return self.api.acknowledge(&entry.message_id);
        }
        let Some(entry) = answer.failed.iter().find(|entry| entry.id == id) else { return unacknowledged() };
        let text = format!("{}: {}", entry.code, entry.message.as_deref().unwrap_or_default());
        let text = self.api.client.redactor.excerpt(&text, 1_000);
        match entry.sender_fault {
            true if OBJECTIONS.contains(&entry.code.as_str()) => Reply::new(Code::Unsendable, text),
            true => refused(text),
            // As a 500, one that keeps failing lets other records pass.
            false => Reply::new(Code::Http(500), text),
        }
    }
}

impl Publisher for Sqs {
    fn publish<'a>(&'a self, calls: &'a [&'a Queued], deadline: Deadline) -> BoxFuture<'a, Vec<Reply>> {
        Box::pin(async move {
            match self.send(calls, deadline).await {
                Ok(answer) => calls.iter().map(|call| self.reply(&answer, call)).collect(),
                Err(reply) => vec![reply; calls.len()],
            }
        })
    }

    fn reach(&self, _: Deadline) -> BoxFuture<'_, Result<String, String>> {
        Box::pin(self.api.client.reach())
    }
}
