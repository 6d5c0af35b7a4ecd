//! Makes a savepoint of one of a job's checkpoints.

use std::path::Path;

use weir_checkpoint::{History, Manifest, Storage};
use weir_state::Backend;

use super::{JobState, Workspace, folders, position_of};
use crate::{Error, Job, Result};

/// The memory for replaying a heap checkpoint's logs. Larger state goes through a database.
const EXPORT_MEMORY_BYTES: usize = 1 << 30;

/// Writes the last checkpoint of a stopped job, or the one given, to `target` as a savepoint.
pub async fn take_savepoint(source: &Storage, checkpoint: Option<u64>, target: &str) -> Result<Manifest<JobState>> {
    let _lock = source.lock()?;
    let history = History::<JobState>::read(source).await?;
    let position = position_of(&history, checkpoint, source.location())?;
    let missing = || Error::Refused(format!("{} has no checkpoint", source.location()));
    let manifest = history.checkpoints.into_iter().nth(position).ok_or_else(missing)??;
    // A job that starts from the savepoint will not write these rows again, so they must not stay hidden.
    if let Some(output) = manifest.attachments.keys().next().filter(|_| position == 0) {
        return Err(Error::Refused(format!(
            "checkpoint {} may have rows of output `{output}` that Kafka lacks\n  help: run the job again, and stop it \
             with Ctrl-C",
            manifest.id
        )));
    }
    for (name, saved) in &manifest.job.outputs {
        folders::commit_in_place(name, saved, &manifest)?;
    }
    export(source, manifest, target, None, &Backend::rocksdb("", EXPORT_MEMORY_BYTES)).await
}

impl Job {
    /// Writes one of the job's checkpoints, whose output has been committed, to `target` as a savepoint.
    pub async fn save(
        &self,
        storage: &Storage,
        checkpoint: Manifest<JobState>,
        target: &str,
    ) -> Result<Manifest<JobState>> {
        let hosted = self.flags.hosting.as_ref().map(|hosting| hosting.rocksdb.without_quotas());
        let backend = hosted.unwrap_or_else(|| Backend::rocksdb("", EXPORT_MEMORY_BYTES));
        export(storage, checkpoint, target, self.work_folder(), &backend).await
    }
}

async fn export(
    source: &Storage,
    mut checkpoint: Manifest<JobState>,
    target: &str,
    work_folder: Option<&Path>,
    backend: &Backend,
) -> Result<Manifest<JobState>> {
    checkpoint.job.outputs.clear();
    checkpoint.job.topics.clear();
    let workspace = Workspace::create(work_folder, Some(source))?;
    Ok(weir_checkpoint::write_savepoint(source, checkpoint, &Storage::open(target)?, &workspace.path(), backend)
        .await?)
}
