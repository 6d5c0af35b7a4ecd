//! New jobs, and new versions of them.
//!
//! A version is stored only once it has passed every check, and before it handles any record. A crash at any moment
//! therefore leaves one version or the other, with a checkpoint that it can resume.

use std::num::NonZero;
use std::sync::Arc;

use weir_checkpoint::Manifest;
use weir_job::{Job, JobState, Part, StateSample};

use super::lifecycle::answered;
use super::supervisor::Supervisor;
use super::{HostedJob, Record, Version};
use crate::access::random_hex;
use crate::error::check_name;
use crate::model::{Change, Deployed, Deployment, Rollback};
use crate::tenant::Tenant;
use crate::{Kind, Result, lock};

const KEPT_VERSIONS: usize = 10;

impl Tenant {
    /// Creates a job or upgrades it. A dry run stops short of that.
    pub async fn deploy(self: &Arc<Self>, name: &str, deployment: Deployment, is_dry_run: bool) -> Result<Deployed> {
        check_name("job", name)?;
        let Ok(job) = self.job(name) else { return self.create_job(name, deployment, is_dry_run).await };
        let mut supervisor = job.take_turn().await?;
        let record = job.record();
        if deployment.from_savepoint.is_some() && deployment.from_savepoint != record.from_savepoint {
            return Err(Kind::Conflict.because("only a new job can start from a savepoint; give this one another name"));
        }
        let parallelism = deployment.parallelism.or(job.lasting_parallelism(&deployment)?);
        job.upgrade(&mut supervisor, Deployment { parallelism, ..deployment }, is_dry_run).await
    }

    async fn create_job(self: &Arc<Self>, name: &str, deployment: Deployment, is_dry_run: bool) -> Result<Deployed> {
        let record = Record {
            id: random_hex::<8>(),
            versions: vec![Version { number: 1, deployed: crate::now(), deployment: deployment.clone() }],
            is_stopped: false,
            from_savepoint: deployment.from_savepoint.clone(),
        };
        let job = HostedJob::new(self, name, record.clone());
        self.check_room_for(name)?;
        let plan = Arc::new(job.load(&deployment, job.flags(&deployment)).await?);
        let mut deployed =
            Deployed { change: Change::Created, checked_values: 0, dropped: Vec::new(), rehearsal: None, job: None };
        if let Some(savepoint) = &deployment.from_savepoint {
            let (storage, savepoint) = self.open_savepoint(savepoint).await?;
            (deployed.dropped, deployed.checked_values) = job.check_saved(&plan, &storage, &savepoint).await?;
        }
        if is_dry_run {
            return Ok(deployed);
        }

        let takes_jobs = self.takes_jobs.lock().await;
        if !*takes_jobs {
            return Err(Kind::NotFound.because("the tenant has been deleted"));
        }
        self.check_room_for(name)?;
        self.usage.disk.spend(deployment.job.len() as u64)?;
        // Without its record, what has been made of the job is removed when the server next starts.
        job.adopt(&plan).await?;
        job.store_record(record).await?;
        let mut supervisor = job.take_turn().await?;
        lock(&self.jobs).insert(name.to_owned(), Arc::clone(&job));
        job.say("version 1 has been deployed".to_owned());
        supervisor.start(&job)?;
        Ok(Deployed { job: Some(job.status()), ..deployed })
    }

    fn check_room_for(&self, name: &str) -> Result<()> {
        let (quotas, jobs) = (self.quotas(), lock(&self.jobs));
        if jobs.contains_key(name) {
            return Err(Kind::Conflict.because(format!("another request has just created job `{name}`")));
        }
        if jobs.len() >= quotas.jobs {
            return Err(Kind::Forbidden.because(format!("the tenant has reached {}", quotas.named("jobs"))));
        }
        Ok(())
    }
}

impl HostedJob {
    pub async fn rescale(self: &Arc<Self>, parallelism: NonZero<usize>) -> Result<Deployed> {
        let mut supervisor = self.take_turn().await?;
        let current = self.record().current().deployment.clone();
        self.upgrade(&mut supervisor, Deployment { parallelism: Some(parallelism), ..current }, false).await
    }

    /// Deploys an earlier version again, as a new one.
    pub async fn roll_back(self: &Arc<Self>, Rollback { version, drop_state }: Rollback) -> Result<Deployed> {
        let mut supervisor = self.take_turn().await?;
        let record = self.record();
        let number = version.unwrap_or(record.current().number - 1);
        let Some(earlier) = record.versions.iter().find(|version| version.number == number) else {
            let (first, last) = (record.versions[0].number, record.current().number);
            return Err(Kind::Conflict.because(format!("there is no such version; {first} to {last} are kept")));
        };
        let (earlier, current) = (earlier.deployment.clone(), &record.current().deployment);
        // Where nothing else differs, it is a rescale that is to be undone.
        let is_same_job = (&earlier.job, &earlier.components) == (&current.job, &current.components);
        let parallelism = self.lasting_parallelism(&earlier)?.filter(|_| !is_same_job).or(earlier.parallelism);
        self.upgrade(&mut supervisor, Deployment { parallelism, drop_state, ..earlier }, false).await
    }

    /// A rescaled job stays so, unless the job file of its next version says otherwise.
    fn lasting_parallelism(&self, next: &Deployment) -> Result<Option<NonZero<usize>>> {
        let says_nothing = self.parse(next)?.parallelism().is_none();
        Ok(self.record().current().deployment.parallelism.filter(|_| says_nothing))
    }

    async fn upgrade(
        self: &Arc<Self>,
        supervisor: &mut Supervisor,
        deployment: Deployment,
        is_dry_run: bool,
    ) -> Result<Deployed> {
        let new = Arc::new(self.load(&deployment, self.flags(&deployment)).await?);
        self.check_storage(&deployment)?;
        let running = self.checkpoint_now().await;
        let old = self.live.borrow().plan.clone();
        let explain = |error| self.tenant.explain(error);

        let mut deployed =
            Deployed { change: Change::Restarted, checked_values: 0, dropped: Vec::new(), rehearsal: None, job: None };
        if let Some(((control, pinned), old)) = running.as_ref().zip(old.as_ref()) {
            let dropped = new.check_checkpoint(&pinned.manifest).map_err(explain)?;
            deployed.dropped = names(&dropped);
            self.check_backlog(&new, &deployment.drop_state).await?;
            let sample = answered(StateSample::of_running(control)).await.map_err(explain)?;
            deployed.checked_values = new.check_values(sample, &dropped).await.map_err(explain)?;
            deployed.change = if new.can_replace(old) { Change::Swapped } else { Change::Restarted };
            if is_dry_run {
                return Ok(Deployed { rehearsal: Some(self.rehearse(old, &deployment).await?), ..deployed });
            }
        }
        match running {
            Some((control, pinned)) if deployed.change == Change::Swapped => {
                drop(pinned);
                self.store_version(deployment, &new).await?;
                if answered(control.replace(new)).await.is_err() {
                    // The old version is stuck, or has just failed and may have been started again.
                    supervisor.stop().await;
                    deployed.change = Change::Restarted;
                }
            }
            _ => {
                let has_sampled = running.map(drop).is_some();
                supervisor.stop().await;
                let replaced = self.replace_stopped(&mut deployed, deployment, &new, has_sampled, is_dry_run).await;
                // If that has failed, this is the old version.
                self.live.borrow().plan.iter().for_each(|plan| self.admit_only(plan));
                supervisor.start(self).and(replaced)?;
            }
        }
        supervisor.start(self)?;
        self.settle().await;
        Ok(Deployed { job: (!is_dry_run).then(|| self.status()), ..deployed })
    }

    /// The last checkpoint may hold state that an earlier one did not, so it is checked even if that was.
    async fn replace_stopped(
        self: &Arc<Self>,
        deployed: &mut Deployed,
        deployment: Deployment,
        new: &Arc<Job>,
        has_sampled: bool,
        is_dry_run: bool,
    ) -> Result<()> {
        let last = self.last_checkpoint(new).await?;
        last.iter().for_each(|last| self.note_checkpoint(last));
        if !is_dry_run {
            self.admit_only(new);
        }
        self.check_backlog(new, &deployment.drop_state).await?;
        match last {
            Some(last) if has_sampled => {
                deployed.dropped = names(&new.check_checkpoint(&last).map_err(|error| self.tenant.explain(error))?);
            }
            Some(last) => {
                (deployed.dropped, deployed.checked_values) =
                    self.check_saved(new, &self.tenant.storage_of(new)?, &last).await?;
            }
            None => {}
        }
        if is_dry_run {
            deployed.rehearsal = Some(self.rehearse(&*self.plan().await?, &deployment).await?);
            return Ok(());
        }
        self.store_version(deployment, new).await
    }

    /// The parts of a checkpoint or a savepoint that a version drops, and how many of its values it has decoded.
    async fn check_saved(
        &self,
        new: &Job,
        storage: &weir_checkpoint::Storage,
        saved: &Manifest<JobState>,
    ) -> Result<(Vec<String>, usize)> {
        let checked = async {
            let dropped = new.check_checkpoint(saved)?;
            let values = new.check_values(StateSample::of_checkpoint(new, storage, saved).await?, &dropped).await?;
            Ok((names(&dropped), values))
        };
        checked.await.map_err(|error| self.tenant.explain(error))
    }

    /// It goes by the job files, as the old version may no longer load.
    fn check_storage(&self, new: &Deployment) -> Result<()> {
        let (old, new) = (self.parse(&self.record().current().deployment)?, self.parse(new)?);
        if old.checkpoint_connection() != new.checkpoint_connection() {
            let remedy = "take a savepoint, and deploy a new job from that";
            return Err(Kind::Conflict.because(format!("a job's checkpoints cannot move; {remedy}")));
        }
        Ok(())
    }

    async fn store_version(self: &Arc<Self>, deployment: Deployment, plan: &Arc<Job>) -> Result<()> {
        let mut record = self.record();
        let number = record.current().number + 1;
        record.versions.push(Version { number, deployed: crate::now(), deployment });
        record.versions.drain(..record.versions.len().saturating_sub(KEPT_VERSIONS));
        self.open_ends_of(plan).await?;
        self.store_record(record).await?;
        self.live.send_modify(|live| live.plan = Some(Arc::clone(plan)));
        self.say(format!("version {number} has been deployed"));
        // The version stands. A failure here has been logged, and this is done again when the job is next loaded.
        self.give_up_others(plan).await.ok();
        Ok(())
    }
}

fn names(parts: &[Part]) -> Vec<String> {
    parts.iter().map(|part| part.name().to_owned()).collect()
}
