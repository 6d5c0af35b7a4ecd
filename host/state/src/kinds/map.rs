//! Maps: what a TTL adds to the tree that holds them.

use weir_records::Timestamp;

use super::tree;
use crate::expiry::Life;
use crate::{Result, Slot, StateId, Store, packed};

/// A read that goes on from the end of a leaf returns about this much.
const READ_BYTES: usize = 4 << 10;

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
        if self.cells.may_lack_rows() {
            // The way to the first entry is wanted again, and a lookup caches it where a scan does not.
            tree::get(&mut self.cells, slot, &life, after.unwrap_or_default())?;
        }
        if life.refresh_on_read || life.return_expired {
            return self.map_read_one(slot, &life, after, out);
        }
        // A guest that seeks may want one entry, so it gets only the rest of that entry's leaf.
        let (start, mut enough) = (out.len(), 1);
        let root = self.cells.get(slot, life.column);
        tree::scan_leaves(&self.cells, slot, &life, root, after, &mut |entries| {
            entries.copy_to(out, |stamp| life.is_visible(stamp));
            out.len() - start < std::mem::replace(&mut enough, READ_BYTES)
        })
        .map(drop)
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

    /// Where reading an entry changes it, a read gives one, so that only the entries reached are changed.
    fn map_read_one(&mut self, slot: Slot, life: &Life, after: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        let (start, mut stamp) = (out.len(), Timestamp::MAX);
        tree::scan(&self.cells, slot, life, after, &mut |entry| {
            packed::put(out, entry.key);
            packed::put(out, entry.value);
            stamp = entry.stamp;
            false
        })?;
        packed::pairs(&out[start..]).try_for_each(|(key, value)| self.note_read(slot, life, key, value, stamp))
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
