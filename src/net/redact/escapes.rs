//! Removes one layer of backslash escapes, percent-encoding and HTML or XML entities, in any mixture.

use memchr::{memchr, memchr3_iter};

/// `&CounterClockwiseContourIntegral;`
const MAX_ENTITY_BYTES: usize = 33;

pub struct Unescaped {
    pub bytes: Vec<u8>,
    /// For the end of each escape, its offset in `bytes` and its offset in the source.
    escape_ends: Vec<(usize, usize)>,
}

enum Decoded {
    Byte(u8),
    Char(char),
}

impl Unescaped {
    /// `None`, without an allocation, if `source` has no escape.
    pub fn from_source(source: &[u8]) -> Option<Self> {
        let (mut bytes, mut escape_ends, mut consumed) = (Vec::new(), Vec::new(), 0);
        for start in memchr3_iter(b'\\', b'%', b'&', source) {
            if start >= consumed
                && let Some((decoded, length)) = decode_escape(&source[start..])
            {
                bytes.extend_from_slice(&source[consumed..start]);
                match decoded {
                    Decoded::Byte(byte) => bytes.push(byte),
                    Decoded::Char(character) => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
                }
                consumed = start + length;
                escape_ends.push((bytes.len(), consumed));
            }
        }
        (consumed > 0).then(|| {
            bytes.extend_from_slice(&source[consumed..]);
            Self { bytes, escape_ends }
        })
    }

    /// Converts an offset in `bytes` to the offset in the source.
    pub fn map_to_source(&self, offset: usize) -> usize {
        let escapes_before = &self.escape_ends[..self.escape_ends.partition_point(|(end, _)| *end <= offset)];
        escapes_before.last().map_or(offset, |(end, source_end)| source_end + (offset - end))
    }
}

/// Returns the value and the length of the escape at the start of `text`.
fn decode_escape(text: &[u8]) -> Option<(Decoded, usize)> {
    let parse_byte =
        |start, end, radix| Some((Decoded::Byte(parse_digits(text.get(start..end)?, radix)?.try_into().ok()?), end));
    let parse_char = |digits: &[u8], length| Some((Decoded::Char(char::from_u32(parse_digits(digits, 16)?)?), length));
    match text {
        [b'\\', b'u' | b'x', b'{', rest @ ..] => {
            let digit_count = rest.iter().take(9).position(|byte| *byte == b'}')?;
            parse_char(&rest[..digit_count], digit_count + 4)
        }
        [b'\\' | b'%', b'u', ..] => decode_utf16_escape(text),
        [b'\\', b'U', rest @ ..] => parse_char(rest.get(..8)?, 10),
        [b'\\', b'x', ..] => parse_byte(2, 4, 16),
        [b'\\', b'0'..=b'3', ..] => parse_byte(1, 4, 8),
        [b'\\', b'n', ..] => Some((Decoded::Byte(b'\n'), 2)),
        [b'\\', b'r', ..] => Some((Decoded::Byte(b'\r'), 2)),
        [b'\\', b't', ..] => Some((Decoded::Byte(b'\t'), 2)),
        [b'\\', byte, ..] if byte.is_ascii_punctuation() || *byte == b' ' => Some((Decoded::Byte(*byte), 2)),
        [b'%', ..] => parse_byte(1, 3, 16),
        [b'&', ..] => {
            let entity = str::from_utf8(&text[..=memchr(b';', &text[..text.len().min(MAX_ENTITY_BYTES)])?]).ok()?;
            let character = html_escape::decode_html_entities(entity).parse().ok()?;
            Some((Decoded::Char(character), entity.len()))
        }
        _ => None,
    }
}

/// `\uXXXX` or `%uXXXX`, or two of them for a surrogate pair.
fn decode_utf16_escape(text: &[u8]) -> Option<(Decoded, usize)> {
    let escapes = text.as_chunks::<6>().0.iter().take_while(|escape| escape[..2] == text[..2]);
    let code_units = escapes.map_while(|escape| parse_digits(&escape[2..], 16)).map(|unit| unit as u16);
    let character = char::decode_utf16(code_units).next()?.ok()?;
    Some((Decoded::Char(character), 6 * character.len_utf16()))
}

/// `digits` has at most 8 bytes. Unlike `from_str_radix`, this rejects a sign.
fn parse_digits(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0, |number, digit| Some(number * radix + char::from(*digit).to_digit(radix)?))
}
