//! State as JSON lines, and a savepoint from such lines. `docs/inspection.md` gives their form.

mod export;
mod import;
mod stores;
mod values;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use weir_checkpoint::Manifest;
use weir_job::JobState;
use weir_state::TimeDomain;
use xxhash_rust::xxh3::xxh3_64;

pub use self::export::Export;
pub use self::import::import;

const FORMAT: u32 = 1;

/// The last line of an export, without which one that was cut short would pass for whole.
const END: &str = r#"{"weir_export_end":true}"#;

/// The first line of an export: all of the checkpoint but its state.
#[derive(Serialize, Deserialize)]
struct Header {
    weir_export: u32,
    checksum: String,
    /// As a string, so that tools which round large numbers leave it alone.
    manifest: String,
}

impl Header {
    fn of(manifest: &Manifest<JobState>) -> Self {
        let manifest = serde_json::to_string(manifest).expect("a manifest is plain data");
        Self { weir_export: FORMAT, checksum: checksum(&manifest), manifest }
    }

    fn manifest(&self) -> Result<Manifest<JobState>, String> {
        if self.weir_export > FORMAT {
            return Err(format!("the export is in format {}, which only a later weir can read", self.weir_export));
        }
        let manifest = serde_json::from_str(&self.manifest).ok().filter(|_| self.checksum == checksum(&self.manifest));
        manifest.ok_or_else(|| "the first line of the export has been changed".to_owned())
    }
}

fn checksum(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

/// A value, an element of a list, an entry of a map, or a timer.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    operator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timer: Option<TimeDomain>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "even_if_null")]
    value: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stamp: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    newest_stamp: Option<Box<RawValue>>,
}

/// `null` is a value of a JSON state.
fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Box<RawValue>>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
