//! An HTTP endpoint.

use super::{Message, NO_BODY, Target};
use crate::{
    config::{Config, ConfigError, Endpoint, Format, Method},
    model::{Code, ID_PLACEHOLDER, Queued, Reply},
    net::{Client, GrantStore, IN_URL, Request, Signer},
    render::form,
};
use chrono::Utc;
use futures_util::future::BoxFuture;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use std::{collections::HashMap, sync::Arc};
use url::Url;

const IN_HEADER: &AsciiSet = &CONTROLS.add(b'%');

const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

pub struct Http {
    client: Client,
    method: Method,
    methods_by_webhook: HashMap<String, Method>,
    format: Format,
    is_batched: bool,
    signers: Vec<Signer>,
    id_in_url: bool,
    id_in_headers: bool,
}

impl Http {
    pub fn new(config: &Config, endpoint: &Endpoint, grant_store: Arc<dyn GrantStore>) -> Result<Self, ConfigError> {
        let place = &endpoint.connection.place;
        let mut client = Client::new(&endpoint.connection, Some(grant_store))?;
        let content_type = match endpoint.format {
            Format::Json => "application/json",
            Format::Form => "application/x-www-form-urlencoded",
        };
        client.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        let signer = |secret| {
            let invalid = || place.error("sign", "is not `whsec_` and base64; make one with `openssl rand -base64 32`");
            let secret = place.reveal("sign", secret)?;
            client.redactor.add(secret.trim_start_matches("whsec_"));
            Signer::new(&secret).ok_or_else(invalid)
        };
        let own_methods = config.webhooks.iter().filter_map(|(name, webhook)| Some((name.clone(), webhook.method?)));
        let http = Self {
            method: endpoint.method,
            methods_by_webhook: own_methods.collect(),
            format: endpoint.format,
            is_batched: endpoint.batch > 1,
            signers: endpoint.sign.iter().map(signer).collect::<Result<_, _>>()?,
            id_in_url: client.url.as_str().contains(ID_PLACEHOLDER),
            id_in_headers: client.headers.values().any(|value| text(value).contains(ID_PLACEHOLDER)),
            client,
        };
        if http.client.url.host_str().is_some_and(|host| host.to_uppercase().contains(ID_PLACEHOLDER)) {
            return Err(
                place.error("url", format!("{ID_PLACEHOLDER} may stand in the path or the query, not in the host"))
            );
        }
        if http.is_batched && (http.id_in_url || http.id_in_headers) {
            return Err(place.error("batch", format!("a batch is about many records; remove it or {ID_PLACEHOLDER}")));
        }
        Ok(http)
    }

    fn request(&self, message: &Message) -> Result<Request, String> {
        let first = &message.calls[0];
        let body = self.body(message.calls)?;
        let mut headers = self.headers(&first.record_id)?;
        let timestamp = Utc::now().timestamp();
        headers.insert(WEBHOOK_ID, header(message.id)?);
        headers.insert(WEBHOOK_TIMESTAMP, timestamp.into());
        if !self.signers.is_empty() {
            let sign = |signer: &Signer| signer.sign(message.id, &timestamp.to_string(), body.as_bytes());
            headers.insert(WEBHOOK_SIGNATURE, header(&self.signers.iter().map(sign).collect::<Vec<_>>().join(" "))?);
        }
        let method = match self.method(first) {
            Method::Post => reqwest::Method::POST,
            Method::Put => reqwest::Method::PUT,
            Method::Patch => reqwest::Method::PATCH,
            Method::Delete => reqwest::Method::DELETE,
        };
        Ok(Request { method, url: self.url(&first.record_id)?, headers, body: body.into() })
    }

    fn method(&self, call: &Queued) -> Method {
        self.methods_by_webhook.get(&call.webhook).copied().unwrap_or(self.method)
    }

    fn body(&self, calls: &[Queued]) -> Result<String, String> {
        match self.format {
            _ if calls[0].body.is_empty() => Err(NO_BODY.to_owned()),
            Format::Form => form::encode(&calls[0].body).map_err(str::to_owned),
            Format::Json if self.is_batched => {
                Ok(format!("[{}]", calls.iter().map(|call| call.body.as_str()).collect::<Vec<_>>().join(",")))
            }
            Format::Json => Ok(calls[0].body.clone()),
        }
    }

    fn url(&self, record_id: &str) -> Result<Url, String> {
        let url = &self.client.url;
        if !self.id_in_url {
            return Ok(url.clone());
        }
        // Any server would take these for another path, however they are escaped.
        if matches!(record_id, "" | "." | "..") && url.path().contains(ID_PLACEHOLDER) {
            return Err(format!("the id {record_id:?} cannot stand in a URL's path"));
        }
        let filled = url.as_str().replace(ID_PLACEHOLDER, &utf8_percent_encode(record_id, IN_URL).to_string());
        Url::parse(&filled).map_err(|error| format!("the id makes the URL invalid: {error}"))
    }

    fn headers(&self, record_id: &str) -> Result<HeaderMap, String> {
        let mut headers = self.client.headers.clone();
        if self.id_in_headers {
            let id = utf8_percent_encode(record_id, IN_HEADER).to_string();
            for value in headers.values_mut() {
                *value = header(&text(value).replace(ID_PLACEHOLDER, &id))?;
            }
        }
        Ok(headers)
    }
}

impl Target for Http {
    fn send<'a>(&'a self, message: Message<'a>) -> BoxFuture<'a, Reply> {
        Box::pin(async move {
            match self.request(&message) {
                Ok(request) => self.client.send(&request).await,
                Err(problem) => Reply::new(Code::Unsendable, problem),
            }
        })
    }

    fn reach(&self) -> BoxFuture<'_, Result<String, String>> {
        Box::pin(self.client.reach())
    }

    fn can_share(&self, first: &Queued, other: &Queued) -> bool {
        first.webhook == other.webhook || self.method(first) == self.method(other)
    }
}

fn text(value: &HeaderValue) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}

fn header(text: &str) -> Result<HeaderValue, String> {
    HeaderValue::from_str(text).map_err(|error| error.to_string())
}
