//! A refresh token that its provider may replace with each use, and revoke if an old one is presented. All its users, in
//! any process, take turns and share the result.

use crate::model::Time;
use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures_util::future::BoxFuture;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hmac,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use tokio::time::{Instant, timeout_at};

/// By credential id.
static CACHES: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Cache>>>> = Mutex::new(BTreeMap::new());

/// Where grants are kept for all processes and nodes.
pub trait GrantStore: Send + Sync {
    /// Waits until no other process has the credential's lock.
    fn lock<'a>(&'a self, credential_id: &'a str, deadline: Instant) -> BoxFuture<'a, Result<Box<dyn GrantLock>>>;

    fn directory(&self) -> &Path;
}

pub trait GrantLock: Send + Sync {
    fn load(&self) -> BoxFuture<'_, Result<Option<String>>>;

    fn save<'a>(&'a self, ciphertext: &'a str) -> BoxFuture<'a, Result<()>>;

    fn release(self: Box<Self>) -> BoxFuture<'static, ()>;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AccessToken {
    pub value: String,
    pub received_at: Time,
    pub renew_at: Option<Time>,
}

/// A new refresh token counts even if the rest of the response is unusable.
pub struct TokenResponse {
    pub access_token: Result<AccessToken>,
    pub refresh_token: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Grant {
    /// The number of refreshes so far, by which the newest copy is known.
    generation: u64,
    refresh_token: String,
    /// By a digest of the request that got each, since scopes may differ.
    access_tokens: BTreeMap<String, AccessToken>,
}

/// Everything here derives from the token in the config, so a new one there starts afresh.
pub struct RefreshToken {
    configured: String,
    credential_id: String,
    key: LessSafeKey,
    store: Arc<dyn GrantStore>,
}

/// This process's newest copy of a grant.
#[derive(Default)]
struct Cache {
    grant: Option<Grant>,
    is_saved: bool,
}

impl RefreshToken {
    pub fn new(configured: String, store: Arc<dyn GrantStore>) -> Self {
        let derive = |purpose: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, configured.as_bytes()), purpose);
        let key = UnboundKey::new(&CHACHA20_POLY1305, derive(b"rowhook grant key").as_ref());
        Self {
            credential_id: hex::encode(&derive(b"rowhook grant id").as_ref()[..16]),
            key: LessSafeKey::new(key.expect("both have 256 bits")),
            configured,
            store,
        }
    }

    /// The shared access token for `request_digest` if `is_usable` accepts it. Otherwise `refresh` exchanges the current
    /// refresh token for a new access token, and maybe a new refresh token. `deadline` limits the wait for other users.
    pub async fn get_access_token<F: Future<Output = Result<TokenResponse>>>(
        &self,
        request_digest: &str,
        is_usable: impl Fn(&AccessToken) -> bool,
        refresh: impl FnOnce(String) -> F,
        deadline: Instant,
    ) -> Result<AccessToken> {
        let find_token =
            |grant: &Grant| grant.access_tokens.get(request_digest).filter(|token| is_usable(token)).cloned();
        let cache = CACHES.lock().expect("no holder panics").entry(self.credential_id.clone()).or_default().clone();
        let cache = timeout_at(deadline, cache.lock()).await.ok();
        let mut cache = cache.context("another refresh of the same token has not ended within `timeout`")?;
        if let Some(token) = cache.grant.as_ref().filter(|_| cache.is_saved).and_then(find_token) {
            return Ok(token);
        }
        let lock = self.store.lock(&self.credential_id, deadline).await?;
        let result = async {
            let stored = lock.load().await?.map(|ciphertext| self.decrypt(&ciphertext)).transpose()?;
            let stored_generation = stored.as_ref().map(|grant| grant.generation);
            let mut grant = self.select_newest([cache.grant.clone(), stored])?;
            let token = match find_token(&grant) {
                Some(token) => Ok(token),
                None => {
                    let TokenResponse { access_token, refresh_token } = refresh(grant.refresh_token.clone()).await?;
                    grant.generation += 1;
                    grant.refresh_token = refresh_token.unwrap_or(grant.refresh_token);
                    access_token
                        .inspect(|token| drop(grant.access_tokens.insert(request_digest.to_owned(), token.clone())))
                }
            };
            *cache = Cache { grant: Some(grant.clone()), is_saved: false };
            let ciphertext = self.encrypt(&grant)?;
            self.write_copy(&ciphertext);
            if stored_generation != Some(grant.generation) {
                lock.save(&ciphertext).await?;
            }
            cache.is_saved = true;
            let _ = fs::remove_file(self.get_legacy_path());
            token
        }
        .await;
        lock.release().await;
        result
    }

    /// The newest of `grants` and the copy in the file.
    fn select_newest(&self, grants: [Option<Grant>; 2]) -> Result<Grant> {
        let copy = read_file(&self.get_copy_path())?.map(|ciphertext| self.decrypt(&ciphertext)).transpose()?;
        if let Some(newest) = grants.into_iter().chain([copy]).flatten().max_by_key(|grant| grant.generation) {
            return Ok(newest);
        }
        let refresh_token = read_file(&self.get_legacy_path())?.unwrap_or_else(|| self.configured.clone());
        Ok(Grant { generation: 0, refresh_token, access_tokens: BTreeMap::new() })
    }

    fn write_copy(&self, ciphertext: &str) {
        let path = self.get_copy_path();
        if let Err(error) = crate::config::write_durably(&path, ciphertext, 0o600) {
            tracing::warn!("cannot write {}: {error}", path.display());
        }
    }

    /// A second copy, which outlives an outage or a restore of the store.
    fn get_copy_path(&self) -> PathBuf {
        self.store.directory().join(format!("oauth-grant-{}", self.credential_id))
    }

    /// Where release 0.1 kept the rotated token in clear text.
    fn get_legacy_path(&self) -> PathBuf {
        self.store.directory().join(format!("refresh-token-{}", hex::encode(&Sha256::digest(&self.configured)[..8])))
    }

    fn encrypt(&self, grant: &Grant) -> Result<String> {
        let (mut nonce, mut bytes) = ([0; NONCE_LEN], serde_json::to_vec(grant)?);
        getrandom::fill(&mut nonce)?;
        let sealed = self.key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes);
        sealed.ok().context("cannot encrypt the refresh token")?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    fn decrypt(&self, ciphertext: &str) -> Result<Grant> {
        let open = || {
            let mut bytes = BASE64_STANDARD.decode(ciphertext).ok()?;
            let (nonce, sealed) = bytes.split_first_chunk_mut()?;
            let json = self.key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), sealed).ok()?;
            serde_json::from_slice(json).ok()
        };
        open().context("the saved refresh token is damaged; authorize rowhook again, and set the new `refresh_token`")
    }
}

fn read_file(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}
