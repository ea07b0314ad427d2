//! A run of a pull without `id`: each record is a create event, unless it has come before.

use super::{identity::ListedRecord, repeats::Repeats, run::Run};
use crate::{
    capture::spool::Spool,
    model::{Action, JsonPath, JsonRecord, Window, chunk::Entry, json},
    store::{NewCalls, SeenKey, Transaction},
};
use anyhow::Result;
use std::sync::LazyLock;

/// Calls are written for this many bytes of records at once.
const PIECE: usize = 512 * 1024;

static USUAL_ID: LazyLock<JsonPath> = LazyLock::new(|| JsonPath::parse("id").expect("the path is valid"));

struct Arrival {
    json: String,
    fingerprint: u64,
    /// Whether the cursor shows that an earlier run has had it.
    is_behind: bool,
}

impl Run<'_> {
    /// One transaction takes all the calls and the cursor, since nothing else might tell which have been written.
    pub async fn forward(&mut self) -> Result<()> {
        let (pull, store) = (self.pull.clone(), self.ledger.store.clone());
        let (cursor, mut spool) = (self.own().cursor.clone(), Spool::new(&store.folder()));
        let mut set_aside = |records: &[ListedRecord], _| {
            records.iter().try_for_each(|record| {
                spool.push(Entry { key: &[], fingerprint: record.fingerprint, values: record.json.as_bytes() })
            })
        };
        let list_from = cursor.as_deref().filter(|_| self.backfill.is_none());
        let mut listing = self.api.list(list_from, &store.folder(), &mut set_aside).await?;
        if let Some(scope) = self.get_verification_scope(&listing).filter(|_| listing.may_have_shifted) {
            self.api.verify_listing(&mut listing, scope, &mut set_aside).await?;
        }
        let mut duplicate_flags = listing.coverage.find_duplicates(pull.since.is_some())?.into_iter();

        self.cover(&listing);
        let mut repeats = Repeats::new(pull.since.as_ref(), cursor.as_deref(), self.own());
        let window = Window::after(self.ledger.progress().window_end, self.began);
        let progress = self.ledger.progress_mut();
        (progress.window_end, progress.rows) = (window.end, listing.records);

        let (mut records, mut transaction) = (spool.all()?, store.begin().await?);
        while records.current().is_some() {
            let (mut piece, mut bytes) = (Vec::new(), 0);
            while let Some(Entry { fingerprint, values, .. }) = records.current().filter(|_| bytes < PIECE) {
                if duplicate_flags.next() != Some(true) {
                    let json = String::from_utf8_lossy(values).into_owned();
                    bytes += json.len() + 100;
                    piece.push(Arrival { is_behind: repeats.is_behind(&json, fingerprint), json, fingerprint });
                }
                records.advance(&mut spool)?;
            }
            self.write(&piece, window, &mut transaction).await?;
        }
        self.own().at_cursor = repeats.at_cursor;
        transaction.save_run(pull.name(), &self.ledger.state).await?;
        transaction.commit().await
    }

    async fn write(&self, piece: &[Arrival], window: Window, transaction: &mut Transaction) -> Result<()> {
        let (pull, mut calls) = (&self.pull, NewCalls::default());
        let dedupe: Vec<_> = piece.iter().map(|arrival| pull.dedupe.as_ref()?.key(&arrival.json)).collect();
        let keys: Vec<_> = dedupe.iter().map(|key| Some(SeenKey::new("record", &json::plain_text((*key)?)))).collect();
        transaction.renew_keys(pull.name(), &keys).await?;
        let are_new = transaction.are_new(pull.name(), &keys).await?;
        for ((arrival, key), is_new) in piece.iter().zip(dedupe).zip(are_new) {
            let is_news = is_new && !arrival.is_behind && !self.is_silent;
            let Some(intake) = (if is_news { Some(&self.ledger.intake) } else { self.backfill.as_ref() }) else {
                continue;
            };
            let (json, nameless) = (arrival.json.as_str(), format!(r#""{:016x}""#, arrival.fingerprint));
            let stamp = pull.since.as_ref().and_then(|since| since.stamp_of(json));
            let record = JsonRecord {
                action: Action::Create,
                id: key.or_else(|| USUAL_ID.first(json)).unwrap_or(&nameless),
                position: window.place(Action::Create, stamp, 0),
                json,
                before: None,
                headers: None,
            };
            intake.accept_record(&record, &mut calls);
        }
        transaction.add_calls(calls).await
    }
}
