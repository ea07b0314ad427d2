//! APIs that leave out a field that has no value.

use super::*;

#[test]
fn changes_has_null_for_a_field_that_one_side_omits() {
    let mut feed = Feed::new("id = 'id'");
    feed.project.edit_config("endpoint = 'sink'", "endpoint = 'sink'\npayload = 'changes'");
    feed.set([json!({ "id": 1, "memo": "rush", "total": 10 })]);
    feed.expect(&[]);
    feed.set([json!({ "id": 1, "total": 10, "carrier": "DHL" })]);
    feed.expect(&["edit 1"]);
    feed.project.send();
    let (new, old) = (json!({ "memo": null, "carrier": "DHL" }), json!({ "memo": "rush", "carrier": null }));
    assert_eq!(feed.sink.bodies()[0]["data"], json!({ "id": 1, "new": new, "old": old }));
}

#[test]
fn ignoring_a_field_that_has_changed_since_the_last_run_makes_no_edit() {
    let mut feed = Feed::new("id = 'id'");
    feed.serve(|request, _| page(&[json!({ "id": 1, "fetched_at": request.index })]));
    feed.expect(&[]);
    feed.project.edit_config("id = 'id'", "id = 'id'\nignore = 'fetched_at'");
    feed.expect(&[]);
}
