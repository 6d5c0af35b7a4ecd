//! When growth will reach a limit.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use weir_checkpoint::Manifest;
use weir_job::{JobState, Sample};
use weir_state::SavedFormat;

use super::span;
use crate::Catalog;

/// When the whole job's state will reach a limit, at the pace since a finding's growth began.
#[derive(Debug, Serialize, Deserialize)]
pub struct Forecast {
    /// `memory`, `quota`, `disk`, or `keep` for the number of checkpoints that are kept.
    pub limit: String,
    /// The limit.
    pub limit_bytes: u64,
    /// How much of it is used.
    pub used_bytes: u64,
    /// How long the rest will last, from the last checkpoint.
    pub seconds_left: u64,
    /// The same in a sentence.
    pub summary: String,
}

pub(super) struct Limit {
    name: &'static str,
    bytes: u64,
    used: fn(&Sample) -> u64,
}

impl Limit {
    pub fn of(catalog: &Catalog, last: &Manifest<JobState>) -> Option<Self> {
        let format = last.operators.values().flatten().next().filter(|_| !catalog.is_savepoint)?.saved.format;
        let on_disk = |sample: &Sample| sample.full_bytes;
        match (format, last.job.ledger.limit_bytes) {
            (SavedFormat::Log, limit) => {
                Some(Self { name: "memory", bytes: limit?, used: |sample| sample.memory_bytes })
            }
            (SavedFormat::RocksDb, Some(bytes)) => Some(Self { name: "quota", bytes, used: on_disk }),
            (SavedFormat::RocksDb, None) => {
                let disk = rustix::fs::statvfs(catalog.storage.local_folder()?).ok()?;
                Some(Self {
                    name: "disk",
                    bytes: last.size().full_bytes + disk.f_bavail * disk.f_frsize,
                    used: on_disk,
                })
            }
        }
    }

    pub fn forecast(&self, since: &Sample, last: &Sample) -> Option<Forecast> {
        let (used_bytes, millis) = ((self.used)(last), last.time.0.saturating_sub(since.time.0));
        let added = used_bytes.checked_sub((self.used)(since)).filter(|&added| added > 0 && millis > 0)?;
        let seconds_left = (self.bytes.saturating_sub(used_bytes) as f64 / added as f64 * millis as f64 / 1e3) as u64;
        let (used, limit, name) = (ByteSize(used_bytes), ByteSize(self.bytes), self.name);
        let left = span(i64::try_from(seconds_left).unwrap_or(i64::MAX).saturating_mul(1000));
        let summary =
            format!("the job's state takes {used} of its {limit} of {name}; at this pace the rest lasts {left}");
        Some(Forecast { limit: name.to_owned(), limit_bytes: self.bytes, used_bytes, seconds_left, summary })
    }
}
