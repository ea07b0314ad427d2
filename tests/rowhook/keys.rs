//! Every usual type works as a key, and arrives exactly.

use serde_json::{Value, json};

use crate::support::watch::*;
use crate::support::{Database, Engine};

/// More rows than one statement reads.
const MANY: i64 = 24_000;

/// A column type, an SQL literal of it, and the JSON of that key.
type Sample = (&'static str, &'static str, &'static str);

const UUID: &str = "'123e4567-e89b-12d3-a456-426614174000'";
const UUID_JSON: &str = r#""123e4567-e89b-12d3-a456-426614174000""#;

const SQLITE: &[Sample] = &[
    ("INTEGER", "-9223372036854775808", "-9223372036854775808"),
    ("BIGINT", "9223372036854775807", "9223372036854775807"),
    ("TEXT", "'007'", r#""007""#),
    ("TEXT", "''", r#""""#),
    ("TEXT", UUID, UUID_JSON),
    ("BLOB", "x'00ff10'", r#""AP8Q""#),
    ("REAL", "0.1", "0.1"),
    ("DATE", "'2027-01-05'", r#""2027-01-05""#),
    ("DATETIME", "'2027-01-05 08:00:00.123456'", r#""2027-01-05T08:00:00.123456Z""#),
    ("DATETIME", "'2027-01-05 08:00:00.120000'", r#""2027-01-05T08:00:00.120Z""#),
    ("INT", "'SO-1'", r#""SO-1""#),
    ("DECIMAL", r#"'1,"a":1'"#, r#""1,\"a\":1""#),
    ("", "'12'", r#""12""#),
    ("", "12", "12"),
];

const POSTGRES: &[Sample] = &[
    ("smallint", "-7", "-7"),
    ("bigint", "9223372036854775807", "9223372036854775807"),
    ("numeric(30, 2)", "1234567890123456789012345.60", "1234567890123456789012345.60"),
    ("numeric(10)", "1000000", "1000000"),
    ("float8", "0.1", "0.1"),
    ("text", "'007'", r#""007""#),
    ("text", "''", r#""""#),
    ("char(4)", "'ab'", r#""ab""#),
    ("uuid", UUID, UUID_JSON),
    ("bytea", r"'\x00ff10'", r#""AP8Q""#),
    ("boolean", "true", "true"),
    ("date", "'2027-01-05'", r#""2027-01-05""#),
    ("timestamp", "'2027-01-05 08:00:00.123456'", r#""2027-01-05T08:00:00.123456Z""#),
    ("timestamptz", "'2027-01-05 09:00:00.123456+01'", r#""2027-01-05T08:00:00.123456Z""#),
    ("inet", "'192.0.2.1'", r#""192.0.2.1""#),
    ("mood", "'sad'", r#""sad""#),
    ("positive", "5", "5"),
];

const MYSQL: &[Sample] = &[
    ("TINYINT", "-7", "-7"),
    ("BIGINT", "-9223372036854775808", "-9223372036854775808"),
    ("BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"),
    ("INT(6) ZEROFILL", "42", "42"),
    ("DECIMAL(30, 2)", "1234567890123456789012345.60", "1234567890123456789012345.60"),
    ("DOUBLE", "0.1", "0.1"),
    ("VARCHAR(10)", "'007'", r#""007""#),
    ("VARCHAR(10)", "''", r#""""#),
    ("VARCHAR(10) CHARACTER SET latin1", "'Größe'", r#""Größe""#),
    ("VARCHAR(10) COLLATE utf8mb4_bin", "'Größe'", r#""Größe""#),
    ("CHAR(36)", UUID, UUID_JSON),
    ("BINARY(3)", "x'00ff10'", r#""AP8Q""#),
    ("DATE", "'2027-01-05'", r#""2027-01-05""#),
    ("DATETIME(6)", "'2027-01-05 08:00:00.123456'", r#""2027-01-05T08:00:00.123456Z""#),
    ("TIMESTAMP(6)", "'2027-01-05 08:00:00.123456'", r#""2027-01-05T08:00:00.123456Z""#),
    ("YEAR", "2027", "2027"),
    ("ENUM('sad', 'glad')", "'sad'", r#""sad""#),
];

on_engines!(every_usual_type_arrives_exactly);
fn every_usual_type_arrives_exactly(db: &Database) {
    let mut samples = db.pick(SQLITE, POSTGRES, MYSQL).to_vec();
    if db.engine == Engine::MariaDb {
        samples.push(("UUID", UUID, UUID_JSON));
    }
    if db.is_postgres() {
        db.execute("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN positive AS integer");
    }
    create_orders(db, 0);
    let mut config = String::new();
    for (n, (kind, ..)) in samples.iter().enumerate() {
        db.execute(&format!("CREATE TABLE t{n} (k {kind} PRIMARY KEY, v INTEGER)"));
        config += &format!(
            "[query_run.t{n}]\nsource = 'erp'\ntable = 't{n}'\n\
             [webhook.t{n}]\nfrom = 't{n}'\nendpoint = 'crm'\nbody = '[{n},REC_OR_TRANS_ID]'\n"
        );
    }
    let watch = Watch::start(db, ORDERS, &config);

    let numbered = || samples.iter().enumerate();
    let expected: Vec<_> = numbered().map(|(n, key)| format!("[{n},{}]", key.2)).collect();
    for statement in ["INSERT INTO {table} VALUES ({key}, 1)", "UPDATE {table} SET v = 2", "DELETE FROM {table}"] {
        for (n, (_, key, _)) in numbered() {
            db.execute(&statement.replace("{table}", &format!("t{n}")).replace("{key}", key));
        }
        assert_events(&watch.deliver_text(), &expected);
        assert_events(&watch.deliver_text(), &[""; 0]);
    }
}

on_engines!(awkward_text_stays_one_exact_key: sqlite, postgres, mariadb, mysql, pgbouncer);
fn awkward_text_stays_one_exact_key(db: &Database) {
    let keys = ["it's \"quoted\" 🎉", "back\\slash\\", "line\nbreak", "{a,b} NULL", "50% ? $1", "REC_OR_TRANS_ID"];
    db.execute("CREATE TABLE items (code VARCHAR(50) PRIMARY KEY)");
    let body = r#"body = '{"id": REC_OR_TRANS_ID, "link": "/items/REC_OR_TRANS_ID"}'"#;
    let watch = Watch::start(db, "table = 'items'", body);
    let expected = keys.map(|key| json!({"id": key, "link": format!("/items/{key}")}).to_string());
    let delivered = || -> Vec<_> { watch.deliver().iter().map(Value::to_string).collect() };

    for key in keys {
        db.execute(&format!("INSERT INTO items VALUES ({})", db.text(key)));
    }
    assert_events(&delivered(), &expected);
    assert_events(&watch.events(), &keys.map(|key| format!("create {key}")));
    db.execute("DELETE FROM items");
    assert_events(&delivered(), &expected);
}

on_engines!(a_composite_key_is_an_object);
fn a_composite_key_is_an_object(db: &Database) {
    db.execute(
        "CREATE TABLE stock (
            quantity INTEGER, bin INTEGER, site VARCHAR(9), PRIMARY KEY (site, bin));
         INSERT INTO stock VALUES (5, 11, 'a'), (5, 1, 'a1')",
    );
    let watch = Watch::start(db, "table = 'stock'", "body = 'REC_OR_TRANS_ID'");
    db.execute("UPDATE stock SET quantity = 4 WHERE bin = 11");
    assert_eq!(watch.deliver(), [json!({"site": "a", "bin": 11})]);
    db.execute("DELETE FROM stock WHERE bin = 1");
    assert_eq!(watch.deliver(), [json!({"site": "a1", "bin": 1})]);
}

on_engines!(a_key_that_changes_its_case_is_another_key);
fn a_key_that_changes_its_case_is_another_key(db: &Database) {
    db.execute(&format!(
        "CREATE TABLE items (code {} PRIMARY KEY); INSERT INTO items VALUES ('abc'), ('x')",
        case_insensitive_text(db)
    ));
    let watch = Watch::start(db, "table = 'items'", "");
    db.execute("UPDATE items SET code = 'ABC' WHERE code = 'abc'");
    watch.expect(&["delete abc", "create ABC"]);
    watch.expect_quiet();
}

on_engines!(a_null_or_repeated_key_is_an_error);
fn a_null_or_repeated_key_is_an_error(db: &Database) {
    db.execute(
        "CREATE TABLE notes (number INTEGER, body VARCHAR(9));
         INSERT INTO notes VALUES (1, 'a'), (4711, 'b')",
    );
    let watch = Watch::start(db, "query = 'SELECT * FROM notes'\nid = 'number'", "");
    for (key, mentions) in [("4711", &["4711"][..]), ("NULL", &["NULL", "number"])] {
        db.execute(&format!("INSERT INTO notes VALUES ({key}, 'bad')"));
        for _ in 0..2 {
            watch.run(&["poll"]).expect_code(1).mentions(mentions);
        }
        db.execute("DELETE FROM notes WHERE body = 'bad'");
        watch.expect_quiet();
    }
}

fn case_insensitive_text(db: &Database) -> &'static str {
    if db.is_postgres() {
        db.execute("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)");
    }
    db.pick("TEXT COLLATE NOCASE", "TEXT COLLATE nocase", "VARCHAR(40) COLLATE utf8mb4_general_ci")
}

/// Fills a table whose key has these columns and comes from these expressions over `n`, and
/// expects scattered changes to be found, and nothing else.
fn pages_through(db: &Database, columns: &str, key: &str, values: &str) {
    db.execute(&format!("CREATE TABLE big ({columns}, n INTEGER, v INTEGER, PRIMARY KEY ({key}))"));
    let insert = |filter: &str| {
        let series = db.series(1, MANY);
        db.execute(&format!("INSERT INTO big SELECT {values}, n, 0 FROM {series} WHERE {filter}"));
    };
    insert("n % 500 <> 0");
    let watch = Watch::start(db, "table = 'big'", "");
    assert_eq!(watch.status("query_run", "orders")["rows"], MANY - MANY / 500);

    insert("n % 500 = 0");
    db.execute("UPDATE big SET v = 1 WHERE n % 400 = 1; DELETE FROM big WHERE n % 300 = 2");
    watch.poll();
    let events = watch.events();
    let count = |action| events.iter().filter(|e| e.starts_with(action)).count() as i64;
    assert_eq!(["create", "edit", "delete"].map(count), [MANY / 500, MANY / 400, MANY / 300]);
    watch.expect_quiet();
}

/// An expression that picks among `choices` by `n`.
fn by_turns(choices: &[&str]) -> String {
    let arms = choices.iter().enumerate().map(|(i, choice)| format!("WHEN {i} THEN '{choice}' "));
    format!("CASE n % {} {}END", choices.len(), arms.collect::<String>())
}

on_engines!(pages_by_integers_of_both_signs);
fn pages_by_integers_of_both_signs(db: &Database) {
    pages_through(db, "k BIGINT", "k", "(n - 9000) * 700000000007");
}

on_engines!(pages_by_text_that_sorts_unlike_its_bytes);
fn pages_by_text_that_sorts_unlike_its_bytes(db: &Database) {
    let prefix = by_turns(&["a", "B", "_", "é", "Z", "c ", "Ä"]);
    let value = db.pick(format!("{prefix} || n"), format!("{prefix} || n"), format!("CONCAT({prefix}, n)"));
    pages_through(db, &format!("k {}", case_insensitive_text(db)), "k", &value);
}

on_engines!(pages_by_an_enum_and_a_number);
fn pages_by_an_enum_and_a_number(db: &Database) {
    let labels = "ENUM ('west', 'east', 'north')";
    let mut site = by_turns(&["west", "east", "north"]);
    if db.is_postgres() {
        db.execute(&format!("CREATE TYPE site AS {labels}"));
        site += "::site";
    }
    let columns = format!("site {}, bin INTEGER", db.pick("TEXT", "site", labels));
    pages_through(db, &columns, "site, bin", &format!("{site}, n"));
}

on_engines!(pages_by_uuids: postgres, mariadb);
fn pages_by_uuids(db: &Database) {
    // MariaDB sorts time-based UUIDs by their last group first.
    let time_based = "INSERT(INSERT(MD5(n), 13, 1, '1'), 17, 1, '8')";
    pages_through(db, "k UUID", "k", db.pick("", "md5(n::text)::uuid", time_based));
}

on_engines!(pages_by_binary_keys);
fn pages_by_binary_keys(db: &Database) {
    let (column, value) = db.pick(
        ("k BLOB", "unhex(printf('%08x', n * 2654435761 % 4294967296))"),
        ("k bytea", "decode(md5(n::text), 'hex')"),
        ("k BINARY(16)", "UNHEX(LEFT(SHA2(n, 256), 32))"),
    );
    pages_through(db, column, "k", value);
}

on_engines!(pages_by_numbers_that_no_float_tells_apart: postgres, mariadb, mysql);
fn pages_by_numbers_that_no_float_tells_apart(db: &Database) {
    let columns = format!("a {}, b DECIMAL(30, 4)", db.pick("", "NUMERIC(20)", "BIGINT UNSIGNED"));
    let values = "18446744073709551615 - n % 3, 10000000000000000000000 + n * 0.0001";
    pages_through(db, &columns, "a, b", values);
}

on_engines!(pages_by_times);
fn pages_by_times(db: &Database) {
    let value = db.pick(
        "datetime('2026-10-25', n || ' seconds')",
        "timestamp '2026-10-25' + n * interval '1.000001 seconds'",
        "TIMESTAMP '2026-10-25 00:00:00' + INTERVAL n * 1000001 MICROSECOND",
    );
    pages_through(db, &format!("k {}", db.timestamp_type()), "k", value);
}

#[test]
fn pages_by_sqlite_keys_of_mixed_types() {
    let value = "CASE n % 4 WHEN 0 THEN n WHEN 1 THEN n + 0.5 WHEN 2 THEN '' || n ELSE CAST(n AS BLOB) END";
    pages_through(&Database::sqlite(), "k", "k", value);
}

on_engines!(zero_and_invalid_dates_work_in_keys: mariadb, mysql);
fn zero_and_invalid_dates_work_in_keys(db: &Database) {
    db.execute("SET sql_mode = 'ALLOW_INVALID_DATES'");
    let invalid_dates = ["0000-00-00", "0000-00-00 08:00:00.5", "2027-00-00", "2027-02-00", "2027-02-31", "2027-03-01"];
    let cases: [(&str, &[&str], i64); 4] = [
        ("DATETIME(6)", &invalid_dates, 2),
        ("DATE", &invalid_dates[1..], 1),
        ("TIMESTAMP", &["0000-00-00", "2027-03-01"], 2),
        // Pages start at each kind of date.
        ("DATETIME", &["0000-00-00", "2027-02-31"], MANY / 2),
    ];
    for (column_type, dates, rows_per_date) in cases {
        db.execute(&format!(
            "DROP TABLE IF EXISTS dated;
             CREATE TABLE dated (day {column_type} NOT NULL, line INT, note TEXT, PRIMARY KEY (day, line))"
        ));
        for date in dates {
            db.execute(&format!("INSERT INTO dated SELECT '{date}', n, 'old' FROM {}", db.series(1, rows_per_date)));
        }
        let id = if rows_per_date == 1 { "'day'" } else { "['day', 'line']" };
        let watch = Watch::start(db, &format!("table = 'dated'\nid = {id}\ncolumns = ['note']"), "");
        db.execute(&format!("UPDATE dated SET note = 'new' WHERE line = {rows_per_date}"));
        watch.poll();
        let events = watch.events();
        assert_eq!(events.len(), dates.len(), "{column_type}: {events:?}");
        assert!(events.iter().all(|event| event.starts_with("edit")), "{column_type}: {events:?}");
    }
}
