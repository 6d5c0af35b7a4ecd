//! Whether a changed job may resume from its saved state.

use weir_checkpoint::{Manifest, StoredTask};
use weir_state::StateSpec;

use super::Part;
use super::state::{JobState, OperatorState, SplitState, TopicState};
use crate::plan::Stage;
use crate::{Error, Job, Result};

impl JobState {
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
