//! Plans a job from its file and the command line, one part after another.

use std::num::NonZero;

use weir_state::KeyGroup;

use super::{Components, Job, checkpoints, inputs, operators, outputs, wiring};
use crate::{DEAD_LETTERS, Error, Hosting, JobFile, Overrides, Result};

impl Job {
    /// Loads the components, and checks that everything fits before any record is read.
    pub async fn load(file: &JobFile, flags: Overrides, components: &dyn Components) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get).min(KeyGroup::COUNT.into());
        // On a server, other jobs keep the cores busy.
        let usual = if flags.hosting.is_some() { 1 } else { cores() };
        let parallelism = flags.parallelism.or(file.job.parallelism).map_or(usual, NonZero::get);
        if parallelism > KeyGroup::COUNT.into() {
            return Err(Error::Invalid(format!("the parallelism may be at most {}", KeyGroup::COUNT)));
        }
        let batch_rows = flags.batch_size.or(file.job.batch_size).map_or(4096, NonZero::get);
        let tasks = parallelism * file.job.operators.len();
        if let Some(quota) = flags.hosting.as_ref().map(|hosting| hosting.tasks).filter(|&quota| tasks > quota) {
            return Err(Error::Invalid(format!("the job has {tasks} tasks in all, but the `tasks` quota is {quota}")));
        }

        let wiring = wiring::connect(file, operators::load(file, &flags, components).await?)?;
        let mut inputs = inputs::Planner::new(file, &flags, &wiring, parallelism, batch_rows)?;
        let mut stages = Vec::new();
        for operator in &wiring.operators {
            stages.push(operators::plan(file, &flags, operator, &mut inputs, &stages, batch_rows)?);
        }
        let inputs = inputs.finish();
        let outputs = outputs::plan(file, &flags, &stages)?;
        let dead_letters = match &flags.hosting {
            _ if flags.is_rehearsal => None,
            Some(hosting) => Some(Hosting::output_folder(&hosting.folder, DEAD_LETTERS)),
            None => flags.dead_letter.clone().or_else(|| Some(file.resolve(file.job.dead_letter.as_ref()?))),
        };

        let first_folder = outputs.iter().find_map(|output| output.folder.as_deref()).or(dead_letters.as_deref());
        let writes_to_kafka = outputs.iter().any(|output| output.topic.is_some());
        let checkpoints = checkpoints::plan(file, &flags, first_folder, writes_to_kafka)?;
        let unused_checkpoints = Some(file.resolve(".weir".as_ref()))
            .filter(|folder| checkpoints.is_none() && !flags.is_rehearsal && folder.exists());
        let (backend, state_memory) = (
            flags.backend.unwrap_or(file.job.backend),
            flags.state_memory.or(file.job.state_memory.map(|size| size.0.0)),
        );
        let job = Self {
            inputs,
            stages,
            outputs,
            dead_letters,
            checkpoints,
            unused_checkpoints,
            parallelism,
            batch_rows,
            backend,
            state_memory,
            flags,
        };
        outputs::check_topics(&job)?;
        if job.flags.hosting.is_none() {
            outputs::check_folders(&job)?;
        }
        Ok(job)
    }
}
