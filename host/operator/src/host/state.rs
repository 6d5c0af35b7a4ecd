//! The `state` and `timers` interfaces, and the checks that the bulk tier shares with them.

use wasmtime::Result;
use weir_records::Timestamp;
use weir_state::{Scope, Slot, StateId, StateKind, StateSpec, TimeDomain, Timer};

use super::{Session, misuse};
use crate::bindings::weir::operator::{state, timers, types as wit};

const MOST_VALUE_BYTES: usize = 64 << 20;
const MOST_MAP_KEY_BYTES: usize = 64 << 10;

/// A change that a guest asks for, on either tier.
pub(super) enum Write<'a> {
    Clear,
    Set(&'a [u8]),
    Append(&'a [u8]),
    Put(&'a [u8], &'a [u8]),
    Remove(&'a [u8]),
}

impl Session {
    #[inline]
    pub(super) fn spec(&self, state: u32) -> Result<&StateSpec> {
        self.descriptor.states.get(state as usize).map_or_else(|| misuse(format!("there is no state {state}")), Ok)
    }

    /// The cell that a guest names, if the state has the operations of `shape`.
    #[inline(always)]
    pub(super) fn cell(&mut self, state: u32, slot: u32, shape: Option<StateKind>) -> Result<(StateId, Slot)> {
        let spec = self.spec(state)?;
        if let Some(shape) = shape.filter(|&shape| shape != spec.kind.shape()) {
            return misuse(format!("`{}` is {} state, but was used as a {shape}", spec.name, spec.kind));
        }
        let slot = if spec.kind.is_keyed() { self.key_slot(slot)? } else { self.task_slot()? };
        Ok((StateId(state), slot))
    }

    #[inline(always)]
    pub(super) fn write(&mut self, state: u32, slot: u32, write: Write<'_>) -> Result<()> {
        let (shape, key, value): (_, &[u8], &[u8]) = match write {
            Write::Clear => (None, &[], &[]),
            Write::Set(value) => (Some(StateKind::Value), &[], value),
            Write::Append(element) => (Some(StateKind::List), &[], element),
            Write::Put(key, value) => (Some(StateKind::Map), key, value),
            Write::Remove(key) => (Some(StateKind::Map), key, &[]),
        };
        let spec = self.spec(state)?;
        if spec.kind == StateKind::Broadcast && !self.call.is_broadcast {
            return misuse(format!("`{}` is broadcast state, which only a broadcast input may write", spec.name));
        }
        if value.len() > MOST_VALUE_BYTES || key.len() > MOST_MAP_KEY_BYTES {
            return misuse(format!("state `{}`: a value may have 64 MiB, and a map's key 64 KiB", spec.name));
        }
        let (state, slot) = self.cell(state, slot, shape)?;
        match write {
            Write::Clear => self.store.clear(state, slot),
            Write::Set(value) => self.store.value_set(state, slot, value),
            Write::Append(element) => self.store.list_append(state, slot, element)?,
            Write::Put(key, value) => self.store.map_put(state, slot, key, value)?,
            Write::Remove(key) => self.store.map_remove(state, slot, key)?,
        }
        Ok(())
    }

    #[inline]
    pub(super) fn set_timer(&mut self, is_on: bool, domain: TimeDomain, guest_slot: u32, time: i64) -> Result<()> {
        if self.descriptor.windowed {
            return misuse("a windowed operator cannot set timers of its own");
        }
        let slot = self.key_slot(guest_slot)?;
        // The lowest time means none, and rounding up never fires a timer early.
        let time = match (time.max(i64::MIN + 1), self.settings.timer_resolution) {
            (time, 1) => Timestamp(time),
            (time, step) => Timestamp(time).plus((-time).rem_euclid(step)),
        };
        if !is_on {
            return Ok(self.store.delete_timer(domain, slot, Timer::at(time))?);
        }
        if self.transaction.firing.is_some_and(|(firing, until)| firing == domain && time <= until) {
            self.transaction.rearmed.push((guest_slot, time));
        }
        Ok(self.store.register_timer(domain, slot, Timer::at(time))?)
    }

    pub(super) fn task_slot(&mut self) -> Result<Slot> {
        let slot = match self.transaction.task_slot {
            Some(slot) => slot,
            None => self.store.open_slots([Scope::Task])?[0],
        };
        Ok(*self.transaction.task_slot.insert(slot))
    }

    #[inline]
    fn key_slot(&self, slot: u32) -> Result<Slot> {
        match self.call.slots.get(slot as usize) {
            Some(&slot) => Ok(slot),
            None if self.call.slots.is_empty() => misuse("keyed state and timers need a key, but there is none here"),
            None => misuse(format!("there is no slot {slot} in this call")),
        }
    }

    fn plain_write(&mut self, state: u32, slot: u32, write: Write<'_>) -> Result<()> {
        self.write(state, slot, write)?;
        self.check_growth()
    }
}

impl state::Host for Session {
    fn value_get(&mut self, state: u32, slot: u32) -> Result<Option<Vec<u8>>> {
        let (state, slot) = self.cell(state, slot, Some(StateKind::Value))?;
        Ok(self.store.value_get(state, slot))
    }

    fn value_set(&mut self, state: u32, slot: u32, value: Vec<u8>) -> Result<()> {
        self.plain_write(state, slot, Write::Set(&value))
    }

    fn list_append(&mut self, state: u32, slot: u32, element: Vec<u8>) -> Result<()> {
        self.plain_write(state, slot, Write::Append(&element))
    }

    fn list_read(&mut self, state: u32, slot: u32, cursor: u64) -> Result<state::ListPage> {
        let (state, slot) = self.cell(state, slot, Some(StateKind::List))?;
        let mut elements = Vec::new();
        let next = self.store.list_read(state, slot, cursor, &mut elements)?;
        // A read that refreshes is a write.
        self.check_growth().map(|()| state::ListPage { elements, next })
    }

    fn map_get(&mut self, state: u32, slot: u32, key: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let (state, slot) = self.cell(state, slot, Some(StateKind::Map))?;
        let value = self.store.map_get(state, slot, &key)?;
        self.check_growth().map(|()| value)
    }

    fn map_put(&mut self, state: u32, slot: u32, key: Vec<u8>, value: Vec<u8>) -> Result<()> {
        self.plain_write(state, slot, Write::Put(&key, &value))
    }

    fn map_remove(&mut self, state: u32, slot: u32, key: Vec<u8>) -> Result<()> {
        self.plain_write(state, slot, Write::Remove(&key))
    }

    fn map_read(&mut self, state: u32, slot: u32, after: Option<Vec<u8>>) -> Result<Vec<u8>> {
        let (state, slot) = self.cell(state, slot, Some(StateKind::Map))?;
        let mut entries = Vec::new();
        self.store.map_read(state, slot, after.as_deref(), &mut entries)?;
        self.check_growth().map(|()| entries)
    }

    fn is_empty(&mut self, state: u32, slot: u32) -> Result<bool> {
        let (state, slot) = self.cell(state, slot, None)?;
        Ok(self.store.is_empty(state, slot)?)
    }

    fn clear(&mut self, state: u32, slot: u32) -> Result<()> {
        self.plain_write(state, slot, Write::Clear)
    }

    fn visit_keys(&mut self, state: u32) -> Result<()> {
        let spec = self.spec(state)?;
        if !self.call.is_broadcast || !spec.kind.is_keyed() || self.descriptor.windowed {
            let rule = "only a broadcast input can have keys visited, for keyed state and outside windows";
            return misuse(format!("state `{}`: {rule}", spec.name));
        }
        if !self.transaction.visits.contains(&StateId(state)) {
            self.transaction.visits.push(StateId(state));
        }
        Ok(())
    }
}

impl timers::Host for Session {
    fn register(&mut self, domain: wit::TimeDomain, slot: u32, time: i64) -> Result<()> {
        self.set_timer(true, domain.into(), slot, time)?;
        self.check_growth()
    }

    fn delete(&mut self, domain: wit::TimeDomain, slot: u32, time: i64) -> Result<()> {
        self.set_timer(false, domain.into(), slot, time)
    }
}
