//! What came of one attempt.

use std::{fmt, time::Duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Http(u16),
    /// No answer: `dns`, `connect`, `tls`, `timeout` and the like.
    Unreachable(&'static str),
    /// This call can never be made into a request.
    Unsendable,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub code: Code,
    /// The start of the response, or the cause of the error. It holds no secret.
    pub text: String,
    /// The wait that the receiver asks for, by `Retry-After` or its rate limit headers.
    pub retry_after: Option<Duration>,
    /// The receiver may have read the request, and then hung or closed the connection.
    pub is_unanswered: bool,
}

impl Code {
    pub fn is_success(self) -> bool {
        matches!(self, Code::Http(200..300))
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Code::Http(status) => status.fmt(f),
            Code::Unreachable(cause) => cause.fmt(f),
            Code::Unsendable => "request".fmt(f),
        }
    }
}

impl Reply {
    pub fn new(code: Code, text: impl Into<String>) -> Self {
        Self { code, text: text.into(), retry_after: None, is_unanswered: false }
    }

    /// One short line for lists and logs.
    pub fn summary(&self) -> String {
        let words: Vec<_> = self.text.split_whitespace().collect();
        let excerpt: String = words.join(" ").chars().take(200).collect();
        match self.code {
            Code::Http(status) if excerpt.is_empty() => format!("HTTP {status}"),
            Code::Http(status) => format!("HTTP {status}: {excerpt}"),
            _ => excerpt,
        }
    }
}
