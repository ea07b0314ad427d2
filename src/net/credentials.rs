//! The URL and headers of a connection, with its fixed credentials in place.

use super::redact::{Redactor, is_credential_name};
use crate::{
    config::{ConfigError, Connection},
    model::ID_PLACEHOLDER,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

pub struct Credentials {
    pub url: Url,
    pub headers: HeaderMap,
    pub redactor: Redactor,
}

impl Credentials {
    pub fn reveal(settings: &Connection) -> Result<Self, ConfigError> {
        let place = &settings.place;
        let url = settings.reveal_url("url", &settings.url)?;
        let mut this = Self { url, headers: HeaderMap::new(), redactor: Redactor::default() };
        if !settings.url.is_text() {
            // The user keeps this URL out of the config, so its path may be a secret that consists of words.
            this.redactor.add_without_fragments(this.url.path());
        }
        if !this.url.username().is_empty() || this.url.password().is_some() {
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            let (username, password) = (decode(this.url.username()), decode(this.url.password().unwrap_or_default()));
            let _ = (this.url.set_username(""), this.url.set_password(None));
            this.set_basic(settings, "url", &username, &password)?;
        }
        for (name, value) in &settings.headers {
            let key = format!("headers.{name}");
            let text = place.reveal(&key, value)?;
            this.set(settings, &key, name, &text)?;
            this.redact_header(&name.to_ascii_lowercase(), &text, value.is_text());
        }
        if let Some(token) = &settings.bearer {
            let token = place.reveal("bearer", token)?;
            this.redactor.add_with_fields(&token);
            this.set(settings, "bearer", "authorization", &format!("Bearer {token}"))?;
        }
        if let Some(basic) = &settings.basic {
            let password =
                basic.password.as_ref().map(|password| place.reveal("basic.password", password)).transpose()?;
            this.set_basic(
                settings,
                "basic",
                &place.reveal("basic.username", &basic.username)?,
                &password.unwrap_or_default(),
            )?;
        }
        if let Some(key) = &settings.api_key {
            let value = place.reveal("api_key.value", &key.value)?;
            this.redact_credential(&value);
            match (&key.header, &key.query) {
                (Some(name), _) => this.set(settings, "api_key", name, &value)?,
                (None, name) => {
                    this.url.query_pairs_mut().append_pair(name.as_deref().unwrap_or_default(), &value);
                }
            }
        }
        this.redactor.add_url(&this.url);
        Ok(this)
    }

    fn set_basic(
        &mut self,
        settings: &Connection,
        key: &str,
        username: &str,
        password: &str,
    ) -> Result<(), ConfigError> {
        let header = basic(username, password);
        self.redactor.add_login(username, password);
        self.redactor.add(header.trim_start_matches("Basic "));
        self.set(settings, key, "authorization", &header)
    }

    /// `name` is in lower case. `is_inline` means that the value is written in the config.
    fn redact_header(&mut self, name: &str, value: &str, is_inline: bool) {
        if matches!(name, "content-type" | "accept" | "user-agent") {
            return;
        }
        if !is_inline || (is_credential_name(name) && !value.contains(ID_PLACEHOLDER)) {
            self.redact_credential(value);
        } else {
            self.redactor.add_unless_a_word(value);
        }
    }

    /// `value` may start with a scheme, such as `Token`.
    fn redact_credential(&mut self, value: &str) {
        self.redactor.add_with_fields(value);
        let Some((scheme, token)) = value.rsplit_once(' ') else { return };
        self.redactor.add(token);
        if scheme.eq_ignore_ascii_case("basic")
            && let Ok(login) = BASE64_STANDARD.decode(token)
            && let Some((username, password)) = String::from_utf8_lossy(&login).split_once(':')
        {
            self.redactor.add_login(username, password);
        }
    }

    fn set(&mut self, settings: &Connection, key: &str, name: &str, value: &str) -> Result<(), ConfigError> {
        let name = HeaderName::try_from(name).map_err(|_| settings.place.error(key, "is not a valid header name"))?;
        let unprintable = |_| settings.place.error(key, "holds a line break or another control character; remove it");
        let mut header = HeaderValue::try_from(value).map_err(unprintable)?;
        header.set_sensitive(true);
        self.headers.insert(name, header);
        Ok(())
    }
}

pub fn basic(username: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
}
