//! How a job is doing, and its log, records, state and savepoints.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use weir_checkpoint::Manifest;
use weir_job::JobState;

/// What a job is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// It is being loaded or restored.
    Starting,
    /// It is well.
    Running,
    /// It has failed, and has taken no checkpoint since. It is started again after ever longer pauses.
    Failing,
    /// It has been told to stop. It still takes records, up to the `backlog` quota.
    Stopped,
}

/// A job.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobStatus {
    /// Its name.
    pub name: String,
    /// What it is doing.
    pub phase: Phase,
    /// Why it last failed, while it is failing.
    pub error: Option<String>,
    /// What keeps its inputs or outputs from working at this moment, such as brokers that cannot be reached.
    pub troubles: Vec<String>,
    /// How often it has failed since the server started.
    pub failures: u64,
    /// The versions that are kept, the current one last.
    pub versions: Vec<VersionInfo>,
    /// The number of tasks for each operator, once the job has been loaded.
    pub parallelism: Option<usize>,
    /// The records that it has read since it was created.
    pub records_read: u64,
    /// The rows that it has written.
    pub rows_written: u64,
    /// The records that it has set aside.
    pub dead_letters: u64,
    /// The lowest watermark of any operator.
    pub watermark: Option<String>,
    /// The number of its last checkpoint.
    pub checkpoint: Option<u64>,
    /// The inputs that take posted records, each with the bytes that wait to be read.
    pub inputs: BTreeMap<String, u64>,
    /// The outputs.
    pub outputs: Vec<String>,
}

/// A version of a job.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionInfo {
    /// Its number, from 1.
    pub number: u64,
    /// When it was deployed.
    pub deployed: String,
    /// The digest of each component.
    pub components: BTreeMap<String, String>,
}

/// A line of a job's log.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LogLine {
    /// Its number, which rises from 1 each time that the server starts.
    pub number: u64,
    /// When it was written.
    pub time: String,
    /// `info`, `warn` or `error`.
    pub level: String,
    /// The operator that wrote it, unless the server did.
    pub operator: Option<String>,
    /// Its text, which may hold any character.
    pub message: String,
}

/// Records that are durable.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Accepted {
    /// How many the request had.
    pub records: usize,
    /// Whether an earlier request with this idempotency key had brought them already.
    pub duplicate: bool,
}

/// What a state holds for a key.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct StateValue {
    /// A value, a list or a map; null if there is none.
    #[schema(value_type = Value)]
    pub value: Option<Box<RawValue>>,
    /// Whether a list or a map goes on beyond the megabyte that is given.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// A savepoint to take.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSavepoint {
    /// A name that the tenant has not used.
    pub name: String,
}

/// A savepoint.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SavepointInfo {
    /// Its name.
    pub name: String,
    /// The checkpoint that it was taken from.
    pub checkpoint: u64,
    /// Its size.
    pub bytes: u64,
}

impl SavepointInfo {
    /// Describes a savepoint by its manifest.
    pub fn of(name: String, savepoint: &Manifest<JobState>) -> Self {
        Self { name, checkpoint: savepoint.id, bytes: savepoint.size().full_bytes }
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
