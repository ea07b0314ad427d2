//! The compare-and-commit step: the one place where rows become events. New calls are committed with the stored
//! IDs that they came from.

use super::Intake;
use crate::{
    model::{
        Action, Event, JsonRecord, Key, Natives, Position, Progress, Record, Stored, Time, Values, Window, compare,
        json,
    },
    store::{Changes, Generation, NewCalls, RunState, Store, Transaction},
};
use anyhow::{Context, Result};
use chrono::TimeDelta;
use std::{
    mem,
    time::{Duration, Instant},
};

/// A large change is committed in pieces of about this many bytes.
const PIECE: usize = 768 * 1024;
/// A scan that found nothing is worth a write to disk only this often.
pub const QUIET_SAVES: Duration = Duration::from_secs(5);
/// A stamp further ahead is a typing error or a plan, and says nothing about the table's age.
const PLAUSIBLY_AHEAD: TimeDelta = TimeDelta::days(1);

pub struct Ledger {
    pub store: Store,
    pub name: String,
    pub intake: Intake,
    pub state: RunState,
    /// How many query runs go before it when stamps are equal.
    depth: i32,
    saved: RunState,
    saved_at: Option<Instant>,
    window: Option<Window>,
    changes: Changes,
    changes_size: usize,
    calls: NewCalls,
    is_gated: bool,
}

impl Ledger {
    /// The caller must own the query run.
    pub async fn load(store: Store, name: &str, intake: Intake, depth: i32) -> Result<Self> {
        let mut transaction = store.begin().await?;
        transaction.open_gates(name).await?;
        let state = transaction.run_state(name).await?;
        transaction.commit().await?;
        let (changes, calls) = Default::default();
        let (name, saved) = (name.to_owned(), state.clone());
        Ok(Self {
            store,
            name,
            intake,
            state,
            depth,
            saved,
            saved_at: None,
            window: None,
            changes,
            changes_size: 0,
            calls,
            is_gated: false,
        })
    }

    pub fn progress(&self) -> &Progress {
        self.state.progress.as_ref().expect("scans come after the baseline")
    }

    pub fn progress_mut(&mut self) -> &mut Progress {
        self.state.progress.as_mut().expect("scans come after the baseline")
    }

    /// Before the baseline this is a generation without stored IDs.
    pub fn generation(&self) -> Generation {
        let number = self.state.progress.as_ref().map_or(0, |progress| progress.generation);
        Generation { query_run: self.name.clone(), number }
    }

    /// Until the next release, events happen between the previous window and `now`.
    pub fn open_window(&mut self, now: Time) {
        let window = Window::after(self.progress().window_end, now);
        (self.window, self.progress_mut().window_end) = (Some(window), window.end);
    }

    /// What is stored for each of `keys`, which ascend.
    pub async fn stored(&self, keys: &[&Key]) -> Result<Vec<Option<Stored>>> {
        let committed = self.store.look_up(&self.generation(), keys).await?;
        Ok(keys.iter().zip(committed).map(|(key, stored)| self.changes.get(key).cloned().unwrap_or(stored)).collect())
    }

    /// Makes the event for one key, if there is one. `fields` names the row's values.
    pub fn record(
        &mut self,
        key: &Key,
        stored: Option<&Stored>,
        row: Option<&Record>,
        fields: &[String],
    ) -> Option<Action> {
        row.iter().for_each(|row| self.note_stamp(row.stamp()));
        let action = compare(stored, row)?;
        let position = self.window().place(action, row.and_then(|row| row.stamp_of(action)), self.depth);
        let news =
            News { action, key, position, new: row.map(|row| &row.values), old: stored.map(|stored| &stored.values) };
        news.tell(&self.intake, self.state.progress.as_ref()?, fields, &mut self.calls);
        self.remember(key, stored, row);
        Some(action)
    }

    /// Replaces what is stored for one key, and makes no event.
    pub fn remember(&mut self, key: &Key, stored: Option<&Stored>, row: Option<&Record>) {
        let progress = self.progress_mut();
        let shape = &progress.shape;
        let values = |row: &Record| if shape.kept.is_empty() { Values::default() } else { row.values.clone() };
        let entry =
            row.filter(|row| row.matches).map(|row| Stored { fingerprint: row.fingerprint, values: values(row) });
        progress.rows = (progress.rows + u64::from(entry.is_some())).saturating_sub(stored.is_some().into());
        self.changes_size += 100 + key.0.len() + entry.as_ref().map_or(0, |entry| entry.values.0.len());
        self.changes.insert(key.clone(), entry);
    }

    /// Tells `intake` of a row as if it were new.
    pub fn introduce(&mut self, intake: &Intake, row: &Record, fields: &[String]) {
        // After any event about the row in this window.
        let position = Position { stamp: i64::MAX, ..self.window().place(Action::Create, None, self.depth) };
        let news = News { action: Action::Create, key: &row.key, position, new: Some(&row.values), old: None };
        news.tell(
            intake,
            self.state.progress.as_ref().expect("scans come after the baseline"),
            fields,
            &mut self.calls,
        );
    }

    /// Lets the next sweep pass the flood guard.
    pub fn confirm(&mut self) -> Result<()> {
        let progress = self.state.progress.as_mut().filter(|progress| progress.held.is_some());
        progress.context("the flood guard holds nothing")?.confirmed = true;
        Ok(())
    }

    fn note_stamp(&mut self, stamp: Option<Time>) {
        let (stamp, progress) = (plausible(stamp, self.window().end), self.progress_mut());
        progress.newest_stamp = progress.newest_stamp.max(stamp);
    }

    fn window(&self) -> Window {
        self.window.expect("a scan opens a window first")
    }

    pub fn has_a_piece(&self) -> bool {
        self.changes_size + self.calls.size() >= PIECE
    }

    /// Commits what there is so far. Its calls wait for the release.
    pub async fn commit_piece(&mut self) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        for webhook in &self.intake.webhooks {
            transaction.close_gate(&self.name, &webhook.endpoint, self.window().start).await?;
        }
        self.write(&mut transaction).await?;
        self.is_gated = true;
        transaction.commit().await?;
        self.note_saved();
        Ok(())
    }

    /// Makes the next release write, whatever there is.
    pub fn touch(&mut self) {
        self.saved_at = None;
    }

    /// Commits several query runs together, and lets all their calls go.
    pub async fn release(ledgers: &mut [&mut Self]) -> Result<()> {
        ledgers.iter_mut().for_each(|ledger| ledger.window = None);
        let mut ledgers: Vec<_> = ledgers.iter_mut().filter(|ledger| ledger.has_news()).collect();
        let Some(store) = ledgers.first().map(|ledger| ledger.store.clone()) else { return Ok(()) };
        let committed = async {
            let mut transaction = store.begin().await?;
            for ledger in &mut ledgers {
                ledger.write(&mut transaction).await?;
                if ledger.is_gated {
                    transaction.open_gates(&ledger.name).await?;
                }
            }
            transaction.commit().await
        };
        let committed = committed.await;
        for ledger in ledgers {
            if committed.is_ok() {
                ledger.is_gated = false;
                ledger.note_saved();
            } else {
                ledger.roll_back();
            }
        }
        committed
    }

    /// Goes back to what the store has.
    pub fn roll_back(&mut self) {
        self.state.progress.clone_from(&self.saved.progress);
        (self.changes, self.changes_size, self.calls) = Default::default();
    }

    fn has_news(&self) -> bool {
        let held = |state: &RunState| state.progress.as_ref().map(|progress| progress.held.clone());
        let is_stale = self.saved_at.is_none_or(|at| at.elapsed() >= QUIET_SAVES && self.state != self.saved);
        let has_events = self.is_gated || !self.changes.is_empty() || !self.calls.is_empty();
        is_stale || has_events || self.state.error != self.saved.error || held(&self.state) != held(&self.saved)
    }

    async fn write(&mut self, transaction: &mut Transaction) -> Result<()> {
        self.changes_size = 0;
        let (calls, changes) = (mem::take(&mut self.calls), mem::take(&mut self.changes));
        if !calls.is_empty() {
            tracing::debug!(query_run = self.name, calls = calls.len(), "wrote calls");
        }
        transaction.add_calls(calls).await?;
        transaction.apply(&self.generation(), &changes).await?;
        transaction.save_run(&self.name, &self.state).await
    }

    fn note_saved(&mut self) {
        (self.saved, self.saved_at) = (self.state.clone(), Some(Instant::now()));
    }
}

/// What happened to one row.
struct News<'a> {
    action: Action,
    key: &'a Key,
    position: Position,
    new: Option<&'a Values>,
    old: Option<&'a Values>,
}

impl News<'_> {
    fn tell(&self, intake: &Intake, progress: &Progress, fields: &[String], calls: &mut NewCalls) {
        let (&Self { action, position, new, old, .. }, shape) = (self, &progress.shape);
        let id = &self.key.to_json(&shape.key, shape.zone);
        if progress.pull.is_none() {
            let mut natives = Natives::default();
            if intake.has_table_target() {
                let row = new.map(|new| (new, fields)).or(old.map(|old| (old, &*shape.kept)));
                row.into_iter().for_each(|(values, names)| values.add_natives_to(&mut natives, names, shape));
                natives.add_key(self.key, &shape.key, shape.zone);
                if let Some(old) = new.and(old) {
                    let mut old_natives = Natives::default();
                    old.add_natives_to(&mut old_natives, &shape.kept, shape);
                    natives.old_fields = old_natives.fields;
                }
            }
            let (new, old) = (new.map(|new| new.named(fields)), old.map(|old| old.named(&shape.kept)));
            return intake.accept_row(&Event { action, id, position, new, old }, &natives, calls);
        }
        // A pull's values are one JSON record, whatever its fields. If that was not kept, its key stands in.
        let (before, mut key) = (old.map(|old| old.0.as_str()).filter(|json| !json.is_empty()), String::new());
        let json = new.map(|new| new.0.as_str()).or(before).unwrap_or_else(|| match shape.key.as_slice() {
            [column] => {
                json::write_object(&mut key, [(column.name.as_str(), id.as_str())]);
                &key
            }
            _ => id,
        });
        intake.accept_record(&JsonRecord { action, id, position, json, before, headers: None }, calls);
    }
}

pub fn plausible(stamp: Option<Time>, now: Time) -> Option<Time> {
    stamp.filter(|stamp| *stamp <= now + PLAUSIBLY_AHEAD)
}
