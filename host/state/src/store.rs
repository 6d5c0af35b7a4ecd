//! The state of one task: its transactions, its clocks and its upkeep. The operations on each kind are in `kinds`.

use serde::{Deserialize, Serialize};
use weir_records::Timestamp;

use crate::address::Address;
use crate::backend::Share;
use crate::cell::Layout;
use crate::cells::Cells;
use crate::expiry::{Life, Sweep};
use crate::rocks::{Disk, Horizons};
use crate::snapshot::LogChain;
use crate::spec::ColumnId;
use crate::{Backend, Result, Scope, Slot, StateId, StateSpec, Task, TimeDomain};

/// The times that a store goes by. None of them runs backwards, and snapshots keep them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clocks {
    /// The last watermark short of the final one.
    pub watermark: Timestamp,
    /// The processing time.
    pub now: Timestamp,
    /// The latest event time of any record.
    pub newest_event: Timestamp,
}

impl Clocks {
    /// Before anything has happened.
    pub const START: Self = Self { watermark: Timestamp::MIN, now: Timestamp::MIN, newest_event: Timestamp::MIN };

    pub(crate) fn of(&self, domain: TimeDomain) -> Timestamp {
        match domain {
            TimeDomain::Event => self.watermark,
            TimeDomain::Processing => self.now,
        }
    }

    /// The stamp at or before which a state's items have expired.
    pub(crate) fn horizon_of(&self, spec: &StateSpec) -> Timestamp {
        spec.ttl.map_or(Timestamp::MIN, |ttl| self.of(ttl.clock).plus(-ttl.millis))
    }

    pub(crate) fn latest(self, other: Self) -> Self {
        Self {
            watermark: self.watermark.max(other.watermark),
            now: self.now.max(other.now),
            newest_event: self.newest_event.max(other.newest_event),
        }
    }
}

/// What a TTL on event time goes by, for one slot.
#[derive(Clone, Copy)]
struct SlotTimes {
    clock: Timestamp,
    newest: Timestamp,
}

/// The state and timers of one task.
///
/// Opening a slot starts a transaction, if none is open. Methods that take a [`StateId`] expect a state of the right
/// shape, and a slot of the open transaction; they panic on any other, so check what comes from a guest.
pub struct Store {
    pub(crate) cells: Cells,
    pub(crate) specs: Vec<StateSpec>,
    pub(crate) task: Task,
    pub(crate) clocks: Clocks,
    /// For each domain, where the last complete pass over the timers ended.
    pub(crate) fired: [Timestamp; 2],
    /// The pass over the timers that is under way.
    pub(crate) firing: Option<(TimeDomain, Timestamp)>,
    pub(crate) log: LogChain,
    /// Whether there is a snapshot whose files the next one may share.
    pub(crate) has_base_snapshot: bool,
    pub(crate) share: Share,
    /// Whether rows may be waiting to be removed now that a snapshot has recorded them as empty.
    pub(crate) has_vacant_rows: bool,
    sweeps: Vec<Sweep>,
    slot_times: Vec<SlotTimes>,
}

impl Store {
    /// An empty store. The states' names must differ.
    pub fn open(specs: Vec<StateSpec>, backend: &Backend, task: Task) -> Result<Self> {
        let disk = backend.rocksdb_parts().map(|parts| Disk::open(parts, &specs, None)).transpose()?;
        Ok(Self::with_disk(specs, backend, task, disk))
    }

    pub(crate) fn with_disk(specs: Vec<StateSpec>, backend: &Backend, task: Task, disk: Option<Disk>) -> Self {
        let columns = ColumnId::TIMER_COLUMNS + specs.len();
        Self {
            cells: Cells::new(columns, disk),
            sweeps: (0..).zip(&specs).filter_map(|(state, spec)| Sweep::of(StateId(state), spec)).collect(),
            specs,
            task,
            clocks: Clocks::START,
            fired: [Timestamp::MIN; 2],
            firing: None,
            log: LogChain::new(columns),
            has_base_snapshot: false,
            share: backend.join(),
            has_vacant_rows: false,
            slot_times: Vec::new(),
        }
    }

    /// The states, in the order of their ids.
    pub fn specs(&self) -> &[StateSpec] {
        &self.specs
    }

    /// The task whose state this is.
    pub fn task(&self) -> Task {
        self.task
    }

    /// The store's clocks.
    pub fn clocks(&self) -> Clocks {
        self.clocks
    }

    /// Moves each clock on, where the given time is later. The final watermark is not kept.
    pub fn advance(&mut self, mut to: Clocks) {
        if to.watermark == Timestamp::MAX {
            to.watermark = Timestamp::MIN;
        }
        self.clocks = self.clocks.latest(to);
    }

    /// The slot of each scope. The same scope has the same slot throughout a transaction.
    pub fn open_slots<'a>(&mut self, scopes: impl IntoIterator<Item = Scope<'a>>) -> Result<Vec<Slot>> {
        self.cells.open(&scopes.into_iter().map(Address::from).collect::<Vec<_>>())
    }

    /// The slot of each window, given by its key's slot and its number.
    pub fn open_window_slots(&mut self, windows: impl IntoIterator<Item = (Slot, i64)>) -> Result<Vec<Slot>> {
        let windows: Vec<_> =
            windows.into_iter().map(|(key, number)| (self.cells.row_key(key).clone(), number)).collect();
        self.open_slots(windows.iter().map(|(row_key, number)| Scope::Window(Address::parse(row_key).head, *number)))
    }

    /// How many slots the transaction has, counting those that it opened for itself.
    pub fn slot_count(&self) -> usize {
        self.cells.slots()
    }

    /// The key that a slot belongs to; empty for the task's slot.
    #[inline]
    pub fn key(&self, slot: Slot) -> &[u8] {
        Address::parse(self.cells.row_key(slot)).head
    }

    /// Whether no state or timer is stored for a slot.
    #[inline]
    pub fn is_vacant(&self, slot: Slot) -> bool {
        self.cells.is_vacant(slot)
    }

    /// Whether [`Self::note_event_time`] matters.
    pub fn has_event_time_ttl(&self) -> bool {
        self.sweeps.iter().any(|sweep| sweep.ttl.clock == TimeDomain::Event)
    }

    /// Notes the time of one of a slot's records. Under a TTL on event time, its writes are stamped with the newest.
    pub fn note_event_time(&mut self, slot: Slot, time: Timestamp) {
        let times = self.slot_times_mut(slot);
        times.newest = times.newest.max(time);
    }

    /// Notes that a slot is open for a timer. Its state is then as it was at the timer's time, however far the
    /// watermark has jumped.
    pub fn note_timer_time(&mut self, slot: Slot, time: Timestamp) {
        let times = self.slot_times_mut(slot);
        *times = SlotTimes { clock: times.clock.min(time), newest: time };
    }

    /// How much memory the open transaction has added.
    pub fn transaction_bytes(&self) -> usize {
        self.cells.growth_bytes()
    }

    /// Ends the transaction and keeps what it did.
    pub fn commit(&mut self) -> Result<()> {
        self.slot_times.clear();
        self.expose_earliest_timers()?;
        for mut garbage in self.cells.commit() {
            let mut has_more = true;
            while has_more {
                has_more = self.cells.delete_some(&mut garbage)?;
                self.commit()?;
            }
        }
        self.keep_within_memory()
    }

    /// Ends the transaction and undoes what it did.
    pub fn rollback(&mut self) {
        self.slot_times.clear();
        self.cells.rollback();
    }

    /// Does a bounded share of the upkeep: reclaims expired state and the rows of removed keys. Call it between
    /// transactions, and again at [`Self::next_upkeep`] if there is no traffic.
    pub fn maintain(&mut self) -> Result<()> {
        let horizons = self.horizons();
        for sweep in &mut self.sweeps {
            sweep.run(&mut self.cells.table, horizons.cells[sweep.column.0]);
        }
        if let Some(disk) = &mut self.cells.disk {
            self.has_vacant_rows |= disk.finish_writes(&mut self.cells.table)?;
            disk.reclaim(&self.specs, &horizons)?;
        }
        if self.has_vacant_rows && self.cells.disk.as_ref().is_none_or(Disk::is_idle) {
            self.has_vacant_rows = self.cells.table.release_vacant(1 << 14);
        }
        self.keep_within_memory()
    }

    /// Waits for what [`Self::maintain`] has left running in the background, so that a last snapshot gains from it.
    pub fn await_upkeep(&mut self) {
        self.cells.disk.iter_mut().for_each(Disk::await_compaction);
    }

    /// The processing time at which [`Self::maintain`] may have more to do.
    pub fn next_upkeep(&self) -> Option<Timestamp> {
        let is_compacting = self.cells.disk.as_ref().is_some_and(Disk::is_compacting);
        let is_behind = is_compacting || self.has_vacant_rows || self.sweeps.iter().any(Sweep::is_behind);
        let on_wall_clock = self.sweeps.iter().filter(|sweep| sweep.ttl.clock == TimeDomain::Processing);
        let delay = on_wall_clock.map(|sweep| (sweep.ttl.millis / 8).clamp(10, 10_000)).chain(is_behind.then_some(10));
        delay.min().map(|millis| self.clocks.now.plus(millis))
    }

    /// The rows in memory: one for each key, window and page.
    pub fn rows_in_memory(&self) -> usize {
        self.cells.table.rows()
    }

    /// The memory that those rows take.
    pub fn memory_bytes(&self) -> usize {
        self.cells.table.memory_bytes()
    }

    /// The limit on the bytes of this store and those that share its backend, unless only the disk sets one.
    pub fn limit_bytes(&self) -> Option<u64> {
        self.share.limit_bytes()
    }

    /// The size of the files in RocksDB; zero on the heap.
    pub fn disk_bytes(&self) -> Result<u64> {
        self.cells.disk.as_ref().map_or(Ok(0), Disk::file_bytes)
    }

    /// How a state is laid out, and what its TTL means for a slot at this moment.
    #[inline(always)]
    pub(crate) fn life(&self, state: StateId, slot: Slot) -> Life {
        let spec = &self.specs[state.0 as usize];
        let layout = Layout::of(spec);
        let Some(ttl) = spec.ttl else { return Life::endless(state.into(), layout) };
        let (clock, access) = match (ttl.clock, self.slot_times.get(slot.index())) {
            (TimeDomain::Event, Some(times)) => (times.clock, times.newest.max(times.clock)),
            (domain, _) => (self.clocks.of(domain), self.clocks.of(domain)),
        };
        Life::limited(state.into(), layout, ttl, clock, access, self.cells.get(slot, state.into()))
    }

    /// What may be dropped in the background. On event time that waits until the timers have fired, as their
    /// callbacks still see the state of their own time.
    pub(crate) fn horizons(&self) -> Horizons {
        let clocks = Clocks { watermark: self.fired[TimeDomain::Event as usize], ..self.clocks };
        let horizon = |spec| clocks.horizon_of(spec);
        let timers = [Timestamp::MIN; ColumnId::TIMER_COLUMNS];
        Horizons { cells: timers.into_iter().chain(self.specs.iter().map(horizon)).collect(), fired: self.fired }
    }

    fn keep_within_memory(&mut self) -> Result<()> {
        let budget = self.share.cache_bytes();
        if self.cells.disk.is_some() && self.cells.table.memory_bytes() > budget / 8 * 7 {
            let horizons = self.horizons();
            if let Cells { disk: Some(disk), table, .. } = &mut self.cells {
                disk.make_room(table, budget, &horizons, self.firing)?;
            }
        }
        self.report_size()
    }

    /// Tells the backend what the store takes, which fails if that is too much.
    pub(crate) fn report_size(&mut self) -> Result<()> {
        /// A length, a time and an empty value.
        const TIMER_BYTES: usize = 10;
        let table = &self.cells.table;
        if let Some([bytes, timers]) = &mut self.share.claims {
            let on_disk = self.cells.disk.as_ref().map(|disk| disk.size).unwrap_or_default();
            // Each key's timers have a byte of header.
            let timer_bytes =
                table.columns()[..ColumnId::TIMER_COLUMNS].iter().map(|cells| cells.content_bytes() - cells.filled());
            // The cache is mostly a copy of what is on disk, or else it is all that there is.
            bytes.set(on_disk.bytes.max(table.memory_bytes() as u64))?;
            timers.set(on_disk.keys_with_timers.max((timer_bytes.sum::<usize>() / TIMER_BYTES) as u64))?;
        }
        self.share.report(table.memory_bytes())
    }

    fn slot_times_mut(&mut self, slot: Slot) -> &mut SlotTimes {
        if self.slot_times.len() <= slot.index() {
            let unknown = SlotTimes { clock: self.clocks.watermark, newest: Timestamp::MIN };
            self.slot_times.resize(self.cells.slots(), unknown);
        }
        &mut self.slot_times[slot.index()]
    }
}
