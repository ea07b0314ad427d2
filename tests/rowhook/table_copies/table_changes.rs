//! Tables whose definition, key or contents come from another config or version.

use super::{UPSERT, configure_query_run, configure_source, configure_target, create_copy_project, sync_tables};
use crate::support::door::Door;
use crate::support::{Database, Project};

/// Creates `table (id, b, at)` with a binary column and a timestamp without a zone.
fn create_typed_table(db: &Database, table: &str) {
    let (binary, timestamp) = (db.pick("BLOB", "BYTEA", "BLOB"), db.pick("DATETIME", "TIMESTAMP", "DATETIME"));
    db.execute(&format!("CREATE TABLE {table} (id INT PRIMARY KEY, b {binary}, at {timestamp})"));
}

fn insert_typed_row(db: &Database) {
    db.execute(&format!(
        "INSERT INTO src VALUES (1, {}, '2026-01-05 10:00:00')",
        db.pick("x'01ff'", "'\\x01ff'", "x'01ff'")
    ));
}

on_engines!(a_replaced_table_or_column_gets_native_values);
fn a_replaced_table_or_column_gets_native_values(db: &Database) {
    create_typed_table(db, "src");
    let project = create_copy_project(db, "id");
    insert_typed_row(db);
    sync_tables(&project);
    let count_equal_rows = |columns: &str| {
        project.ok(&["backfill", "src"]);
        sync_tables(&project);
        db.value(&format!("SELECT count(*) FROM src JOIN copy USING ({columns})"))
    };
    db.execute(&format!("ALTER TABLE copy DROP b; ALTER TABLE copy ADD b {}", db.pick("BLOB", "BYTEA", "BLOB")));
    assert_eq!(count_equal_rows("id, b"), "1");
    db.execute("DROP TABLE copy");
    create_typed_table(db, "copy");
    assert_eq!(count_equal_rows("id, b, at"), "1");
}

on_engines!(a_row_payload_gets_native_values: postgres);
fn a_row_payload_gets_native_values(db: &Database) {
    create_typed_table(db, "src");
    db.execute("CREATE TABLE copy (data_new_b BYTEA, data_new_at TIMESTAMP, data_old_b BYTEA, data_old_at TIMESTAMP)");
    let target = configure_target(db, "src", "copy", "").replace("from =", "payload = 'row'\nfrom =");
    let project = Project::new(&[configure_source(db), configure_query_run("src", "'*'"), target].concat());
    insert_typed_row(db);
    project.poll();
    db.execute("UPDATE src SET b = '\\x02', at = '2026-01-06 10:00'");
    sync_tables(&project);
    assert_eq!(
        db.value("SELECT concat_ws('|', data_new_b, data_new_at, data_old_b, data_old_at) FROM copy"),
        r"\x02|2026-01-06 10:00:00|\x01ff|2026-01-05 10:00:00"
    );
}

on_engines!(legacy_keys_keep_their_spelling_until_the_table_is_emptied: postgres, mariadb);
fn legacy_keys_keep_their_spelling_until_the_table_is_emptied(db: &Database) {
    let timestamps = ["'2026-01-05 10:00'", "'2026-01-05 11:00'", "'2026-01-05 09:00'", "'2026-01-05 10:00'"];
    let bytes = ["'a'", "'b'", "'YQ=='", "'Yg=='"];
    for (key_type, [first, second, legacy_first, legacy_second]) in
        [(db.pick("", "TIMESTAMP", "DATETIME"), timestamps), (db.pick("", "BYTEA", "VARBINARY(9)"), bytes)]
    {
        db.execute(&format!(
            "DROP TABLE IF EXISTS src, copy;
             CREATE TABLE src (id {key_type} PRIMARY KEY, v TEXT); CREATE TABLE copy (id {key_type} PRIMARY KEY, v TEXT)"
        ));
        let project = create_copy_project(db, "id");
        db.execute(&format!("INSERT INTO src VALUES ({first}, 'first'), ({second}, 'second')"));
        sync_tables(&project);
        // The state that a version without native values leaves.
        db.execute(&format!(
            "UPDATE copy SET id = {legacy_first} WHERE v = 'first'; UPDATE copy SET id = {legacy_second} WHERE v = 'second';
             UPDATE _rowhook_columns SET kind = NULL"
        ));
        // A new column rewrites `_rowhook_columns`.
        db.execute("ALTER TABLE src ADD extra INT");
        project.poll();
        for note in ["edited", "edited again"] {
            db.execute(&format!("UPDATE src SET v = '{note}', extra = 1 WHERE id = {first}"));
            sync_tables(&project);
            assert_eq!(db.rows("SELECT v FROM copy ORDER BY id").concat(), [note, "second"], "{key_type}");
        }
        db.execute("DELETE FROM copy");
        for _ in 0..2 {
            project.ok(&["backfill", "src"]);
            sync_tables(&project);
            assert_eq!(db.rows("SELECT count(*), count(src.id) FROM copy LEFT JOIN src USING (id, v)"), [["2", "2"]]);
        }
    }
}

on_engines!(a_key_that_changes_in_letter_case_lands_or_can_be_tried_again: mariadb, mysql);
fn a_key_that_changes_in_letter_case_lands_or_can_be_tried_again(db: &Database) {
    db.execute("CREATE TABLE src (id VARCHAR(9) PRIMARY KEY, v TEXT); CREATE TABLE copy LIKE src");
    let target = configure_target(db, "src", "copy", &format!("{UPSERT}batch = 1"));
    let project = Project::new(&[configure_source(db), configure_query_run("src", "'*'"), target].concat());
    project.poll();
    db.execute("INSERT INTO src VALUES ('abc', 'x'), ('DEF', 'y')");
    sync_tables(&project);
    db.execute("UPDATE src SET id = IF(v = 'x', upper(id), lower(id))");
    project.poll();
    project.send();
    project.ok(&["try-again", "--status", "Fail-Final"]);
    project.send();
    assert_eq!(db.rows("SELECT id FROM copy ORDER BY v").concat(), ["ABC", "def"]);
}

on_engines!(a_delete_does_not_cascade_to_rows_that_have_moved_away: postgres);
fn a_delete_does_not_cascade_to_rows_that_have_moved_away(db: &Database) {
    for table in ["src", "copy"] {
        db.execute(&format!(
            "CREATE TABLE {table} (id TEXT PRIMARY KEY, parent TEXT REFERENCES {table} ON DELETE CASCADE)"
        ));
    }
    let target = configure_target(db, "src", "copy", &format!("{UPSERT}batch = 1"));
    let project = Project::new(&[configure_source(db), configure_query_run("src", "'*'"), target].concat());
    project.poll();
    db.execute("INSERT INTO src VALUES ('z', NULL)");
    sync_tables(&project);
    db.execute("INSERT INTO src VALUES ('b', 'z'), ('c', 'b')");
    sync_tables(&project);
    db.execute("UPDATE src SET parent = NULL WHERE id = 'b'; DELETE FROM src WHERE id = 'z'");
    sync_tables(&project);
    assert_eq!(db.rows("SELECT id FROM copy ORDER BY id").concat(), ["b", "c"]);
}

on_engines!(try_again_does_not_overwrite_a_later_record_with_the_same_key: postgres);
fn try_again_does_not_overwrite_a_later_record_with_the_same_key(db: &Database) {
    db.execute("CREATE TABLE copy (sku TEXT PRIMARY KEY, qty INT CONSTRAINT small CHECK (qty < 15))");
    let target = configure_target(db, "saved", "copy", "mode = 'upsert'\nkey = 'sku'");
    let project = Project::new(&format!("[user_event.saved]\ncolumns = ['sku', 'qty']\n{target}"));
    for (id, data) in [("first", r#"{"sku": "A", "qty": 16}"#), ("second", r#"{"sku": "A", "qty": 11}"#)] {
        project.ok(&["emit", "saved", "create", id, "--data", data]);
        project.run(&["send"]);
    }
    db.execute("ALTER TABLE copy DROP CONSTRAINT small");
    project.ok(&["try-again", "--status", "Fail-Final"]);
    project.send();
    assert_eq!(db.value("SELECT qty FROM copy"), "11");
}

on_engines!(the_index_of_a_previous_key_refuses_no_record);
fn the_index_of_a_previous_key_refuses_no_record(db: &Database) {
    Door::to_table(db, "", UPSERT).land(&[r#"{"id": 1, "company": 1}"#]);
    Door::to_table(db, "", "mode = 'upsert'\nkey = ['id', 'company']").land(&[r#"{"id": 1, "company": 2}"#]);
    Door::to_table(db, "", "").land(&[r#"{"id": 1, "company": 2}"#]);
    assert_eq!(db.rows("SELECT company FROM landed ORDER BY 1").concat(), ["1", "2", "2"]);
}
