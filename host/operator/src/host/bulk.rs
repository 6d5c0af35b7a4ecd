//! The `bulk` interface: loading a state for every slot, and applying a change list.

use wasmtime::Result;
use weir_state::{Loaded, StateId, StateKind, TimeDomain, packed};

use super::state::Write;
use super::{Session, misuse};
use crate::bindings::weir::operator::bulk;

/// What one load may copy into the guest, in all and for one slot.
const MOST_LOAD_BYTES: usize = 4 << 20;
const MOST_CELL_BYTES: usize = 2 << 10;

/// Growth is checked after this many changes, as checking costs about as much as one change.
const CHANGES_PER_CHECK: usize = 1024;
/// No tick can interrupt an import, so the work of each is bounded.
const MOST_CHANGES: usize = 1 << 18;

impl bulk::Host for Session {
    fn load(&mut self, state: u32) -> Result<bulk::Cells> {
        let is_keyed = self.spec(state)?.kind.is_keyed();
        let task_slot = if is_keyed { None } else { Some(self.task_slot()?) };
        let slots = if is_keyed { &self.call.slots } else { task_slot.as_slice() };
        let (mut status, mut ends) = (Vec::with_capacity(slots.len()), Vec::with_capacity(slots.len()));
        let mut data = Vec::with_capacity(slots.len() * 16);
        for &slot in slots {
            let room = MOST_LOAD_BYTES.saturating_sub(data.len()).min(MOST_CELL_BYTES);
            status.push(match self.store.load(StateId(state), slot, room, &mut data) {
                Loaded::Nothing => 0,
                Loaded::Whole => 1,
                Loaded::Skipped => 2,
            });
            ends.push((data.len() as u32).to_le_bytes());
        }
        let report_reads = self.reports_reads(StateId(state));
        Ok(bulk::Cells { status, ends: ends.into_flattened(), data, report_reads })
    }

    fn apply(&mut self, changes: Vec<u8>) -> Result<()> {
        let mut rest = &changes[..];
        for _ in 0..MOST_CHANGES / CHANGES_PER_CHECK {
            for _ in 0..CHANGES_PER_CHECK {
                let at = changes.len() - rest.len();
                match self.apply_next(&mut rest) {
                    Some(result) => result?,
                    None if at == changes.len() => break,
                    None => return misuse(format!("the change list is malformed at byte {at}")),
                }
            }
            self.check_growth()?;
            if rest.is_empty() {
                return Ok(());
            }
        }
        misuse(format!("a change list may have {MOST_CHANGES} changes"))
    }
}

impl Session {
    /// Applies the change at the front of `rest`, if a well-formed one is there.
    #[inline(always)]
    fn apply_next(&mut self, rest: &mut &[u8]) -> Option<Result<()>> {
        let [code, 0, state @ .., a, b, c, d] = take_word(rest)? else { return None };
        let (state, slot) = (u32::from(u16::from_le_bytes(state)), u32::from_le_bytes([a, b, c, d]));
        Some(match code {
            0 => self.write(state, slot, Write::Clear),
            1 => self.write(state, slot, Write::Set(packed::take(rest)?)),
            2 => self.write(state, slot, Write::Append(packed::take(rest)?)),
            3 => self.write(state, slot, Write::Put(packed::take(rest)?, packed::take(rest)?)),
            4 => self.write(state, slot, Write::Remove(packed::take(rest)?)),
            5 => self.touch(state, slot, None),
            6 => self.touch(state, slot, Some(packed::take(rest)?)),
            7 | 8 => {
                let domain = *TimeDomain::ALL.get(state as usize)?;
                self.set_timer(code == 7, domain, slot, i64::from_le_bytes(take_word(rest)?))
            }
            _ => return None,
        })
    }

    fn reports_reads(&self, state: StateId) -> bool {
        self.store.specs()[state.0 as usize].ttl.is_some_and(|ttl| ttl.refresh_on_read)
    }

    /// Repeats a read that the guest made of loaded cells, for its effect on the TTL.
    fn touch(&mut self, state: u32, slot: u32, map_key: Option<&[u8]>) -> Result<()> {
        let is_list = self.spec(state)?.kind.shape() == StateKind::List;
        let shape = map_key.map_or(if is_list { StateKind::List } else { StateKind::Value }, |_| StateKind::Map);
        let (state, slot) = self.cell(state, slot, Some(shape))?;
        match map_key {
            _ if !self.reports_reads(state) => {}
            Some(key) => drop(self.store.map_get(state, slot, key)?),
            // A list that was loaded is short, so one page is all of it.
            None if is_list => drop(self.store.list_read(state, slot, 0, &mut Vec::new())?),
            None => drop(self.store.value_get(state, slot)),
        }
        Ok(())
    }
}

#[inline(always)]
fn take_word(rest: &mut &[u8]) -> Option<[u8; 8]> {
    rest.split_off(..8)?.try_into().ok()
}
