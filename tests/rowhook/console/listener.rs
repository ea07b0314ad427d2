//! `[listen]`, at the start and through reloads.

use std::net::{TcpListener, TcpStream};

use reqwest::Method;

use super::{serve, troubled_shop};
use crate::support::console::{Answer, Console, LISTEN, TOKEN};
use crate::support::shop::Shop;
use crate::support::{Project, wait_for, wait_until};

fn is_listening(console: &Console) -> bool {
    TcpStream::connect(console.url.trim_start_matches("http://")).is_ok()
}

#[test]
fn a_bad_listen_table_is_refused() {
    let tables = [
        ("console = '127.0.0.1:8470'", "listen.token"),
        ("console = '127.0.0.1:8470'\ntoken = ' '", "listen.token"),
        ("console = '127.0.0.1:8470'\ntoken = { env = 'UNSET' }", "UNSET"),
        ("console = '8470'\ntoken = 't'", "listen.console"),
        ("console = '127.0.0.1:8470'\ninbound = 'localhost:8470'\ntoken = 't'", "listen.inbound"),
    ];
    for (table, key) in tables {
        Project::new(&format!("[listen]\n{table}")).run(&["check"]).expect_code(2).mentions(&[key]);
    }
}

#[test]
fn a_port_that_is_taken_stops_the_start_and_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let project = Project::new(&LISTEN.replace("127.0.0.1:0", &address));
    project.run(&["run"]).expect_code(1).mentions(&[&address, "listen.console"]);
}

#[test]
fn reloads_open_and_close_the_console() {
    let shop = Shop::new("");
    let mut daemon = shop.daemon();
    daemon.wait_for_log("is running");
    assert!(!daemon.logs().contains("listens"));

    shop.edit_config("[source.erp]", &format!("{LISTEN}[source.erp]"));
    daemon.signal(libc::SIGHUP);
    let console = wait_for("the console", || Console::announced_in(&daemon.logs()));
    console.get("/api/status").expect(200);

    shop.edit_config(LISTEN, "");
    daemon.signal(libc::SIGHUP);
    wait_until("the console to close", || !is_listening(&console));
    daemon.stop();
}

#[test]
fn a_login_outlasts_a_reload_but_not_a_new_token() {
    let shop = troubled_shop();
    let (mut daemon, console) = serve(&shop);
    let cookie = console.log_in();
    shop.edit_config("Keeps the CRM", "Keeps the books");
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_log("reloaded");
    console.browse(&cookie, "/definitions").expect(200).mentions(&["Keeps the books"]);

    shop.edit_config(TOKEN, "another-token-77c0");
    daemon.signal(libc::SIGHUP);
    wait_until("the old token to end", || console.get("/api/status").status == 401);
    console.browse(&cookie, "/").expect(401);
    Answer::to(console.request(Method::GET, "/api/status").bearer_auth("another-token-77c0")).expect(200);
}

#[test]
fn a_reload_to_a_port_that_is_taken_changes_nothing() {
    let shop = troubled_shop();
    let (mut daemon, console) = serve(&shop);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    shop.edit_config("'127.0.0.1:0'", &format!("'{}'", taken.local_addr().unwrap()));
    shop.edit_config("Keeps the CRM", "Keeps the books");
    daemon.signal(libc::SIGHUP);
    daemon.wait_for_log("the old config stays");
    console.get("/definitions").expect(200).mentions(&["Keeps the CRM"]);
}

#[test]
fn the_demo_stays_up_with_its_console_until_it_is_stopped() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let project = Project::new("");
    let demo = project.spawn(&["demo", "--console", &address.to_string()]);
    let token =
        wait_for("the token", || Some(demo.output().split_once("its token is ")?.1.split_once('\n')?.0.to_owned()));
    let console = Console::at(&format!("http://{address}"));
    wait_until("a call to try again", || {
        let request = console.request(Method::GET, "/api/calls?status=fail-final").bearer_auth(&token);
        Answer::to(request).json()["calls"][0].is_object()
    });
    demo.stop();
}
