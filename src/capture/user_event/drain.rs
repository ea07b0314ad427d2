//! Turns a source's outbox into calls.
//!
//! Each round reads from the start of the outbox, so an entry that commits late is simply there the next time.
//! The calls are committed together with a note of their entries, which are deleted only then. A crash in
//! between repeats nothing.

use crate::{
    capture::Intake,
    config::{Config, Triggers, UserEvent},
    model::{Action, Event, Natives, OutboxState, Position, Time, Window},
    source::outbox::{Entry, Image, Layout, Outbox, Page},
    store::{NewCalls, Store},
};
use anyhow::{Context, Result, bail};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

const LARGEST_PAGE: usize = 1_000;

/// The caller owns the outbox while it uses this.
pub struct Drain {
    pub(super) config: Arc<Config>,
    pub(super) store: Store,
    pub(super) source: String,
    pub(super) outbox: Outbox,
    /// A dry run leaves the entries where they are.
    deletes: bool,
}

/// One walk through the outbox.
struct Round<'a> {
    drain: &'a Drain,
    /// The user events that are being read.
    events: BTreeMap<&'a str, (&'a UserEvent, &'a Triggers)>,
    /// As the store has it.
    state: OutboxState,
    errors: BTreeMap<&'a str, String>,
    installed: BTreeSet<&'a str>,
}

/// The calls of one page.
struct Harvest {
    calls: NewCalls,
    /// User events with what to log about them.
    notes: Vec<(String, String)>,
    state: OutboxState,
}

impl Drain {
    pub fn new(config: Arc<Config>, store: Store, source: &str) -> Self {
        Self {
            outbox: Outbox::new(config.sources[source].clone()),
            source: source.to_owned(),
            config,
            store,
            deletes: true,
        }
    }

    pub fn dry(self) -> Self {
        Self { deletes: false, ..self }
    }

    /// Checks that the triggers are in place and empties the outbox. Fails with a line for each user event that
    /// is failing.
    pub async fn once(&self) -> Result<()> {
        let errors = self.round(true).await?;
        if errors.is_empty() { Ok(()) } else { bail!(errors.join("\n")) }
    }

    /// Only a failure of the store is an `Err`. Without `survey`, triggers that were in place are taken to be so.
    pub(super) async fn round(&self, survey: bool) -> Result<Vec<String>> {
        let events = self.config.triggers_on(&self.source).map(|found| (found.0.name(), found)).collect();
        let (state, (errors, installed)) = (self.store.outbox(&self.source).await?, Default::default());
        let mut round = Round { drain: self, events, state, errors, installed };
        if let Err(error) = round.run(survey).await {
            round.errors.extend(round.events.keys().map(|name| (*name, format!("{error:#}"))));
        }
        round.conclude().await
    }
}

impl<'a> Round<'a> {
    async fn run(&mut self, survey: bool) -> Result<()> {
        let is_well = |name: &&str| {
            self.state.events.get(*name).is_some_and(|state| state.was_installed && state.error.is_none())
        };
        if (survey || !self.events.keys().all(is_well)) && !self.survey().await? {
            return Ok(());
        }
        let (mut after, mut limit) = (0, LARGEST_PAGE);
        while !self.events.is_empty() {
            let names: Vec<_> = self.events.keys().copied().collect();
            let page = self.drain.outbox.read(&names, after, limit).await?;
            let Some(last) = page.entries.last() else { break };
            let harvest = match self.harvest(&page).await {
                Ok(harvest) => harvest,
                // Its entries wait, and those of the others go on.
                Err((name, error)) => {
                    self.events.remove(name);
                    self.errors.insert(name, format!("{error:#}"));
                    continue;
                }
            };
            self.commit(harvest).await?;
            if self.drain.deletes {
                self.drain.outbox.delete(&page.entries).await?;
                page.entries.iter().for_each(|entry| _ = self.state.of(&entry.event).taken.remove(&mark(entry)));
            } else {
                after = last.id;
            }
            if page.is_last {
                break;
            }
            limit = LARGEST_PAGE.min(page.entries.len() * 2);
        }
        Ok(())
    }

    /// Returns whether there is an outbox.
    async fn survey(&mut self) -> Result<bool> {
        let mut has_outbox = false;
        for (&name, (event, triggers)) in &self.events {
            let installed = self.drain.outbox.installed(event, triggers).await?;
            has_outbox = installed.outbox;
            if installed.outbox && installed.triggers {
                self.installed.insert(name);
            } else if self.state.events.get(name).is_some_and(|state| state.was_installed) {
                let fix = format!("apply the SQL of `rowhook triggers {name}` again");
                self.errors.insert(name, format!("its triggers or their outbox are gone, so changes go unseen; {fix}"));
            }
        }
        Ok(has_outbox)
    }

    async fn harvest(&self, page: &Page) -> Result<Harvest, (&'a str, anyhow::Error)> {
        let mut readers = BTreeMap::new();
        for (&name, (event, triggers)) in &self.events {
            if page.entries.iter().any(|entry| entry.event == name) {
                let layout = self.drain.outbox.layout(event, triggers).await.map_err(|error| (name, error))?;
                readers.insert(name, (layout, Intake::new(&self.drain.config, name)));
            }
        }
        let mut harvest = Harvest { calls: NewCalls::default(), notes: Vec::new(), state: self.state.clone() };
        if page.is_last {
            // Whatever is not on this page has left the outbox.
            self.events.keys().for_each(|name| harvest.state.of(name).taken.clear());
        }
        for entry in &page.entries {
            harvest.state.of(&entry.event).taken.insert(mark(entry));
            let was_taken = self.state.events.get(&entry.event).is_some_and(|state| state.taken.contains(&mark(entry)));
            let reader = readers.get_key_value(entry.event.as_str());
            if let Some((&name, (layout, intake))) = reader.filter(|_| !was_taken) {
                let unreadable =
                    || format!("cannot use the row with id {} of rowhook_outbox; mend or delete it", entry.id);
                let added = harvest.add(entry, entry.at.min(page.read_at), layout, intake);
                added.with_context(unreadable).map_err(|error| (name, error))?;
            }
        }
        Ok(harvest)
    }

    async fn commit(&mut self, Harvest { calls, notes, state }: Harvest) -> Result<()> {
        let mut transaction = self.drain.store.begin().await?;
        transaction.add_calls(calls).await?;
        transaction.log_errors(notes).await?;
        transaction.save_outbox(&self.drain.source, &state).await?;
        transaction.commit().await?;
        self.state = state;
        Ok(())
    }

    /// Records how each user event stands, if that has changed.
    async fn conclude(mut self) -> Result<Vec<String>> {
        let Drain { config, store, source, .. } = self.drain;
        let mut events = BTreeMap::new();
        for (event, _) in config.triggers_on(source) {
            let name = event.name();
            let mut state = self.state.events.get(name).cloned().unwrap_or_default();
            let error = self.errors.get(name).cloned();
            if let Some(error) = error.as_ref().filter(|&error| state.error.as_ref() != Some(error)) {
                store.log_error(name, error).await;
            }
            (state.was_installed, state.error) = (state.was_installed || self.installed.contains(name), error);
            events.insert(name.to_owned(), state);
        }
        if events != self.state.events {
            let state = OutboxState { events, ..self.state.clone() };
            self.commit(Harvest { calls: NewCalls::default(), notes: Vec::new(), state }).await?;
        }
        Ok(self.errors.iter().map(|(name, error)| format!("{name}: {error}")).collect())
    }
}

impl Harvest {
    fn add(&mut self, entry: &Entry, at: Time, layout: &Layout, intake: &Intake) -> Result<()> {
        let read = |recorded: &Option<Vec<u8>>| {
            recorded.as_deref().map(|row| layout.read(row, intake.has_table_target())).transpose()
        };
        let (old, new) = (read(&entry.old)?, read(&entry.new)?);
        let name = &entry.event;
        for image in old.iter().chain(&new) {
            if image.id.is_none() {
                self.notes
                    .push((name.clone(), "a row whose key is NULL makes no event; choose another `id`".to_owned()));
            } else if image.values.len() < layout.columns.len() {
                let fix = format!("apply the SQL of `rowhook triggers {name}` again");
                self.notes.push((name.clone(), format!("its triggers leave out some of its `columns`; {fix}")));
            }
        }
        let changes = match (&old, &new) {
            (Some(old), Some(new)) if old.id == new.id => vec![(Action::Edit, Some(old), Some(new))],
            // A changed key is a delete and a create.
            _ => vec![(Action::Delete, old.as_ref(), None), (Action::Create, None, new.as_ref())],
        };
        for (action, old, new) in changes {
            let Some(Image { id: Some(id), natives, .. }) = new.or(old) else { continue };
            // The order of the outbox is the true one, whatever the clocks say.
            self.state.window_end = Window::after(self.state.window_end, at).end;
            let position = Position::at(self.state.window_end);
            let event = Event { action, id, position, new: new.map(pairs), old: old.map(pairs) };
            let old_fields = new.and(old).map(|old| old.natives.fields.clone()).unwrap_or_default();
            intake.accept_row(&event, &Natives { old_fields, ..natives.clone() }, &mut self.calls);
            self.state.of(name).last_event_at = Some(at);
        }
        Ok(())
    }
}

fn mark(entry: &Entry) -> (i64, i64) {
    (entry.id, entry.at.timestamp_micros())
}

fn pairs<'a>(image: &'a Image) -> Vec<(&'a str, &'a str)> {
    image.values.iter().map(|(name, value)| (*name, value.as_str())).collect()
}
