//! A call is a Success only if its row is as expected, and an error about one row blocks no other.

use super::UPSERT;
use crate::support::door::{self, Door};
use crate::support::{Database, Project, wait_until};

const DELETE_WHEN: &str = "delete_when = 'new.gone'";
const RECORDS: &str = r#"[{"id": 1, "v": "a"}, {"id": 2, "v": "bad"}, {"id": 3, "v": "c"}]"#;

/// Recreates `landed` on PostgreSQL, with a trigger that runs `statement` for a row whose `v` is `bad`.
fn create_table_with_trigger(db: &Database, statement: &str) {
    db.execute(&format!(
        "DROP TABLE IF EXISTS landed CASCADE; CREATE TABLE landed (id INT PRIMARY KEY, v TEXT);
         CREATE OR REPLACE FUNCTION check_row() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN IF NEW.v = 'bad' THEN {statement}; END IF; RETURN NEW; END $$;
         CREATE TRIGGER check_row BEFORE INSERT ON landed FOR EACH ROW EXECUTE FUNCTION check_row()"
    ));
}

fn list_ids(db: &Database) -> Vec<String> {
    db.rows("SELECT id FROM landed ORDER BY id").concat()
}

on_engines!(a_trigger_fails_only_the_row_that_it_refuses: postgres);
fn a_trigger_fails_only_the_row_that_it_refuses(db: &Database) {
    for statement in ["RAISE SQLSTATE '55000'", "RAISE insufficient_privilege", "PERFORM NEW.missing", "RETURN NULL"] {
        create_table_with_trigger(db, statement);
        let door = Door::to_table(db, "", UPSERT);
        door.land(&[RECORDS]);
        assert_eq!(list_ids(db), ["1", "3"], "{statement}");
        assert_eq!(door.count("Fail-Final"), 1, "{statement}");
    }
}

on_engines!(a_trigger_without_a_privilege_holds_the_calls: postgres);
fn a_trigger_without_a_privilege_holds_the_calls(db: &Database) {
    create_table_with_trigger(db, "INSERT INTO audit VALUES (NEW.id)");
    db.execute(&format!(
        "CREATE TABLE audit (id INT); GRANT CREATE ON SCHEMA public TO {0}; ALTER TABLE landed OWNER TO {0}",
        db.name
    ));
    let endpoint = format!("url = '{}'\ntable = 'landed'\nbackoff = ['20ms']", db.url());
    let door = Door::open(Project::new(&door::config("", &endpoint)));
    door.send(RECORDS).expect(200);
    wait_until("a retry", || door.count("Fail-Retry") > 0);
    db.execute(&format!("GRANT INSERT ON audit TO {}", db.name));
    wait_until("the calls", || door.count("Success") == 3);
}

on_engines!(a_row_that_a_trigger_routes_to_a_child_table_lands: postgres);
fn a_row_that_a_trigger_routes_to_a_child_table_lands(db: &Database) {
    create_table_with_trigger(db, "INSERT INTO child VALUES (NEW.*); RETURN NULL");
    db.execute("CREATE TABLE child () INHERITS (landed)");
    let door = Door::to_table(db, "", UPSERT);
    door.land(&[RECORDS, RECORDS.replace("\"c\"", "\"d\"").as_str()]);
    assert_eq!(list_ids(db), ["1", "2", "3"]);
    assert_eq!(door.count("Success"), 6);
}

on_engines!(a_field_name_outside_the_encoding_fails_only_its_call: postgres);
fn a_field_name_outside_the_encoding_fails_only_its_call(db: &Database) {
    db.execute("UPDATE pg_database SET encoding = pg_char_to_encoding('LATIN1') WHERE datname = current_database()");
    let door = Door::to_table(db, "", UPSERT);
    door.land(&[r#"[{"id": 1}, {"id": 2, "名": "a"}, {"id": 3}]"#]);
    assert_eq!(list_ids(db), ["1", "3"]);
    assert_eq!(door.count("Fail-Final"), 1);
}

#[test]
fn a_conflict_clause_drops_and_replaces_no_row() {
    for resolution in ["REPLACE", "IGNORE"] {
        for endpoint in [UPSERT, ""] {
            let db = Database::sqlite();
            db.execute(&format!("CREATE TABLE landed (id INT, v TEXT UNIQUE ON CONFLICT {resolution})"));
            let door = Door::to_table(&db, "", endpoint);
            door.land(&[r#"[{"id": 1, "v": "a"}, {"id": 2, "v": "a"}, {"id": 3, "v": "c"}]"#]);
            assert_eq!(list_ids(&db), ["1", "3"], "{resolution}");
            assert_eq!(door.count("Fail-Final"), 1, "{resolution}");
        }
    }
}

on_engines!(a_suppressed_update_or_delete_fails: sqlite, postgres);
fn a_suppressed_update_or_delete_fails(db: &Database) {
    db.execute("CREATE TABLE landed (id INT PRIMARY KEY, v TEXT)");
    db.execute(db.pick(
        "CREATE TRIGGER skip_update BEFORE UPDATE ON landed WHEN OLD.id = 2 BEGIN SELECT RAISE(IGNORE); END;
         CREATE TRIGGER skip_delete BEFORE DELETE ON landed WHEN OLD.id = 2 BEGIN SELECT RAISE(IGNORE); END",
        "CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
         CREATE TRIGGER skip_row BEFORE UPDATE OR DELETE ON landed FOR EACH ROW WHEN (OLD.id = 2)
         EXECUTE FUNCTION skip_row()",
        "",
    ));
    let door = Door::to_table(db, DELETE_WHEN, UPSERT);
    door.land(&[
        RECORDS,
        r#"[{"id": 1, "v": "new"}, {"id": 2, "v": "new"}]"#,
        r#"[{"id": 2, "gone": true}, {"id": 3, "gone": true}, {"id": 4, "gone": true}]"#,
    ]);
    assert_eq!(db.rows("SELECT id, v FROM landed ORDER BY id"), [["1", "new"], ["2", "bad"]]);
    assert_eq!(door.count("Fail-Final"), 2);
}

on_engines!(a_batch_has_the_effect_of_its_calls_in_turn: postgres);
fn a_batch_has_the_effect_of_its_calls_in_turn(db: &Database) {
    for constraint in ["PRIMARY KEY", "PRIMARY KEY DEFERRABLE"] {
        db.execute(&format!(
            "DROP TABLE IF EXISTS landed;
             CREATE TABLE landed (id INT {constraint}, n INT GENERATED ALWAYS AS IDENTITY, v TEXT, note TEXT);
             INSERT INTO landed (id, v, note) VALUES (9, 'old', 'about the deleted record')"
        ));
        Door::to_table(db, DELETE_WHEN, UPSERT).land(&[r#"[{"id": 1, "n": 500, "v": "a"}, {"id": 1, "v": "b"},
            {"id": 9, "gone": true}, {"id": 9, "n": 7, "v": "new"}, {"id": 2}, {"id": 2, "gone": true}]"#]);
        let expected = [["1", "500", "b", "NULL"], ["9", "7", "new", "NULL"]];
        assert_eq!(db.rows("SELECT id, n, v, note FROM landed ORDER BY id"), expected);
    }
}

on_engines!(postgres_types_truncate_no_value: postgres);
fn postgres_types_truncate_no_value(db: &Database) {
    db.execute(r#"CREATE TABLE landed (id INT, a NUMERIC(5, 1)[], n NAME, c "char", i INTERVAL DAY)"#);
    let (door, long_name) = (Door::to_table(db, "", UPSERT), "x".repeat(70));
    door.land(&[&format!(
        r#"[{{"id": 1, "a": [1.2, null], "n": "x", "c": "y", "i": "2 days"}},
            {{"id": 2, "a": [1.26], "n": "{long_name}", "c": "abc"}}, {{"id": 3, "i": "1 day 3 hours"}}]"#
    )]);
    let rows = db.rows("SELECT concat_ws('|', a, n, c, i), concat_ws('|', a_v2, n_v2, c_v2) FROM landed ORDER BY id");
    assert_eq!(rows, [["{1.2,NULL}|x|y|2 days", ""], ["", &format!("[1.26]|{long_name}|abc")]]);
    assert_eq!(door.count("Fail-Final"), 1);
}

on_engines!(a_number_is_not_the_index_of_an_enum_member: mariadb, mysql);
fn a_number_is_not_the_index_of_an_enum_member(db: &Database) {
    db.execute("CREATE TABLE landed (id INT, v ENUM('a', 'b', '1'))");
    Door::to_table(db, "", UPSERT).land(&[r#"[{"id": 1, "v": 1}, {"id": 2, "v": 2}]"#]);
    assert_eq!(db.rows("SELECT v, v_v2 FROM landed ORDER BY id"), [["1", "NULL"], ["NULL", "2"]]);
}
