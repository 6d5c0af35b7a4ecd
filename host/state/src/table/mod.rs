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
use index::Index;
use wake::WakeTree;

use crate::address::Address;
use crate::spec::ColumnId;
use crate::{TimeDomain, kinds};

/// Up to this many rows stay in the processor's cache, so fetching ahead would only cost time.
const CACHED_ROWS: usize = 1 << 9;

pub(crate) struct Table {
    index: Index,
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
    /// The slot that each row had when it was last opened.
    pub last_slot: Vec<u32>,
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
            index: Index::default(),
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
            last_slot: Vec::new(),
        }
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.last_slot.len()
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
        self.find_hashed(self.hash(address), address)
    }

    /// The row of each address. Rows that are new come after all the old ones, and are empty.
    pub fn find_or_add(&mut self, addresses: &[Address<'_>]) -> Vec<usize> {
        let hashes: Vec<u32> = addresses.iter().map(|&address| self.hash(address)).collect();
        if self.rows() > CACHED_ROWS {
            self.fetch_ahead(&hashes);
        }
        let find_or_add = |(&address, hash): (&Address<'_>, u32)| {
            self.find_hashed(hash, address).unwrap_or_else(|| {
                let row = self.rows();
                self.index.insert(hash, row);
                self.keys.edit(row, |key| *key = address.to_row_key());
                self.last_slot.push(0);
                row
            })
        };
        addresses.iter().zip(hashes).map(find_or_add).collect()
    }

    /// Brings the rows' cells into the processor's cache. The loops have no branch that depends on what they load, so
    /// the processor waits for many misses at once.
    pub fn fetch_cells_ahead(&self, rows: &[usize]) {
        if self.rows() <= CACHED_ROWS {
            return;
        }
        for column in self.columns.iter().filter(|column| column.filled() > 0) {
            let spilled = rows.iter().filter(|&&row| !column.get(row).is_inline()).count();
            if spilled > 0 {
                let ends = |cell: &[u8]| cell.first().zip(cell.last()).map_or(0, |(first, last)| first ^ last);
                black_box(rows.iter().fold(0, |sum, &row| sum ^ ends(column.get(row))));
            }
        }
    }

    #[inline]
    pub fn is_empty(&self, row: usize) -> bool {
        self.columns.iter().all(|column| column.get(row).is_empty())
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
        // From the end, so that no row in the list is moved before its turn.
        rows.sort_unstable();
        rows.dedup();
        for row in rows.into_iter().rev() {
            if !self.is_empty(row) {
                unset(&mut self.vacant, row);
            } else if self.persisted.contains(row) && self.is_unsaved(row) {
                self.vacant.grow_and_insert(row);
            } else {
                self.remove(row);
            }
        }
    }

    /// Removes some of the rows whose removal has been recorded, and says whether there may be more.
    pub fn release_vacant(&mut self, limit: usize) -> bool {
        let rows: Vec<_> = self.vacant.ones().rev().filter(|&row| !self.is_unsaved(row)).take(limit).collect();
        let has_more = rows.len() == limit;
        self.release(rows);
        has_more
    }

    pub fn remove(&mut self, row: usize) {
        let last = self.rows() - 1;
        self.index.remove(self.hash_of_row(row), row);
        if row != last {
            self.index.relocate(self.hash_of_row(last), last, row);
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
        self.last_slot.pop();
        if self.last_slot.capacity() > 4 * last.max(1 << 12) {
            self.last_slot.shrink_to(2 * last);
        }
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
        // A slot number and a byte of flags for each row.
        self.cell_bytes() + wake + self.index.memory_bytes() + self.rows() * 5
    }

    #[inline]
    fn reschedule(&mut self, row: usize, column: ColumnId) {
        if let Some(wake) = self.wake.get_mut(column.0) {
            wake.set(row, kinds::earliest_timer(self.keys.get(row), self.columns[column.0].get(row)));
        }
    }

    #[inline]
    fn hash(&self, address: Address<'_>) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(address.head);
        hasher.write_u64(address.number);
        hasher.write_u8(address.tag);
        hasher.finish() as u32
    }

    fn hash_of_row(&self, row: usize) -> u32 {
        self.hash(Address::parse(self.keys.get(row)))
    }

    #[inline]
    fn find_hashed(&self, hash: u32, address: Address<'_>) -> Option<usize> {
        self.index.find(hash, |row| Address::parse(self.keys.get(row)) == address)
    }

    /// As [`Self::fetch_cells_ahead`], for the buckets and then the keys that lookups will read.
    fn fetch_ahead(&self, hashes: &[u32]) {
        black_box(hashes.iter().fold(0, |sum, &hash| sum ^ self.index.touch(hash)));
        let likely: Vec<usize> = hashes.iter().filter_map(|&hash| self.index.find(hash, |_| true)).collect();
        let touch = |row: usize| self.last_slot[row] as usize + usize::from(self.keys.get(row).is_inline());
        black_box(likely.iter().map(|&row| touch(row)).sum::<usize>());
        if self.keys.memory_bytes() > self.rows() * 2 * size_of::<EcoBytes>() {
            black_box(likely.iter().fold(0, |sum, &row| sum ^ self.keys.get(row)[0]));
        }
    }
}

/// Clears a bit that may lie past the end of the set, and says whether it was set.
pub(crate) fn unset(bits: &mut FixedBitSet, row: usize) -> bool {
    let was_set = bits.contains(row);
    if was_set {
        bits.remove(row);
    }
    was_set
}
