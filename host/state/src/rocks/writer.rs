//! Writes frozen rows to the database, in the order in which they were frozen.
//!
//! Any thread that needs a write to be done does it, and the ones before it. So no thread is kept for this, and a
//! snapshot that is dropped unwritten holds nothing up.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use std::{fs, io};

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{ColumnFamily, IngestExternalFileOptions, SstFileWriter};
use weir_records::Timestamp;

use super::Horizons;
use super::database::{self, Database};
use crate::address::Address;
use crate::error::retry_while_full;
use crate::spec::ColumnId;
use crate::table::Frozen;
use crate::{Error, KeyGroup, Result, TimeDomain, kinds};

/// More sorted runs than this make reads slow, so writes wait for compaction.
const MOST_RUNS: u64 = 12;
/// Fewer stale entries than this are not worth pruning.
const FEWEST_STALE_ENTRIES: u64 = 256;

pub(super) struct WriteBack {
    pub rows: Frozen,
    pub horizons: Horizons,
    /// Whether the rows may be read back soon.
    pub will_be_read: bool,
    /// Where to put a checkpoint of the database, once these rows and no later ones are in it.
    pub checkpoint: Option<PathBuf>,
}

/// A write-back's place in the order.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ticket(u64);

pub(crate) struct Writer {
    pub database: Database,
    queue: Mutex<VecDeque<WriteBack>>,
    queued: AtomicU64,
    written: AtomicU64,
    /// Held while writing. It has the column of each file in the last checkpoint.
    turn: Mutex<HashMap<String, String>>,
    failure: OnceLock<String>,
}

impl Writer {
    pub(super) fn new(database: Database) -> Self {
        let (queue, queued, written, turn, failure) = Default::default();
        Self { database, queue, queued, written, turn, failure }
    }

    pub(super) fn enqueue(&self, write: WriteBack) -> Ticket {
        lock(&self.queue).push_back(write);
        Ticket(self.queued.fetch_add(1, Ordering::SeqCst) + 1)
    }

    pub(super) fn last_ticket(&self) -> Ticket {
        Ticket(self.queued.load(Ordering::SeqCst))
    }

    pub(super) fn is_idle(&self) -> bool {
        self.written.load(Ordering::SeqCst) == self.queued.load(Ordering::SeqCst)
    }

    /// Fails if any write has.
    pub(super) fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(Error::RocksDb(failure.clone())))
    }

    /// Returns once the write-back with this ticket is in the database.
    pub fn complete(&self, ticket: Ticket) -> Result<()> {
        let mut file_columns = lock(&self.turn);
        while self.failure.get().is_none() && self.written.load(Ordering::SeqCst) < ticket.0 {
            let write = lock(&self.queue).pop_front().expect("a ticket is given for a queued write");
            match self.write(write, &mut file_columns) {
                Ok(()) => drop(self.written.fetch_add(1, Ordering::SeqCst)),
                Err(Error::RocksDb(failure)) => drop(self.failure.set(failure)),
                Err(failure) => drop(self.failure.set(failure.to_string())),
            }
        }
        self.check()
    }

    /// The column that a file of the last checkpoint belongs to.
    pub fn column_of_file(&self, name: &str) -> Option<String> {
        lock(&self.turn).get(name).cloned()
    }

    fn write(&self, write: WriteBack, file_columns: &mut HashMap<String, String>) -> Result<()> {
        let database = &self.database;
        for column in database.columns() {
            retry_while_full(|| self.write_column(&write, column))?;
            if let Some(domain) = column.timer_domain() {
                retry_while_full(|| self.write_due_list(&write, domain))?;
            }
        }
        drop(write.rows);
        // Only now, as an earlier checkpoint may have needed what compaction may drop from here on.
        database.publish(&write.horizons);
        TimeDomain::ALL
            .into_iter()
            .try_for_each(|domain| retry_while_full(|| self.prune_due_list(domain, &write.horizons)))?;
        if let Some(directory) = write.checkpoint {
            let mut files = database.db.live_files()?;
            retry_while_full(|| Ok(Checkpoint::new(&database.db)?.create_checkpoint(&directory)?))?;
            files.extend(database.db.live_files()?);
            let owners = files.iter().filter_map(|file| {
                let column = database.column_name_of(&file.column_family_name)?;
                Some((file.name.trim_start_matches('/').to_owned(), column.clone()))
            });
            *file_columns = owners.collect();
        }
        Ok(())
    }

    fn write_column(&self, write: &WriteBack, column: ColumnId) -> Result<()> {
        let (keys, cells) = (&write.rows.keys, &write.rows.columns[column.0]);
        // Sorting one group at a time keeps the sort in the processor's cache.
        let mut groups = vec![Vec::new(); usize::from(KeyGroup::TASK.0) + 1];
        for row in write.rows.changed_rows(column) {
            groups[usize::from(Address::parse(keys.get(row)).group().0)].push(row as u32);
        }
        if groups.iter().all(Vec::is_empty) {
            return Ok(());
        }
        self.ingest(self.database.family(column), write.will_be_read, |file| {
            let mut database_key = Vec::new();
            for (group, rows) in (0u16..).zip(groups) {
                let entry = |row: u32| (keys.get(row as usize).clone(), cells.get(row as usize).clone());
                let mut entries: Vec<_> = rows.into_iter().map(entry).map(|e| (sort_prefix(&e.0), e.0, e.1)).collect();
                entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1[..].cmp(&b.1[..])));
                for (_, row_key, cell) in entries {
                    database_key.clear();
                    database_key.extend_from_slice(&group.to_be_bytes());
                    database_key.extend_from_slice(&row_key);
                    if cell.is_empty() {
                        file.delete(&database_key)?;
                    } else {
                        file.put(&database_key, &cell[..])?;
                    }
                }
            }
            Ok(())
        })
    }

    /// Lists each changed key under the time of its earliest timer. Its earlier entry stays: a stale one costs one
    /// read, and compaction drops it once its time has passed.
    fn write_due_list(&self, write: &WriteBack, domain: TimeDomain) -> Result<()> {
        let (keys, timers) = (&write.rows.keys, &write.rows.columns[domain as usize]);
        // A timer that was set behind the clock is due at the clock's next step.
        let soonest = write.horizons.fired[domain as usize].plus(1);
        let entry = |row| Some((kinds::earliest_timer(keys.get(row), timers.get(row))?.max(soonest), keys.get(row)));
        let mut entries: Vec<_> = write.rows.changed_rows(domain.into()).filter_map(entry).collect();
        if entries.is_empty() {
            return Ok(());
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1[..].cmp(&b.1[..])));
        self.ingest(self.database.due_family(domain), false, |file| {
            entries
                .iter()
                .try_for_each(|(time, row_key)| Ok(file.put([&time.to_sortable(), &row_key[..]].concat(), [])?))
        })
    }

    /// Once most of a due list is stale, keeps only the entries that are not. A far timer that each record moves
    /// would otherwise leave an entry in every write-back until its time came.
    fn prune_due_list(&self, domain: TimeDomain, horizons: &Horizons) -> Result<()> {
        let database = &self.database;
        let (due, timers) = (database.due_family(domain), database.family(domain.into()));
        let count = |family| database.property(family, "rocksdb.estimate-num-keys");
        if count(due)? <= 4 * count(timers)? + FEWEST_STALE_ENTRIES {
            return Ok(());
        }
        let (fired, mut database_key) = (horizons.fired[domain as usize], Vec::new());
        self.ingest(due, false, |file| {
            database::scan(&database.db, due, &fired.plus(1).to_sortable(), |entry, _| {
                let row_key = &entry[size_of::<Timestamp>()..];
                database_key.clear();
                database::append_database_key(&mut database_key, row_key);
                let cell = database.db.get_pinned_cf(timers, &database_key)?;
                let earliest = cell.and_then(|cell| kinds::earliest_timer(row_key, &cell));
                if earliest.is_none_or(|time| time > fired && Some(time) != Timestamp::from_sortable(entry)) {
                    file.delete(entry)?;
                }
                Ok(true)
            })
        })?;
        database.compact(due);
        Ok(())
    }

    fn ingest(
        &self,
        family: &ColumnFamily,
        will_be_read: bool,
        fill: impl FnOnce(&mut SstFileWriter<'_>) -> Result<()>,
    ) -> Result<()> {
        let database = &self.database;
        let path = database.directory.path().join("ingest");
        let mut file = SstFileWriter::create(&database.file_options);
        file.open(&path)?;
        // A file that overlaps no other would go straight to the last level and never be merged, so all share a key.
        file.delete([0])?;
        fill(&mut file)?;
        file.finish()?;
        if will_be_read {
            // The writer drops the file from the page cache. One pass brings it back faster than lookups would.
            fs::File::open(&path)
                .and_then(|mut file| io::copy(&mut file, &mut io::sink()))
                .map_err(Error::at(&path))?;
        }
        let mut options = IngestExternalFileOptions::default();
        options.set_move_files(true);
        database.db.ingest_external_file_cf_opts(family, &options, vec![&path])?;
        let runs = || database.db.property_value_cf(family, "rocksdb.num-files-at-level0");
        while runs()?.and_then(|runs| runs.parse().ok()) > Some(MOST_RUNS) {
            if database.property(family, "rocksdb.background-errors")? > 0 {
                return Err(Error::RocksDb(format!(
                    "compaction has failed in {}; is the disk full?",
                    database.directory.path().display()
                )));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }
}

/// A number that orders keys by their first sixteen bytes.
fn sort_prefix(key: &[u8]) -> u128 {
    let mut prefix = [0; 16];
    let length = key.len().min(prefix.len());
    prefix[..length].copy_from_slice(&key[..length]);
    u128::from_be_bytes(prefix)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no writer has panicked")
}
