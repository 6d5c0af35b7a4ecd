//! New versions of a job, and what comes of them.

use std::collections::BTreeMap;
use std::num::NonZero;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::JobStatus;

/// A version of a job.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Deployment {
    /// The text of the job file.
    pub job: String,
    /// For each `component` path of the job file, the SHA-256 digest of an uploaded component.
    pub components: BTreeMap<String, String>,
    /// The inputs that are not posted, each with the file or folder to follow within the tenant's own.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The number of tasks for each operator, in place of the job file's.
    #[schema(value_type = Option<usize>, minimum = 1)]
    pub parallelism: Option<NonZero<usize>>,
    /// Saved parts that this version does not fit, and that may be discarded: `OPERATOR`, `OPERATOR.STATE` or an input.
    #[serde(default)]
    pub drop_state: Vec<String>,
    /// One of the tenant's savepoints, for a new job to start from.
    pub from_savepoint: Option<String>,
}

/// What a deployment did, or in a dry run would do.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Deployed {
    /// How the version came to run.
    pub change: Change,
    /// How many stored values the new code has decoded.
    pub checked_values: usize,
    /// The saved parts that are discarded.
    pub dropped: Vec<String>,
    /// What a dry run has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rehearsal: Option<Comparison>,
    /// The job afterwards, unless this was a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobStatus>,
}

/// How a version comes to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    /// The job is new.
    Created,
    /// It takes over the running job's stores at a barrier.
    Swapped,
    /// It restores the old version's last checkpoint.
    Restarted,
}

/// Both versions of a job on a copy of its state and its recent input.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    /// How many records each version was given.
    pub records: u64,
    /// Each output of either version, and `dead-letters`.
    pub outputs: BTreeMap<String, OutputComparison>,
    /// Why the running version stopped, if it did.
    pub old_error: Option<String>,
    /// Why the new version stopped, if it did.
    pub new_error: Option<String>,
}

/// One output of both versions.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct OutputComparison {
    /// The running version's number of rows.
    pub old_rows: usize,
    /// The new version's.
    pub new_rows: usize,
    /// Some rows that only the running version gave, after `- `, and that only the new one gave, after `+ `.
    pub differences: Vec<String>,
}

/// A parallelism to change to.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rescale {
    /// The number of tasks for each operator.
    #[schema(value_type = usize, minimum = 1)]
    pub parallelism: NonZero<usize>,
}

/// An earlier version to run again, over the state as it is now.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rollback {
    /// Its number. Without one, the version before the current.
    pub version: Option<u64>,
    /// As in a deployment.
    pub drop_state: Vec<String>,
}
