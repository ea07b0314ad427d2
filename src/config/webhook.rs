//! `[webhook.NAME]`

use super::{Columns, Config, ConfigError, Method, Mode, Place, Producer, suggest};
use crate::{
    model::Action,
    render::{Body, Condition, Fixed, Payload, Renderer, Template},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Which events make calls, with which body, to which endpoint.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookTable {
    /// The query run, user event, inbound or pull whose events it takes.
    from: String,
    /// Where its calls go.
    endpoint: String,
    /// By default create, edit and delete.
    on: Option<Vec<Action>>,
    /// JSON in which REC_OR_TRANS_ID stands for the record's key.
    body: Option<String>,
    /// Jinja over `new`, `old`, `changed`, `id`, `action` and `timestamp`, in place of `body`.
    template: Option<String>,
    /// A built-in body, in place of `body`. By default ping, or the record for an inbound hook, pull or table.
    payload: Option<Payload>,
    /// Jinja expression over `new`, `old`, `changed`, `id`, `action` and `timestamp`.
    when: Option<String>,
    /// By default the endpoint's.
    method: Option<Method>,
    /// `emit` waits for the call and prints the response.
    #[serde(default)]
    immediate: bool,
    /// An inactive webhook writes no new calls.
    active: Option<bool>,
    /// What `rowhook test` sends.
    test_body: Option<String>,
    /// What the webhook is for.
    documentation: Option<String>,
    /// A name to group it by.
    folder: Option<String>,
}

#[derive(Debug)]
pub struct Webhook {
    pub place: Place,
    pub from: String,
    pub endpoint: String,
    pub on: Vec<Action>,
    pub renderer: Renderer,
    /// The keys behind `renderer`, as they were written.
    pub written: Vec<(&'static str, String)>,
    /// Whether its body holds row values.
    pub sends_values: bool,
    pub to_table: bool,
    /// Whether that table finds its rows by a key.
    pub upserts: bool,
    pub method: Option<Method>,
    pub immediate: bool,
    pub active: bool,
    pub test_body: Option<Fixed>,
    pub documentation: Option<String>,
    pub folder: Option<String>,
}

impl WebhookTable {
    pub fn resolve(self, place: Place, config: &Config) -> Result<Webhook, ConfigError> {
        let producer = place.find("from", "query run, user event, inbound or pull", &config.producers, &self.from)?;
        let table = place.find("endpoint", "endpoint", &config.endpoints, &self.endpoint)?.table.as_ref();
        let to_table = table.is_some();
        let on = self.on.unwrap_or(vec![Action::Create, Action::Edit, Action::Delete]);
        place.require(!on.is_empty(), "on", "is empty; list an action, or set `active = false`")?;

        let payload = self.payload.map(|payload| format!("{payload:?}").to_lowercase());
        let keys = [("when", &self.when), ("body", &self.body), ("template", &self.template), ("payload", &payload)];
        let written = keys.into_iter().filter_map(|(key, text)| Some((key, text.clone()?))).collect();
        let invalid = |key: &'static str| {
            let place = &place;
            move |problem| place.error(key, problem)
        };
        let body = match (self.body, self.template, self.payload) {
            (Some(text), None, None) => Body::Fixed(Fixed::compile(&text).map_err(invalid("body"))?),
            (None, Some(text), None) => Body::Template(Template::compile(&text).map_err(invalid("template"))?),
            (None, None, payload) => payload.map_or_else(|| producer.default_body(to_table), Body::Payload),
            _ => return Err(place.error("", "use only one of `body`, `template` and `payload`")),
        };
        let when = self.when.map(|text| Condition::compile(&text)).transpose().map_err(invalid("when"))?;
        let test_body = self.test_body.map(|text| Fixed::compile(&text)).transpose().map_err(invalid("test_body"))?;
        let webhook = Webhook {
            from: self.from,
            endpoint: self.endpoint,
            on,
            sends_values: body.reads().any(),
            to_table,
            upserts: table.is_some_and(|table| table.mode == Mode::Upsert),
            renderer: Renderer { when, body },
            written,
            method: self.method,
            immediate: self.immediate,
            active: self.active.unwrap_or(true),
            test_body,
            documentation: self.documentation,
            folder: self.folder,
            place,
        };
        webhook.check_against(producer)?;
        Ok(webhook)
    }
}

impl Webhook {
    pub fn name(&self) -> &str {
        self.place.name()
    }

    /// Whether a body may hold only the fields that have changed.
    pub fn may_omit_fields(&self) -> bool {
        match &self.renderer.body {
            Body::Template(template) => template.reads().old,
            body => matches!(body, Body::Payload(Payload::Changes)),
        }
    }

    /// Refuses a field name that is not among `known`.
    pub fn check_fields(&self, known: &[&str]) -> Result<(), ConfigError> {
        let in_when = self.renderer.when.iter().map(|when| ("when", when.reads().clone()));
        for (key, reads) in in_when.chain([("template", self.renderer.body.reads())]) {
            if let Some(field) = reads.fields.iter().find(|field| !known.contains(&field.as_str())) {
                let problem = format!("`{field}` is not among the columns of {}; {}", self.from, suggest(field, known));
                return Err(self.place.error(key, problem));
            }
        }
        Ok(())
    }

    fn check_against(&self, producer: &Producer) -> Result<(), ConfigError> {
        if self.sends_values && matches!(producer.columns(), Some(Columns::AllBut { .. })) {
            let key = if matches!(self.renderer.body, Body::Template(_)) { "template" } else { "payload" };
            let fix = format!("list those that may leave the database as `columns` of {}", producer.place().table());
            return Err(self.place.error(key, format!("sends values; {fix}")));
        }
        let has_keys_only =
            matches!((producer, producer.columns()), (Producer::UserEvent(_), Some(Columns::AllBut { .. })));
        if has_keys_only && self.renderer.reads().any() {
            let fix = format!("list those that its triggers record as `columns` of {}", producer.place().table());
            return Err(self.place.error("when", format!("looks at values; {fix}")));
        }
        // Only the database knows columns that are not listed, so the first scan checks them.
        producer.fields().map_or(Ok(()), |fields| self.check_fields(&fields))
    }
}
