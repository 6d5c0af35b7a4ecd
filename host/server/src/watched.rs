//! A job as those who look into it see it, whether a server hosts it or `weir run` does.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;
use weir_checkpoint::Storage;
use weir_inspect::{Catalog, Checkpoint, KeyState, Scratch};
use weir_job::{Control, Job, Ledger, Node, Pinned, Progress, Readings};
use weir_records::Timestamp;

use crate::tenant::Tenant;
use crate::{Error, Kind, Result};

/// How long a request waits for a job that is busy.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Watched {
    pub plan: Arc<Job>,
    /// The run that is under way.
    pub run: Option<(Control, Arc<Progress>)>,
    /// Where its checkpoints are, if it keeps any.
    pub storage: Option<Storage>,
    pub scratch: Scratch,
    pub tenant: Option<Arc<Tenant>>,
}

/// What the console draws a job from.
#[derive(Serialize)]
pub(crate) struct Activity {
    time: Timestamp,
    graph: Vec<Node>,
    readings: Option<Readings>,
    ledger: Ledger,
}

impl Watched {
    /// Does work at the expense of the job's tenant, and words its failure so that the caller may see it.
    pub async fn work<T: Send + 'static, F: Future<Output = weir_inspect::Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T> {
        let (job, work) = (Arc::clone(self), work(Arc::clone(self)));
        let work = async move { work.await.map_err(|error| job.explain(error)) };
        match &self.tenant {
            Some(tenant) => tenant.run(work).await,
            None => work.await,
        }
    }

    /// Waits until no other request of the tenant is reading stored state, which takes disk and memory.
    pub async fn turn(&self) -> weir_inspect::Result<Option<OwnedMutexGuard<()>>> {
        let Some(tenant) = &self.tenant else { return Ok(None) };
        let turn = timeout(PATIENCE, Arc::clone(&tenant.inspecting).lock_owned()).await;
        Ok(Some(turn.map_err(|_| io::Error::other("another request is reading the tenant's state; try again"))?))
    }

    pub async fn activity(&self) -> weir_inspect::Result<Activity> {
        let ledger = match &self.run {
            Some((_, progress)) => progress.last_checkpoint().map(|last| last.job.ledger.clone()),
            None => self
                .catalog()
                .await
                .ok()
                .and_then(|catalog| catalog.checkpoint(None).ok())
                .map(|last| last.manifest().job.ledger.clone()),
        };
        let readings = self.run.as_ref().map(|(_, progress)| progress.readings());
        Ok(Activity { time: crate::now(), graph: self.plan.graph(), readings, ledger: ledger.unwrap_or_default() })
    }

    pub async fn catalog(&self) -> weir_inspect::Result<Catalog> {
        Catalog::read(self.storage()?).await
    }

    /// The checkpoint of this number. Without one, it is a new one if the job is running, and else the last.
    pub async fn checkpoint(&self, id: Option<u64>) -> weir_inspect::Result<(Checkpoint, Option<Pinned>)> {
        let storage = self.storage()?;
        let pinned = match &self.run {
            Some((control, _)) if id.is_none() => control.checkpoint().await.ok(),
            _ => None,
        };
        Ok(match pinned {
            Some(pinned) => (Checkpoint::new(storage, pinned.manifest.clone()), Some(pinned)),
            None => (self.catalog().await?.checkpoint(id)?, None),
        })
    }

    /// What a key holds at a checkpoint or, without one, now.
    pub async fn key(&self, key: Option<String>, checkpoint: Option<u64>) -> weir_inspect::Result<KeyState> {
        if let Some((control, _)) = self.run.as_ref().filter(|_| checkpoint.is_none()) {
            let busy = |_| io::Error::other("the job is too busy to answer");
            return timeout(PATIENCE, KeyState::of_running(&self.plan, control, key)).await.map_err(busy)?;
        }
        let _turn = self.turn().await?;
        self.checkpoint(checkpoint).await?.0.key(key, &self.scratch).await
    }

    /// A message without the place of the job's checkpoints, which is the host's affair.
    pub fn without_location(&self, message: &str) -> String {
        let hidden = self.storage.as_ref().filter(|_| self.tenant.is_some());
        hidden.map_or_else(|| message.to_owned(), |storage| message.replace(storage.location(), "checkpoints"))
    }

    pub fn storage(&self) -> weir_inspect::Result<Storage> {
        let none =
            || weir_inspect::Error::NotFound("this run keeps no checkpoints; give it --checkpoint-dir".to_owned());
        self.storage.clone().ok_or_else(none)
    }

    fn explain(&self, error: weir_inspect::Error) -> Error {
        use weir_inspect::Error as Inspect;
        let cause = match error {
            Inspect::NotFound(message) => return Kind::NotFound.because(self.without_location(&message)),
            Inspect::BadLine { .. } | Inspect::Io(_) => return Kind::Unavailable.because(error.to_string()),
            Inspect::Checkpoint(cause) => cause.into(),
            Inspect::State(cause) => weir_checkpoint::Error::State(cause).into(),
            Inspect::Job(cause) => cause,
        };
        match &self.tenant {
            Some(tenant) => tenant.explain(cause),
            None => Kind::Unavailable.because(cause.to_string()),
        }
    }
}
