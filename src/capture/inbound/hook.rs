//! One hook: decides whether a request is taken.

use super::{
    BodyBudget, Head, Parsed, Rejection, body::decode_body, compression::Compression, headers, records, verify,
};
use crate::{
    capture::Intake,
    config::{Config, ConfigError, Inbound, MIN_SECRET_CHARS, Rate, Scheme},
    model::{document, json},
    net::{FailureLimiter, RateLimiter, Redactor},
    store::{ContentKey, Delivery, SeenKey},
};
use chrono::Utc;
use reqwest::StatusCode;
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

/// Without an id, only a copy that follows this closely is surely a repeat: a sender may say the same again later.
const SAME_MOMENT: Duration = Duration::from_secs(2);
const WOOCOMMERCE_ID_LIFETIME: Duration = Duration::from_hours(7 * 24);
const WOOCOMMERCE_ID_HEADER: &str = "x-wc-webhook-delivery-id";
const EXCERPT: usize = 500;
const FAILED_VERIFICATION_RATE: Rate = Rate { count: 30, interval: Duration::from_secs(2) };

pub struct Hook {
    pub settings: Arc<Inbound>,
    pub(super) intake: Intake,
    verifier: verify::Verifier,
    redactor: Redactor,
    rate_limiter: Mutex<RateLimiter>,
    /// Only for a secret that is short enough to guess. Behind a proxy, a guesser has the sender's address, and
    /// would block the sender too.
    failures: Option<FailureLimiter>,
}

/// A request that is to be stored.
pub struct Accepted {
    pub(super) body: Parsed,
    pub(super) headers: String,
    /// Stands for the whole request.
    pub(super) key: Option<SeenKey>,
    /// For a signed request without a `key`.
    pub(super) content_key: Option<ContentKey>,
}

impl Hook {
    /// Reads its secrets.
    pub fn new(config: &Config, settings: &Arc<Inbound>) -> Result<Self, ConfigError> {
        let (secrets, mut redactor) = (settings.secrets()?, Redactor::default());
        secrets.iter().for_each(|secret| redactor.add(secret.trim_start_matches("whsec_")));
        let is_guessable = secrets.iter().any(|secret| secret.chars().count() < MIN_SECRET_CHARS);
        Ok(Self {
            settings: settings.clone(),
            intake: Intake::new(config, settings.name()),
            verifier: verify::Verifier::new(settings.clone(), &secrets)?,
            redactor,
            rate_limiter: Mutex::new(RateLimiter::new(settings.rate_limit)),
            failures: is_guessable.then(|| FailureLimiter::new(FAILED_VERIFICATION_RATE)),
        })
    }

    /// What can be refused before the body is read.
    pub fn screen(&self, head: Head) -> Result<(), Rejection> {
        if self.settings.scheme == Scheme::Token { self.verify(head, &[], None) } else { Ok(()) }
    }

    /// WooCommerce tests a new webhook with an unsigned request, and expects 200.
    pub fn is_ping(&self, body: &[u8]) -> bool {
        let webhook_id = body.strip_prefix(b"webhook_id=").filter(|_| self.settings.scheme == Scheme::Woocommerce);
        webhook_id.is_some_and(|id| !id.is_empty() && id.iter().all(u8::is_ascii_digit))
    }

    /// Notes in `delivery` what it finds out on the way. `screen` must have passed.
    pub fn examine(
        &self,
        head: Head,
        received: &[u8],
        budget: &mut BodyBudget,
        delivery: &mut Delivery,
    ) -> Result<Accepted, Rejection> {
        let compression = Compression::from_head(head)?.filter(|_| !received.is_empty());
        let decompressed = compression.map(|compression| compression.decompress(received, budget)).transpose()?;
        if self.settings.scheme != Scheme::Token {
            self.verify(head, received, decompressed.as_deref())?;
        }
        // Only now, or a stranger could use up the sender's allowance.
        self.take_turn()?;
        let (content_type, body) = (head.get_content_type(), decompressed.as_deref().unwrap_or(received));
        let accepted = self.parse(head, body, budget, delivery);
        if accepted.is_err() || delivery.reason.is_some() {
            let start = &body[..body.len().min(EXCERPT + self.redactor.margin())];
            let text = decode_body(content_type, body).unwrap_or_else(|_| String::from_utf8_lossy(start));
            delivery.excerpt = Some(self.excerpt(&text));
        }
        accepted
    }

    /// Some senders sign before they compress and others after. Either signature proves the content.
    fn verify(&self, head: Head, received: &[u8], decompressed: Option<&[u8]>) -> Result<(), Rejection> {
        let reject = |reason: &str| Rejection::new(StatusCode::UNAUTHORIZED, reason);
        let verify_body = |body| self.verifier.verify(head, body, Utc::now()).map_err(|reason| reject(&reason));
        let is_valid = verify_body(received)? || decompressed.map_or(Ok(false), verify_body)?;
        if let Some(Err(delay)) = self.failures.as_ref().map(|failures| failures.record_attempt(head.peer, !is_valid)) {
            return Err(Rejection::rate_limited("too many requests from this address failed verification", delay));
        }
        if is_valid { Ok(()) } else { Err(reject(self.verifier.describe_mismatch())) }
    }

    fn take_turn(&self) -> Result<(), Rejection> {
        let acquired = self.rate_limiter.lock().unwrap_or_else(PoisonError::into_inner).acquire();
        acquired.map_err(|delay| Rejection::rate_limited("the hook's `rate_limit` is used up", delay))
    }

    fn parse(
        &self,
        head: Head,
        body: &[u8],
        budget: &mut BodyBudget,
        delivery: &mut Delivery,
    ) -> Result<Accepted, Rejection> {
        let settings = &*self.settings;
        let body = Parsed::new(settings, head.get_content_type(), body)
            .map_err(|invalid| Rejection::new(StatusCode::BAD_REQUEST, format!("{invalid}, which is `max_depth`")))?;
        budget.reserve(body.decoded_bytes)?;
        let id = self.delivery_id(head, &body);
        delivery.delivery_id = id.as_deref().map(|id| self.excerpt(id));
        (delivery.format, delivery.reason) =
            (Some(body.format.to_owned()), body.note.as_deref().map(|note| self.excerpt(note)));

        let headers = headers::to_json(head.headers, self.verifier.header(), &self.redactor);
        let (mut count, mut problem, mut has_keys) = (0, None, false);
        let is_found = body.each_record(settings, |record| {
            count += 1;
            if problem.is_none() && count <= settings.max_records {
                problem = records::check(settings, record, &headers).err().map(|why| format!("record {count}: {why}"));
                has_keys = has_keys || settings.dedupe.as_ref().is_some_and(|path| path.first(record).is_some());
            }
        });
        delivery.records = count;
        if count > settings.max_records {
            let reason = format!("it has more than {} records, which is `max_records`", settings.max_records);
            return Err(Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
        if let Some(problem) =
            problem.or_else(|| (!is_found).then(|| format!("there is nothing at {}", settings.records)))
        {
            return Err(Rejection::new(StatusCode::UNPROCESSABLE_ENTITY, self.excerpt(&problem)));
        }
        // A key that the records lack may stand beside them, for the whole request.
        let beside = settings.dedupe.as_ref().filter(|_| !has_keys).and_then(|path| path.first(&body.json));
        let (unique_id, shared_id) = if self.has_shared_ids() { (None, id) } else { (id, None) };
        let unique_id = beside.map(json::plain_text).filter(|key| !key.is_empty()).or(unique_id);
        let key = unique_id.map(|id| SeenKey::new("r", &id)).or_else(|| self.build_signature_key(head));
        let content_key = if key.is_none() { self.build_content_key(head, shared_id, &headers) } else { None };
        Ok(Accepted { body, headers, key, content_key })
    }

    /// The sender's name for the delivery, which it keeps when it tries again.
    fn delivery_id(&self, head: Head, body: &Parsed) -> Option<String> {
        let id = match (&self.settings.dedupe_header, self.settings.scheme) {
            (Some(name), _) => head.header(name.as_str()),
            (None, Scheme::Stripe) => {
                let members = document::members(&body.json);
                return members
                    .iter()
                    .find(|(name, id)| name == "id" && *id != "null")
                    .map(|(_, id)| json::plain_text(id));
            }
            (None, Scheme::Shopify) => head.header("x-shopify-webhook-id").or(head.header("x-shopify-event-id")),
            (None, Scheme::Github) => head.header("x-github-delivery"),
            (None, Scheme::Woocommerce) => head.header(WOOCOMMERCE_ID_HEADER),
            (None, _) => verify::required(head, "webhook-id").ok().or(head.header("idempotency-key")),
        };
        id.map(str::to_owned)
    }

    /// WooCommerce's delivery id is a hash of the webhook and the current second, so different events share one.
    fn has_shared_ids(&self) -> bool {
        self.settings.scheme == Scheme::Woocommerce
            && self.settings.dedupe_header.as_ref().is_none_or(|name| name == WOOCOMMERCE_ID_HEADER)
    }

    /// Whether the signature covers only the body, so that two events may have the same one.
    pub(super) fn signs_only_body(&self) -> bool {
        matches!(self.settings.scheme, Scheme::Hmac | Scheme::Shopify | Scheme::Github | Scheme::Woocommerce)
    }

    /// A signature that covers a timestamp recurs only in a replay.
    fn build_signature_key(&self, head: Head) -> Option<SeenKey> {
        let signs_timestamp = matches!(self.settings.scheme, Scheme::Stripe | Scheme::Standard);
        signs_timestamp.then(|| Some(SeenKey::new("s", verify::required(head, self.verifier.header()).ok()?)))?
    }

    /// One body may be sent for two events, which only a header such as the topic distinguishes.
    fn build_content_key(&self, head: Head, shared_id: Option<String>, headers_json: &str) -> Option<ContentKey> {
        let signature = head.header(self.verifier.header()).filter(|_| self.signs_only_body())?;
        Some(match shared_id {
            Some(id) => {
                let topic = head.header("x-wc-webhook-topic").unwrap_or_default();
                ContentKey::new(&format!("{id} {topic} {signature}"), WOOCOMMERCE_ID_LIFETIME)
            }
            None => ContentKey::new(&format!("{signature} {headers_json}"), SAME_MOMENT),
        })
    }

    fn excerpt(&self, text: &str) -> String {
        self.redactor.excerpt(text, EXCERPT).replace('\0', "\u{fffd}")
    }
}
