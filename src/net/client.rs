//! Makes requests with a connection's credentials, and within its timeout.

use super::{
    charset::decode_text,
    credentials::Credentials,
    failure,
    fetched::Fetched,
    oauth2::{Token, Tokens},
    redact::Redactor,
    refresh_token::GrantStore,
    response,
    retry_after::parse_requested_delay,
    transport::Transport,
};
use crate::{
    config::{ConfigError, Connection},
    model::{Code, Reply},
};
use bytes::Bytes;
use reqwest::{
    Method, Response, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap},
};
use std::{sync::Arc, time::Duration};
use tokio::time::{Instant, timeout_at};
use url::Url;

pub struct Client {
    /// As configured, with their secrets. Requests start from these.
    pub url: Url,
    pub headers: HeaderMap,
    pub redactor: Redactor,
    transport: Transport,
    tokens: Option<Arc<Tokens>>,
    timeout: Duration,
}

pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Client {
    /// Reads the secrets and connects to nothing. A `refresh_token` needs `grant_store`.
    pub fn new(settings: &Connection, grant_store: Option<Arc<dyn GrantStore>>) -> Result<Self, ConfigError> {
        let Credentials { url, headers, redactor } = Credentials::reveal(settings)?;
        let tokens = settings
            .oauth2
            .as_ref()
            .map(|oauth2| Tokens::new(settings, oauth2, redactor.clone(), grant_store).map(Arc::new))
            .transpose()?;
        Ok(Self {
            transport: Transport::new(settings, &url)?,
            url,
            headers,
            redactor,
            tokens,
            timeout: settings.timeout,
        })
    }

    /// Keeps only the start of the response.
    pub async fn send(&self, request: &Request) -> Reply {
        let deadline = Instant::now() + self.timeout;
        match timeout_at(deadline, self.execute(request, deadline)).await {
            Ok(Ok((response, token))) => {
                response::reply(response, token.as_ref().map_or(&self.redactor, |token| &token.redactor), deadline)
                    .await
            }
            Ok(Err(reply)) => reply,
            Err(_) => Reply { is_unanswered: true, ..failure::timed_out(self.timeout) },
        }
    }

    /// Connects, to the token's host too, and sends nothing. Says what worked, or what failed.
    pub async fn reach(&self) -> Result<String, String> {
        let reach = async |transport: &Transport, url: &Url| {
            let host = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0));
            let result = timeout_at(Instant::now() + self.timeout, transport.reach(url)).await;
            match result.unwrap_or_else(|_| Err(failure::timed_out(self.timeout))) {
                Ok(()) if url.scheme() == "https" => {
                    Ok(format!("{host} is reachable, and its TLS certificate is valid"))
                }
                Ok(()) => Ok(format!("{host} is reachable, without TLS")),
                Err(reply) => Err(format!("{host}: {}", reply.text)),
            }
        };
        if let Some(tokens) = &self.tokens {
            reach(&tokens.transport, &tokens.url).await.map_err(|problem| format!("`token_url`: {problem}"))?;
        }
        reach(&self.transport, &self.url).await
    }

    /// Reads the whole of a 2xx response, which may have up to `limit` bytes.
    pub async fn fetch(&self, request: &Request, limit: usize) -> Fetched {
        let deadline = Instant::now() + self.timeout;
        let answer = timeout_at(deadline, self.execute(request, deadline)).await;
        let (mut response, token) = match answer.unwrap_or_else(|_| Err(failure::timed_out(self.timeout))) {
            Ok(answer) => answer,
            Err(reply) => {
                let (headers, redactor) = Default::default();
                return Fetched { headers, body: Err(reply), has_no_content: false, requested_delay: None, redactor };
            }
        };
        let redactor = token.as_ref().map_or(&self.redactor, |token| &token.redactor).clone();
        let (headers, status) = (response.headers().clone(), response.status());
        let body = if status.is_success() {
            match response::read(&mut response, limit, deadline).await {
                (body, true) => {
                    decode_body(&headers, &body, limit).map_err(|cause| Reply::new(Code::Unsendable, cause))
                }
                (body, _) if body.len() == limit => Err(Reply::new(
                    Code::Unsendable,
                    format!("the response has more than {limit} bytes; ask for smaller pages, or raise `max_response`"),
                )),
                _ if deadline <= Instant::now() => Err(failure::timed_out(self.timeout)),
                _ => Err(Reply::new(Code::Unreachable("connect"), "the connection broke during the response")),
            }
        } else {
            Err(response::reply(response, &redactor, deadline).await)
        };
        let requested_delay = parse_requested_delay(status, &headers);
        Fetched { headers, body, has_no_content: status == StatusCode::NO_CONTENT, requested_delay, redactor }
    }

    async fn execute(&self, request: &Request, deadline: Instant) -> Result<(Response, Option<Arc<Token>>), Reply> {
        let Some(tokens) = &self.tokens else {
            return Ok((self.transport.execute(|| request.build(None)).await?, None));
        };
        let mut token = tokens.get(None, &self.redactor, deadline).await?;
        let mut response = self.transport.execute(|| request.build(Some(&token))).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            token = tokens.get(Some(&token), &self.redactor, deadline).await?;
            response = self.transport.execute(|| request.build(Some(&token))).await?;
        }
        Ok((response, Some(token)))
    }
}

/// A body within `limit` can outgrow it when it is converted to UTF-8.
fn decode_body(headers: &HeaderMap, body: &[u8], limit: usize) -> Result<String, String> {
    let text = decode_text(headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()), body)?;
    if text.len() > limit {
        return Err(format!("the response has more than {limit} bytes as UTF-8; raise `max_response`"));
    }
    Ok(text.into_owned())
}

impl Request {
    fn build(&self, token: Option<&Token>) -> reqwest::Request {
        let mut request = reqwest::Request::new(self.method.clone(), self.url.clone());
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(token.map(|token| (AUTHORIZATION, token.header.clone())));
        *request.body_mut() = Some(self.body.clone().into());
        request
    }
}
