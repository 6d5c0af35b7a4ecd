//! Finds what a job goes on from, and refuses whatever would repeat or lose output.

mod fit;
mod folders;
mod part;
mod savepoint;
mod sources;
mod state;
mod topics;
mod workspace;

use std::collections::BTreeMap;
use std::path::Path;

pub use folders::DEAD_LETTERS;
pub(crate) use folders::Folders;
pub use part::Part;
pub use savepoint::take_savepoint;
pub(crate) use sources::open as open_sources;
pub use state::{JobState, Totals, Windows};
pub(crate) use state::{OperatorState, SplitState};
pub(crate) use topics::{PendingOutput, Topics};
use weir_checkpoint::{CheckpointWriter, History, Manifest, Storage};
use weir_connectors::Source;
use weir_state::SavedTask;
pub use workspace::Workspace;

use crate::{Environment, Error, Job, Notice, Result};

/// What a job starts from.
pub(crate) struct Start {
    pub state: JobState,
    /// One for each input, at its saved positions.
    pub sources: Vec<Box<dyn Source>>,
    /// The snapshots of each operator that has any, in local folders.
    pub snapshots: BTreeMap<String, Vec<SavedTask>>,
    /// What the checkpoint may not have published to Kafka.
    pub pending: PendingOutput,
    /// The saved parts that the job no longer fits.
    pub dropped: Vec<Part>,
    /// The checkpoint or the savepoint, and whether it is a savepoint.
    pub from: Option<(Manifest<JobState>, bool)>,
}

impl Start {
    /// What a job with no checkpoint starts from: a savepoint, or nothing.
    pub async fn anew(job: &Job, environment: &Environment, scratch: &Path) -> Result<Self> {
        let Some(location) = &job.flags.from_savepoint else {
            let (state, (snapshots, pending, dropped, from)) = (JobState::of(job), Default::default());
            return Ok(Self {
                sources: sources::open(job, environment, &state)?,
                state,
                snapshots,
                pending,
                dropped,
                from,
            });
        };
        let storage = Storage::open_existing(location)?;
        let savepoint: Manifest<JobState> = weir_checkpoint::read_savepoint(&storage).await?;
        let mut start = Self::fetch(job, environment, &storage, &savepoint, true, scratch).await?;
        (start.state.savepoint, start.state.totals) = (Some((savepoint.run, savepoint.id)), Totals::default());
        Ok(start)
    }

    async fn fetch(
        job: &Job,
        environment: &Environment,
        storage: &Storage,
        from: &Manifest<JobState>,
        is_savepoint: bool,
        scratch: &Path,
    ) -> Result<Self> {
        let (state, dropped) = JobState::resuming(job, from)?;
        let (mut snapshots, scratch) = (BTreeMap::new(), scratch.join(from.id.to_string()));
        for stage in job.stages.iter().filter(|stage| !dropped.contains(&Part::Operator(stage.id.clone()))) {
            if let Some(tasks) = from.operators.get(&stage.id) {
                snapshots
                    .insert(stage.id.clone(), storage.fetch(tasks, &scratch.join(&stage.id), !is_savepoint).await?);
            }
        }
        let mut pending = PendingOutput::new();
        for (number, (output, objects)) in from.attachments.iter().enumerate() {
            if state.topics.contains_key(output) && !dropped.contains(&Part::Output(output.clone())) {
                let directory = scratch.join(format!("pending.{number}"));
                pending.insert(output.clone(), storage.fetch_attachment(objects, &directory).await?);
            }
        }
        Ok(Self {
            sources: sources::open(job, environment, &state)?,
            state,
            snapshots,
            pending,
            dropped,
            from: Some((from.clone(), is_savepoint)),
        })
    }

    /// The checkpoint, if the job resumes from one of its own.
    pub fn checkpoint(&self) -> Option<&Manifest<JobState>> {
        self.from.as_ref().filter(|(_, is_savepoint)| !is_savepoint).map(|(manifest, _)| manifest)
    }
}

/// The refusal of new input after a drain that fired timers.
pub(crate) fn sealed(what: &str, job: &Job) -> Error {
    let (whose, help) = match job.flags.from_savepoint {
        Some(_) => ("the savepoint's run", "take the savepoint of a run that was stopped, or had --no-drain"),
        None => ("the last run", "start over with --fresh, and use --no-drain on every run but the last"),
    };
    Error::Refused(format!(
        "{what} has new records, but {whose} drained its input and closed its timers and windows, so they would give \
         a second, partial result\n  help: {help}"
    ))
}

/// Claims the storage, and fetches the newest checkpoint that is whole and that repeats no output.
///
/// A claim stops a running job and, with `--fresh`, gives up the last run. So all that can be refused before it is.
pub(crate) async fn resume(
    job: &Job,
    environment: &Environment,
    storage: &Storage,
    folders: &Folders,
    scratch: &Path,
) -> Result<(Start, CheckpointWriter)> {
    let (flags, location) = (&job.flags, storage.location());
    let mut history = History::<JobState>::read(storage).await?;
    if flags.fresh {
        history.start_over();
    }
    let candidates = &history.checkpoints[position_of(&history, flags.from_checkpoint, location)?..];
    let newest = candidates.iter().flatten().next();
    let committed = if flags.fresh { 0 } else { folders.check(history.run.as_deref(), newest, location)? };
    // Going back is safe only if the input can be read again, and no row since has been seen.
    let is_replayable = job.inputs.iter().all(|input| input.origin.is_replayable())
        && job.outputs.iter().all(|output| output.folder.is_some());
    let keep = job.checkpoints.as_ref().map_or(1, |settings| settings.keep);
    let claim = || CheckpointWriter::claim(storage.clone(), &history, keep);

    let (mut damage, mut fallback) = (None, None);
    let mut note = |error: &weir_checkpoint::Error| {
        (environment.on_notice)(Notice::SkippedDamage(error));
        damage.get_or_insert_with(|| format!("the last checkpoint is damaged: {error}"));
    };
    if let Some(newest) = newest {
        check_savepoint(job, newest, location).await?;
        JobState::resuming(job, newest)?;
        let mut writer = claim().await?;
        for (position, candidate) in candidates.iter().enumerate() {
            let Ok(manifest) = candidate.as_ref().inspect_err(|error| note(error)) else { continue };
            let is_chosen = flags.from_checkpoint == Some(manifest.id);
            if !is_chosen && (manifest.id < committed || position > 0 && !is_replayable) {
                fallback = Some(manifest.id);
                break;
            }
            match Start::fetch(job, environment, storage, manifest, false, scratch).await {
                Err(Error::Checkpoint(error @ weir_checkpoint::Error::Damaged { .. })) if !is_chosen => note(&error),
                Err(error) => return Err(error),
                Ok(start) => {
                    writer.resume_from(manifest, &history);
                    return Ok((start, writer));
                }
            }
        }
    } else {
        candidates.iter().filter_map(|candidate| candidate.as_ref().err()).for_each(note);
        if committed == 0 && (is_replayable || candidates.is_empty()) {
            return Ok((Start::anew(job, environment, scratch).await?, claim().await?));
        }
    }
    let problem =
        damage.unwrap_or_else(|| format!("the output has files of checkpoint {committed}, which {location} lacks"));
    let other_way = fallback.map(|id| format!("go back with --from-checkpoint {id}, which may repeat output, or "));
    Err(Error::Refused(format!("{problem}\n  help: {}start over with --fresh", other_way.unwrap_or_default())))
}

/// Where the chosen checkpoint is in the history, or else the newest.
fn position_of(history: &History<JobState>, chosen: Option<u64>, location: &str) -> Result<usize> {
    let Some(id) = chosen else { return Ok(0) };
    let position = history.checkpoints.iter().position(|found| found.as_ref().is_ok_and(|manifest| manifest.id == id));
    position.ok_or_else(|| {
        Error::Refused(format!("{location} has no checkpoint {id}; `weir checkpoints {location}` lists them"))
    })
}

/// A job that was started from a savepoint may be started again with the same command, and then resumes.
async fn check_savepoint(job: &Job, newest: &Manifest<JobState>, location: &str) -> Result<()> {
    // A server takes a savepoint only for a new job, and the tenant may have deleted it since.
    let Some(savepoint) = job.flags.from_savepoint.as_ref().filter(|_| job.flags.hosting.is_none()) else {
        return Ok(());
    };
    let wanted: Manifest<JobState> = weir_checkpoint::read_savepoint(&Storage::open_existing(savepoint)?).await?;
    if newest.job.savepoint == Some((wanted.run, wanted.id)) {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "{location} has the checkpoints of a run that did not start from {savepoint}\n  help: use new folders for \
         checkpoints and output, or discard that run's with --fresh"
    )))
}
