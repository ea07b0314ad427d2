//! A signed JWT by which an OAuth2 client proves itself, in place of a secret (RFC 7523).

use crate::config::{ConfigError, JwtAlgorithm, OAuth2, Place, Provider};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use chrono::Utc;
use ring::{
    rand::SystemRandom,
    signature::{self, EcdsaKeyPair, Ed25519KeyPair, RsaEncoding, RsaKeyPair},
};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

pub const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";
pub const ASSERTION_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const LIFE_IN_SECONDS: i64 = 300;

pub struct Assertion {
    key: PrivateKey,
    header: Value,
    claims: Value,
}

enum PrivateKey {
    Rsa(RsaKeyPair, &'static dyn RsaEncoding),
    Elliptic(EcdsaKeyPair),
    Ed25519(Ed25519KeyPair),
}

impl Assertion {
    /// `None` without `private_key`.
    pub fn configured(
        settings: &OAuth2,
        place: &Place,
        id: &str,
        token_url: &Url,
    ) -> Result<Option<Self>, ConfigError> {
        let Some(pem) = &settings.private_key else { return Ok(None) };
        let (algorithm, key) = load_key(settings, place, &place.reveal("private_key", pem)?)?;
        let mut header = json!({ "typ": "JWT", "alg": algorithm });
        if let Some(key_id) = &settings.key_id {
            let key = if settings.provider == Provider::NetSuite { "certificate_id" } else { "key_id" };
            header["kid"] = place.reveal(key, key_id)?.into();
        }
        let claims = if settings.provider != Provider::Standard {
            json!({ "iss": id, "aud": token_url.as_str(), "scope": settings.scope })
        } else {
            json!({ "iss": id, "aud": token_url.as_str(), "sub": id })
        };
        Ok(Some(Self { key, header, claims }))
    }

    /// A new one each time, since providers refuse repeats.
    pub fn sign(&self) -> Result<String, &'static str> {
        let (mut claims, now) = (self.claims.clone(), Utc::now().timestamp());
        claims["iat"] = now.into();
        claims["exp"] = (now + LIFE_IN_SECONDS).into();
        claims["jti"] = Uuid::new_v4().to_string().into();
        let signed = [&self.header, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self.key.sign(signed.as_bytes()).ok_or("signing with `private_key` failed")?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// Returns the key with `settings.algorithm`, or else with the default algorithm for its type.
fn load_key(settings: &OAuth2, config_path: &Place, pem: &str) -> Result<(JwtAlgorithm, PrivateKey), ConfigError> {
    use JwtAlgorithm::{EdDsa, Es256, Es384, Ps256, Rs256};
    let parse = |algorithm| Some((algorithm, PrivateKey::parse(pem, algorithm)?));
    let rsa_default = if settings.provider == Provider::Google { Rs256 } else { Ps256 };
    let default = [rsa_default, Es256, Es384, EdDsa].into_iter().find_map(parse).ok_or_else(|| {
        let fix = "make one with `openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256`";
        let problem = format!("is not an unencrypted RSA, P-256, P-384 or Ed25519 key in PKCS #8 PEM; {fix}");
        config_path.error("private_key", problem)
    })?;
    let Some(algorithm) = settings.algorithm else { return Ok(default) };
    parse(algorithm).ok_or_else(|| {
        let (requested, supported) = (json!(algorithm), json!(default.0));
        config_path
            .error("algorithm", format!("{requested} does not fit `private_key`, which is a key for {supported}"))
    })
}

impl PrivateKey {
    /// `None` unless `pem` is a key for `algorithm`.
    fn parse(pem: &str, algorithm: JwtAlgorithm) -> Option<Self> {
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()?;
        let der = key.secret_der();
        let parse_rsa = |padding: &'static dyn RsaEncoding| {
            RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der)).map(|key| Self::Rsa(key, padding))
        };
        let parse_ecdsa = |curve| EcdsaKeyPair::from_pkcs8(curve, der, &SystemRandom::new()).map(Self::Elliptic);
        let parsed = match algorithm {
            JwtAlgorithm::Rs256 => parse_rsa(&signature::RSA_PKCS1_SHA256),
            JwtAlgorithm::Rs384 => parse_rsa(&signature::RSA_PKCS1_SHA384),
            JwtAlgorithm::Rs512 => parse_rsa(&signature::RSA_PKCS1_SHA512),
            JwtAlgorithm::Ps256 => parse_rsa(&signature::RSA_PSS_SHA256),
            JwtAlgorithm::Ps384 => parse_rsa(&signature::RSA_PSS_SHA384),
            JwtAlgorithm::Ps512 => parse_rsa(&signature::RSA_PSS_SHA512),
            JwtAlgorithm::Es256 => parse_ecdsa(&signature::ECDSA_P256_SHA256_FIXED_SIGNING),
            JwtAlgorithm::Es384 => parse_ecdsa(&signature::ECDSA_P384_SHA384_FIXED_SIGNING),
            // OpenSSL writes PKCS #8 version 1, which has no public key to check.
            JwtAlgorithm::EdDsa => Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).map(Self::Ed25519),
        };
        parsed.ok()
    }

    fn sign(&self, message: &[u8]) -> Option<Vec<u8>> {
        let random = SystemRandom::new();
        match self {
            Self::Rsa(key, padding) => {
                let mut signature = vec![0; key.public().modulus_len()];
                key.sign(*padding, &random, message, &mut signature).ok().map(|()| signature)
            }
            Self::Ed25519(key) => Some(key.sign(message).as_ref().to_vec()),
            Self::Elliptic(key) => Some(key.sign(&random, message).ok()?.as_ref().to_vec()),
        }
    }
}
