//! Hosts many tenants' untrusted jobs behind an HTTP API. `docs/server.md` is the manual.
//!
//! A [`Server`] keeps all that it knows in its data folder. Each tenant has quotas, and threads of its own that all
//! its jobs share. A job is an ordinary [`weir_job::Job`] whose inputs are *inboxes*, durable logs of posted records,
//! and whose output folders are read as *outboxes*. A supervisor restarts it when it fails.

mod access;
mod api;
mod compiler;
mod components;
mod durable;
mod error;
mod inbox;
mod job;
mod listener;
pub mod model;
mod outbox;
mod pool;
mod quotas;
mod savepoints;
mod server;
mod tenant;
mod upkeep;
mod watched;

pub use api::Console;
pub use compiler::compile_within_limits;
pub use error::{Error, Kind, Result};
pub use listener::{Listener, Transport};
pub use server::{Server, Settings};

/// A panic while one of these is held is a bug that stops one request or one job, and must not spread to others.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

fn now() -> weir_records::Timestamp {
    weir_operator::system_clock()()
}
