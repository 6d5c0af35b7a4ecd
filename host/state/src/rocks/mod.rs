//! RocksDB under the table: fetching what the table lacks, and making room in it.
//!
//! A row in the table is whole and up to date. Changed rows go to the database in large sorted files, off the task,
//! and only a row that the database holds as it is may be evicted.

pub(crate) mod database;
mod evicted;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use database::{Database, GROUP_BYTES, append_database_key};
use ecow::EcoBytes;
use evicted::Evicted;
use weir_records::Timestamp;
use writer::WriteBack;
pub(crate) use writer::{Ticket, Writer};

use crate::address::Address;
use crate::spec::ColumnId;
use crate::table::{Table, unset};
use crate::{Result, StateSpec, TimeDomain};

/// What the database need no longer keep.
#[derive(Debug, Clone)]
pub(crate) struct Horizons {
    /// For each column, the stamp at or before which a cell has expired.
    pub cells: Vec<Timestamp>,
    /// For each domain, the time up to which timers have fired.
    pub fired: [Timestamp; 2],
}

/// RocksDB's estimates of what is live in its files.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Size {
    pub bytes: u64,
    pub keys_with_timers: u64,
}

pub(crate) struct Disk {
    /// As it was when files last arrived or were compacted.
    pub size: Size,
    writer: Arc<Writer>,
    evicted: Evicted,
    /// Whether each column's family may hold anything.
    is_used: Vec<bool>,
    has_unfinished_writes: bool,
    /// Whether files have arrived since their removals were last counted.
    has_new_files: bool,
    /// For each domain, the first entry of the due list that may be an evicted key's.
    next_due: [Option<Vec<u8>>; 2],
    /// The row that eviction looks at next.
    hand: usize,
    /// For each column, its horizon when it was last compacted whole.
    compacted_at: Vec<Option<Timestamp>>,
    write_thread: Option<JoinHandle<()>>,
    compaction_thread: Option<JoinHandle<()>>,
}

impl Disk {
    pub fn open(parts: (&Path, &rocksdb::Cache), specs: &[StateSpec], checkpoint: Option<&Path>) -> Result<Self> {
        let database = Database::open(parts, specs, checkpoint)?;
        let has_files = |column| Ok(database.property(database.family(column), "rocksdb.total-sst-files-size")? > 0);
        let is_used: Vec<bool> = database.columns().map(has_files).collect::<Result<_>>()?;
        Ok(Self {
            compacted_at: is_used.iter().map(|&is_used| is_used.then_some(Timestamp::MIN)).collect(),
            size: database.size()?,
            writer: Arc::new(Writer::new(database)),
            evicted: Evicted::Nothing,
            is_used,
            has_unfinished_writes: false,
            has_new_files: true,
            next_due: [None, None],
            hand: 0,
            write_thread: None,
            compaction_thread: None,
        })
    }

    /// Notes that the database holds rows of which the table knows nothing.
    pub fn assume_evicted(&mut self, fired: [Timestamp; 2]) {
        self.evicted = if self.is_used.contains(&true) { Evicted::Anything } else { Evicted::Nothing };
        for domain in TimeDomain::ALL.map(|domain| domain as usize) {
            self.next_due[domain] = self.is_used[domain].then(|| fired[domain].plus(1).to_sortable().to_vec());
        }
    }

    /// Until this holds, the table has every row.
    pub fn has_evicted(&self) -> bool {
        !matches!(self.evicted, Evicted::Nothing)
    }

    pub fn is_idle(&self) -> bool {
        !self.has_unfinished_writes
    }

    /// Fills in the rows from `first` on, which have just been added to the table.
    pub fn fetch(&self, table: &mut Table, first: usize) -> Result<()> {
        if !self.has_evicted() || first == table.rows() {
            return Ok(());
        }
        let mut buffer = Vec::new();
        let spans: Vec<_> = (first..table.rows())
            .filter(|&row| self.evicted.may_include(table.hash_of_row(row)))
            .map(|row| {
                let start = buffer.len();
                append_database_key(&mut buffer, table.keys().get(row));
                (start..buffer.len(), row)
            })
            .collect();
        let mut keys: Vec<(&[u8], usize)> = spans.into_iter().map(|(span, row)| (&buffer[span], row)).collect();
        keys.sort_unstable();
        let database = &self.writer.database;
        for column in database.columns().filter(|column| self.is_used[column.0]) {
            // Each result pins its block, so they are taken a few at a time.
            for keys in keys.chunks(128) {
                let cells =
                    database.db.batched_multi_get_cf(database.family(column), keys.iter().map(|key| key.0), true);
                for (&(_, row), cell) in keys.iter().zip(cells) {
                    if let Some(cell) = cell? {
                        table.load(row, column, EcoBytes::from(&cell[..]));
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads one cell of a row that is not in the table.
    pub fn read(&self, table: &Table, address: Address<'_>, column: ColumnId) -> Result<EcoBytes> {
        if !self.evicted.may_include(table.hash(address)) {
            return Ok(EcoBytes::new());
        }
        let mut key = Vec::new();
        append_database_key(&mut key, &address.to_row_key());
        let database = &self.writer.database;
        Ok(database.db.get_pinned_cf(database.family(column), key)?.map_or_else(EcoBytes::new, |cell| cell[..].into()))
    }

    /// Calls `each` on a column's row keys while it returns true, and moves `from` past them.
    pub fn scan_row_keys(
        &self,
        column: ColumnId,
        from: &mut Vec<u8>,
        mut each: impl FnMut(&[u8]) -> bool,
    ) -> Result<()> {
        let database = &self.writer.database;
        database::scan(&database.db, database.family(column), &from.clone(), |key, _| {
            from.clear();
            from.extend(key.iter().chain(&[0]));
            Ok(each(&key[GROUP_BYTES..]))
        })
    }

    pub fn next_timer_bound(&self, domain: TimeDomain) -> Option<Timestamp> {
        Timestamp::from_sortable(self.next_due[domain as usize].as_ref()?)
    }

    /// The row keys of the next few evicted keys that may be due at `until`.
    pub fn next_due_keys(&mut self, domain: TimeDomain, until: Timestamp) -> Result<Vec<Vec<u8>>> {
        let next_due = &mut self.next_due[domain as usize];
        let mut row_keys = Vec::new();
        let Some(from) = next_due.take_if(|from| Timestamp::from_sortable(from) <= Some(until)) else {
            return Ok(row_keys);
        };
        let database = &self.writer.database;
        database::scan(&database.db, database.due_family(domain), &from, |key, _| {
            if row_keys.len() == 64 || Timestamp::from_sortable(key) > Some(until) {
                *next_due = Some(key.to_vec());
                return Ok(false);
            }
            row_keys.push(key[size_of::<Timestamp>()..].to_vec());
            Ok(true)
        })?;
        Ok(row_keys)
    }

    /// Queues every changed row, and then a checkpoint into `directory`.
    pub fn checkpoint(&mut self, table: &mut Table, horizons: &Horizons, directory: PathBuf) -> (Arc<Writer>, Ticket) {
        (Arc::clone(&self.writer), self.enqueue(table, horizons, self.has_evicted(), Some(directory)))
    }

    /// Queues the changed rows, if there are any, and gives the ticket after which the database has them all.
    pub fn catch_up(&mut self, table: &mut Table, horizons: &Horizons) -> (Arc<Writer>, Ticket) {
        let has_changes = table.dirty_cells() > 0;
        let ticket = if has_changes { self.enqueue(table, horizons, true, None) } else { self.writer.last_ticket() };
        (Arc::clone(&self.writer), ticket)
    }

    pub fn write_back_and_wait(&mut self, table: &mut Table, horizons: &Horizons) -> Result<()> {
        let ticket = self.enqueue(table, horizons, true, None);
        self.writer.complete(ticket)?;
        self.finish_writes(table).map(drop)
    }

    /// Frees the rows that were on their way to the database, if all have arrived, and says whether it did.
    pub fn finish_writes(&mut self, table: &mut Table) -> Result<bool> {
        self.writer.check()?;
        let have_arrived = self.has_unfinished_writes && self.writer.is_idle();
        if have_arrived {
            (self.has_unfinished_writes, self.has_new_files) = (false, true);
            table.writing.clear();
            self.size = self.writer.database.size()?;
        }
        Ok(have_arrived)
    }

    /// Brings a table that is nearly full, or over its budget, back under it. Keys that are due in the pass of
    /// timers that is under way stay.
    pub fn make_room(
        &mut self,
        table: &mut Table,
        budget: usize,
        horizons: &Horizons,
        firing: Option<(TimeDomain, Timestamp)>,
    ) -> Result<()> {
        self.finish_writes(table)?;
        if table.memory_bytes() > budget {
            self.evict(table, budget - budget / 64, horizons, firing);
        }
        if table.memory_bytes() > budget {
            self.write_back_and_wait(table, horizons)?;
            self.evict(table, budget - budget / 16, horizons, firing);
        } else if self.has_evicted() && self.is_idle() && table.dirty_cells() > table.rows() / 2 {
            // Started early, a write is usually done before the clean rows run out.
            let (writer, ticket) = (Arc::clone(&self.writer), self.enqueue(table, horizons, true, None));
            // A failure is kept by the writer, and reported by the next call here.
            join(self.write_thread.replace(thread::spawn(move || drop(writer.complete(ticket)))));
        }
        Ok(())
    }

    /// Compacts a column whole, in the background, once in each of its TTLs and whenever more of it has been removed
    /// than is left. RocksDB by itself would reclaim neither without further traffic.
    pub fn reclaim(&mut self, specs: &[StateSpec], horizons: &Horizons) -> Result<()> {
        if !self.is_idle() || self.is_compacting() {
            return Ok(());
        }
        let database = &self.writer.database;
        if let finished @ Some(_) = self.compaction_thread.take() {
            join(finished);
            self.size = database.size()?;
        }
        database.publish(horizons);
        let mut due = if std::mem::take(&mut self.has_new_files) { database.mostly_removed()? } else { Vec::new() };
        for (column, compacted_at) in database.columns().zip(&mut self.compacted_at) {
            let (Some(ttl), Some(compacted_at)) = (column.spec(specs).and_then(|spec| spec.ttl), compacted_at) else {
                continue;
            };
            // Periods count from 1970, so that a job which restarts more often than its TTL still comes to the next.
            let [before, now] = [*compacted_at, horizons.cells[column.0]].map(|time| time.0.div_euclid(ttl.millis));
            if now > before && !due.contains(&column) {
                *compacted_at = horizons.cells[column.0];
                due.push(column);
            }
        }
        if !due.is_empty() {
            let writer = Arc::clone(&self.writer);
            let compact =
                move || due.into_iter().for_each(|column| writer.database.compact(writer.database.family(column)));
            join(self.compaction_thread.replace(thread::spawn(compact)));
        }
        Ok(())
    }

    pub fn await_compaction(&mut self) {
        join(self.compaction_thread.take());
    }

    pub fn is_compacting(&self) -> bool {
        self.compaction_thread.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Dates the last whole compaction of every column to the checkpoint that has been restored.
    pub fn date_compactions(&mut self, horizons: &Horizons) {
        for (compacted_at, horizon) in self.compacted_at.iter_mut().zip(&horizons.cells) {
            *compacted_at = compacted_at.and(Some(*horizon));
        }
    }

    pub fn file_bytes(&self) -> Result<u64> {
        Ok(self.writer.database.db.live_files()?.iter().map(|file| file.size as u64).sum())
    }

    fn enqueue(
        &mut self,
        table: &mut Table,
        horizons: &Horizons,
        will_be_read: bool,
        checkpoint: Option<PathBuf>,
    ) -> Ticket {
        let (rows, changed) = table.freeze();
        table.writing.union_with(&changed);
        for column in self.writer.database.columns().filter(|&column| rows.dirty_count(column) > 0) {
            self.is_used[column.0] = true;
            self.compacted_at[column.0].get_or_insert(horizons.cells[column.0]);
        }
        self.has_unfinished_writes = true;
        self.writer.enqueue(WriteBack { rows, horizons: horizons.clone(), will_be_read, checkpoint })
    }

    /// The clock algorithm: a row goes if it has not been used since the hand last passed it.
    fn evict(
        &mut self,
        table: &mut Table,
        target: usize,
        horizons: &Horizons,
        firing: Option<(TimeDomain, Timestamp)>,
    ) {
        let mut earliest = [None; 2];
        let mut looks_left = 2 * table.rows();
        while looks_left > 0 && table.rows() > 0 && table.memory_bytes() > target {
            // Rows go several at a time, so that their cache misses overlap.
            let excess_rows = (table.memory_bytes() - target).div_ceil(table.memory_bytes() / table.rows());
            let mut victims = Vec::new();
            self.hand = if self.hand < table.rows() { self.hand } else { 0 };
            while looks_left > 0 && self.hand < table.rows() && victims.len() < excess_rows.min(256) {
                let row = self.hand;
                (self.hand, looks_left) = (row + 1, looks_left - 1);
                let is_firing = |(domain, until)| table.wake(domain).get(row).is_some_and(|time| time <= until);
                if !table.is_unsaved(row) && !firing.is_some_and(is_firing) && !unset(&mut table.referenced, row) {
                    victims.push(row);
                }
            }
            for &row in &victims {
                self.evicted.add(table.hash_of_row(row), target / 12);
                for domain in TimeDomain::ALL {
                    let time = &mut earliest[domain as usize];
                    *time = table.wake(domain).get(row).into_iter().chain(*time).min();
                }
            }
            table.remove_all(&victims);
        }
        for ((next_due, time), fired) in self.next_due.iter_mut().zip(earliest).zip(horizons.fired) {
            let evicted = time.map(|time| time.max(fired.plus(1)).to_sortable().to_vec());
            *next_due = evicted.into_iter().chain(next_due.take()).min();
        }
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        join(self.write_thread.take());
        // A snapshot that is still to be written needs the database to work on.
        let holders = 1 + usize::from(self.is_compacting());
        if Arc::strong_count(&self.writer) <= holders && self.writer.is_idle() {
            self.writer.database.db.cancel_all_background_work(false);
        }
        join(self.compaction_thread.take());
    }
}

fn join(thread: Option<JoinHandle<()>>) {
    if let Some(Err(panic)) = thread.map(JoinHandle::join) {
        std::panic::resume_unwind(panic);
    }
}
