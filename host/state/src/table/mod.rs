//! Rows of cells in memory: all the state on the heap, and the cache in front of RocksDB.
//!
//! Rows are dense. Removing one moves the last into its place, so memory shrinks with the state, and a row's number
//! holds only until the next removal.

mod column;
mod index;
mod wake;

use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;

pub(crate) use column::Column;
use ecow::EcoBytes;
use fixedbitset::FixedBitSet;
pub(crate) use index::Index;
use wake::WakeTree;

use crate::address::Address;
use crate::spec::ColumnId;
use crate::{TimeDomain, kinds};

/// Up to this many rows stay in the processor's cache, so fetching ahead would only cost time.
const CACHED_ROWS: usize = 1 << 9;
/// The index is in parts that grow one at a time, so that growing takes neither a long pause nor a second index.
const INDEX_PARTS: usize = 16;

pub(crate) struct Table {
    rows: usize,
    index: [Index; INDEX_PARTS],
    /// Seeded at random, so that input cannot be made to collide.
    hasher: foldhash::fast::RandomState,
    keys: Column,
    columns: Vec<Column>,
    wake: [WakeTree; ColumnId::TIMER_COLUMNS],
    /// For each column, the rows that have changed since the last freeze.
    dirty: Vec<FixedBitSet>,
    dirty_cells: usize,
    /// Rows that a snapshot or the database may hold, so that their removal must be recorded.
    pub persisted: FixedBitSet,
    /// Rows that were empty when last changed, and stay until that has been recorded.
    vacant: FixedBitSet,
    /// Rows on their way to the database.
    pub writing: FixedBitSet,
    /// Rows used since eviction last passed them.
    pub referenced: FixedBitSet,
}

/// The table at one moment, and what had changed since the freeze before.
pub(crate) struct Frozen {
    pub rows: usize,
    pub keys: Column,
    pub columns: Vec<Column>,
    dirty: Vec<FixedBitSet>,
    persisted: FixedBitSet,
}

impl Frozen {
    /// The rows whose cell must be written, or whose emptiness must be.
    pub fn changed_rows(&self, column: ColumnId) -> impl Iterator<Item = usize> {
        let cells = &self.columns[column.0];
        self.dirty[column.0].ones().filter(|&row| self.persisted.contains(row) || !cells.get(row).is_empty())
    }

    pub fn dirty_count(&self, column: ColumnId) -> usize {
        self.dirty[column.0].count_ones(..)
    }
}

impl Table {
    pub fn new(columns: usize) -> Self {
        Self {
            rows: 0,
            index: Default::default(),
            hasher: Default::default(),
            keys: Column::default(),
            columns: vec![Column::default(); columns],
            wake: Default::default(),
            dirty: vec![FixedBitSet::new(); columns],
            dirty_cells: 0,
            persisted: FixedBitSet::new(),
            vacant: FixedBitSet::new(),
            writing: FixedBitSet::new(),
            referenced: FixedBitSet::new(),
        }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn keys(&self) -> &Column {
        &self.keys
    }

    #[inline]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    #[inline]
    pub fn cell(&self, row: usize, column: ColumnId) -> &EcoBytes {
        self.columns[column.0].get(row)
    }

    /// Changes a cell. Follow it with [`Self::record_change`], unless the change is undone.
    #[inline(always)]
    pub fn edit<T>(&mut self, row: usize, column: ColumnId, change: impl FnOnce(&mut EcoBytes) -> T) -> T {
        self.columns[column.0].edit(row, change)
    }

    /// Fills in a cell with what is stored elsewhere, which is no change.
    pub fn load(&mut self, row: usize, column: ColumnId, cell: EcoBytes) {
        self.columns[column.0].set(row, cell);
        self.persisted.grow_and_insert(row);
        self.reschedule(row, column);
    }

    #[inline]
    pub fn record_change(&mut self, row: usize, column: ColumnId) {
        if !self.dirty[column.0].contains(row) {
            self.dirty[column.0].grow_and_insert(row);
            self.dirty_cells += 1;
        }
        self.reschedule(row, column);
    }

    pub fn wake(&self, domain: TimeDomain) -> &WakeTree {
        &self.wake[domain as usize]
    }

    pub fn wake_mut(&mut self, domain: TimeDomain) -> &mut WakeTree {
        &mut self.wake[domain as usize]
    }

    pub fn find(&self, address: Address<'_>) -> Option<usize> {
        let hash = self.hash(address);
        self.index[part_of(hash)].find(hash, |row| address.has_row_key(self.keys.get(row))).ok()
    }

    /// The row of each address. Rows that are new come after all the old ones, and are empty.
    pub fn find_or_add(&mut self, addresses: &[Address<'_>]) -> Vec<usize> {
        let hashes: Vec<u32> = addresses.iter().map(|&address| self.hash(address)).collect();
        self.fetch_buckets_ahead(&hashes);
        // The first row with the same hash is nearly always the one. Any other number is found wrong below.
        let likely_row = |&hash: &u32| self.index[part_of(hash)].find(hash, |_| true).unwrap_or(self.rows);
        let mut rows: Vec<usize> = hashes.iter().map(likely_row).collect();
        self.fetch_column_ahead(&self.keys, &rows);
        for ((row, &address), hash) in rows.iter_mut().zip(addresses).zip(hashes) {
            let (index, keys) = (&mut self.index[part_of(hash)], &mut self.keys);
            if !address.has_row_key(keys.get(*row)) {
                *row = index.find(hash, |row| address.has_row_key(keys.get(row))).unwrap_or_else(|vacancy| {
                    index.insert(vacancy, hash, self.rows);
                    keys.edit(self.rows, |key| address.write_row_key(key));
                    self.rows += 1;
                    self.rows - 1
                });
            }
        }
        rows
    }

    /// Brings the rows' cells into the processor's cache.
    pub fn fetch_cells_ahead(&self, rows: &[usize]) {
        self.columns.iter().for_each(|column| self.fetch_column_ahead(column, rows));
    }

    #[inline]
    pub fn is_empty(&self, row: usize) -> bool {
        self.columns.iter().all(|column| column.filled() == 0 || column.get(row).is_empty())
    }

    /// Whether the row differs from what the database or the last snapshot holds.
    pub fn is_unsaved(&self, row: usize) -> bool {
        self.writing.contains(row) || self.dirty.iter().any(|dirty| dirty.contains(row))
    }

    pub fn dirty_cells(&self) -> usize {
        self.dirty_cells
    }

    /// Removes those of the rows that are empty, or marks them to go once their removal has been recorded.
    pub fn release(&mut self, mut rows: Vec<usize>) {
        rows.sort_unstable();
        rows.dedup();
        rows.retain(|&row| {
            let is_empty = self.is_empty(row);
            let is_unrecorded = is_empty && self.persisted.contains(row) && self.is_unsaved(row);
            if is_unrecorded {
                self.vacant.grow_and_insert(row);
            } else {
                unset(&mut self.vacant, row);
            }
            is_empty && !is_unrecorded
        });
        self.remove_all(&rows);
    }

    /// Removes some of the rows whose removal has been recorded, and says whether there may be more.
    pub fn release_vacant(&mut self, limit: usize) -> bool {
        let rows: Vec<_> = self.vacant.ones().rev().filter(|&row| !self.is_unsaved(row)).take(limit).collect();
        let has_more = rows.len() == limit;
        self.release(rows);
        has_more
    }

    /// Removes rows, which are given in ascending order.
    pub fn remove_all(&mut self, rows: &[usize]) {
        // From the end, so that no row in the list is moved before its turn.
        for rows in rows.rchunks(256) {
            let first_moved = self.rows - rows.len();
            let hashes: Vec<_> = rows.iter().map(|&row| self.hash_of_row(row)).collect();
            let mut last_hashes: Vec<_> = (first_moved..self.rows).map(|row| self.hash_of_row(row)).collect();
            self.fetch_buckets_ahead(&hashes);
            self.fetch_buckets_ahead(&last_hashes);
            for (&row, hash) in rows.iter().zip(hashes).rev() {
                let last_hash = last_hashes[self.rows - 1 - first_moved];
                self.remove(row, hash, last_hash);
                if let Some(among_last) = row.checked_sub(first_moved) {
                    last_hashes[among_last] = last_hash;
                }
            }
        }
    }

    fn remove(&mut self, row: usize, hash: u32, last_hash: u32) {
        let last = self.rows - 1;
        self.index[part_of(hash)].remove(hash, row);
        if row != last {
            self.index[part_of(last_hash)].renumber(last_hash, last, row);
        }
        self.columns.iter_mut().chain([&mut self.keys]).for_each(|column| column.swap_remove(row, last));
        self.wake.iter_mut().for_each(|wake| wake.swap_remove(row, last));
        self.dirty_cells -= self.dirty.iter().filter(|dirty| dirty.contains(row)).count();
        let flags = [&mut self.persisted, &mut self.vacant, &mut self.writing, &mut self.referenced];
        for bits in self.dirty.iter_mut().chain(flags) {
            unset(bits, row);
            if unset(bits, last) {
                bits.insert(row);
            }
        }
        self.rows = last;
    }

    /// Takes a snapshot, after which every row counts as unchanged. Rows that had changed are in `changed`.
    pub fn freeze(&mut self) -> (Frozen, FixedBitSet) {
        let dirty: Vec<_> = self.dirty.iter_mut().map(std::mem::take).collect();
        let mut changed = FixedBitSet::new();
        dirty.iter().for_each(|rows| changed.union_with(rows));
        self.dirty_cells = 0;
        let (keys, columns, persisted) = (self.keys.clone(), self.columns.clone(), self.persisted.clone());
        self.persisted.union_with(&changed);
        (Frozen { rows: self.rows(), keys, columns, dirty, persisted }, changed)
    }

    pub fn has_vacant_rows(&self) -> bool {
        !self.vacant.is_clear()
    }

    /// The memory that keys and cells take, which grows smoothly where the rest doubles.
    pub fn cell_bytes(&self) -> usize {
        self.columns.iter().chain([&self.keys]).map(Column::memory_bytes).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        let wake: usize = self.wake.iter().map(WakeTree::memory_bytes).sum();
        let index: usize = self.index.iter().map(Index::memory_bytes).sum();
        // A byte of flags for each row.
        self.cell_bytes() + wake + index + self.rows
    }

    #[inline]
    fn reschedule(&mut self, row: usize, column: ColumnId) {
        if let Some(wake) = self.wake.get_mut(column.0) {
            wake.set(row, kinds::earliest_timer(self.keys.get(row), self.columns[column.0].get(row)));
        }
    }

    /// A hash that holds for as long as this table does.
    #[inline]
    pub fn hash(&self, address: Address<'_>) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(address.head);
        hasher.write_u64(address.number);
        hasher.write_u8(address.tag);
        hasher.finish() as u32
    }

    #[inline]
    pub fn hash_of_row(&self, row: usize) -> u32 {
        self.hash(Address::parse(self.keys.get(row)))
    }

    /// This loop, and those of [`Column::fetch_ahead`], have no branch that depends on what they load, so the
    /// processor waits for many misses at once.
    fn fetch_buckets_ahead(&self, hashes: &[u32]) {
        if self.rows > CACHED_ROWS {
            black_box(hashes.iter().fold(0, |sum, &hash| sum ^ self.index[part_of(hash)].touch(hash)));
        }
    }

    fn fetch_column_ahead(&self, column: &Column, rows: &[usize]) {
        if self.rows > CACHED_ROWS && column.filled() > 0 {
            column.fetch_ahead(rows);
        }
    }
}

#[inline]
fn part_of(hash: u32) -> usize {
    hash as usize % INDEX_PARTS
}

/// Clears a bit that may lie past the end of the set, and says whether it was set.
pub(crate) fn unset(bits: &mut FixedBitSet, row: usize) -> bool {
    let was_set = bits.contains(row);
    if was_set {
        bits.remove(row);
    }
    was_set
}
