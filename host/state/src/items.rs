//! State as plain items with their stamps, to take it out of a store and put it into another.

use std::ops::ControlFlow;

use weir_records::Timestamp;

use crate::expiry::Life;
use crate::kinds::tree;
use crate::{Result, Scope, Slot, StateId, StateKind, Store, cell};

/// A value, an element of a list or an entry of a map.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Item<'a> {
    /// Empty except in a map.
    pub key: &'a [u8],
    /// The value.
    pub value: &'a [u8],
    /// Under a TTL, when it was last accessed.
    pub stamp: Option<Timestamp>,
    /// Under a TTL, when any item of its list or map was. No later write is stamped earlier than this.
    pub newest: Option<Timestamp>,
}

impl Store {
    /// Calls `each` on a state's items that have not expired, in order, until it breaks. Call it between transactions.
    pub fn items(
        &mut self,
        state: StateId,
        scope: Scope<'_>,
        mut each: impl FnMut(Item<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let outcome = self.open_slots([scope]).and_then(|slots| self.read_items(state, slots[0], &mut each));
        self.rollback();
        outcome
    }

    /// Sets a value, appends an element or puts an entry, with the item's own stamps. It needs one under a TTL.
    pub fn put_item(&mut self, state: StateId, slot: Slot, item: Item<'_>) -> Result<()> {
        let (life, stamp) = (self.life(state, slot), item.stamp.unwrap_or(Timestamp::MAX));
        let so_far = cell::newest_stamp(self.cells.get(slot, life.column)).filter(|_| life.layout.stamped);
        let life = Life {
            horizon: Timestamp::MIN,
            stamp: so_far.max(item.newest).map_or(stamp, |time| time.max(stamp)),
            ..life
        };
        match life.layout.shape {
            StateKind::List => self.append_stamped(slot, &life, item.value, stamp),
            StateKind::Map => tree::put_stamped(&mut self.cells, slot, &life, item.key, item.value, stamp),
            _ => {
                self.cells.set(slot, life.column, Life { stamp, ..life }.header().with_body(item.value));
                Ok(())
            }
        }
    }

    fn read_items(&self, state: StateId, slot: Slot, each: &mut impl FnMut(Item<'_>) -> ControlFlow<()>) -> Result<()> {
        let life = Life { return_expired: false, ..self.life(state, slot) };
        let (layout, root) = (life.layout, self.cells.get(slot, life.column));
        if root.is_empty() || life.has_wholly_expired(root) {
            return Ok(());
        }
        let header = layout.header(root);
        let mut goes_on = |entry: cell::Entry<'_>| {
            let stamp = layout.stamped.then_some(entry.stamp);
            life.is_expired(entry.stamp)
                || each(Item { key: entry.key, value: entry.value, stamp, newest: header.newest }).is_continue()
        };
        match layout.shape {
            StateKind::Map => drop(tree::scan(&self.cells, slot, &life, None, &mut goes_on)?),
            StateKind::List => {
                for page in header.pages.clone().unwrap_or_default() {
                    if !layout.entries(&self.cells.read_page(slot, life.column, page)?).all(&mut goes_on) {
                        return Ok(());
                    }
                }
                layout.entries(root).all(goes_on);
            }
            _ => drop(each(Item { key: &[], value: layout.body(root), stamp: header.newest, newest: header.newest })),
        }
        Ok(())
    }
}
