//! Removes known secrets from outside text, since servers echo requests.

mod classify;
mod escapes;
mod fragments;

pub use classify::is_credential_name;

use crate::model::ID_PLACEHOLDER;
use base64::{Engine, prelude::BASE64_STANDARD};
use classify::is_ordinary_text;
use escapes::Unescaped;
use fragments::FragmentIndex;
use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;
use std::{iter, ops::Range, sync::Arc};
use url::Url;

const MASK: &str = "[redacted]";
/// A shorter secret occurs inside ordinary words, so it matches only as a whole word.
const MIN_SUBSTRING_BYTES: usize = 4;
/// The same for a fragment of base64.
const MIN_BASE64_BYTES: usize = 6;
/// This much of a secret's start identifies it, so that a truncated echo is redacted too.
const PREFIX_BYTES: usize = 16;
const MAX_ESCAPE_LAYERS: usize = 4;
/// One byte under two complete layers of `\uXXXX`.
const MAX_ESCAPED_BYTES_PER_BYTE: usize = 36;

#[derive(Clone, Default)]
pub struct Redactor {
    patterns: Arc<Vec<Pattern>>,
    fragments: Arc<FragmentIndex>,
}

/// One encoding of a secret.
#[derive(Clone)]
struct Pattern {
    bytes: Vec<u8>,
    prefix: Finder<'static>,
}

impl Redactor {
    pub fn add(&mut self, secret: &str) {
        for encoding in list_encodings(secret) {
            Arc::make_mut(&mut self.fragments).add(&encoding);
            self.add_pattern(encoding);
        }
    }

    /// For a secret whose parts may be ordinary text, such as a URL's path. No part of it matches but its start.
    pub fn add_without_fragments(&mut self, secret: &str) {
        list_encodings(secret).into_iter().for_each(|encoding| self.add_pattern(encoding));
    }

    /// For a secret that may be composite, such as `key:secret` or a cookie. A server may echo one field alone.
    pub fn add_with_fields(&mut self, secret: &str) {
        self.add(secret);
        let fields = secret.split([' ', ',', ';', ':', '=', '"', '@', '&']);
        fields.filter(|field| is_possible_secret(field)).for_each(|field| self.add(field));
    }

    /// For text that may be a secret or ordinary words, such as a path segment, a topic or a user name.
    pub fn add_unless_a_word(&mut self, text: &str) {
        text.split(ID_PLACEHOLDER).filter(|part| is_possible_secret(part)).for_each(|part| self.add_with_fields(part));
    }

    pub fn add_login(&mut self, username: &str, password: &str) {
        // Some services take their key as the user name, with no password or a dummy one.
        self.add(if password.len() > 1 { password } else { username });
        self.add_unless_a_word(username);
    }

    /// Adds each path segment and query value that is named as a credential or is not ordinary text.
    pub fn add_url(&mut self, url: &Url) {
        let mut previous_segment = "";
        for segment in url.path().split('/') {
            let is_credential = matches!(previous_segment, "key" | "token" | "secret");
            self.add_url_part(segment, is_credential);
            previous_segment = segment;
        }
        for pair in url.query().unwrap_or_default().split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            self.add_unless_a_word(name);
            self.add_url_part(value, is_credential_name(name));
        }
    }

    pub fn extend(&mut self, other: &Self) {
        other.patterns.iter().for_each(|pattern| self.add_pattern(pattern.bytes.clone()));
        Arc::make_mut(&mut self.fragments).extend(&other.fragments);
    }

    fn add_url_part(&mut self, encoded: &str, is_credential: bool) {
        let part = percent_decode_str(encoded).decode_utf8_lossy();
        if is_credential && !part.contains(ID_PLACEHOLDER) {
            self.add_with_fields(&part);
        } else {
            self.add_unless_a_word(&part);
        }
    }

    fn add_pattern(&mut self, bytes: Vec<u8>) {
        if self.patterns.iter().all(|pattern| pattern.bytes != bytes) {
            let prefix = Finder::new(&bytes[..bytes.len().min(PREFIX_BYTES)]).into_owned();
            Arc::make_mut(&mut self.patterns).push(Pattern { bytes, prefix });
        }
    }

    /// How many bytes past the end of an excerpt are needed to recognize a secret that crosses it.
    pub fn margin(&self) -> usize {
        if self.patterns.is_empty() { 0 } else { PREFIX_BYTES * MAX_ESCAPED_BYTES_PER_BYTE }
    }

    /// The first `length` bytes of `text`, without secrets.
    pub fn excerpt(&self, text: &str, length: usize) -> String {
        let length = text.floor_char_boundary(length);
        let searched = &text.as_bytes()[..text.len().min(length + self.margin())];
        let mut ranges = if self.patterns.is_empty() { Vec::new() } else { self.find_secrets(searched, 0) };
        ranges.sort_by_key(|range| range.start);
        let (mut excerpt, mut consumed) = (String::new(), 0);
        for range in ranges.into_iter().filter(|range| range.start < length) {
            let start = text.floor_char_boundary(range.start);
            if start > consumed || excerpt.is_empty() {
                excerpt.extend([&text[consumed..start], MASK]);
            }
            consumed = consumed.max(text.ceil_char_boundary(range.end));
        }
        excerpt + &text[consumed.min(length)..length]
    }

    /// Searches `text`, and then `text` without its outer layer of escapes. `depth` layers are already removed.
    fn find_secrets(&self, text: &[u8], depth: usize) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.patterns.iter().flat_map(|pattern| pattern.find_matches(text)).collect();
        ranges.extend(self.fragments.find_matches(text));
        if depth < MAX_ESCAPE_LAYERS
            && let Some(unescaped) = Unescaped::from_source(text)
        {
            let inner = self.find_secrets(&unescaped.bytes, depth + 1).into_iter();
            ranges.extend(inner.map(|range| unescaped.map_to_source(range.start)..unescaped.map_to_source(range.end)));
        }
        ranges
    }
}

impl Pattern {
    /// Each occurrence of the prefix, extended as far as the text equals the pattern. Matches may overlap.
    fn find_matches(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let find_from = |offset: usize| Some(offset + self.prefix.find(&text[offset..])?);
        let starts = iter::successors(find_from(0), move |start| find_from(start + 1));
        let count_equal = |start: usize| iter::zip(&text[start..], &self.bytes).take_while(|(a, b)| a == b).count();
        starts.map(move |start| start..start + count_equal(start)).filter(|range| {
            let mut neighbors = text[..range.start].last().into_iter().chain(text.get(range.end));
            self.bytes.len() >= MIN_SUBSTRING_BYTES || !neighbors.any(u8::is_ascii_alphanumeric)
        })
    }
}

fn is_possible_secret(text: &str) -> bool {
    text.len() >= MIN_SUBSTRING_BYTES && !is_ordinary_text(text)
}

/// The byte sequences that stand for `secret` once escapes are removed.
fn list_encodings(secret: &str) -> Vec<Vec<u8>> {
    let mut encodings = Vec::new();
    if secret.len() < 2 {
        return encodings;
    }
    // A form has `+` for a space, and a server that decodes one reads `+` as a space.
    let mut variants = vec![secret.to_owned(), secret.replace(' ', "+"), secret.replace('+', " ")];
    // `FragmentIndex` ignores only the case of ASCII letters.
    if !secret.is_ascii() {
        variants.extend([secret.to_lowercase(), secret.to_uppercase()]);
    }
    for variant in variants {
        // In Latin-1, and its UTF-8 read as Latin-1, which is how many servers read headers.
        encodings.extend(variant.chars().map(u8::try_from).collect::<Result<Vec<_>, _>>());
        encodings.push(variant.bytes().map(char::from).collect::<String>().into_bytes());
        // Unescaping the text also alters a secret that contains what looks like an escape.
        let unescape = |bytes: &Vec<u8>| Some(Unescaped::from_source(bytes)?.bytes);
        encodings.extend(iter::successors(Some(variant.into_bytes()), unescape).take(MAX_ESCAPE_LAYERS));
    }
    // UTF-16 without its last byte matches both byte orders of ASCII.
    let utf16: Vec<_> = secret.encode_utf16().flat_map(u16::to_le_bytes).collect();
    encodings.push(utf16[..utf16.len() - 1].to_vec());
    for encoded in list_base64_forms(secret).filter(|encoded| encoded.len() >= MIN_BASE64_BYTES) {
        encodings.extend([encoded.replace('+', "-").replace('/', "_").into_bytes(), encoded.into_bytes()]);
    }
    if secret.len() >= MIN_SUBSTRING_BYTES {
        encodings.push(hex::encode(secret).into_bytes());
    }
    encodings
}

/// The base64 of `secret` alone, and at each of three alignments in a longer text, such as `user:secret`. Those
/// leave out the characters that also encode bits of the neighboring bytes.
fn list_base64_forms(secret: &str) -> impl Iterator<Item = String> {
    let encode_at = |offset: usize| {
        let encoded = BASE64_STANDARD.encode([&[0; 2][..offset], secret.as_bytes()].concat());
        encoded[(offset * 8).div_ceil(6)..(offset + secret.len()) * 8 / 6].to_owned()
    };
    iter::once(BASE64_STANDARD.encode(secret)).chain((0..3).map(encode_at))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redact(secrets: &[&str], text: &str) -> String {
        let mut redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.add(secret));
        redactor.excerpt(text, text.len())
    }

    #[test]
    fn secrets_that_overlap_or_cross_the_cut_leave_nothing() {
        let mut redactor = Redactor::default();
        redactor.add("abcdef");
        redactor.add("defghi");
        assert_eq!(redactor.excerpt("1 abcdefghi 2 abcdef 3", 16), "1 [redacted] 2 [redacted]");
        assert_eq!(redactor.excerpt(r"1 \u0061%62cde&#102; 2", 9), "1 [redacted]");
    }

    #[test]
    fn each_escaping_is_redacted_and_the_text_around_it_is_unchanged() {
        let echoes = [
            (
                "ab+cd/e=",
                r"ab\u002Bcd\/e\u003d ab%2bcd%2Fe%3D ab&#43;cd&#x2F;e&equals; ab\x2bcd\057e\= ab%252Bcd%u002fe=",
            ),
            (
                "ab+cd/e=",
                r"ab\\u002Bcd\\\/e= ab&amp;#43;cd/e= ab\u0026#x2b;cd%5C%2Fe= ab\u{2b}cd\U0000002Fe= YWIrY2QvZT0=",
            ),
            (
                "pä ß1",
                r"p%C3%A4+%C3%9F1 p%E4%20%DF1 p&auml;&#32;&szlig;1 p\xc3\xa4\x20\xc3\x9f1 p\u00c3\u00a4+\u00c3\u009f1",
            ),
            ("key1", "k\0e\0y\x001"),
            ("key🚚1", r"key\ud83d\ude9a1 key&#x1F69A;1 key\u{1f69a}1"),
            (r#"a%41"b\n&lt;"#, r#"a%41\"b\\n&lt; a%41&quot;b\n&amp;lt; a%2541%22b%5Cn%26lt%3B"#),
        ];
        for (secret, echoes) in echoes {
            for echo in echoes.split(' ') {
                assert_eq!(
                    redact(&[secret], &format!(r"\u00e9 &lt;{echo}%20é")),
                    r"\u00e9 &lt;[redacted]%20é",
                    "{echo}"
                );
            }
        }
    }

    #[test]
    fn a_secret_inside_longer_base64_is_redacted() {
        for username in ["a", "an", "ann"] {
            let encoded = BASE64_STANDARD.encode(format!("{username}:open-sesame-1"));
            let redacted = redact(&["open-sesame-1"], &encoded);
            assert!(redacted.replace(MASK, "").len() <= encoded.len() - 16, "{redacted}");
        }
    }

    #[test]
    fn a_short_secret_is_redacted_when_wrapped_or_in_another_case() {
        assert_eq!(redact(&["x7Kq2z"], "1 X7KQ2Z, x7K\nq2z 2"), "1 [redacted], [redacted] 2");
        assert_eq!(redact(&["swordfish"], "1 SWORDFISH, sword\nfish 2"), "1 [redacted], [redacted] 2");
        assert_eq!(redact(&["größe-ä1"], "1 GRÖSSE-Ä1 2"), "1 [redacted] 2");
    }

    #[test]
    fn words_that_a_secret_contains_stay_readable() {
        let text = "Test failed: Production is at esteem level, see customers";
        assert_eq!(redact(&["test", "production-9f8e7d6c", "x81_customers"], text), text);
    }

    #[test]
    fn the_middle_of_a_long_secret_is_redacted_at_the_end_of_an_excerpt() {
        let mut random = fastrand::Rng::with_seed(1);
        let secret: String = (0..2_000).map(|_| random.alphanumeric()).collect();
        let mut redactor = Redactor::default();
        redactor.add(&secret);
        assert_eq!(redactor.excerpt(&format!("got {}", &secret[4..]), 100), "got [redacted]");
    }

    #[test]
    fn a_truncated_secret_is_redacted_and_a_tiny_one_only_as_a_word() {
        assert_eq!(redact(&["0123456789abcdefghijklmnop"], "bad: 0123456789abcdefgh..."), "bad: [redacted]...");
        assert_eq!(redact(&["pas"], "password 'pas' is wrong"), "password '[redacted]' is wrong");
    }
}
