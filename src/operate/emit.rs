//! `emit`, and the wait for its immediate calls.

use super::Operator;
use crate::{
    capture::Report,
    config::Endpoint,
    deliver::{Sender, create_target},
    model::{Call, Status},
    store::Subject,
};
use anyhow::{Result, bail, ensure};
use chrono::Utc;
use futures_util::future::join_all;
use serde::Serialize;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

const OUTCOME_CHECK: Duration = Duration::from_millis(5);

/// A call that `emit` has written.
#[derive(Debug, Serialize)]
pub struct Emitted {
    #[serde(flatten)]
    pub call: Call,
    pub immediate: bool,
    /// What the receiver answered to an immediate call, as far as it is kept.
    pub response: Option<String>,
    /// Why an immediate call has not succeeded.
    pub message: Option<String>,
}

impl Operator {
    /// Stores the calls of a user event, and waits for a first attempt at those that are immediate. An `Err` that
    /// is a `ConfigError` says what is wrong with the name or the report.
    pub async fn emit(&self, name: &str, report: Report<'_>) -> Result<Vec<Emitted>> {
        let ids = report.store(&self.config, &self.store, self.config.user_event(name)?).await?;
        let calls = self.store.calls(&ids).await?;
        let mut immediate = BTreeMap::<_, Vec<_>>::new();
        for call in calls.iter().filter(|call| self.config.webhooks[&call.webhook].immediate) {
            immediate.entry(&call.endpoint).or_default().push(call.id);
        }
        let waits = immediate.iter().map(|(&endpoint, ids)| self.await_attempts(&self.config.endpoints[endpoint], ids));
        let delays: BTreeMap<_, _> = immediate.keys().zip(join_all(waits).await).collect();
        let mut emitted = Vec::new();
        for call in &calls {
            let Some(mut detail) = self.store.call(call.id).await? else { continue };
            let immediate = self.config.webhooks[&call.webhook].immediate;
            let delay = delays.get(&&call.endpoint).and_then(|delay| delay.as_ref().err());
            let attempt = detail.attempts.pop().filter(|attempt| immediate && attempt.code.parse::<u16>().is_ok());
            emitted.push(Emitted {
                immediate,
                response: attempt.map(|attempt| attempt.response),
                message: shortfall(&detail.call, delay).filter(|_| immediate),
                call: detail.call,
            });
        }
        Ok(emitted)
    }

    /// Fails with the reason if one of the calls has had no attempt.
    async fn await_attempts(&self, endpoint: &Arc<Endpoint>, ids: &[i64]) -> Result<()> {
        // Time for a request that is in flight, and then for each of these.
        let patience = endpoint.connection.timeout * (ids.len() as u32 + 1) + Duration::from_secs(1);
        let (name, deadline) = (endpoint.name(), Instant::now() + patience);
        loop {
            let calls = self.store.calls(ids).await?;
            let untried = calls.iter().filter(|call| call.status == Status::Pending && call.last_code.is_none());
            let untried: Vec<_> = untried.map(|call| call.id).collect();
            let Some(&first) = untried.first() else { return Ok(()) };
            let (now, left) = (Utc::now(), deadline.duration_since(Instant::now()));
            ensure!(!self.store.outlook(name, now).await?.paused, "endpoint {name} is paused");
            if let Some(failed) = self.store.obstacle(first, now + left).await? {
                bail!("an earlier call about its record waits for the retry of call {failed}");
            }
            ensure!(!left.is_zero(), "it had no answer within {}", humantime::format_duration(patience));
            self.send_unless_owned(endpoint, untried, deadline).await?;
            sleep(OUTCOME_CHECK).await;
        }
    }

    /// Without a daemon, the sending is this process's to do.
    async fn send_unless_owned(&self, endpoint: &Arc<Endpoint>, calls: Vec<i64>, deadline: Instant) -> Result<()> {
        let subject = Subject::Endpoint(endpoint.name().to_owned());
        let Some(ownership) = self.store.try_own(&subject).await? else { return Ok(()) };
        let (target, stop) = (create_target(&self.config, endpoint)?, CancellationToken::new());
        let sender = Sender::drain(
            self.config.clone(),
            self.store.clone(),
            endpoint.clone(),
            target,
            ownership,
            stop.clone(),
            Some(calls),
        );
        let mut sender = tokio::spawn(sender);
        let ended = timeout_at(deadline, &mut sender).await;
        stop.cancel();
        match ended {
            Ok(ended) => ended?.map(drop),
            Err(_) => sender.await?.map(drop),
        }
    }
}

fn shortfall(call: &Call, delay: Option<&anyhow::Error>) -> Option<String> {
    let (id, error) = (call.id, call.error_message.as_deref().unwrap_or_default());
    match call.status {
        Status::Success => None,
        Status::FailFinal => Some(format!("call {id} is Fail-Final: {error}")),
        Status::FailRetry => Some(format!("call {id} is stored and will be retried: {error}")),
        Status::Pending => {
            let cause = delay.map_or(error.to_owned(), |delay| format!("{delay:#}"));
            Some(format!("call {id} is stored and will be sent later: {cause}"))
        }
    }
}
