//! A store of format 1 opens whole. Release 0.1.0 wrote the stores in this directory, through `write_fixtures`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::door::{self, BEARER, Door};
use crate::support::shop::text;
use crate::support::store::{self, Schema};
use crate::support::{Database, Project, Receiver, Reply, Request};

/// Stands for the store's schema in the PostgreSQL dump.
const SCHEMA_PLACEHOLDER: &str = "fixture_schema";
const NEW_ORDERS: &str = "INSERT INTO orders VALUES (6, 'f'), (7, 'g'), (8, 'h'), (9, 'i')";
const EDITED_ORDERS: &str = "UPDATE orders SET note = 'edited' WHERE id <= 2";

struct Scenario {
    project: Project,
    erp: Database,
    receiver: Receiver,
    api: Receiver,
}

impl Scenario {
    fn create() -> Self {
        let (erp, receiver, api) = (Database::sqlite(), Receiver::start(), Receiver::start());
        erp.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT)");
        erp.execute("INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')");
        api.reply(|_| Reply::ok().body(r#"[{"id": 1, "sequence": 41}, {"id": 2, "sequence": 42}]"#));
        let (erp_url, receiver_url, api_url) = (erp.url(), receiver.url(), api.url());
        let inbound = door::config("dedupe = '$.id'", "url = 'sqlite:out.db'\ntable = 'landed'");
        let project = Project::new(&format!(
            "store.keep_success = '36500d'
             source.erp.url = '{erp_url}'
             {inbound}
             [query_run.orders]
             source = 'erp'
             table = 'orders'
             columns = ['note']
             [pull.tickets]
             url = '{api_url}'
             dedupe = '$.id'
             since = {{ field = '$.sequence', param = 'after' }}
             [endpoint.single]
             url = '{receiver_url}/single'
             [endpoint.batched]
             url = '{receiver_url}/batched'
             batch = 3
             [webhook.single]
             from = 'orders'
             endpoint = 'single'
             payload = 'changes'
             [webhook.batched]
             from = 'orders'
             endpoint = 'batched'
             [webhook.ticket]
             from = 'tickets'
             endpoint = 'single'"
        ));
        Self { project, erp, receiver, api }
    }

    /// The ERP as the fixtures have seen it, and a store that nothing has opened yet.
    fn load_fixture() -> Self {
        let scenario = Self::create();
        scenario.erp.execute(&format!("{EDITED_ORDERS}; {NEW_ORDERS}"));
        let project = &scenario.project;
        if store::is_postgres() {
            let dump = fs::read_to_string(get_fixture_path("sql")).unwrap();
            project.store_sql(&dump.replace(SCHEMA_PLACEHOLDER, &get_schema_name(project)));
        } else {
            fs::copy(get_fixture_path("db"), project.path("rowhook.db")).unwrap();
        }
        // The dedupe keys would have expired by now.
        project.store_sql("UPDATE seen SET until = 9000000000000");
        scenario
    }

    /// What an operator can see of the store.
    fn describe_store(&self) -> Value {
        let project = &self.project;
        let calls: Vec<_> =
            project.calls().iter().flat_map(|call| project.json(&["show", &text(&call["id"])])).collect();
        json!({ "calls": calls, "errors": project.json(&["errors"]), "deliveries": project.json(&["deliveries"]) })
    }

    fn send_waiting_calls(&self) -> Value {
        let known_count = self.receiver.count();
        self.receiver.answer(200);
        self.project.store_sql("UPDATE webhook_call SET next_call_at = requested_at WHERE status = 'Fail-Retry'");
        self.project.send();
        let mut requests = self.receiver.requests().split_off(known_count);
        requests.sort_by_key(|request| request.target.clone());
        requests.iter().map(|request: &Request| json!([request.target, request.webhook_id(), request.body])).collect()
    }

    fn verify_fixture(self, expected: &Value) {
        assert_includes(&self.describe_store(), &expected["store"]);
        assert_eq!(self.send_waiting_calls(), expected["requests"]);

        // The stored IDs with their values, the cursor and the pull's dedupe keys.
        let call_count = self.project.calls().len();
        self.api.reply(|_| Reply::ok().body(r#"[{"id": 2, "sequence": 43}]"#));
        self.project.poll();
        assert_eq!(self.project.calls().len(), call_count);
        assert_eq!(self.api.requests()[0].target, "/?after=42");
        self.erp.execute("UPDATE orders SET note = 'upgraded' WHERE id = 3; DELETE FROM orders WHERE id = 9");
        self.project.poll();
        let requests = self.send_waiting_calls();
        let bodies = requests.as_array().unwrap().iter().filter(|request| request[0] == "/single");
        let changes: Vec<_> =
            bodies.map(|request| text(&request[2]).parse::<Value>().unwrap()["data"].take()).collect();
        let edit = json!({ "id": 3, "new": { "note": "upgraded" }, "old": { "note": "c" } });
        assert_eq!(changes, [edit, json!({ "id": 9, "old": { "note": "i" } })]);

        // The pause, the hook's dedupe keys, and the headers of its waiting calls.
        assert_eq!(self.project.status("endpoint", "out")["state"], "paused");
        let door = Door::open(self.project);
        assert_eq!(door.send(r#"{"id": 2}"#).expect(200).json()["duplicates"], 1);
        door.project.ok(&["resume", "out"]);
        door.settle();
        let url = format!("sqlite:{}", door.project.path("out.db").display());
        let landed = store::rows(&url, "SELECT id, _headers ->> 'x-shop' FROM landed ORDER BY _seq");
        assert_eq!(json!(landed), json!([[1, "north"], [2, "north"]]));
    }
}

/// Later releases may add fields to the output.
#[track_caller]
fn assert_includes(actual: &Value, expected: &Value) {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(name, value)| assert_includes(&actual[name], value)),
        (Value::Array(actual), Value::Array(expected)) => {
            assert_eq!(actual.len(), expected.len());
            actual.iter().zip(expected).for_each(|(actual, expected)| assert_includes(actual, expected));
        }
        _ => assert_eq!(actual, expected),
    }
}

fn get_fixture_path(extension: &str) -> PathBuf {
    let engine = if store::is_postgres() { "postgres" } else { "sqlite" };
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/rowhook/upgrade/format_1_{engine}.{extension}"))
}

fn get_schema_name(project: &Project) -> String {
    text(&project.store_sql("SELECT current_schema")[0][0])
}

fn load_expected_results() -> Value {
    fs::read_to_string(get_fixture_path("json")).unwrap().parse().unwrap()
}

#[test]
fn a_store_of_format_1_opens_whole() {
    Scenario::load_fixture().verify_fixture(&load_expected_results());
}

#[test]
fn move_store_brings_a_store_of_format_1_and_leaves_its_file_as_it_is() {
    let Some(schema) = store::use_postgres().then(Schema::create).flatten() else { return };
    store::use_sqlite();
    let mut scenario = Scenario::load_fixture();
    let file = fs::read(scenario.project.path("rowhook.db")).unwrap();
    scenario.project.set_env("ROWHOOK_STORE__URL", &schema.url);
    scenario.project.ok(&["move-store", "rowhook.db"]);
    assert!(fs::read(scenario.project.path("rowhook.db")).unwrap() == file);
    scenario.verify_fixture(&load_expected_results());
}

#[test]
#[ignore = "it rewrites the fixtures; ROWHOOK_BIN must name the binary of release 0.1.0"]
fn write_fixtures() {
    let mut scenario = Scenario::create();
    let Scenario { project, erp, receiver, .. } = &scenario;
    project.ok(&["poll", "orders"]);
    receiver
        .reply(|request| Reply::status(if request.target == "/single" && request.orders() == [2] { 400 } else { 200 }));
    erp.execute(EDITED_ORDERS);
    project.ok(&["poll", "orders"]);
    project.send();
    receiver.answer(503);
    erp.execute(NEW_ORDERS);
    project.poll();
    project.send();
    project.ok(&["pause", "out"]);
    let door = Door::open(scenario.project);
    door.post(&[BEARER, ("x-shop", "north")], r#"[{"id": 1}, {"id": 2}]"#).expect(200);
    door.daemon.stop();
    scenario.project = door.project;

    let project = &scenario.project;
    if store::is_postgres() {
        assert_eq!(project.store_number("SELECT version FROM rowhook_store"), 1);
        let (schema, directory) = (get_schema_name(project), std::env::var("ROWHOOK_TEST_POSTGRES_BIN").unwrap());
        let arguments = ["--inserts", "--no-owner", "--schema", &schema, &project.store_url()];
        let output = Command::new(Path::new(&directory).join("pg_dump")).args(arguments).output().unwrap();
        let is_needed = |line: &&str| {
            !line.is_empty() && !["--", "\\", "CREATE SCHEMA"].iter().any(|start| line.starts_with(start))
        };
        let dump = String::from_utf8(output.stdout).unwrap().replace(&schema, SCHEMA_PLACEHOLDER);
        fs::write(get_fixture_path("sql"), dump.lines().filter(is_needed).collect::<Vec<_>>().join("\n") + "\n")
            .unwrap();
    } else {
        assert_eq!(project.store_number("PRAGMA user_version"), 1);
        project.ok(&["backup", "backup.db"]);
        fs::write(get_fixture_path("db"), fs::read(project.path("backup.db")).unwrap()).unwrap();
    }
    let expected = json!({ "store": scenario.describe_store(), "requests": scenario.send_waiting_calls() });
    fs::write(get_fixture_path("json"), format!("{expected}\n")).unwrap();
}
