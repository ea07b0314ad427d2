//! rowhook between the ERP and the receiver, and the checks that end a run.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::crm::Crm;
use super::erp::Erp;
use super::{SECRET, TABLES};
use crate::support::disk::spawn_with_room;
use crate::support::{Output, Process, Project, wait_until};

pub struct Rig {
    daemon: Option<Process>,
    pub project: Project,
    pub crm: Crm,
    pub erp: Erp,
    pub kills: u64,
}

impl Rig {
    /// With the baseline taken, and no daemon yet.
    pub fn create() -> Option<Self> {
        let erp = Erp::create()?;
        let crm = Crm::copying(&erp);
        let mut rig = Self { daemon: None, project: Project::new(""), crm, erp, kills: 0 };
        rig.configure("every = '100ms'");
        rig.project.set_env("LIFE", "0");
        rig.project.poll();
        Some(rig)
    }

    /// `query_run` is TOML for each of the query runs.
    pub fn configure(&self, query_run: &str) {
        let (source, crm) = (self.erp.relay.url(), self.crm.receiver.url());
        // No outage uses up these retries. The order is strict, since a probe could rightly pass an unanswered call.
        let backoff = ["100ms"; 200];
        let mut config = format!("[source.erp]\nurl = '{source}'\ntimeout = '2s'\n");
        for (table, (payload, batch)) in TABLES.into_iter().zip([("changes", 1), ("row", 10)]) {
            config += &format!(
                "[query_run.{table}]
                 source = 'erp'
                 table = '{table}'
                 modified = 'stamp'
                 overlap = '500ms'
                 columns = ['version', 'total', 'note']
                 {query_run}
                 [endpoint.{table}]
                 url = '{crm}/{SECRET}-path/{table}'
                 bearer = '{SECRET}-token'
                 headers.x-life = {{ env = 'LIFE' }}
                 timeout = '1s'
                 backoff = {backoff:?}
                 order = 'strict'
                 batch = {batch}
                 [webhook.{table}]
                 from = '{table}'
                 endpoint = '{table}'
                 payload = '{payload}'\n"
            );
        }
        self.project.configure(&config);
    }

    pub fn spawn(&mut self, log_level: &str) {
        self.project.set_env("LIFE", self.kills.to_string());
        let command = self.project.command(&["--log-level", log_level, "run"]);
        self.daemon = Some(spawn_with_room(command, libc::RLIM_INFINITY));
    }

    /// Spawns the daemon, and waits until it runs.
    pub fn start(&mut self, log_level: &str) {
        self.spawn(log_level);
        wait_until("the daemon", || self.daemon().logs().contains("is running"));
    }

    #[track_caller]
    pub fn daemon(&mut self) -> &mut Process {
        let daemon = self.daemon.as_mut().expect("a daemon");
        assert!(daemon.is_running(), "the daemon has ended by itself");
        daemon
    }

    pub fn kill(&mut self) {
        self.daemon().signal(libc::SIGKILL);
        check_output(&self.daemon.take().unwrap().wait()).unwrap();
        self.kills += 1;
    }

    /// Once the writers have stopped: lets the daemon catch up, stops it, and checks what it has left.
    pub fn finish(&mut self) -> Result<()> {
        check_output(&self.project.poll())?;
        self.wait_for_the_backlog();
        check_output(&self.daemon.take().unwrap().stop())?;

        self.crm.compare(&self.erp)?;
        let written = self.project.store_number("SELECT sum(calls) FROM usage_total") as u64;
        let received: u64 = self.crm.events().iter().sum();
        ensure!(written == received, "{written} calls were written, and {received} arrived");
        self.check_secrets()
    }

    fn wait_for_the_backlog(&self) {
        let count = |status| format!("(SELECT count(*) FROM webhook_call WHERE status = '{status}')");
        let backlog = || self.project.store_number(&format!("SELECT {} + {}", count("Pending"), count("Fail-Retry")));
        while let left @ 1.. = backlog() {
            std::thread::sleep(Duration::from_millis(200));
            wait_until("the backlog to shrink", || backlog() < left);
        }
    }

    fn check_secrets(&self) -> Result<()> {
        for command in ["status", "calls", "errors"] {
            check_output(&self.project.ok(&[command]))?;
            check_output(&self.project.ok(&[command, "--json"]))?;
        }
        let mut holders = self.project.files_holding(SECRET);
        holders.retain(|path| !path.ends_with("rowhook.toml"));
        ensure!(holders.is_empty(), "a secret is in {holders:?}");
        Ok(())
    }
}

fn check_output(output: &Output) -> Result<()> {
    let text = output.text();
    ensure!(!text.contains(SECRET), "a secret is in this output:\n{text}");
    ensure!(!text.contains("panicked"), "a panic is in this output:\n{text}");
    Ok(())
}
