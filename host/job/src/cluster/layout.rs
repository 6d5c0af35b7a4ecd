//! The graph of a job's parts, and where each input starts.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use weir_checkpoint::{Manifest, Storage};
use weir_connectors::kafka::Delivery;
use weir_records::Timestamp;
use weir_state::StateKind;

use super::{Plan, shares};
use crate::plan::{Input, Origin, Stage, Stream};
use crate::recovery;
use crate::{Error, JobState, Part, Result};

/// The graph of a job's parts. Inputs, operators and outputs are known by their positions in it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout<'a> {
    inputs: Vec<InputLayout<'a>>,
    /// Each comes after those that it reads from.
    operators: Vec<OperatorLayout<'a>>,
    outputs: Vec<OutputLayout<'a>>,
    dead_letters: Option<&'a Path>,
    checkpoints: Option<CheckpointLayout<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct InputLayout<'a> {
    name: &'a str,
    kind: InputKind,
    is_timed: bool,
    is_endless: bool,
    /// Whether a supplied stream passes its idleness on. [`Plan::finite_input`] says why it may not.
    may_idle: bool,
    /// The parts of the input that can be read on different machines, each as JSON.
    shares: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum InputKind {
    /// Files or a topic, whose shares the engine deals to its readers.
    Shared,
    /// The operators' tasks read it, so the engine does not.
    ReadByTasks,
    /// A stream of the engine's own.
    Supplied,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct OperatorLayout<'a> {
    id: &'a str,
    /// The inputs and the operators that send it packets.
    inputs: Vec<usize>,
    upstream: Vec<usize>,
    /// The states that belong to tasks and not to keys, which the engine keeps and deals out.
    task_states: Vec<TaskState<'a>>,
}

#[derive(Serialize)]
struct TaskState<'a> {
    name: &'a str,
    kind: StateKind,
}

#[derive(Serialize)]
struct OutputLayout<'a> {
    name: &'a str,
    operator: usize,
    /// With neither of these, it goes to standard output.
    folder: Option<&'a Path>,
    topic: Option<TopicLayout<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TopicLayout<'a> {
    name: &'a str,
    /// By librdkafka's names, secrets included.
    options: &'a BTreeMap<String, String>,
    is_exactly_once: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CheckpointLayout<'a> {
    location: &'a str,
    /// Whether the job names the location, which is otherwise in its first output folder.
    is_location_chosen: bool,
    interval_millis: i64,
    min_pause_millis: i64,
    timeout_millis: i64,
    keep: usize,
}

impl Plan {
    /// Checks that the job can run in parts, and lists its files and partitions.
    pub fn layout<'a>(&'a self, file: &crate::JobFile) -> Result<Layout<'a>> {
        let job = &*self.job;
        let state = self.savepoint()?.map_or_else(|| JobState::of(job), |savepoint| savepoint.state);
        let inputs = (0..job.inputs.len()).map(|input| self.input_layout(input, &state)).collect::<Result<Vec<_>>>()?;
        self.check_idleness()?;
        if let Some(output) = job.outputs.iter().find(|output| output.csv.is_some()) {
            return Err(Error::Invalid(format!(
                "on a cluster, output `{}` cannot be CSV; use JSON lines",
                output.name
            )));
        }
        for writing in job.outputs.iter().flat_map(|output| &output.topic) {
            if matches!(writing.delivery, Delivery::ExactlyOnce { skips_refused: true, .. }) {
                return Err(Error::Invalid("on a cluster, an output cannot have `refused`".to_owned()));
            }
            shares::patiently(self, |alert| async { Ok(writing.topic.reach_for(&writing.fields, alert).await?) })?;
        }
        let output = |output: &'a crate::plan::Output| match output.from {
            Stream::Output { stage, .. } | Stream::Late(stage) => {
                let topic = output.topic.as_ref().map(|writing| TopicLayout {
                    name: writing.topic.name(),
                    options: writing.topic.options(),
                    is_exactly_once: writing.delivery != Delivery::AtLeastOnce,
                });
                OutputLayout { name: &output.name, operator: stage, folder: output.folder.as_deref(), topic }
            }
            Stream::Input(_) => unreachable!("only operators have outputs"),
        };
        Ok(Layout {
            inputs,
            operators: job.stages.iter().map(|stage| self.operator_layout(stage)).collect(),
            outputs: job.outputs.iter().map(output).collect(),
            dead_letters: job.dead_letters.as_deref(),
            checkpoints: job.checkpoints.as_ref().map(|settings| CheckpointLayout {
                location: &settings.location,
                is_location_chosen: job.flags.checkpoint_dir.is_some() || file.job.checkpoints.dir.is_some(),
                interval_millis: Timestamp::millis_in(settings.interval),
                min_pause_millis: Timestamp::millis_in(settings.min_pause),
                timeout_millis: Timestamp::millis_in(settings.timeout),
                keep: settings.keep,
            }),
        })
    }

    /// The savepoint of weir's own that the job starts from, if it has one.
    pub(super) fn savepoint(&self) -> Result<Option<Savepoint>> {
        let Some(location) = &self.job.flags.from_savepoint else { return Ok(None) };
        let storage = Storage::open_existing(location)?;
        let manifest = self.runtime.block_on(weir_checkpoint::read_savepoint(&storage))?;
        let (state, dropped) = JobState::resuming(&self.job, &manifest)?;
        if state.is_sealed() {
            return Err(recovery::sealed("the job", &self.job));
        }
        Ok(Some(Savepoint { storage, manifest, state, dropped }))
    }

    fn input_layout(&self, position: usize, state: &JobState) -> Result<InputLayout<'_>> {
        let input = &self.job.inputs[position];
        let saved = &state.inputs[&input.name].splits;
        let (kind, shares) = match &input.origin {
            Origin::Files(_) | Origin::Topic(_) => {
                // Listing also finds an input that is missing, before the job is submitted.
                let shares = shares::list(self, input, saved)?;
                if self.is_read_by_tasks(position) {
                    (InputKind::ReadByTasks, Vec::new())
                } else {
                    (InputKind::Shared, shares)
                }
            }
            Origin::Posted => (InputKind::Supplied, Vec::new()),
            Origin::StandardInput | Origin::Pipe(_) | Origin::Script => {
                let name = &input.name;
                return Err(Error::Invalid(format!(
                    "input `{name}` is standard input or a pipe, which a cluster cannot read; use --input {name}=PATH"
                )));
            }
        };
        let is_endless = input.options.follow;
        let may_idle = self.finite_input().is_none();
        Ok(InputLayout { name: &input.name, kind, is_timed: input.time.is_some(), is_endless, may_idle, shares })
    }

    /// The files and topics that the engine's readers share.
    fn shared_inputs(&self) -> impl Iterator<Item = &Input> {
        let inputs = self.job.inputs.iter().enumerate();
        let sent = inputs.filter(|&(position, _)| !self.is_read_by_tasks(position)).map(|(_, input)| input);
        sent.filter(|input| matches!(input.origin, Origin::Files(_) | Origin::Topic(_)))
    }

    /// A shared input that ends, beside which no other may go idle.
    ///
    /// A reader that has ended stands at the final watermark. If all the others went idle, an engine that takes the
    /// lowest of its active inputs would pass that on, and event time would never move again. An input with no event
    /// time counts too, since a reader that is dealt no share of it ends without having gone idle.
    fn finite_input(&self) -> Option<&Input> {
        self.shared_inputs().find(|input| !input.options.follow)
    }

    fn check_idleness(&self) -> Result<()> {
        let idle = self.shared_inputs().find(|input| input.options.follow && input.options.idle_timeout.is_some());
        idle.zip(self.finite_input()).map_or(Ok(()), |(idle, finite)| {
            Err(Error::Invalid(format!(
                "on a cluster, `{}` cannot have an `idle-timeout` while `{}` ends; follow that input too",
                idle.name, finite.name
            )))
        })
    }

    fn operator_layout<'a>(&self, stage: &'a Stage) -> OperatorLayout<'a> {
        let is_sender = |&input: &usize| !self.is_read_by_tasks(input) && stage.reads(Stream::Input(input));
        let task_states = stage.blueprint.states().iter().filter(|spec| !spec.kind.is_keyed());
        OperatorLayout {
            id: &stage.id,
            inputs: (0..self.job.inputs.len()).filter(is_sender).collect(),
            upstream: stage.upstream(),
            task_states: task_states.map(|spec| TaskState { name: &spec.name, kind: spec.kind }).collect(),
        }
    }
}

/// A savepoint that fits the job.
pub(super) struct Savepoint {
    pub storage: Storage,
    pub manifest: Manifest<JobState>,
    pub state: JobState,
    pub dropped: Vec<Part>,
}
