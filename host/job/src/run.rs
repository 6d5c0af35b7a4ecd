//! Takes a job from its plan to its end: locks, recovery, sources and stores, and then the engine.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::try_join_all;
use weir_checkpoint::Storage;
use weir_connectors::{FileSource, Source, StreamSource};
use weir_operator::Operator;
use weir_state::{Backend, Store, Task};

use crate::engine::{self, Checkpointer, Prepared, Shared, blocking};
use crate::plan::Input;
use crate::recovery::{self, Folders, JobState, Start, Workspace};
use crate::{BackendName, Environment, Error, Job, Notice, Result, Summary};

const DEFAULT_ROCKSDB_MEMORY_BYTES: usize = 512 << 20;

impl Job {
    /// Runs the job until its input ends, it is stopped, or it fails. Dropping the future is as safe as a crash.
    pub async fn run(self, environment: Environment) -> Result<Summary> {
        let started = Instant::now();
        // Before anything is created or discarded, since a mistyped path is the likeliest error.
        for path in self.inputs.iter().filter_map(|input| input.path.as_deref()) {
            path.metadata().map_err(Error::at(path))?;
        }
        let mut folders = Folders::open(&self)?;
        let storage = match (&environment.storage, self.checkpoint_location()) {
            (Some(storage), Some(_)) => Some(storage.clone()),
            (_, location) => location.map(Storage::open).transpose()?,
        };
        let _lock = storage.as_ref().map(Storage::lock).transpose()?;
        let workspace = Workspace::create(self.flags.work_dir.as_deref(), storage.as_ref())?;
        let fetched = workspace.path().join("fetched");

        let (start, writer) = match &storage {
            Some(storage) => recovery::resume(&self, &environment, storage, &folders, &fetched)
                .await
                .map(|(start, writer)| (start, Some(writer)))?,
            None => (recovery::start_anew(&self, &fetched).await?, None),
        };
        if let Some(writer) = &writer {
            folders.take_over(writer.run(), writer.attempt(), start.checkpoint(), self.flags.fresh)?;
            writer.clean_up().await?;
        }
        let sources = self.inputs.iter().map(|input| open_source(input, &start.state)).collect::<Result<_>>()?;
        let operators = self.start_operators(&environment, &start, &workspace).await?;
        if fetched.exists() {
            fs::remove_dir_all(&fetched).map_err(Error::at(&fetched))?;
        }
        if let Some((from, is_savepoint)) = &start.from {
            (environment.on_notice)(Notice::Restored {
                checkpoint: from.id,
                is_savepoint: *is_savepoint,
                took: started.elapsed(),
            });
            for stage in self
                .stages
                .iter()
                .filter(|stage| from.job.operators.get(&stage.id).is_some_and(|old| old.code_hash != stage.code_hash))
            {
                (environment.on_notice)(Notice::CodeChanged { operator: &stage.id });
            }
        }

        let checkpointer = writer
            .zip(self.checkpoints.as_ref())
            .map(|(writer, settings)| Checkpointer::new(writer, workspace.path(), settings));
        engine::run(
            Shared::new(self, environment, folders),
            Prepared { sources, operators, state: start.state, checkpointer },
        )
        .await
    }

    /// Each stage's tasks, and whether their state was restored.
    async fn start_operators(
        &self,
        environment: &Environment,
        start: &Start,
        workspace: &Workspace,
    ) -> Result<Vec<(Vec<Operator>, bool)>> {
        let backend = match self.backend {
            BackendName::Heap => Backend::heap(self.state_memory),
            BackendName::RocksDb => {
                Backend::rocksdb(workspace.path(), self.state_memory.unwrap_or(DEFAULT_ROCKSDB_MEMORY_BYTES))
            }
        };
        backend.expect_stores(self.stages.len() * self.parallelism);
        let mut stages = Vec::new();
        for stage in &self.stages {
            let saved = start.snapshots.get(&stage.id).cloned().map(Arc::new);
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

fn open_source(input: &Input, state: &JobState) -> Result<Box<dyn Source>> {
    let Some(path) = input.path.clone() else {
        return Ok(Box::new(StreamSource::new("standard input", || Ok(std::io::stdin()), &input.options)));
    };
    if !input.is_replayable {
        let mut options = input.options.clone();
        options.format = options.format.or_else(|| weir_connectors::FormatName::of_path(&path));
        return Ok(Box::new(StreamSource::new(&path.display().to_string(), || File::open(path), &options)));
    }
    let positions: Vec<_> = state.inputs[&input.name].splits.iter().map(|split| split.position.clone()).collect();
    Ok(Box::new(FileSource::open(&path, input.options.clone(), &positions)?))
}
