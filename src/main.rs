//! rowhook gives webhooks to databases that have none. `docs/architecture.md` is the map.

// What only a broker needs is unused in a build without it.
#![cfg_attr(
    not(all(feature = "kafka", feature = "mqtt", feature = "pubsub", feature = "sqs")),
    allow(dead_code, unused_imports)
)]

mod capture;
mod cli;
mod config;
mod daemon;
mod deliver;
mod model;
mod net;
mod operate;
mod render;
mod source;
mod store;
mod target;
mod web;

fn main() -> std::process::ExitCode {
    return_large_buffers();
    // Each query run and endpoint holds a lock file and connections. If this fails, the inherited limit applies.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    cli::main()
}

/// By default glibc raises this threshold as buffers are freed, and then keeps a third more memory after a burst.
fn return_large_buffers() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 * 1024);
    }
}
