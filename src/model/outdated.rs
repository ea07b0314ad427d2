//! Whether sending a call again would undo what a later call about its record has told the receiver.

use super::{Action, document};
use std::{borrow::Cow, collections::HashMap};

pub struct CallSummary {
    pub id: i64,
    /// The id of the call that it replays, or else its own. Calls about a record have happened in this order.
    pub original_id: i64,
    pub webhook: String,
    pub action: Action,
    pub has_values: bool,
}

/// How much of a call a later one replaces at the receiver.
#[derive(Debug, PartialEq)]
pub enum Overlap {
    None,
    /// The fields that both bodies have; see [`have_common_fields`].
    Fields,
    Total,
}

impl CallSummary {
    /// `is_partial` says whether the bodies of this call's webhook may hold only the fields that changed.
    pub fn get_overlap(&self, later: &Self, is_same_webhook: bool, is_partial: bool) -> Overlap {
        use Action::{Create, Delete, Edit, Leave};
        match (self.action, later.action) {
            (Create | Edit, Delete) | (Delete, Create | Edit) => Overlap::Total,
            (Create | Edit, Leave) | (Leave, Create | Edit) if is_same_webhook => Overlap::Total,
            (Delete, _) | (_, Delete) => Overlap::None,
            _ if !(is_same_webhook && self.has_values && later.has_values) => Overlap::None,
            _ if is_partial => Overlap::Fields,
            _ => Overlap::Total,
        }
    }
}

/// False only if each body has a field that the other lacks, and what they share, such as the id, is equal.
pub fn have_common_fields(body: &str, other_body: &str) -> bool {
    let (fields, other_fields) = (parse_fields(body), parse_fields(other_body));
    let common: Vec<_> = fields.keys().filter(|name| other_fields.contains_key(*name)).collect();
    common.len() == fields.len().min(other_fields.len())
        || common.iter().any(|name| fields[*name] != other_fields[*name])
}

/// Those of `data.new` in a built-in payload, or else the body's own.
fn parse_fields(body: &str) -> HashMap<Cow<'_, str>, &str> {
    let find_member = |json, name: &str| document::members(json).into_iter().find(|member| member.0 == name);
    let new = find_member(body, "data").and_then(|(_, data)| find_member(data, "new"));
    document::members(new.map_or(body, |(_, new)| new)).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bodies_about_different_fields_have_none_in_common() {
        let changes = |new: &str| format!(r#"{{"type":"a.edit","data":{{"id":1,"new":{new}}}}}"#);
        assert!(!have_common_fields(&changes(r#"{"state":1}"#), &changes(r#"{"note":"a"}"#)));
        assert!(have_common_fields(&changes(r#"{"state":1,"total":2}"#), &changes(r#"{"note":"a","state":2}"#)));
        assert!(have_common_fields(&changes(r#"{"meta":{"a":1}}"#), &changes(r#"{"meta":{"b":1}}"#)));
        assert!(!have_common_fields(r#"{"id":1,"state":1}"#, r#"{"id":1,"note":"a"}"#));
        assert!(have_common_fields(r#"{"id":1}"#, r#"{"id":1,"note":"a"}"#));
        assert!(have_common_fields("[1]", "[2]"));
    }
}
