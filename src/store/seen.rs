//! The idempotency keys of records from outside, by which repeats are dropped.

use super::{Store, Transaction, engine::Param};
use anyhow::Result;
use chrono::Utc;
use sha2::{Digest, Sha256};
use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

const A_WEEK: Duration = Duration::from_hours(7 * 24);
/// Short keys stay as they are: those that count up then share their pages.
const LONGEST_KEY: usize = 63;
/// The cleanup lets other writers in after this many keys.
const CLEANUP_STEP: usize = 1_000;

#[derive(Clone, Debug)]
pub struct SeenKey {
    text: String,
    lasts: Duration,
}

/// Identifies a request's content, which a sender may send again as a new event after a different request.
#[derive(Clone, Debug)]
pub struct ContentKey(SeenKey);

impl ContentKey {
    pub fn new(content: &str, lifetime: Duration) -> Self {
        Self(SeenKey { text: format!("latest:{}", hex::encode(Sha256::digest(content))), lasts: lifetime })
    }
}

impl SeenKey {
    /// Lasts for 7 days. Keys of different kinds never match.
    pub fn new(kind: &str, key: &str) -> Self {
        let text = format!("{kind}:{key}");
        let is_plain = text.len() <= LONGEST_KEY && !text.contains('\0');
        Self { text: if is_plain { text } else { hex::encode(Sha256::digest(text)) }, lasts: A_WEEK }
    }
}

impl Transaction {
    /// Remembers the keys, and says for each whether it is new, both to the store and in this list. A record
    /// without a key is always new.
    pub async fn are_new(&mut self, producer: &str, keys: &[Option<SeenKey>]) -> Result<Vec<bool>> {
        let distinct: BTreeMap<_, _> = keys.iter().flatten().map(|key| (&key.text, key.lasts.as_millis())).collect();
        let mut new = HashSet::<String>::new();
        if !distinct.is_empty() {
            let params = params![producer, Param::json(Vec::from_iter(distinct)), Utc::now().timestamp_millis()];
            for mut row in self.db.all(sql!("seen/add"), params).await? {
                new.insert(row.take()?);
            }
        }
        Ok(keys.iter().map(|key| key.as_ref().is_none_or(|key| new.remove(&key.text))).collect())
    }

    /// For each of `keys`, whether it equals that of the request directly before it. `None` stands for a request
    /// without a content key. Only the last request's key is stored, and a repeat does not extend its lifetime.
    pub async fn find_consecutive_repeats(
        &mut self,
        producer: &str,
        keys: &[Option<&ContentKey>],
    ) -> Result<Vec<bool>> {
        let (now, mut latest) = (Utc::now().timestamp_millis(), None);
        for mut row in self.db.all(sql!("seen/take_latest"), params![producer]).await? {
            let (text, until): (String, i64) = (row.take()?, row.take()?);
            latest = (until > now).then(|| SeenKey { text, lasts: Duration::from_millis(until.abs_diff(now)) });
        }
        let mut are_repeats = Vec::with_capacity(keys.len());
        for key in keys {
            let is_repeat = key.zip(latest.as_ref()).is_some_and(|(key, latest)| key.0.text == latest.text);
            if !is_repeat {
                latest = key.map(|key| key.0.clone());
            }
            are_repeats.push(is_repeat);
        }
        self.are_new(producer, &[latest]).await?;
        Ok(are_repeats)
    }

    /// Makes those of the keys that are known last for another 7 days.
    pub async fn renew_keys(&mut self, producer: &str, keys: &[Option<SeenKey>]) -> Result<()> {
        let texts: Vec<_> = keys.iter().flatten().map(|key| [&key.text]).collect();
        let params = params![producer, Param::json(texts), (Utc::now() + A_WEEK).timestamp_millis()];
        self.db.execute(sql!("seen/renew"), params).await.map(drop)
    }
}

impl Store {
    pub async fn copy_keys(&self, producer: &str, into: &Store) -> Result<()> {
        let (mut transaction, mut last) = (into.begin().await?, String::new());
        loop {
            let mut keys = Vec::new();
            for mut row in self.db.all(sql!("seen/page"), params![producer, last.as_str(), CLEANUP_STEP]).await? {
                last = row.take()?;
                keys.push(Some(SeenKey { text: last.clone(), lasts: A_WEEK }));
            }
            if transaction.are_new(producer, &keys).await?.is_empty() {
                return transaction.commit().await;
            }
        }
    }

    pub async fn forget_expired_keys(&self) -> Result<()> {
        loop {
            let mut transaction = self.begin().await?;
            let params = params![Utc::now().timestamp_millis(), CLEANUP_STEP];
            let forgotten = transaction.db.execute(sql!("seen/expire"), params).await?;
            transaction.commit().await?;
            if forgotten < CLEANUP_STEP as u64 {
                return Ok(());
            }
        }
    }
}
