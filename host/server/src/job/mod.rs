//! One job of a tenant: what is stored of it, and how it is doing.

mod backlog;
mod deploy;
mod dry_run;
mod ends;
mod lifecycle;
mod loading;
mod log;
mod records;
mod supervisor;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

pub(crate) use log::{Log, LogAllowance};
use serde::{Deserialize, Serialize};
use supervisor::Supervisor;
use tokio::sync::watch;
use weir_checkpoint::{History, Manifest};
use weir_job::{Control, Job, JobState, Progress, Totals};
use weir_records::Timestamp;

use crate::durable::{self, blocking};
use crate::inbox::Inbox;
use crate::model::{Deployment, JobStatus, Phase, VersionInfo};
use crate::outbox::Outbox;
use crate::tenant::Tenant;
use crate::{Result, lock};

const RECORD: &str = "job.json";

/// What is stored of a job.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// What tells it from an earlier job of its name.
    id: String,
    /// Never empty. The last is the current one.
    versions: Vec<Version>,
    is_stopped: bool,
    from_savepoint: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Version {
    number: u64,
    deployed: Timestamp,
    deployment: Deployment,
}

impl Record {
    fn current(&self) -> &Version {
        self.versions.last().expect("a job has a version")
    }
}

/// How a job is doing.
#[derive(Clone)]
struct Live {
    phase: Phase,
    error: Option<String>,
    failures: u64,
    /// That of the last attempt, which may still be waiting for its brokers.
    progress: Arc<Progress>,
    /// The current version, once it has been loaded.
    plan: Option<Arc<Job>>,
    /// The run that is under way, with what had been done before it.
    run: Option<(Control, Arc<Progress>, Totals)>,
    checkpoint: Option<(u64, Totals)>,
}

pub(crate) struct HostedJob {
    pub name: String,
    pub id: String,
    pub tenant: Arc<Tenant>,
    pub log: Log,
    folder: PathBuf,
    record: Mutex<Record>,
    live: watch::Sender<Live>,
    /// Those of earlier versions stay, until retention has emptied them.
    inboxes: Mutex<BTreeMap<String, Arc<Inbox>>>,
    outboxes: Mutex<BTreeMap<String, Arc<Outbox>>>,
    /// Held by whoever changes the job.
    supervisor: tokio::sync::Mutex<Supervisor>,
}

impl HostedJob {
    fn new(tenant: &Arc<Tenant>, name: &str, record: Record) -> Arc<Self> {
        let phase = if record.is_stopped { Phase::Stopped } else { Phase::Starting };
        Arc::new(Self {
            name: name.to_owned(),
            id: record.id.clone(),
            tenant: Arc::clone(tenant),
            log: Log::default(),
            // With the id, nothing that is still at work for a deleted job can reach the next of its name.
            folder: tenant.jobs_folder().join(format!("{name}.{}", record.id)),
            record: Mutex::new(record),
            live: watch::Sender::new(Live {
                phase,
                error: None,
                failures: 0,
                progress: Arc::default(),
                plan: None,
                run: None,
                checkpoint: None,
            }),
            inboxes: Mutex::default(),
            outboxes: Mutex::default(),
            supervisor: tokio::sync::Mutex::default(),
        })
    }

    /// Reads a job's record, or removes a job whose creation a crash has cut short. It blocks.
    pub fn open(tenant: &Arc<Tenant>, folder_name: &str) -> Result<Option<Arc<Self>>> {
        let (folder, name) =
            (tenant.jobs_folder().join(folder_name), folder_name.split('.').next().unwrap_or_default());
        match durable::read_json(&folder.join(RECORD))? {
            Some(record) => durable::sweep(&folder).map(|()| Some(Self::new(tenant, name, record))),
            None => durable::remove_folder(&folder).map(|()| None),
        }
    }

    fn record(&self) -> Record {
        lock(&self.record).clone()
    }

    async fn store_record(self: &Arc<Self>, record: Record) -> Result<()> {
        let job = Arc::clone(self);
        blocking(move || {
            durable::create_folder(&job.folder)?;
            durable::write_json(&job.folder.join(RECORD), &record).map(|()| *lock(&job.record) = record)
        })
        .await
    }

    /// The newest checkpoint that is whole. A job that is running may delete it at any time.
    async fn last_checkpoint(&self, plan: &Job) -> Result<Option<Manifest<JobState>>> {
        let history = History::read(&self.tenant.storage_of(plan)?).await;
        Ok(history.map_err(|error| self.tenant.explain(error.into()))?.checkpoints.into_iter().flatten().next())
    }

    fn note_checkpoint(&self, checkpoint: &Manifest<JobState>) {
        for (input, inbox) in lock(&self.inboxes).iter() {
            inbox.note_checkpoint(inbox.offset_in(checkpoint.job.positions(input)));
        }
        self.live.send_modify(|live| live.checkpoint = Some((checkpoint.id, checkpoint.job.totals)));
    }

    /// The current version.
    pub fn deployment(&self) -> Deployment {
        lock(&self.record).current().deployment.clone()
    }

    /// The counters of the run that is under way.
    pub fn progress(&self) -> Option<Arc<Progress>> {
        self.live.borrow().run.as_ref().map(|(_, progress, _)| Arc::clone(progress))
    }

    /// The digests of every kept version's components.
    pub fn digests(&self) -> Vec<String> {
        lock(&self.record).versions.iter().flat_map(|version| version.deployment.components.values().cloned()).collect()
    }

    pub fn needs_savepoint(&self, name: &str) -> bool {
        lock(&self.record).from_savepoint.as_deref() == Some(name) && self.live.borrow().checkpoint.is_none()
    }

    /// Has the job's stores give up the cache that others have since come to share.
    pub async fn make_room(&self) {
        let Live { plan, run, .. } = self.live.borrow().clone();
        if let Some((control, ..)) =
            run.filter(|_| plan.is_some_and(|plan| plan.backend() == weir_job::BackendName::RocksDb))
        {
            // A store that fails here fails again at its task's next step.
            lifecycle::answered(control.visit(|_, operator| operator.store_mut().maintain().ok())).await.ok();
        }
    }

    pub fn status(&self) -> JobStatus {
        let Live { phase, error, failures, plan, run, checkpoint, progress } = self.live.borrow().clone();
        let summary = run.as_ref().map(|(_, progress, _)| progress.summary()).unwrap_or_default();
        let mut totals = run.map(|(.., before)| before).or(checkpoint.map(|(_, totals)| totals)).unwrap_or_default();
        totals += Totals {
            records_read: summary.records_read,
            rows_written: summary.rows_written,
            dead_letters: summary.dead_letters,
        };
        let version = |version: &Version| VersionInfo {
            number: version.number,
            deployed: version.deployed.to_string(),
            components: version.deployment.components.clone(),
        };
        let backlog = |input: &str| (input.to_owned(), self.inbox(input).map_or(0, |inbox| inbox.backlog()));
        JobStatus {
            name: self.name.clone(),
            phase,
            error,
            troubles: progress.troubles(),
            failures,
            versions: self.record().versions.iter().map(version).collect(),
            parallelism: plan.as_ref().map(|plan| plan.parallelism()),
            records_read: totals.records_read,
            rows_written: totals.rows_written,
            dead_letters: totals.dead_letters,
            watermark: summary.watermark.map(|time| time.to_string()),
            checkpoint: checkpoint.map(|(id, _)| id),
            inputs: plan.iter().flat_map(|plan| plan.posted_inputs()).map(backlog).collect(),
            outputs: plan.iter().flat_map(|plan| plan.folder_outputs()).map(str::to_owned).collect(),
        }
    }
}
