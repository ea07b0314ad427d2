//! The minimum length of `listen.token`, and the rate limit on wrong tokens.

use std::thread;
use std::time::Instant;

use reqwest::Method;

use super::serve;
use crate::support::console::{Answer, Console, LISTEN, TOKEN};
use crate::support::{Project, wait_until};

/// Presents `token` in the login form if `path` is `/login`, and else as a bearer token.
fn send_token(console: &Console, path: &str, token: &str) -> Answer {
    Answer::to(match path {
        "/login" => console.form(path, &[("token", token)]),
        _ => console.request(Method::GET, path).bearer_auth(token),
    })
}

#[test]
fn a_token_under_16_characters_is_a_config_error() {
    let mut project = Project::new("");
    project.set_env("TOKEN", "fifteen-chars-1");
    project.write("token", "admin\n");
    for token in ["'admin'", "'äöüäöüäöüäöü'", "'admin           '", "{ env = 'TOKEN' }", "{ file = 'token' }"]
    {
        project.configure(&format!("[listen]\nconsole = '127.0.0.1:0'\ntoken = {token}"));
        for command in ["check", "run"] {
            project.run(&[command]).expect_code(2).mentions(&["listen.token", "16 characters"]);
        }
    }
    project.write("token", "sixteen-chars-12\n");
    project.ok(&["check"]);
}

#[test]
fn parallel_guesses_share_one_limit_on_every_path() {
    let project = Project::new(LISTEN);
    let (_daemon, console) = serve(&project);
    let (console, started_at) = (&console, Instant::now());
    let statuses: Vec<_> = thread::scope(|scope| {
        let paths = ["/login", "/api/status", "/metrics", "/calls"].repeat(4).into_iter().enumerate();
        let threads: Vec<_> = paths
            .map(|(index, path)| {
                let guess = move |number| send_token(console, path, &format!("guess-{index}-{number}")).status;
                scope.spawn(move || Vec::from_iter((0..10).map(guess)))
            })
            .collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let count_status = |expected| statuses.iter().filter(|&&status| status == expected).count() as u64;
    assert!((10..=10 + started_at.elapsed().as_secs() / 2).contains(&count_status(401)), "{statuses:?}");
    assert_eq!(count_status(401) + count_status(429), 160);
}

#[test]
fn a_limited_address_cannot_confirm_a_guess_and_blocks_nobody_else() {
    let project = Project::new(LISTEN);
    let (_daemon, console) = serve(&project);
    let (cookie, mut guess_count) = (console.log_in(), 0);
    for path in ["/login", "/api/status", "/metrics"] {
        // The limit may refill between the two requests.
        wait_until("429 for the right token", || {
            guess_count += 1;
            send_token(&console, path, &format!("guess-{guess_count}"));
            let response = send_token(&console, path, TOKEN);
            response.status == 429 && response.headers.contains_key("retry-after")
        });
    }
    console.browse(&cookie, "/calls").expect(200);
    console.browse(&cookie, "/api/status").expect(200);
    Answer::to(console.request(Method::GET, "/healthz")).expect(200);
    Console::connect_from(Some([127, 0, 0, 2].into()), &console.url).log_in();
    wait_until("the limit to refill", || console.get("/api/status").status == 200);
}

#[test]
fn a_program_with_an_outdated_token_does_not_block_its_address() {
    let project = Project::new(LISTEN);
    let (_daemon, console) = serve(&project);
    for _ in 0..50 {
        send_token(&console, "/metrics", "the-previous-token").expect(401);
    }
    console.log_in();
}
