//! The bulk tier: one call's view of the state, and its pending changes.
//!
//! The first read of a state loads it for every slot. A write goes to the change list and to that view. Where the
//! view has nothing to say, for a large value or collection, the changes are applied and a plain call reads the host.

use crate::bindings::weir::operator::{bulk, state};
use crate::view::{Content, View, search};
use crate::{Result, TimeDomain, Timestamp, packed};

/// The change list is applied when it reaches this size.
const MOST_CHANGE_BYTES: usize = 1 << 20;

/// The changes of `wit/README.md`.
#[derive(Clone, Copy)]
enum Change {
    Clear,
    ValueSet,
    ListAppend,
    MapPut,
    MapRemove,
    Touch,
    MapTouch,
    RegisterTimer,
    DeleteTimer,
}

/// One state of one slot.
#[derive(Clone, Copy)]
pub struct Cell {
    pub state: u32,
    pub slot: u32,
}

pub struct Cache {
    views: Vec<Option<View>>,
    changes: Vec<u8>,
}

impl Cache {
    pub fn new(states: usize) -> Self {
        Self { views: (0..states).map(|_| None).collect(), changes: Vec::with_capacity(64 << 10) }
    }

    /// Applies the pending changes.
    pub fn flush(&mut self) {
        if !self.changes.is_empty() {
            bulk::apply(&self.changes);
            self.changes.clear();
        }
    }

    #[inline]
    pub fn value_get<T>(&mut self, cell: Cell, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let view = self.view(cell.state);
        match &view.contents[cell.slot as usize] {
            Content::Nothing => Ok(None),
            Content::Known { span, .. } => {
                let value = decode(&view.data[span.clone()]);
                if view.report_reads {
                    self.begin(Change::Touch, cell);
                }
                value.map(Some)
            }
            Content::Unknown => {
                self.plain(|| state::value_get(cell.state, cell.slot)).map(|value| decode(&value)).transpose()
            }
        }
    }

    #[inline]
    pub fn value_set(&mut self, cell: Cell, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let at = self.begin(Change::ValueSet, cell);
        let start = packed::put_with(&mut self.changes, encode).inspect_err(|_| self.changes.truncate(at))?;
        if let Some(view) = &mut self.views[cell.state as usize] {
            view.replace(cell.slot, &self.changes[start..]);
        }
        Ok(())
    }

    #[inline]
    pub fn list_append(&mut self, cell: Cell, encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let at = self.begin(Change::ListAppend, cell);
        let entry = self.changes.len();
        packed::put_with(&mut self.changes, encode).inspect_err(|_| self.changes.truncate(at))?;
        if let Some(view) = &mut self.views[cell.state as usize]
            && let Some(length) = view.bytes(cell.slot).map(<[u8]>::len)
        {
            view.splice(cell.slot, length..length, &self.changes[entry..]);
        }
        Ok(())
    }

    /// A page of a list, and the cursor of the next.
    pub fn list_read(&mut self, cell: Cell, cursor: u64) -> (Vec<u8>, Option<u64>) {
        let view = self.view(cell.state);
        if let Some(whole) = view.bytes(cell.slot).filter(|_| cursor == 0).map(<[u8]>::to_vec) {
            if view.report_reads {
                self.begin(Change::Touch, cell);
            }
            return (whole, None);
        }
        let page = self.plain(|| state::list_read(cell.state, cell.slot, cursor));
        (page.elements, page.next)
    }

    #[inline]
    pub fn map_get<T>(&mut self, cell: Cell, key: &[u8], decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<Option<T>> {
        let view = self.view(cell.state);
        let Some(entries) = view.bytes(cell.slot) else {
            return self.plain(|| state::map_get(cell.state, cell.slot, key)).map(|value| decode(&value)).transpose();
        };
        let (span, value) = search(entries, 0, key);
        let value = value.map(decode).transpose();
        view.last_found = Some((cell.slot, span.start));
        if view.report_reads {
            self.begin(Change::MapTouch, cell);
            packed::put(&mut self.changes, key);
        }
        value
    }

    #[inline]
    pub fn map_put(&mut self, cell: Cell, key: &[u8], encode: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let at = self.begin(Change::MapPut, cell);
        let entry = self.changes.len();
        packed::put(&mut self.changes, key);
        packed::put_with(&mut self.changes, encode).inspect_err(|_| self.changes.truncate(at))?;
        if let Some(view) = &mut self.views[cell.state as usize] {
            view.set_entry(cell.slot, key, &self.changes[entry..]);
        }
        Ok(())
    }

    pub fn map_remove(&mut self, cell: Cell, key: &[u8]) {
        self.begin(Change::MapRemove, cell);
        packed::put(&mut self.changes, key);
        if let Some(view) = &mut self.views[cell.state as usize] {
            view.set_entry(cell.slot, key, &[]);
        }
    }

    /// The entries of a map after a key, and whether they are surely the last.
    pub fn map_read(&mut self, cell: Cell, after: Option<&[u8]>) -> (Vec<u8>, bool) {
        let view = self.view(cell.state);
        // Where reads refresh, the host hands over entries one by one, and so refreshes only those that are reached.
        match view.bytes(cell.slot).filter(|_| !view.report_reads) {
            Some(entries) => (entries[after.map_or(0, |after| search(entries, 0, after).0.end)..].to_vec(), true),
            None => (self.plain(|| state::map_read(cell.state, cell.slot, after)), false),
        }
    }

    #[inline]
    pub fn is_empty(&mut self, cell: Cell) -> bool {
        match self.view(cell.state).bytes(cell.slot) {
            Some(entries) => entries.is_empty(),
            None => self.plain(|| state::is_empty(cell.state, cell.slot)),
        }
    }

    #[inline]
    pub fn clear(&mut self, cell: Cell) {
        self.begin(Change::Clear, cell);
        if let Some(view) = &mut self.views[cell.state as usize] {
            view.contents[cell.slot as usize] = Content::Nothing;
        }
    }

    #[inline]
    pub fn set_timer(&mut self, is_on: bool, domain: TimeDomain, slot: u32, time: Timestamp) {
        self.begin(
            if is_on { Change::RegisterTimer } else { Change::DeleteTimer },
            Cell { state: domain as u32, slot },
        );
        self.changes.extend_from_slice(&time.0.to_le_bytes());
    }

    /// Starts a change, and gives where it starts.
    #[inline(always)]
    fn begin(&mut self, change: Change, cell: Cell) -> usize {
        if self.changes.len() >= MOST_CHANGE_BYTES {
            self.flush();
        }
        let at = self.changes.len();
        let header = change as u64 | u64::from(cell.state) << 16 | u64::from(cell.slot) << 32;
        self.changes.extend_from_slice(&header.to_le_bytes());
        at
    }

    #[cold]
    fn plain<T>(&mut self, call: impl FnOnce() -> T) -> T {
        self.flush();
        call()
    }

    #[inline]
    fn view(&mut self, state: u32) -> &mut View {
        if self.views[state as usize].is_none() {
            self.views[state as usize] = Some(self.plain(|| View::new(bulk::load(state))));
        }
        self.views[state as usize].as_mut().expect("the view has just been loaded")
    }
}
