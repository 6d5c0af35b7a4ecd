//! What a checkpoint holds, and the JSON that says so.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_state::Saved;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// The version of everything that is stored: manifests, log files, cells and RocksDB keys.
pub const FORMAT_VERSION: u32 = 1;

/// A checkpoint, or a savepoint.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest<J> {
    /// Its number. Numbers rise, with gaps.
    pub id: u64,
    /// What tells this run's checkpoints and output from any other's.
    pub run: String,
    /// The earlier checkpoints that were kept when it was written, the newest first.
    pub earlier: Vec<u64>,
    /// The tasks of each operator.
    pub operators: BTreeMap<String, Vec<StoredTask>>,
    /// Other files that it holds, by name and in order: output that is published once the checkpoint exists.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub attachments: BTreeMap<String, Vec<StoredFile>>,
    /// The rest of the job's state.
    pub job: J,
}

/// One task's state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredTask {
    /// What its snapshot holds.
    pub saved: Saved,
    /// Where each of the snapshot's files is stored, in the same order.
    pub objects: Vec<StoredFile>,
}

/// A file in storage, which later checkpoints may share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredFile {
    /// Its path within the storage.
    pub path: String,
    /// Its length.
    pub bytes: u64,
    /// Its XXH3-64 hash, in hexadecimal.
    pub checksum: String,
    /// The checkpoint that wrote it.
    pub written_by: u64,
}

/// The size of a checkpoint, or of a part of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    /// What this checkpoint wrote.
    pub delta_bytes: u64,
    /// What a restore reads.
    pub full_bytes: u64,
}

impl<J> Manifest<J> {
    /// The size by operator, task and column, such as `state/NAME`. The column is empty for RocksDB's own records.
    pub fn sizes(&self) -> BTreeMap<(&str, usize, &str), Size> {
        let mut sizes = BTreeMap::<_, Size>::new();
        for (operator, tasks) in &self.operators {
            for task in tasks {
                for (file, object) in task.saved.files.iter().zip(&task.objects) {
                    let size = sizes
                        .entry((&**operator, task.saved.task.index, file.column.as_deref().unwrap_or("")))
                        .or_default();
                    size.full_bytes += object.bytes;
                    size.delta_bytes += if object.written_by == self.id { object.bytes } else { 0 };
                }
            }
        }
        sizes
    }

    /// The size in all.
    pub fn size(&self) -> Size {
        let add = |a: Size, b: Size| Size {
            delta_bytes: a.delta_bytes + b.delta_bytes,
            full_bytes: a.full_bytes + b.full_bytes,
        };
        self.sizes().into_values().fold(Size::default(), add)
    }

    /// Every file that a restore needs.
    pub fn objects(&self) -> impl Iterator<Item = &StoredFile> {
        self.operators.values().flatten().flat_map(|task| &task.objects).chain(self.attachments.values().flatten())
    }
}

/// What a numbered entry holds.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Entry<M> {
    /// A process has taken the storage for this run. The nonce tells it from any other process.
    Claim {
        run: String,
        nonce: u64,
    },
    Checkpoint(M),
    Savepoint(M),
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// Of the entry's text.
    checksum: &'a str,
    #[serde(borrow)]
    entry: &'a RawValue,
}

pub(crate) fn hex(checksum: u64) -> String {
    format!("{checksum:016x}")
}

impl<M: Serialize> Entry<M> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let entry = serde_json::value::to_raw_value(self).expect("an entry is plain data");
        let envelope =
            Envelope { format: FORMAT_VERSION, checksum: &hex(xxh3_64(entry.get().as_bytes())), entry: &entry };
        serde_json::to_vec(&envelope).expect("an entry is plain data")
    }
}

impl<M: DeserializeOwned> Entry<M> {
    pub fn parse(bytes: &[u8], file: String) -> Result<Self> {
        let damaged = |problem| Error::Damaged { file: file.clone(), problem };
        let envelope: Envelope<'_> = serde_json::from_slice(bytes).map_err(|_| damaged("is cut short or garbled"))?;
        if envelope.format > FORMAT_VERSION {
            return Err(Error::LaterFormat { file, version: envelope.format });
        }
        if envelope.checksum != hex(xxh3_64(envelope.entry.get().as_bytes())) {
            return Err(damaged("does not match its checksum"));
        }
        serde_json::from_str(envelope.entry.get()).map_err(|_| damaged("is not a manifest"))
    }
}
