//! One state as it was loaded for every slot of a call, with the writes that have been made since.

use std::cmp::Ordering;
use std::ops::Range;

use crate::bindings::weir::operator::bulk;
use crate::packed;
use crate::row::span;

/// A cell that outgrows this is left to plain calls, which bounds both the views and the cost of an edit.
const MOST_CELL_BYTES: usize = 2 << 10;

/// What the view knows of a cell.
#[derive(Clone)]
pub enum Content {
    Nothing,
    /// Its bytes are here in the view's data, and may grow up to `room_end`.
    Known {
        span: Range<usize>,
        room_end: usize,
    },
    Unknown,
}

pub struct View {
    pub contents: Vec<Content>,
    pub data: Vec<u8>,
    pub report_reads: bool,
    /// The slot and the entry of the last lookup in a map, since a put of the same key so often follows.
    pub last_found: Option<(u32, usize)>,
}

impl View {
    pub fn new(cells: bulk::Cells) -> Self {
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
    pub fn bytes(&self, slot: u32) -> Option<&[u8]> {
        match &self.contents[slot as usize] {
            Content::Nothing => Some(&[]),
            Content::Known { span, .. } => Some(&self.data[span.clone()]),
            Content::Unknown => None,
        }
    }

    #[inline]
    pub fn replace(&mut self, slot: u32, new: &[u8]) {
        if let Content::Unknown = self.contents[slot as usize] {
            self.contents[slot as usize] = Content::Nothing;
        }
        self.splice(slot, 0..self.bytes(slot).map_or(0, <[u8]>::len), new);
    }

    /// Puts `entry` in the place of a key's entry in a map.
    #[inline]
    pub fn set_entry(&mut self, slot: u32, key: &[u8], entry: &[u8]) {
        let hint = self.last_found.take().filter(|found| found.0 == slot).map(|found| found.1);
        let Some(entries) = self.bytes(slot) else { return };
        let hinted =
            hint.filter(|&at| at < entries.len()).map(|at| search(entries, at, key)).filter(|found| found.1.is_some());
        self.splice(slot, hinted.unwrap_or_else(|| search(entries, 0, key)).0, entry);
    }

    /// Replaces part of a cell that is not unknown.
    #[inline]
    pub fn splice(&mut self, slot: u32, part: Range<usize>, new: &[u8]) {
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
    match source.len() {
        8..=16 => overwrite_ends::<8>(target, source),
        17..=32 => overwrite_ends::<16>(target, source),
        _ => target.copy_from_slice(source),
    }
}

#[inline(always)]
fn overwrite_ends<const BYTES: usize>(target: &mut [u8], source: &[u8]) {
    for start in [0, source.len() - BYTES] {
        target[start..][..BYTES].copy_from_slice(&source[start..][..BYTES]);
    }
}

/// Where a key's entry is among a map's entries, or would be, and its value. It starts at the entry at `from`.
#[inline]
pub fn search<'a>(entries: &'a [u8], from: usize, key: &[u8]) -> (Range<usize>, Option<&'a [u8]>) {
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
