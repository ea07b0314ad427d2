//! SIGTERM, SIGINT and SIGHUP.

use std::{io, process};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The first signal asks for a clean stop. A second one does not wait for it.
pub fn stop_on_signal() -> io::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if token.is_cancelled() {
                process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(stop)
}

/// For a command without a clean stop: a signal ends it as usual, but only after any OAuth2 refresh under way.
pub fn exit_on_signal() -> io::Result<()> {
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, number) = (signal(kind)?, kind.as_raw_value());
        tokio::spawn(async move {
            signals.recv().await;
            // SAFETY: neither call takes a pointer. From here on, a second signal does not wait.
            unsafe { libc::signal(number, libc::SIG_DFL) };
            crate::net::wait_for_refreshes().await;
            unsafe { libc::raise(number) };
        });
    }
    Ok(())
}

/// Until this is called, SIGHUP ends the process.
pub fn reload_on_signal() -> io::Result<Signal> {
    signal(SignalKind::hangup())
}
