//! Builds a store from the snapshots of an operator's tasks, at any parallelism and on either backend.

use std::fs;
use std::ops::Range;
use std::path::Path;

use ecow::EcoBytes;
use weir_records::Timestamp;

use super::log::{self, LogWriter};
use super::read::Reader;
use super::{Saved, SavedFile, SavedFormat, SavedTask};
use crate::address::Address;
use crate::cell::Layout;
use crate::expiry::Rewrite;
use crate::rocks::Disk;
use crate::spec::ColumnId;
use crate::table::Table;
use crate::{Backend, Clocks, Error, KeyGroup, Result, Scope, StateId, StateKind, StateSpec, Store, Task};
use crate::{TimeDomain, packed};

const TASK_GROUP: Range<KeyGroup> = KeyGroup::TASK..KeyGroup(KeyGroup::TASK.0 + 1);
const ALL_GROUPS: Range<KeyGroup> = KeyGroup(0)..TASK_GROUP.end;

impl Store {
    /// The store of `task`, from the snapshots of all the tasks of one checkpoint, in order.
    ///
    /// States are matched by name. A saved state is dropped unless `specs` has one that [`StateSpec::can_read`] it, so
    /// check first. A TTL that is switched on starts at `now`, or at the newest event time.
    pub fn restore(
        specs: Vec<StateSpec>,
        backend: &Backend,
        task: Task,
        saved: &[SavedTask],
        now: Timestamp,
    ) -> Result<Self> {
        let saved_clocks = saved.iter().fold(Clocks::START, |clocks, old| clocks.latest(old.saved.clocks));
        let clocks = Clocks { now: saved_clocks.now.max(now), ..saved_clocks };
        let format = if backend.rocksdb_parts().is_some() { SavedFormat::RocksDb } else { SavedFormat::Log };
        // Where nothing about the task has changed, it carries on with its own files.
        let own = saved.get(task.index).filter(|own| {
            let is_kept = |old: &StateSpec| specs.iter().any(|new| new.can_read(old) && !needs_rewrite(old, new));
            own.may_share_files
                && own.saved.task == task
                && own.saved.format == format
                && own.saved.states.iter().all(is_kept)
        });
        let adopted = own.map(|own| own.directory.as_path());
        let disk = backend.rocksdb_parts().map(|parts| Disk::open(parts, &specs, adopted)).transpose()?;
        let mut store = Self::with_disk(specs, backend, task, disk);
        let fired = |domain: TimeDomain| saved.iter().map(|old| old.saved.fired[domain as usize]).min();
        store.fired = TimeDomain::ALL.map(|domain| fired(domain).unwrap_or(Timestamp::MIN));
        store.has_base_snapshot = own.is_some();
        store.clocks = saved_clocks;
        let horizons = store.horizons();
        store.clocks = clocks;

        match (own, &mut store.cells.disk) {
            (Some(_), Some(disk)) => {
                disk.assume_evicted(store.fired);
                disk.date_compactions(&horizons);
            }
            (Some(own), None) => store.adopt_log(own)?,
            (None, _) => store.copy_keyed_state(saved)?,
        }
        for (state, spec) in (0..).map(StateId).zip(store.specs.clone()) {
            if spec.kind == StateKind::UnionList || !spec.kind.is_keyed() && own.is_none() {
                store.deal_task_state(state, &spec, saved, backend)?;
            }
        }
        store.commit()?;
        Ok(store)
    }

    /// One task's store just as it was saved, to be read. Its clocks stand still, and no state is dealt anew.
    pub fn reopen(task: &SavedTask, backend: &Backend) -> Result<Self> {
        Self::reopen_groups(task, backend, ALL_GROUPS)
    }

    /// As [`Self::reopen`], to read only one key or, without one, what belongs to the task. Little else is loaded.
    pub fn reopen_for(key: Option<&[u8]>, task: &SavedTask, backend: &Backend) -> Result<Self> {
        let group = key.map_or(KeyGroup::TASK, KeyGroup::of);
        Self::reopen_groups(task, backend, group..KeyGroup(group.0 + 1))
    }

    fn reopen_groups(task: &SavedTask, backend: &Backend, groups: Range<KeyGroup>) -> Result<Self> {
        let Saved { states, clocks, fired, format, .. } = &task.saved;
        let adopted = (*format == SavedFormat::RocksDb).then_some(task.directory.as_path());
        let disk = backend.rocksdb_parts().map(|parts| Disk::open(parts, states, adopted)).transpose()?;
        let mut store = Self::with_disk(states.clone(), backend, task.saved.task, disk);
        (store.clocks, store.fired) = (*clocks, *fired);
        match store.cells.disk.as_mut().filter(|_| adopted.is_some()) {
            Some(disk) => disk.assume_evicted(*fired),
            None => store.load_groups(&[task], groups)?,
        }
        Ok(store)
    }

    /// Writes all that a snapshot holds, less what had expired, as new files in the log format: one for each column.
    ///
    /// `backend` lends memory and disk for the work.
    pub fn export(task: &SavedTask, backend: &Backend, directory: &Path) -> Result<Saved> {
        fs::create_dir_all(directory).map_err(Error::at(directory))?;
        let Saved { states, clocks, .. } = &task.saved;
        // A log may hold a cell many times, so it is replayed first. A database holds each once.
        let replayed;
        let scratch = directory.join("replayed");
        let source = if task.saved.format == SavedFormat::Log {
            let mut store = Self::open(states.clone(), backend, task.saved.task)?;
            store.load_groups(&[task], ALL_GROUPS)?;
            replayed = SavedTask {
                saved: store.snapshot(scratch.clone()).write()?,
                directory: scratch,
                may_share_files: false,
            };
            &replayed
        } else {
            task
        };
        let reader = Reader::open(source)?;
        let mut files = Vec::new();
        for (position, column) in ColumnId::names(states).into_iter().enumerate() {
            let purge = ColumnId(position).spec(states).and_then(|spec| purge_of(spec, *clocks));
            let name = log::file_name(position as u64);
            let mut file = LogWriter::create(directory.join(&name))?;
            let mut is_used = false;
            reader.read(&column, ALL_GROUPS, |pairs| {
                let live = packed::pairs(pairs).map(|(row_key, cell)| (row_key, rewritten(purge, cell)));
                live.filter(|(_, cell)| !cell.is_empty()).try_for_each(|(row_key, cell)| {
                    is_used = true;
                    file.add(row_key, &cell)
                })
            })?;
            file.finish()?;
            files.extend(is_used.then_some(SavedFile { name, column: Some(column) }));
        }
        Ok(Saved { format: SavedFormat::Log, files, ..task.saved.clone() })
    }

    fn adopt_log(&mut self, own: &SavedTask) -> Result<()> {
        self.load_groups(&[own], ALL_GROUPS)?;
        // What was loaded is what the files hold, so none of it counts as changed.
        self.cells.table.freeze();
        self.has_vacant_rows = true;
        for (position, column) in ColumnId::names(&self.specs).iter().enumerate() {
            for file in own.files_of(column) {
                let path = own.directory.join(&file.name);
                self.log.adopt(ColumnId(position), file, fs::metadata(&path).map_err(Error::at(&path))?.len() as usize);
            }
        }
        Ok(())
    }

    fn copy_keyed_state(&mut self, saved: &[SavedTask]) -> Result<()> {
        let groups = self.task.groups();
        let sources: Vec<_> = saved.iter().filter(|old| share_groups(old.saved.task, self.task)).collect();
        self.load_groups(&sources, groups)
    }

    /// Writes the cells of some key groups into an empty store, without reading from its database.
    fn load_groups(&mut self, sources: &[&SavedTask], groups: Range<KeyGroup>) -> Result<()> {
        let mut has_spilled = false;
        for source in sources {
            let reader = Reader::open(source)?;
            for (position, name) in ColumnId::names(&self.specs).iter().enumerate() {
                let column = ColumnId(position);
                let mut rewrite = None;
                if let Some(new) = column.spec(&self.specs) {
                    let Some(old) = source.saved.states.iter().find(|old| new.can_read(old)) else { continue };
                    rewrite = needs_rewrite(old, new).then(|| rewrite_of(old, new, source.saved.clocks, self.clocks));
                }
                reader.read(name, groups.clone(), |pairs| {
                    load_pairs(&mut self.cells.table, column, pairs, rewrite, has_spilled);
                    if self.cells.disk.is_some() && self.cells.table.memory_bytes() > self.share.cache_bytes() {
                        has_spilled = true;
                        self.spill()?;
                    }
                    self.report_size()
                })?;
            }
        }
        // After a spill, a row in the table may lack cells that the database has.
        if has_spilled { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let horizons = self.horizons();
        if let Some(disk) = &mut self.cells.disk {
            disk.write_back_and_wait(&mut self.cells.table, &horizons)?;
            disk.assume_evicted(self.fired);
            self.cells.table = Table::new(horizons.cells.len());
        }
        Ok(())
    }

    /// Gives this task its part of a state that belongs to tasks.
    fn deal_task_state(
        &mut self,
        state: StateId,
        spec: &StateSpec,
        saved: &[SavedTask],
        backend: &Backend,
    ) -> Result<()> {
        let Task { index, parallelism } = self.task;
        let is_dealt = spec.kind == StateKind::SplitList && saved.len() != parallelism;
        let task = self.task;
        let sources = saved
            .iter()
            .enumerate()
            .filter(|&(old, _)| inherits(task, spec.kind, Task { index: old, parallelism: saved.len() }));
        let mut slot = self.open_slots([Scope::Task])?[0];
        self.clear(state, slot);
        let mut add = |key: Option<&[u8]>, value: &[u8]| {
            // The state may be larger than memory, and only what has been committed can leave it.
            if self.transaction_bytes() > 1 << 20 {
                self.commit()?;
                slot = self.open_slots([Scope::Task])?[0];
            }
            match key {
                Some(key) => self.map_put(state, slot, key, value),
                None => self.list_append(state, slot, value),
            }
        };
        let mut owners = (0..parallelism).cycle();
        for (_, source) in sources {
            let mut old = Self::open(vec![spec.clone()], &backend.unlimited_if_heap(), source.saved.task)?;
            old.load_groups(&[source], TASK_GROUP)?;
            let old_slot = old.open_slots([Scope::Task])?[0];
            if spec.kind == StateKind::Broadcast {
                old.map_for_each(StateId(0), old_slot, |key, value| add(Some(key), value))?;
            } else {
                let is_mine = |owner| !is_dealt || owner == Some(index);
                old.list_for_each(StateId(0), old_slot, |_, element| {
                    if is_mine(owners.next()) { add(None, element) } else { Ok(()) }
                })?;
            }
        }
        self.commit()
    }
}

impl Saved {
    /// Whether [`Store::restore`] reads one of its files to make the store of `task`.
    pub fn is_needed_by(&self, task: Task, file: &SavedFile) -> bool {
        // A database opens only as a whole.
        let Some(column) = file.column.as_deref().filter(|_| self.format == SavedFormat::Log) else { return true };
        let position = ColumnId::names(&self.states).iter().position(|name| name == column);
        match position.and_then(|position| ColumnId(position).spec(&self.states)) {
            Some(spec) if !spec.kind.is_keyed() => inherits(task, spec.kind, self.task),
            _ => share_groups(task, self.task),
        }
    }
}

fn share_groups(a: Task, b: Task) -> bool {
    let (a, b) = (a.groups(), b.groups());
    a.start < b.end && b.start < a.end
}

/// Whether `task` gets any of what `old` has of a state that belongs to tasks.
fn inherits(task: Task, kind: StateKind, old: Task) -> bool {
    let is_dealt = kind == StateKind::SplitList && old.parallelism != task.parallelism;
    is_dealt || kind == StateKind::UnionList || old.index == task.index % old.parallelism
}

fn load_pairs(table: &mut Table, column: ColumnId, pairs: &[u8], rewrite: Option<Rewrite>, may_be_on_disk: bool) {
    let (addresses, cells): (Vec<_>, Vec<_>) =
        packed::pairs(pairs).map(|(key, cell)| (Address::parse(key), cell)).unzip();
    let mut emptied = Vec::new();
    for (row, cell) in table.find_or_add(&addresses).into_iter().zip(cells) {
        let cell = rewritten(rewrite, cell);
        if cell.is_empty() {
            emptied.push(row);
        }
        if may_be_on_disk {
            table.persisted.grow_and_insert(row);
        }
        table.edit(row, column, |old| *old = cell);
        table.record_change(row, column);
    }
    table.release(emptied);
}

fn rewritten(rewrite: Option<Rewrite>, cell: &[u8]) -> EcoBytes {
    rewrite.map_or_else(|| cell.into(), |rewrite| rewrite.apply(cell))
}

/// Whether the stamps would be misread, or a longer TTL would revive what had expired.
fn needs_rewrite(old: &StateSpec, new: &StateSpec) -> bool {
    match (old.ttl, new.ttl) {
        (Some(old), Some(new)) => old.clock != new.clock || old.millis < new.millis,
        (old, new) => old.is_some() != new.is_some(),
    }
}

fn purge_of(spec: &StateSpec, clocks: Clocks) -> Option<Rewrite> {
    spec.ttl.map(|_| Rewrite::purge(Layout::of(spec), clocks.horizon_of(spec)))
}

fn rewrite_of(old: &StateSpec, new: &StateSpec, old_clocks: Clocks, clocks: Clocks) -> Rewrite {
    let new_clock = new.ttl.map(|ttl| ttl.clock).filter(|&clock| old.ttl.is_none_or(|old| old.clock != clock));
    Rewrite {
        from: Layout::of(old),
        to: Layout::of(new),
        horizon: old_clocks.horizon_of(old),
        restamp: new_clock.map(|clock| match clock {
            TimeDomain::Event => clocks.newest_event.max(clocks.watermark).max(Timestamp::MIN.plus(1)),
            TimeDomain::Processing => clocks.now,
        }),
    }
}
