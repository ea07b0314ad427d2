//! A copy in a table of the same definition equals its source.

use fastrand::Rng;

use super::column_types::{ColumnType, POSTGRES_TYPES, list_column_types, select_exact};
use super::{UPSERT, configure_query_run, configure_source, configure_target, create_copy_project, sync_tables};
use crate::support::door::Door;
use crate::support::{Database, Engine, Project, Receiver, seed};

/// Creates the user-defined types, and lets the test's session store what a lax MySQL server would.
fn prepare_database(db: &Database) {
    let lax = format!("SET sql_mode = 'ALLOW_INVALID_DATES'; ALTER DATABASE {} CHARACTER SET utf8mb4", db.name);
    db.execute(db.pick("SELECT 1", POSTGRES_TYPES, &lax));
}

fn count_columns(db: &Database, table: &str) -> usize {
    let schema = db.pick("", "'public'", "DATABASE()");
    let catalog = format!("information_schema.columns WHERE table_name = '{table}' AND table_schema = {schema}");
    let from = db.pick(format!("pragma_table_xinfo('{table}')"), catalog.clone(), catalog);
    db.value(&format!("SELECT count(*) FROM {from}")).parse().unwrap()
}

#[track_caller]
fn assert_same_rows(actual: &[Vec<String>], expected: &[Vec<String>], types: &[ColumnType], context: &str) {
    assert_eq!(actual.len(), expected.len(), "rows of {context}");
    let mut differences = Vec::new();
    for (actual, expected) in actual.iter().zip(expected) {
        let cells = types.iter().zip(actual.iter().zip(expected));
        let differing = cells.filter(|(_, (actual, expected))| actual != expected);
        differences.extend(
            differing.map(|(kind, (actual, expected))| format!("{}: {actual:.99} for {expected:.99}", kind.declared)),
        );
    }
    assert!(differences.is_empty(), "{context}, seed {}:\n{}", seed(), differences.join("\n"));
}

on_engines!(every_column_type_is_copied_exactly);
fn every_column_type_is_copied_exactly(db: &Database) {
    prepare_database(db);
    let mut rng = Rng::with_seed(seed());
    let types = list_column_types(db, &mut rng);
    let join_columns = |write: &mut dyn FnMut(String, &ColumnType) -> String| {
        types.iter().enumerate().map(|(index, kind)| write(format!("c{index}"), kind)).collect::<Vec<_>>().join(", ")
    };
    let definition = join_columns(&mut |name, kind| format!("{name} {}", kind.declared));
    for (table, key) in [("src", "PRIMARY KEY"), ("copy", "PRIMARY KEY"), ("log", "")] {
        db.execute(&format!("CREATE TABLE {table} (id INTEGER {key}, revision INTEGER, {definition})"));
    }
    let targets = configure_target(db, "src", "copy", UPSERT) + &configure_target(db, "src", "log", "");
    let project = Project::new(&[configure_source(db), configure_query_run("src", "'*'"), targets].concat());
    project.poll();
    let exact = join_columns(&mut |name, kind| select_exact(db, &name, kind.declared));
    let read_rows = |from: &str| db.rows(&format!("SELECT {exact} FROM {from} ORDER BY id"));

    // The created rows hold every listed value, and the edited ones a random choice.
    let row_count = types.iter().map(|kind| kind.values.len()).max().unwrap();
    for id in 0..row_count {
        let values = join_columns(&mut |_, kind| kind.values[id % kind.values.len()].clone());
        db.execute(&format!("INSERT INTO src VALUES ({id}, 0, {values}), ({id} + {row_count}, 0, {values})"));
    }
    sync_tables(&project);
    let created = read_rows("src");
    assert_same_rows(&read_rows("copy"), &created, &types, "upserted creates");
    assert_same_rows(&read_rows("log"), &created, &types, "appended creates");

    for id in 0..row_count {
        let values = join_columns(&mut |name, kind| format!("{name} = {}", rng.choice(&kind.values).unwrap()));
        db.execute(&format!("UPDATE src SET revision = 1, {values} WHERE id = {id}"));
    }
    db.execute(&format!("DELETE FROM src WHERE id >= {row_count}"));
    sync_tables(&project);
    let edited = read_rows("src");
    assert_same_rows(&read_rows("copy"), &edited, &types, "upserted edits");
    assert_same_rows(&read_rows("log WHERE _action = 'edit'"), &edited, &types, "appended edits");
    assert_same_rows(&read_rows("log WHERE _action = 'delete'"), &created[row_count..], &types, "appended deletes");
    assert_eq!(count_columns(db, "copy"), count_columns(db, "src") + 5);
}

on_engines!(every_key_type_finds_its_row);
fn every_key_type_finds_its_row(db: &Database) {
    prepare_database(db);
    let sqlite = vec![
        ("BLOB", "X'00ff'|X''|'AP8'"),
        ("", "1|'1'|1.5"),
        ("REAL", "0.1 + 0.2|1e300"),
        ("DATETIME", "'2027-03-28 02:30:00'|1799136000"),
        ("TEXT", r#"'{"id": 1}'|'1.0'|'1'"#),
    ];
    let postgres = vec![
        ("bytea", r"'\x00ff'|''"),
        ("timestamp", "'2027-03-28 02:30'|'2027-03-28 03:30'|'infinity'"),
        ("timestamptz", "'2027-01-05 08:00:00.5+01'|'infinity'"),
        ("char(5)", "'a'|'A'"),
        ("numeric(8,2)", "1.5|10"),
        ("float8", "0.30000000000000004|'NaN'"),
        ("uuid", "'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'"),
        ("citext", "'AbC'"),
        ("mood", "'so so'"),
        ("boolean", "true|false"),
        ("jsonb", r#"'{"id": 1}'|'"text"'"#),
    ];
    let mysql = vec![
        ("binary(4)", "X'00ff'|X'41'"),
        ("varbinary(9)", "X'00ff'|''"),
        ("datetime(6)", "'2027-03-28 02:30'|'2027-03-28 03:30'"),
        ("decimal(30,2)", "12345678901234567890123.01|12345678901234567890123.02"),
        ("bigint unsigned", "18446744073709551615|18446744073709551614"),
        ("bit(8)", "5|53"),
        ("enum('2','1')", "'1'|'2'"),
        ("char(5) CHARACTER SET latin1", "'é'|'x'"),
    ];
    let cases = db.pick(sqlite, postgres, mysql);
    let mut config = configure_source(db);
    for (index, (declared, _)) in cases.iter().enumerate() {
        // The key is in the body of one copy, and comes from the record's id in the other two.
        for (name, columns, key) in [("a", "'*'", "id"), ("b", "['note']", "id"), ("c", "['note']", "id, part")] {
            let (source, copy) = (format!("src_{name}{index}"), format!("copy_{name}{index}"));
            for table in [&source, &copy] {
                db.execute(&format!(
                    "CREATE TABLE {table} (id {declared}, part INT DEFAULT 1, note TEXT, PRIMARY KEY ({key}))"
                ));
            }
            let endpoint_keys = format!("mode = 'upsert'\nkey = {:?}", key.split(", ").collect::<Vec<_>>());
            config += &(configure_query_run(&source, columns) + &configure_target(db, &source, &copy, &endpoint_keys));
        }
    }
    let project = Project::new(&config);
    project.poll();
    for step in ["create", "edit", "delete"] {
        let tables = || {
            cases
                .iter()
                .enumerate()
                .flat_map(|(index, case)| ["a", "b", "c"].map(|name| (format!("{name}{index}"), case)))
        };
        for (table, (_, keys)) in tables() {
            db.execute(&match step {
                "create" => format!("INSERT INTO src_{table} (id) VALUES ({})", keys.replace('|', "), (")),
                "edit" => format!("UPDATE src_{table} SET note = 'edited'"),
                _ => format!("DELETE FROM src_{table} WHERE id = {}", keys.split('|').next().unwrap()),
            });
        }
        sync_tables(&project);
        for (table, (declared, _)) in tables() {
            let key = select_exact(db, "id", declared);
            let read_rows = |prefix| db.rows(&format!("SELECT {key}, note FROM {prefix}_{table} ORDER BY id"));
            assert_eq!(read_rows("copy"), read_rows("src"), "{step} in {table} with a key of type {declared}");
        }
    }
}

on_engines!(columns_with_odd_and_reserved_names_are_copied);
fn columns_with_odd_and_reserved_names_are_copied(db: &Database) {
    let mut names =
        vec!["a.b", "a b", "a_b", r"a\b", "A-B", "it's \"`x`\"", "?", "%", "日本", "select", "oid", "rowid"];
    names.extend([
        "_rowhook",
        "_record_id",
        "_raw",
        "_event_id",
        "_ACTION",
        "_seq",
        "_rowhook_raw",
        "_received_at",
        "_headers",
    ]);
    names.extend(db.pick(["xmin", "DB_ROW_ID", "_rowid_"], ["Select", "DB_ROW_ID", "🚚"], ["xmin", "ctid", "_rowid"]));
    let columns: Vec<_> = names.iter().map(|name| db.quote(name)).collect();
    let (key, definition) = (db.quote("the.key"), columns.join(" VARCHAR(40), ") + " VARCHAR(40)");
    for table in ["src", "copy"] {
        db.execute(&format!("CREATE TABLE {table} ({definition}, {key} VARCHAR(9) PRIMARY KEY)"));
    }
    let project = create_copy_project(db, "the.key");
    let values: Vec<_> = names.iter().map(|name| db.text(&format!("value {}", name.escape_default()))).collect();
    for change in [
        format!("INSERT INTO src VALUES ({0}, '1'), ({0}, 'two')", values.join(", ")),
        "UPDATE src SET _raw = NULL, _event_id = 'edited'".to_owned(),
        format!("DELETE FROM src WHERE {key} = '1'"),
    ] {
        db.execute(&change);
        sync_tables(&project);
        let read_rows = |table| db.rows(&format!("SELECT {key}, {} FROM {table} ORDER BY 1", columns.join(", ")));
        assert_eq!(read_rows("copy"), read_rows("src"), "{change}");
    }
    assert_eq!(count_columns(db, "copy"), count_columns(db, "src") + 5);
}

#[test]
fn a_strict_table_is_copied_and_takes_new_fields() {
    let db = Database::sqlite();
    db.execute(
        "CREATE TABLE src (id INTEGER PRIMARY KEY, anything ANY, data BLOB, paid INT, price REAL) STRICT;
         CREATE TABLE copy (id INTEGER PRIMARY KEY, anything ANY, data BLOB, paid INT) STRICT",
    );
    let project = create_copy_project(&db, "id");
    db.execute("INSERT INTO src VALUES (1, '007', X'00', 1, 1.5), (2, 7, NULL, 0, 2.5), (3, X'07', X'', 0, 3.5)");
    sync_tables(&project);
    let read_rows =
        |table| db.rows(&format!("SELECT quote(anything), quote(data), paid, price FROM {table} ORDER BY id"));
    assert_eq!(read_rows("copy"), read_rows("src"));
}

on_engines!(a_template_and_a_trigger_write_exact_values: postgres);
fn a_template_and_a_trigger_write_exact_values(db: &Database) {
    db.execute(
        "CREATE TABLE src (id bytea PRIMARY KEY, data bytea, doc jsonb, at timestamp, parts bytea[]);
         CREATE TABLE copy (LIKE src); CREATE TABLE renamed (id bytea, content bytea, doc jsonb)",
    );
    let template = r#"template = '{"id": {{ id }}, "content": {{ new.data }}, "doc": {{ new.doc }}}'"#;
    let config = [
        configure_source(db).replace(db.url(), db.admin_url()),
        configure_query_run("src", "['data', 'doc']"),
        configure_target(db, "src", "renamed", UPSERT).replace("[endpoint", &format!("{template}\n[endpoint")),
        "[user_event.saved]\nsource = 'erp'\ntable = 'src'\ncolumns = '*'\n".to_owned(),
        configure_target(db, "saved", "copy", UPSERT),
    ];
    let project = Project::new(&config.concat());
    db.execute(&project.ok(&["triggers", "saved"]).stdout);
    project.poll();
    db.execute(r#"INSERT INTO src VALUES ('\x01', '\x00ff', 'null', '2027-07-01 12:00', '{"\\x02"}'), ('\x02', '', '{"a": 1}', NULL, NULL)"#);
    for change in ["SELECT 1", r"DELETE FROM src WHERE id = '\x01'"] {
        db.execute(change);
        sync_tables(&project);
        let read_rows = |select: &str| db.rows(&format!("SELECT {select} ORDER BY id"));
        assert_eq!(read_rows("id, data, doc, at, parts FROM copy"), read_rows("* FROM src"));
        assert_eq!(read_rows("id, content, doc FROM renamed"), read_rows("id, data, doc FROM src"));
    }
}

on_engines!(a_table_target_changes_no_other_body: postgres);
fn a_table_target_changes_no_other_body(db: &Database) {
    db.execute("CREATE TABLE src (id int PRIMARY KEY, data bytea, doc jsonb, at timestamp, parts int[])");
    let receiver = Receiver::start();
    let http = format!(
        "[webhook.http]\nfrom = 'src'\nendpoint = 'http'\npayload = 'record'\n[endpoint.http]\nurl = '{}'\n",
        receiver.url()
    );
    let config =
        [configure_source(db), configure_query_run("src", "'*'"), http, configure_target(db, "src", "made", "")];
    let project = Project::new(&config.concat());
    project.poll();
    for change in [r"INSERT INTO src VALUES (1, '\x00ff', 'null', '2027-07-01 12:00', '[0:0]={1}')", "DELETE FROM src"]
    {
        db.execute(change);
        sync_tables(&project);
    }
    let body = r#"{"id":1,"data":"AP8=","doc":null,"at":"2027-07-01T10:00:00Z","parts":[1]}"#;
    assert_eq!(receiver.bodies(), vec![serde_json::from_str::<serde_json::Value>(body).unwrap(); 2]);
    assert_eq!(db.rows("SELECT data, at, parts, _raw FROM made"), [["AP8=", "2027-07-01 10:00:00+00", "[1]", body]; 2]);
}

on_engines!(json_from_outside_fills_json_and_array_columns);
fn json_from_outside_fills_json_and_array_columns(db: &Database) {
    db.execute(&format!("CREATE TABLE landed (doc JSON, tags {})", db.pick("JSON", "text[]", "JSON")));
    Door::to_table(db, "", "").land(&[r#"{"doc": {"a": {"b": 1}}, "tags": [["x,y"], [null]]}"#]);
    let tags = db.pick(r#"[["x,y"], [null]]"#, r#"{{"x,y"},{NULL}}"#, r#"[["x,y"], [null]]"#);
    assert_eq!(db.rows("SELECT doc, tags FROM landed"), [[r#"{"a": {"b": 1}}"#, tags]]);
}

on_engines!(binary_and_local_times_reach_a_table_on_another_engine: sqlite, mariadb);
fn binary_and_local_times_reach_a_table_on_another_engine(db: &Database) {
    let Some(source) = Database::create(Engine::Postgres) else { return };
    source.execute("CREATE TABLE src (id int PRIMARY KEY, data bytea, at timestamp, doc jsonb, parts int[])");
    db.execute("CREATE TABLE copy (id INT PRIMARY KEY, data BLOB, at DATETIME, doc JSON, parts TEXT)");
    let target = configure_target(db, "src", "copy", UPSERT);
    let project = Project::new(&[configure_source(&source), configure_query_run("src", "'*'"), target].concat());
    project.poll();
    source.execute(r#"INSERT INTO src VALUES (1, '\x00ff', '2027-07-01 12:00', '{"a": 1}', '{1,2}')"#);
    sync_tables(&project);
    let expected = ["00FF", "2027-07-01 12:00:00", r#"{"a": 1}"#, "[1,2]"];
    assert_eq!(db.rows("SELECT hex(data), at, doc, parts FROM copy"), [expected]);
}

on_engines!(a_row_larger_than_one_statement_is_copied: mariadb);
fn a_row_larger_than_one_statement_is_copied(db: &Database) {
    db.execute("CREATE TABLE src (id INT PRIMARY KEY, data LONGBLOB); CREATE TABLE copy LIKE src");
    let project = create_copy_project(db, "id");
    // Its hex digits and its base64 in `_raw` exceed the limit together.
    db.execute("INSERT INTO src VALUES (1, REPEAT(X'ff', @@max_allowed_packet DIV 3))");
    sync_tables(&project);
    assert_eq!(db.rows("SELECT MD5(data) FROM copy"), db.rows("SELECT MD5(data) FROM src"));
}
