//! A client of the console listener.

use std::net::IpAddr;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder, redirect};
use serde_json::Value;

use super::{PATIENCE, block_on};

pub const TOKEN: &str = "console-token-4b1e";

/// Lines for the end of a config. The daemon logs the port that it gets.
pub const LISTEN: &str = "\n[listen]\nconsole = '127.0.0.1:0'\ntoken = 'console-token-4b1e'\n";

pub struct Console {
    pub url: String,
    client: Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Console {
    /// The console that a daemon's log has announced last, if any.
    pub fn announced_in(logs: &str) -> Option<Self> {
        let (_, rest) = logs.rsplit_once("console listens on ")?;
        Some(Self::at(rest.split_once(['\n', '"'])?.0))
    }

    pub fn at(url: &str) -> Self {
        Self::connect_from(None, url)
    }

    /// A client whose connections have the source address `local_address`.
    pub fn connect_from(local_address: Option<IpAddr>, url: &str) -> Self {
        #[expect(deprecated, reason = "reqwest wants a provider, though the console has no TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(PATIENCE);
        Self { url: url.to_owned(), client: client.local_address(local_address).build().unwrap() }
    }

    /// A request without the token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn form(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let request = self.request(Method::POST, path).header("content-type", "application/x-www-form-urlencoded");
        request.body(serde_urlencoded::to_string(fields).unwrap())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path).bearer_auth(TOKEN))
    }

    #[track_caller]
    pub fn post(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::POST, path).bearer_auth(TOKEN))
    }

    #[track_caller]
    pub fn post_json(&self, path: &str, body: &str) -> Answer {
        let request = self.request(Method::POST, path).bearer_auth(TOKEN).header("content-type", "application/json");
        Answer::to(request.body(body.to_owned()))
    }

    /// Returns the value for the header `cookie`.
    #[track_caller]
    pub fn log_in(&self) -> String {
        let answer = Answer::to(self.form("/login", &[("token", TOKEN)])).expect(303);
        answer.header("set-cookie").split(';').next().unwrap().to_owned()
    }

    #[track_caller]
    pub fn browse(&self, cookie: &str, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path).header("cookie", cookie))
    }
}

impl Answer {
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        let answer = block_on(async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            reqwest::Result::Ok(Self { status, headers, text: response.text().await? })
        });
        answer.unwrap()
    }

    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.without_style());
        self
    }

    #[track_caller]
    pub fn mentions(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.text.contains(part), "{part:?} is missing from:\n{}", self.without_style());
        }
        self
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    /// The body of an answer with status 200.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.expect(200).text).unwrap()
    }

    fn without_style(&self) -> &str {
        self.text.rsplit("</style>").next().unwrap()
    }
}
