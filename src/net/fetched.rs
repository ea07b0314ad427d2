//! A whole response, and what its headers say about the next request.

use super::{redact::Redactor, retry_after};
use crate::model::{Code, Reply, Time};
use reqwest::header::{HeaderMap, LINK};
use std::time::Duration;

pub struct Fetched {
    /// Empty if there was no answer.
    pub headers: HeaderMap,
    /// The decoded body of a 2xx answer, or what went wrong.
    pub body: Result<String, Reply>,
    /// Whether it is a 204.
    pub has_no_content: bool,
    pub(super) requested_delay: Option<Duration>,
    pub(super) redactor: Redactor,
}

impl Fetched {
    /// A part of the body, made fit for an error message.
    pub fn quote(&self, text: &str) -> String {
        Reply::new(Code::Unsendable, self.redactor.excerpt(text, text.len().min(4_096))).summary()
    }

    /// The server's clock.
    pub fn date(&self) -> Option<Time> {
        retry_after::parse_date_header(&self.headers)
    }

    /// How long the server wants to be left alone, by `Retry-After` or because its quota is used up.
    pub fn pause(&self) -> Option<Duration> {
        self.requested_delay
    }

    /// The target of `Link: <…>; rel="next"`.
    pub fn next_link(&self) -> Option<&str> {
        let mut values = self.headers.get_all(LINK).into_iter().filter_map(|value| str::from_utf8(value.as_ref()).ok());
        values.find_map(next_link)
    }
}

/// A URL may hold commas and semicolons, but no angle brackets.
fn next_link(header: &str) -> Option<&str> {
    let says_next = |parameter: &str| {
        parameter.split_once('=').is_some_and(|(name, relations)| {
            let mut relations = relations.split(['"', ' ']);
            name.trim().eq_ignore_ascii_case("rel") && relations.any(|relation| relation.eq_ignore_ascii_case("next"))
        })
    };
    let mut links = header.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.split([';', ',']).any(says_next)).map(|(target, _)| target)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_link_is_found_among_others() {
        assert_eq!(next_link(r#"</a?x=1,2>; rel="prev"; title="next", </b;c>; REL="last next""#), Some("/b;c"));
        assert_eq!(next_link("</a>;rel=next,</b>;rel=last"), Some("/a"));
        assert_eq!(next_link(r#"</a?rel=next>; rel="next-archive""#), None);
    }
}
