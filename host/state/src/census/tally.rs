//! Adds up the cells of one column.

use std::cmp::Reverse;
use std::collections::HashMap;

use weir_records::Timestamp;

use super::{Count, KeySize, Usage, shown_key};
use crate::address::Address;
use crate::cell::{self, Layout};
use crate::spec::ColumnId;
use crate::{StateKind, StoredKey};

/// Past this many keys with pages, the smaller half of them is forgotten.
const MOST_PAGED_KEYS: usize = 1 << 16;

/// What one key holds. The larger sorts later.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Held {
    pub bytes: u64,
    pub entries: u64,
}

#[derive(Clone)]
pub(super) struct Tally {
    pub column: ColumnId,
    layout: Layout,
    horizon: Timestamp,
    usage: Usage,
    due: Option<[Timestamp; 2]>,
    most_largest: usize,
    /// The largest keys whose size is known, the largest first, by row key.
    largest: Vec<(Held, Vec<u8>)>,
    /// What has been read so far of the keys that have pages.
    paged: HashMap<Vec<u8>, Held>,
}

impl Tally {
    pub fn new(column: ColumnId, layout: Layout, horizon: Timestamp, most_largest: usize) -> Self {
        let (usage, due, largest, paged) = Default::default();
        Self { column, layout, horizon, usage, due, most_largest, largest, paged }
    }

    /// Counts a cell that is not empty, and gives its live part.
    pub fn add(&mut self, row_key: &[u8], cell: &[u8]) -> Held {
        let bytes = (row_key.len() + cell.len()) as u64;
        if self.layout.stamped && cell::newest_stamp(cell).is_some_and(|newest| newest <= self.horizon) {
            self.usage.expired_bytes += bytes;
            return Held::default();
        }
        let mut held = Held { bytes, entries: u64::from(self.layout.shape == StateKind::Value) };
        if self.layout.shape != StateKind::Value && !cell::is_branch(cell) {
            self.add_entries(cell, &mut held);
        }
        let is_page = Address::is_page(row_key);
        self.usage.keys += u64::from(!is_page);
        if is_page || cell::is_paged(cell) {
            self.add_to_paged(if is_page { Address::parse(row_key).head } else { row_key }, held);
        } else {
            self.add_to_usage(held);
            self.offer(row_key, held);
        }
        held
    }

    /// Counts pages of a key that have not been read, taking them to be like the ones that have.
    pub fn add_unread_pages(&mut self, owner: &[u8], read: Held, unread_bytes: u64) {
        self.usage.is_estimate = true;
        let entries = scaled(read.entries, unread_bytes as f64 / read.bytes.max(1) as f64);
        self.add_to_paged(owner, Held { bytes: unread_bytes, entries });
    }

    /// Scales up from a sample of the cells, which has as small a part of each key's pages.
    pub fn scale_cells(&mut self, by_cells: f64, by_bytes: f64) {
        self.scale(by_cells, by_bytes);
        for held in self.paged.values_mut() {
            *held = Held { bytes: scaled(held.bytes, by_cells), entries: scaled(held.entries, by_cells) };
        }
    }

    /// Adds a sample of whole keys that stands for `weight` times as many.
    pub fn add_sample(&mut self, mut sample: Self, weight: f64) {
        if weight > 1.0 {
            sample.scale(weight, weight);
        }
        self.usage += sample.usage;
        sample.due.into_iter().flatten().for_each(|time| self.note_timer(time));
        sample.largest.iter().for_each(|(held, row_key)| self.offer(row_key, *held));
        self.paged.extend(sample.paged);
    }

    pub fn finish(mut self, column: String) -> Count {
        std::mem::take(&mut self.paged).iter().for_each(|(row_key, &held)| self.offer(row_key, held));
        let key_size = |(Held { bytes, entries }, row_key): (Held, Vec<u8>)| {
            let StoredKey { key, window } = StoredKey::of_row(&row_key)?;
            Some(KeySize { key: shown_key(&key), window, entries, bytes })
        };
        Count {
            column,
            usage: self.usage,
            largest: self.largest.into_iter().filter_map(key_size).collect(),
            due: self.due,
        }
    }

    fn add_entries(&mut self, leaf: &[u8], held: &mut Held) {
        for entry in self.layout.entries(leaf) {
            if entry.stamp <= self.horizon {
                held.bytes -= entry.span.len() as u64;
                self.usage.expired_bytes += entry.span.len() as u64;
                continue;
            }
            held.entries += 1;
            if let Some(time) = self.column.timer_domain().and_then(|_| Timestamp::from_sortable(entry.key)) {
                self.note_timer(time);
            }
        }
    }

    fn note_timer(&mut self, time: Timestamp) {
        self.due = Some(self.due.map_or([time; 2], |[earliest, latest]| [earliest.min(time), latest.max(time)]));
    }

    fn add_to_usage(&mut self, held: Held) {
        self.usage.entries += held.entries;
        self.usage.live_bytes += held.bytes;
    }

    fn add_to_paged(&mut self, owner: &[u8], more: Held) {
        self.add_to_usage(more);
        if self.paged.len() >= MOST_PAGED_KEYS {
            let mut all: Vec<_> = self.paged.drain().collect();
            all.select_nth_unstable_by_key(MOST_PAGED_KEYS / 2, |&(_, held)| Reverse(held));
            self.paged.extend(all.into_iter().take(MOST_PAGED_KEYS / 2));
        }
        let held = self.paged.entry(owner.to_vec()).or_default();
        *held = Held { bytes: held.bytes + more.bytes, entries: held.entries + more.entries };
    }

    fn offer(&mut self, row_key: &[u8], held: Held) {
        let place = self.largest.partition_point(|&(larger, _)| larger >= held);
        if place < self.most_largest {
            self.largest.insert(place, (held, row_key.to_vec()));
            self.largest.truncate(self.most_largest);
        }
    }

    fn scale(&mut self, by_cells: f64, by_bytes: f64) {
        let Usage { keys, entries, live_bytes, expired_bytes, .. } = self.usage;
        self.usage = Usage {
            keys: scaled(keys, by_cells),
            entries: scaled(entries, if self.layout.shape == StateKind::Value { by_cells } else { by_bytes }),
            live_bytes: scaled(live_bytes, by_bytes),
            expired_bytes: scaled(expired_bytes, by_bytes),
            disk_bytes: 0,
            is_estimate: true,
        };
    }
}

fn scaled(count: u64, by: f64) -> u64 {
    (count as f64 * by).round() as u64
}
