//! No column and no row keeps later calls waiting.

use super::{UPSERT, create_copy_project, sync_tables};
use crate::support::door::{self, Door};
use crate::support::{Database, Engine, Project, wait_until};

on_engines!(identity_and_generated_columns_are_copied);
fn identity_and_generated_columns_are_copied(db: &Database) {
    let counter = db.pick("INTEGER PRIMARY KEY", "INT GENERATED ALWAYS AS IDENTITY", "INT AUTO_INCREMENT PRIMARY KEY");
    let second_kind = db.pick("VIRTUAL", "STORED", "VIRTUAL");
    for key in ["id", "code"] {
        for table in ["src", "copy"] {
            db.execute(&format!(
                "DROP TABLE IF EXISTS {table};
                 CREATE TABLE {table} (id {counter}, code VARCHAR(9) NOT NULL UNIQUE, qty INT,
                     doubled INT GENERATED ALWAYS AS (qty * 2) STORED, halved FLOAT GENERATED ALWAYS AS (qty / 2.0) {second_kind})"
            ));
        }
        let project = create_copy_project(db, key);
        let insert = format!("INSERT INTO src (id, code, qty) {} VALUES", db.pick("", "OVERRIDING SYSTEM VALUE", ""));
        let keep_zero = db.pick("", "", "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';");
        for change in [
            format!("{keep_zero} {insert} (0, 'a', 1), (7, 'b', 2), (8, 'c', 3)"),
            "UPDATE src SET qty = qty + 10".to_owned(),
            format!("DELETE FROM src WHERE code <> 'a'; {insert} (9, 'd', 4), (10, 'b', 5)"),
        ] {
            db.execute(&change);
            sync_tables(&project);
            let read_rows = |table| db.rows(&format!("SELECT id, code, qty, doubled, halved FROM {table} ORDER BY id"));
            assert_eq!(read_rows("copy"), read_rows("src"), "{change}");
        }
    }
    if db.is_postgres() {
        assert_eq!(
            db.value("SELECT attidentity FROM pg_attribute WHERE attrelid = 'copy'::regclass AND attname = 'id'"),
            "a"
        );
    }
}

on_engines!(a_record_without_a_value_for_a_counter_keeps_the_one_it_has);
fn a_record_without_a_value_for_a_counter_keeps_the_one_it_has(db: &Database) {
    let counter = db.pick("INTEGER PRIMARY KEY", "INT GENERATED ALWAYS AS IDENTITY", "INT AUTO_INCREMENT PRIMARY KEY");
    db.execute(&format!("CREATE TABLE landed (number {counter}, id INT, note TEXT)"));
    Door::to_table(db, "", UPSERT).land(&[
        r#"[{"id": 1, "number": null}, {"id": 2, "number": 50}]"#,
        r#"[{"id": 1, "note": "a"}, {"id": 2, "number": null, "note": "b"}]"#,
    ]);
    assert_eq!(db.rows("SELECT number, note FROM landed ORDER BY id"), [["1", "a"], ["50", "b"]]);
}

on_engines!(fields_with_reserved_names_land_in_new_and_existing_tables);
fn fields_with_reserved_names_land_in_new_and_existing_tables(db: &Database) {
    let names = "rowid OID _rowid_ _rowid xmin ctid tableoid DB_ROW_ID DB_TRX_ID FTS_DOC_ID row_start _seq _Raw _event_id _rowhook";
    let members: Vec<_> = names.split(' ').map(|name| format!(r#""{name}": "value of {name}""#)).collect();
    let versioning = if db.engine == Engine::MariaDb { "WITH SYSTEM VERSIONING" } else { "" };
    for create in ["SELECT 1".to_owned(), format!("CREATE TABLE landed (id INT, _action INT) {versioning}")] {
        db.execute(&format!("DROP TABLE IF EXISTS landed; {create}"));
        Door::to_table(db, "", UPSERT).land(&[&format!(r#"{{"id": 1, {}}}"#, members.join(", "))]);
        let owners = db.rows("SELECT field, column_name FROM _rowhook_columns WHERE field <> 'id'");
        assert_eq!(owners.len(), members.len());
        for owner in owners {
            assert_eq!(
                db.value(&format!("SELECT {} FROM landed", db.quote(&owner[1]))),
                format!("value of {}", owner[0])
            );
        }
    }
}

on_engines!(any_error_about_one_row_fails_only_its_call);
fn any_error_about_one_row_fails_only_its_call(db: &Database) {
    db.execute(db.pick(
        "CREATE TABLE landed (id INT, a TEXT, b INT); CREATE INDEX by_a ON landed (json_extract(a, '$.x'));
         CREATE INDEX by_b ON landed (abs(b))",
        "CREATE TABLE landed (id INT, a tsquery, b BIGINT);
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE 'U0001'; END $$;
         CREATE TRIGGER refuse BEFORE INSERT ON landed FOR EACH ROW WHEN (NEW.id = 3) EXECUTE FUNCTION refuse()",
        "CREATE TABLE landed (id INT, a TEXT, b BIGINT) PARTITION BY LIST (id) (PARTITION known VALUES IN (1, 3, 4));
         CREATE TRIGGER refuse BEFORE INSERT ON landed FOR EACH ROW IF NEW.id = 3 THEN SIGNAL SQLSTATE 'U0001'; END IF",
    ));
    let door = Door::to_table(db, "", UPSERT);
    door.land(&[r#"[{"id": 1}, {"id": 2, "a": "& {"}, {"id": 3, "b": -9223372036854775808}, {"id": 4}]"#]);
    assert_eq!(db.rows("SELECT id FROM landed ORDER BY id").concat(), ["1", "4"]);
    assert_eq!(door.count("Fail-Final"), 2);
}

on_engines!(a_policy_fails_its_row_and_a_missing_privilege_holds_the_calls: postgres);
fn a_policy_fails_its_row_and_a_missing_privilege_holds_the_calls(db: &Database) {
    db.execute(&format!(
        "CREATE TABLE landed (id INT) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF landed DEFAULT;
         ALTER TABLE landed ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         CREATE POLICY positive ON landed USING (id > 0);
         GRANT CREATE ON SCHEMA public TO {0}; ALTER TABLE landed OWNER TO {0}; ALTER TABLE part OWNER TO {0}",
        db.name
    ));
    let endpoint = format!("url = '{}'\ntable = 'landed'\nbackoff = ['20ms']", db.url());
    let door = Door::open(Project::new(&door::config("", &endpoint)));
    door.land(&[r#"[{"id": -1}, {"id": 2}]"#]);
    db.execute(&format!("REVOKE INSERT ON landed FROM {}", db.name));
    door.send(r#"{"id": 3}"#).expect(200);
    wait_until("a retry", || door.count("Fail-Retry") == 1);
    db.execute(&format!("GRANT INSERT ON landed TO {}", db.name));
    wait_until("the call", || door.count("Success") == 2);
    assert_eq!(db.rows("SELECT id FROM landed ORDER BY id").concat(), ["2", "3"]);
}

#[test]
fn a_field_past_the_limit_of_the_database_stays_in_raw() {
    let Some(db) = Database::create(Engine::Postgres) else { return };
    // Dropped columns count towards PostgreSQL's 1,600.
    let list_clauses =
        |clause: &str| (0..1_594).map(|n| clause.replace('#', &n.to_string())).collect::<Vec<_>>().join(", ");
    db.execute(&format!("CREATE TABLE landed (id INT, {})", list_clauses("c# INT")));
    db.execute(&format!("ALTER TABLE landed {}", list_clauses("DROP c#")));
    let body = r#"{"id": 1, "more": 2}"#;
    Door::to_table(&db, "", "").land(&[body]);
    assert_eq!(db.rows("SELECT id, _raw FROM landed"), [["1", body]]);
}

on_engines!(added_columns_hold_any_character: mariadb, mysql);
fn added_columns_hold_any_character(db: &Database) {
    db.execute("CREATE TABLE landed (id TEXT) CHARACTER SET latin1");
    Door::to_table(db, "", UPSERT).land(&[r#"{"id": "a", "note": "🚚"}"#]);
    assert_eq!(db.rows("SELECT id, note FROM landed"), [["a", "🚚"]]);
}
