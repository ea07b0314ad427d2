//! The incremental cursor: the greatest value of one field, which the next request starts from.

use crate::{
    capture::ledger::plausible,
    config::Since,
    model::{Cell, Kind, Time, json, time},
};
use anyhow::{Context, Result, ensure};
use chrono::{DateTime, SecondsFormat};
use serde_json::Value;
use std::mem::discriminant;

/// A number up to this far after the start of a listing may be the Unix time of a change during it.
const MAX_LISTING_SECONDS: i128 = 3_600;

/// A value of the field, in a form that sorts. Times come last, so that a stray "never" cannot become the cursor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// The whole part, and the digits after the point.
    Number(i128, String),
    /// With its length first, so that `INV10` follows `INV9`.
    Text(usize, String),
    Time(Time),
}

impl Mark {
    /// Whether a record may be dropped as older than `other`. How an API orders text is a guess, so text has to be
    /// less by the numbers within it too: `2027_1` is shorter than `2026_100`, and later.
    pub fn is_surely_below(&self, other: &Self) -> bool {
        fn parts(text: &str) -> impl Iterator<Item = (usize, &[u8])> {
            let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
            runs.map(|run| (run.len(), run))
        }
        match (self, other) {
            (Self::Text(_, text), Self::Text(_, other_text)) => self < other && parts(text).lt(parts(other_text)),
            _ => discriminant(self) == discriminant(other) && self < other,
        }
    }
}

impl Since {
    pub fn mark_of(&self, record: &str) -> Option<Mark> {
        self.mark(self.value_in(record)?)
    }

    /// Some APIs write `false` for null.
    pub fn value_in<'a>(&self, record: &'a str) -> Option<&'a str> {
        self.field.key(record).filter(|value| *value != "false")
    }

    pub fn stamp_of(&self, record: &str) -> Option<Time> {
        if let Mark::Time(time) = self.mark_of(record)? { Some(time) } else { None }
    }

    /// Whether the cursor `new` excludes records that `old` does not.
    pub fn is_later(&self, new: Option<&str>, old: Option<&str>) -> bool {
        new.and_then(|cursor| self.mark(cursor)) > old.and_then(|cursor| self.mark(cursor))
    }

    /// The least value that a listing from `cursor` is asked for.
    pub fn floor(&self, cursor: &str) -> Option<Mark> {
        match self.mark(cursor)? {
            Mark::Time(time) => Some(Mark::Time(time::before(time, self.overlap))),
            other => Some(other),
        }
    }

    /// What to send to the API, as JSON.
    pub fn asking_from(&self, cursor: Option<&str>) -> Option<String> {
        let Some(cursor) = cursor else { return self.start.clone() };
        let text = match (self.floor(cursor), &self.format) {
            (Some(Mark::Time(time)), Some(format)) if format == "%s" => return Some(time.timestamp().to_string()),
            (Some(Mark::Time(time)), Some(format)) => time.with_timezone(&self.zone).format(format).to_string(),
            (Some(Mark::Time(time)), None) if !self.overlap.is_zero() => {
                time.to_rfc3339_opts(SecondsFormat::Secs, true)
            }
            _ => return Some(cursor.to_owned()),
        };
        Some(Value::from(text).to_string())
    }

    /// Whether no record written after `now` can have `mark`, or else `overlap` lists such a record. An API that
    /// filters with `>` would never list it.
    fn has_elapsed(&self, mark: &Mark, now: Time) -> bool {
        let current_second = i128::from(now.timestamp());
        match mark {
            Mark::Time(time) if self.overlap.as_secs() == 0 => time.timestamp() < now.timestamp(),
            Mark::Time(time) => *time <= now,
            // It may be a Unix time. If it is an id, the cursor only passes it later.
            Mark::Number(whole, _) => !(current_second..current_second + MAX_LISTING_SECONDS).contains(whole),
            Mark::Text(..) => true,
        }
    }

    /// A number may be an id, so it counts as a Unix time only where the config speaks of times.
    fn mark(&self, value: &str) -> Option<Mark> {
        let text = json::plain_text(value);
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let whole = whole.parse().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()));
        if let Some(whole) = whole.filter(|_| self.format.is_none() && self.overlap.is_zero()) {
            return Some(Mark::Number(whole, fraction.to_owned()));
        }
        let with_offset =
            DateTime::parse_from_str(&text, "%Y-%m-%dT%H:%M:%S%.f%z").or(DateTime::parse_from_rfc2822(&text));
        let time = time::read(Cell::Text(text.as_bytes()), Kind::Local, self.zone);
        match time.or(with_offset.ok().map(|time| time.to_utc())) {
            Some(time) => Some(Mark::Time(time)),
            None => text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(Mark::Text(text.len(), text)),
        }
    }
}

/// Finds the next cursor among the records of one listing.
pub struct Tracker<'a> {
    since: Option<&'a Since>,
    /// By the API's clock. A page that has been read may have changed since, so the cursor does not pass this.
    began: Time,
    greatest: Option<(Mark, String)>,
    /// The value that `greatest` had before its latest increase.
    second_greatest: Option<String>,
    last_mark: Option<Mark>,
    is_ascending: bool,
    newest_stamp: Option<Time>,
    has_seen_the_field: bool,
}

impl<'a> Tracker<'a> {
    pub fn new(since: Option<&'a Since>, cursor: Option<&str>, began: Time) -> Self {
        let greatest = since.zip(cursor).and_then(|(since, cursor)| Some((since.mark(cursor)?, cursor.to_owned())));
        Self {
            since,
            began,
            has_seen_the_field: greatest.is_some(),
            greatest,
            second_greatest: None,
            last_mark: None,
            is_ascending: true,
            newest_stamp: None,
        }
    }

    pub fn note(&mut self, records: &[&str]) -> Result<()> {
        let Some(since) = self.since else { return Ok(()) };
        let field = &since.field;
        for value in records.iter().filter_map(|record| since.value_in(record)) {
            let unordered = || format!("{field} holds neither an ISO 8601 time nor a number; check `since.field`");
            let mark = since.mark(value).with_context(unordered)?;
            self.has_seen_the_field = true;
            if let Mark::Time(time) = mark {
                self.newest_stamp = self.newest_stamp.max(plausible(Some(time), self.began));
            }
            self.is_ascending &= self.last_mark.replace(mark.clone()).is_none_or(|last_mark| last_mark <= mark);
            if since.has_elapsed(&mark, self.began)
                && self.greatest.as_ref().is_none_or(|(greatest, _)| mark > *greatest)
            {
                self.second_greatest = self.greatest.replace((mark, value.to_owned())).map(|(_, value)| value);
            }
        }
        self.has_seen_the_field |= records.iter().any(|record| field.each_record(record, |_| ()));
        ensure!(self.has_seen_the_field || records.is_empty(), "no record has {field}; check `since.field`");
        Ok(())
    }

    /// The cursor as JSON, and the newest stamp. A truncated listing has a cursor only if it ascends, and that stays
    /// below its last value, which unlisted records may share.
    pub fn finish(self, is_truncated: bool) -> (Option<String>, Option<Time>) {
        let cursor = match is_truncated {
            true => self.second_greatest.filter(|_| self.is_ascending),
            false => self.greatest.map(|(_, value)| value),
        };
        (cursor, self.newest_stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::JsonPath;
    use std::time::Duration;

    fn since(overlap: u64, format: Option<&str>) -> Since {
        let (overlap, format) = (Duration::from_secs(overlap), format.map(str::to_owned));
        Since { field: JsonPath::default(), start: None, overlap, format, zone: chrono_tz::Europe::Berlin }
    }

    #[test]
    fn values_sort_by_meaning_and_not_as_text() {
        let pairs = [
            ("9", r#""10""#),
            ("9007199254740992", "9007199254740993"),
            (r#""INV9""#, r#""INV10""#),
            ("1.09", "1.1"),
            (r#""2027-01-05T09:00:00+02:00""#, r#""2027-01-05T08:00:00.000+0000""#),
            (r#""Tue, 05 Jan 2027 08:00:00 +0000""#, r#""Fri, 08 Jan 2027 08:00:00 +0000""#),
        ];
        for (less, more) in pairs {
            assert!(since(0, None).mark(less).unwrap() < since(0, None).mark(more).unwrap(), "{less}");
        }
        assert_eq!(since(0, None).mark(r#""1/5/2027""#), None);
    }

    #[test]
    fn the_cursor_is_sent_as_it_came_unless_the_config_says_otherwise() {
        let sent = |overlap, format, cursor| since(overlap, format).asking_from(Some(cursor)).unwrap();
        let local = r#""2027-01-05 09:00:00""#;
        assert_eq!(sent(0, None, local), local);
        assert_eq!(sent(60, None, local), r#""2027-01-05T07:59:00Z""#);
        assert_eq!(sent(60, Some("after:%F %R"), local), r#""after:2027-01-05 08:59""#);
        assert_eq!(sent(60, Some("%s"), "1799136000"), "1799135940");
    }
}
