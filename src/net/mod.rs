//! Connections: the one HTTP client, mail, sockets for MQTT, database options, and TLS for the inbound listener.

mod assertion;
mod charset;
mod client;
mod credentials;
pub mod database;
mod dialer;
mod failure;
mod fetched;
mod mail;
mod oauth2;
mod pem;
mod rate_limit;
mod redact;
mod refresh_token;
mod response;
mod retry_after;
mod server_tls;
mod signature;
mod transport;

pub use charset::decode_text;
pub use client::{Client, Request};
pub use dialer::{Dialer, Stream};
pub use failure::{broken, timed_out};
pub use fetched::Fetched;
pub use mail::Mailer;
pub use oauth2::wait_for_refreshes;
pub use rate_limit::{FailureLimiter, RateLimiter};
pub use redact::{Redactor, is_credential_name};
pub use refresh_token::{GrantLock, GrantStore};
pub use server_tls::server_tls;
pub use signature::Signer;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};

/// What has to be escaped for text to stay text anywhere in a URL.
pub const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub fn host_name() -> String {
    whoami::hostname().unwrap_or_default()
}
