//! The search for calls, one call, and the history of a record.

use super::{Frame, Page, render, show};
use crate::{
    model::{Call, Status},
    operate::{CallPage, Operator},
    store::CallDetail,
    web::console::{
        failure::Answer,
        queries::{CallQuery, page_size},
    },
};
use askama::Template;
use axum::{
    extract::{Path, Query, State},
    http::StatusCode,
    response::IntoResponse,
};
use clap::ValueEnum;
use std::{collections::BTreeSet, slice};

const CALLS_PER_HISTORY: usize = 20;
const BODY_IN_HISTORY: usize = 2_000;

#[derive(Template)]
#[template(path = "calls.html")]
struct List {
    frame: Frame,
    query: CallQuery,
    menus: Vec<Menu>,
    page: CallPage,
    /// What is wrong with the filters.
    problem: Option<String>,
}

/// A filter with few enough values to list.
struct Menu {
    key: &'static str,
    chosen: String,
    options: Vec<String>,
}

#[derive(Template)]
#[template(path = "call.html")]
struct One {
    frame: Frame,
    detail: CallDetail,
    is_outdated: bool,
}

#[derive(Template)]
#[template(path = "history.html")]
struct History {
    frame: Frame,
    query: CallQuery,
    page: CallPage,
    bodies: Vec<String>,
}

pub async fn list(
    operator: State<Operator>,
    frame: Frame,
    Query(query): Query<CallQuery>,
) -> Answer<impl IntoResponse> {
    let found: Answer<_> =
        async { Ok(operator.call_page(&query.search()?, query.before, page_size(query.limit)?).await?) }.await;
    let (status, page, problem) = match found {
        Ok(page) => (StatusCode::OK, page, None),
        Err(failure) => (failure.status, CallPage::default(), Some(failure.message)),
    };
    Ok((status, render(List { frame, menus: menus(&operator, &query).await?, query, page, problem })?))
}

impl List {
    fn has_failures(&self) -> bool {
        self.page.calls.iter().any(|call| has_failed(call) && call.can_be_retried_in_bulk())
    }
}

async fn menus(operator: &Operator, query: &CallQuery) -> Answer<Vec<Menu>> {
    let (config, routes) = (&operator.config, operator.store.routes().await?);
    let sorted = |names: &mut dyn Iterator<Item = &String>| Vec::from_iter(names.cloned().collect::<BTreeSet<_>>());
    let statuses = Status::value_variants().iter().map(|status| status.as_str().to_owned()).collect();
    let endpoints = sorted(&mut config.endpoints.keys().chain(routes.iter().map(|route| &route.0)));
    let systems = sorted(&mut config.endpoints.values().flat_map(|endpoint| &endpoint.system));
    let webhooks = sorted(&mut config.webhooks.keys().chain(routes.iter().map(|route| &route.1)));
    let folders = sorted(&mut config.webhooks.values().flat_map(|webhook| &webhook.folder));
    let status = Status::from_str(&query.status, true).map_or("", Status::as_str);
    let menus = [
        ("status", status, statuses),
        ("endpoint", &query.endpoint, endpoints),
        ("system", &query.system, systems),
        ("webhook", &query.webhook, webhooks),
        ("folder", &query.folder, folders),
    ];
    let menus = menus.into_iter().map(|(key, chosen, options)| Menu { key, chosen: chosen.to_owned(), options });
    Ok(menus.filter(|menu| !menu.options.is_empty()).collect())
}

pub async fn one(operator: State<Operator>, frame: Frame, Path(id): Path<i64>) -> Page {
    let detail = operator.call(id).await?;
    let is_outdated = operator.is_outdated(&detail.call).await?;
    render(One { frame, detail, is_outdated })
}

pub async fn history(operator: State<Operator>, frame: Frame, Query(query): Query<CallQuery>) -> Page {
    let page = match query.record.as_str() {
        "" => CallPage::default(),
        _ => operator.call_page(&query.search()?, query.before, CALLS_PER_HISTORY).await?,
    };
    let mut bodies = Vec::new();
    for call in &page.calls {
        let body = operator.store.bodies(slice::from_ref(call)).await?.pop();
        bodies.push(show::json(&body.unwrap_or_default(), BODY_IN_HISTORY));
    }
    render(History { frame, query, page, bodies })
}

fn has_failed(call: &Call) -> bool {
    matches!(call.status, Status::FailRetry | Status::FailFinal)
}
