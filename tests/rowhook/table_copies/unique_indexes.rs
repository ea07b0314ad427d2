//! Upserts into tables where no unique index on the key can resolve a conflict.

use super::UPSERT;
use crate::support::door::{self, Door, table_in};
use crate::support::{Database, Project};

const DELETE_WHEN: &str = "delete_when = 'new.gone'";

/// Inserts, updates and deletes rows of the table `landed (id, region, note)`.
fn assert_upserts_land(db: &Database) {
    let door = Door::to_table(db, DELETE_WHEN, UPSERT);
    door.land(&[
        r#"[{"id": 1, "region": 1, "note": "a"}, {"id": 2, "region": 1, "note": "b"}, {"id": 3, "region": 2}]"#,
        r#"[{"id": 1, "region": 2, "note": "it's; moved"}, {"id": 4, "region": 1}, {"id": 2, "region": 1},
            {"id": 3, "gone": true}]"#,
    ]);
    let expected = [["1", "2", "it's; moved"], ["2", "1", "NULL"], ["4", "1", "NULL"]];
    assert_eq!(db.rows("SELECT id, region, note FROM landed ORDER BY id"), expected);
    assert_eq!(door.count("Success"), 7);
}

fn create_partitioned_table(db: &Database) {
    let partitions = if db.is_postgres() {
        "; CREATE TABLE east PARTITION OF landed FOR VALUES IN (1); CREATE TABLE west PARTITION OF landed DEFAULT"
    } else {
        "(PARTITION east VALUES IN (1), PARTITION west VALUES IN (2))"
    };
    db.execute(&format!(
        "CREATE TABLE landed (id INT, region INT, note TEXT, PRIMARY KEY (id, region))
         PARTITION BY LIST (region) {partitions}"
    ));
}

on_engines!(upserts_land_under_a_deferrable_key: postgres);
fn upserts_land_under_a_deferrable_key(db: &Database) {
    for constraints in ["PRIMARY KEY (id) DEFERRABLE", "PRIMARY KEY (id), UNIQUE (id) DEFERRABLE INITIALLY DEFERRED"] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS landed; CREATE TABLE landed (id INT, region INT, note TEXT, {constraints})"
        ));
        assert_upserts_land(db);
    }
}

on_engines!(upserts_land_under_a_rule: postgres);
fn upserts_land_under_a_rule(db: &Database) {
    db.execute(
        "CREATE TABLE landed (id INT PRIMARY KEY, region INT, note TEXT); CREATE TABLE audit (id INT);
         CREATE RULE log_insert AS ON INSERT TO landed DO ALSO INSERT INTO audit VALUES (NEW.id)",
    );
    assert_upserts_land(db);
}

on_engines!(upserts_move_rows_between_partitions: postgres, mariadb, mysql);
fn upserts_move_rows_between_partitions(db: &Database) {
    create_partitioned_table(db);
    assert_upserts_land(db);
}

on_engines!(two_endpoints_insert_each_key_once: postgres, mariadb, mysql);
fn two_endpoints_insert_each_key_once(db: &Database) {
    create_partitioned_table(db);
    let endpoint = table_in(db) + UPSERT;
    let second_endpoint = format!(
        "[webhook.second]\nfrom = 'shop'\nendpoint = 'second'\ntemplate = '{{\"id\": {{{{ new.id }}}}, \"region\": 2}}'\n\
         [endpoint.second]\n{endpoint}"
    );
    let door = Door::open(Project::new(&(door::config("", &endpoint) + &second_endpoint)));
    for batch in 0..5 {
        let records: Vec<_> = (0..50).map(|index| serde_json::json!({"id": batch * 50 + index, "region": 1})).collect();
        door.land(&[&serde_json::to_string(&records).unwrap()]);
    }
    assert_eq!(db.rows("SELECT count(*), count(DISTINCT id) FROM landed"), [["250", "250"]]);
    assert_eq!(door.count("Success"), 500);
}

on_engines!(only_calls_about_a_duplicate_key_fail);
fn only_calls_about_a_duplicate_key_fail(db: &Database) {
    db.execute(
        "CREATE TABLE landed (id DECIMAL(5, 2), note TEXT);
         INSERT INTO landed VALUES (1, 'first'), (1, 'second'), (2, 'old')",
    );
    let door = Door::to_table(db, DELETE_WHEN, UPSERT);
    door.land(&[
        r#"[{"id": 1, "note": "new"}, {"id": 2, "note": "updated"}, {"id": 3.5, "note": "x"}, {"id": 3.50, "note": "y"}]"#,
        r#"{"id": 1, "gone": true}"#,
    ]);
    assert_eq!(db.rows("SELECT note FROM landed ORDER BY note").concat(), ["first", "second", "updated", "y"]);
    let errors = door.project.store_sql("SELECT error_message FROM webhook_call WHERE status = 'Fail-Final'");
    assert_eq!(errors.len(), 2);
    for error in errors {
        let expected = format!("2 rows with id = {}; delete all but one", db.pick("1", "'1'", "1"));
        assert!(error[0].as_str().unwrap().contains(&expected), "{error:?}");
    }

    db.execute("DELETE FROM landed WHERE note = 'second'");
    door.land(&[r#"{"id": 1, "note": "new"}"#]);
    assert_eq!(db.rows("SELECT note FROM landed WHERE id = 1"), [["new"]]);
}
