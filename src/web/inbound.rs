//! `POST /in/NAME`

use super::{build_retry_after, connections::Peer};
use crate::{
    capture::{BodyBudget, Head, Hook, Inbox, MAX_SMALL_BODY_BYTES, Rejection},
    operate::Operator,
    store::Delivery,
};
use anyhow::Result;
use axum::{
    Extension, Json, Router,
    body::{Body, HttpBody},
    extract::{Path, Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::post,
};
use futures_util::StreamExt;
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

/// Bodies above `MAX_SMALL_BODY_BYTES` share this many bytes, or room for two of the largest.
const SHARED_MEMORY: usize = 64_000_000;
/// A client earns a second on top of the timeout with each of these many bytes.
const SLOWEST_BYTES_PER_SECOND: usize = 20_000;

struct Hooks {
    hooks: HashMap<String, Arc<Hook>>,
    inbox: Inbox,
    memory: Arc<Semaphore>,
    timeout: Duration,
}

pub fn routes(Operator { config, store }: &Operator) -> Result<Router> {
    let mut hooks = HashMap::new();
    for (name, settings) in &config.inbounds {
        hooks.insert(name.clone(), Arc::new(Hook::new(config, settings)?));
    }
    let memory = config.inbounds.values().map(|hook| hook.max_body * 2).fold(SHARED_MEMORY, usize::max);
    let site = Hooks {
        inbox: Inbox::start(store.clone()),
        memory: Arc::new(Semaphore::new(memory)),
        timeout: config.listen.timeout,
        hooks,
    };
    Ok(Router::new().route("/in/{name}", post(receive)).with_state(Arc::new(site)))
}

async fn receive(
    State(site): State<Arc<Hooks>>,
    Path(name): Path<String>,
    Extension(Peer(peer)): Extension<Peer>,
    request: Request,
) -> Response {
    let Some(hook) = site.hooks.get(&name) else {
        return Rejection::new(StatusCode::NOT_FOUND, "there is no such hook").into_response();
    };
    let mut delivery =
        Delivery { hook: name, status: StatusCode::OK.as_u16(), peer: peer.to_string(), ..Delivery::default() };
    let (parts, body) = request.into_parts();
    let head = Head { headers: &parts.headers, query: parts.uri.query().unwrap_or_default(), peer };
    let examined = async {
        hook.screen(head)?;
        let mut budget = BodyBudget::new(hook.settings.max_body, site.memory.clone());
        let body = site.read(body, &mut budget, &mut delivery.bytes).await?;
        if hook.is_ping(&body) {
            return Ok(None);
        }
        let may_be_large = body.len() > MAX_SMALL_BODY_BYTES || head.headers.contains_key(header::CONTENT_ENCODING);
        let mut examine = || hook.examine(head, &body, &mut budget, &mut delivery);
        let accepted = if may_be_large { tokio::task::block_in_place(examine) } else { examine() }?;
        Ok(Some((accepted, budget.into_permit())))
    };
    let result = match examined.await {
        Ok(Some((accepted, memory))) => site.inbox.store(hook.clone(), accepted, delivery, memory).await,
        // Anyone can send a ping, so it is not listed: it would displace verified deliveries and mark the hook `ok`.
        Ok(None) => Ok(delivery),
        Err(rejection) => {
            site.inbox.note(delivery, &rejection).await;
            Err(rejection)
        }
    };
    result.map(|stored| Json(json!({"records": stored.records, "duplicates": stored.duplicates}))).into_response()
}

impl Hooks {
    /// Takes memory as the bytes come, so that promising a large body reserves none.
    async fn read(&self, body: Body, budget: &mut BodyBudget, length: &mut usize) -> Result<Vec<u8>, Rejection> {
        let announced = usize::try_from(body.size_hint().lower()).unwrap_or_default();
        budget.check_size(announced).inspect_err(|_| *length = announced)?;
        let (mut chunks, began, mut bytes) = (body.into_data_stream(), Instant::now(), Vec::new());
        loop {
            let earned = Duration::from_secs((bytes.len() / SLOWEST_BYTES_PER_SECOND) as u64);
            let deadline = Instant::now().min(began + earned) + self.timeout;
            let chunk = match timeout_at(deadline, chunks.next()).await {
                Ok(Some(Ok(chunk))) => chunk,
                Ok(None) => return Ok(bytes),
                Ok(Some(Err(_))) => return Err(Rejection::new(StatusCode::BAD_REQUEST, "the body broke off")),
                Err(_) => return Err(Rejection::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
            };
            *length += chunk.len();
            budget.reserve(*length)?;
            bytes.extend_from_slice(&chunk);
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        (self.status, self.retry_after.map(build_retry_after), Json(json!({"error": self.reason}))).into_response()
    }
}
