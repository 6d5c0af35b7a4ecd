//! One instance of a component: calling it, replacing it, and telling what kind of failure a call met.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::{Trap, WasmBacktrace};
use weir_records::Timestamp;
use weir_state::TimeDomain;

use crate::bindings::weir::operator::types as wit;
use crate::bindings::{self, OperatorPre};
use crate::host::{Misuse, Session};
use crate::sandbox::Sandbox;
use crate::{Exhausted, Limits, Settings};

const LONGEST_MESSAGE: usize = 16 << 10;

/// What the imports work on.
pub(crate) struct Host {
    pub sandbox: Sandbox,
    pub session: Session,
}

/// An export that handles rows.
pub(crate) enum Export<'a> {
    Process { input: usize, records: &'a wit::Table, slots: &'a [u8] },
    OnTimers(TimeDomain),
    OnWindows,
    OnKeys { input: usize, cause: &'a wit::Table },
    OnRestore,
    OnFinish,
}

/// Why a transaction must be rolled back.
#[derive(Debug)]
pub(crate) enum Fault {
    /// The guest returned a failure, trapped or misused an import.
    Guest {
        row: Option<u32>,
        message: String,
    },
    Exhausted(Exhausted),
    State(weir_state::Error),
}

impl From<weir_state::Error> for Fault {
    fn from(error: weir_state::Error) -> Self {
        Self::State(error)
    }
}

impl From<wit::Failure> for Fault {
    fn from(wit::Failure { row, mut message }: wit::Failure) -> Self {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        Self::Guest { row, message }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Guest { message, .. } => f.write_str(message),
            Self::Exhausted(limit) => limit.fmt(f),
            Self::State(error) => error.fmt(f),
        }
    }
}

pub(crate) struct Instance {
    linked: OperatorPre<Host>,
    settings: Arc<Settings>,
    store: wasmtime::Store<Host>,
    /// None before the first call, and after a trap.
    exports: Option<bindings::Operator>,
    /// Whether the guest's memory may hold something from an earlier transaction.
    is_used: bool,
    memory_at_start: usize,
    /// By how much its memory had grown after its first transaction.
    first_growth: Option<usize>,
}

impl Instance {
    pub fn new(linked: &OperatorPre<Host>, settings: Arc<Settings>, session: Session) -> Self {
        let store = new_store(linked, &settings, session);
        Self {
            linked: linked.clone(),
            settings,
            store,
            exports: None,
            is_used: false,
            memory_at_start: 0,
            first_growth: None,
        }
    }

    pub async fn describe(linked: &OperatorPre<Host>, limits: Limits) -> Result<wit::Descriptor, String> {
        let mut instance =
            Self::new(linked, Arc::new(Settings { limits, ..Settings::default() }), Session::inert(None));
        let described = async {
            instance.prepare(limits.time).await?;
            let exports = instance.exports.as_ref().expect("the instance is prepared");
            let described = exports.weir_operator_handler().call_describe(&mut instance.store).await;
            described.map_err(|error| instance.diagnose(error))
        };
        // A guest that dies as it starts has usually said why.
        described.await.map_err(|fault| {
            let log = instance.session().log.take(Timestamp::MIN).into_iter().take(20);
            log.fold(fault.to_string(), |message, line| format!("{message}\n{}", line.message))
        })
    }

    pub fn session(&self) -> &Session {
        &self.store.data().session
    }

    pub fn session_mut(&mut self) -> &mut Session {
        &mut self.store.data_mut().session
    }

    pub fn time_left(&self) -> Duration {
        self.store.data().sandbox.time_left()
    }

    /// Makes the guest ready for a transaction that may take `time`, and says whether its memory is new.
    pub async fn prepare(&mut self, time: Duration) -> Result<bool, Fault> {
        if self.exports.is_none() {
            self.instantiate().await?;
        }
        self.store.data_mut().sandbox.allow_time(time);
        self.store.set_epoch_deadline(1);
        Ok(!std::mem::replace(&mut self.is_used, true))
    }

    /// Frees the guest's memory, and has the next transaction start with a new instance.
    pub fn discard(&mut self) {
        let mut blank = self.blank();
        std::mem::swap(blank.session_mut(), self.session_mut());
        *self = blank;
    }

    /// Whether the guest has grown so that it is better replaced. Some languages' bindings leak, and a new instance
    /// takes microseconds and loses nothing.
    pub fn is_bloated(&mut self) -> bool {
        let grown = self.store.data().sandbox.memory_bytes() - self.memory_at_start;
        let is_scarce = self.settings.memory_quota.as_ref().is_some_and(|quota| quota.used() > quota.limit() / 2);
        // What the first transaction took, the next instance's would take again.
        let needed = *self.first_growth.get_or_insert(grown);
        let allowed = if is_scarce { 4 << 20 } else { 2 * needed + (24 << 20) };
        grown > allowed.min((self.settings.limits.memory_bytes - self.memory_at_start) / 2)
    }

    /// Whether there is a guest, which there is not after a trap.
    pub fn is_alive(&self) -> bool {
        self.exports.is_some()
    }

    /// Gives up the session, for another instance to go on with.
    pub fn into_session(self) -> Session {
        self.store.into_data().session
    }

    /// Calls an export for the rows of the session's current call.
    pub async fn call(&mut self, export: Export<'_>) -> Result<(), Fault> {
        let rows = self.session().call.origins.len() as u32;
        let handler = self.exports.as_ref().expect("the instance is prepared").weir_operator_handler();
        let store = &mut self.store;
        let outcome = match export {
            Export::Process { input, records, slots } => {
                handler.call_process(store, input as u32, records, slots).await
            }
            Export::OnTimers(domain) => handler.call_on_timers(store, domain.into(), rows).await,
            Export::OnWindows => handler.call_on_windows(store, rows).await,
            Export::OnKeys { input, cause } => handler.call_on_keys(store, input as u32, cause, rows).await,
            Export::OnRestore => handler.call_on_restore(store).await,
            Export::OnFinish => handler.call_on_finish(store).await,
        };
        Ok(outcome.map_err(|error| self.diagnose(error))??)
    }

    pub async fn merge(&mut self, state: u32, target: &[u8], source: &[u8]) -> Result<Vec<u8>, Fault> {
        let handler = self.exports.as_ref().expect("the instance is prepared").weir_operator_handler();
        let outcome = handler.call_merge(&mut self.store, state, target, source).await;
        Ok(outcome.map_err(|error| self.diagnose(error))??)
    }

    /// Has the guest decode stored values, within the time limit of one record.
    pub async fn check(&mut self, state: u32, values: &[Vec<u8>]) -> Result<(), Fault> {
        self.prepare(self.settings.limits.time).await?;
        for value in values {
            let handler = self.exports.as_ref().expect("the instance is prepared").weir_operator_handler();
            let outcome = handler.call_check(&mut self.store, state, value).await;
            outcome.map_err(|error| self.diagnose(error))??;
        }
        Ok(())
    }

    /// One with no guest yet, and an inert session that writes to this one's log.
    fn blank(&self) -> Self {
        Self::new(&self.linked, Arc::clone(&self.settings), Session::inert(Some(self.session().log.clone())))
    }

    async fn instantiate(&mut self) -> Result<(), Fault> {
        // Start-up code is part of no transaction, so it gets the inert session.
        let mut fresh = self.blank();
        let exports = self.linked.instantiate_async(&mut fresh.store).await.map_err(|error| fresh.diagnose(error))?;
        std::mem::swap(fresh.session_mut(), self.session_mut());
        fresh.exports = Some(exports);
        fresh.memory_at_start = fresh.store.data().sandbox.memory_bytes();
        *self = fresh;
        Ok(())
    }

    /// A trap leaves the instance unusable.
    fn diagnose(&mut self, error: wasmtime::Error) -> Fault {
        self.discard();
        let last_words = self.session_mut().last_words.take();
        if let Some(&limit) = error.downcast_ref::<Exhausted>() {
            return Fault::Exhausted(limit);
        }
        let error = match error.downcast::<weir_state::Error>() {
            Ok(error) => return Fault::State(error),
            Err(error) => error,
        };
        let message = match (error.downcast_ref::<Misuse>(), last_words, error.downcast_ref::<Trap>()) {
            (Some(misuse), ..) => misuse.to_string(),
            (_, Some(mut failure), _) => {
                // Words of several lines bring their own stack.
                if !failure.message.contains('\n') {
                    failure.message.push_str(&stack(&error));
                }
                return failure.into();
            }
            (_, _, Some(trap)) => format!("{trap}{}", stack(&error)),
            _ => error.root_cause().to_string(),
        };
        wit::Failure { row: None, message }.into()
    }
}

fn new_store(linked: &OperatorPre<Host>, settings: &Settings, session: Session) -> wasmtime::Store<Host> {
    let mut store =
        wasmtime::Store::new(linked.engine(), Host { sandbox: Sandbox::new(settings, &session.log), session });
    store.limiter(|host| &mut host.sandbox);
    store.epoch_deadline_callback(|mut store| store.data_mut().sandbox.on_tick());
    store.set_epoch_deadline(1);
    store
}

/// The innermost functions of a trap, a line each, less those of Rust's panics and of the SDKs.
fn stack(error: &wasmtime::Error) -> String {
    const PLUMBING: [&str; 7] = ["std::", "core::", "__", "rust_", "weir_", "weir:", "exports_weir"];
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let names =
        frames.iter().filter_map(|frame| frame.func_name()).map(|name| format!("{:#}", rustc_demangle::demangle(name)));
    let own = names.filter(|name| !PLUMBING.iter().any(|start| name.trim_start_matches('<').starts_with(start)));
    let mut lines: Vec<_> = own.take(8).map(|name| format!("\nin {name}")).collect();
    lines.dedup();
    lines.concat()
}
