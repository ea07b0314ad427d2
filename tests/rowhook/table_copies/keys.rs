//! Keys that differ, in a table that takes them for equal.

use super::UPSERT;
use crate::support::Database;
use crate::support::door::Door;

on_engines!(a_key_never_changes_the_row_of_a_different_key);
fn a_key_never_changes_the_row_of_a_different_key(db: &Database) {
    let sqlite = vec![
        ("id TEXT COLLATE NOCASE PRIMARY KEY", "001AbC", "001Abc"),
        ("id TEXT COLLATE RTRIM PRIMARY KEY", "a", "a "),
        ("id TEXT, UNIQUE (id COLLATE NOCASE)", "a", "A"),
        ("id NUMERIC PRIMARY KEY", "1.5", "1.50"),
    ];
    let postgres = vec![
        ("id citext PRIMARY KEY", "001AbC", "001Abc"),
        ("id text COLLATE accent_blind PRIMARY KEY", "resume", "résumé"),
        ("id char(5) PRIMARY KEY", "a", "a "),
        ("id interval PRIMARY KEY", "1 day", "24:00:00"),
        ("id int PRIMARY KEY", "1", "1.0"),
    ];
    let mysql = vec![
        ("id VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY", "001AbC", "001Abc"),
        ("id VARCHAR(20) CHARACTER SET latin1 PRIMARY KEY", "résumé", "resume"),
        ("id VARCHAR(20) COLLATE utf8mb4_bin PRIMARY KEY", "a", "a "),
        ("id VARCHAR(20), PRIMARY KEY (id(3))", "abc1", "abc2"),
        ("id ENUM('a', 'b') PRIMARY KEY", "a", "1"),
        ("id DECIMAL(6,2) PRIMARY KEY", "100", "1e2"),
    ];
    if db.is_postgres() {
        db.execute(
            "CREATE EXTENSION citext;
             CREATE COLLATION accent_blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        );
    }
    for (definition, first, second) in db.pick(sqlite, postgres, mysql) {
        db.execute(&format!("DROP TABLE IF EXISTS landed; CREATE TABLE landed (note TEXT, {definition})"));
        let door = Door::to_table(db, "delete_when = 'new.gone'", UPSERT);
        let write_record = |id: &str, note: &str| format!(r#"{{"id": "{id}", "note": "{note}"}}"#);
        let write_delete = |id: &str| format!(r#"{{"id": "{id}", "gone": true}}"#);
        door.land(&[&format!("[{}, {}]", write_record(first, "first"), write_record(second, "second"))]);
        door.land(&[&write_record(second, "second")]);
        assert_eq!(door.count("Fail-Final"), 2, "{definition}");
        door.land(&[&write_delete(second)]);
        assert_eq!(db.rows("SELECT note FROM landed"), [["first"]], "{definition}");

        door.land(&[&write_record(first, "edited")]);
        assert_eq!(db.rows("SELECT note FROM landed"), [["edited"]], "{definition}");
        door.land(&[&write_delete(first)]);
        assert_eq!(db.value("SELECT count(*) FROM landed"), "0", "{definition}");
    }
}

on_engines!(a_key_column_from_an_older_mysql_merges_no_keys: mariadb, mysql);
fn a_key_column_from_an_older_mysql_merges_no_keys(db: &Database) {
    let door = Door::to_table(db, "delete_when = 'new.gone'", UPSERT);
    door.land(&[r#"{"id": "a", "note": "first"}"#]);
    // The column as rowhook creates it on MySQL 5.7.
    db.execute("ALTER TABLE landed MODIFY id VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci");
    door.land(&[r#"[{"id": "A", "note": "second"}, {"id": "a ", "note": "third"}]"#]);
    door.land(&[r#"{"id": "A", "gone": true}"#, r#"{"id": "a ", "gone": true}"#]);
    assert_eq!(db.rows("SELECT id, note FROM landed"), [["a", "first"]]);
    assert_eq!(door.count("Fail-Final"), 4);
}
