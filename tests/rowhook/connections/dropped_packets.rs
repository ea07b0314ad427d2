//! When a connection goes silent during a scan, the server releases its locks, and rowhook reconnects.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch::Sender;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use crate::support::watch::Watch;
use crate::support::{Database, block_on, runtime, wait_until};

/// A proxy that stops forwarding on the first connection whose server sends `marker`, and closes neither end.
struct StallingProxy {
    url: Url,
    has_stalled: Arc<Sender<bool>>,
    _stop: DropGuard,
}

impl StallingProxy {
    fn start(db: &Database, marker: &'static str) -> Self {
        let mut url: Url = format!("{}?sslmode={}", db.url(), db.pick("", "disable", "disabled")).parse().unwrap();
        let (server_port, listener) = (url.port().unwrap(), block_on(TcpListener::bind("127.0.0.1:0")).unwrap());
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let (has_stalled, stop) = (Arc::new(Sender::new(false)), CancellationToken::new());
        let (flag, token) = (has_stalled.clone(), stop.clone());
        runtime().spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(token.clone().run_until_cancelled_owned(forward(
                    client,
                    server_port,
                    marker,
                    flag.clone(),
                )));
            }
        }));
        Self { url, has_stalled, _stop: stop.drop_guard() }
    }

    fn create_watch(&self, db: &Database, producer: &str) -> Watch {
        let watch = Watch::new(db, &format!("{producer}\nevery = '1s'"), "");
        watch.edit_config(db.url(), self.url.as_str());
        watch.set("source.erp", "timeout = '3s'");
        watch
    }

    fn wait_until_stalled(&self) {
        wait_until("the marker", || *self.has_stalled.borrow());
    }
}

async fn forward(
    mut client: TcpStream,
    port: u16,
    marker: &str,
    has_stalled: Arc<Sender<bool>>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let (mut request, mut response) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut request) => match length? {
                0 => return Ok(()),
                length => server.write_all(&request[..length]).await?,
            },
            length = server.read(&mut response) => match &response[..length?] {
                [] => return Ok(()),
                bytes if !*has_stalled.borrow()
                    && String::from_utf8_lossy(bytes).contains(marker)
                    && !has_stalled.send_replace(true) => std::future::pending().await,
                bytes => client.write_all(bytes).await?,
            },
        }
    }
}

/// Fails unless the lock of the stalled transaction is released.
#[track_caller]
fn alter_table(db: &Database, table: &str) {
    let timeout = db.pick("", "SET lock_timeout = '30s'", "SET lock_wait_timeout = 30");
    db.session().execute(&format!("{timeout}; ALTER TABLE {table} ADD COLUMN added int"));
}

fn create_notes(db: &Database) {
    db.execute("CREATE TABLE notes (id int PRIMARY KEY, body text); INSERT INTO notes VALUES (1, 'marker')");
}

fn assert_scan_recovers(db: &Database, query_run: &str) {
    create_notes(db);
    let proxy = StallingProxy::start(db, "marker");
    let watch = proxy.create_watch(db, query_run);
    let daemon = watch.daemon();
    proxy.wait_until_stalled();
    alter_table(db, "notes");
    daemon.wait_for_log("took its baseline");
    db.execute("INSERT INTO notes (id) VALUES (0)");
    watch.await_events(&["create 0"]);
}

on_engines!(an_idle_transaction_is_ended: postgres, pgbouncer, mariadb, mysql);
fn an_idle_transaction_is_ended(db: &Database) {
    assert_scan_recovers(db, "table = 'notes'");
}

on_engines!(a_blocked_write_is_ended: postgres, pgbouncer, mariadb, mysql);
fn a_blocked_write_is_ended(db: &Database) {
    // Each row of 6 MB exceeds a socket buffer, and PostgreSQL cancels a statement only between rows.
    let sql =
        format!("SELECT id * n AS id, repeat(body, 1000000) AS body FROM notes, {} WHERE id = 1", db.series(1, 3));
    let sql = format!("{sql} UNION ALL SELECT id, body FROM notes WHERE id = 0");
    assert_scan_recovers(db, &format!("id = 'id'\nquery = '{sql}'"));
}

fn install_triggers(db: &Database, proxy: &StallingProxy) -> Watch {
    create_notes(db);
    let watch = proxy.create_watch(db, "table = 'notes'\ncolumns = ['body']");
    watch.edit_config("[query_run.orders]", "[user_event.orders]");
    db.execute(&watch.ok(&["triggers", "orders"]).stdout);
    watch
}

on_engines!(a_silent_listener_is_replaced: postgres);
fn a_silent_listener_is_replaced(db: &Database) {
    let proxy = StallingProxy::start(db, "payload");
    let watch = install_triggers(db, &proxy);
    watch.edit_config("every = '1s'", "every = '1h'");
    watch.poll();
    db.execute("INSERT INTO notes VALUES (2, '')");
    let _daemon = watch.daemon();
    watch.await_events(&["create 2"]);
    wait_until("a listener", || {
        db.execute("NOTIFY rowhook_outbox, 'payload'");
        *proxy.has_stalled.borrow()
    });
    // The pause lets a round that is under way end first.
    db.execute("SELECT pg_sleep(1); INSERT INTO notes VALUES (3, '')");
    watch.await_events(&["create 3"]);
}

on_engines!(a_read_of_the_outbox_is_ended: postgres, pgbouncer, mariadb, mysql);
fn a_read_of_the_outbox_is_ended(db: &Database) {
    let proxy = StallingProxy::start(db, "marker");
    let watch = install_triggers(db, &proxy);
    db.execute("INSERT INTO notes VALUES (2, 'marker')");
    let _daemon = watch.daemon();
    proxy.wait_until_stalled();
    alter_table(db, "rowhook_outbox");
    watch.await_events(&["create 2"]);
}

on_engines!(a_failed_transaction_is_ended: postgres, pgbouncer);
fn a_failed_transaction_is_ended(db: &Database) {
    create_notes(db);
    let proxy = StallingProxy::start(db, "division by zero");
    let watch = proxy.create_watch(db, "table = 'notes'\nwhere = '1 / (id - 1) = 0'");
    let _poll = watch.spawn(&["poll"]);
    proxy.wait_until_stalled();
    let sql = format!("SELECT count(*) FROM pg_stat_activity WHERE usename = '{}' AND state <> 'idle'", db.name);
    wait_until("the end of the transaction", || db.value(&sql) == "0");
}
