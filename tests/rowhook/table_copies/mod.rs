//! Table targets that exist already: exact copies, keys, odd columns, and the order of upserts.

mod column_types;
mod columns;
mod copies;
mod keys;
mod order;
mod refused_writes;
mod table_changes;
mod unique_indexes;

use crate::support::{Database, Project};

const UPSERT: &str = "mode = 'upsert'\nkey = 'id'\n";

/// A source `erp` on `db`, whose timestamps without a zone are in Berlin time.
fn configure_source(db: &Database) -> String {
    format!("[source.erp]\nurl = '{}'\ntimezone = 'Europe/Berlin'\n", db.url())
}

/// A webhook from `producer` to `table` in `db`. The webhook and its endpoint are named after the table.
fn configure_target(db: &Database, producer: &str, table: &str, endpoint_keys: &str) -> String {
    format!(
        "[webhook.{table}]\nfrom = '{producer}'\nendpoint = '{table}'\n\
         [endpoint.{table}]\nurl = '{}'\ntable = '{table}'\n{endpoint_keys}\n",
        db.admin_url()
    )
}

/// A query run that is named after `table`.
fn configure_query_run(table: &str, columns: &str) -> String {
    format!("[query_run.{table}]\nsource = 'erp'\ntable = '{table}'\ncolumns = {columns}\n")
}

/// A project past its baseline that upserts the table `src` into the table `copy`.
fn create_copy_project(db: &Database, key: &str) -> Project {
    let target = configure_target(db, "src", "copy", &format!("mode = 'upsert'\nkey = '{key}'"));
    let query_run = configure_query_run("src", "'*'") + &format!("id = '{key}'\n");
    let project = Project::new(&[configure_source(db), query_run, target].concat());
    project.poll();
    project
}

/// Polls and sends, and expects every call to succeed.
#[track_caller]
fn sync_tables(project: &Project) {
    project.poll();
    let output = project.run(&["send"]);
    let failed = project.store_sql("SELECT endpoint, error_message FROM webhook_call WHERE status <> 'Success'");
    assert!(failed.is_empty(), "{failed:?}");
    output.success();
}
