//! A job that has been checked: its inputs, its operators in order, the edges between them, and its outputs.

mod checkpoints;
mod components;
mod decoding;
mod graph;
mod inputs;
mod kafka;
mod load;
mod operators;
mod outputs;
mod wiring;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use checkpoints::Checkpoints;
pub use components::{Components, read_component};
pub use graph::{Node, NodeKind};
pub(crate) use kafka::{Writing, url_in};
use weir_connectors::kafka::Reading;
use weir_connectors::{Position, ReadOptions};
use weir_operator::Blueprint;
use weir_records::{CsvEncoder, Decoder, Field, Scalar, Zone};
use weir_state::{StateId, StateSpec};

use crate::file::LatePolicy;
use crate::names::alternatives;
use crate::{BackendName, Overrides};

/// A job that is ready to run.
pub struct Job {
    pub(crate) inputs: Vec<Input>,
    /// Each comes after those that it reads from.
    pub(crate) stages: Vec<Stage>,
    pub(crate) outputs: Vec<Output>,
    pub(crate) dead_letters: Option<PathBuf>,
    pub(crate) checkpoints: Option<Checkpoints>,
    /// The folder beside the job file, if it has checkpoints that this run will not use.
    pub(crate) unused_checkpoints: Option<PathBuf>,
    pub(crate) parallelism: usize,
    pub(crate) batch_rows: usize,
    pub(crate) backend: BackendName,
    pub(crate) state_memory: Option<usize>,
    pub(crate) flags: Overrides,
}

pub(crate) struct Input {
    pub name: String,
    pub origin: Origin,
    pub options: ReadOptions,
    pub decoder: Arc<Decoder>,
    pub time: Option<EventTime>,
    /// Whether only broadcast edges read it, so that what it holds at the start is read first.
    pub is_broadcast: bool,
}

/// Where an input's records are.
#[derive(PartialEq, Eq)]
pub(crate) enum Origin {
    StandardInput,
    /// A named pipe or a device, which can be read only once.
    Pipe(PathBuf),
    /// A file or a folder.
    Files(PathBuf),
    Topic(Reading),
    /// A server's log of the records that have been posted to it, or another program's stream.
    Posted,
    /// A rehearsal's.
    Script,
}

impl Origin {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Pipe(path) | Self::Files(path) => Some(path),
            Self::StandardInput | Self::Topic(_) | Self::Posted | Self::Script => None,
        }
    }

    pub fn reading(&self) -> Option<&Reading> {
        if let Self::Topic(reading) = self { Some(reading) } else { None }
    }

    pub fn is_replayable(&self) -> bool {
        matches!(self, Self::Files(_) | Self::Topic(_) | Self::Posted)
    }

    /// Whether the input can go on from a saved position. One that can be read only once has no use for any.
    pub fn fits(&self, position: &Position) -> bool {
        match self {
            Self::Files(_) => matches!(position, Position::File(_)),
            Self::Topic(reading) => position.as_partition().is_some_and(|saved| saved.topic == reading.topic.name()),
            Self::Posted => matches!(position, Position::Log { .. }),
            Self::StandardInput | Self::Pipe(_) | Self::Script => true,
        }
    }
}

pub(crate) struct EventTime {
    pub field: String,
    pub zone: Zone,
    /// The disorder bound, in milliseconds. Without one, the watermark waits for the end of the input.
    pub bound: Option<i64>,
    /// How far ahead of the clock a time may be.
    pub max_future: Option<i64>,
}

pub(crate) struct Stage {
    pub id: String,
    pub blueprint: Blueprint,
    /// One for each of the operator's inputs.
    pub edges: Vec<Edge>,
    /// The inputs with event time that its records come from, however indirectly.
    pub timed_inputs: Vec<usize>,
    /// How far its watermark stays behind theirs.
    pub watermark_lag: i64,
    pub late: LatePolicy,
}

/// Where records come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stream {
    Input(usize),
    Output {
        stage: usize,
        output: usize,
    },
    /// The records that came too late for a stage's windows.
    Late(usize),
}

/// How a stream's records reach one input of an operator.
pub(crate) struct Edge {
    pub from: Stream,
    /// For each field, its column in the stream; or its type, if it is optional and the stream lacks it.
    pub columns: Vec<Result<usize, Scalar>>,
    pub key_fields: Vec<String>,
    pub key_columns: Vec<usize>,
    pub is_broadcast: bool,
}

pub(crate) struct Output {
    pub name: String,
    pub from: Stream,
    /// At most one of these is set. With neither, it goes to standard output.
    pub folder: Option<PathBuf>,
    pub topic: Option<Writing>,
    /// Set if its rows are CSV, and not JSON lines.
    pub csv: Option<CsvEncoder>,
}

impl Output {
    pub fn is_stdout(&self) -> bool {
        self.folder.is_none() && self.topic.is_none()
    }
}

impl Job {
    /// Where the job keeps its checkpoints, if it keeps any.
    pub fn checkpoint_location(&self) -> Option<&str> {
        self.checkpoints.as_ref().map(|checkpoints| checkpoints.location.as_str())
    }

    /// Whether any output goes to standard output.
    pub fn writes_to_stdout(&self) -> bool {
        self.outputs.iter().any(Output::is_stdout)
    }

    /// The inputs' names.
    pub fn input_names(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(|input| input.name.as_str())
    }

    /// The names of the inputs that a server takes records for.
    pub fn posted_inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().filter(|input| input.origin == Origin::Posted).map(|input| input.name.as_str())
    }

    /// Whether only broadcast edges read an input.
    pub fn is_broadcast(&self, input: &str) -> bool {
        self.inputs.iter().any(|known| known.name == input && known.is_broadcast)
    }

    /// The number of tasks for each operator.
    pub fn parallelism(&self) -> usize {
        self.parallelism
    }

    /// Where it keeps its state.
    pub fn backend(&self) -> BackendName {
        self.backend
    }

    /// The names of the outputs that are written.
    pub fn output_names(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().map(|output| output.name.as_str())
    }

    /// The names of the outputs that are written to folders.
    pub fn folder_outputs(&self) -> impl Iterator<Item = &str> {
        self.outputs.iter().filter(|output| output.folder.is_some()).map(|output| output.name.as_str())
    }

    /// Whether any input has a `time` field.
    pub fn has_event_time(&self) -> bool {
        self.inputs.iter().any(|input| input.time.is_some())
    }

    /// Each operator's id and blueprint, after those that it reads from.
    pub fn operators(&self) -> impl Iterator<Item = (&str, &Blueprint)> {
        self.stages.iter().map(|stage| (stage.id.as_str(), &stage.blueprint))
    }

    /// The operator and the state that `STATE` or `OPERATOR.STATE` names, or else what the job has.
    pub fn find_state(&self, name: &str) -> Result<(&str, StateId, &StateSpec), String> {
        let states = || {
            self.operators().flat_map(|(id, blueprint)| {
                (0..).zip(&blueprint.descriptor().states).map(move |(state, spec)| (id, StateId(state), spec))
            })
        };
        let is_named = |&(id, _, spec): &(&str, _, &StateSpec)| {
            spec.name == name || name.split_once('.') == Some((id, &spec.name))
        };
        match states().filter(is_named).collect::<Vec<_>>()[..] {
            [found] => Ok(found),
            ref found => {
                let names: Vec<_> = states().map(|(id, _, spec)| format!("{id}.{}", spec.name)).collect();
                let problem = if found.is_empty() { "there is no state" } else { "several operators have a state" };
                Err(format!("{problem} `{name}`; the job has {}", alternatives(name, names.iter().map(String::as_str))))
            }
        }
    }

    /// Whether a bad record is set aside, and does not stop the job.
    pub(crate) fn sets_aside(&self) -> bool {
        self.dead_letters.is_some() || self.flags.is_rehearsal
    }

    /// The fields of a stream, if an operator emits it.
    pub(crate) fn fields_of(&self, stream: Stream) -> &[Field] {
        match stream {
            Stream::Output { stage, output } => &self.stages[stage].blueprint.descriptor().outputs[output].fields,
            Stream::Input(_) | Stream::Late(_) => &[],
        }
    }

    /// The edges that read a stream, each as its stage and its position there.
    pub(crate) fn readers_of(&self, stream: Stream) -> impl Iterator<Item = (usize, usize)> {
        let edges = self
            .stages
            .iter()
            .enumerate()
            .flat_map(|(stage, plan)| (0..plan.edges.len()).map(move |edge| (stage, edge)));
        edges.filter(move |&(stage, edge)| self.stages[stage].edges[edge].from == stream)
    }

    /// Whether a stage gives each key the same rows in whatever order it takes the records of different keys: it has no
    /// state that keys share, and no stage reads from it.
    pub(crate) fn keeps_keys_apart(&self, stage: usize) -> bool {
        let Stage { edges, blueprint, .. } = &self.stages[stage];
        edges.iter().all(|edge| !edge.key_columns.is_empty())
            && blueprint.states().iter().all(|state| state.kind.is_keyed())
            && self.stages.iter().all(|other| !other.upstream().contains(&stage))
    }
}

impl Stage {
    pub fn reads(&self, stream: Stream) -> bool {
        self.edges.iter().any(|edge| edge.from == stream)
    }

    /// The stages that it reads from, in order.
    pub fn upstream(&self) -> Vec<usize> {
        let stage_of = |edge: &Edge| match edge.from {
            Stream::Output { stage, .. } => Some(stage),
            _ => None,
        };
        self.edges.iter().filter_map(stage_of).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

/// Splits `NAME=PATH`. A path may hold `=` too, so only a known name counts as one.
fn split_named<'a>(argument: &'a str, names: &[&str]) -> (Option<usize>, &'a str) {
    let named =
        argument.split_once('=').and_then(|(name, path)| Some((names.iter().position(|&known| known == name)?, path)));
    named.map_or((None, argument), |(position, path)| (Some(position), path))
}
