//! Heuristics for parts of a request that may be a secret or ordinary text.

use chrono::NaiveDate;

const CREDENTIAL_NAME_PATTERNS: [&str; 13] = [
    "auth",
    "cookie",
    "token",
    "secret",
    "sig",
    "hmac",
    "key",
    "pass",
    "pwd",
    "credential",
    "session",
    "jwt",
    "assertion",
];
/// Words that contain one of the patterns by coincidence.
const ORDINARY_NAME_WORDS: [&str; 8] =
    ["author", "authors", "keyword", "keywords", "assignee", "assigned", "design", "passenger"];
/// A name that combines one of these with other words is meant to be confidential.
const SECRET_LABELS: [&str; 2] = ["secret", "private"];
/// Enough for a Unix time or a 32-bit id.
const MAX_DIGIT_COUNT: usize = 10;
const MAX_WORD_LETTERS: usize = 15;
const MAX_CONSONANT_RUN: usize = 4;

/// Whether a header or query parameter with this name carries a credential.
pub fn is_credential_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut words = split_tokens(&name).filter(|word| !ORDINARY_NAME_WORDS.contains(word));
    name != "idempotency-key" && words.any(|word| CREDENTIAL_NAME_PATTERNS.iter().any(|pattern| word.contains(pattern)))
}

/// Whether `text` is a timestamp, or is made of words, short numbers and versions.
pub fn is_ordinary_text(text: &str) -> bool {
    let is_timestamp = NaiveDate::parse_and_remainder(text, "%Y-%m-%d")
        .is_ok_and(|(_, time)| time.chars().all(|character| "0123456789T:.+-Z ".contains(character)));
    let digit_count = text.bytes().filter(u8::is_ascii_digit).count();
    let lowercase = text.to_lowercase();
    let is_labelled_secret =
        SECRET_LABELS.iter().any(|label| lowercase.contains(label) && lowercase.trim_end_matches('s') != *label);
    is_timestamp || (digit_count <= MAX_DIGIT_COUNT && !is_labelled_secret && split_tokens(text).all(is_ordinary_token))
}

fn split_tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|token| !token.is_empty())
}

fn is_ordinary_token(token: &str) -> bool {
    let letters = token.trim_end_matches(|character: char| character.is_ascii_digit());
    match token.len() - letters.len() {
        _ if token.len() <= 3 || letters.is_empty() => true,
        0 => is_camel_case_of_words(token),
        // Such as `oauth2` and `base64`.
        1 | 2 if token.len() <= 6 => is_word(letters),
        // Such as `v2027` and `v1beta1`.
        _ => letters.strip_prefix('v').is_some_and(|rest| {
            matches!(rest.trim_start_matches(|character: char| character.is_ascii_digit()), "" | "alpha" | "beta")
        }),
    }
}

fn is_camel_case_of_words(token: &str) -> bool {
    if !token.contains(char::is_lowercase) {
        return is_word(token);
    }
    let boundaries: Vec<_> = token.match_indices(char::is_uppercase).map(|(index, _)| index).collect();
    let (starts, ends) = ([0].iter().chain(&boundaries), boundaries.iter().copied().chain([token.len()]));
    // Random letters change case far more often than words do.
    boundaries.len() * 4 <= token.len() && starts.zip(ends).all(|(&start, end)| is_word(&token[start..end]))
}

fn is_word(letters: &str) -> bool {
    let is_vowel = |letter: char| !letter.is_ascii() || "aeiouyAEIOUY".contains(letter);
    letters.chars().all(char::is_alphabetic)
        && letters.chars().count() <= MAX_WORD_LETTERS
        && letters.split(is_vowel).all(|consonants| consonants.len() <= MAX_CONSONANT_RUN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_numbers_and_versions_are_ordinary() {
        let texts = "customers sales_order_lines SalesOrders businessPartners salesOrderID WEBHOOKS aufträge oauth2 \
                     orders.json v2 v60.0 v1beta1 2027 1234567 2027-01 2027-01-08T10:00:00.123Z en-US b2b \
                     application/vnd.api+json id,name,updated_at subscriptions private secrets";
        for text in texts.split(' ') {
            assert!(is_ordinary_text(text), "{text}");
        }
    }

    #[test]
    fn keys_and_long_numbers_are_not_ordinary() {
        let texts = "T024BE7LD XXXXXXXXXXXXXXXXXXXXXXXX o2r7ufx hunter22 qwxzkjhvbn aBcDeFgHiJ 4821-9931-2231-8842 \
                     correcthorsebatterystaple 0b9f6c1e-52aa-4d0e-9c1b-7e3f5a8d2c44 my-secret-path sk_live_4eC39Hq";
        for text in texts.split(' ') {
            assert!(!is_ordinary_text(text), "{text}");
        }
    }

    #[test]
    fn random_tokens_are_not_ordinary() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..10_000 {
            let token: String = (0..24).map(|_| random.alphanumeric()).collect();
            assert!(!is_ordinary_text(&token), "{token}");
        }
    }

    #[test]
    fn credential_names() {
        for name in ["Authorization", "X-Api-Key", "apikey", "access_token", "sig", "Cookie", "X-Author-Token"] {
            assert!(is_credential_name(name), "{name}");
        }
        for name in ["X-Api-Version", "Idempotency-Key", "author", "keyword", "status"] {
            assert!(!is_credential_name(name), "{name}");
        }
    }
}
