//! Pulls: fetches records from an API.
//!
//! A `puller` keeps one pull's schedule and takes its commands. In a run, the `api` is asked for page after page,
//! as `paging` directs, and the `listing` is set aside whole. Where shifting pages may have hidden a record, it is
//! repeated until its `coverage` has no gap. Only then is anything committed: with `id` by
//! `compare`, which goes through the stored IDs as a query run does, and otherwise by `forward`.

mod api;
mod compare;
mod counter;
mod coverage;
mod envelope;
mod fields;
mod forward;
mod hints;
mod identity;
mod listing;
mod page_reader;
mod paging;
mod puller;
mod rejection;
mod repeats;
mod response;
mod run;
mod since;
mod suiteql;
mod throttle;

pub use puller::{LastTick, Puller};
