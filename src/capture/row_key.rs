//! Adds to a body for a table target what it needs to find the row and to write each value exactly.

use crate::{
    config::{TEXT_ID, Webhook},
    model::{Action, Event, Native, Natives, document, json},
    render::{Body, Payload},
};
use std::collections::BTreeMap;

/// A template that takes the key from `new` needs it for a delete too.
pub fn needs_old_values(webhook: &Webhook) -> bool {
    webhook.upserts && webhook.sends_values && matches!(webhook.renderer.body, Body::Template(_))
}

/// `body` is what the webhook has made of the event. `has_own_id` is false for a record from outside.
pub fn complete(
    webhook: &Webhook,
    event: &Event,
    has_own_id: bool,
    body: Result<String, String>,
) -> Result<String, String> {
    if !webhook.upserts {
        return body;
    }
    let body = if event.action == Action::Delete && needs_old_values(webhook) {
        let as_it_was = Event { new: event.old.clone(), old: event.old.clone(), ..*event };
        webhook.renderer.body.render(&webhook.from, &as_it_was, None).or(body)?
    } else {
        body?
    };
    // As a call's record id, such text would be taken for a number or for a composite id.
    let is_ambiguous = |id: &str| id.starts_with('{') || id.parse::<i64>().is_ok() || json::is_number(id);
    if has_own_id && document::text(event.id).is_some_and(|id| is_ambiguous(&id)) {
        return Ok(json::prepend_member(&body, &format!(r#""{TEXT_ID}":{}"#, event.id)).unwrap_or(body));
    }
    Ok(body)
}

/// Adds those of `natives` that describe the members of `body`, or the id that stands in for its key.
pub fn add_natives(webhook: &Webhook, event: &Event, natives: &Natives, body: String) -> String {
    if !webhook.to_table {
        return body;
    }
    let id = natives.id.clone().filter(|_| webhook.upserts);
    let record = event.new.as_deref().or(event.old.as_deref()).unwrap_or_default();
    let nested = match webhook.renderer.body {
        Body::Payload(Payload::Ping | Payload::Changes | Payload::Row) => describe_envelope(event, natives),
        _ => BTreeMap::new(),
    };
    if matches!(webhook.renderer.body, Body::Payload(Payload::Record)) || natives.fields.is_empty() {
        return Natives { fields: natives.fields.clone(), id, nested, ..Natives::default() }.prepend_to(body);
    }
    // A template may rename a field or compute another value under its name, so members are matched by value.
    let members = document::members(body.trim_start());
    let id_parts = if webhook.upserts { document::members(event.id) } else { Vec::new() };
    let mut fields = natives.fields.clone();
    fields.retain(|name, _| id_parts.iter().any(|(part, _)| part == name));
    for (name, value) in &members {
        let sources = || record.iter().filter(|(_, json)| json == value).map(|(source, _)| *source);
        let by_value = || sources().next().filter(|_| *value != "null" && sources().count() == 1);
        let native =
            sources().find(|source| source == name).or_else(by_value).and_then(|name| natives.fields.get(name));
        let by_id = natives.id.as_ref().filter(|(json, _)| json == value && sources().next().is_none());
        match native.or(by_id.map(|(_, native)| native)) {
            Some(native) => fields.insert(name.to_string(), native.clone()),
            None => fields.remove(&**name),
        };
    }
    Natives { fields, id, nested, ..Natives::default() }.prepend_to(body)
}

/// [`Natives::nested`] for the payloads that have the record under `data`.
fn describe_envelope(event: &Event, natives: &Natives) -> BTreeMap<String, BTreeMap<String, Native>> {
    let id = natives.id.iter().map(|(_, native)| ("id".to_owned(), native.clone())).collect();
    let (id_parts, mut id_fields) = (document::members(event.id), natives.fields.clone());
    id_fields.retain(|name, _| id_parts.iter().any(|(part, _)| part == name));
    let (new, old) = match event.new {
        Some(_) => (natives.fields.clone(), natives.old_fields.clone()),
        None => (BTreeMap::new(), natives.fields.clone()),
    };
    let objects = [("data.", id), ("data.id.", id_fields), ("data.new.", new), ("data.old.", old)];
    objects.into_iter().filter(|(_, fields)| !fields.is_empty()).map(|(path, fields)| (path.into(), fields)).collect()
}
