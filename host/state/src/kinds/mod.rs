//! The operations on each kind of state, and on timers, in terms of cells.

mod list;
mod map;
mod timers;
pub(crate) mod tree;
mod value;

use ecow::EcoBytes;
pub(crate) use timers::earliest_timer;
pub use timers::{DueTimer, Timer};

use crate::{Result, Slot, StateId, StateKind, Store, cell};

/// What a bulk load found for one slot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loaded {
    /// The state holds nothing.
    Nothing,
    /// All its content was appended.
    Whole,
    /// It is too large, or reading it would change it. Read it with the operations of its kind.
    Skipped,
}

impl Store {
    /// Appends a value, or all the entries of a small list or map in packed form, if that takes at most `room` bytes.
    /// It changes nothing and refreshes no TTL.
    #[inline]
    pub fn load(&self, state: StateId, slot: Slot, room: usize, out: &mut Vec<u8>) -> Loaded {
        let life = self.life(state, slot);
        let cell = self.cells.get(slot, life.column);
        if life.has_wholly_expired(cell) {
            return if life.return_expired { Loaded::Skipped } else { Loaded::Nothing };
        }
        if cell.is_empty() {
            return Loaded::Nothing;
        }
        if cell::is_paged(cell) || cell.len() > room {
            return Loaded::Skipped;
        }
        if !life.layout.stamped || life.layout.shape == StateKind::Value {
            out.extend_from_slice(life.layout.body(cell));
            return Loaded::Whole;
        }
        let entries = life.layout.entries(cell);
        if life.return_expired && entries.clone().any(|entry| life.is_expired(entry.stamp)) {
            return Loaded::Skipped;
        }
        let start = out.len();
        entries.copy_to(out, |stamp| !life.is_expired(stamp));
        if out.len() == start { Loaded::Nothing } else { Loaded::Whole }
    }

    /// Whether a read would find nothing. It changes nothing and refreshes no TTL.
    pub fn is_empty(&self, state: StateId, slot: Slot) -> Result<bool> {
        let life = self.life(state, slot);
        let cell = self.cells.get(slot, life.column);
        if !life.layout.stamped && !cell::is_branch(cell) || cell.is_empty() {
            return Ok(cell.is_empty());
        }
        if life.layout.shape != StateKind::Map {
            return Ok(life.has_wholly_expired(cell) && !life.return_expired);
        }
        // The entry with the newest stamp may have been removed, and a branch may outlive its leaves, so the root
        // cannot tell.
        let mut is_empty = true;
        tree::scan(&self.cells, slot, &life, None, &mut |_| {
            is_empty = false;
            false
        })?;
        Ok(is_empty)
    }

    /// Removes all that a state holds for a slot.
    #[inline]
    pub fn clear(&mut self, state: StateId, slot: Slot) {
        let life = self.life(state, slot);
        let cell = self.cells.get(slot, life.column);
        if cell.is_empty() {
            return;
        }
        if cell::is_paged(cell) {
            let pages = life.layout.header(cell).pages.unwrap_or_default();
            self.cells.discard_pages(slot, life.column, pages);
        }
        self.cells.set(slot, life.column, EcoBytes::new());
    }
}
