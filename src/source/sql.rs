//! Builds the parts of statements that read the same on every engine.

use super::engine::Engine;
use crate::{
    config::Relation,
    model::{Cell, Column, Key, Kind},
};
use std::time::Duration;

/// SQLite allows an expression to be 1,000 deep.
const COMPOSITE_KEYS_PER_STATEMENT: usize = 250;
const KEYS_PER_STATEMENT: usize = 5_000;

/// Replaces each `{name}` in one pass, so that a value is never searched for further names.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = template.split('{');
    let mut sql = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_once('}').expect("braces in statements come in pairs");
        let (_, value) = values.iter().find(|(known, _)| *known == name).expect("each name has a value");
        sql.extend([value, rest]);
    }
    sql
}

pub fn with_timeout(template: &str, timeout: Duration) -> String {
    fill_with_timeout(template, timeout, &[])
}

/// [`fill`], with `{timeout_ms}` and `{timeout_s}` rounded up to what the servers accept.
pub fn fill_with_timeout(template: &str, timeout: Duration, values: &[(&str, &str)]) -> String {
    let millis = timeout.as_millis().clamp(1, i32::MAX as u128);
    let (millis, seconds) = (millis.to_string(), millis.div_ceil(1_000).to_string());
    fill(template, &[&[("timeout_ms", &*millis), ("timeout_s", &*seconds)], values].concat())
}

/// Wraps a user's SQL. The line end closes a comment that it may end with.
pub fn enclose(sql: &str) -> String {
    format!("({sql}\n)")
}

pub fn text_literal(engine: &dyn Engine, text: &str) -> String {
    let mut literal = String::new();
    engine.write_literal(&mut literal, Cell::Text(text.as_bytes()), &Column::new("", Kind::Text));
    literal
}

/// A table, view or query.
#[derive(Clone, Debug)]
pub struct Table {
    /// The SQL that follows FROM.
    pub from: String,
    /// Schema and name, or the name alone. A query has neither.
    path: Vec<String>,
}

impl Table {
    pub fn new(engine: &dyn Engine, relation: &Relation) -> Self {
        match relation {
            Relation::Query(query) => Self { from: format!("{} AS query", enclose(query)), path: Vec::new() },
            Relation::Table(name) => {
                let path = split_name(name);
                Self { from: path.iter().map(|part| engine.quote(part)).collect::<Vec<_>>().join("."), path }
            }
        }
    }

    pub fn is_query(&self) -> bool {
        self.path.is_empty()
    }

    /// Fills in `{from}`, and as literals the quoted `{table}`, its `{schema}` and its bare `{name}`.
    pub fn fill(&self, engine: &dyn Engine, template: &str, more: &[(&str, &str)]) -> String {
        let literal = |text: Option<&String>| text.map(|text| text_literal(engine, text));
        let table = literal(self.path.last().and(Some(&self.from))).unwrap_or("NULL".to_owned());
        let name = literal(self.path.last()).unwrap_or("NULL".to_owned());
        let schema = literal(self.path.iter().nth_back(1)).unwrap_or(engine.default_schema().to_owned());
        let own = [("from", self.from.as_str()), ("table", &table), ("schema", &schema), ("name", &name)];
        fill(template, &[&own, more].concat())
    }
}

/// Splits at dots. People quote names as they would in SQL, which also lets a name hold a dot.
fn split_name(name: &str) -> Vec<String> {
    let mut quote = None;
    let is_separator = |character: char| {
        if matches!(character, '"' | '`') && quote.is_none_or(|open| open == character) {
            quote = quote.xor(Some(character));
        }
        character == '.' && quote.is_none()
    };
    name.trim().split(is_separator).map(|part| unquote(part).to_owned()).collect()
}

pub fn unquote(name: &str) -> &str {
    let within = |quote| name.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or_else(|| within('`')).unwrap_or(name)
}

pub fn order_by(engine: &dyn Engine, columns: &[Column]) -> String {
    let sorts: Vec<_> = columns.iter().map(|column| engine.sort(column)).collect();
    if sorts.is_empty() { String::new() } else { format!(" ORDER BY {}", sorts.join(", ")) }
}

/// Each of the key's columns with its value.
fn pairs(engine: &dyn Engine, columns: &[Column], key: &Key) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    key.each_part(|index, cell| {
        let mut literal = String::new();
        engine.write_literal(&mut literal, cell, &columns[index]);
        let operand = engine.write_operand(cell, &columns[index]);
        pairs.push((operand.unwrap_or_else(|| engine.quote(&columns[index].name)), literal));
    });
    pairs
}

/// Holds for `key` and every key that the database sorts after it.
pub fn from_key(engine: &dyn Engine, columns: &[Column], key: &Key) -> String {
    let pairs = pairs(engine, columns, key);
    if engine.compares_rows() {
        let (names, values): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        return format!("({}) >= ({})", names.join(", "), values.join(", "));
    }
    pairs.iter().rfold(String::new(), |rest, (name, value)| match rest.as_str() {
        "" => format!("{name} >= {value}"),
        _ => format!("({name} > {value} OR ({name} = {value} AND {rest}))"),
    })
}

/// Conditions that together hold for `keys`, one for each statement.
pub fn among_keys<'a>(engine: &'a dyn Engine, columns: &'a [Column], keys: &'a [&Key]) -> Vec<String> {
    let needs_operand = |key: &&Key| {
        let mut needs_operand = false;
        key.each_part(|index, cell| needs_operand |= engine.write_operand(cell, &columns[index]).is_some());
        needs_operand
    };
    if let [column] = columns
        && !keys.iter().any(needs_operand)
    {
        let among = |keys: &[&Key]| {
            let mut sql = format!("{} IN ", engine.quote(&column.name));
            for (index, key) in keys.iter().enumerate() {
                sql.push(if index == 0 { '(' } else { ',' });
                key.each_part(|_, cell| engine.write_literal(&mut sql, cell, column));
            }
            sql + ")"
        };
        return keys.chunks(KEYS_PER_STATEMENT).map(among).collect();
    }
    let equals = |key: &&Key| {
        let parts: Vec<_> =
            pairs(engine, columns, key).iter().map(|(name, value)| format!("{name} = {value}")).collect();
        format!("({})", parts.join(" AND "))
    };
    let among = |keys: &[&Key]| format!("({})", keys.iter().map(equals).collect::<Vec<_>>().join(" OR "));
    keys.chunks(COMPOSITE_KEYS_PER_STATEMENT).map(among).collect()
}
