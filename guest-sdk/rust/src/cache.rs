//! The bulk tier: one call's view of the state, and its pending changes.
//!
//! The first read of a state loads it for every slot. A write goes to the change list and to that view. Where the
//! view has nothing to say, for a large value or collection, the changes are applied and a plain call reads the host.

use std::cmp::Ordering;
use std::ops::Range;

use crate::bindings::weir::operator::{bulk, state};
use crate::row::span;
use crate::{Result, TimeDomain, Timestamp, packed};

/// The change list is applied when it reaches this size.
const MOST_CHANGE_BYTES: usize = 1 << 20;
/// A cell that outgrows this is left to plain calls, which bounds both the views and the cost of an edit.
const MOST_CELL_BYTES: usize = 2 << 10;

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

/// What the view knows of a cell.
#[derive(Clone)]
enum Content {
    Nothing,
    /// Its bytes are here in the view's data, and may grow up to `room_end`.
    Known {
        span: Range<usize>,
        room_end: usize,
    },
    Unknown,
}

struct View {
    contents: Vec<Content>,
    data: Vec<u8>,
    report_reads: bool,
    /// The slot and the entry of the last lookup in a map, since a put of the same key so often follows.
    last_found: Option<(u32, usize)>,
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

impl View {
    fn new(cells: bulk::Cells) -> Self {
        let content = |(slot, status): (usize, &u8)| match (status, span(&cells.ends, slot)) {
            (0, _) => Content::Nothing,
            (1, span) => Content::Known { room_end: span.end, span },
            _ => Content::Unknown,
        };
        let contents = cells.status.iter().enumerate().map(content).collect();
        Self { contents, data: cells.data, report_reads: cells.report_reads, last_found: None }
    }

    /// A collection's entries, if they are known.
    #[inline]
    fn bytes(&self, slot: u32) -> Option<&[u8]> {
        match &self.contents[slot as usize] {
            Content::Nothing => Some(&[]),
            Content::Known { span, .. } => Some(&self.data[span.clone()]),
            Content::Unknown => None,
        }
    }

    #[inline]
    fn replace(&mut self, slot: u32, new: &[u8]) {
        if let Content::Unknown = self.contents[slot as usize] {
            self.contents[slot as usize] = Content::Nothing;
        }
        self.splice(slot, 0..self.bytes(slot).map_or(0, <[u8]>::len), new);
    }

    /// Puts `entry` in the place of a key's entry in a map.
    #[inline]
    fn set_entry(&mut self, slot: u32, key: &[u8], entry: &[u8]) {
        let hint = self.last_found.take().filter(|found| found.0 == slot).map(|found| found.1);
        let Some(entries) = self.bytes(slot) else { return };
        let hinted =
            hint.filter(|&at| at < entries.len()).map(|at| search(entries, at, key)).filter(|found| found.1.is_some());
        self.splice(slot, hinted.unwrap_or_else(|| search(entries, 0, key)).0, entry);
    }

    /// Replaces part of a cell that is not unknown.
    #[inline]
    fn splice(&mut self, slot: u32, part: Range<usize>, new: &[u8]) {
        let content = &mut self.contents[slot as usize];
        let (old, room_end) = match content {
            Content::Known { span, room_end } => (span.clone(), *room_end),
            _ => (self.data.len()..self.data.len(), self.data.len()),
        };
        let length = old.len() - part.len() + new.len();
        if matches!(content, Content::Known { .. }) && length == old.len() {
            return overwrite(&mut self.data[old.start + part.start..][..new.len()], new);
        }
        if length > MOST_CELL_BYTES {
            *content = Content::Unknown;
            return;
        }
        let (mut start, mut room_end) = (old.start, room_end);
        if old.is_empty() && length > room_end - start {
            start = self.data.len();
            packed::append(&mut self.data, new);
            *content = Content::Known { span: start..start + length, room_end: start + length };
            return;
        }
        if length > room_end - start {
            // Twice the room, so that a cell which keeps growing is moved only a few times.
            start = self.data.len();
            room_end = start + 2 * length;
            self.data.extend_from_within(old.clone());
            self.data.resize(room_end, 0);
        }
        if part.end < old.len() {
            self.data.copy_within(start + part.end..start + old.len(), start + part.start + new.len());
        }
        overwrite(&mut self.data[start + part.start..][..new.len()], new);
        *content = Content::Known { span: start..start + length, room_end };
    }
}

/// As `copy_from_slice`, by words, for the reason given at [`packed::append`].
#[inline(always)]
fn overwrite(target: &mut [u8], source: &[u8]) {
    match (target.last_chunk_mut::<8>(), source.last_chunk::<8>()) {
        (Some(last), Some(source_last)) if source.len() <= 16 => {
            *last = *source_last;
            target[..8].copy_from_slice(&source[..8]);
        }
        _ => target.copy_from_slice(source),
    }
}

/// Where a key's entry is among a map's entries, or would be, and its value. It starts at the entry at `from`.
#[inline]
fn search<'a>(entries: &'a [u8], from: usize, key: &[u8]) -> (Range<usize>, Option<&'a [u8]>) {
    let (mut rest, wanted) = (&entries[from..], prefix(key, key.len()));
    loop {
        let start = entries.len() - rest.len();
        let Some((found, value)) = packed::take(&mut rest).zip(packed::take(&mut rest)) else {
            return (start..start, None);
        };
        // What follows a short key among the entries lets it be read as one word.
        let found_prefix = prefix(if found.len() < 8 { &entries[start + 1..] } else { found }, found.len());
        let by_tails =
            || if found.len().min(key.len()) <= 8 { found.len().cmp(&key.len()) } else { found[8..].cmp(&key[8..]) };
        match found_prefix.cmp(&wanted).then_with(by_tails) {
            Ordering::Less => {}
            Ordering::Equal => return (start..entries.len() - rest.len(), Some(value)),
            Ordering::Greater => return (start..start, None),
        }
    }
}

/// A number that orders keys by their first eight bytes. The key is the first `length` of `bytes`.
#[inline(always)]
fn prefix(bytes: &[u8], length: usize) -> u64 {
    match bytes.first_chunk() {
        Some(&word) => u64::from_be_bytes(word) & !u64::MAX.unbounded_shr(8 * length.min(8) as u32),
        None => bytes[..length]
            .iter()
            .zip((0..8).rev())
            .fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place)),
    }
}
