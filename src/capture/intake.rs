//! Where every producer's events meet their webhooks.

use super::row_key;
use crate::{
    config::{Config, Webhook},
    model::{Action, Event, JsonRecord, Natives, NewCall, json},
    render::Reads,
    store::NewCalls,
};
use std::sync::Arc;

/// One producer's active webhooks.
#[derive(Clone)]
pub struct Intake {
    producer: String,
    pub webhooks: Vec<Arc<Webhook>>,
}

impl Intake {
    pub fn new(config: &Config, producer: &str) -> Self {
        Self { producer: producer.to_owned(), webhooks: config.webhooks_from(producer) }
    }

    /// The same for one of its webhooks, if it has that one.
    pub fn only(&self, webhook: &str) -> Option<Self> {
        let webhook = self.webhooks.iter().find(|known| known.name() == webhook)?;
        Some(Self { producer: self.producer.clone(), webhooks: vec![webhook.clone()] })
    }

    /// The values that its webhooks look at or send.
    pub fn reads(&self) -> Reads {
        let mut reads = Reads::default();
        self.webhooks.iter().for_each(|webhook| reads.extend(&webhook.renderer.reads()));
        reads.old |= self.webhooks.iter().any(|webhook| row_key::needs_old_values(webhook));
        reads.natives = self.has_table_target();
        reads
    }

    pub fn has_table_target(&self) -> bool {
        self.webhooks.iter().any(|webhook| webhook.to_table)
    }

    /// Adds a call for each webhook that wants the event.
    pub fn accept(&self, event: &Event, calls: &mut NewCalls) {
        self.accept_row(event, &Natives::default(), calls);
    }

    /// The same for a row of a database. `natives` describe `event.new`, or else `event.old`.
    pub fn accept_row(&self, event: &Event, natives: &Natives, calls: &mut NewCalls) {
        self.wanting(event.action).for_each(|webhook| self.add(webhook, event, None, natives, calls));
    }

    /// The same for a record from outside.
    pub fn accept_record(&self, record: &JsonRecord, calls: &mut NewCalls) {
        for webhook in self.wanting(record.action) {
            record.as_event(webhook.renderer.reads_fields_of_a_record(), |event| {
                self.add(webhook, event, Some(record), &Natives::default(), calls)
            });
        }
    }

    fn wanting(&self, action: Action) -> impl Iterator<Item = &Arc<Webhook>> {
        self.webhooks.iter().filter(move |webhook| webhook.on.contains(&action))
    }

    fn add(
        &self,
        webhook: &Webhook,
        event: &Event,
        record: Option<&JsonRecord>,
        natives: &Natives,
        calls: &mut NewCalls,
    ) {
        if let Some(body) = webhook.renderer.render(&self.producer, event, record) {
            let body = row_key::complete(webhook, event, record.is_none(), body);
            let body = body.map(|body| row_key::add_natives(webhook, event, natives, body));
            let call = NewCall {
                producer: &self.producer,
                webhook: webhook.name(),
                endpoint: &webhook.endpoint,
                action: event.action,
                record_id: &json::plain_text(event.id),
                position: event.position,
                body: body.as_deref().map_err(String::as_str),
                has_values: webhook.sends_values,
                immediate: webhook.immediate,
                headers: record.and_then(|record| record.headers).filter(|_| webhook.to_table),
                unrendered: record.map(|record| record.json).filter(|_| body.is_err()),
            };
            calls.push(&call);
        }
    }
}
