//! Starting, stopping, saving and deleting a job. One of these happens at a time.

use std::sync::Arc;

use tokio::sync::MutexGuard;
use tokio::time::timeout;
use weir_job::{Control, Pinned};

use super::supervisor::{PATIENCE, Supervisor};
use super::{HostedJob, Record};
use crate::durable::{self, blocking};
use crate::model::{Phase, SavepointInfo};
use crate::{Kind, Result, lock};

impl HostedJob {
    /// Waits for the change that is under way.
    pub(super) async fn take_turn(&self) -> Result<MutexGuard<'_, Supervisor>> {
        let supervisor = self.supervisor.lock().await;
        if matches!(*supervisor, Supervisor::Gone) {
            return Err(Kind::NotFound.because(format!("there is no job `{}`", self.name)));
        }
        Ok(supervisor)
    }

    /// Loads the job anew, as when the server starts or the tenant's quotas have changed, and runs it if it should.
    pub async fn resume(self: &Arc<Self>) {
        let Ok(mut supervisor) = self.take_turn().await else { return };
        supervisor.stop().await;
        self.live.send_modify(|live| live.plan = None);
        if let Err(error) = supervisor.start(self) {
            self.live.send_modify(|live| (live.phase, live.error) = (Phase::Failing, Some(error.message)));
        }
    }

    /// Stops the job with a checkpoint, or starts it again at once.
    pub async fn set_stopped(self: &Arc<Self>, is_stopped: bool) -> Result<()> {
        let mut supervisor = self.take_turn().await?;
        if self.live.borrow().phase == if is_stopped { Phase::Stopped } else { Phase::Running } {
            return Ok(());
        }
        self.store_record(Record { is_stopped, ..self.record() }).await?;
        supervisor.stop().await;
        self.say(if is_stopped { "stopped" } else { "started" }.to_owned());
        supervisor.start(self)?;
        self.settle().await;
        Ok(())
    }

    /// Waits a while for a job that is starting to run or to fail.
    pub(super) async fn settle(&self) {
        timeout(PATIENCE, self.live.subscribe().wait_for(|live| live.phase != Phase::Starting)).await.ok();
    }

    /// Stops the job for good in this process, and leaves its record as it is.
    pub async fn shut_down(&self) {
        let mut supervisor = self.supervisor.lock().await;
        supervisor.stop().await;
        *supervisor = Supervisor::Gone;
    }

    pub async fn delete(self: &Arc<Self>) -> Result<()> {
        let mut supervisor = self.take_turn().await?;
        // Its last checkpoint is of no use, so it need not wait for one.
        self.live.send_modify(|live| live.phase = Phase::Failing);
        supervisor.stop().await;
        let plan = self.live.borrow().plan.clone();
        let bucket =
            plan.and_then(|plan| self.tenant.storage_of(&plan).ok()).filter(|storage| storage.local_folder().is_none());

        let takes_jobs = self.tenant.takes_jobs.lock().await;
        let folder = self.folder.clone();
        blocking(move || durable::remove_folder(&folder))
            .await
            .or_else(|error| supervisor.start(self).and(Err(error)))?;
        *supervisor = Supervisor::Gone;
        lock(&self.tenant.jobs).remove(&self.name);
        self.tenant.note_disk_change();
        self.say("deleted".to_owned());
        drop(takes_jobs);
        if let Some(bucket) = bucket
            && let Err(error) = bucket.clear().await
        {
            tracing::warn!(tenant = self.tenant.name, job = self.name, %error, "its checkpoints are left in the bucket");
        }
        Ok(())
    }

    /// Saves the state as it is now or, of a job that is not running, as its last checkpoint has it.
    pub async fn savepoint(self: &Arc<Self>, name: &str) -> Result<SavepointInfo> {
        let mut supervisor = self.take_turn().await?;
        if let Some((_, pinned)) = self.checkpoint_now().await {
            return self.tenant.save(name, &*self.plan().await?, pinned.manifest.clone()).await;
        }
        supervisor.stop().await;
        let saved = async {
            let plan = self.plan().await?;
            let checkpoint = self.last_checkpoint(&plan).await?;
            self.tenant
                .save(name, &plan, checkpoint.ok_or(Kind::Conflict.because("the job has no checkpoint yet"))?)
                .await
        };
        let saved = saved.await;
        supervisor.start(self).and(saved)
    }

    /// A new checkpoint, if the job is well enough to take one.
    pub(super) async fn checkpoint_now(&self) -> Option<(Control, Pinned)> {
        self.settle().await;
        let (control, ..) = Some(self.live.borrow().clone()).filter(|live| live.phase == Phase::Running)?.run?;
        let pinned = answered(control.checkpoint()).await.ok()?;
        Some((control, pinned))
    }
}

/// A job may have hours of slow records ahead of a request, and must not keep others from stopping it for so long.
pub(super) async fn answered<T>(request: impl Future<Output = weir_job::Result<T>>) -> weir_job::Result<T> {
    timeout(3 * PATIENCE, request).await.unwrap_or(Err(weir_job::Error::NotRunning))
}
