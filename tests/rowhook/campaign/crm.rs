//! The receiver: hands each request to its table's mirror, and keeps the first objection.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow};

use super::TABLES;
use super::erp::Erp;
use super::mirror::Mirror;
use crate::support::{Receiver, Reply, Request, wait_until};

pub struct Crm {
    pub receiver: Receiver,
    state: Arc<Mutex<State>>,
}

struct State {
    mirrors: BTreeMap<&'static str, Mirror>,
    objection: Option<String>,
}

impl Crm {
    /// It starts from the tables as they are now.
    pub fn copying(erp: &Erp) -> Self {
        let mirrors = TABLES.map(|table| (table, Mirror::of(erp.rows(table)))).into();
        let crm = Self { receiver: Receiver::start(), state: Arc::new(Mutex::new(State { mirrors, objection: None })) };
        crm.receiver.stop_recording();
        crm.accept(Reply::ok());
        crm
    }

    /// Takes in every request from now on, and gives it this reply.
    pub fn accept(&self, reply: Reply) {
        let state = self.state.clone();
        self.receiver.reply(move |request| {
            state.lock().unwrap().receive(request);
            reply.clone()
        });
    }

    /// Takes in nothing, and echoes the secrets.
    pub fn refuse(&self) {
        self.receiver.reply(|request| Reply::status(429).body(format!("{} {:?}", request.target, request.headers)));
    }

    pub fn verdict(&self) -> Result<()> {
        self.state().objection.clone().map_or(Ok(()), |objection| Err(anyhow!(objection)))
    }

    pub fn compare(&self, erp: &Erp) -> Result<()> {
        self.verdict()?;
        TABLES.into_iter().try_for_each(|table| self.state().mirrors[table].compare(&erp.rows(table)).context(table))
    }

    /// How many events each mirror has applied.
    pub fn events(&self) -> [u64; 2] {
        TABLES.map(|table| self.state().mirrors[table].tally.events)
    }

    #[track_caller]
    pub fn wait_for_news(&self) {
        let before = self.events();
        wait_until("an event from every table", || {
            self.verdict().unwrap();
            self.events().iter().zip(before).all(|(&now, before)| now > before)
        });
    }

    pub fn summary(&self) -> String {
        TABLES.map(|table| format!("{table}: {:?}", self.state().mirrors[table].tally)).join("\n")
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn receive(&mut self, request: &Request) {
        let table = request.target.rsplit('/').next().unwrap();
        if let Err(error) = self.mirrors.get_mut(table).unwrap().receive(request) {
            self.objection.get_or_insert_with(|| format!("{table}: {error}\nin: {:.1000}", request.body));
        }
    }
}
