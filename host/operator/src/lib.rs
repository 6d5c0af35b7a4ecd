//! Runs a WebAssembly stream operator in a sandbox, over state that the host keeps.
//!
//! This crate knows no source and no sink, so another program can embed it; `examples/embed.rs` does.
//!
//! 1. A [`Runtime`] compiles a [`Component`], which describes its inputs, outputs and states.
//! 2. [`Component::configure`] checks [`Settings`] against that and gives a [`Blueprint`].
//! 3. [`Operator::start`] joins the blueprint to a [`Store`](weir_state::Store).
//! 4. [`Operator::process`] and [`Operator::fire_timers`] each run one transaction at a time, and give its
//!    [`Effects`]. Between transactions the store can be snapshotted.
//!
//! Calls are futures, so that a guest which computes for long gives way to other tasks. They run on Tokio.

mod batch;
mod blueprint;
mod code_cache;
mod descriptor;
mod digest;
mod error;
mod host;
mod instance;
mod run;
mod runtime;
mod sandbox;
mod windows;

#[allow(clippy::undocumented_unsafe_blocks, reason = "generated")]
mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        imports: { default: trappable },
        exports: { default: async },
    });
}

pub use batch::{Batch, Effects, Emitted, Origin, Rejected};
pub use blueprint::{Blueprint, Limits, Settings};
pub use descriptor::{Descriptor, Input, Output};
pub use digest::Digest;
pub use error::{Error, Exhausted, LoadError};
pub use run::{Clock, Operator, system_clock};
pub use runtime::{Component, Runtime};
pub use sandbox::{Level, LogLine};
pub use windows::{WindowShape, Windowing};
pub use {weir_records as records, weir_state as state};
