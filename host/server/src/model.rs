//! The bodies of the API's requests and replies.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZero;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

/// The body of every reply that is not a success.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// What is wrong.
    pub error: String,
    /// The line of the request's body that is at fault, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

/// A tenant to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    /// Its name.
    pub name: String,
    /// The quotas that differ from the defaults, such as `"disk": "50GiB"`.
    #[serde(default)]
    pub quotas: BTreeMap<String, String>,
}

/// A tenant, with what it may use and does use.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TenantInfo {
    /// Its name.
    pub name: String,
    /// Every quota.
    pub quotas: BTreeMap<String, String>,
    /// What is used of those quotas that add up, in bytes or as a count.
    pub usage: BTreeMap<String, u64>,
    /// The names of the connections that it has been granted.
    pub connections: Vec<String>,
}

/// A bucket or a cluster that a tenant's jobs may name.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// Where it is, such as `s3://BUCKET/PREFIX`.
    pub url: String,
    /// Its client's settings, credentials among them. No reply ever has them.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
}

/// What a token allows, within its tenant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Everything.
    #[default]
    Full,
    /// Posting records, and nothing else.
    Ingest,
    /// Everything that changes nothing.
    Read,
}

/// A token to create.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What it allows.
    #[serde(default)]
    pub scope: Scope,
}

/// A token.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenInfo {
    /// What to revoke it by.
    pub id: String,
    /// What it allows.
    pub scope: Scope,
    /// When it was created.
    pub created: String,
    /// The secret. Only the reply that creates it has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

/// Whom a token stands for.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Session {
    /// The tenant, unless it is the admin's token.
    pub tenant: Option<String>,
    /// For the admin, every tenant.
    pub tenants: Option<Vec<String>>,
    /// Whether it can do more than read.
    pub can_change: bool,
    /// Whether this is `weir serve`, and not the console of `weir run`.
    pub is_server: bool,
}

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

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
