//! Compressed responses, and those that declare a charset.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzEncoder, ZlibEncoder};

use super::*;

fn serve_bytes(feed: &Feed, headers: &str, mut body: impl Read) {
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).unwrap();
    let head = format!("HTTP/1.1 200 OK\r\n{headers}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", bytes.len());
    feed.api.reply(move |_| Reply::raw([head.as_bytes(), &bytes].concat()));
}

#[test]
fn content_encodings_and_charsets_are_decoded() {
    let mut feed = Feed::new("");
    let text = r#"{"orders": [{"id": "café"}]}"#;
    let latin_1: Vec<_> = text.chars().map(|character| character as u8).collect();
    let utf_16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let responses: [(_, Box<dyn Read>); 4] = [
        ("content-encoding: gzip", Box::new(GzEncoder::new(text.as_bytes(), Compression::fast()))),
        ("content-encoding: deflate", Box::new(ZlibEncoder::new(text.as_bytes(), Compression::fast()))),
        ("content-type: application/json; charset=ISO-8859-1", Box::new(&latin_1[..])),
        (
            "content-type: application/json; charset=\"utf-16le\"\r\ncontent-encoding: gzip",
            Box::new(GzEncoder::new(&utf_16[..], Compression::fast())),
        ),
    ];
    for (headers, body) in responses {
        serve_bytes(&feed, headers, body);
        feed.expect(&["create café"]);
    }
}

#[test]
fn max_response_applies_to_the_decoded_body() {
    let mut feed = Feed::new("max_response = 2000");
    let text = format!(r#"{{"orders": [{}]}}"#, " ".repeat(100_000));
    serve_bytes(&feed, "content-encoding: gzip", GzEncoder::new(text.as_bytes(), Compression::best()));
    feed.expect_failure(&["more than 2000 bytes", "max_response"]);

    let latin_1 = [br#"{"orders": [""#.as_slice(), &[0xe9; 1_500], br#""]}"#].concat();
    serve_bytes(&feed, "content-type: application/json; charset=latin1", &latin_1[..]);
    feed.expect_failure(&["more than 2000 bytes", "max_response"]);
}

#[test]
fn a_body_that_cannot_be_decoded_fails_the_run() {
    let mut feed = Feed::new("");
    serve_bytes(&feed, "content-type: application/json; charset=utf8mb4", &b"{\"orders\": [\"caf\xe9\"]}"[..]);
    feed.expect_failure(&["not valid UTF-8"]);
}
