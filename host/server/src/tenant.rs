//! One tenant: its record, its share of the machine, and its jobs.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use serde::{Deserialize, Serialize};
use weir_connectors::Confinement;
use weir_job::{Connection, Hosting};
use weir_operator::{Exhausted, Limits};
use weir_state::{Backend, Quota};

use crate::access::Token;
use crate::job::{HostedJob, LogAllowance};
use crate::model::TenantInfo;
use crate::pool::Pool;
use crate::quotas::Quotas;
use crate::server::Host;
use crate::{Error, Kind, Result, durable, lock};

const RECORD: &str = "tenant.json";

/// What is stored of a tenant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// Those that differ from the defaults.
    pub quotas: BTreeMap<String, String>,
    pub tokens: Vec<Token>,
    pub connections: BTreeMap<String, Connection>,
}

/// The quotas that all of a tenant's jobs and requests count against together.
pub(crate) struct Usage {
    pub disk: Quota,
    pub guest_memory: Quota,
    pub state: Quota,
    pub timers: Quota,
    pub requests: Quota,
    pub readers: Quota,
}

pub(crate) struct Tenant {
    pub name: String,
    pub folder: PathBuf,
    pub host: Arc<Host>,
    pub usage: Usage,
    pub log_allowance: LogAllowance,
    /// Each is held for one component at a time.
    pub uploading: tokio::sync::Mutex<()>,
    pub compiling: tokio::sync::Mutex<()>,
    /// Held while a checkpoint's state is read, which takes memory and disk.
    pub inspecting: Arc<tokio::sync::Mutex<()>>,
    /// Held by a dry run, whose copy of the state has quotas of its own.
    pub rehearsing: tokio::sync::Mutex<()>,
    /// Held while a job is created or deleted. It is false once the tenant has been deleted.
    pub takes_jobs: tokio::sync::Mutex<bool>,
    pub jobs: Mutex<BTreeMap<String, Arc<HostedJob>>>,
    /// Whether files have come or gone that the `disk` quota was not told of.
    pub has_disk_changed: AtomicBool,
    settled: Mutex<(Record, Arc<Quotas>)>,
    pool: Mutex<Weak<Pool>>,
}

impl Tenant {
    /// It blocks.
    pub fn create(host: &Arc<Host>, name: &str, record: Record) -> Result<Arc<Self>> {
        let tenant = Self::new(host, name, record.clone())?;
        // One that could not be read is not known, but its jobs must not pass to another.
        if tenant.folder.join(RECORD).exists() {
            return Err(Kind::Conflict.because(format!("there is a tenant `{name}` already")));
        }
        durable::create_folder(&tenant.files_folder())?;
        durable::write_json(&tenant.folder.join(RECORD), &record)?;
        Ok(tenant)
    }

    /// Reads a tenant and its jobs, unless a crash has cut its creation short. It blocks, and starts nothing.
    pub fn open(host: &Arc<Host>, name: &str) -> Result<Option<Arc<Self>>> {
        let Some(record) = durable::read_json(&host.tenants_folder().join(name).join(RECORD))? else { return Ok(None) };
        let tenant = Self::new(host, name, record)?;
        for folder in [&tenant.folder, &tenant.jobs_folder(), &tenant.components_folder(), &tenant.savepoints_folder()]
        {
            durable::sweep(folder)?;
        }
        for (name, _) in durable::entries(&tenant.jobs_folder())? {
            // One damaged file must not keep every other job from running.
            let left_out =
                |error: &Error| tracing::error!(tenant = tenant.name, job = name, %error, "a job is left out");
            let job = HostedJob::open(&tenant, &name).inspect_err(left_out).ok().flatten();
            lock(&tenant.jobs).extend(job.map(|job| (job.name.clone(), job)));
        }
        Ok(Some(tenant))
    }

    fn new(host: &Arc<Host>, name: &str, record: Record) -> Result<Arc<Self>> {
        let quotas = Quotas::with(&record.quotas)?;
        Ok(Arc::new(Self {
            name: name.to_owned(),
            folder: host.tenants_folder().join(name),
            host: Arc::clone(host),
            usage: Usage::within(&quotas),
            log_allowance: LogAllowance::default(),
            uploading: Default::default(),
            compiling: Default::default(),
            rehearsing: Default::default(),
            inspecting: Arc::default(),
            takes_jobs: true.into(),
            jobs: Mutex::default(),
            has_disk_changed: true.into(),
            settled: Mutex::new((record, Arc::new(quotas))),
            pool: Mutex::default(),
        }))
    }

    pub fn record(&self) -> Record {
        lock(&self.settled).0.clone()
    }

    pub fn quotas(&self) -> Arc<Quotas> {
        Arc::clone(&lock(&self.settled).1)
    }

    /// Stores a changed record. It blocks, and the caller keeps other changes out meanwhile.
    pub fn replace_record(&self, record: Record) -> Result<()> {
        let quotas = Quotas::with(&record.quotas)?;
        durable::write_json(&self.folder.join(RECORD), &record)?;
        self.usage.limit_to(&quotas);
        if quotas.threads != self.quotas().threads {
            *lock(&self.pool) = Weak::new();
        }
        *lock(&self.settled) = (record, Arc::new(quotas));
        Ok(())
    }

    pub fn jobs(&self) -> Vec<Arc<HostedJob>> {
        lock(&self.jobs).values().cloned().collect()
    }

    pub fn job(&self, name: &str) -> Result<Arc<HostedJob>> {
        lock(&self.jobs).get(name).cloned().ok_or_else(|| Kind::NotFound.because(format!("there is no job `{name}`")))
    }

    pub fn jobs_folder(&self) -> PathBuf {
        self.folder.join("jobs")
    }

    /// The only folder that the tenant's jobs may read.
    pub fn files_folder(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn note_disk_change(&self) {
        self.has_disk_changed.store(true, Relaxed);
    }

    /// The tenant's threads, which exist only while it has work.
    pub fn pool(&self) -> Result<Arc<Pool>> {
        let mut weak = lock(&self.pool);
        let pool = weak.upgrade().map_or_else(|| Pool::new(&self.name, self.quotas().threads), Ok)?;
        *weak = Arc::downgrade(&pool);
        Ok(pool)
    }

    /// Does work at the tenant's expense. It goes on to its end even if the caller hangs up.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.pool()?.spawn(work).await?
    }

    /// What is imposed on one of the tenant's jobs.
    pub fn hosting(&self, id: &str, folder: PathBuf, files: &BTreeMap<String, String>, usage: &Usage) -> Hosting {
        let (quotas, Usage { disk, guest_memory, state, timers, .. }) = (self.quotas(), usage);
        let [heap, rocksdb] = [&Backend::heap(None), &self.host.rocksdb]
            .map(|backend| backend.with_quotas(state.clone(), timers.clone()));
        Hosting {
            id: format!("{}/{id}", self.name),
            folder,
            files: files.iter().map(|(input, path)| (input.clone(), path.into())).collect(),
            tenant_files: Confinement::new(self.files_folder()),
            connections: self.record().connections,
            heap,
            rocksdb,
            limits: Limits {
                memory_bytes: quotas.guest_memory_bytes,
                time: quotas.call_time,
                growth_bytes: quotas.batch_output_bytes,
            },
            tasks: quotas.tasks,
            guest_memory: guest_memory.clone(),
            disk: disk.clone(),
        }
    }

    /// A job's error as the tenant may see it: with the quota that is in the way, and no path or address of the host.
    pub fn explain(&self, error: weir_job::Error) -> Error {
        use weir_job::Error as Job;
        let quota = match &error {
            Job::Operator { cause, .. } => match cause.limit() {
                Some(Exhausted::Time(_)) => Some("call-time"),
                Some(Exhausted::Memory(_)) => Some("guest-memory"),
                Some(Exhausted::Growth(_)) => Some("batch-output"),
                _ => None,
            },
            _ => None,
        };
        let (kind, message) = match &error {
            Job::Checkpoint(weir_checkpoint::Error::Storage { location, .. }) => {
                tracing::error!(tenant = self.name, error = error.to_string(), "checkpoint storage has failed");
                (Kind::Unavailable, format!("{location}: the storage has failed; the server's log says how"))
            }
            Job::Invalid(_) | Job::Unreadable { .. } => (Kind::Invalid, error.to_string()),
            Job::Refused(_) => (Kind::Conflict, error.to_string()),
            Job::OverQuota(_) => (Kind::OverQuota, error.to_string()),
            _ => (Kind::Unavailable, error.to_string()),
        };
        let up_to = quota.map(|quota| format!(", up to {}", self.quotas().named(quota))).unwrap_or_default();
        kind.because(message.replace(&format!("{}/", self.folder.display()), "") + &up_to)
    }

    pub fn info(&self) -> TenantInfo {
        let Usage { disk, guest_memory, state, timers, .. } = &self.usage;
        let jobs = ("jobs".to_owned(), lock(&self.jobs).len() as u64);
        let usage = [disk, guest_memory, state, timers].map(|quota| (quota.name().to_owned(), quota.used()));
        TenantInfo {
            name: self.name.clone(),
            quotas: self.quotas().texts.clone(),
            usage: usage.into_iter().chain([jobs]).collect(),
            connections: self.record().connections.into_keys().collect(),
        }
    }
}

impl Usage {
    /// Nothing used yet.
    pub fn within(quotas: &Quotas) -> Self {
        let [disk, guest_memory, state, timers, requests, readers] =
            ["disk", "guest-memory", "state", "timers", "requests", "readers"].map(|name| Quota::new(name, 0));
        let usage = Self { disk, guest_memory, state, timers, requests, readers };
        usage.limit_to(quotas);
        usage
    }

    fn limit_to(&self, quotas: &Quotas) {
        self.disk.set_limit(quotas.disk_bytes);
        self.guest_memory.set_limit(quotas.guest_memory_bytes as u64);
        self.state.set_limit(quotas.state_bytes);
        self.timers.set_limit(quotas.timers);
        self.readers.set_limit(quotas.readers_at_once as u64);
        self.requests.set_limit(quotas.requests_at_once as u64);
    }
}
