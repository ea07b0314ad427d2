//! An upsert never undoes a later call, and a lost client leaves no lock.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{UPSERT, configure_target};
use crate::support::door::Door;
use crate::support::relay::Relay;
use crate::support::{Database, Project, provided, wait_until};

/// A user event without triggers, whose calls are upserts into the table `copy`.
struct UpsertFixture<'a> {
    db: &'a Database,
    project: Project,
}

impl<'a> UpsertFixture<'a> {
    fn new(db: &'a Database) -> Self {
        db.execute("CREATE TABLE copy (id INT PRIMARY KEY, qty INT)");
        let target = configure_target(db, "saved", "copy", UPSERT);
        let mut project = Project::new(&format!("[user_event.saved]\ncolumns = ['qty']\n{target}"));
        // A backup of this store is restored by copying a file.
        project.remove_env("ROWHOOK_STORE__URL");
        Self { db, project }
    }

    /// `None` is a delete.
    fn emit(&self, id: u32, qty: Option<i32>) {
        let (action, data) = qty.map_or(("delete", "{}".to_owned()), |qty| ("edit", format!(r#"{{"qty": {qty}}}"#)));
        self.project.ok(&["emit", "saved", action, &id.to_string(), "--data", &data]);
    }

    /// Returns the name of the backup.
    fn back_up(&self) -> String {
        static BACKUP_COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("backup-{}.db", BACKUP_COUNT.fetch_add(1, Ordering::Relaxed));
        self.project.ok(&["backup", &name]);
        name
    }

    fn restore(&self, backup: &str) {
        for suffix in ["-wal", "-shm"] {
            let _ = std::fs::remove_file(self.project.path(&format!("rowhook.db{suffix}")));
        }
        std::fs::copy(self.project.path(backup), self.project.path("rowhook.db")).unwrap();
    }

    /// Sets the clock of later commands, as an offset such as `-1d`.
    fn set_clock(&mut self, library: &std::ffi::OsStr, offset: &str) {
        self.project.set_env("LD_PRELOAD", library);
        self.project.set_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        self.project.set_env("FAKETIME", offset);
    }

    #[track_caller]
    fn send_and_expect(&self, expected: &[&str]) {
        self.project.send();
        let rows = self.db.rows("SELECT id, qty FROM copy ORDER BY id");
        assert_eq!(rows.iter().map(|row| row.join("=")).collect::<Vec<_>>(), expected);
    }
}

on_engines!(a_restored_call_undoes_no_later_call);
fn a_restored_call_undoes_no_later_call(db: &Database) {
    let fixture = UpsertFixture::new(db);
    for (id, qty) in [(1, Some(10)), (2, Some(20)), (3, None), (4, Some(40)), (5, Some(50)), (6, Some(60))] {
        fixture.emit(id, qty);
    }
    let backup = fixture.back_up();
    // These three have not landed when they come again.
    fixture.project.ok(&["cancel", "4", "5", "6"]);
    fixture.send_and_expect(&["1=10", "2=20"]);
    for (id, qty) in [(1, Some(11)), (2, None), (3, Some(31)), (4, Some(41)), (5, None)] {
        fixture.emit(id, qty);
    }
    fixture.send_and_expect(&["1=11", "3=31", "4=41"]);

    fixture.restore(&backup);
    fixture.send_and_expect(&["1=11", "3=31", "4=41", "6=60"]);
    // New calls take the ids of the lost ones.
    fixture.emit(4, Some(42));
    fixture.emit(5, Some(52));
    fixture.project.ok(&["replay", "2"]);
    fixture.send_and_expect(&["1=11", "2=20", "3=31", "4=42", "5=52", "6=60"]);
}

#[test]
fn a_clock_that_goes_back_loses_no_call_and_repeats_none() {
    let Some(library) = provided("ROWHOOK_TEST_FAKETIME", "libfaketime") else { return };
    let db = Database::sqlite();
    let mut fixture = UpsertFixture::new(&db);
    fixture.emit(1, Some(10));
    let backup = fixture.back_up();
    fixture.send_and_expect(&["1=10"]);
    fixture.set_clock(&library, "-1d");
    fixture.emit(1, Some(11));
    fixture.set_clock(&library, "+0d");
    fixture.send_and_expect(&["1=11"]);
    fixture.emit(1, Some(12));
    fixture.send_and_expect(&["1=12"]);

    fixture.restore(&backup);
    fixture.set_clock(&library, "-2d");
    fixture.send_and_expect(&["1=12"]);
    fixture.emit(1, Some(13));
    fixture.send_and_expect(&["1=13"]);
}

on_engines!(a_forced_call_lands_over_a_later_one);
fn a_forced_call_lands_over_a_later_one(db: &Database) {
    let fixture = UpsertFixture::new(db);
    fixture.emit(1, Some(10));
    fixture.project.ok(&["cancel", "1"]);
    fixture.emit(1, Some(11));
    fixture.send_and_expect(&["1=11"]);
    fixture.project.ok(&["try-again", "1", "--force"]);
    fixture.send_and_expect(&["1=10"]);
}

on_engines!(a_table_without_a_history_keeps_its_later_rows);
fn a_table_without_a_history_keeps_its_later_rows(db: &Database) {
    let fixture = UpsertFixture::new(db);
    fixture.emit(1, Some(10));
    fixture.emit(2, Some(20));
    let backup = fixture.back_up();
    fixture.emit(1, Some(11));
    fixture.send_and_expect(&["1=11", "2=20"]);
    db.execute("DROP TABLE IF EXISTS _rowhook_calls");
    fixture.restore(&backup);
    fixture.emit(2, Some(21));
    fixture.send_and_expect(&["1=11", "2=21"]);
}

on_engines!(the_history_is_bounded_and_an_expired_call_restores_no_row);
fn the_history_is_bounded_and_an_expired_call_restores_no_row(db: &Database) {
    let fixture = UpsertFixture::new(db);
    fixture.emit(1, Some(10));
    fixture.emit(2, Some(20));
    let backup = fixture.back_up();
    fixture.emit(1, Some(11));
    fixture.emit(2, None);
    fixture.send_and_expect(&["1=11"]);
    fixture.emit(3, Some(30));
    fixture.send_and_expect(&["1=11", "3=30"]);
    // As if that transaction had held all but one of 110,000 calls.
    db.execute("UPDATE _rowhook_calls SET ordinal = 109999 WHERE ordinal = 5");
    fixture.emit(3, Some(31));
    fixture.send_and_expect(&["1=11", "3=31"]);
    assert_eq!(
        db.rows("SELECT ordinal FROM _rowhook_calls WHERE calls <> '' ORDER BY 1").concat(),
        ["109999", "110000"]
    );

    fixture.restore(&backup);
    fixture.project.run(&["send"]);
    fixture.send_and_expect(&["1=11", "3=31"]);
    let statuses: Vec<_> = fixture.project.calls().iter().map(|call| call["status"].clone()).collect();
    assert_eq!(statuses, ["Success", "Fail-Final"]);
}

on_engines!(the_server_ends_the_transaction_of_a_lost_client: postgres, mariadb, mysql);
fn the_server_ends_the_transaction_of_a_lost_client(db: &Database) {
    let relay = Relay::before(db.admin_url());
    let endpoint = format!("url = '{}'\ntable = 'landed'\ntimeout = '4s'\nbackoff = ['20ms']\n{UPSERT}", relay.url());
    let door = Door::open(Project::new(&crate::support::door::config("", &endpoint)));
    door.land(&[r#"{"id": 1, "qty": 1}"#]);

    // The upsert waits for this lock while the network fails, and then holds it.
    let mut blocker = db.session();
    blocker.execute("BEGIN; UPDATE landed SET qty = 0");
    door.send(r#"{"id": 1, "qty": 2}"#).expect(200);
    let waiting = db.pick(
        "",
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
        "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'INSERT INTO `landed`%'",
    );
    wait_until("the upsert", || !db.rows(waiting).is_empty());
    relay.stall(true);
    blocker.execute("ROLLBACK");
    blocker.execute(db.pick("", "SET lock_timeout = '30s'", "SET lock_wait_timeout = 30"));
    blocker.execute("ALTER TABLE landed ADD COLUMN note TEXT");

    relay.stall(false);
    wait_until("the retry", || door.count("Success") == 2);
    assert_eq!(db.value("SELECT qty FROM landed"), "2");
}
