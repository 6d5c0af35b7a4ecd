//! One checkpoint or savepoint, and its tasks' stores, opened one at a time to be read.

use std::collections::BTreeMap;
use std::path::PathBuf;

use weir_checkpoint::{Manifest, Storage};
use weir_job::{JobState, Workspace};
use weir_state::{Backend, SavedTask, StateId, Store, StoredKey, Task, TimeDomain};

use crate::Result;

const SCRATCH_MEMORY_BYTES: usize = 512 << 20;

/// One checkpoint or savepoint.
pub struct Checkpoint {
    pub(crate) storage: Storage,
    pub(crate) manifest: Manifest<JobState>,
    pub(crate) is_savepoint: bool,
}

/// The disk and the memory that reading state may use.
#[derive(Clone)]
pub struct Scratch {
    /// Where to work. Without one, that is beside local checkpoints or among the temporary files.
    pub folder: Option<PathBuf>,
    /// A RocksDB backend, so that state of any size can be read.
    pub backend: Backend,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { folder: None, backend: Backend::rocksdb("", SCRATCH_MEMORY_BYTES) }
    }
}

/// Some of a checkpoint's snapshots in local folders, where a running job cannot delete them.
pub(crate) struct Fetched {
    pub operators: BTreeMap<String, Vec<SavedTask>>,
    backend: Backend,
    _workspace: Workspace,
}

impl Checkpoint {
    /// A checkpoint of a job that keeps them in `storage`.
    pub fn new(storage: Storage, manifest: Manifest<JobState>) -> Self {
        Self { storage, manifest, is_savepoint: false }
    }

    /// What it holds.
    pub fn manifest(&self) -> &Manifest<JobState> {
        &self.manifest
    }

    pub(crate) async fn fetch(&self, scratch: &Scratch, is_wanted: impl Fn(Task) -> bool) -> Result<Fetched> {
        // Beside the checkpoints, their files can be linked. A savepoint's folder, or a read-only one, is left alone.
        let beside = Some(&self.storage).filter(|_| !self.is_savepoint);
        let folder = scratch.folder.as_deref();
        let workspace = Workspace::create(folder, beside).or_else(|_| Workspace::create(folder, None))?;
        let mut operators = BTreeMap::new();
        for (number, (id, tasks)) in self.manifest.operators.iter().enumerate() {
            let wanted: Vec<_> = tasks.iter().filter(|task| is_wanted(task.saved.task)).cloned().collect();
            let directory = workspace.path().join(number.to_string());
            operators.insert(id.clone(), self.storage.fetch(&wanted, &directory, false).await?);
        }
        Ok(Fetched { operators, backend: scratch.backend.in_directory(workspace.path()), _workspace: workspace })
    }
}

impl Fetched {
    /// It blocks.
    pub fn open(&self, task: &SavedTask) -> Result<Store> {
        Ok(Store::reopen(task, &self.backend)?)
    }

    /// As [`Self::open`], to read only one key or, without one, what belongs to the task.
    pub fn open_for(&self, key: Option<&str>, task: &SavedTask) -> Result<Store> {
        Ok(Store::reopen_for(key.map(str::as_bytes), task, &self.backend)?)
    }
}

/// A state, or one domain's timers.
#[derive(Clone, Copy)]
pub(crate) enum Column {
    State(StateId),
    Timers(TimeDomain),
}

impl Column {
    /// A store's states and then its timers, each with the name that its accounts have.
    pub fn all(store: &Store) -> Vec<(String, Self)> {
        let states = (0..).zip(store.specs()).map(|(state, spec)| (spec.name.clone(), Self::State(StateId(state))));
        states.chain(TimeDomain::ALL.map(|domain| (timers_name(domain).to_owned(), Self::Timers(domain)))).collect()
    }

    /// Calls `each` on the keys that may hold anything in this column.
    pub fn for_each_key(
        self,
        store: &mut Store,
        mut each: impl FnMut(&mut Store, StoredKey) -> Result<()>,
    ) -> Result<()> {
        self.for_each_batch(store, |store, keys| {
            fetch_ahead(store, &keys)?;
            keys.into_iter().try_for_each(|key| each(store, key))
        })
    }

    /// As [`Self::for_each_key`], with a batch of keys at a time, which `each` is to [`fetch_ahead`].
    pub fn for_each_batch(
        self,
        store: &mut Store,
        mut each: impl FnMut(&mut Store, Vec<StoredKey>) -> Result<()>,
    ) -> Result<()> {
        let mut scan = match self {
            Self::State(state) => store.scan_keys(state)?,
            Self::Timers(domain) => store.scan_timer_keys(domain)?,
        };
        loop {
            let keys = store.next_keys(&mut scan, 1024)?;
            if keys.is_empty() {
                return Ok(());
            }
            each(store, keys)?;
        }
    }
}

/// Brings keys into a store's cache together, which is much faster than one by one.
pub(crate) fn fetch_ahead(store: &mut Store, keys: &[StoredKey]) -> Result<()> {
    // Reading fills the cache, and only the upkeep of a commit empties it.
    store.commit()?;
    store.open_slots(keys.iter().map(StoredKey::scope))?;
    store.rollback();
    Ok(())
}

pub(crate) fn timers_name(domain: TimeDomain) -> &'static str {
    ["timers/event", "timers/processing"][domain as usize]
}

/// Runs blocking work off the tasks' threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(weir_job::Error::Interrupted.into()),
    }
}
