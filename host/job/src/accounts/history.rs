//! The history of a job's accounts: every recent checkpoint, and fewer the further back it goes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_records::Timestamp;
use weir_state::Usage;

use super::{Ledger, Traffic};

const MOST_SAMPLES: usize = 64;
/// So many of the latest are never thinned.
const RECENT_SAMPLES: usize = 12;

/// A job at one checkpoint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The checkpoint.
    pub checkpoint: u64,
    /// The processing time.
    pub time: Timestamp,
    /// What the checkpoint wrote.
    pub delta_bytes: u64,
    /// What a restore of it reads.
    pub full_bytes: u64,
    /// The memory that state took: all of it on the heap, and the cache with RocksDB.
    pub memory_bytes: u64,
    /// How long its files took to store.
    pub took_micros: u64,
    /// The longest that a task stood still for it.
    pub pause_micros: u64,
    /// Each operator, by its id.
    pub operators: BTreeMap<String, OperatorSample>,
}

/// An operator at one checkpoint.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperatorSample {
    /// The records that it has had in the whole run.
    pub records: u64,
    /// Its watermark.
    pub watermark: Option<Timestamp>,
    /// The latest event time of any of its records.
    pub newest_event: Option<Timestamp>,
    /// Its hottest key since the checkpoint before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skew: Option<Skew>,
    /// The size of each state that held anything.
    pub states: BTreeMap<String, Usage>,
}

/// How the hottest key compares with the rest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skew {
    /// The key.
    pub key: String,
    /// About how many records it had.
    pub records: u64,
    /// How many all keys had.
    pub all_records: u64,
    /// There were at least this many keys.
    pub fewest_keys: u64,
}

impl Skew {
    pub(crate) fn of(traffic: &Traffic) -> Option<Self> {
        let (hottest, all_records) = (traffic.hottest.first()?, traffic.keyed_records);
        Some(Self { key: hottest.key.clone(), records: hottest.records, all_records, fewest_keys: traffic.fewest_keys })
    }
}

impl Ledger {
    /// Adds a sample. If that makes too many, it drops the one that leaves the smallest gap for its age.
    pub(crate) fn record(&mut self, sample: Sample) {
        let now = sample.checkpoint;
        self.history.push(sample);
        if self.history.len() > MOST_SAMPLES {
            let id = |place: usize| self.history[place].checkpoint as f64;
            let gap = |&place: &usize| (id(place + 1) - id(place - 1)) / (now as f64 - id(place));
            let least_missed = (1..self.history.len() - RECENT_SAMPLES).min_by(|a, b| gap(a).total_cmp(&gap(b)));
            self.history.remove(least_missed.expect("there are old samples"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_keeps_its_start_its_end_and_no_wide_gap() {
        let mut ledger = Ledger::default();
        for checkpoint in 1..=20_000 {
            let ([delta_bytes, full_bytes, memory_bytes, took_micros, pause_micros], operators) = Default::default();
            let time = Timestamp(0);
            ledger.record(Sample {
                checkpoint,
                time,
                delta_bytes,
                full_bytes,
                memory_bytes,
                took_micros,
                pause_micros,
                operators,
            });
        }
        let ids: Vec<_> = ledger.history.iter().map(|sample| sample.checkpoint).collect();
        assert_eq!((ids.len(), ids[0], ids[MOST_SAMPLES - RECENT_SAMPLES]), (MOST_SAMPLES, 1, 19_989));
        assert!(ids.windows(2).all(|pair| pair[1] - pair[0] <= (20_000 - pair[0]).div_ceil(3)), "{ids:?}");
    }
}
