//! OAuth2 access tokens, by client credentials, a refresh token or a JWT.

use super::{
    assertion::{ASSERTION_GRANT, ASSERTION_TYPE, Assertion},
    credentials,
    redact::Redactor,
    refresh_token::{AccessToken, GrantStore, RefreshToken, TokenResponse},
    response,
    transport::Transport,
};
use crate::{
    config::{ClientAuth, ConfigError, Connection, OAuth2, Provider},
    model::{Code, Reply, Time},
};
use anyhow::{Context, Result, anyhow, bail};
use chrono::Utc;
use reqwest::{
    Method, Request,
    header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};
use tokio_util::task::TaskTracker;
use url::{Url, form_urlencoded};

const MAX_TOKEN_RESPONSE_BYTES: usize = 1 << 20;
const EARLY_RENEWAL: Duration = Duration::from_secs(60);
/// How long after its caller's timeout a refresh still waits for the response.
const REFRESH_GRACE_PERIOD: Duration = Duration::from_secs(15);

/// Refreshes run as tasks of their own, so that no timeout, reload or shutdown drops a rotated token.
static REFRESHES: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

pub struct Tokens {
    pub(super) transport: Transport,
    pub(super) url: Url,
    headers: HeaderMap,
    fields: Vec<(&'static str, String)>,
    assertion: Option<Assertion>,
    provider: Provider,
    refresh: Option<RefreshToken>,
    redactor: Redactor,
    created_at: Time,
    current: Mutex<Option<Arc<Token>>>,
}

pub struct Token {
    pub header: HeaderValue,
    /// Knows this token beside the connection's other secrets.
    pub redactor: Redactor,
    access: AccessToken,
}

impl Tokens {
    pub fn new(
        connection: &Connection,
        settings: &OAuth2,
        mut redactor: Redactor,
        grant_store: Option<Arc<dyn GrantStore>>,
    ) -> Result<Self, ConfigError> {
        let place = connection.place.child(match settings.provider {
            Provider::Standard => "oauth2",
            Provider::NetSuite => "netsuite",
            Provider::Google => "service_account",
        });
        let url_key =
            if settings.provider == Provider::Google { "service_account.token_uri" } else { "oauth2.token_url" };
        let url = connection.reveal_url(url_key, &settings.token_url)?;
        redactor.add_url(&url);
        let id = place.reveal("client_id", &settings.client_id)?;
        let secret = settings.client_secret.as_ref().map(|secret| place.reveal("client_secret", secret)).transpose()?;
        let refresh = settings.refresh_token.as_ref().map(|token| place.reveal("refresh_token", token)).transpose()?;
        [&secret, &refresh].into_iter().flatten().for_each(|secret| redactor.add(secret));

        let mut headers = HeaderMap::from_iter([
            (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
            (ACCEPT, HeaderValue::from_static("application/json")),
        ]);
        let grant_type = if refresh.is_some() { "refresh_token" } else { "client_credentials" };
        let mut fields = vec![("grant_type", grant_type.to_owned())];
        fields.extend(settings.scope.clone().map(|scope| ("scope", scope)));
        fields.extend(settings.audience.clone().map(|audience| ("audience", audience)));
        let assertion = Assertion::configured(settings, &place, &id, &url)?;
        match (secret, settings.client_auth) {
            _ if settings.provider == Provider::NetSuite => fields.truncate(1),
            _ if settings.provider == Provider::Google => fields = vec![("grant_type", ASSERTION_GRANT.to_owned())],
            (Some(secret), ClientAuth::Basic) => {
                let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let login = credentials::basic(&encode(&id), &encode(&secret));
                redactor.add(login.trim_start_matches("Basic "));
                headers.insert(AUTHORIZATION, login.try_into().expect("base64 is a valid header"));
            }
            (secret, _) => {
                fields.extend([("client_id", id)].into_iter().chain(secret.map(|secret| ("client_secret", secret))))
            }
        }
        let refresh = refresh.zip(grant_store).map(|(token, store)| RefreshToken::new(token, store));
        Ok(Self {
            transport: Transport::new(connection, &url)?,
            url,
            headers,
            fields,
            assertion,
            provider: settings.provider,
            refresh,
            redactor,
            created_at: Utc::now(),
            current: Mutex::default(),
        })
    }

    /// The cached token, unless it is about to expire or is the one that was `refused`. `known_secrets` are
    /// those of the connection.
    pub async fn get(
        self: &Arc<Self>,
        refused: Option<&Token>,
        known_secrets: &Redactor,
        deadline: Instant,
    ) -> Result<Arc<Token>, Reply> {
        let mut current = self.current.lock().await;
        let refused = refused.map(|token| &token.access);
        if let Some(token) = current.as_ref().filter(|token| is_usable(&token.access, refused)) {
            return Ok(token.clone());
        }
        let token = async {
            let access = match self.refresh {
                Some(_) => REFRESHES.spawn(self.clone().refresh_shared_token(refused.cloned(), deadline)).await??,
                None => self.request_token(None, deadline).await?.access_token?,
            };
            let mut redactor = self.redactor.clone();
            redactor.extend(known_secrets);
            redactor.add(&access.value);
            let header = format!("Bearer {}", access.value).try_into().ok().context("the token is not printable")?;
            anyhow::Ok(Token { header, redactor, access })
        };
        let unavailable =
            |cause| Reply::new(Code::Unreachable("oauth2"), format!("cannot get an OAuth2 token: {cause:#}"));
        Ok(current.insert(Arc::new(token.await.map_err(unavailable)?)).clone())
    }

    async fn refresh_shared_token(
        self: Arc<Self>,
        refused: Option<AccessToken>,
        deadline: Instant,
    ) -> Result<AccessToken> {
        let request_digest = hex::encode(Sha256::digest(serde_json::to_vec(&(self.url.as_str(), &self.fields))?));
        let (this, response_deadline) = (&*self, deadline + REFRESH_GRACE_PERIOD);
        let refresh = |token| async move {
            let request = timeout_at(response_deadline, this.request_token(Some(token), response_deadline));
            request.await.ok().context("the provider does not answer")?
        };
        let token = self.refresh.as_ref().expect("the caller has checked it");
        // A restart must get rid of a token whose lifetime is unknown.
        let is_current = |token: &AccessToken| token.renew_at.is_some() || token.received_at >= self.created_at;
        let can_share = |token: &AccessToken| is_current(token) && is_usable(token, refused.as_ref());
        token.get_access_token(&request_digest, can_share, refresh, deadline).await
    }

    async fn request_token(&self, refresh: Option<String>, deadline: Instant) -> Result<TokenResponse> {
        let (mut redactor, requested_at) = (self.redactor.clone(), Utc::now());
        refresh.iter().for_each(|token| redactor.add(token));
        let mut fields: Vec<_> =
            self.fields.iter().cloned().chain(refresh.map(|token| ("refresh_token", token))).collect();
        if let Some(jwt) = self.assertion.as_ref().map(Assertion::sign).transpose().map_err(|cause| anyhow!(cause))? {
            redactor.add(&jwt);
            match self.provider {
                Provider::Google => fields.push(("assertion", jwt)),
                _ => fields.extend([("client_assertion_type", ASSERTION_TYPE.to_owned()), ("client_assertion", jwt)]),
            }
        }
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = || {
            let mut request = Request::new(Method::POST, self.url.clone());
            (*request.headers_mut(), *request.body_mut()) = (self.headers.clone(), Some(form.clone().into()));
            request
        };
        let mut response = self.transport.execute(request).await.map_err(|reply| anyhow!(reply.text))?;
        if !response.status().is_success() {
            bail!(response::reply(response, &redactor, deadline).await.summary());
        }
        // The text is not quoted: it may hold a token under another name.
        let (body, _) = response::read(&mut response, MAX_TOKEN_RESPONSE_BYTES, deadline).await;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let get_token = |name: &str| json[name].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
        // Some providers put it in quotes.
        let seconds = json["expires_in"].to_string().trim_matches('"').parse::<u32>().ok();
        let life = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        let renew_at = life.map(|life| requested_at + life - EARLY_RENEWAL.min(life / 2));
        let access_token =
            get_token("access_token").map(|value| AccessToken { value, received_at: Utc::now(), renew_at });
        Ok(TokenResponse {
            access_token: access_token.context("the provider's answer has no `access_token`"),
            refresh_token: get_token("refresh_token"),
        })
    }
}

/// Call it before the process exits, since only the response to a refresh has the next refresh token.
pub async fn wait_for_refreshes() {
    REFRESHES.close();
    REFRESHES.wait().await;
}

/// A provider may issue the same token again, which then has a later `received_at`.
fn is_usable(token: &AccessToken, refused: Option<&AccessToken>) -> bool {
    token.renew_at.is_none_or(|renew_at| Utc::now() < renew_at) && refused != Some(token)
}
