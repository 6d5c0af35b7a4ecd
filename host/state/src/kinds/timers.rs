//! Timers. A key's timers in one domain are a map with no values, in time order.

use std::ops::ControlFlow;

use ecow::EcoBytes;
use weir_records::Timestamp;

use super::tree;
use crate::address::Address;
use crate::cell::{self, Layout};
use crate::expiry::Life;
use crate::{Result, Scope, Slot, Store, TimeDomain};

/// What tells the timers of a key apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer {
    /// When it is due.
    pub time: Timestamp,
    /// The window that it is for, if any.
    pub window: Option<i64>,
}

/// A timer that has been taken from its key to be fired.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DueTimer {
    /// The key's slot.
    pub slot: Slot,
    /// The timer.
    pub timer: Timer,
}

impl Timer {
    /// A timer of the key itself.
    pub fn at(time: Timestamp) -> Self {
        Self { time, window: None }
    }

    #[inline(always)]
    fn with_map_key<T>(self, use_key: impl FnOnce(&[u8]) -> T) -> T {
        let words = [self.time, Timestamp(self.window.unwrap_or(0))].map(Timestamp::to_sortable);
        use_key(&words.as_flattened()[..if self.window.is_some() { 16 } else { 8 }])
    }

    /// The cell of a key that has only this timer, unless that is a window's: a header, the key and no value.
    #[inline(always)]
    fn lone_cell(self) -> Option<[u8; 11]> {
        let [a, b, c, d, e, f, g, h] = self.time.to_sortable();
        self.window.is_none().then_some([0, 8, a, b, c, d, e, f, g, h, 0])
    }

    #[inline]
    fn from_map_key(key: &[u8]) -> Option<Self> {
        let time = Timestamp::from_sortable(key)?;
        Some(Self { time, window: Timestamp::from_sortable(&key[8..]).map(|number| number.0) })
    }
}

/// When a row is due, by its cell of timers, outside a transaction. A page is never due: its root is.
#[inline]
pub(crate) fn earliest_timer(row_key: &[u8], cell: &[u8]) -> Option<Timestamp> {
    let first = Layout::TIMERS.entries(cell).next().filter(|_| !Address::is_page(row_key))?;
    Some(Timer::from_map_key(first.key)?.time)
}

#[inline]
fn timers(domain: TimeDomain) -> Life {
    Life::endless(domain.into(), Layout::TIMERS)
}

impl Store {
    /// Sets a timer for a key's slot, unless it has that timer already.
    #[inline]
    pub fn register_timer(&mut self, domain: TimeDomain, slot: Slot, timer: Timer) -> Result<()> {
        // Most keys have one timer at a time, which needs no search.
        match (timer.lone_cell(), &self.cells.get(slot, domain.into())[..]) {
            (Some(lone), []) => self.cells.edit(slot, domain.into(), |cell| cell.extend_from_slice(&lone)),
            (Some(lone), cell) if *cell == lone => {}
            _ => timer.with_map_key(|key| tree::put(&mut self.cells, slot, &timers(domain), key, &[]))?,
        }
        Ok(())
    }

    /// Removes a timer, if it is there.
    #[inline]
    pub fn delete_timer(&mut self, domain: TimeDomain, slot: Slot, timer: Timer) -> Result<()> {
        let cell = self.cells.get(slot, domain.into());
        if cell.is_inline() && timer.lone_cell().is_some_and(|lone| *cell == lone) {
            self.cells.edit(slot, domain.into(), EcoBytes::clear);
            return Ok(());
        }
        timer.with_map_key(|key| tree::remove(&mut self.cells, slot, &timers(domain), key))
    }

    /// Starts a transaction with up to `limit` keys that have a timer at or before `until`, and takes the earliest
    /// timer from each. When there are none, the pass is complete and no transaction is open.
    pub fn take_due_timers(&mut self, domain: TimeDomain, until: Timestamp, limit: usize) -> Result<Vec<DueTimer>> {
        self.firing = Some((domain, until));
        let mut rows = self.cells.table.wake_mut(domain).due(until, limit);
        while rows.is_empty() && self.fetch_due_keys(domain, until, limit)? {
            rows = self.cells.table.wake_mut(domain).due(until, limit);
        }
        if rows.is_empty() {
            self.firing = None;
            let fired = &mut self.fired[domain as usize];
            *fired = until.min(self.clocks.of(domain)).max(*fired);
        }
        let mut due = Vec::with_capacity(rows.len());
        for slot in self.cells.open_rows(&rows) {
            let timer = self.first_timer(domain, slot)?.expect("a row wakes only for a timer");
            self.delete_timer(domain, slot, timer)?;
            due.push(DueTimer { slot, timer });
        }
        Ok(due)
    }

    /// Calls `each` on a key's timers, the earliest first, until it breaks. Call it between transactions.
    pub fn timers_of(
        &mut self,
        domain: TimeDomain,
        key: &[u8],
        mut each: impl FnMut(Timer) -> ControlFlow<()>,
    ) -> Result<()> {
        let outcome = self.open_slots([Scope::Key(key)]).and_then(|slots| {
            tree::scan(&self.cells, slots[0], &timers(domain), None, &mut |entry| {
                Timer::from_map_key(entry.key).is_some_and(|timer| each(timer).is_continue())
            })
        });
        self.rollback();
        outcome.map(drop)
    }

    /// No timer of the domain is due before this time, though none may be due at it. There is none if this is `None`.
    pub fn next_timer_bound(&self, domain: TimeDomain) -> Option<Timestamp> {
        let on_disk = self.cells.disk.as_ref().and_then(|disk| disk.next_timer_bound(domain));
        on_disk.into_iter().chain(self.cells.table.wake(domain).lower_bound()).min()
    }

    /// Whether any timer of the domain is set. With RocksDB it may count one that has been deleted.
    pub fn has_timers(&self, domain: TimeDomain) -> bool {
        let is_on_disk = self.cells.disk.as_ref().is_some_and(|disk| disk.next_timer_bound(domain).is_some());
        is_on_disk || self.cells.table.columns()[domain as usize].filled() > 0
    }

    /// Where a key's timers take several pages, writes the earliest into the first entry of their root, whose key a
    /// branch does not use. The root alone then tells when the key is due.
    pub(crate) fn expose_earliest_timers(&mut self) -> Result<()> {
        for root in self.cells.take_page_owners() {
            for domain in TimeDomain::ALL {
                let column = domain.into();
                if !cell::is_paged(self.cells.get(root, column)) {
                    continue;
                }
                let timer = self.first_timer(domain, root)?.expect("a paged root has a timer");
                self.cells.edit(root, column, |branch| {
                    let first = Layout::TIMERS.entries(branch).next().expect("a branch has an entry");
                    let mut entry = Vec::new();
                    timer.with_map_key(|key| Layout::TIMERS.put_entry(&mut entry, key, first.value, first.stamp));
                    cell::splice(branch, first.span, &entry);
                });
            }
        }
        Ok(())
    }

    fn first_timer(&self, domain: TimeDomain, slot: Slot) -> Result<Option<Timer>> {
        let mut first = None;
        tree::scan(&self.cells, slot, &timers(domain), None, &mut |entry| {
            first = Timer::from_map_key(entry.key);
            false
        })?;
        Ok(first)
    }

    /// Brings into the cache some evicted keys that may be due, and says whether there were any. They stay until they
    /// have fired, so it stops at `limit` keys or at a small part of the cache.
    fn fetch_due_keys(&mut self, domain: TimeDomain, until: Timestamp, limit: usize) -> Result<bool> {
        while let Some(disk) = &mut self.cells.disk
            && let row_keys @ [_, ..] = &disk.next_due_keys(domain, until)?[..]
        {
            self.cells.open(&row_keys.iter().map(|row_key| Address::parse(row_key)).collect::<Vec<_>>())?;
            if self.cells.slots() >= limit || self.cells.growth_bytes() > self.share.cache_bytes() / 16 {
                break;
            }
        }
        let has_fetched = self.cells.slots() > 0;
        if has_fetched {
            self.commit()?;
        }
        Ok(has_fetched)
    }
}
