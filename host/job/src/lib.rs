//! Jobs: from a job file to running tasks, and back again after a crash.
//!
//! A [`JobFile`] and the command line's [`Overrides`] are checked against the components and become a [`Job`].
//! [`Job::run`] restores it, runs it on the Tokio runtime that it is called on, and checkpoints it. Clocks, storage
//! and streams come in through the [`Environment`], so tests can control time and inject faults.

mod accounts;
pub mod cluster;
mod control;
mod engine;
mod environment;
mod error;
mod file;
mod hosting;
mod names;
mod plan;
mod recovery;
mod rehearsal;
mod run;
mod upgrade;

pub use accounts::{
    Flow, HotKey, InputReading, Ledger, OperatorAccount, OperatorReading, OperatorSample, Readings, Sample, Skew,
    SplitAccount, StateAccount, Traffic,
};
pub use control::{Control, Pinned, Requests};
pub use engine::rejects::dead_letter;
pub use environment::{Environment, Notice, Progress, Summary};
pub use error::{BadRecord, Error, Result};
pub use file::{BackendName, Document, JobFile, Overrides, parse_duration, parse_size};
pub use hosting::{Connection, Hosting};
pub use names::{alternatives, listed};
pub use plan::{Components, Job, Node, NodeKind, read_component};
pub use recovery::{DEAD_LETTERS, JobState, Part, Totals, Windows, Workspace, take_savepoint};
pub use rehearsal::{Effects, Rehearsal, differences};
pub use upgrade::StateSample;

/// Locks a mutex whose content is still of use after a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
