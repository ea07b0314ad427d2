//! `deliveries`, `secret` and `preview`.

use super::Operator;
use crate::{
    capture::Parsed,
    config::{Config, Scheme, write_durably},
    model::{Action, JsonPath, JsonRecord, Position, document},
    store::{Delivery, DeliveryFilter},
    target::{self, PlannedColumn},
};
use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use serde::Serialize;
use std::path::PathBuf;

/// What to give to the sender of a hook's requests.
pub struct Invitation {
    pub url: String,
    /// `None` where the provider issues it.
    pub secret: Option<String>,
    /// The file that now holds the secret.
    pub saved_in: Option<PathBuf>,
}

#[derive(Debug, Serialize)]
pub struct InboundStatus {
    pub name: String,
    /// `new`, or by its latest request `ok` or `rejected`. `off` without a listener.
    pub state: &'static str,
    pub last_request_at: Option<String>,
}

impl Operator {
    pub async fn inbound_statuses(&self) -> Result<Vec<InboundStatus>> {
        let mut statuses = Vec::new();
        for name in self.config.inbounds.keys() {
            let filter = DeliveryFilter { hook: Some(name.clone()), ..DeliveryFilter::default() };
            let latest = self.store.deliveries(&filter, 1).await?.pop();
            let state = match &latest {
                _ if self.config.listen.inbound.is_none() => "off",
                Some(delivery) if delivery.is_accepted() => "ok",
                Some(_) => "rejected",
                None => "new",
            };
            statuses.push(InboundStatus { name: name.clone(), state, last_request_at: latest.map(|latest| latest.at) });
        }
        Ok(statuses)
    }

    /// The latest requests to inbound hooks that match, rejected ones too, oldest first.
    pub async fn deliveries(&self, filter: &DeliveryFilter, limit: usize) -> Result<Vec<Delivery>> {
        filter.hook.as_deref().map(|hook| self.config.inbound(hook)).transpose()?;
        self.store.deliveries(filter, limit).await
    }

    /// Makes a secret, and saves it if the hook names a file that does not exist yet. It replaces none.
    pub fn invite(config: &Config, hook: &str) -> Result<Invitation> {
        let hook = config.inbound(hook)?;
        let mut url = format!("{}/in/{}", config.listen.inbound_url()?, hook.name());
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
        let secret = match hook.scheme {
            Scheme::Stripe | Scheme::Shopify => return Ok(Invitation { url, secret: None, saved_in: None }),
            Scheme::Standard => format!("whsec_{}", BASE64_STANDARD.encode(random)),
            Scheme::Token | Scheme::Hmac | Scheme::Github | Scheme::Woocommerce => hex::encode(random),
        };
        if let Some(parameter) = hook.token_parameter() {
            url += &format!("?{parameter}={secret}");
        }
        let saved_in = hook.missing_secret_file();
        if let Some(path) = &saved_in {
            write_durably(path, &format!("{secret}\n"), 0o600)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Invitation { url, secret: Some(secret), saved_in })
    }

    /// The columns that a new table would get if the webhook's producer brought `sample`.
    pub fn preview(config: &Config, webhook: &str, sample: &[u8]) -> Result<Vec<PlannedColumn>> {
        let webhook = config.webhook(webhook)?;
        let no_table = || webhook.place.error("endpoint", "has no `table`, so there is nothing to preview");
        let table = config.endpoints[&webhook.endpoint].table.as_ref().ok_or_else(no_table)?;
        let mut records = Vec::new();
        let mut keep = |record: &str| records.push(record.to_owned());
        if let Some(hook) = config.inbounds.get(&webhook.from) {
            let body = Parsed::new(hook, "application/x-www-form-urlencoded", sample).context("the sample")?;
            ensure!(body.each_record(hook, &mut keep), "the sample has nothing at {}", hook.records);
        } else {
            let json = document::parse(str::from_utf8(sample)?, document::DEEPEST).context("the sample")?;
            JsonPath::default().each_record(json, &mut keep);
        }
        let render = |json: &String| {
            let (action, position) = (Action::Create, Position::at(Utc::now()));
            let record = JsonRecord { action, id: "0", position, json, before: None, headers: Some("{}") };
            let renderer = &webhook.renderer;
            record.as_event(renderer.reads_fields_of_a_record(), |event| {
                renderer.render(&webhook.from, event, Some(&record))
            })
        };
        let bodies = records.iter().filter_map(render).collect::<Result<Vec<_>, _>>();
        target::preview(table, &bodies.map_err(|problem| anyhow!(problem))?)
    }
}
