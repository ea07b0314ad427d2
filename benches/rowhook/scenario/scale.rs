//! Each command and each kind of target, on an input and on ten times as much.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::Options;
use crate::rig::{Nginx, Rowhook, Settings, Shape, Table, Tables, Target, Unit, brokers, report};
use crate::support::{Database, Engine, Process, Project, Receiver, Reply};

const GROWTH: usize = 10;
const API_PAGE: usize = 500;

/// Names, each with its seconds and its peak megabytes.
#[derive(Default)]
struct Costs(Vec<(String, f64, f64)>);

pub fn run(options: &Options, tables: &mut Tables) {
    let [small, large] = [options.scale, options.scale * GROWTH].map(|rows| {
        let (mut costs, table) = (Costs::default(), Table::create(tables.engine, Shape::plain(rows)));
        commands(&mut costs, &table);
        targets(&mut costs, &table);
        pulls(&mut costs, rows);
        costs.0
    });
    let fewer = format!("{} rows", options.scale);
    for ((name, time, memory), (_, small_time, small_memory)) in large.into_iter().zip(small) {
        let name = format!("{name}, {} rows", options.scale * GROWTH);
        report(&name, Unit::Time, time, (&fewer, small_time), Target::RatioAtMost(GROWTH as f64 * 1.25));
        report("  memory", Unit::Megabytes, memory, (&fewer, small_memory), Target::SAME_COST);
    }
}

fn settings(endpoint: &str) -> Settings<'_> {
    Settings { query_run: "columns = '*'", endpoint, webhook: "payload = 'row'", ..Settings::default() }
}

fn commands(costs: &mut Costs, table: &Table) {
    let (nginx, rows) = (Nginx::start(), table.shape.rows);
    let rowhook = Rowhook::new(table, &Settings { url: Some(&nginx.url), ..settings("") });
    let mut time = |name: &str, line: &str| costs.add(name, rowhook.command(&line.split(' ').collect::<Vec<_>>()));
    for line in ["check", "doctor"] {
        time(line, line);
    }
    time("poll: baseline", "poll");
    time("poll: quiet", "poll");
    table.edit("id > 0");
    assert_eq!(time("poll --dry-run", "poll --dry-run --json").lines().count(), rows);
    time("poll: all edited", "poll");
    time("send to HTTP", "send");
    assert_eq!(rowhook.count("status = 'Success'"), rows);
    assert_eq!(time("calls --limit 0", "calls --limit 0 --json").lines().count(), rows);
    for line in ["status", "show 1", "errors", "replay 1", "backup copy.db", "backfill orders", "reset orders"] {
        time(line.split(' ').next().unwrap(), line);
    }
    rowhook.store_sql("UPDATE webhook_call SET status = 'Fail-Final' WHERE status = 'Pending'");
    time("try-again", "try-again --status Fail-Final --force");
    let long_ago = "'2020-01-01T00:00:00.000000Z'";
    rowhook.store_sql(&format!("UPDATE attempt SET at = {long_ago}"));
    rowhook.store_sql(&format!("UPDATE webhook_call SET requested_at = {long_ago}, written = 0"));
    time("cleanup", "cleanup");
    assert_eq!(rowhook.count("status = 'Success'"), 0);
}

fn targets(costs: &mut Costs, table: &Table) {
    let mut send = |name: &str, url: &str, endpoint: &str| {
        let rowhook = Rowhook::with_baseline(table, &Settings { url: Some(url), ..settings(endpoint) });
        rowhook.run(&["backfill", "orders"]);
        costs.add(&format!("send to {name}"), rowhook.command(&["send"]));
        assert_eq!(rowhook.count("status = 'Success'"), table.shape.rows, "{name}");
    };
    for engine in [Engine::Postgres, Engine::MariaDb, Engine::MySql, Engine::Sqlite] {
        let db = Database::create(engine).expect("a server, as benches/run provides");
        send(&format!("a {engine:?} table"), db.admin_url(), "table = 'landed'\nmode = 'upsert'\nkey = 'id'");
        assert_eq!(db.value("SELECT count(*) FROM landed"), table.shape.rows.to_string());
    }
    brokers::each(&mut send);
}

fn pulls(costs: &mut Costs, records: usize) {
    let api = Receiver::start();
    api.stop_recording();
    api.reply(move |request| {
        let page: usize = request.target.split_once("page=").map_or(1, |(_, page)| page.parse().unwrap());
        let ids = (page - 1) * API_PAGE..records.min(page * API_PAGE);
        let page: Value = ids.map(|id| json!({ "id": id, "name": format!("Product {id}"), "price": 19.99 })).collect();
        Reply::ok().body(page.to_string())
    });
    let project = Project::new(&format!(
        "[pull.products]\nurl = '{0}'\nid = 'id'\npaging = {{ by = 'page', start = 1 }}\nfirst_run = 'send'\n\
         [webhook.changed]\nfrom = 'products'\nendpoint = 'out'\n[endpoint.out]\nurl = '{0}'",
        api.url()
    ));
    costs.add("pull: all new", project.command(&["poll"]));
    costs.add("pull: quiet", project.command(&["poll"]));
    assert_eq!(project.store_number("SELECT count(*) FROM webhook_call"), records as i64);
}

impl Costs {
    /// Runs a command that must succeed, and returns its output.
    fn add(&mut self, name: &str, mut command: Command) -> String {
        let (began, process, mut peak) = (Instant::now(), Process::spawn(&mut command), 0);
        while let Some(kib) = process.peak_memory_while_running() {
            peak = kib;
            std::thread::sleep(Duration::from_millis(1));
        }
        self.0.push((name.to_owned(), began.elapsed().as_secs_f64(), peak as f64 * 1024.0 / 1e6));
        process.wait().success().stdout
    }
}
