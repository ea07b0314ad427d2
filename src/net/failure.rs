//! Names the reason why a request got no answer.

use crate::model::{Code, Reply};
use std::{error::Error, io, iter, time::Duration};

pub fn timed_out(limit: Duration) -> Reply {
    Reply::new(Code::Unreachable("timeout"), format!("no answer within {}", humantime::format_duration(limit)))
}

/// Leaves out reqwest's own message, which holds the URL.
pub fn explain(error: &reqwest::Error) -> Reply {
    Reply { is_unanswered: !error.is_connect(), ..explain_from(error.source(), error.is_connect()) }
}

/// For a connection that had been made.
pub fn broken(error: io::Error) -> Reply {
    explain_from(Some(&error), false)
}

pub fn not_found(error: io::Error) -> Reply {
    Reply::new(Code::Unreachable("dns"), format!("cannot find the host: {error}"))
}

pub fn explain_from(error: Option<&(dyn Error + 'static)>, was_connecting: bool) -> Reply {
    let causes: Vec<_> = iter::successors(error, |&cause| inner(cause)).collect();
    let cause = causes.last().map_or("the request failed".to_owned(), ToString::to_string);
    let (code, text) = if causes.iter().any(|cause| cause.is::<rustls::Error>()) {
        let fix =
            if cause.contains("UnknownIssuer") { "; if a private authority signed it, set `ca_file`" } else { "" };
        ("tls", format!("TLS failed: {cause}{fix}"))
    } else if causes.iter().any(|cause| cause.to_string().contains("dns ")) {
        ("dns", format!("cannot find the host: {cause}"))
    } else if was_connecting {
        ("connect", format!("cannot connect: {cause}"))
    } else {
        ("connect", format!("the connection broke: {cause}"))
    };
    Reply::new(Code::Unreachable(code), text)
}

/// An I/O error's `source` skips the error that it wraps.
fn inner<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|wrapped| wrapped as _),
        None => error.source(),
    }
}
