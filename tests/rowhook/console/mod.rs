//! The console listener: who gets in, its pages, the API and the metrics.

mod access;
mod api;
mod listener;
mod login_limits;
mod metrics;
mod openapi;
mod pages;
mod producers;
mod search;

use crate::support::console::{Console, LISTEN};
use crate::support::shop::Shop;
use crate::support::{Process, Project, Reply, wait_for};

/// A shop whose calls 1, 2, 3 and 4 are Success, Fail-Final, Fail-Retry and Pending, and whose daemon polls only at
/// its start and when it is told to. The receiver now accepts all.
fn troubled_shop() -> Shop {
    let webhook = "payload = 'row'\nfolder = 'Sales'\ndocumentation = 'Keeps the CRM up to date.'";
    let shop = Shop::with(webhook, &format!("system = 'Sample CRM'{LISTEN}"));
    shop.edit_config("100ms", "1h");
    shop.crm.reply(|request| match request.orders()[0] {
        2 => Reply::status(422).body("no such customer"),
        3 => Reply::status(503),
        _ => Reply::ok().body("thanks"),
    });
    shop.create(1..=4);
    shop.send();
    shop.crm.answer(200);
    assert_eq!(shop.statuses(), ["Success", "Fail-Final", "Fail-Retry", "Pending"]);
    shop
}

#[track_caller]
fn serve(project: &Project) -> (Process, Console) {
    let daemon = project.daemon();
    daemon.wait_for_log("is running");
    let console = wait_for("the console", || Console::announced_in(&daemon.logs()));
    (daemon, console)
}
