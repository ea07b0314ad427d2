//! Lets in those who have the token: programs as a bearer token, people through a login.

use super::{
    failure::Failure,
    pages,
    sessions::{Digest, Session, Sessions},
};
use crate::{
    config::Rate,
    net::FailureLimiter,
    web::{build_retry_after, connections::Peer},
};
use axum::{
    Extension, Form, Router,
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::{Next, from_fn},
    response::{IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::Deserialize;
use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

/// Per client, for the login form and bearer tokens together.
const FAILED_LOGIN_RATE: Rate = Rate { count: 10, interval: Duration::from_secs(2) };
const MAX_REJECTED_BEARERS: usize = 8;

#[derive(Clone)]
pub struct Access {
    token: Digest,
    sessions: Sessions,
    /// Browsers share cookies between the ports of a host, so the name holds the port.
    cookie_name: String,
    failures: Arc<FailureLimiter>,
    /// The latest wrong bearer tokens. A program that repeats an outdated token makes no new guess, so it must not
    /// block other clients at its address.
    rejected_bearers: Arc<Mutex<VecDeque<Digest>>>,
}

enum Denial {
    MissingToken,
    WrongToken,
    RateLimited(Duration),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Login {
    token: String,
    back: String,
}

impl Access {
    pub fn new(token: &str, sessions: Sessions, address: Option<SocketAddr>) -> Self {
        let port = address.map_or(0, |address| address.port());
        Self {
            token: Digest::of(token),
            sessions,
            cookie_name: format!("rowhook_{port}"),
            failures: Arc::new(FailureLimiter::new(FAILED_LOGIN_RATE)),
            rejected_bearers: Arc::default(),
        }
    }

    fn check_bearer(&self, peer: IpAddr, headers: &HeaderMap) -> Result<(), Denial> {
        let credentials = text(headers, "authorization").and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = Digest::of(bearer.ok_or(Denial::MissingToken)?.1.trim());
        let mut rejected = self.rejected_bearers.lock().unwrap_or_else(PoisonError::into_inner);
        let is_repeat = rejected.contains(&given);
        let result = self.check_token(peer, given, is_repeat);
        if matches!(result, Err(Denial::WrongToken)) && !is_repeat {
            rejected.push_front(given);
            rejected.truncate(MAX_REJECTED_BEARERS);
        }
        result
    }

    fn check_token(&self, peer: IpAddr, given: Digest, is_repeat: bool) -> Result<(), Denial> {
        let is_wrong = given != self.token;
        let is_new_failure = is_wrong && !is_repeat;
        self.failures.record_attempt(peer, is_new_failure).map_err(Denial::RateLimited)?;
        if is_new_failure {
            tracing::warn!(%peer, "a login to the console had the wrong token");
        }
        if is_wrong { Err(Denial::WrongToken) } else { Ok(()) }
    }

    fn cookie<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let mut cookies = text(headers, "cookie")?.split(';').filter_map(|pair| pair.trim().split_once('='));
        cookies.find(|(name, _)| *name == self.cookie_name).map(|(_, value)| value)
    }

    fn session(&self, headers: &HeaderMap) -> Option<Session> {
        self.sessions.resume(self.token, self.cookie(headers)?)
    }
}

impl Denial {
    fn build_response(&self, body: impl IntoResponse) -> Response {
        match self {
            Self::RateLimited(delay) => {
                (StatusCode::TOO_MANY_REQUESTS, build_retry_after(*delay), body).into_response()
            }
            _ => (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], body).into_response(),
        }
    }

    fn render_login_page(&self, back: &str) -> Response {
        let error = match self {
            Self::MissingToken => None,
            Self::WrongToken => Some("That is not the token."),
            Self::RateLimited(_) => Some("Too many failed logins from your address. Try again in a few seconds."),
        };
        self.build_response(pages::login(back, error))
    }
}

pub fn routes(access: Access) -> Router {
    Router::new()
        .route("/login", get(Redirect::to("/")).post(log_in))
        .route("/logout", post(log_out))
        .route_layer(from_fn(refuse_other_sites))
        .with_state(access)
}

/// A login may read the API, but only the token itself may act through it.
pub async fn admit_program(
    State(access): State<Access>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let has_session = request.method().is_safe() && access.session(request.headers()).is_some();
    if !has_session && let Err(denial) = access.check_bearer(peer, request.headers()) {
        return denial.build_response(match denial {
            Denial::RateLimited(_) => "too many wrong tokens from this address; retry after `Retry-After` seconds",
            _ => "send `listen.token` in the header `Authorization: Bearer TOKEN`",
        });
    }
    next.run(request).await
}

pub async fn admit_person(
    State(access): State<Access>,
    Extension(Peer(peer)): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Response {
    if let Some(session) = access.session(request.headers()) {
        request.extensions_mut().insert(session);
    } else if let Err(denial) = access.check_bearer(peer, request.headers()) {
        let back = if request.method().is_safe() { request.uri().to_string() } else { "/".to_owned() };
        return denial.render_login_page(&back);
    }
    refuse_other_sites(request, next).await
}

/// Browsers say where a request comes from: by `Sec-Fetch-Site`, or over plain HTTP by `Origin` alone.
async fn refuse_other_sites(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let is_own = match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_some_and(|(_, host)| Some(host) == text(headers, "host")),
        (None, None) => true,
    };
    if is_own || request.method().is_safe() {
        return next.run(request).await;
    }
    Failure::new(StatusCode::FORBIDDEN, "another site sent this request; use the console's own buttons").into_response()
}

async fn log_in(
    State(access): State<Access>,
    Extension(Peer(peer)): Extension<Peer>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Response {
    if let Err(denial) = access.check_token(peer, Digest::of(login.token.trim()), false) {
        return denial.render_login_page(&login.back);
    }
    let is_encrypted = text(&headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let (name, value) = (&access.cookie_name, access.sessions.start(access.token));
    let cookie =
        format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{}", if is_encrypted { "; Secure" } else { "" });
    ([(header::SET_COOKIE, cookie)], go_back(&login.back)).into_response()
}

async fn log_out(State(access): State<Access>, headers: HeaderMap) -> impl IntoResponse {
    access.sessions.end(access.token, access.cookie(&headers).unwrap_or_default());
    ([(header::SET_COOKIE, format!("{}=; Path=/; Max-Age=0", access.cookie_name))], Redirect::to("/"))
}

/// Only to a page of the console.
pub fn go_back(path: &str) -> Redirect {
    let is_local = matches!(path.as_bytes(), [b'/', second, ..] if second.is_ascii_alphabetic() || *second == b'?');
    Redirect::to(if is_local && path.bytes().all(|byte| byte.is_ascii_graphic()) { path } else { "/" })
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}
