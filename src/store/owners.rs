//! Each query run and endpoint has one owner across processes.

use super::{Store, engine::Db, leases::Lease};
use anyhow::Result;
use std::{fmt, fs::File};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    QueryRun(String),
    Endpoint(String),
    /// A source's.
    Outbox(String),
    Alert(String),
    /// An OAuth2 refresh token, by its id.
    Credential(String),
}

/// Lasts until it is dropped or its process dies.
#[expect(dead_code, reason = "dropping them is their use")]
pub enum Ownership {
    Lock(File),
    Lease(Lease),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Subject::QueryRun(name) => write!(f, "query_run.{name}"),
            Subject::Endpoint(name) => write!(f, "endpoint.{name}"),
            Subject::Outbox(name) => write!(f, "outbox.{name}"),
            Subject::Alert(name) => write!(f, "alert.{name}"),
            Subject::Credential(id) => write!(f, "credential.{id}"),
        }
    }
}

impl Store {
    /// `None` while another owns it.
    pub async fn try_own(&self, subject: &Subject) -> Result<Option<Ownership>> {
        Ok(match self.node().await? {
            Some(node) => Lease::take(self, node, subject.to_string()).await?.map(Ownership::Lease),
            None => self.locks.take(&subject.to_string())?.map(Ownership::Lock),
        })
    }

    pub(super) async fn is_owned(&self, subject: &Subject) -> Result<bool> {
        match self.db {
            Db::Sqlite(_) => Ok(self.locks.take(&subject.to_string())?.is_none()),
            Db::Postgres(_) => self.db.one(sql!("nodes/is_taken"), params![subject.to_string()]).await?.take(),
        }
    }
}
