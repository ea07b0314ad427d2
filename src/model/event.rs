//! What happened to a record, and the comparison that decides it.

use super::{Key, Native, Natives, Position, Shape, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Edit,
    Delete,
    /// The row still exists but no longer matches `where`.
    Leave,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Action::Create => "create",
            Action::Edit => "edit",
            Action::Delete => "delete",
            Action::Leave => "leave",
        }
    }
}

/// What every producer hands to the intake.
pub struct Event<'a> {
    pub action: Action,
    /// The record's key as JSON.
    pub id: &'a str,
    pub position: Position,
    /// Field names with their values as JSON; `None` where there is no such row.
    pub new: Option<Vec<(&'a str, &'a str)>>,
    pub old: Option<Vec<(&'a str, &'a str)>>,
}

/// A row's values as JSON texts, each ended by a NUL, which JSON never holds. An empty one is unknown.
/// Between a text and its NUL there may be `NATIVE_SEPARATOR` and a serialized [`Native`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values(pub String);

const NATIVE_SEPARATOR: char = '\u{1}';

impl Values {
    pub fn push_with(&mut self, write: impl FnOnce(&mut String)) {
        write(&mut self.0);
        self.0.push('\0');
    }

    /// Attaches `native` to the last value.
    pub fn attach_native(&mut self, native: &Native) {
        self.0.pop();
        self.0.push(NATIVE_SEPARATOR);
        self.push_with(|out| out.push_str(&serde_json::to_string(native).expect("plain values are JSON")));
    }

    /// The known values with their names, each with its attached [`Native`].
    pub fn list_entries<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (&'a str, &'a str)> {
        names.iter().map(String::as_str).zip(self.0.split('\0')).filter(|(_, entry)| !entry.is_empty())
    }

    pub fn named<'a>(&'a self, names: &'a [String]) -> Vec<(&'a str, &'a str)> {
        self.list_entries(names).map(|(name, entry)| (name, split_entry(entry).0)).collect()
    }

    /// `names` are in the order of `shape.columns`.
    pub fn add_natives_to(&self, natives: &mut Natives, names: &[String], shape: &Shape) {
        let mut columns = shape.columns.iter();
        for (name, entry) in self.list_entries(names) {
            let Some(column) = columns.find(|column| column.name == name) else { break };
            let (json, attached) = split_entry(entry);
            natives.add_field(column, json, attached.and_then(|text| serde_json::from_str(text).ok()), shape.zone);
        }
    }
}

fn split_entry(entry: &str) -> (&str, Option<&str>) {
    entry.split_once(NATIVE_SEPARATOR).map_or((entry, None), |(json, native)| (json, Some(native)))
}

/// A row as a scan read it.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub key: Key,
    pub fingerprint: u64,
    /// Whether it matches `where`.
    pub matches: bool,
    pub created: Option<Time>,
    pub modified: Option<Time>,
    pub values: Values,
}

impl Record {
    /// When it last changed, by its own account.
    pub fn stamp(&self) -> Option<Time> {
        self.modified.or(self.created)
    }

    pub fn stamp_of(&self, action: Action) -> Option<Time> {
        match action {
            Action::Create => self.created.or(self.modified),
            _ => self.modified,
        }
    }
}

/// What is remembered of a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stored {
    pub fingerprint: u64,
    pub values: Values,
}

/// What happened to one key, given what was stored for it and the row that has it now.
pub fn compare(stored: Option<&Stored>, row: Option<&Record>) -> Option<Action> {
    match (stored, row) {
        (None, Some(row)) if row.matches => Some(Action::Create),
        (None, _) => None,
        (Some(_), None) => Some(Action::Delete),
        (Some(_), Some(row)) if !row.matches => Some(Action::Leave),
        (Some(stored), Some(row)) => (stored.fingerprint != row.fingerprint).then_some(Action::Edit),
    }
}
