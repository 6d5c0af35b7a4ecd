//! What a checkpoint records of a job besides its operators' state, and whether a changed job may resume from it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weir_checkpoint::{Manifest, StoredTask};
use weir_connectors::kafka::Delivery;
use weir_connectors::{PendingFile, Position};
use weir_operator::WindowShape;
use weir_records::Timestamp;
use weir_state::StateSpec;

use super::{Part, folders};
use crate::plan::{Output, Stage, Writing};
use crate::{Error, Job, Ledger, Result};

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
    time: Option<(String, String)>,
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
    keys: BTreeMap<String, Vec<String>>,
    windows: Option<String>,
    #[serde(default)]
    window_kind: Option<Windows>,
    timer_resolution: i64,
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
    topic: String,
    /// None for at least once.
    progress_topic: Option<String>,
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
        let operator = self.operators.get(operator)?;
        operator.window_kind.or(operator.windows.as_ref().map(|_| Windows::Periodic))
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

    /// The state of a job that goes on from a checkpoint, and the parts that do not fit and are dropped.
    ///
    /// It fails on a misfit that `--drop-state` does not name. What fits is never dropped, so the flag can stay on a
    /// command that is run again.
    pub(crate) fn resuming(job: &Job, from: &Manifest<Self>) -> Result<(Self, Vec<Part>)> {
        let Self { has_drained, is_sealed, ref savepoint, totals, .. } = from.job;
        let mut state = Self { has_drained, is_sealed, savepoint: savepoint.clone(), totals, ..Self::of(job) };

        let mut misfits = Vec::new();
        for (name, saved) in &from.job.inputs {
            let origin = job.inputs.iter().find(|input| input.name == *name).map(|input| &input.origin);
            let fits = |split: &SplitState| origin.is_none_or(|origin| origin.fits(&split.position));
            match state.inputs.get_mut(name) {
                Some(_) if !saved.splits.iter().all(fits) => {
                    let problem = format!("input `{name}` was read from another topic or kind of source");
                    misfits.push((Part::Input(name.clone()), problem));
                }
                None if saved.splits.is_empty() => {}
                None => {
                    let problem = format!("it has no input `{name}`, which has been read from");
                    misfits.push((Part::Input(name.clone()), problem));
                }
                Some(input) if input.time == saved.time => input.splits.clone_from(&saved.splits),
                Some(input) => {
                    let [was, is] = [&saved.time, &input.time].map(|time| {
                        time.as_ref().map_or("no field".to_owned(), |(field, zone)| format!("`{field}` in {zone}"))
                    });
                    return Err(refusal(
                        job,
                        &format!("the event time of input `{name}` was {was}, and is now {is}"),
                        "",
                    ));
                }
            }
        }
        for (name, TopicState { topic, progress_topic, .. }) in &from.job.topics {
            let problem = match state.topics.get(name).filter(|now| now.topic == *topic) {
                Some(now) if now.progress_topic == *progress_topic || !from.attachments.contains_key(name) => continue,
                Some(_) => "may have rows pending, which need the same `delivery` and `progress-topic`",
                None => "no longer goes there",
            };
            let problem = format!("output `{name}` went to topic `{topic}`, and {problem}");
            misfits.push((Part::Output(name.clone()), problem));
        }
        for (id, tasks) in from.operators.iter().filter(|(_, tasks)| holds(tasks, |_| true)) {
            misfits.extend(match job.stages.iter().find(|stage| stage.id == *id).zip(from.job.operators.get(id)) {
                Some((stage, saved)) => {
                    let is_held =
                        |old: &&StateSpec| holds(tasks, |column| column.strip_prefix("state/") == Some(&old.name));
                    misfits_of(stage, saved, tasks[0].saved.states.iter().filter(is_held))
                }
                None => vec![(Part::Operator(id.clone()), format!("it has no operator `{id}`"))],
            });
        }
        Ok((state, dropped(job, misfits)?))
    }
}

fn refusal(job: &Job, problem: &str, other_way: &str) -> Error {
    let anew =
        if job.flags.hosting.is_some() { "delete the job and deploy it anew" } else { "start over with --fresh" };
    let help = format!("undo the change, {other_way}or {anew}");
    Error::Refused(format!("the job does not fit its saved state: {problem}\n  help: {help}"))
}

/// The parts that do not fit, if `--drop-state` names them all.
fn dropped(job: &Job, misfits: Vec<(Part, String)>) -> Result<Vec<Part>> {
    let is_named = |name: &str| job.flags.drop_state.iter().any(|given| given == name);
    if let Some(name) = misfits.iter().map(|(part, _)| part.name()).find(|name| !is_named(name)) {
        // The flag would discard every misfit of this name, so the user is told of each.
        let alike = misfits.iter().filter(|(part, _)| part.name() == name);
        let problems: Vec<_> = alike.map(|(_, problem)| problem.as_str()).collect();
        return Err(refusal(job, &problems.join("; "), &format!("discard that part with --drop-state {name}, ")));
    }
    Ok(misfits.into_iter().map(|(part, _)| part).collect())
}

/// Each saved part of an operator that the stage would misread or lose, and why.
fn misfits_of<'a>(
    stage: &Stage,
    saved: &OperatorState,
    held: impl Iterator<Item = &'a StateSpec>,
) -> Vec<(Part, String)> {
    let id = &stage.id;
    if let Some(change) = OperatorState::of(stage).change_from(saved) {
        return vec![(Part::Operator(id.clone()), format!("operator `{id}` {change}"))];
    }
    let misfit = |old: &StateSpec| {
        let name = format!("{id}.{}", old.name);
        let problem = match stage.blueprint.states().iter().find(|new| new.name == old.name) {
            Some(new) if new.can_read(old) => return None,
            Some(new) => format!("state `{name}` was {old}, and is now {new}"),
            None => format!("operator `{id}` no longer declares state `{}`", old.name),
        };
        Some((Part::State(name), problem))
    };
    held.filter_map(misfit).collect()
}

/// Whether any of the tasks has stored anything in the columns that `is_wanted` accepts.
fn holds(tasks: &[StoredTask], is_wanted: impl Fn(&str) -> bool) -> bool {
    tasks.iter().flat_map(|task| &task.saved.files).any(|file| file.column.as_deref().is_some_and(&is_wanted))
}

impl OperatorState {
    /// As [`JobState::resuming`] for one operator, which has saved these states.
    pub fn check(&self, job: &Job, stage: &Stage, states: &[StateSpec]) -> Result<Vec<Part>> {
        dropped(job, misfits_of(stage, self, states.iter()))
    }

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

    /// What has changed that would make the saved state mean something else.
    fn change_from(&self, saved: &Self) -> Option<String> {
        let fields =
            |key: &[String]| if key.is_empty() { "nothing".to_owned() } else { format!("`{}`", key.join(", ")) };
        // An input that has been renamed or added must be keyed as one of the old ones was.
        for (input, key) in &self.keys {
            let was = saved.keys.get(input).or_else(|| {
                let is_new_input = saved.keys.keys().all(|old| self.keys.contains_key(old));
                saved.keys.values().find(|old| *old == key).or(saved
                    .keys
                    .values()
                    .find(|old| !old.is_empty())
                    .filter(|_| !is_new_input))
            });
            if let Some(was) = was.filter(|was| *was != key) {
                return Some(format!("was keyed by {}, and is now keyed by {}", fields(was), fields(key)));
            }
        }
        if self.windows != saved.windows {
            let [was, is] = [saved, self].map(|state| state.windows.as_deref().unwrap_or("none"));
            return Some(format!("had other windows: they were {was}, and are now {is}"));
        }
        let (was, is) = (saved.timer_resolution, self.timer_resolution);
        (was != is).then(|| format!("had a timer resolution of {was} ms, and now has {is} ms"))
    }
}
