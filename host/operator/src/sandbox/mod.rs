//! What a guest may take and reach: memory, time, and a WASI with nothing in it.

mod log;

use std::time::Duration;

pub use log::{Level, LogLine};
pub(crate) use log::{Log, Mark};
use wasmtime::component::{HasSelf, Linker, Resource, ResourceTable};
use wasmtime::{ResourceLimiter, UpdateDeadline};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use weir_state::{Claim, Quota};

use crate::instance::Host;
use crate::{Exhausted, Limits, Settings};

/// How often a running guest gives way to other tasks, and the unit in which its time is counted.
pub(crate) const TICK: Duration = Duration::from_millis(5);

const MOST_TABLE_ELEMENTS: usize = 1 << 20;
const MOST_WASI_RESOURCES: usize = 1 << 12;

pub(crate) struct Sandbox {
    wasi: WasiCtx,
    resources: ResourceTable,
    limits: Limits,
    memory_bytes: usize,
    claim: Option<Claim>,
    table_elements: usize,
    time_left: Duration,
}

impl Sandbox {
    pub fn new(settings: &Settings, log: &Log) -> Self {
        let mut wasi = WasiCtx::builder();
        wasi.stdout(log.stream(Level::Info)).stderr(log.stream(Level::Warn)).max_random_size(1 << 20);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut resources = ResourceTable::new();
        resources.set_max_capacity(MOST_WASI_RESOURCES);
        let (limits, claim) = (settings.limits, settings.memory_quota.as_ref().map(Quota::claim));
        Self {
            wasi: wasi.build(),
            resources,
            limits,
            memory_bytes: 0,
            claim,
            table_elements: 0,
            time_left: limits.time,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    pub fn allow_time(&mut self, time: Duration) {
        self.time_left = time;
    }

    pub fn time_left(&self) -> Duration {
        self.time_left
    }

    /// Counts the ticks that the guest sees, so time spent waiting for a core is not held against it.
    pub fn on_tick(&mut self) -> wasmtime::Result<UpdateDeadline> {
        self.spend(TICK)?;
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
    }

    fn spend(&mut self, time: Duration) -> Result<(), Exhausted> {
        self.time_left = self.time_left.checked_sub(time).ok_or(Exhausted::Time(self.limits.time))?;
        Ok(())
    }
}

/// The limits hold for all of an instance's memories and tables together.
impl ResourceLimiter for Sandbox {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        let total = self.memory_bytes.saturating_add(desired - current);
        if total > self.limits.memory_bytes {
            return Err(Exhausted::Memory(self.limits.memory_bytes).into());
        }
        self.claim.iter_mut().try_for_each(|claim| claim.set(total as u64)).map_err(Exhausted::Quota)?;
        self.memory_bytes = total;
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired - current);
        Ok(self.table_elements <= MOST_TABLE_ELEMENTS)
    }

    fn instances(&self) -> usize {
        256
    }

    fn memories(&self) -> usize {
        16
    }
}

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.sandbox.wasi, table: &mut self.sandbox.resources }
    }
}

/// Ticks cannot interrupt a guest that sleeps in the host, so it pays for a sleep when it asks for one.
impl monotonic_clock::Host for Host {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let nanos = when.saturating_sub(self.now()?);
        self.subscribe_duration(nanos)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        // Tokio sleeps for whole milliseconds.
        self.sandbox.spend(Duration::from_millis(nanos.div_ceil(1_000_000)))?;
        self.clocks().subscribe_duration(nanos)
    }
}

pub(crate) fn add_wasi_to_linker(linker: &mut Linker<Host>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<Host>>(linker, |host| host)
}
