//! The text of an HTTP body.

use encoding_rs::{Encoding, UTF_8};
use std::borrow::Cow;

/// Decodes `body` by the charset that `content_type` declares, or as UTF-8 if that is no known one. Nothing is replaced silently.
pub fn decode_text<'a>(content_type: Option<&str>, body: &'a [u8]) -> Result<Cow<'a, str>, String> {
    let media_type = content_type.and_then(|text| text.parse::<mime::Mime>().ok());
    let label = media_type.as_ref().and_then(|media_type| media_type.get_param(mime::CHARSET));
    let encoding = label.and_then(|label| Encoding::for_label(label.as_str().as_bytes())).unwrap_or(UTF_8);
    match encoding.decode(body) {
        (text, _, false) => Ok(text),
        (_, encoding, true) => Err(format!("the body is not valid {}", encoding.name())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_declared_charset_applies() {
        assert_eq!(decode_text(Some(r#"application/json; Charset="ISO-8859-1""#), b"caf\xe9").unwrap(), "café");
        assert_eq!(decode_text(Some("text/plain;charset=utf-16"), b"\xfe\xff\x00a").unwrap(), "a");
        assert_eq!(decode_text(None, "\u{feff}café".as_bytes()).unwrap(), "café");
    }

    #[test]
    fn invalid_bytes_are_an_error() {
        assert_eq!(decode_text(None, b"caf\xe9").unwrap_err(), "the body is not valid UTF-8");
        assert!(decode_text(Some("text/plain; charset=utf8mb4"), b"caf\xe9").is_err());
    }
}
