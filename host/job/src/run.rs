//! Takes a job from its plan to its end: locks, recovery, sources and stores, and then the engine.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::try_join_all;
use weir_checkpoint::Storage;
use weir_operator::Operator;
use weir_state::{Backend, SavedTask, Store, Task};

use crate::engine::{self, Checkpointer, Prepared, blocking};
use crate::recovery::{self, Folders, Start, Topics, Workspace};
use crate::{BackendName, Control, Environment, Error, Job, Notice, Requests, Result, Summary};

const DEFAULT_ROCKSDB_MEMORY_BYTES: usize = 512 << 20;

impl Job {
    /// Runs the job until its input ends, it is stopped, or it fails. Dropping the future is as safe as a crash.
    pub async fn run(self, environment: Environment) -> Result<Summary> {
        Arc::new(self).run_controlled(environment, Control::new().1).await
    }

    /// As [`Self::run`], for a job that answers a [`Control`].
    pub async fn run_controlled(self: Arc<Self>, environment: Environment, requests: Requests) -> Result<Summary> {
        let started = Instant::now();
        // Before anything is created or discarded, since a mistyped path is the likeliest error.
        for path in self
            .inputs
            .iter()
            .filter(|input| input.options.confinement.is_none())
            .filter_map(|input| input.origin.path())
        {
            path.metadata().map_err(Error::at(path))?;
        }
        let Some(()) = unless_stopped(&environment, Topics::reach(&self, &environment)).await? else {
            return Ok(stopped());
        };
        let mut folders = Folders::open(&self)?;
        let storage = match (&environment.storage, self.checkpoint_location()) {
            (Some(storage), Some(_)) => Some(storage.clone()),
            _ => self.open_storage()?,
        };
        let _lock = storage.as_ref().map(Storage::lock).transpose()?;
        let workspace = Workspace::create(self.work_folder(), storage.as_ref())?;
        let fetched = workspace.path().join("fetched");

        let (mut start, writer) = match &storage {
            Some(storage) => {
                let (start, writer) = recovery::resume(&self, &environment, storage, &folders, &fetched).await?;
                (start, Some(writer))
            }
            None => (Start::anew(&self, &environment, &fetched).await?, None),
        };
        let operators = self.start_operators(&environment, &start.snapshots, &workspace).await?;
        if fetched.exists() {
            fs::remove_dir_all(&fetched).map_err(Error::at(&fetched))?;
        }
        let topics = match &writer {
            Some(writer) => {
                let scratch = workspace.path();
                let taking_over = Topics::take_over(&self, &environment, writer, &mut start, &scratch);
                let Some(topics) = unless_stopped(&environment, taking_over).await? else { return Ok(stopped()) };
                topics.into()
            }
            None => Arc::default(),
        };
        // Only now that the job is sure to run is anything of an earlier attempt deleted.
        if let Some(writer) = &writer {
            writer.clean_up().await?;
            folders.take_over(writer.run(), writer.attempt(), start.checkpoint(), self.flags.fresh)?;
        }
        self.announce(&start, &environment, started);

        start.checkpoint().into_iter().for_each(|from| environment.progress.show_checkpoint(Arc::new(from.clone())));
        let ledger = start.checkpoint().map(|from| from.job.ledger.clone()).unwrap_or_default();
        let settings = self.checkpoints.as_ref();
        let checkpointer = writer.zip(settings).map(|(writer, settings)| {
            Checkpointer::new(writer, workspace.path(), settings, start.state.totals, ledger)
        });
        let prepared = Prepared { sources: start.sources, operators, state: start.state, checkpointer, topics };
        engine::run(self, environment, folders, prepared, requests).await
    }

    fn announce(&self, start: &Start, environment: &Environment, started: Instant) {
        let tell = &environment.on_notice;
        self.unused_checkpoints.iter().for_each(|folder| tell(Notice::UnusedCheckpoints(folder)));
        tell(Notice::Started(&start.state));
        let Some((from, is_savepoint)) = &start.from else { return };
        tell(Notice::Restored { checkpoint: from.id, is_savepoint: *is_savepoint, took: started.elapsed() });
        start.dropped.iter().for_each(|part| tell(Notice::Dropped(part)));
        for stage in &self.stages {
            if from
                .job
                .operators
                .get(&stage.id)
                .is_some_and(|old| old.code_hash != stage.blueprint.component().digest().to_string())
            {
                tell(Notice::CodeChanged { operator: &stage.id });
            }
        }
    }

    pub(crate) fn open_backend(&self, directory: &Path) -> Backend {
        let backend = match (&self.flags.hosting, self.backend) {
            (Some(hosting), BackendName::Heap) => return hosting.heap.clone(),
            (Some(hosting), BackendName::RocksDb) => return hosting.rocksdb.in_directory(directory),
            (None, _) => self.backend_with_share(directory, 1),
        };
        backend.expect_stores(self.stages.len() * self.parallelism);
        backend
    }

    /// A backend with one of so many equal shares of the job's memory for state.
    pub(crate) fn backend_with_share(&self, directory: &Path, shares: usize) -> Backend {
        match self.backend {
            BackendName::Heap => Backend::heap(self.state_memory.map(|bytes| bytes / shares)),
            BackendName::RocksDb => {
                Backend::rocksdb(directory, self.state_memory.unwrap_or(DEFAULT_ROCKSDB_MEMORY_BYTES) / shares)
            }
        }
    }

    /// Each stage's tasks, and whether their state was restored.
    async fn start_operators(
        &self,
        environment: &Environment,
        snapshots: &BTreeMap<String, Vec<SavedTask>>,
        workspace: &Workspace,
    ) -> Result<Vec<(Vec<Operator>, bool)>> {
        let backend = self.open_backend(&workspace.path());
        let mut stages = Vec::new();
        for stage in &self.stages {
            let saved = snapshots.get(&stage.id).cloned().map(Arc::new);
            let tasks = (0..self.parallelism).map(|index| {
                let (blueprint, backend, clock) =
                    (stage.blueprint.clone(), backend.clone(), Arc::clone(&environment.clock));
                let (id, saved, task) =
                    (stage.id.clone(), saved.clone(), Task { index, parallelism: self.parallelism });
                blocking(move || {
                    let states = blueprint.states().to_vec();
                    let store = match saved {
                        Some(saved) => Store::restore(states, &backend, task, &saved, clock()),
                        None => Store::open(states, &backend, task),
                    };
                    Ok(Operator::start(&blueprint, store.map_err(Error::in_operator(&id))?, clock))
                })
            });
            stages.push((try_join_all(tasks).await?, saved.is_some()));
        }
        Ok(stages)
    }
}

/// Waits for brokers, which may take for ever. It gives nothing if the job is stopped first.
async fn unless_stopped<T>(environment: &Environment, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    tokio::select! {
        biased;
        outcome = work => outcome.map(Some),
        () = environment.stop.notified() => Ok(None),
        () = environment.abort.notified() => Err(Error::Interrupted),
    }
}

fn stopped() -> Summary {
    Summary { was_stopped: true, ..Summary::default() }
}
