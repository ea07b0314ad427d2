//! JSONPath over JSON text. The crates for it work on parsed values, which round numbers.

use super::document::each_child;
use schemars::JsonSchema;
use serde::Deserialize;
use std::fmt;

const SYNTAX_HINT: &str = "write it like $.data.items[*]";
const ESCAPE_HINT: &str = r#"a quoted name takes the escapes \b \f \n \r \t \/ \\ \uXXXX and its own quote, and no raw control character or unpaired surrogate"#;
const SHORTHAND_HINT: &str = r#"a name with an escape or a quote needs brackets, as in $["caf\u00e9"]"#;
/// The blank space of RFC 9535.
const BLANKS: [char; 4] = [' ', '\t', '\n', '\r'];

/// Names, indexes and wildcards: `$.orders[*].lines`, `$['a b'][0]`. The `$.` may be left out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct JsonPath {
    text: String,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Name(String),
    /// A negative one counts from the end.
    Index(isize),
    All,
}

impl JsonPath {
    pub fn parse(text: &str) -> Result<Self, String> {
        let invalid = |cause| format!("`{text}` is not a JSONPath of names, indexes and `*`; {cause}");
        let rooted = text.trim().strip_prefix('$').map_or_else(|| format!(".{}", text.trim()), str::to_owned);
        let (mut rest, mut steps) = (rooted.as_str(), Vec::new());
        while !rest.is_empty() {
            let (step, after) = Step::parse(rest).map_err(invalid)?;
            steps.push(step);
            rest = after;
        }
        Ok(Self { text: text.to_owned(), steps })
    }

    /// The member names in the path, without its wildcards. `None` if it has an index.
    pub fn member_names(&self) -> Option<Vec<&str>> {
        let steps = self.steps.iter().filter(|step| **step != Step::All);
        steps.map(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None }).collect()
    }

    pub fn has_wildcard(&self) -> bool {
        self.steps.contains(&Step::All)
    }

    /// The first match that is not null, as JSON.
    pub fn first<'a>(&self, json: &'a str) -> Option<&'a str> {
        let mut first = None;
        walk(&self.steps, json, &mut |found| first = first.or(Some(found).filter(|&found| found != "null")));
        first
    }

    /// The same, unless that is empty text, which tells no record from another.
    pub fn key<'a>(&self, json: &'a str) -> Option<&'a str> {
        self.first(json).filter(|&key| key != r#""""#)
    }

    pub fn finds_null(&self, json: &str) -> bool {
        let mut finds_null = false;
        walk(&self.steps, json, &mut |found| finds_null |= found == "null");
        finds_null
    }

    /// Whether it matches nothing that has or lies in this top-level member.
    pub fn leaves_out(&self, member: &str) -> bool {
        matches!(self.steps.first(), Some(Step::Name(name)) if name != member)
    }

    /// Shows each record: each match, or its items if it is an array. False if the path leads nowhere, as opposed
    /// to an empty list or null. The default path is the whole of `json`.
    pub fn each_record<'a>(&self, json: &'a str, mut visit: impl FnMut(&'a str)) -> bool {
        walk(&self.steps, json, &mut |found| match found {
            "null" => {}
            _ if found.starts_with('[') => each_child(found, |_, item| visit(item)),
            _ => visit(found),
        })
    }

    /// All that [`JsonPath::each_record`] shows, or `None` if the path leads nowhere.
    pub fn records<'a>(&self, json: &'a str) -> Option<Vec<&'a str>> {
        let mut records = Vec::new();
        self.each_record(json, |record| records.push(record)).then_some(records)
    }
}

fn walk<'a>(steps: &[Step], json: &'a str, visit: &mut dyn FnMut(&'a str)) -> bool {
    let Some((step, rest)) = steps.split_first() else {
        visit(json);
        return true;
    };
    let mut found = None;
    match step {
        Step::Name(wanted) => each_child(json, |name, value| {
            if name.is_some_and(|name| name == **wanted) {
                found = Some(value);
            }
        }),
        Step::Index(index) => {
            let mut items = Vec::new();
            each_child(json, |name, item| items.extend(name.is_none().then_some(item)));
            let index = usize::try_from(*index).ok().or(items.len().checked_add_signed(*index));
            found = index.and_then(|index| items.get(index).copied());
        }
        Step::All => {
            let (mut is_empty, mut leads_on) = (json.starts_with(['[', '{']), false);
            each_child(json, |_, child| (is_empty, leads_on) = (false, walk(rest, child, visit) | leads_on));
            return is_empty || leads_on;
        }
    }
    found.is_some_and(|child| walk(rest, child, visit))
}

impl Step {
    /// The first step of `text` and the text after it, or a hint for the error message.
    fn parse(text: &str) -> Result<(Self, &str), &'static str> {
        if let Some(text) = text.strip_prefix('.') {
            let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
            return match name {
                "" => Err(SYNTAX_HINT),
                "*" => Ok((Step::All, rest)),
                _ if name.contains(['\\', '"', ']']) || name.starts_with('\'') => Err(SHORTHAND_HINT),
                _ => Ok((Step::Name(name.to_owned()), rest)),
            };
        }
        let text = text.trim_start_matches(BLANKS).strip_prefix('[').ok_or(SYNTAX_HINT)?.trim_start_matches(BLANKS);
        let (step, rest) = if let Some(quote @ ('\'' | '"')) = text.chars().next() {
            parse_quoted_name(&text[1..], quote).map(|(name, rest)| (Step::Name(name), rest))?
        } else {
            let (selector, rest) = text.split_at(text.find(']').ok_or(SYNTAX_HINT)?);
            let selector = selector.trim_end_matches(BLANKS);
            let index = selector.parse().ok().filter(|index: &isize| index.to_string() == selector);
            (if selector == "*" { Step::All } else { Step::Index(index.ok_or(SYNTAX_HINT)?) }, rest)
        };
        Ok((step, rest.trim_start_matches(BLANKS).strip_prefix(']').ok_or(SYNTAX_HINT)?))
    }
}

/// `text` starts after the opening `quote`. RFC 9535's string literals are JSON's, except for which quote is escaped.
fn parse_quoted_name(text: &str, quote: char) -> Result<(String, &str), &'static str> {
    let (mut json, mut characters) = (String::from('"'), text.chars());
    loop {
        match characters.next().ok_or(SYNTAX_HINT)? {
            character if character == quote => break,
            '"' => json.push_str(r#"\""#),
            '\\' => match (characters.next().ok_or(SYNTAX_HINT)?, quote) {
                ('\'', '\'') => json.push('\''),
                ('"', '\'') => return Err(ESCAPE_HINT),
                (escaped, _) => json.extend(['\\', escaped]),
            },
            character => json.push(character),
        }
    }
    json.push('"');
    Ok((serde_json::from_str(&json).map_err(|_| ESCAPE_HINT)?, characters.as_str()))
}

impl TryFrom<String> for JsonPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text)
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if self.text.is_empty() { "$" } else { &self.text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"a b": {"none": []}, "orders": [{"lines": [1.10, 2]}, {"lines": [3e400]}, {}]}"#;

    fn records(path: &str) -> Option<Vec<&'static str>> {
        JsonPath::parse(path).unwrap().records(JSON)
    }

    #[test]
    fn records_are_the_matches_or_their_items() {
        assert_eq!(records("$"), Some(vec![JSON]));
        assert_eq!(records("$.orders[*].lines"), Some(vec!["1.10", "2", "3e400"]));
        assert_eq!(records("orders[-3].lines[0]"), Some(vec!["1.10"]));
    }

    #[test]
    fn an_empty_list_differs_from_a_wrong_path() {
        assert_eq!(records("$['a b'].none[*].node"), Some(vec![]));
        assert_eq!(records("$.orders[*].typo"), None);
        assert_eq!(records("$.typo[*]"), None);
    }

    #[test]
    fn other_syntax_is_refused() {
        for path in ["", "$..a", "$[?@.a]", "$[1:2]", "$['a", "$a", "$[01]", "$[+1]", "$[-0]", "$['a','b']", "$.a]"] {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }

    #[test]
    fn escapes_follow_rfc_9535() {
        let valid = [
            (r#"$["caf\u00E9"]"#, "café"),
            (r"$['\ud83d\ude00']", "😀"),
            (r#"$[ 'it\'s "x"' ]"#, r#"it's "x""#),
            (r#"$["\"']"]"#, r#""']"#),
            (r"$['\b\f\n\r\t\/\\']", "\u{8}\u{c}\n\r\t/\\"),
            ("$['']", ""),
        ];
        for (path, name) in valid {
            assert_eq!(JsonPath::parse(path).unwrap().member_names(), Some(vec![name]), "{path}");
        }
        let invalid = [
            r"$['\x41']",
            r#"$['\"']"#,
            r#"$["\'"]"#,
            r"$['\u12']",
            r"$['\ud83d']",
            r"$['\ude00']",
            "$['\t']",
            r"$.\u00e9",
        ];
        for path in invalid {
            assert!(JsonPath::parse(path).is_err(), "{path}");
        }
    }
}
