//! `Content-Encoding`

use super::{BodyBudget, Head, Rejection};
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use reqwest::{StatusCode, header::CONTENT_ENCODING};
use std::io::Read;

const CHUNK_BYTES: u64 = 64 * 1024;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Deflate,
}

impl Compression {
    /// Ignores values that name no compression, such as `identity` or the `UTF-8` that some senders put there.
    pub fn from_head(head: Head) -> Result<Option<Self>, Rejection> {
        let values = head.headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        let mut compression = None;
        for coding in values.flat_map(|value| value.split(',')) {
            compression = match (coding.trim().to_ascii_lowercase().as_str(), compression) {
                ("gzip" | "x-gzip", None) => Some(Self::Gzip),
                ("deflate", None) => Some(Self::Deflate),
                ("gzip" | "x-gzip" | "deflate" | "br" | "zstd" | "compress" | "x-compress", _) => {
                    let reason = "this Content-Encoding is not supported; compress once, with gzip or deflate";
                    return Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
                }
                _ => compression,
            };
        }
        Ok(compression)
    }

    /// Stops as soon as the output exceeds `budget`.
    pub fn decompress(self, compressed: &[u8], budget: &mut BodyBudget) -> Result<Vec<u8>, Rejection> {
        let (name, decoder): (_, &mut dyn Read) = match self {
            Self::Gzip => ("gzip", &mut MultiGzDecoder::new(compressed)),
            Self::Deflate => ("deflate", &mut ZlibDecoder::new(compressed)),
        };
        let reject = |error| {
            Rejection::new(StatusCode::BAD_REQUEST, format!("the body does not match Content-Encoding {name}: {error}"))
        };
        let mut body = Vec::new();
        while decoder.take(CHUNK_BYTES).read_to_end(&mut body).map_err(reject)? > 0 {
            budget.reserve(body.len())?;
        }
        Ok(body)
    }
}
