//! The imports of `weir:operator`. Everything that a guest passes is checked here, before a store sees it.

mod bulk;
mod call;
mod output;
mod state;

use std::sync::Arc;

use weir_records::Timestamp;
use weir_state::{Backend, Slot, StateId, Store, Task, TimeDomain};

use crate::bindings::weir::operator::{log, types as wit};
use crate::sandbox::Log;
use crate::{Descriptor, Emitted, Exhausted, Level, Origin, Settings};

/// A guest has used an import wrongly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Misuse(String);

fn misuse<T>(message: impl Into<String>) -> wasmtime::Result<T> {
    Err(Misuse(message.into()).into())
}

/// What outlives an instance.
pub(crate) struct Session {
    pub store: Store,
    pub descriptor: Arc<Descriptor>,
    pub settings: Arc<Settings>,
    pub log: Log,
    pub call: Call,
    pub transaction: Transaction,
    pub last_words: Option<wit::Failure>,
}

/// The rows of one call.
#[derive(Default)]
pub(crate) struct Call {
    /// The store's slot for each of the guest's.
    pub slots: Vec<Slot>,
    /// What each row's output inherits.
    pub origins: Arc<[Origin]>,
    /// In a call for timers or windows, the rows' times and the watermark that set them off. Output inherits others.
    pub firing: Option<(Vec<Timestamp>, Timestamp)>,
    /// The start and end of each slot's window.
    pub windows: Vec<[Timestamp; 2]>,
    /// Whether the rows come from a broadcast input.
    pub is_broadcast: bool,
}

/// What the guest has done, besides changing state, since the last commit or rollback.
#[derive(Default)]
pub(crate) struct Transaction {
    pub emitted: Vec<Emitted>,
    pub emitted_bytes: usize,
    pub allowed_bytes: usize,
    /// The keyed states whose keys are to be visited.
    pub visits: Vec<StateId>,
    /// The domain of the pass of timers that this is part of, and the time up to which that fires.
    pub firing: Option<(TimeDomain, Timestamp)>,
    /// The timers that the guest has set within that pass, each with the guest's slot.
    pub rearmed: Vec<(u32, Timestamp)>,
    task_slot: Option<Slot>,
}

impl Session {
    pub fn new(store: Store, descriptor: Arc<Descriptor>, settings: Arc<Settings>) -> Self {
        let (call, transaction, last_words) = Default::default();
        Self { store, descriptor, log: Log::new(settings.log_level), settings, call, transaction, last_words }
    }

    /// A session with no state and no output, in which a guest can only log.
    pub fn inert(log: Option<Log>) -> Self {
        let store = Store::open(Vec::new(), &Backend::heap(None), Task::ONLY).expect("the heap always opens");
        let session = Self::new(store, Arc::default(), Arc::default());
        Self { log: log.unwrap_or(session.log), ..session }
    }

    pub fn begin(&mut self, allowed_bytes: usize) {
        self.call = Call::default();
        self.transaction = Transaction { allowed_bytes, ..Transaction::default() };
        self.last_words = None;
    }

    /// How much state and output the transaction has added.
    pub fn growth_bytes(&self) -> usize {
        self.store.transaction_bytes() + self.transaction.emitted_bytes + size_of_val(&self.transaction.rearmed[..])
    }

    fn check_growth(&self) -> wasmtime::Result<()> {
        if self.growth_bytes() > self.transaction.allowed_bytes {
            return Err(Exhausted::Growth(self.settings.limits.growth_bytes).into());
        }
        Ok(())
    }
}

impl wit::Host for Session {}

impl log::Host for Session {
    fn write(&mut self, level: log::Level, message: String) -> wasmtime::Result<()> {
        let level = match level {
            log::Level::Debug => Level::Debug,
            log::Level::Info => Level::Info,
            log::Level::Warn => Level::Warn,
            log::Level::Error => Level::Error,
        };
        self.log.write(level, &message);
        Ok(())
    }

    fn last_words(&mut self, failure: wit::Failure) -> wasmtime::Result<()> {
        self.last_words = Some(failure);
        Ok(())
    }
}
