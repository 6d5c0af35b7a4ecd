//! Why a component cannot be loaded, and why an operator cannot go on.

use std::time::Duration;

/// Why a component cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file is something else.
    #[error("it is not a WebAssembly component; `weir build` makes one from source")]
    NotWasm,
    /// The file is WebAssembly, but has not been made into a component.
    #[error("it is a core WebAssembly module, not a component; use the file that `weir build` makes")]
    CoreModule,
    /// The file is over [`Runtime::MAX_COMPONENT_BYTES`](crate::Runtime::MAX_COMPONENT_BYTES).
    #[error("it is larger than {} MiB", crate::Runtime::MAX_COMPONENT_BYTES >> 20)]
    TooLarge,
    /// The component is damaged, or uses a feature that is off.
    #[error("it does not compile ({0}); build it again with `weir build`")]
    Invalid(String),
    /// The component has other imports or exports than an operator.
    #[error("it does not fit the `weir:operator@0.1` world ({0}); build it with a weir SDK or from weir's wit folder")]
    WrongWorld(String),
    /// The component failed when asked to describe itself, or made no sense.
    #[error("it does not describe a valid operator: {0}")]
    Descriptor(String),
    /// The engine could not be set up.
    #[error("the WebAssembly engine did not start: {0}")]
    Engine(String),
}

/// A limit that a guest has reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Exhausted {
    /// [`Limits::time`](crate::Limits::time).
    #[error("the operator ran past its time limit of {0:?}")]
    Time(Duration),
    /// [`Limits::memory_bytes`](crate::Limits::memory_bytes).
    #[error("the operator needs more than its {} MiB of memory", .0 >> 20)]
    Memory(usize),
    /// [`Limits::growth_bytes`](crate::Limits::growth_bytes).
    #[error("the operator added more than {} MiB of state and output in one call", .0 >> 20)]
    Growth(usize),
    /// [`Settings::memory_quota`](crate::Settings::memory_quota).
    #[error(transparent)]
    Quota(weir_state::OverQuota),
}

/// Why an operator cannot go on. What it committed before is whole.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed.
    #[error(transparent)]
    State(#[from] weir_state::Error),
    /// One record alone takes more than a limit allows. That is no fault of the record, so it is not set aside.
    #[error("{limit}")]
    RecordExhausts {
        /// The record's row.
        row: u32,
        /// The limit.
        limit: Exhausted,
    },
    /// Something other than a record failed, which cannot be set aside.
    #[error("{callback} failed: {cause}")]
    Callback {
        /// What was being handled, such as a key's timer.
        callback: String,
        /// The guest's message.
        cause: String,
        /// The limit that it reached, if that is why.
        limit: Option<Exhausted>,
    },
    /// A key's timers would never end.
    #[error(
        "key `{key}` has set a new timer from its last one 100 times in a row, {circumstance}, so its timers would \
         never end; set the next timer only while the key has something left to do"
    )]
    EndlessTimers {
        /// The key.
        key: String,
        /// What makes the timers endless.
        circumstance: &'static str,
    },
    /// The embedding program passed a batch that does not fit the descriptor.
    #[error("invalid batch: {0}")]
    InvalidBatch(&'static str),
}

impl Error {
    /// The limit that the guest has reached, if that is the cause.
    pub fn limit(&self) -> Option<Exhausted> {
        match *self {
            Self::RecordExhausts { limit, .. } | Self::Callback { limit: Some(limit), .. } => Some(limit),
            _ => None,
        }
    }
}
