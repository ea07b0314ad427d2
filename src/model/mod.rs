//! Plain data and rules. Nothing here does I/O or reads a clock.

pub mod alert;
mod call;
mod cell;
pub mod chunk;
pub mod document;
mod event;
mod fingerprint;
pub mod guard;
pub mod json;
mod json_path;
mod json_record;
mod key;
mod native;
mod outbox;
pub mod outdated;
pub mod pace;
mod progress;
mod pull;
mod reply;
pub mod retry;
mod shape;
pub mod time;
mod window;

pub use call::{Attempt, Call, Hold, NewCall, Queued, Standing, Status, batch_id, batch_name};
pub use cell::{Cell, Column, Kind};
pub use event::{Action, Event, Record, Stored, Values, compare};
pub use fingerprint::Fingerprinter;
pub use json_path::JsonPath;
pub use json_record::JsonRecord;
pub use key::Key;
pub use native::{Native, Natives};
pub use outbox::OutboxState;
pub use progress::{Backfill, Horizon, Progress};
pub use pull::{PagingProfile, Phase, PullProgress};
pub use reply::{Code, Reply};
pub use shape::{Related, Shape};
pub use time::Time;
pub use window::{Position, Window};

/// Stands for the record's key in bodies, URLs and headers.
pub const ID_PLACEHOLDER: &str = "REC_OR_TRANS_ID";
