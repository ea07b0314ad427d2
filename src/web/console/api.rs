//! The JSON API, which `openapi.json` describes.

use super::{
    failure::{self, Answer, Failure},
    queries::{CallQuery, DeliveryQuery, ErrorQuery, UsageQuery, page_size},
};
use crate::{
    capture::Report,
    config::ConfigError,
    model::Action,
    operate::{self, CallPage, Definition, Emitted, Operator, Search, StatusLine, TriedAgain},
    store::{CallDetail, DayUsage, Delivery, ErrorEntry},
};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query, State},
    http::{StatusCode, header},
    routing::{any, get, post},
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

/// Room for `data`, `old` and the rest.
const LARGEST_REPORT: usize = 2 * Report::LARGEST_DATA + 10_000;

type Api = State<Operator>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Force {
    force: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Backfill {
    webhook: Option<String>,
}

/// Raw, so that numbers keep their digits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Emit {
    action: Action,
    id: Box<RawValue>,
    data: Option<Box<RawValue>>,
    old: Option<Box<RawValue>>,
}

pub fn routes() -> Router<Operator> {
    Router::new()
        .route("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route("/status", get(status))
        .route("/definitions", get(definitions))
        .route("/errors", get(errors))
        .route("/usage", get(usage))
        .route("/deliveries", get(deliveries))
        .route("/calls", get(calls))
        .route("/calls/try-again", post(try_all_again))
        .route("/calls/{id}", get(call))
        .route("/calls/{id}/try-again", post(try_again))
        .route("/calls/{id}/replay", post(replay))
        .route("/calls/{id}/cancel", post(cancel))
        .route("/producers/{name}/poll", post(poll))
        .route("/producers/{name}/reset", post(reset))
        .route("/producers/{name}/confirm", post(confirm))
        .route("/producers/{name}/backfill", post(backfill))
        .route("/producers/{name}/emit", post(emit).layer(DefaultBodyLimit::max(LARGEST_REPORT)))
        .route("/endpoints/{name}/pause", post(|api, name| set_paused(api, name, true)))
        .route("/endpoints/{name}/resume", post(|api, name| set_paused(api, name, false)))
        .route("/webhooks/{name}/test", post(test))
        .route("/{*unknown}", any(failure::no_such_path))
        .route("/", any(failure::no_such_path))
}

async fn status(operator: Api) -> Answer<Json<Vec<StatusLine>>> {
    Ok(Json(operator.status().await?))
}

async fn definitions(operator: Api) -> Json<Vec<Definition>> {
    Json(operate::definitions(&operator.config))
}

async fn errors(operator: Api, query: Query<ErrorQuery>) -> Answer<Json<Vec<ErrorEntry>>> {
    let entries = operator.store.errors(&query.filter()?, page_size(query.limit)?).await?;
    Ok(Json(entries.into_iter().rev().collect()))
}

async fn usage(operator: Api, query: Query<UsageQuery>) -> Answer<Json<Vec<DayUsage>>> {
    let (since, until) = query.period()?;
    Ok(Json(operator.store.usage_by_day(since, until).await?))
}

async fn deliveries(operator: Api, query: Query<DeliveryQuery>) -> Answer<Json<Vec<Delivery>>> {
    let deliveries = operator.deliveries(&query.filter()?, page_size(query.limit)?).await?;
    Ok(Json(deliveries.into_iter().rev().collect()))
}

async fn calls(operator: Api, query: Query<CallQuery>) -> Answer<Json<CallPage>> {
    Ok(Json(operator.call_page(&query.search()?, query.before, page_size(query.limit)?).await?))
}

async fn call(operator: Api, Path(id): Path<i64>) -> Answer<Json<CallDetail>> {
    Ok(Json(operator.call(id).await?))
}

async fn try_again(operator: Api, Path(id): Path<i64>, query: Query<Force>) -> Answer<Json<TriedAgain>> {
    Ok(Json(TriedAgain { flagged: operator.try_again(&[id], query.force).await?, outdated: 0 }))
}

async fn try_all_again(operator: Api, query: Query<CallQuery>) -> Answer<Json<TriedAgain>> {
    let search = query.search()?;
    if search == Search::default() || query.before.is_some() || query.limit.is_some() {
        return Err(Failure::bad_request("pass a filter such as status=fail-final, and neither `before` nor `limit`"));
    }
    Ok(Json(operator.try_again_matching(&search, None, query.force).await?))
}

async fn replay(operator: Api, Path(id): Path<i64>, query: Query<Force>) -> Answer<Json<Value>> {
    Ok(Json(json!({ "id": operator.replay(&[id], query.force).await?.pop() })))
}

async fn cancel(operator: Api, Path(id): Path<i64>) -> Answer<Json<Value>> {
    Ok(Json(json!({ "cancelled": operator.cancel(&[id]).await? })))
}

async fn poll(operator: Api, Path(name): Path<String>) -> Answer<StatusCode> {
    operator.poll(&[name]).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn reset(operator: Api, Path(name): Path<String>) -> Answer<StatusCode> {
    operator.reset(&name).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn confirm(operator: Api, Path(name): Path<String>) -> Answer<StatusCode> {
    // The query run's owner answers in words only, and what it refuses is a confirm without a hold.
    let refused = |error: anyhow::Error| match error.is::<ConfigError>() {
        true => error.into(),
        false => Failure::new(StatusCode::CONFLICT, format!("{error:#}")),
    };
    operator.confirm(&name).await.map_err(refused)?;
    Ok(StatusCode::NO_CONTENT)
}

async fn backfill(operator: Api, Path(name): Path<String>, query: Query<Backfill>) -> Answer<Json<Value>> {
    Ok(Json(json!({ "webhook": operator.backfill(&name, query.webhook.as_deref()).await? })))
}

async fn emit(operator: Api, Path(name): Path<String>, Json(emit): Json<Emit>) -> Answer<Json<Vec<Emitted>>> {
    let [data, old] = [&emit.data, &emit.old].map(|json| json.as_deref().map(RawValue::get));
    let id = emit.id.get();
    if id.starts_with(['[', 'n', 't', 'f']) {
        return Err(Failure::bad_request("id: expected a whole number, a string or an object"));
    }
    Ok(Json(operator.emit(&name, Report { action: emit.action, id, data, old }).await?))
}

async fn set_paused(operator: Api, Path(name): Path<String>, paused: bool) -> Answer<StatusCode> {
    operator.set_paused(&name, paused).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn test(operator: Api, Path(name): Path<String>) -> Answer<Json<Value>> {
    let reply = Operator::test(&operator.config, &name).await?;
    Ok(Json(json!({ "success": reply.code.is_success(), "code": reply.code.to_string(), "response": reply.text })))
}
