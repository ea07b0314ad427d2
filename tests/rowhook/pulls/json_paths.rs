//! Escapes in each setting that takes a JSONPath.

use super::*;

#[test]
fn every_path_decodes_its_escapes() {
    let mut feed = Feed::new(
        r#"id = '$["n\u00b0"]'
           ignore = ['$["a\tb"][*]["\ud83d\ude00"]']
           first_run = 'send'
           body = '{}'
           since = { field = '$["\u00e0"]', param = '$["d\u00e8s"]' }
           paging = { by = 'cursor', param = '$.page["apr\u00e8s"]', next = '''$['it\'s']''' }"#,
    );
    feed.project.edit_config("'$.orders'", r#"'$["caf\u00e9"]'"#);
    feed.serve(|request, _| {
        let id = request.json()["page"]["après"].as_u64().unwrap_or(1);
        let record = json!({ "n°": id, "à": id, "a\tb": [{ "😀": request.index }] });
        reply(json!({ "café": [record], "it's": (id == 1).then_some(2) }))
    });
    feed.expect_creates([1, 2]);
    feed.project.edit_config("first_run", "deletes = false\nfirst_run");
    feed.expect(&[]);
    assert_eq!(feed.api.requests().pop().unwrap().json()["dès"], 2);
}

#[test]
fn an_invalid_path_fails_check() {
    let settings = [
        ("id", r#"id = '$["\x41"]'"#),
        ("dedupe", r#"dedupe = '$["\ud83d"]'"#),
        ("ignore", "id = 'id'\nignore = '$[\"\\q\"]'"),
        ("ignore", "id = 'id'\nignore = 'lines[0].url'"),
        ("since.field", r"since = { field = '$.caf\u00e9', param = 'a' }"),
        ("since.param", "body = '{}'\nsince = { field = 'a', param = '$[\"\\u12\"]' }"),
        ("paging.next", "paging = { by = 'cursor', next = '$.a[01]' }"),
        ("paging.more", r#"paging = { more = '$["\a"]' }"#),
        ("paging.next_header", "paging = { by = 'cursor', next_header = 'a b' }"),
    ];
    for (key, setting) in settings {
        Feed::new(setting).project.run(&["check"]).expect_code(2).mentions(&[&format!("pull.orders.{key}")]);
    }
}
