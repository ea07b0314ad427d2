//! A rotating refresh token is presented once, whoever uses it, and is never stored in clear text.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::support::shop::Shop;
use crate::support::{Project, Receiver, Reply, store, wait_until};

/// Rotates the refresh token with each use, and rejects any but the newest.
struct Provider {
    server: Receiver,
    state: Arc<Mutex<ProviderState>>,
}

#[derive(Default)]
struct ProviderState {
    presented_tokens: Vec<String>,
    expires_in: u64,
    delay: Duration,
    gate: Option<CancellationToken>,
}

impl Provider {
    fn start(expires_in: u64) -> Self {
        let (server, state) =
            (Receiver::start(), Arc::new(Mutex::new(ProviderState { expires_in, ..Default::default() })));
        let shared = state.clone();
        server.reply(move |request| {
            let mut state = shared.lock().unwrap();
            let mut form: HashMap<String, String> = serde_urlencoded::from_str(&request.body).unwrap();
            let token = form.remove("refresh_token").unwrap();
            let is_reused = state.presented_tokens.contains(&token);
            state.presented_tokens.push(token);
            if is_reused {
                return Reply::status(400).body(r#"{"error": "invalid_grant"}"#);
            }
            let (access, refresh) = (format!("access-{}", request.index), format!("rotated-{}", request.index));
            let body = json!({ "access_token": access, "refresh_token": refresh, "expires_in": state.expires_in });
            let reply = Reply::ok().body(body.to_string()).after(state.delay);
            state.gate.iter().fold(reply, Reply::held_by)
        });
        Self { server, state }
    }

    fn format_config(&self) -> String {
        let url = self.server.url();
        format!("oauth2 = {{ token_url = '{url}', client_id = 'rowhook', refresh_token = 'configured-1' }}")
    }

    fn get_presented_tokens(&self) -> Vec<String> {
        self.state.lock().unwrap().presented_tokens.clone()
    }
}

fn create_pulls(provider: &Provider, api: &Receiver) -> Project {
    api.reply(|_| Reply::ok().body("[]"));
    provider.state.lock().unwrap().delay = Duration::from_millis(300);
    let format_pull = |name| format!("[pull.{name}]\nurl = '{}'\n{}\n", api.url(), provider.format_config());
    Project::new(&["first", "second", "third"].map(format_pull).concat())
}

fn send_order(shop: &Shop, id: i64) {
    shop.create(id..=id);
    shop.send();
}

#[test]
fn pulls_that_start_together_share_one_refresh() {
    let (provider, api) = (Provider::start(3600), Receiver::start());
    let project = create_pulls(&provider, &api);
    let _daemon = project.daemon();
    wait_until("the pulls", || api.count() >= 3 || provider.server.count() > 1);
    assert_eq!(provider.get_presented_tokens(), ["configured-1"]);
    assert!(api.requests().iter().all(|request| request.header("authorization") == Some("Bearer access-0")));
}

#[test]
fn processes_with_directories_of_their_own_share_one_refresh() {
    let (provider, api) = (Provider::start(3600), Receiver::start());
    let mut project = create_pulls(&provider, &api);
    project.ok(&["status"]);
    project.set_env("ROWHOOK_STORE__URL", project.store_url());
    let commands = [&["poll", "first"][..], &["poll", "second", "--dry-run"], &["poll", "third"]];
    let processes = commands.map(|command| {
        std::fs::create_dir(project.path(command[1])).unwrap();
        project.set_env("ROWHOOK_STORE__FOLDER", command[1]);
        project.spawn(command)
    });
    processes.into_iter().for_each(|process| drop(process.wait().success()));
    assert_eq!(provider.get_presented_tokens(), ["configured-1"]);
    assert_eq!(api.count(), 3);
}

#[test]
fn a_rotated_token_survives_a_restart_and_is_nowhere_in_clear_text() {
    let provider = Provider::start(0);
    let shop = Shop::new(&provider.format_config());
    (1..=3).for_each(|id| send_order(&shop, id));
    assert!(shop.files_holding("rotated-").is_empty() && shop.files_holding("access-").is_empty());

    // A new token in the config means that someone has authorized rowhook afresh.
    shop.edit_config("configured-1", "configured-2");
    send_order(&shop, 4);
    assert_eq!(provider.get_presented_tokens(), ["configured-1", "rotated-0", "rotated-1", "configured-2"]);
}

#[test]
fn a_daemon_and_a_command_use_each_others_tokens() {
    let provider = Provider::start(3600);
    let shop = Shop::new(&provider.format_config());
    shop.crm.reply(|request| {
        let is_revoked = request.index > 0 && request.header("authorization") == Some("Bearer access-0");
        Reply::status(if is_revoked { 401 } else { 200 })
    });
    shop.create(1..=1);
    let _daemon = shop.daemon();
    shop.wait_for_statuses(&["Success"]);
    shop.ok(&["test", "order_changed"]);
    shop.insert(2..=2);
    shop.wait_for_statuses(&["Success"; 2]);
    assert_eq!(provider.get_presented_tokens(), ["configured-1", "rotated-0"]);
}

#[test]
fn a_response_after_the_timeout_still_rotates_the_token() {
    let (provider, gate) = (Provider::start(0), CancellationToken::new());
    provider.state.lock().unwrap().gate = Some(gate.clone());
    let shop = Shop::new(&format!("timeout = '2s'\n{}", provider.format_config()));
    shop.create(1..=1);
    let sender = shop.spawn(&["send"]);
    shop.wait_for_statuses(&["Fail-Retry"]);
    gate.cancel();
    sender.wait().success();

    shop.edit_config("timeout = '2s'", "");
    shop.retry();
    assert_eq!(provider.get_presented_tokens(), ["configured-1", "rotated-0"]);
    assert_eq!(shop.statuses(), ["Success"]);
}

#[test]
fn a_signal_waits_for_the_refresh() {
    let (provider, api, gate) = (Provider::start(0), Receiver::start(), CancellationToken::new());
    let project = create_pulls(&provider, &api);
    provider.state.lock().unwrap().gate = Some(gate.clone());
    let mut poll = project.spawn(&["poll", "first"]);
    provider.server.wait_for(1);
    poll.signal(libc::SIGINT);
    gate.cancel();
    poll.wait();
    project.ok(&["poll", "first"]);
    assert_eq!(provider.get_presented_tokens(), ["configured-1", "rotated-0"]);
}

#[test]
fn a_rotated_token_is_kept_although_the_response_has_no_access_token() {
    let provider = Provider::start(0);
    provider.server.reply(|_| Reply::ok().body(r#"{"access_token": null, "refresh_token": "rotated-0"}"#));
    let shop = Shop::new(&provider.format_config());
    send_order(&shop, 1);
    shop.retry();
    assert!(provider.server.requests()[1].body.contains("refresh_token=rotated-0"));
}

#[test]
fn a_restored_store_does_not_bring_back_an_old_token() {
    store::use_sqlite();
    let provider = Provider::start(0);
    let shop = Shop::new(&provider.format_config());
    send_order(&shop, 1);
    shop.ok(&["backup", "backup.db"]);
    send_order(&shop, 2);
    std::fs::rename(shop.path("backup.db"), shop.path("rowhook.db")).unwrap();
    shop.poll();
    shop.send();
    assert_eq!(provider.get_presented_tokens(), ["configured-1", "rotated-0", "rotated-1"]);
}

#[test]
fn the_token_file_of_the_first_release_is_used_and_removed() {
    let provider = Provider::start(0);
    let shop = Shop::new(&provider.format_config());
    let name = format!("refresh-token-{}", hex::encode(&Sha256::digest("configured-1")[..8]));
    let path = shop.write(&name, "from-the-file");
    (1..=2).for_each(|id| send_order(&shop, id));
    assert_eq!(provider.get_presented_tokens(), ["from-the-file", "rotated-0"]);
    assert!(!path.exists());
}
