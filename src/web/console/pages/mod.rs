//! The pages. Their templates are in `templates/`, and escape all that they are given.

mod calls;
mod chart;
mod lists;
mod overview;
mod show;

use super::{
    failure::{self, Answer},
    sessions::{Notice, Session},
};
use crate::operate::Operator;
use askama::Template;
use axum::{
    Router,
    extract::{FromRequestParts, Request},
    http::{Extensions, HeaderValue, StatusCode, Uri, request::Parts},
    middleware::Next,
    response::{Html, Response},
    routing::get,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};
use std::{convert::Infallible, sync::LazyLock};

/// It is part of each page, since nothing else may be fetched before the login.
const STYLE: &str = include_str!("../../../../templates/style.css");
const LOGO: &str = include_str!("../../../../templates/logo.svg");

/// No script runs, nothing loads from elsewhere, and no other site may frame a page.
pub static POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; form-action 'self'; frame-ancestors 'none'; \
         base-uri 'none'"
    );
    policy.try_into().expect("base64 fits in a header")
});

type Page = Answer<Html<String>>;

/// What the layout and the buttons of every page need.
struct Frame {
    here: Uri,
    /// `None` for a reader with a bearer token, who gets no buttons.
    session: Option<Session>,
}

#[derive(Template)]
#[template(path = "login.html")]
struct Login<'a> {
    back: &'a str,
    error: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    frame: Frame,
    status: StatusCode,
    message: String,
}

pub fn routes() -> Router<Operator> {
    Router::new()
        .route("/", get(overview::serve))
        .route("/calls", get(calls::list))
        .route("/calls/{id}", get(calls::one))
        .route("/history", get(calls::history))
        .route("/deliveries", get(lists::deliveries))
        .route("/errors", get(lists::errors))
        .route("/usage", get(lists::usage))
        .route("/definitions", get(lists::definitions))
}

pub fn login(back: &str, error: Option<&str>) -> Page {
    render(Login { back, error })
}

pub async fn explain_failure(request: Request, next: Next) -> Response {
    let frame = Frame::new(request.uri(), request.extensions());
    failure::reword(next.run(request).await, |status, message| render(FailurePage { frame, status, message })).await
}

fn render(page: impl Template) -> Page {
    Ok(Html(page.render()?))
}

impl Frame {
    fn new(here: &Uri, extensions: &Extensions) -> Self {
        Self { here: here.clone(), session: extensions.get().cloned() }
    }

    fn take_notice(&self) -> Option<Notice> {
        self.session.as_ref()?.take_notice()
    }

    fn is_under(&self, path: &str) -> bool {
        self.here.path().split('/').nth(1) == path.strip_prefix('/')
    }
}

impl<S: Sync> FromRequestParts<S> for Frame {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::new(&parts.uri, &parts.extensions))
    }
}
