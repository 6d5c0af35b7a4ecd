//! What a checkpoint records of a job besides its operators' state.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_connectors::kafka::Delivery;
use weir_connectors::{PendingFile, Position};
use weir_operator::WindowShape;
use weir_records::Timestamp;

use super::folders;
use crate::plan::{Output, Stage, Writing};
use crate::{Job, Ledger};

/// What a checkpoint records of a job besides its operators' state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobState {
    pub(crate) inputs: BTreeMap<String, InputState>,
    pub(crate) operators: BTreeMap<String, OperatorState>,
    /// The outputs that go to folders, the dead letters among them.
    pub(crate) outputs: BTreeMap<String, OutputState>,
    /// The outputs that go to Kafka.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) topics: BTreeMap<String, TopicState>,
    /// Whether the input has drained, and nothing has been read since.
    pub(crate) has_drained: bool,
    /// Whether a drain has fired a timer or a window, so that more input would give a second, partial result.
    pub(crate) is_sealed: bool,
    /// The run and the checkpoint of the savepoint that this run started from.
    pub(crate) savepoint: Option<(String, u64)>,
    /// What the run has done up to here.
    #[serde(default)]
    pub totals: Totals,
    /// The accounts up to here.
    #[serde(default)]
    pub ledger: Ledger,
}

/// Which kind of windows an operator has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Windows {
    /// Tumbling or sliding windows.
    Periodic,
    /// Sessions.
    Sessions,
    /// A window for every so many records.
    Count(i64),
}

/// What a run has done over all its restarts, with nothing counted twice.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The records read, bad ones included.
    pub records_read: u64,
    /// The rows written.
    pub rows_written: u64,
    /// The records set aside.
    pub dead_letters: u64,
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, more: Self) {
        self.records_read += more.records_read;
        self.rows_written += more.rows_written;
        self.dead_letters += more.dead_letters;
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputState {
    /// The field that holds event time, and its zone.
    pub time: Option<(String, String)>,
    pub splits: Vec<SplitState>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SplitState {
    pub position: Position,
    pub watermark: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OperatorState {
    /// The key fields of each input.
    pub keys: BTreeMap<String, Vec<String>>,
    pub windows: Option<String>,
    window_kind: Option<Windows>,
    pub timer_resolution: i64,
    pub code_hash: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OutputState {
    /// The folder, as an absolute path.
    pub path: String,
    pub pending: Vec<PendingFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TopicState {
    pub topic: String,
    /// None for at least once.
    pub progress_topic: Option<String>,
    /// The last checkpoint before this one that has published anything, or 0.
    pub published: u64,
}

impl JobState {
    /// Whether a drain has closed the job's timers and windows, so that it takes no more input.
    pub fn is_sealed(&self) -> bool {
        self.is_sealed
    }

    /// How far each split of an input has been read.
    pub fn positions(&self, input: &str) -> impl Iterator<Item = &Position> {
        self.inputs.get(input).into_iter().flat_map(|input| &input.splits).map(|split| &split.position)
    }

    /// The files that the checkpoint commits to an output.
    pub fn files(&self, output: &str) -> &[PendingFile] {
        self.outputs.get(output).map_or(&[], |output| &output.pending)
    }

    /// The kind of an operator's windows, if it has any.
    pub fn windows(&self, operator: &str) -> Option<Windows> {
        self.operators.get(operator)?.window_kind
    }

    /// What a new run may start from: the positions, with no output to commit and no accounts.
    pub fn detached(self) -> Self {
        Self { outputs: BTreeMap::new(), topics: BTreeMap::new(), ledger: Ledger::default(), ..self }
    }

    /// The same, whatever the components are.
    pub(crate) fn without_code(mut self) -> Self {
        self.operators.values_mut().for_each(|operator| operator.code_hash.clear());
        self
    }

    /// The state of a job that has read nothing.
    pub fn of(job: &Job) -> Self {
        let input = |input: &crate::plan::Input| {
            let time = input.time.as_ref().map(|time| (time.field.clone(), time.zone.to_string()));
            (input.name.clone(), InputState { time, splits: Vec::new() })
        };
        let absolute =
            |path: &Path| std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy().into_owned();
        let output =
            |(name, path): (&str, &Path)| (name.to_owned(), OutputState { path: absolute(path), pending: Vec::new() });
        let topic = |output: &Output| {
            let Writing { topic, delivery, .. } = output.topic.as_ref()?;
            let progress_topic = match delivery {
                Delivery::ExactlyOnce { progress_topic, .. } => Some(progress_topic.name().to_owned()),
                Delivery::AtLeastOnce => None,
            };
            Some((output.name.clone(), TopicState { topic: topic.name().to_owned(), progress_topic, published: 0 }))
        };
        Self {
            inputs: job.inputs.iter().map(input).collect(),
            operators: job.stages.iter().map(|stage| (stage.id.clone(), OperatorState::of(stage))).collect(),
            outputs: folders::of(job).map(output).collect(),
            topics: job.outputs.iter().filter_map(topic).collect(),
            has_drained: false,
            is_sealed: false,
            savepoint: None,
            totals: Totals::default(),
            ledger: Ledger::default(),
        }
    }
}

impl OperatorState {
    pub fn of(stage: &Stage) -> Self {
        let (settings, inputs) = (stage.blueprint.settings(), &stage.blueprint.descriptor().inputs);
        Self {
            keys: inputs
                .iter()
                .zip(&stage.edges)
                .map(|(input, edge)| (input.name.clone(), edge.key_fields.clone()))
                .collect(),
            windows: settings.windowing.as_ref().map(ToString::to_string),
            window_kind: settings.windowing.as_ref().map(|windowing| match windowing.shape {
                WindowShape::Periodic { .. } => Windows::Periodic,
                WindowShape::Session(_) => Windows::Sessions,
                WindowShape::Count(count) => Windows::Count(count),
            }),
            timer_resolution: settings.timer_resolution,
            code_hash: stage.blueprint.component().digest().to_string(),
        }
    }
}
