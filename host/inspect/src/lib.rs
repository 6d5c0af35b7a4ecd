//! Looks into a job's state, in a checkpoint or a savepoint or while it runs, and changes none of it.
//!
//! | To get | Use |
//! |---|---|
//! | the kept checkpoints, and what holds their storage | [`Catalog`] |
//! | sizes, and the largest and hottest keys | [`Checkpoint::sizes`] |
//! | one key's state and timers | [`Checkpoint::key`], [`KeyState::of_running`] |
//! | what has changed | [`Checkpoint::diff`] |
//! | JSON lines, and a savepoint from them | [`Checkpoint::export`], [`import`] |
//! | what is wrong | [`Diagnosis::of`] |

mod catalog;
mod checkpoint;
mod diff;
mod doctor;
mod error;
mod key;
mod sizes;
mod transfer;

pub use catalog::{Catalog, Holder, Listed, Listing, Part};
pub use checkpoint::{Checkpoint, Scratch};
pub use diff::{Change, Diff, StateDiff};
pub use doctor::{Diagnosis, Finding, Forecast, Kind};
pub use error::{Error, Result};
pub use key::{KeyState, KeyTimer, KeyValue};
pub use sizes::Sizes;
pub use transfer::{Export, import};
