//! Finds the keys that get the most records, from a sample of them, by the space-saving algorithm.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use weir_records::Column;
use weir_state::shown_key;
use xxhash_rust::xxh3::xxh3_64;

/// Any key with more than one in this many of a task's records is found.
const COUNTERS: usize = 32;
/// The sample thins out by one more record each time that this many have passed.
const THINNING_RECORDS: u64 = 256;
const LONGEST_STRIDE: u64 = 512;
const REPORTED_KEYS: usize = 10;

/// A key that gets many records.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HotKey {
    /// The key, cut if it is long.
    pub key: String,
    /// An estimate of its records, on the low side.
    pub records: u64,
}

/// The records that an operator has had between two checkpoints.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traffic {
    /// How many each task has had.
    pub tasks: Vec<u64>,
    /// How many of them all had a key.
    pub keyed_records: u64,
    /// There were at least this many keys.
    pub fewest_keys: u64,
    /// The keys that had the most, the hottest first.
    pub hottest: Vec<HotKey>,
}

impl Traffic {
    /// How many records there were.
    pub fn records(&self) -> u64 {
        self.tasks.iter().sum()
    }

    /// Adds the next task.
    pub(crate) fn add(&mut self, task: Heat) {
        self.tasks.push(task.records);
        self.keyed_records += task.keyed_records;
        self.fewest_keys += task.hashes.len() as u64;
        // A key that has been sampled only once since it took its counter may be any key at all.
        let repeated = task.counters.iter().filter(|counter| counter.hits > 1);
        let hot = |counter: &Counter| HotKey { key: shown_key(&counter.key), records: counter.own };
        self.hottest.extend(repeated.map(hot));
        self.hottest.sort_by_key(|key| Reverse(key.records));
        self.hottest.truncate(REPORTED_KEYS);
    }
}

#[derive(Default)]
struct Counter {
    key: Vec<u8>,
    /// The records counted for the keys that had this counter before, and for this key.
    inherited: u64,
    own: u64,
    hits: u64,
}

/// One task's records since its last checkpoint.
#[derive(Default)]
pub(crate) struct Heat {
    records: u64,
    keyed_records: u64,
    /// The hash of each counter's key.
    hashes: Vec<u64>,
    counters: Vec<Counter>,
    /// How many records to pass over before the next one of the sample, and how many that one stands for.
    skip: usize,
    passed: u64,
}

impl Heat {
    /// Kept out of line, so that `benches/accounting.py` can count it.
    #[inline(never)]
    pub fn note(&mut self, keys: Option<&Column>, mut rows: &[u32]) {
        self.records += rows.len() as u64;
        let Some(keys) = keys else { return };
        while let Some([row, rest @ ..]) = rows.get(self.skip..) {
            let weight = std::mem::take(&mut self.passed) + self.skip as u64 + 1;
            self.keyed_records += self.skip as u64 + 1;
            self.count(keys.value(*row as usize), weight);
            // Uneven strides, so that a pattern in the input cannot fall in with the sample.
            let stride = (self.keyed_records / THINNING_RECORDS).min(LONGEST_STRIDE);
            self.skip = (xxh3_64(&self.keyed_records.to_le_bytes()) % (2 * stride + 1)) as usize;
            rows = rest;
        }
        self.skip -= rows.len();
        self.passed += rows.len() as u64;
        self.keyed_records += rows.len() as u64;
    }

    fn count(&mut self, key: &[u8], weight: u64) {
        let hash = xxh3_64(key);
        let place = self.hashes.iter().position(|&known| known == hash).unwrap_or_else(|| self.admit(hash, key));
        self.counters[place].own += weight;
        self.counters[place].hits += 1;
    }

    /// Gives a key a new counter or, once there are no more, the lowest.
    fn admit(&mut self, hash: u64, key: &[u8]) -> usize {
        if self.counters.len() < COUNTERS {
            self.hashes.push(hash);
            self.counters.push(Counter::default());
        }
        let total = |&place: &usize| self.counters[place].inherited + self.counters[place].own;
        let place = (0..self.counters.len()).min_by_key(total).expect("there is a counter");
        let counter = &mut self.counters[place];
        (counter.inherited, counter.own, counter.hits) = (counter.inherited + counter.own, 0, 0);
        counter.key.clear();
        counter.key.extend_from_slice(key);
        self.hashes[place] = hash;
        place
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_comes_at_even_intervals_among_many_others_gets_its_share() {
        let keys: Vec<_> = (0..4096).map(|row| if row % 4 == 0 { "hot".into() } else { row.to_string() }).collect();
        let (keys, rows) = (Column::from_texts(keys.iter().map(String::as_str)), Vec::from_iter(0..4096));
        let (mut heat, mut traffic) = (Heat::default(), Traffic::default());
        (0..250).flat_map(|_| rows.chunks(100)).for_each(|rows| heat.note(Some(&keys), rows));
        traffic.add(heat);
        assert_eq!((traffic.records(), traffic.keyed_records, &*traffic.hottest[0].key), (1_024_000, 1_024_000, "hot"));
        assert!((220_000..290_000).contains(&traffic.hottest[0].records), "{traffic:?}");
        assert!(traffic.hottest[1..].iter().all(|other| other.records < 10_000), "{traffic:?}");
    }
}
