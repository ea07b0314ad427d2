//! What is kept of a request's headers.

use crate::{
    model::json,
    net::{Redactor, is_credential_name},
};
use reqwest::header::HeaderMap;

/// Each row of a table target gets its own copy.
const MOST_BYTES: usize = 8_192;

/// A JSON object without credentials. `proof` is the header that the hook verifies.
pub fn to_json(headers: &HeaderMap, proof: &str, redactor: &Redactor) -> String {
    let mut out = String::from("{");
    for name in headers.keys().filter(|name| *name != proof && !is_credential_name(name.as_str())) {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let value = values.join(", ");
        if out.len() + name.as_str().len() + value.len() <= MOST_BYTES {
            out.push_str(if out.len() > 1 { "," } else { "" });
            json::write_name(&mut out, name.as_str());
            // A proxy may pass on the URL, with a token in it.
            json::write_string(&mut out, &redactor.excerpt(&value, value.len()));
        }
    }
    out + "}"
}
