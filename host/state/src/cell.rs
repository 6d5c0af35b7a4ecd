//! The bytes of a cell. `docs/checkpoint-format.md` gives the same layout for readers of stored state.
//!
//! An empty cell holds nothing. Any other starts with a header: a byte of flags; under a TTL, the newest stamp of
//! anything in or below it; and in the root of a paged collection, the range of its pages' numbers. Then comes a
//! value, or entries. An entry is a key (in maps), a value and, under a TTL, a stamp.

use std::hint::select_unpredictable;
use std::ops::Range;

use ecow::EcoBytes;
use weir_records::Timestamp;

use crate::sort_key::SortKey;
use crate::{StateKind, StateSpec, packed};

/// The size past which a list or a map takes another page. It bounds what an edit copies and a lookup scans.
pub(crate) const PAGE_BYTES: usize = 1024;

/// The entries lead to pages, and are not the map's own.
const BRANCH: u8 = 1;
/// The header has a range of pages.
const PAGED: u8 = 2;

/// The newest stamp of a cell under a TTL.
#[inline]
pub(crate) fn newest_stamp(cell: &[u8]) -> Option<Timestamp> {
    cell.get(1..)?.first_chunk().map(|&stamp| Timestamp(i64::from_be_bytes(stamp)))
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Header {
    pub is_branch: bool,
    pub newest: Option<Timestamp>,
    pub pages: Option<Range<u64>>,
}

impl Header {
    /// A cell of this header and `body`.
    #[inline(always)]
    pub fn with_body(&self, body: &[u8]) -> EcoBytes {
        let flags = [if self.is_branch { BRANCH } else { 0 } | if self.pages.is_some() { PAGED } else { 0 }];
        let stamp = self.newest.map(|stamp| stamp.0.to_be_bytes());
        let pages = self.pages.as_ref().map(|pages| [pages.start.to_be_bytes(), pages.end.to_be_bytes()]);
        concat(&[&flags, stamp.as_slice().as_flattened(), pages.as_slice().as_flattened().as_flattened(), body])
    }
}

/// How the cells of one column are laid out.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    pub shape: StateKind,
    pub stamped: bool,
}

impl Layout {
    pub const TIMERS: Self = Self { shape: StateKind::Map, stamped: false };

    #[inline]
    pub fn of(spec: &StateSpec) -> Self {
        Self { shape: spec.kind.shape(), stamped: spec.ttl.is_some() }
    }

    #[inline]
    pub fn header_length(self, cell: &[u8]) -> usize {
        cell.first().map_or(0, |flags| 1 + 8 * usize::from(self.stamped) + 16 * usize::from(flags & PAGED != 0))
    }

    pub fn header(self, cell: &[u8]) -> Header {
        let page_range = cell[..self.header_length(cell)].last_chunk::<16>().filter(|_| is_paged(cell));
        Header {
            is_branch: is_branch(cell),
            newest: newest_stamp(cell).filter(|_| self.stamped),
            pages: page_range.map(|&range| u128::from_be_bytes(range)).map(|range| (range >> 64) as u64..range as u64),
        }
    }

    /// What follows the header.
    #[inline]
    pub fn body(self, cell: &[u8]) -> &[u8] {
        &cell[self.header_length(cell)..]
    }

    #[inline]
    pub fn entries(self, cell: &[u8]) -> Entries<'_> {
        self.entries_from(cell, self.header_length(cell))
    }

    /// The entries from the one that starts at `at`.
    #[inline]
    pub fn entries_from(self, cell: &[u8], at: usize) -> Entries<'_> {
        Entries { layout: self, rest: &cell[at..], cell_length: cell.len() }
    }

    #[inline]
    pub fn put_entry(self, out: &mut Vec<u8>, key: &[u8], value: &[u8], stamp: Timestamp) {
        if self.shape == StateKind::Map {
            packed::put(out, key);
        }
        packed::put(out, value);
        if self.stamped {
            out.extend_from_slice(&stamp.0.to_be_bytes());
        }
    }
}

#[inline]
pub(crate) fn is_branch(cell: &[u8]) -> bool {
    cell.first().is_some_and(|flags| flags & BRANCH != 0)
}

#[inline]
pub(crate) fn is_paged(cell: &[u8]) -> bool {
    cell.first().is_some_and(|flags| flags & PAGED != 0)
}

#[derive(Debug, Clone)]
pub(crate) struct Entry<'a> {
    /// Where the whole entry lies in its cell.
    pub span: Range<usize>,
    /// Empty in a list.
    pub key: &'a [u8],
    pub value: &'a [u8],
    /// [`Timestamp::MAX`] where there is no TTL.
    pub stamp: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Entries<'a> {
    layout: Layout,
    rest: &'a [u8],
    cell_length: usize,
}

impl Entries<'_> {
    /// Appends the entries whose stamps are wanted, in packed form.
    #[inline]
    pub fn copy_to(self, out: &mut Vec<u8>, is_wanted: impl Fn(Timestamp) -> bool) {
        let (bytes, start) = (self.rest, self.cell_length - self.rest.len());
        if !self.layout.stamped {
            return out.extend_from_slice(bytes);
        }
        for Entry { span, .. } in self.filter(|entry| is_wanted(entry.stamp)) {
            out.extend_from_slice(&bytes[span.start - start..span.end - start - size_of::<Timestamp>()]);
        }
    }

    /// Moves on towards the last of a map's entries whose key is at or before `key`, and never past it.
    ///
    /// Reading an entry has to wait for the lengths in the one before. But keys and values often have fixed sizes, as
    /// numbers, times and ids do, and entries that are sized alike can be checked at once and then bisected.
    #[inline(always)]
    pub fn skip_towards(&mut self, key: SortKey<'_>) {
        // A small map is read sooner one entry at a time.
        if self.rest.len() < PAGE_BYTES / 3 {
            return;
        }
        let Some(first) = self.clone().next() else { return };
        let (size, key_length, value_length) = (first.span.len(), first.key.len(), first.value.len());
        // In a short entry, each length is one byte.
        if size >= 0x80 {
            return;
        }
        let is_alike = |entry: &&[u8]| [entry[0], entry[1 + key_length]] == [key_length as u8, value_length as u8];
        let mut candidates = self.rest.chunks_exact(size).take_while(is_alike).count();
        while candidates > 1 {
            let half = candidates / 2;
            let later = &self.rest[half * size..];
            let is_reached = SortKey::at_start_of(&later[1..], key_length) <= key;
            self.rest = select_unpredictable(is_reached, later, self.rest);
            candidates -= half;
        }
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        let start = self.cell_length - self.rest.len();
        let key = if self.layout.shape == StateKind::Map { packed::take(&mut self.rest)? } else { &[] };
        let value = packed::take(&mut self.rest)?;
        let mut stamp = Timestamp::MAX;
        if self.layout.stamped {
            let (bytes, rest) = self.rest.split_first_chunk()?;
            (stamp, self.rest) = (Timestamp(i64::from_be_bytes(*bytes)), rest);
        }
        Some(Entry { span: start..self.cell_length - self.rest.len(), key, value, stamp })
    }
}

/// The parts as one buffer, with no spare capacity.
#[inline(always)]
pub(crate) fn concat(parts: &[&[u8]]) -> EcoBytes {
    let mut bytes = EcoBytes::with_capacity(parts.iter().map(|part| part.len()).sum());
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    bytes
}

/// Replaces a span of a cell, in place where it can.
#[inline]
pub(crate) fn splice(cell: &mut EcoBytes, span: Range<usize>, new: &[u8]) {
    let (old_length, new_end) = (cell.len(), span.start + new.len());
    if span.start == old_length {
        return cell.extend_from_slice(new);
    }
    if new_end == span.end {
        return cell.make_mut()[span].copy_from_slice(new);
    }
    let length = old_length - span.len() + new.len();
    if length <= EcoBytes::INLINE_LIMIT || length < cell.capacity() / 4 {
        *cell = concat(&[&cell[..span.start], new, &cell[span.end..]]);
        return;
    }
    cell.extend_from_slice(&new[..length.saturating_sub(old_length)]);
    let bytes = cell.make_mut();
    bytes.copy_within(span.end..old_length, new_end);
    bytes[span.start..new_end].copy_from_slice(new);
    cell.truncate(length);
}

/// Overwrites the stamp that ends at `end`: a header's at 9, or an entry's at the end of its span.
#[inline]
pub(crate) fn set_stamp(cell: &mut EcoBytes, end: usize, stamp: Timestamp) {
    cell.make_mut()[end - 8..end].copy_from_slice(&stamp.0.to_be_bytes());
}

/// Where the stamp in a header ends.
pub(crate) const HEADER_STAMP_END: usize = 9;
