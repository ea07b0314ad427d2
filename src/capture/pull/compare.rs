//! A run of a pull with `id`: its records go through the stored IDs, as a query run's rows do.

use super::{
    coverage::Scope,
    fields::Fields,
    identity::{self, ListedRecord},
    listing::Listing,
    run::Run,
};
use crate::{
    capture::{
        differences::count_differences,
        ledger::Ledger,
        sorter::{Sorted, Sorter},
        spool::Spool,
    },
    config::Pull,
    model::{
        Action, Key, Phase, Record, Stored, Values,
        chunk::Entry,
        guard::{Findings, ORDINARY},
    },
};
use anyhow::{Result, bail};
use chrono_tz::Tz;
use std::collections::HashMap;

/// Stored IDs are looked up for this many records at once, or for this many bytes of them.
const MOST_RECORDS: usize = 2_000;
const MOST_BYTES: usize = 1024 * 1024;

impl Run<'_> {
    pub async fn compare(&mut self) -> Result<()> {
        let definition = Some(self.api.definition()?);
        let is_redefined = self.own().definition != definition;
        let cursor = self.own().cursor.clone().filter(|_| !is_redefined && !self.wants_a_sweep());
        let (mut listing, mut listed, fields) = self.list(cursor.as_deref(), is_redefined).await?;
        let former_ignore = self.former_ignore(&fields, cursor.is_some());
        // Records to look at, and with no values those that are missing.
        let mut nominees = Spool::new(&self.ledger.store.folder());
        let mut second_listing = None;

        if cursor.is_some() {
            while let Some(entry) = listed.current() {
                nominees.push(entry)?;
                listed.advance()?;
            }
        } else {
            let findings = self.nominate(&listing, listed, former_ignore.as_deref(), &mut nominees).await?;
            let objection = self.objection(findings, is_redefined);
            let progress = self.ledger.progress_mut();
            (progress.held, progress.last_sweep) = (objection, self.began);
            if progress.held.is_some() {
                self.ledger.state.error = None;
                return Ledger::release(&mut [&mut self.ledger]).await;
            }
            // A delete during a listing shifts the later pages, and the record that it pushes over an edge is missed.
            if findings.vanished > 0 && listing.needs_delete_confirmation() {
                let (pull, mut sorter) = (&self.pull, Sorter::new(&self.ledger.store.folder()));
                let mut add_page = |records: &[ListedRecord], _| push_page(pull, records, &mut sorter);
                self.api.verify_listing(&mut listing, Scope::ExistingRecords, &mut add_page).await?;
                second_listing = Some(sorter.finish()?);
            }
        }

        self.settle(nominees, second_listing, listing.cut_short.is_none(), former_ignore.as_deref()).await?;
        if cursor.is_none() {
            let progress = self.ledger.progress_mut();
            (progress.confirmed, progress.newest_stamp) = (false, listing.newest_stamp);
            if listing.cut_short.is_none() {
                (self.own().definition, self.own().ignored) = (definition, self.pull.ignore.clone());
                self.own().fields = fields.names().cloned().collect();
            } else if listing.cursor.is_some() {
                // Incremental runs list the rest of a truncated listing.
                self.own().definition = definition;
            }
        }
        self.cover(&listing);
        Ledger::release(&mut [&mut self.ledger]).await
    }

    fn wants_a_sweep(&mut self) -> bool {
        let (pull, ignored) = (self.pull.clone(), self.own().ignored.clone());
        let progress = self.ledger.progress();
        let is_due = (self.began - progress.last_sweep).to_std().ok().is_none_or(|age| age >= pull.sweep_every);
        let looks_for_deletes = pull.deletes && (self.is_asked || is_due);
        looks_for_deletes || progress.confirmed || self.backfill.is_some() || ignored != pull.ignore
    }

    /// Of a record that is listed more than once, the result has the version that was read last.
    async fn list(&mut self, cursor: Option<&str>, is_redefined: bool) -> Result<(Listing, Sorted, Fields)> {
        let (pull, directory, old_cursor) = (self.pull.clone(), self.ledger.store.folder(), self.own().cursor.clone());
        let (mut fields, mut sorter) = (Fields::default(), Sorter::new(&directory));
        let mut add_page = |records: &[ListedRecord], is_first_pass: bool| {
            records.iter().filter(|_| is_first_pass).for_each(|record| fields.note(record.json));
            push_page(&pull, records, &mut sorter)
        };
        let mut listing = self.api.list(cursor, &directory, &mut add_page).await?;
        let is_sweep = cursor.is_none() && old_cursor.is_some() && !self.is_silent && self.backfill.is_none();
        let scope = self.get_verification_scope(&listing).filter(|_| listing.may_have_shifted);
        // The new cursor passes only records after the old one, so the other pages need no second pass.
        // A truncated sweep may not reach those records at all.
        let is_cursor_at_risk = scope == Some(Scope::ChangedRecords) && !listing.coverage.has_repeated_records();
        if is_sweep && if listing.is_truncated { !is_redefined } else { is_cursor_at_risk } {
            let mut add_page = |records: &[ListedRecord], _| add_page(records, false);
            let mut changes = self.api.list(old_cursor.as_deref(), &directory, &mut add_page).await?;
            if changes.may_have_shifted {
                self.api.verify_listing(&mut changes, Scope::ChangedRecords, &mut add_page).await?;
            }
            (listing.cursor, listing.cut_short) = (changes.cursor, listing.cut_short.or(changes.cut_short));
        } else if let Some(scope) = scope {
            self.api.verify_listing(&mut listing, scope, &mut add_page).await?;
        }
        Ok((listing, sorter.finish()?, fields))
    }

    async fn nominate(
        &self,
        listing: &Listing,
        mut listed: Sorted,
        former_ignore: Option<&[String]>,
        nominees: &mut Spool,
    ) -> Result<Findings> {
        let has_all = self.pull.deletes && listing.cut_short.is_none();
        let progress = self.ledger.progress();
        let (keeps_values, wants_all) = (!progress.shape.kept.is_empty(), self.backfill.is_some());
        let generation = self.ledger.generation();
        let findings = count_differences(&self.ledger.store, &generation, &mut listed, |stored, record| {
            let (differs, is_outdated) = match (stored, record) {
                (Some(stored), Some(record)) => (
                    !self.is_unchanged(stored, record, former_ignore),
                    stored.fingerprint != record.fingerprint || stored.values.is_empty() == keeps_values,
                ),
                _ => (record.is_some() || has_all, false),
            };
            match (record, stored) {
                (Some(record), _) if differs || is_outdated || wants_all => nominees.push(record)?,
                (None, Some(stored)) if differs => nominees.push(Entry { values: &[], ..stored })?,
                _ => {}
            }
            Ok(differs)
        });
        let newest_stamp_went_back =
            has_all && self.pull.since.is_some() && listing.newest_stamp < progress.newest_stamp;
        Ok(Findings { newest_stamp_went_back, ..findings.await? })
    }

    fn objection(&mut self, findings: Findings, is_redefined: bool) -> Option<String> {
        let (phase, progress) = (self.own().phase, self.ledger.progress());
        if phase != Phase::Running || progress.confirmed {
            None
        } else if is_redefined && findings.differing > ORDINARY {
            Some(format!("{} records differ, and this request has had no complete listing before", findings.differing))
        } else {
            findings.objection(progress.held.is_some())
        }
    }

    async fn settle(
        &mut self,
        mut nominees: Spool,
        mut second_listing: Option<Sorted>,
        is_complete: bool,
        former_ignore: Option<&[String]>,
    ) -> Result<()> {
        let mut run = nominees.all()?;
        self.ledger.open_window(self.began);
        while run.current().is_some() {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while let Some(mut entry) = run.current().filter(|_| page.len() < MOST_RECORDS && bytes < MOST_BYTES) {
                if let Some(again) = second_listing.as_mut().filter(|_| entry.values.is_empty()) {
                    while again.current().is_some_and(|other| other.key < entry.key) {
                        again.advance()?;
                    }
                    entry = again.current().filter(|other| other.key == entry.key).unwrap_or(entry);
                }
                bytes += entry.values.len();
                page.extend((is_complete || !entry.values.is_empty()).then(|| self.record(entry)));
                run.advance(&mut nominees)?;
            }
            let stored = self.ledger.stored(&page.iter().map(|record| &record.key).collect::<Vec<_>>()).await?;
            for (record, stored) in page.iter().zip(stored) {
                self.settle_one(record, stored.as_ref(), former_ignore);
            }
            if self.ledger.has_a_piece() {
                self.ledger.commit_piece().await?;
            }
        }
        Ok(())
    }

    fn settle_one(&mut self, record: &Record, stored: Option<&Stored>, former_ignore: Option<&[String]>) {
        let (key, json) = (&record.key, &record.values.0);
        if json.is_empty() {
            self.ledger.record(key, stored, None, &[]);
            return;
        }
        let entry = Entry { key: &key.0, fingerprint: record.fingerprint, values: json.as_bytes() };
        let is_unchanged = |stored: &&Stored| {
            let stored = Entry { fingerprint: stored.fingerprint, values: stored.values.0.as_bytes(), ..entry };
            self.is_unchanged(stored, entry, former_ignore)
        };
        let action = match stored.filter(is_unchanged) {
            Some(_) => {
                self.ledger.remember(key, stored, Some(record));
                None
            }
            None => self.ledger.record(key, stored, Some(record), &[]),
        };
        if let Some(backfill) = self.backfill.as_ref().filter(|_| self.is_silent || action != Some(Action::Create)) {
            self.ledger.introduce(backfill, record, &[]);
        }
    }

    fn record(&self, entry: Entry) -> Record {
        let json = String::from_utf8_lossy(entry.values).into_owned();
        Record {
            key: Key(entry.key.to_vec()),
            fingerprint: entry.fingerprint,
            matches: true,
            created: None,
            modified: self.pull.since.as_ref().and_then(|since| since.stamp_of(&json)),
            values: Values(json),
        }
    }

    /// What stored fingerprints may leave out, if `ignore` has been edited or the API has added a field.
    fn former_ignore(&mut self, fields: &Fields, is_incremental: bool) -> Option<Vec<String>> {
        // A field that only the edited records have may be their edit.
        let speaks_for_all = !is_incremental || fields.records * 2 > self.ledger.progress().rows;
        let own = self.own();
        let added = fields.in_all_of_many().filter(|name| speaks_for_all && !own.fields.contains(*name));
        Some(own.ignored.iter().chain(added).cloned().collect()).filter(|ignored| *ignored != self.pull.ignore)
    }

    /// After an edit of `ignore`, a stored record is also compared by today's list, since a field in it may have changed.
    fn is_unchanged(&self, stored: Entry, record: Entry, former_ignore: Option<&[String]>) -> bool {
        let get_fingerprint =
            |entry: Entry, ignored: &[String]| identity::fingerprint(&String::from_utf8_lossy(entry.values), ignored);
        stored.fingerprint == record.fingerprint
            || former_ignore.is_some_and(|former_ignore| {
                get_fingerprint(record, former_ignore) == stored.fingerprint
                    || (!stored.values.is_empty() && get_fingerprint(stored, &self.pull.ignore) == record.fingerprint)
            })
    }
}

fn push_page(pull: &Pull, records: &[ListedRecord], sorter: &mut Sorter) -> Result<()> {
    // On two pages a record may come twice, since pages shift.
    let mut on_this_page = HashMap::new();
    for ListedRecord { json, key, fingerprint, .. } in records {
        if on_this_page.insert(key, fingerprint).is_some_and(|other| other != fingerprint) {
            let id = key.to_json(&identity::key_columns(&pull.id), Tz::UTC);
            bail!("two different records have the id {id}; set `id` to fields that are unique");
        }
        sorter.push(Entry { key: &key.0, fingerprint: *fingerprint, values: json.as_bytes() })?;
    }
    Ok(())
}
