//! Column names for fields, whatever those are called.

use super::{dialect::Dialect, own_columns::is_own_name};
use crate::config::LONGEST_NAME;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The names that a database keeps for itself. They are avoided on each, so that a field's column has one name.
const SYSTEM_NAMES: [&str; 11] = [
    "tableoid",
    "xmin",
    "cmin",
    "xmax",
    "cmax",
    "ctid",
    "db_row_id",
    "db_trx_id",
    "db_roll_ptr",
    "fts_doc_id",
    "_rowid",
];

/// Letters and digits in lower case, and one `_` for each run of anything else.
pub fn natural(path: &str) -> String {
    // MySQL takes no name with a character beyond the first plane.
    let is_kept = |c: char| c == '_' || (c.is_alphanumeric() && c.len_utf16() == 1);
    let lower = path.to_lowercase();
    let words: Vec<_> = lower.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "field".to_owned() } else { words.join("_") }
}

/// `wanted` where that is possible. Otherwise its start and a hash of the path, which is the same on every host.
pub fn free(wanted: &str, path: &str, dialect: Dialect, is_taken: impl Fn(&str) -> bool) -> String {
    // MySQL takes some names that differ in an accent for the same.
    let is_sure = wanted.len() <= LONGEST_NAME && (wanted.is_ascii() || dialect != Dialect::MySql);
    let start = &wanted[..wanted.floor_char_boundary(LONGEST_NAME - "_123abc_v2".len())];
    let hash = |seed| xxh3_64_with_seed([wanted, path].concat().as_bytes(), seed) >> 40;
    let hashed = (0..).map(|seed| format!("{start}_{:06x}", hash(seed)));
    let mut names = is_sure.then(|| wanted.to_owned()).into_iter().chain(hashed);
    names
        .find(|name| !SYSTEM_NAMES.contains(&name.as_str()) && !is_own_name(name) && !is_taken(name))
        .expect("the names never end")
}
