//! What a response says around its records about a failure, under the names that APIs commonly use.

use crate::model::{JsonPath, document};
use std::collections::BTreeSet;

/// Members that describe an outcome, as `normalize_name` returns them. Names that start with `err` count too.
const OUTCOME_NAMES: [&str; 8] = ["description", "detail", "exception", "fault", "reason", "result", "title", "type"];
const OUTCOME_SUFFIXES: [&str; 4] = ["code", "message", "msg", "status"];

/// Lower case, with letters and digits only.
pub fn normalize_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|character| character.to_ascii_lowercase()).collect()
}

pub fn contains_any_phrase(text: &str, normalized_phrases: &[&str]) -> bool {
    let text = normalize_name(text);
    normalized_phrases.iter().any(|phrase| text.contains(phrase))
}

/// Calls `visit` with each string, number, boolean and null in `json`, and the normalized name of its member.
pub fn visit_scalars<'a>(json: &'a str, name: &str, visit: &mut impl FnMut(&str, &'a str)) {
    if !json.starts_with(['{', '[']) {
        return visit(name, json);
    }
    document::each_child(json, |child_name, child| {
        visit_scalars(child, child_name.map(|name| normalize_name(&name)).as_deref().unwrap_or(name), visit);
    });
}

pub fn is_outcome_name(normalized_name: &str) -> bool {
    OUTCOME_NAMES.contains(&normalized_name)
        || normalized_name.starts_with("err")
        || normalized_name == "ret"
        || OUTCOME_SUFFIXES.iter().any(|suffix| normalized_name.ends_with(suffix))
}

/// The values in `json` that describe an outcome, at any depth.
pub fn list_outcomes(json: &str) -> Vec<String> {
    let mut outcomes = Vec::new();
    visit_scalars(json, "", &mut |name, value| {
        outcomes.extend((is_outcome_name(name) && is_set(value)).then(|| value.to_owned()));
    });
    outcomes
}

/// Whether an object without the records can be the response `previous` with its list left out: it reports the
/// same outcome, and has no other list and no other top-level member with a value.
pub fn omits_list(json: &str, previous: &str) -> bool {
    let previous_members = document::members(previous);
    let is_known = |name: &str, value: &str| {
        let is_plain = name == "links" || !has_list(value);
        previous_members.iter().any(|(known, known_value)| known == name && (is_plain || *known_value == value))
    };
    json.starts_with('{')
        && document::members(json).iter().all(|(name, value)| !is_set(value) || is_known(name, value))
        && collect_envelope_outcomes(json) == collect_envelope_outcomes(previous)
}

/// The names and values of the outcomes outside of any list, and so outside of the records.
fn collect_envelope_outcomes(json: &str) -> BTreeSet<(String, &str)> {
    let mut outcomes = BTreeSet::new();
    for (name, value) in document::members(json) {
        let name = normalize_name(&name);
        if value.starts_with('{') {
            outcomes.extend(collect_envelope_outcomes(value));
        } else if !value.starts_with('[') && is_outcome_name(&name) && is_set(value) {
            outcomes.insert((name, value));
        }
    }
    outcomes
}

fn has_list(json: &str) -> bool {
    let mut members = document::members(json).into_iter().filter(|(name, _)| name != "links");
    (json.starts_with('[') && is_set(json)) || members.any(|(_, value)| has_list(value))
}

/// Whether an object reports no outcome and holds no list, so that `records` cannot just be the wrong path.
pub fn is_metadata_only(json: &str) -> bool {
    let is_success = |outcome: &String| ["ok", "success", "200"].contains(&&*normalize_name(outcome));
    json.starts_with('{') && !has_list(json) && list_outcomes(json).iter().all(is_success)
}

/// The part of a reply that reports a failure, as some APIs do with a 200.
pub fn failure<'a>(json: &'a str, records: &JsonPath) -> Option<&'a str> {
    let members = document::members(json);
    let member = |wanted: &str| members.iter().find(|(name, _)| name == wanted).map(|(_, value)| *value);
    // The reply may be a record itself, or list errors as its records.
    let is_around = |name: &&str| records.leaves_out(name) || (*name == "errors" && member("data").is_some());
    let given = |names: [&str; 2]| names.into_iter().filter(is_around).filter_map(member).collect::<Vec<_>>();
    let is_denied = given(["success", "ok"]).contains(&"false")
        || given(["status", "result"]).iter().any(|value| value.eq_ignore_ascii_case(r#""error""#));
    given(["errors", "error"]).into_iter().find(|value| is_set(value)).or(is_denied.then_some(json))
}

/// False for each way of writing no, none or empty.
pub fn is_set(json: &str) -> bool {
    let is_empty = || json.starts_with(['{', '[']) && json[1..json.len() - 1].trim().is_empty();
    !matches!(json, "null" | "false" | "0" | r#""""# | r#""0""# | r#""false""#) && !is_empty()
}
