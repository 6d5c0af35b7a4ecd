//! Maps: what a TTL adds to the tree that holds them.

use weir_records::Timestamp;

use super::tree;
use crate::expiry::Life;
use crate::{Result, Slot, StateId, Store, packed};

/// One read returns about this much: little enough that a guest which wants only the first entry pays little.
const READ_BYTES: usize = 2 << 10;

impl Store {
    /// Reads one entry of a map. Reading one that has expired removes it.
    pub fn map_get(&mut self, state: StateId, slot: Slot, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let life = self.life(state, slot);
        let Some((value, stamp)) = tree::get(&mut self.cells, slot, &life, key)? else { return Ok(None) };
        self.note_read(slot, &life, key, &value, stamp)?;
        Ok(life.is_visible(stamp).then_some(value))
    }

    /// Adds or replaces one entry of a map.
    #[inline]
    pub fn map_put(&mut self, state: StateId, slot: Slot, key: &[u8], value: &[u8]) -> Result<()> {
        let life = self.life(state, slot);
        tree::put(&mut self.cells, slot, &life, key, value)
    }

    /// Removes one entry of a map, if it is there.
    pub fn map_remove(&mut self, state: StateId, slot: Slot, key: &[u8]) -> Result<()> {
        let life = self.life(state, slot);
        tree::remove(&mut self.cells, slot, &life, key)
    }

    /// Appends the next entries of a map as packed pairs, in key order. It appends none at the end.
    pub fn map_read(&mut self, state: StateId, slot: Slot, after: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        let life = self.life(state, slot);
        // Where reading an entry changes it, a page has one entry, so that only the entries reached are changed.
        let changes_entries = life.refresh_on_read || life.return_expired;
        let (start, mut last_stamp) = (out.len(), Timestamp::MAX);
        tree::scan(&self.cells, slot, &life, after, &mut |entry| {
            packed::put(out, entry.key);
            packed::put(out, entry.value);
            last_stamp = entry.stamp;
            !changes_entries && out.len() - start < READ_BYTES
        })?;
        match packed::pairs(&out[start..]).next() {
            Some((key, value)) if changes_entries => self.note_read(slot, &life, key, value, last_stamp),
            _ => Ok(()),
        }
    }

    /// Calls `each` on every entry of a map that a read may see, in key order. It refreshes no TTL.
    pub fn map_for_each(
        &self,
        state: StateId,
        slot: Slot,
        mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut result = Ok(());
        self.map_while(state, slot, |key, value| {
            result = each(key, value);
            result.is_ok()
        })?;
        result
    }

    pub(crate) fn map_while(
        &self,
        state: StateId,
        slot: Slot,
        mut each: impl FnMut(&[u8], &[u8]) -> bool,
    ) -> Result<()> {
        tree::scan(&self.cells, slot, &self.life(state, slot), None, &mut |entry| each(entry.key, entry.value))
            .map(drop)
    }

    fn note_read(&mut self, slot: Slot, life: &Life, key: &[u8], value: &[u8], stamp: Timestamp) -> Result<()> {
        if life.is_expired(stamp) {
            tree::remove(&mut self.cells, slot, life, key)
        } else if life.refresh_on_read && stamp != life.stamp {
            tree::put(&mut self.cells, slot, life, key, value)
        } else {
            Ok(())
        }
    }
}
