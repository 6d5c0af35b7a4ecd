//! Finds what a job goes on from, and refuses whatever would repeat or lose output.

mod folders;
mod state;
mod workspace;

use std::collections::BTreeMap;
use std::path::Path;

pub(crate) use folders::{DEAD_LETTERS, Folders};
pub use state::JobState;
pub(crate) use state::SplitState;
use weir_checkpoint::{CheckpointWriter, History, Manifest, Storage};
use weir_state::SavedTask;
pub(crate) use workspace::Workspace;

use crate::{Environment, Error, Job, Notice, Result};

/// What a job starts from.
pub(crate) struct Start {
    pub state: JobState,
    /// The snapshots of each operator that has any, in local folders.
    pub snapshots: BTreeMap<String, Vec<SavedTask>>,
    /// The checkpoint or the savepoint, and whether it is a savepoint.
    pub from: Option<(Manifest<JobState>, bool)>,
}

impl Start {
    /// The checkpoint, if the job resumes from one of its own.
    pub fn checkpoint(&self) -> Option<&Manifest<JobState>> {
        self.from.as_ref().filter(|(_, is_savepoint)| !is_savepoint).map(|(manifest, _)| manifest)
    }
}

/// The refusal of new input after a drain that fired timers.
pub(crate) fn sealed(what: &str) -> Error {
    Error::Refused(format!(
        "{what} has new records, but the last run drained its input and closed its timers and windows, so they would \
         give a second, partial result\n  help: start over with --fresh, and use --no-drain on every run but the last"
    ))
}

/// What a job with no checkpoint starts from: a savepoint, or nothing.
pub(crate) async fn start_anew(job: &Job, scratch: &Path) -> Result<Start> {
    let Some(location) = &job.flags.from_savepoint else {
        return Ok(Start { state: JobState::of(job), snapshots: BTreeMap::new(), from: None });
    };
    let storage = Storage::open_existing(location)?;
    let savepoint: Manifest<JobState> = weir_checkpoint::read_savepoint(&storage).await?;
    let state =
        JobState { savepoint: Some((savepoint.run.clone(), savepoint.id)), ..JobState::resuming(job, &savepoint)? };
    Ok(Start {
        state,
        snapshots: fetch(job, &storage, &savepoint, scratch, false).await?,
        from: Some((savepoint, true)),
    })
}

/// Claims the storage, and fetches the newest checkpoint that is whole and that repeats no output.
///
/// Whatever can be refused from the manifests alone is refused before the claim, which would stop a running job.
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
    let chosen = flags.from_checkpoint.map(|id| {
        let position =
            history.checkpoints.iter().position(|found| found.as_ref().is_ok_and(|manifest| manifest.id == id));
        position.ok_or_else(|| {
            Error::Refused(format!("{location} has no checkpoint {id}; `weir checkpoints {location}` lists them"))
        })
    });
    let candidates = &history.checkpoints[chosen.transpose()?.unwrap_or(0)..];
    let newest = candidates.iter().flatten().next();
    let committed = if flags.fresh { 0 } else { folders.check(history.run.as_deref(), newest, location)? };
    if let Some(newest) = newest {
        check_savepoint(job, newest, location).await?;
        JobState::resuming(job, newest)?;
    }

    let keep = job.checkpoints.as_ref().map_or(1, |settings| settings.keep);
    let mut writer = CheckpointWriter::claim(storage.clone(), &history, keep).await?;
    // Going back is safe only if the input can be read again, and no row since has been seen.
    let is_replayable = job.inputs.iter().all(|input| input.is_replayable) && !job.writes_to_stdout();
    let mut damage: Option<String> = None;
    for (position, candidate) in candidates.iter().enumerate() {
        let fetched = match candidate {
            Ok(manifest)
                if flags.from_checkpoint != Some(manifest.id)
                    && (manifest.id < committed || position > 0 && !is_replayable) =>
            {
                let problem = damage.unwrap_or_else(|| {
                    format!("the output has files of checkpoint {committed}, which {location} lacks")
                });
                let help = format!(
                    "go back to checkpoint {0} with --from-checkpoint {0}, which may repeat output",
                    manifest.id
                );
                return Err(Error::Refused(format!("{problem}\n  help: {help}, or start over with --fresh")));
            }
            Ok(manifest) => fetch(job, storage, manifest, &scratch.join(manifest.id.to_string()), true)
                .await
                .map(|files| (manifest, files)),
            Err(error) => {
                note_damage(environment, error, &mut damage);
                continue;
            }
        };
        match fetched {
            Ok((manifest, snapshots)) => {
                writer.resume_from(manifest, &history);
                let start = Start {
                    state: JobState::resuming(job, manifest)?,
                    snapshots,
                    from: Some((manifest.clone(), false)),
                };
                return Ok((start, writer));
            }
            Err(error @ weir_checkpoint::Error::Damaged { .. }) if flags.from_checkpoint.is_none() => {
                note_damage(environment, &error, &mut damage)
            }
            Err(error) => return Err(error.into()),
        }
    }
    // With every checkpoint damaged, the first may not have been the start, as older ones are deleted.
    if committed > 0 || damage.is_some() && (!is_replayable || newest.is_some()) {
        let problem =
            damage.unwrap_or_else(|| format!("the output has committed files, but {location} has no checkpoint"));
        return Err(Error::Refused(format!(
            "{problem}\n  help: there is no whole checkpoint to go back to; start over with --fresh"
        )));
    }
    Ok((start_anew(job, scratch).await?, writer))
}

fn note_damage(environment: &Environment, error: &weir_checkpoint::Error, first: &mut Option<String>) {
    (environment.on_notice)(Notice::SkippedDamage(error));
    first.get_or_insert_with(|| format!("the last checkpoint is damaged: {error}"));
}

/// A job that was started from a savepoint may be started again with the same command, and then resumes.
async fn check_savepoint(job: &Job, newest: &Manifest<JobState>, location: &str) -> Result<()> {
    let Some(savepoint) = &job.flags.from_savepoint else { return Ok(()) };
    let wanted: Manifest<JobState> = weir_checkpoint::read_savepoint(&Storage::open_existing(savepoint)?).await?;
    if newest.job.savepoint == Some((wanted.run, wanted.id)) {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "{location} has the checkpoints of a run that did not start from {savepoint}\n  help: use new folders for \
         checkpoints and output, or discard that run's with --fresh"
    )))
}

async fn fetch(
    job: &Job,
    storage: &Storage,
    manifest: &Manifest<JobState>,
    scratch: &Path,
    may_share_files: bool,
) -> weir_checkpoint::Result<BTreeMap<String, Vec<SavedTask>>> {
    let mut snapshots = BTreeMap::new();
    for stage in job.stages.iter().filter(|stage| !job.flags.drop_state.contains(&stage.id)) {
        let Some(tasks) = manifest.operators.get(&stage.id) else { continue };
        let mut fetched = storage.fetch(tasks, &scratch.join(&stage.id), may_share_files).await?;
        for task in &mut fetched {
            let declared = task.saved.states.len();
            task.saved.states.retain(|state| !job.flags.drop_state.contains(&format!("{}.{}", stage.id, state.name)));
            task.may_share_files &= task.saved.states.len() == declared;
        }
        snapshots.insert(stage.id.clone(), fetched);
    }
    Ok(snapshots)
}

/// Writes the last checkpoint of a stopped job, or the one given, to `target` as a savepoint.
pub async fn take_savepoint(source: &Storage, checkpoint: Option<u64>, target: &Storage) -> Result<Manifest<JobState>> {
    let _lock = source.lock()?;
    let history = History::<JobState>::read(source).await?;
    let is_wanted = |found: &weir_checkpoint::Result<Manifest<JobState>>| {
        checkpoint.is_none_or(|id| found.as_ref().is_ok_and(|found| found.id == id))
    };
    let missing =
        || Error::Refused(format!("{} has no such checkpoint; `weir checkpoints` lists them", source.location()));
    let mut manifest = history.checkpoints.into_iter().find(is_wanted).ok_or_else(missing)??;
    // A job that starts from the savepoint will not write these rows again, so they must not stay hidden.
    for (name, saved) in &manifest.job.outputs {
        folders::commit_in_place(name, saved, &manifest)?;
    }
    manifest.job.outputs.clear();
    let workspace = Workspace::create(None, Some(source))?;
    Ok(weir_checkpoint::write_savepoint(source, manifest, target, &workspace.path()).await?)
}
