//! Whether a request comes from someone who knows the secret. Every comparison takes constant time.

use super::Head;
use crate::{
    config::{ConfigError, Inbound, Scheme},
    model::Time,
    net::Signer,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use subtle::ConstantTimeEq;

pub struct Verifier {
    settings: Arc<Inbound>,
    keys: Vec<Key>,
}

enum Key {
    /// Hashed, so that the time of a comparison says nothing of its length either.
    Token(Vec<u8>),
    Hmac(Hmac<Sha256>),
    Standard(Signer),
}

impl Verifier {
    pub fn new(settings: Arc<Inbound>, secrets: &[String]) -> Result<Self, ConfigError> {
        let key = |secret: &String| match settings.scheme {
            Scheme::Token => Some(Key::Token(Sha256::digest(secret).to_vec())),
            Scheme::Standard => Signer::new(secret).map(Key::Standard),
            _ => Hmac::new_from_slice(secret.as_bytes()).ok().map(Key::Hmac),
        };
        let invalid = || settings.place.error("secret", "is not `whsec_` and base64; `rowhook secret` makes one");
        let keys = secrets.iter().map(key).collect::<Option<_>>().ok_or_else(invalid)?;
        Ok(Self { settings, keys })
    }

    /// The header that holds the proof.
    pub fn header(&self) -> &str {
        let usual = match self.settings.scheme {
            Scheme::Token => "authorization",
            Scheme::Hmac => "x-signature",
            Scheme::Standard => "webhook-signature",
            Scheme::Stripe => "stripe-signature",
            Scheme::Shopify => "x-shopify-hmac-sha256",
            Scheme::Github => "x-hub-signature-256",
            Scheme::Woocommerce => "x-wc-webhook-signature",
        };
        self.settings.header.as_ref().map_or(usual, |name| name.as_str())
    }

    /// Whether the token or signature is right. An error means that the request has none that could be compared.
    pub fn verify(&self, head: Head, body: &[u8], now: Time) -> Result<bool, String> {
        let proof = || required(head, self.header());
        let is_valid = match self.settings.scheme {
            Scheme::Token => return self.verify_token(head),
            Scheme::Hmac | Scheme::Shopify | Scheme::Github | Scheme::Woocommerce => {
                let signature = proof()?.trim_start_matches("sha256=");
                let signature = hex::decode(signature).or_else(|_| BASE64_STANDARD.decode(signature));
                self.has_signed(&[body], &Vec::from_iter(signature))
            }
            Scheme::Stripe => {
                let parts = proof()?.split(',').map(str::trim);
                let timestamp = parts.clone().find_map(|part| part.strip_prefix("t=")).unwrap_or_default();
                let signatures: Vec<_> = parts.filter_map(|part| hex::decode(part.strip_prefix("v1=")?).ok()).collect();
                self.check_window(timestamp, now)?;
                self.has_signed(&[timestamp.as_bytes(), b".", body], &signatures)
            }
            Scheme::Standard => {
                let (signatures, id, timestamp) =
                    (proof()?, required(head, "webhook-id")?, required(head, "webhook-timestamp")?);
                self.check_window(timestamp, now)?;
                self.keys.iter().any(|key| {
                    let Key::Standard(signer) = key else { return false };
                    let expected = signer.sign(id, timestamp, body);
                    signatures.split(' ').any(|given| given.as_bytes().ct_eq(expected.as_bytes()).into())
                })
            }
        };
        Ok(is_valid)
    }

    /// The reason for a rejection after `verify` has returned false.
    pub fn describe_mismatch(&self) -> &'static str {
        match self.settings.scheme {
            Scheme::Token => "the token is missing or wrong",
            _ => "the signature is wrong; check that both sides have the same secret",
        }
    }

    fn verify_token(&self, head: Head) -> Result<bool, String> {
        let Inbound { header, query, .. } = &*self.settings;
        let in_header = head.header(self.header()).filter(|_| header.is_some() || query.is_none());
        let bearer =
            in_header.and_then(|value| value.split_once(' ')).filter(|(kind, _)| kind.eq_ignore_ascii_case("bearer"));
        let parameter = self.settings.token_parameter();
        let in_query = head.query.split('&').find_map(|pair| pair.strip_prefix(parameter?)?.strip_prefix('='));
        // People paste a token with a `+` into a URL as it is, so that is no space here.
        let in_query = in_query.map(|token| percent_decode_str(token).decode_utf8_lossy());
        if in_header.is_none() && in_query.is_none() {
            return Err(self.describe_mismatch().to_owned());
        }
        let mut tokens = in_header.into_iter().chain(bearer.map(|(_, token)| token.trim())).chain(in_query.as_deref());
        let is_known = |token: &str| {
            let given = Sha256::digest(token);
            self.keys.iter().any(|key| matches!(key, Key::Token(known) if known.ct_eq(&given).into()))
        };
        Ok(tokens.any(is_known))
    }

    fn has_signed(&self, parts: &[&[u8]], signatures: &[Vec<u8>]) -> bool {
        self.keys.iter().any(|key| {
            let Key::Hmac(mac) = key else { return false };
            let expected = parts.iter().fold(mac.clone(), Mac::chain_update).finalize().into_bytes();
            signatures.iter().any(|given| given.ct_eq(&expected).into())
        })
    }

    fn check_window(&self, timestamp: &str, now: Time) -> Result<(), String> {
        let signed: i64 = timestamp.parse().map_err(|_| "the signature has no timestamp in Unix seconds")?;
        let tolerance = self.settings.tolerance;
        if signed.abs_diff(now.timestamp()) > tolerance.as_secs() {
            let tolerance = humantime::format_duration(tolerance);
            return Err(format!("the signature's timestamp is more than {tolerance} from now; check both clocks"));
        }
        Ok(())
    }
}

/// Svix sends Standard Webhooks under names of its own.
pub fn required<'a>(head: Head<'a>, name: &str) -> Result<&'a str, String> {
    let value = head.header(name).or_else(|| head.header(&format!("svix-{}", name.strip_prefix("webhook-")?)));
    value.ok_or_else(|| format!("the header {name} is missing"))
}
