//! The headers of an inbound request are stored once, for as long as one of its calls is.

use serde_json::{Value, json};

use crate::support::door::{BEARER, Door};
use crate::support::store;

fn list_landed_headers(door: &Door) -> Vec<Vec<Value>> {
    let sql = "SELECT _headers ->> 'x-batch', count(*) FROM landed GROUP BY 1 ORDER BY 1";
    store::rows(&format!("sqlite:{}", door.project.path("out.db").display()), sql)
}

#[test]
fn the_store_grows_with_the_records_and_not_with_the_headers() {
    let door = Door::new("");
    door.project.ok(&["pause", "out"]);
    let records = Value::from_iter((0..10_000).map(|id| json!({ "id": id })));
    door.post(&[BEARER, ("x-padding", &"x".repeat(7_000))], records.to_string()).expect(200);
    assert!(door.project.store_bytes() < 20_000_000, "{}", door.project.store_bytes());
    assert_eq!(door.project.store_number("SELECT count(*) FROM inbound_headers"), 1);
}

#[test]
fn each_call_lands_with_its_own_headers_until_the_cleanup_deletes_the_last() {
    let door = Door::new("");
    for batch in ["a", "b", "a"] {
        door.post(&[BEARER, ("x-batch", batch)], "[{}, {}]").expect(200);
    }
    door.settle();
    door.project.ok(&["pause", "out"]);
    door.project.ok(&["replay", "3"]);
    door.project.edit_config("[listen]", "[store]\nkeep_success = '1ms'\n[listen]");
    door.project.ok(&["cleanup"]).mentions(&["Deleted 6"]);
    assert_eq!(door.project.store_number("SELECT count(*) FROM inbound_headers"), 1);

    door.project.ok(&["resume", "out"]);
    door.settle();
    assert_eq!(list_landed_headers(&door), [[json!("a"), json!(4)], [json!("b"), json!(3)]]);
}
