//! Producers of events, and the intake that turns events into calls.

mod differences;
mod inbound;
mod intake;
mod ledger;
mod pull;
mod query_run;
mod row_key;
mod sorter;
mod spool;
mod user_event;

pub use inbound::{BodyBudget, Head, Hook, Inbox, MAX_SMALL_BODY_BYTES, Parsed, Rejection};
pub use intake::Intake;
pub use pull::{LastTick, Puller};
pub use query_run::{Poller, Problem, TickHistory, list_rows, run_once};
pub use user_event::{Drain, Report};
