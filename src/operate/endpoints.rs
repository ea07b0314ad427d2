//! `send`, `pause`, `resume` and `test`.

use super::Operator;
use crate::{
    config::{Config, Endpoint, Webhook},
    deliver::{FRESHNESS, SENDING, Sender, Totals, create_target},
    model::{Action, Event, Position, Queued, Reply},
    store::{Operation, Subject, Turn},
    target::{Message, Target},
};
use anyhow::{Result, anyhow};
use chrono::Utc;
use futures_util::future::join_all;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

/// The record that a test call is about.
const TEST_ID: &str = "0";

impl Operator {
    /// Sends what is due to every endpoint. One that cannot be used does not stop the others.
    pub async fn send(&self, stop: &CancellationToken) -> Result<Totals> {
        let send = |endpoint: &Arc<Endpoint>| SENDING.spawn(self.clone().send_to(endpoint.clone(), stop.clone()));
        let (mut totals, mut failure) = (Totals::default(), None);
        for result in join_all(self.config.endpoints.values().map(send)).await {
            match result? {
                Ok(sent) => {
                    totals =
                        Totals { succeeded: totals.succeeded + sent.succeeded, failed: totals.failed + sent.failed }
                }
                Err(error) => failure.replace(error).into_iter().for_each(|earlier| tracing::error!("{earlier:#}")),
            }
        }
        self.alert_all().await;
        failure.map_or(Ok(totals), Err)
    }

    async fn send_to(self, endpoint: Arc<Endpoint>, stop: CancellationToken) -> Result<Totals> {
        let subject = Subject::Endpoint(endpoint.name().to_owned());
        match stop.run_until_cancelled(self.store.turn(&subject, &Operation::Send)).await.transpose()? {
            Some(Turn::Mine(ownership)) => {
                let target = self.open_target(&endpoint).await?;
                Sender::drain(self.config, self.store, endpoint, target, ownership, stop, None).await
            }
            Some(Turn::Done(result)) => result.map(|()| Totals::default()),
            None => Ok(Totals::default()),
        }
    }

    /// Leaves the outcome in the store, since `status` may run where the secrets are out of reach.
    pub async fn open_target(&self, endpoint: &Endpoint) -> Result<Arc<dyn Target>> {
        let target = create_target(&self.config, endpoint);
        self.store.set_endpoint_error(endpoint.name(), target.as_ref().err().map(|error| error.0.as_str())).await?;
        Ok(target?)
    }

    /// No request starts after a pause has returned.
    pub async fn set_paused(&self, endpoint: &str, paused: bool) -> Result<()> {
        self.store.set_paused(self.config.endpoint(endpoint)?.name(), paused).await?;
        if paused {
            tokio::time::sleep(FRESHNESS).await;
        }
        Ok(())
    }

    /// Sends at once, and stores nothing.
    pub async fn test(config: &Config, webhook: &str) -> Result<Reply> {
        let webhook = config.webhook(webhook)?;
        let (body, id) = (test_body(config, webhook)?, Uuid::new_v4().to_string());
        let call = Queued::unstored(&id, webhook.name(), webhook.on[0], TEST_ID, body, Utc::now());
        let target = create_target(config, &config.endpoints[&webhook.endpoint])?;
        Ok(target.send(Message { id: &id, calls: &[call] }).await)
    }
}

/// Without a `test_body`, the body for a record whose values are all null.
fn test_body(config: &Config, webhook: &Webhook) -> Result<String> {
    if let Some(body) = &webhook.test_body {
        return Ok(body.render(TEST_ID));
    }
    if config.endpoints[&webhook.endpoint].table.is_some() {
        let problem = "is missing, and a made-up row would stay in the table; add one, or use `rowhook preview`";
        return Err(webhook.place.error("test_body", problem).into());
    }
    let mut fields = webhook.renderer.reads().fields;
    fields.extend(config.producers[&webhook.from].fields().into_iter().flatten().map(str::to_owned));
    let (action, row) = (webhook.on[0], fields.iter().map(|field| (field.as_str(), "null")).collect::<Vec<_>>());
    let (new, old) = ((action != Action::Delete).then(|| row.clone()), (action != Action::Create).then_some(row));
    let event = Event { action, id: TEST_ID, position: Position::at(Utc::now()), new, old };
    webhook
        .renderer
        .body
        .render(&webhook.from, &event, None)
        .map_err(|error| anyhow!("{error}; give the webhook a `test_body`"))
}
