//! Makes a stored version of a job into one that can run, under its tenant's terms.

use std::sync::Arc;

use weir_job::{Document, Job, JobFile, Overrides};

use super::HostedJob;
use crate::components::Uploaded;
use crate::durable::blocking;
use crate::model::Deployment;
use crate::tenant::Usage;
use crate::{Kind, Result, lock};

impl HostedJob {
    /// The current version, loaded if it has not been.
    pub(super) async fn plan(self: &Arc<Self>) -> Result<Arc<Job>> {
        if let Some(plan) = self.live.borrow().plan.clone() {
            return Ok(plan);
        }
        let job = Arc::clone(self);
        // Output can be read, and expires, even if the version no longer loads.
        blocking(move || job.open_ends([].into_iter(), [].into_iter())).await?;
        let deployment = self.record().current().deployment.clone();
        let plan = Arc::new(self.load(&deployment, self.flags(&deployment)).await?);
        self.adopt(&plan).await?;
        self.last_checkpoint(&plan).await?.inspect(|checkpoint| self.note_checkpoint(checkpoint));
        Ok(plan)
    }

    /// Makes a loaded version the one that requests and the next run go by.
    pub(super) async fn adopt(self: &Arc<Self>, plan: &Arc<Job>) -> Result<()> {
        self.open_ends_of(plan).await?;
        self.give_up_others(plan).await?;
        self.live.send_modify(|live| live.plan = Some(Arc::clone(plan)));
        Ok(())
    }

    pub(super) fn flags(&self, deployment: &Deployment) -> Overrides {
        self.flags_under(deployment, &self.tenant.usage)
    }

    pub(super) fn flags_under(&self, deployment: &Deployment, usage: &Usage) -> Overrides {
        let savepoint =
            lock(&self.record).from_savepoint.as_ref().map(|name| self.tenant.savepoints_folder().join(name));
        Overrides {
            parallelism: deployment.parallelism,
            drop_state: deployment.drop_state.clone(),
            from_savepoint: savepoint.map(|folder| folder.to_string_lossy().into_owned()),
            hosting: Some(Arc::new(self.tenant.hosting(&self.id, self.folder.clone(), &deployment.files, usage))),
            ..Overrides::default()
        }
    }

    /// Compiles a version's components if need be, and checks that it all fits together.
    pub(super) async fn load(&self, deployment: &Deployment, flags: Overrides) -> Result<Job> {
        let (file, components) =
            (self.parse(deployment)?, Uploaded { tenant: &self.tenant, digests: &deployment.components });
        let invalid = |error| Kind::Invalid.because(self.tenant.explain(error).message);
        Job::load(&file, flags, &components).await.map_err(invalid)
    }

    pub(super) fn parse(&self, deployment: &Deployment) -> Result<JobFile> {
        let document = Document { path: "job.toml".into(), text: deployment.job.clone() };
        JobFile::parse(document).map_err(|error| self.tenant.explain(error))
    }
}
