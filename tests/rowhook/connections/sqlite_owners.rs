//! rowhook never leaves a file that keeps the owner of a SQLite database from writing to it.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{Output, Process, Project, binary, wait_until};

/// Each user's only group has the same id, so the owner is not in the group of the database, which is rowhook's.
const OWNER: u32 = 61_001;
const ROWHOOK: u32 = 61_002;
const ROOT: u32 = 0;

const QUERY_RUN: &str = "[query_run.orders]\nsource = 'erp'\ntable = 'orders'\nevery = '1s'";
const USER_EVENT: &str = "[user_event.orders]\nsource = 'erp'\ntable = 'orders'";

struct ForeignDatabase {
    directory: TempDir,
    project: Project,
}

impl ForeignDatabase {
    /// The project has it as the source `erp` and as the table target `copy`.
    fn create(journal_mode: &str, directory_mode: u32, file_mode: u32, producer: &str) -> Option<Self> {
        let directory = TempDir::new().unwrap();
        if directory.path().metadata().unwrap().uid() != ROOT {
            writeln!(std::io::stderr(), "left out a test of SQLite's file owners: it needs root").unwrap();
            return None;
        }
        let url = format!("sqlite:{}/erp.db", directory.path().display());
        let project = Project::new(&format!(
            "[source.erp]\nurl = '{url}'\n{producer}\n[endpoint.copy]\nurl = '{url}'\ntable = 'copy'\n\
             [webhook.copy]\nfrom = 'orders'\nendpoint = 'copy'"
        ));
        chown(project.path(""), Some(ROWHOOK), Some(ROWHOOK)).unwrap();
        let db = Self { directory, project };
        set_permissions(db.directory.path(), directory_mode);
        db.execute(&format!("PRAGMA journal_mode = {journal_mode}; CREATE TABLE orders (id INTEGER PRIMARY KEY)"));
        set_permissions(&db.path(""), file_mode);
        Some(db)
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.directory.path().join(format!("erp.db{suffix}"))
    }

    fn build_shell_command(&self) -> Command {
        let mut command = Command::new("sqlite3");
        command
            .args(["-init", "/dev/null", "-bail", "-cmd", ".timeout 30000"])
            .arg(self.path(""))
            .uid(OWNER)
            .gid(OWNER);
        command
    }

    /// Runs `sql` as the owner, on a connection of its own.
    #[track_caller]
    fn execute(&self, sql: &str) -> String {
        // The shell would take a leading comment for an option.
        Process::spawn(self.build_shell_command().arg(format!(" {sql}"))).wait().success().stdout.trim().to_owned()
    }

    #[track_caller]
    fn insert_order(&self) {
        self.execute("INSERT INTO orders DEFAULT VALUES");
    }

    /// Keeps a connection of the owner open after `sql`, until the result is dropped.
    fn open_connection(&self, sql: &str) -> impl Sized {
        let mut child = self.build_shell_command().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        writeln!(input, "{sql}; SELECT count(*) FROM orders;").unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0; 2]).unwrap();
        std::thread::spawn(move || child.wait());
        input
    }

    fn spawn_as(&self, user: u32, args: &[&str]) -> Process {
        // The user may lack access to the directory of the binary.
        let (program, template) = (File::open(binary()).unwrap(), self.project.command(args));
        let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
        command.args(args).env_clear().envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Process::spawn(command.current_dir(self.project.path("")).uid(user).gid(user))
    }

    fn run(&self, args: &[&str]) -> Output {
        self.spawn_as(ROWHOOK, args).wait()
    }
}

fn set_permissions(path: &Path, mode: u32) {
    chown(path, Some(OWNER), Some(ROWHOOK)).unwrap();
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

#[test]
fn a_missing_permission_is_named_and_no_file_is_left() {
    for (directory_mode, file_mode) in [(0o775, 0o644), (0o2775, 0o640), (0o755, 0o664), (0o1777, 0o666)] {
        for producer in [QUERY_RUN, USER_EVENT] {
            let Some(db) = ForeignDatabase::create("WAL", directory_mode, file_mode, producer) else { return };
            let url = format!("sqlite:{}", db.path("").display());
            for args in [&["poll"][..], &["doctor"], &["init", "-c", "new.toml", "--source", &url]] {
                let output = db.run(args);
                assert_eq!(fs::read_dir(&db.directory).unwrap().count(), 1, "{args:?}");
                output.expect_code(1).mentions(&["write permission", "erp.db belongs to user 61001"]);
            }
            db.insert_order();
        }
    }
}

#[test]
fn read_permission_suffices_while_the_owner_is_connected() {
    let Some(db) = ForeignDatabase::create("WAL", 0o755, 0o644, QUERY_RUN) else { return };
    let _connection = db.open_connection("SELECT 1 WHERE 0");
    db.run(&["poll"]).success();
    db.insert_order();
    db.run(&["poll"]).success();
    assert_eq!(db.project.calls().len(), 1);
    db.run(&["doctor"]).expect_code(1).mentions(&["endpoint.copy", "cannot write in"]);
}

#[test]
fn the_advised_permissions_allow_writing_while_the_owner_is_connected() {
    let Some(db) = ForeignDatabase::create("WAL", 0o2770, 0o660, QUERY_RUN) else { return };
    let _connection = db.open_connection("SELECT 1 WHERE 0");
    db.run(&["poll"]).success();
    db.insert_order();
    db.run(&["poll"]).success();
    db.run(&["send"]).success();
    assert_eq!(db.execute("SELECT count(*) FROM copy"), "1");
}

#[test]
fn the_owner_can_write_during_a_run_and_after_a_kill() {
    for (user, file_mode, producer) in
        [(ROWHOOK, 0o660, QUERY_RUN), (ROWHOOK, 0o664, USER_EVENT), (ROOT, 0o600, QUERY_RUN)]
    {
        let Some(db) = ForeignDatabase::create("WAL", 0o770, file_mode, producer) else { return };
        if producer == USER_EVENT {
            db.execute(&db.run(&["triggers", "orders"]).success().stdout);
        }
        db.spawn_as(user, &["poll"]).wait().success();
        db.insert_order();
        let daemon = db.spawn_as(user, &["run"]);
        wait_until("the WAL", || db.path("-wal").exists());
        db.insert_order();
        wait_until("the target table", || db.execute("SELECT count(*) FROM sqlite_schema WHERE name = 'copy'") == "1");
        wait_until("both rows", || db.execute("SELECT count(*) FROM copy") == "2");
        daemon.kill();
        db.insert_order();
    }
}

#[test]
fn the_owner_can_roll_back_the_journal_of_a_killed_write() {
    let Some(db) = ForeignDatabase::create("DELETE", 0o770, 0o660, QUERY_RUN) else { return };
    db.run(&["poll"]).success();
    db.insert_order();
    db.run(&["poll"]).success();
    // A reader keeps the commit waiting.
    let reader = db.open_connection("BEGIN");
    let send = db.spawn_as(ROWHOOK, &["send"]);
    wait_until("the journal", || db.path("-journal").metadata().is_ok_and(|journal| journal.len() > 0));
    send.kill();
    drop(reader);
    db.insert_order();
    assert_eq!(db.execute("PRAGMA integrity_check"), "ok");
}
