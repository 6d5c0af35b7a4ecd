//! Whether a new version of a job can take over from the old one.

use std::collections::BTreeMap;
use std::path::Path;

use weir_checkpoint::{Manifest, Storage};
use weir_state::{StateId, Store, Task};

use crate::engine::blocking;
use crate::recovery::Workspace;
use crate::{Control, Error, Job, JobState, Part, Result};

/// How many values of each state, in each task, the new code must be able to decode.
const SAMPLED_VALUES: usize = 1000;

/// Some of a job's stored values, by operator and state.
#[derive(Default)]
pub struct StateSample(BTreeMap<(String, String), Vec<Vec<u8>>>);

impl StateSample {
    /// A sample of a running job's state.
    pub async fn of_running(control: &Control) -> Result<Self> {
        let tasks = control.visit(|id, operator| Some(Self::of_store(id, operator.store_mut()))).await?;
        tasks.into_iter().try_fold(Self::default(), |all, task| Ok(all.with(task?)))
    }

    /// A sample of a checkpoint of `job`. It restores one task at a time.
    pub async fn of_checkpoint(job: &Job, storage: &Storage, checkpoint: &Manifest<JobState>) -> Result<Self> {
        let workspace = Workspace::create(job.work_folder(), Some(storage))?;
        let mut sample = Self::default();
        for (id, tasks) in &checkpoint.operators {
            let saved = storage.fetch(tasks, &workspace.path().join(id), true).await?;
            let (id, backend) = (id.clone(), job.open_backend(&workspace.path()).without_quotas());
            let tasks = blocking(move || {
                (0..saved.len()).try_fold(Self::default(), |all, index| {
                    let (task, own) = (Task { index, parallelism: saved.len() }, &saved[index].saved);
                    let store = Store::restore(own.states.clone(), &backend, task, &saved, own.clocks.now);
                    Ok(all.with(Self::of_store(&id, &mut store.map_err(Error::in_operator(&id))?)?))
                })
            });
            sample = sample.with(tasks.await?);
        }
        Ok(sample)
    }

    fn of_store(id: &str, store: &mut Store) -> Result<Self> {
        let names: Vec<_> = store.specs().iter().map(|spec| spec.name.clone()).collect();
        let sample = |(state, name)| Ok(((id.to_owned(), name), store.sample(StateId(state), SAMPLED_VALUES)?));
        (0..).zip(names).map(sample).collect::<weir_state::Result<_>>().map(Self).map_err(Error::in_operator(id))
    }

    fn with(mut self, other: Self) -> Self {
        other.0.into_iter().for_each(|(state, values)| self.0.entry(state).or_default().extend(values));
        self
    }
}

impl Job {
    /// Checks that the job would resume from a checkpoint, and gives the parts that it would discard.
    pub fn check_checkpoint(&self, checkpoint: &Manifest<JobState>) -> Result<Vec<Part>> {
        Ok(JobState::resuming(self, checkpoint)?.1)
    }

    /// Has the job's operators decode stored values, but for the `dropped` parts. It gives how many they did.
    pub async fn check_values(&self, sample: StateSample, dropped: &[Part]) -> Result<usize> {
        let mut checked = 0;
        for ((id, state), values) in sample.0 {
            let name = format!("{id}.{state}");
            let stage =
                self.stages.iter().find(|stage| stage.id == id && !dropped.contains(&Part::Operator(id.clone())));
            let Some(stage) = stage.filter(|_| !dropped.contains(&Part::State(name.clone()))) else { continue };
            checked += stage.blueprint.check_values(&state, &values).await.map_err(|cause| {
                Error::Refused(format!(
                    "the new version cannot read what state `{name}` holds: {cause}\n  help: have it read the old \
                     form too, or give the state a new name and discard the old with --drop-state {name}"
                ))
            })?;
        }
        Ok(checked)
    }

    /// Whether the job can go on with the very stores, folders and positions of `old`, which needs no restore.
    pub fn can_replace(&self, old: &Self) -> bool {
        fn shape(job: &Job) -> impl PartialEq {
            let stages: Vec<_> = job.stages.iter().map(|stage| (&stage.id, stage.blueprint.states())).collect();
            let origins: Vec<_> = job.inputs.iter().map(|input| (&input.name, &input.origin)).collect();
            let checkpoints = job.checkpoints.as_ref().map(|settings| (&settings.location, settings.keep));
            let topics: Vec<_> = job.outputs.iter().filter_map(|output| output.topic.as_ref()).collect();
            (stages, origins, topics, checkpoints, job.parallelism, job.backend, JobState::of(job).without_code())
        }
        let can_reopen = self.checkpoints.is_some() && self.inputs.iter().all(|input| input.origin.is_replayable());
        can_reopen && shape(self) == shape(old)
    }

    pub(crate) fn work_folder(&self) -> Option<&Path> {
        self.flags.hosting.as_ref().map(|hosting| hosting.folder.as_path()).or(self.flags.work_dir.as_deref())
    }
}
