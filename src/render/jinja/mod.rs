//! Conditions and templates: Jinja with exact numbers, SQL's NULL and JSON output.
//!
//! minijinja has no decimals and orders any two values, so `rewrite` turns each operator, attribute
//! and output into a call of `operators` or `filters`, and minijinja runs the result.

mod decimal;
mod filters;
mod json;
mod operators;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use minijinja::value::Object;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value, machinery};
use serde::de::IgnoredAny;

use crate::model::JsonRecord;
use rewrite::Rewriter;

/// Enough for an order with tens of thousands of lines, and spent in under a second.
const FUEL: u64 = 5_000_000;

/// What a condition or template can see of one event.
pub struct Scope<'a> {
    pub action: &'a str,
    /// JSON text.
    pub id: &'a str,
    pub timestamp: &'a str,
    /// Field names with their JSON text. Empty when there is no such row.
    pub new: &'a [(&'a str, &'a str)],
    pub old: &'a [(&'a str, &'a str)],
    pub changed: &'a [&'a str],
    /// Where the event came from, if that was JSON.
    pub record: Option<&'a JsonRecord<'a>>,
}

/// Which values a condition or template needs.
#[derive(Default, Clone, Debug, PartialEq)]
pub struct Reads {
    /// Named as in `new.x`, `old["x"]` or `"x" in changed`.
    pub fields: BTreeSet<String>,
    /// `new`, `old` or `changed` is used as a whole, or by a computed name.
    pub all: bool,
    /// `old` or `changed` is used.
    pub old: bool,
    /// The values go to a table target, which needs their types in the source.
    pub natives: bool,
}

#[derive(Debug)]
pub struct Condition(Program);

impl Condition {
    pub fn compile(source: &str) -> Result<Self, String> {
        let expr = machinery::parse_expr(source).map_err(|error| describe(&error))?;
        Program::new(source, |rewriter| rewriter.condition(&expr)).map(Self)
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool, String> {
        Ok(!self.0.run(scope)?.is_empty())
    }

    pub fn reads(&self) -> &Reads {
        &self.0.reads
    }
}

#[derive(Debug)]
pub struct Template(Program);

impl Template {
    pub fn compile(source: &str) -> Result<Self, String> {
        let template = machinery::parse(source, "template", Default::default())
            .map_err(|error| format!("line {}: {}", error.line().unwrap_or(1), describe(&error)))?;
        Program::new(source, |rewriter| rewriter.statement(&template)).map(Self)
    }

    /// Fails unless the result is valid JSON.
    pub fn render(&self, scope: &Scope) -> Result<String, String> {
        let body = self.0.run(scope)?;
        serde_json::from_str::<IgnoredAny>(&body).map_err(|error| format!("the result is not valid JSON: {error}"))?;
        Ok(body)
    }

    pub fn reads(&self) -> &Reads {
        &self.0.reads
    }
}

#[derive(Debug)]
struct Program {
    env: Box<Environment<'static>>,
    inputs: Vec<Input>,
    reads: Reads,
}

impl Program {
    const NAME: &str = "program";

    fn new(source: &str, rewrite: impl FnOnce(&mut Rewriter) -> Result<String, String>) -> Result<Self, String> {
        let mut env = Box::new(Environment::new());
        env.set_undefined_behavior(UndefinedBehavior::Strict);
        env.set_fuel(Some(FUEL));
        operators::register(&mut env);
        filters::register(&mut env);

        let mut rewriter = Rewriter::new(source, &mut env);
        let rewritten = rewrite(&mut rewriter)?;
        let inputs = rewriter.into_inputs();
        env.add_template_owned(Self::NAME, rewritten).map_err(|error| describe(&error))?;

        let mut reads = Reads::default();
        inputs.iter().for_each(|input| input.note(&mut reads));
        Ok(Self { env, inputs, reads })
    }

    fn run(&self, scope: &Scope) -> Result<String, String> {
        let values = self.inputs.iter().map(|input| input.read(scope));
        let context = Value::from_object(Context(values.collect()));
        self.env
            .get_template(Self::NAME)
            .and_then(|template| template.render(context))
            .map_err(|error| describe(&error))
    }
}

/// One part of a `Scope`. Only the parts that a program names are converted.
#[derive(Debug, PartialEq)]
enum Input {
    Action,
    Id,
    Timestamp,
    Row(Side),
    Field(Side, String),
    Changed,
    HasChanged(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Side {
    New,
    Old,
}

impl Input {
    fn read(&self, scope: &Scope) -> Value {
        let row = |side: &Side| match side {
            Side::New => scope.new,
            Side::Old => scope.old,
        };
        match self {
            Self::Action => scope.action.into(),
            Self::Id => json::parse(scope.id),
            Self::Timestamp => scope.timestamp.into(),
            Self::Field(side, name) if let Some(record) = scope.record => {
                json::parse(field_of_a_record(record, *side, row(side), name).unwrap_or("null"))
            }
            Self::Row(side) | Self::Field(side, _) if row(side).is_empty() => ().into(),
            Self::Row(side) => json::object(row(side)),
            Self::Field(side, name) => match row(side).iter().find(|(field, _)| field == name) {
                Some((_, text)) => json::parse(text),
                // An old value is unknown if no webhook had asked for it when the row was stored.
                None if matches!(side, Side::Old) && scope.new.iter().any(|(field, _)| field == name) => ().into(),
                None => Value::UNDEFINED,
            },
            Self::Changed => scope.changed.iter().copied().collect(),
            Self::HasChanged(name) => scope.changed.contains(&name.as_str()).into(),
        }
    }

    fn note(&self, reads: &mut Reads) {
        if let Self::Field(_, name) | Self::HasChanged(name) = self {
            reads.fields.insert(name.clone());
        }
        reads.all |= matches!(self, Self::Row(_) | Self::Changed);
        reads.old |=
            matches!(self, Self::Row(Side::Old) | Self::Field(Side::Old, _) | Self::Changed | Self::HasChanged(_));
    }
}

/// Senders leave fields out, so any name may be asked for.
fn field_of_a_record<'a>(record: &'a JsonRecord, side: Side, row: &[(&str, &'a str)], name: &str) -> Option<&'a str> {
    let json = record.sides()[side as usize]?;
    match name {
        "_raw" => Some(json),
        "_headers" if record.headers.is_some() => record.headers,
        // Of two members with one name, the last counts.
        _ => row.iter().rfind(|(field, _)| *field == name).map(|(_, value)| *value),
    }
}

/// The values of a program's inputs, which it calls `_0`, `_1` and so on.
#[derive(Debug)]
struct Context(Vec<Value>);

impl Object for Context {
    fn get_value_by_str(self: &Arc<Self>, name: &str) -> Option<Value> {
        let index: usize = name.strip_prefix('_')?.parse().ok()?;
        self.0.get(index).cloned()
    }
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

/// Leaves out the position, which is one in the rewritten text.
fn describe(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "it takes too many steps".into(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}
