//! The job's output folders, and their partnership with its checkpoints.

use std::collections::BTreeMap;
use std::path::Path;

use weir_checkpoint::Manifest;
use weir_connectors::{FolderOwner, OutputFolder, Writer};

use super::state::{JobState, OutputState};
use crate::{Error, Job, Result};

/// The name of the dead letters among the outputs. No operator's output can have it.
pub const DEAD_LETTERS: &str = "#dead-letters";

/// The name and the path of each folder that a job writes to.
pub(super) fn of(job: &Job) -> impl Iterator<Item = (&str, &Path)> {
    let outputs = job.outputs.iter().filter_map(|output| Some((output.name.as_str(), output.folder.as_deref()?)));
    outputs.chain(job.dead_letters.as_deref().map(|path| (DEAD_LETTERS, path)))
}

/// The job's output folders, locked. The methods block.
pub(crate) struct Folders {
    folders: BTreeMap<String, OutputFolder>,
    attempt: u64,
    /// Whether a server has chosen the folders, so that none can have been left out by mistake.
    is_hosted: bool,
}

fn refuse<T>(problem: String) -> Result<T> {
    let help = "name the folders that belong together, or discard this job's checkpoints and output with --fresh";
    Err(Error::Refused(format!("{problem}\n  help: {help}")))
}

impl Folders {
    pub fn open(job: &Job) -> Result<Self> {
        let open = |(name, path): (&str, &Path)| Ok((name.to_owned(), OutputFolder::open(path)?));
        Ok(Self {
            folders: of(job).map(open).collect::<Result<_>>()?,
            attempt: 0,
            is_hosted: job.flags.hosting.is_some(),
        })
    }

    /// A writer for an output, unless it has no folder.
    pub fn writer(&self, output: &str, number: usize) -> Option<Writer> {
        Some(self.folders.get(output)?.writer(self.attempt, number))
    }

    /// Checks that the folders hold the output of `run` and no other, and gives the last checkpoint that has committed
    /// a file to any of them, or 0. `from` is the checkpoint to be resumed.
    pub fn check(&self, run: Option<&str>, from: Option<&Manifest<JobState>>, checkpoints: &str) -> Result<u64> {
        let expected = from.map(|from| &from.job.outputs);
        let mut committed = 0;
        for (name, folder) in &self.folders {
            let path = folder.path().display();
            match folder.owner()? {
                Some(owner) if run.is_none() => {
                    return refuse(format!(
                        "{path} holds the output of run {}, but {checkpoints} holds none of its checkpoints",
                        owner.run
                    ));
                }
                Some(owner) if Some(&*owner.run) != run => {
                    return refuse(format!("{path} holds the output of another run than that in {checkpoints}"));
                }
                Some(owner) if owner.output != *name => {
                    return refuse(format!("{path} holds output `{}`, not `{name}`", owner.output));
                }
                Some(owner) => committed = committed.max(owner.committed),
                None if folder.has_committed_files()? => {
                    return refuse(format!("{path} holds output files of some other run"));
                }
                None => {
                    if let Some(saved) = expected.and_then(|outputs| outputs.get(name)).filter(|_| name != DEAD_LETTERS)
                    {
                        return refuse(format!(
                            "the checkpoints in {checkpoints} belong with the output in {}, and {path} does not hold \
                             that",
                            saved.path
                        ));
                    }
                }
            }
        }
        match expected
            .into_iter()
            .flatten()
            .find(|(name, _)| *name != DEAD_LETTERS && !self.folders.contains_key(*name) && !self.is_hosted)
        {
            Some((name, saved)) => refuse(format!(
                "the checkpoints in {checkpoints} belong with output `{name}` in {}, which the job \
                 no longer writes to",
                saved.path
            )),
            None => Ok(committed),
        }
    }

    /// Makes the folders ready for an attempt of `run`. It commits what `from` left pending, and deletes the rest.
    pub fn take_over(
        &mut self,
        run: &str,
        attempt: u64,
        from: Option<&Manifest<JobState>>,
        is_fresh: bool,
    ) -> Result<()> {
        self.attempt = attempt;
        let mut holders = Vec::new();
        for (name, folder) in &self.folders {
            if is_fresh {
                folder.clear()?;
            }
            match folder.owner()? {
                Some(_) => holders.push(name),
                None => folder.set_owner(&FolderOwner { run: run.to_owned(), output: name.clone(), committed: 0 })?,
            }
        }
        if let Some(from) = from {
            for (name, saved) in &from.job.outputs {
                match self.folders.get(name).filter(|_| holders.contains(&name)) {
                    Some(folder) => commit(folder, name, saved, from)?,
                    None if self
                        .folders
                        .get(name)
                        .is_some_and(|folder| is_same(folder.path(), saved.path.as_ref())) => {}
                    None => commit_in_place(name, saved, from)?,
                }
            }
        }
        self.folders.values().try_for_each(|folder| Ok(folder.discard_uncommitted()?))
    }

    /// Makes the names of pending files durable, as their contents are already.
    pub fn sync(&self, outputs: &BTreeMap<String, OutputState>) -> Result<()> {
        outputs
            .iter()
            .filter(|(_, output)| !output.pending.is_empty())
            .try_for_each(|(name, _)| Ok(self.folders[name].sync()?))
    }

    pub fn commit(&self, checkpoint: &Manifest<JobState>) -> Result<()> {
        checkpoint.job.outputs.iter().try_for_each(|(name, saved)| commit(&self.folders[name], name, saved, checkpoint))
    }
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn commit(folder: &OutputFolder, name: &str, saved: &OutputState, checkpoint: &Manifest<JobState>) -> Result<()> {
    // Going back to an earlier checkpoint does not make the later output any less committed.
    let committed = folder.owner()?.map_or(0, |owner| owner.committed).max(checkpoint.id);
    let owner = FolderOwner { run: checkpoint.run.clone(), output: name.to_owned(), committed };
    Ok(folder.commit(&owner, &saved.pending)?)
}

/// Commits a checkpoint's pending files to the folder that it recorded, if that is still there and still its own.
pub(super) fn commit_in_place(name: &str, saved: &OutputState, checkpoint: &Manifest<JobState>) -> Result<()> {
    if saved.pending.is_empty() || !Path::new(&saved.path).is_dir() {
        return Ok(());
    }
    let folder = OutputFolder::open(saved.path.as_ref())?;
    let is_ours = folder.owner()?.is_some_and(|owner| owner.run == checkpoint.run && owner.committed <= checkpoint.id);
    if is_ours { commit(&folder, name, saved, checkpoint) } else { Ok(()) }
}
