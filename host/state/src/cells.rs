//! The open transaction: the rows that it has in hand, and how to undo what it did to them.

use std::borrow::Cow;
use std::ops::Range;

use ecow::EcoBytes;

use crate::Result;
use crate::address::Address;
use crate::cell::PAGE_BYTES;
use crate::rocks::Disk;
use crate::spec::ColumnId;
use crate::table::{Index, Table};

/// One transaction's lookups bring about this much into the cache. Past it, they read pages without keeping them.
const MOST_LOOKUP_BYTES: usize = 1 << 20;

/// A key, a window or the task, opened in the current transaction. It means nothing after that ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Slot(pub(crate) u32);

impl Slot {
    /// Its number. A transaction numbers its slots from 0, in the order that it first opens them.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A cell that the transaction has written to.
struct Undo {
    slot: Slot,
    column: u16,
    /// The length of its old bytes in the undo log. With none there, the old cell itself has been kept.
    logged_bytes: u16,
}

/// Pages of a collection that was cleared. They are deleted after the commit, a few at a time, since there may be
/// more than fit in memory.
pub(crate) struct Garbage {
    owner: EcoBytes,
    column: ColumnId,
    pages: Range<u64>,
}

pub(crate) struct Cells {
    pub table: Table,
    pub disk: Option<Disk>,
    /// The row of each slot.
    rows: Vec<usize>,
    /// The slot of each of those rows.
    slots: Index,
    /// For each slot and column, whether `undo` has the cell.
    is_saved: Vec<bool>,
    undo: Vec<Undo>,
    undo_log: Vec<u8>,
    old_cells: Vec<EcoBytes>,
    garbage: Vec<Garbage>,
    page_owners: Vec<Slot>,
    memory_at_start: usize,
    /// What lookups have brought into the cache, which is no growth.
    lookup_bytes: usize,
    /// Where entries are encoded, to save an allocation for each.
    pub scratch: Vec<u8>,
}

impl Cells {
    pub fn new(columns: usize, disk: Option<Disk>) -> Self {
        Self {
            table: Table::new(columns),
            disk,
            rows: Vec::new(),
            slots: Index::default(),
            is_saved: Vec::new(),
            undo: Vec::new(),
            undo_log: Vec::new(),
            old_cells: Vec::new(),
            garbage: Vec::new(),
            page_owners: Vec::new(),
            memory_at_start: 0,
            lookup_bytes: 0,
            scratch: Vec::new(),
        }
    }

    pub fn slots(&self) -> usize {
        self.rows.len()
    }

    /// Whether the database may have rows that the table has not.
    pub fn may_lack_rows(&self) -> bool {
        self.disk.as_ref().is_some_and(Disk::has_evicted)
    }

    pub fn open(&mut self, addresses: &[Address<'_>]) -> Result<Vec<Slot>> {
        self.note_start();
        let first_new = self.table.rows();
        let rows = self.table.find_or_add(addresses);
        if let Some(disk) = &self.disk {
            disk.fetch(&mut self.table, first_new)?;
        }
        Ok(self.open_rows(&rows))
    }

    pub fn open_rows(&mut self, rows: &[usize]) -> Vec<Slot> {
        self.note_start();
        let first_new = self.rows.len();
        self.slots.reserve(rows.len().min(self.table.rows()));
        let slot_of = |&row: &usize| {
            // An odd multiplier gives each row a hash of its own, and this one spreads neighbours evenly.
            let hash = (row as u32).wrapping_mul(0x9e37_79b9);
            let slot = self.slots.find(hash, |_| true).unwrap_or_else(|vacancy| {
                self.slots.insert(vacancy, hash, self.rows.len());
                self.rows.push(row);
                self.rows.len() - 1
            });
            Slot(slot as u32)
        };
        let slots = rows.iter().map(slot_of).collect();
        self.is_saved.resize(self.rows.len() * self.table.columns().len(), false);
        self.table.fetch_cells_ahead(&self.rows[first_new..]);
        if self.may_lack_rows() {
            self.rows[first_new..].iter().for_each(|&row| self.table.referenced.grow_and_insert(row));
        }
        slots
    }

    pub fn open_page(&mut self, owner: Slot, page: u64) -> Result<Slot> {
        if self.page_owners.last() != Some(&owner) {
            self.page_owners.push(owner);
        }
        if let Some(row) = self.table.find(Address::page(self.row_key(owner), page)) {
            return Ok(self.open_rows(&[row])[0]);
        }
        let owner = self.row_key(owner).clone();
        Ok(self.open(&[Address::page(&owner, page)])?[0])
    }

    /// A page, which is not cached if it was not: one transaction may read more pages than fit in memory.
    pub fn read_page(&self, owner: Slot, column: ColumnId, page: u64) -> Result<Cow<'_, EcoBytes>> {
        let address = Address::page(self.row_key(owner), page);
        Ok(match (self.table.find(address), &self.disk) {
            (Some(row), _) => Cow::Borrowed(self.table.cell(row, column)),
            (None, Some(disk)) => Cow::Owned(disk.read(&self.table, address, column)?),
            (None, None) => Cow::Owned(EcoBytes::new()),
        })
    }

    /// As [`Self::read_page`], for a page on the way to one entry. Such pages are wanted again, so some are cached.
    pub fn look_up_page(&mut self, owner: Slot, column: ColumnId, page: u64) -> Result<Cow<'_, EcoBytes>> {
        if !self.may_lack_rows() || self.lookup_bytes > MOST_LOOKUP_BYTES {
            return self.read_page(owner, column, page);
        }
        let row = match self.table.find(Address::page(self.row_key(owner), page)) {
            Some(row) => row,
            None => {
                let (before, owner) = (self.table.cell_bytes(), self.row_key(owner).clone());
                let slot = self.open(&[Address::page(&owner, page)])?[0];
                self.lookup_bytes += self.table.cell_bytes() - before;
                self.rows[slot.index()]
            }
        };
        self.table.referenced.grow_and_insert(row);
        Ok(Cow::Borrowed(self.table.cell(row, column)))
    }

    #[inline]
    pub fn row_key(&self, slot: Slot) -> &EcoBytes {
        self.table.keys().get(self.rows[slot.index()])
    }

    #[inline]
    pub fn get(&self, slot: Slot, column: ColumnId) -> &EcoBytes {
        self.table.cell(self.rows[slot.index()], column)
    }

    #[inline]
    pub fn is_vacant(&self, slot: Slot) -> bool {
        self.table.is_empty(self.rows[slot.index()])
    }

    #[inline(always)]
    pub fn edit<T>(&mut self, slot: Slot, column: ColumnId, change: impl FnOnce(&mut EcoBytes) -> T) -> T {
        let is_first = self.mark_saved(slot, column);
        self.table.edit(self.rows[slot.index()], column, |cell| {
            if is_first {
                // Copying a small buffer lets the cell be edited in place, where keeping it would cost a new one.
                let logged_bytes = if cell.is_inline() || cell.len() > 2 * PAGE_BYTES { 0 } else { cell.len() as u16 };
                match logged_bytes {
                    0 => self.old_cells.push(cell.clone()),
                    _ => self.undo_log.extend_from_slice(cell),
                }
                self.undo.push(Undo { slot, column: column.0 as u16, logged_bytes });
            }
            change(cell)
        })
    }

    #[inline]
    pub fn set(&mut self, slot: Slot, column: ColumnId, cell: EcoBytes) {
        let old = self.table.edit(self.rows[slot.index()], column, |old| std::mem::replace(old, cell));
        if self.mark_saved(slot, column) {
            self.old_cells.push(old);
            self.undo.push(Undo { slot, column: column.0 as u16, logged_bytes: 0 });
        }
    }

    /// Has pages deleted once the transaction has committed.
    pub fn discard_pages(&mut self, owner: Slot, column: ColumnId, pages: Range<u64>) {
        self.garbage.push(Garbage { owner: self.row_key(owner).clone(), column, pages });
    }

    /// Where a collection that takes its first page starts counting: after any of its pages that await deletion.
    pub fn first_free_page(&self, owner: Slot, column: ColumnId) -> u64 {
        let owner = self.row_key(owner);
        let latest = self.garbage.iter().rfind(|garbage| garbage.column == column && garbage.owner == *owner);
        latest.map_or(0, |garbage| garbage.pages.end)
    }

    /// How much memory the transaction has added so far.
    pub fn growth_bytes(&self) -> usize {
        (self.table.cell_bytes() + self.undo_log.len()).saturating_sub(self.memory_at_start + self.lookup_bytes)
    }

    /// The slots whose pages the transaction has opened, each once.
    pub fn take_page_owners(&mut self) -> Vec<Slot> {
        let mut owners = std::mem::take(&mut self.page_owners);
        owners.sort_unstable_by_key(|slot| slot.0);
        owners.dedup();
        owners
    }

    /// Ends the transaction and keeps its changes. The pages that it returns are still to be deleted.
    #[must_use]
    pub fn commit(&mut self) -> Vec<Garbage> {
        for undo in self.undo.drain(..) {
            self.table.record_change(self.rows[undo.slot.index()], ColumnId(undo.column.into()));
        }
        self.close();
        std::mem::take(&mut self.garbage)
    }

    pub fn rollback(&mut self) {
        let (mut log, mut old_cells) = (&self.undo_log[..], self.old_cells.drain(..));
        for undo in self.undo.drain(..) {
            let before = match undo.logged_bytes {
                0 => old_cells.next(),
                length => log.split_off(..usize::from(length)).map(EcoBytes::from),
            };
            let before = before.expect("each written cell has been saved");
            self.table.edit(self.rows[undo.slot.index()], ColumnId(undo.column.into()), |cell| *cell = before);
        }
        drop(old_cells);
        self.garbage.clear();
        self.close();
    }

    /// Deletes some of the pages, as part of the open transaction, and says whether any remain.
    pub fn delete_some(&mut self, garbage: &mut Garbage) -> Result<bool> {
        let pages: Vec<_> = garbage.pages.by_ref().take(1024).map(|page| Address::page(&garbage.owner, page)).collect();
        for slot in self.open(&pages)? {
            if !self.get(slot, garbage.column).is_empty() {
                self.set(slot, garbage.column, EcoBytes::new());
            }
        }
        Ok(!garbage.pages.is_empty())
    }

    /// Says whether this is the transaction's first write to a cell, whose old bytes the caller then saves.
    #[inline(always)]
    fn mark_saved(&mut self, slot: Slot, column: ColumnId) -> bool {
        !std::mem::replace(&mut self.is_saved[slot.index() * self.table.columns().len() + column.0], true)
    }

    fn note_start(&mut self) {
        if self.rows.is_empty() {
            self.memory_at_start = self.table.cell_bytes();
        }
    }

    fn close(&mut self) {
        let empty_rows = self.rows.drain(..).filter(|&row| self.table.is_empty(row)).collect();
        self.table.release(empty_rows);
        self.slots = Index::default();
        self.lookup_bytes = 0;
        self.page_owners.clear();
        self.is_saved.clear();
        self.old_cells.clear();
        self.undo_log.clear();
        self.undo_log.shrink_to(1 << 20);
    }
}
