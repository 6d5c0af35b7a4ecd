//! The job file's tables. Their comments are the descriptions in its JSON Schema.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;
use weir_connectors::FormatName;
use weir_records::{DecimalMark, TimeFormat, Zone};
use weir_state::TimeDomain;

use super::values::{ConfigValue, KeyFields, ShortOr, Size, Span, SpanOrOff, Text};
use super::{BackendName, kafka, schema};

/// What a job reads, which operators it runs and where it writes. Paths are relative to the file.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct JobTable {
    /// The streams that the job reads, by name.
    #[schemars(with = "BTreeMap<String, InputTable>")]
    pub inputs: BTreeMap<Spanned<String>, InputTable>,
    /// The operators, by the ids that checkpoints know them by.
    #[schemars(with = "BTreeMap<String, OperatorTable>")]
    pub operators: BTreeMap<Spanned<String>, OperatorTable>,
    /// Where operators' outputs go, by name.
    #[schemars(with = "BTreeMap<String, OutputTable>")]
    pub outputs: BTreeMap<Spanned<String>, OutputTable>,
    /// Kafka clusters, for inputs and outputs to name.
    pub connections: BTreeMap<String, kafka::ConnectionTable>,
    pub checkpoints: CheckpointTable,
    pub backend: BackendName,
    /// The tasks for each operator. By default, one for each core.
    pub parallelism: Option<NonZero<usize>>,
    /// The most records in one call to an operator.
    pub batch_size: Option<NonZero<usize>>,
    /// The memory for all state, such as "512MiB".
    pub state_memory: Option<Text<Size>>,
    /// A folder for bad records, which otherwise stop the job.
    pub dead_letter: Option<PathBuf>,
}

/// A stream that the job reads.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a table with a name, as in [inputs.NAME]")]
pub(crate) struct InputTable {
    /// A file, a folder, `-` for standard input, or `kafka://HOST:PORT/TOPIC`.
    pub path: Option<PathBuf>,
    #[schemars(with = "Option<kafka::InputSettings>")]
    pub kafka: Option<toml::Table>,
    pub format: Option<FormatName>,
    /// The decimal mark of numbers that could have either.
    #[schemars(with = "Option<String>", extend("enum" = [".", ","]))]
    pub decimal: Option<DecimalMark>,
    /// The field that holds event time.
    pub time: Option<String>,
    /// A unit, such as "s", or a pattern, such as "%d/%m/%Y %H:%M".
    pub time_format: Option<Text<TimeFormat>>,
    /// The zone of times that name none, such as "Europe/Paris".
    pub zone: Option<Text<Zone>>,
    /// How far out of order times may be, such as "5s".
    pub disorder: Option<Text<Span>>,
    /// How far ahead of the clock a time may be, or "off".
    pub max_future: Option<Text<SpanOrOff>>,
    /// How long a silent file, stream or partition may hold back the watermark.
    pub idle_timeout: Option<Text<Span>>,
    /// Whether a folder's files are read side by side.
    pub interleave: bool,
    /// Whether to keep reading appended lines and new files.
    pub follow: bool,
}

/// A component, and how it is run.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[serde(expecting = "a table with a name, as in [operators.NAME]")]
pub(crate) struct OperatorTable {
    /// The `.wasm` file.
    #[schemars(with = "PathBuf")]
    pub component: Spanned<PathBuf>,
    /// A field such as "user.id", or a list of fields.
    #[schemars(with = "Option<KeyFields>")]
    pub key: Option<Spanned<KeyFields>>,
    /// What feeds the component's inputs, where their names do not tell.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, EdgeTable>")]
    pub inputs: BTreeMap<Spanned<String>, EdgeTable>,
    /// Values for the operator to read.
    #[serde(default)]
    pub config: BTreeMap<String, ConfigValue>,
    pub window: Option<WindowTable>,
    /// For each state, a duration, "off" or a table, in place of the component's TTL.
    #[serde(default)]
    pub ttl: BTreeMap<String, ShortOr<Text<SpanOrOff>, TtlTable>>,
    /// Timers are rounded up to a multiple of this.
    pub timer_resolution: Option<Text<Span>>,
    #[serde(default)]
    pub limits: LimitsTable,
}

/// One input of an operator.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct EdgeTable {
    /// A job's input, or "OPERATOR.OUTPUT".
    #[schemars(with = "Option<String>")]
    pub from: Option<Spanned<String>>,
    /// Its key, in place of the operator's.
    #[schemars(with = "Option<KeyFields>")]
    pub key: Option<Spanned<KeyFields>>,
}

/// The windows of a windowed operator: one of `tumbling`, `sliding`, `session` or `count`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WindowTable {
    /// The size of windows that follow each other.
    pub tumbling: Option<Text<Span>>,
    /// The size of windows that overlap.
    pub sliding: Option<Text<Span>>,
    /// How often a sliding window starts.
    pub every: Option<Text<Span>>,
    /// Shifts the start of tumbling and sliding windows.
    pub offset: Option<Text<Span>>,
    /// The gap that ends a session.
    pub session: Option<Text<Span>>,
    /// The number of records in each window.
    pub count: Option<NonZero<u32>>,
    #[schemars(with = "Option<schema::Clock>")]
    pub clock: Option<TimeDomain>,
    /// The zone of day windows. By default, that of the inputs.
    pub zone: Option<Text<Zone>>,
    /// How long after its end a window still takes records.
    pub lateness: Option<Text<Span>>,
    pub late: Option<LatePolicy>,
}

/// What becomes of a record that is too late for its windows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LatePolicy {
    Output,
    Drop,
    Fail,
}

/// When a state's entries expire.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct TtlTable {
    /// How long an entry lives after its last access.
    pub after: Text<Span>,
    #[schemars(with = "Option<schema::Clock>")]
    pub clock: Option<TimeDomain>,
    /// Whether a read counts as an access.
    pub refresh_on_read: Option<bool>,
    /// Whether an expired entry is seen until it is reclaimed.
    pub return_expired: Option<bool>,
}

/// What a guest may use.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct LimitsTable {
    /// Its memory, in each task.
    pub memory: Option<Text<Size>>,
    /// The time for one record or timer.
    pub time: Option<Text<Span>>,
    /// The state and output that one record or timer adds.
    pub growth: Option<Text<Size>>,
}

/// Where an output goes. By default, that is standard output.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table with a name, as in [outputs.NAME]")]
pub(crate) struct OutputTable {
    /// A folder, or `kafka://HOST:PORT/TOPIC`.
    pub path: Option<PathBuf>,
    #[schemars(with = "Option<kafka::OutputSettings>")]
    pub kafka: Option<toml::Table>,
    pub format: Option<FormatName>,
}

/// Where checkpoints go, and how often.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CheckpointTable {
    /// A folder, or `s3://BUCKET/PREFIX`.
    pub dir: Option<String>,
    /// On a server, a bucket that has been granted.
    #[schemars(with = "Option<String>")]
    pub connection: Option<Spanned<String>>,
    /// From the start of one to the start of the next.
    pub interval: Option<Text<Span>>,
    /// From the end of one to the start of the next.
    pub min_pause: Option<Text<Span>>,
    /// A slower checkpoint stops the job.
    pub timeout: Option<Text<Span>>,
    /// How many to keep.
    pub keep: Option<NonZero<usize>>,
}
