//! What the two kinds of run have in common.

use super::{api::Api, coverage::Scope, listing::Listing};
use crate::{
    capture::{Intake, ledger::Ledger},
    config::{FirstRun, Pull},
    model::{PagingProfile, Phase, Progress, PullProgress, Time},
};
use anyhow::{Result, bail};
use chrono::Utc;
use std::sync::Arc;

pub struct Run<'a> {
    pub pull: Arc<Pull>,
    pub api: &'a mut Api,
    /// Has no webhooks during a silent run.
    pub ledger: Ledger,
    /// Whether a command has asked for it.
    pub is_asked: bool,
    /// Gets every record that is not new to the ledger's webhooks.
    pub backfill: Option<Intake>,
    pub is_silent: bool,
    pub began: Time,
}

impl<'a> Run<'a> {
    pub fn new(api: &'a mut Api, mut ledger: Ledger, is_asked: bool, backfill: Option<Intake>) -> Self {
        let is_silent = match pull_progress(ledger.progress_mut()).phase {
            Phase::New => api.pull.first_run == FirstRun::Silent,
            Phase::Reset => true,
            Phase::Running => false,
        };
        if is_silent {
            ledger.intake.webhooks.clear();
        }
        Self { pull: api.pull.clone(), api, ledger, is_asked, backfill, is_silent, began: Utc::now() }
    }

    pub async fn perform(mut self) -> Result<()> {
        let (definition, profile) = (self.api.definition()?, self.own().paging.clone());
        self.api.profile =
            if profile.definition == definition { profile } else { PagingProfile { definition, ..Default::default() } };
        self.check_cursor_field()?;
        if self.pull.id.is_empty() { self.forward().await } else { self.compare().await }
    }

    /// A cursor that was read from another field would skip records.
    fn check_cursor_field(&mut self) -> Result<()> {
        let pull = self.pull.clone();
        let Some(names) = pull.since.as_ref().and_then(|since| since.field.member_names()) else { return Ok(()) };
        let own = self.own();
        let previous = own.cursor_field.replace(names.iter().map(|name| (*name).to_owned()).collect());
        if previous.is_some_and(|previous| previous != names) && own.cursor.take().is_some() && pull.id.is_empty() {
            let name = pull.name();
            bail!("its `since.field` has changed; undo that, or run `rowhook reset {name}` to take a new baseline");
        }
        Ok(())
    }

    pub fn advances_cursor(&mut self, listing: &Listing) -> bool {
        let old_cursor = self.own().cursor.clone();
        self.pull.since.as_ref().is_some_and(|since| since.is_later(listing.cursor.as_deref(), old_cursor.as_deref()))
    }

    /// What a record that shifting pages have hidden would be lost to, if anything. Otherwise the next run lists it.
    pub fn get_verification_scope(&mut self, listing: &Listing) -> Option<Scope> {
        if self.advances_cursor(listing) {
            Some(Scope::ChangedRecords)
        } else {
            (self.is_silent || self.backfill.is_some() || listing.coverage.has_repeated_records())
                .then_some(Scope::ExistingRecords)
        }
    }

    pub fn own(&mut self) -> &mut PullProgress {
        pull_progress(self.ledger.progress_mut())
    }

    /// Notes that the listing's records are taken, for the commit of the last of them.
    pub fn cover(&mut self, listing: &Listing) {
        let (name, records) = (self.pull.name(), listing.records);
        // The records that a baseline has missed would all be news. With `id`, the flood guard sees to that.
        let stays_silent =
            self.is_silent && listing.cut_short.is_some() && !listing.has_gaps && self.pull.id.is_empty();
        if stays_silent {
            tracing::warn!(pull = name, "sends nothing until a complete listing has given it its baseline");
        } else if self.is_silent && self.backfill.is_none() {
            tracing::info!(pull = name, records, "took its baseline; `rowhook backfill {name}` sends these records");
        }
        self.ledger.state.error = None;
        self.ledger.progress_mut().last_run = self.began;
        self.own().paging = self.api.profile.clone();
        let own = self.own();
        (own.phase, own.cut_short) = (if stays_silent { own.phase } else { Phase::Running }, listing.cut_short.clone());
        own.cursor = listing.cursor.clone().or(own.cursor.take());
    }
}

pub fn pull_progress(progress: &mut Progress) -> &mut PullProgress {
    progress.pull.get_or_insert_default()
}
