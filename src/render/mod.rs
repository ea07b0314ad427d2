//! Turns an event into a call's body, and decides whether it makes a call at all.

mod fixed;
pub mod form;
mod jinja;
mod payload;

pub use fixed::Fixed;
pub use jinja::{Condition, Reads, Template};
pub use payload::Payload;

use crate::model::{Action, Event, JsonRecord, time};
use jinja::Scope;
use std::collections::HashSet;

#[derive(Debug)]
pub enum Body {
    Fixed(Fixed),
    Payload(Payload),
    Template(Template),
}

/// A webhook's condition and body.
#[derive(Debug)]
pub struct Renderer {
    pub when: Option<Condition>,
    pub body: Body,
}

impl Body {
    /// The row values that it sends.
    pub fn reads(&self) -> Reads {
        match self {
            Body::Fixed(_) | Body::Payload(Payload::Ping) => Reads::default(),
            Body::Payload(_) => Reads { all: true, old: true, ..Reads::default() },
            Body::Template(template) => template.reads().clone(),
        }
    }

    /// `record` is where the event came from, if that was JSON.
    pub fn render(&self, producer: &str, event: &Event, record: Option<&JsonRecord>) -> Result<String, String> {
        match (self, record) {
            (Body::Fixed(fixed), _) => Ok(fixed.render(event.id)),
            (Body::Payload(Payload::Record), Some(record)) => Ok(record.json.to_owned()),
            (Body::Payload(payload), _) => Ok(payload.render(producer, event, record.is_some())),
            (Body::Template(template), _) => in_scope(event, record, |scope| template.render(scope))
                .map_err(|error| format!("the template failed: {error}")),
        }
    }
}

impl Renderer {
    /// The row values that it looks at or sends.
    pub fn reads(&self) -> Reads {
        let mut reads = self.body.reads();
        if let Some(when) = &self.when {
            reads.extend(when.reads());
        }
        reads
    }

    /// A record that is its own body need not be taken apart for that.
    pub fn reads_fields_of_a_record(&self) -> bool {
        self.when.is_some() || matches!(self.body, Body::Template(_) | Body::Payload(Payload::Changes | Payload::Row))
    }

    /// The body, or why it cannot be made, or `None` where the condition does not hold.
    pub fn render(&self, producer: &str, event: &Event, record: Option<&JsonRecord>) -> Option<Result<String, String>> {
        match self.when.as_ref().map_or(Ok(true), |when| when.holds_for(event, record)) {
            Ok(holds) => holds.then(|| self.body.render(producer, event, record)),
            Err(error) => Some(Err(format!("`when` failed: {error}"))),
        }
    }
}

impl Condition {
    pub fn holds_for(&self, event: &Event, record: Option<&JsonRecord>) -> Result<bool, String> {
        in_scope(event, record, |scope| self.holds(scope))
    }
}

impl Reads {
    pub fn any(&self) -> bool {
        self.all || self.old || !self.fields.is_empty()
    }

    pub fn extend(&mut self, other: &Self) {
        self.all |= other.all;
        self.old |= other.old;
        self.fields.extend(other.fields.iter().cloned());
    }
}

fn in_scope<T>(event: &Event, record: Option<&JsonRecord>, run: impl FnOnce(&Scope) -> T) -> T {
    let (new, old) = (event.new.as_deref().unwrap_or_default(), event.old.as_deref().unwrap_or_default());
    let row = if event.action == Action::Delete { old } else { new };
    let changed: Vec<_> = match event.action {
        Action::Create | Action::Delete => row.iter().map(|(name, _)| *name).collect(),
        Action::Edit if record.is_some() => changed_in_a_record(new, old),
        Action::Edit | Action::Leave => payload::differing(new, old).map(|(name, _)| name).collect(),
    };
    let timestamp = time::format(event.position.requested_at);
    run(&Scope {
        action: event.action.as_str(),
        id: event.id,
        timestamp: &timestamp,
        new,
        old,
        changed: &changed,
        record,
    })
}

/// Senders leave fields out, which is the same as null.
fn changed_in_a_record<'a>(new: &'a [(&str, &str)], old: &'a [(&str, &str)]) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    let differing = payload::differing(new, old).chain(payload::differing(old, new));
    differing.filter(|(name, value)| *value != "null" && seen.insert(*name)).map(|(name, _)| name).collect()
}
