//! Value, reducing and aggregating state: one value in one cell.

use crate::{Slot, StateId, Store};

impl Store {
    /// Reads a value. Reading one that has expired removes it.
    pub fn value_get(&mut self, state: StateId, slot: Slot) -> Option<Vec<u8>> {
        let life = self.life(state, slot);
        let cell = self.cells.get(slot, life.column);
        let is_expired = life.has_wholly_expired(cell);
        let is_visible = !cell.is_empty() && (life.return_expired || !is_expired);
        let value = is_visible.then(|| life.layout.body(cell).to_vec());
        if is_expired {
            self.clear(state, slot);
        } else if is_visible && life.refresh_on_read {
            self.cells.edit(slot, life.column, |cell| life.stamp_header(cell));
        }
        value
    }

    /// Writes a value.
    #[inline]
    pub fn value_set(&mut self, state: StateId, slot: Slot, value: &[u8]) {
        let life = self.life(state, slot);
        self.cells.edit(slot, life.column, |cell| {
            let header_length = life.layout.header_length(cell);
            if header_length > 0 && cell.len() == header_length + value.len() {
                cell.make_mut()[header_length..].copy_from_slice(value);
                life.stamp_header(cell);
            } else {
                *cell = life.header().with_body(value);
            }
        });
    }
}
