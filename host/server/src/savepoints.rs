//! A tenant's savepoints, which outlive the jobs that they were taken of.

use std::fs;
use std::path::PathBuf;

use weir_checkpoint::{Manifest, Storage};
use weir_job::{Job, JobState};

use crate::durable::{self, blocking};
use crate::error::check_name;
use crate::model::SavepointInfo;
use crate::tenant::Tenant;
use crate::{Kind, Result};

impl Tenant {
    pub fn savepoints_folder(&self) -> PathBuf {
        self.folder.join("savepoints")
    }

    /// The folder of a savepoint that exists.
    pub fn savepoint(&self, name: &str) -> Result<PathBuf> {
        let folder = check_name("savepoint", name).map(|()| self.savepoints_folder().join(name))?;
        if folder.is_dir() {
            Ok(folder)
        } else {
            Err(Kind::NotFound.because(format!("there is no savepoint `{name}`")))
        }
    }

    pub async fn open_savepoint(&self, name: &str) -> Result<(Storage, Manifest<JobState>)> {
        let folder = self.savepoint(name)?;
        let read = async {
            let storage = Storage::open_existing(&folder.to_string_lossy())?;
            weir_checkpoint::read_savepoint(&storage).await.map(|savepoint| (storage, savepoint))
        };
        read.await.map_err(|error| self.explain(error.into()))
    }

    pub async fn savepoints(&self) -> Result<Vec<SavepointInfo>> {
        let mut found = Vec::new();
        for (name, _) in durable::entries(&self.savepoints_folder())? {
            let (_, savepoint) = self.open_savepoint(&name).await?;
            found.push(SavepointInfo::of(name, &savepoint));
        }
        Ok(found)
    }

    /// Writes one of a job's checkpoints as a savepoint.
    pub async fn save(&self, name: &str, job: &Job, checkpoint: Manifest<JobState>) -> Result<SavepointInfo> {
        check_name("savepoint", name)?;
        let taken = || Kind::Conflict.because(format!("there is a savepoint `{name}` already"));
        if self.savepoint(name).is_ok() {
            return Err(taken());
        }
        let (scrap, savepoint) = self.save_in_scrap(job, checkpoint).await?;
        fs::rename(scrap.path(), self.savepoints_folder().join(name)).map_err(|_| taken())?;
        let folder = self.savepoints_folder();
        blocking(move || durable::sync_folder(&folder)).await?;
        Ok(SavepointInfo::of(name.to_owned(), &savepoint))
    }

    /// As [`Self::save`], in a folder that goes when it is dropped.
    pub async fn save_in_scrap(
        &self,
        job: &Job,
        checkpoint: Manifest<JobState>,
    ) -> Result<(tempfile::TempDir, Manifest<JobState>)> {
        self.usage.disk.spend(checkpoint.size().full_bytes)?;
        let scrap = durable::scrap_folder(&self.savepoints_folder())?;
        let storage = self.storage_of(job)?;
        let saved = job.save(&storage, checkpoint, &scrap.path().to_string_lossy()).await;
        Ok((scrap, saved.map_err(|error| self.explain(error))?))
    }

    pub async fn delete_savepoint(&self, name: &str) -> Result<()> {
        let folder = self.savepoint(name)?;
        if let Some(job) = self.jobs().iter().find(|job| job.needs_savepoint(name)) {
            return Err(Kind::Conflict.because(format!("job `{}` has yet to take a checkpoint of its own", job.name)));
        }
        blocking(move || durable::remove_folder(&folder)).await.inspect(|()| self.note_disk_change())
    }

    pub fn storage_of(&self, job: &Job) -> Result<Storage> {
        Ok(job.open_storage().map_err(|error| self.explain(error))?.expect("a server's job keeps checkpoints"))
    }
}
