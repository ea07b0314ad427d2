//! Query runs: finds a table's changes by quick scans and sweeps.
//!
//! A `poller` keeps the schedule of one source. In a `round`, each `watcher` that is due may start a `job` that
//! reads its whole table: a `baseline`, a `conversion` or a `sweep`. Then it does its `quick_scan`, settles what a
//! sweep has nominated, and all of them release their calls together.

mod backfill;
mod baseline;
mod conversion;
mod job;
mod listing;
mod once;
mod pacing;
mod poller;
mod quick_scan;
mod recent;
mod round;
mod settle;
mod stride;
mod sweep;
mod ticks;
mod view;
mod watcher;

pub use listing::list_rows;
pub use once::run_once;
pub use poller::Poller;
pub use ticks::TickHistory;
pub use watcher::Problem;

use crate::{config, source::Source};
use indicatif::MultiProgress;
use pacing::Pacing;
use std::sync::{Arc, LazyLock};
use tokio::sync::Notify;

/// Draws nothing unless standard error is a terminal.
static PROGRESS_BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// What the query runs of one source share.
struct Shared {
    source: Source,
    is_daemon: bool,
    sweeps: Pacing,
    quick_scans: Pacing,
    job_ended: Notify,
}

impl Shared {
    fn new(settings: Arc<config::Source>, is_daemon: bool) -> Arc<Self> {
        let (sweeps, quick_scans, job_ended) = Default::default();
        Arc::new(Self { source: Source::new(settings), is_daemon, sweeps, quick_scans, job_ended })
    }
}
