//! The running job.
//!
//! Readers cut each input into chunks, which are decoded and routed in parallel. One sequencer puts them in order and
//! turns each into a *step*, which also carries every stage's watermark. Ticks of the clock, checkpoints and the end
//! of input are steps too. Every task gets every step, handles its share, and tells the tasks downstream when it is
//! done with it.
//!
//! So a checkpoint needs no alignment, a watermark needs no merging, and a task can put the records that reach it
//! from several others back in the order of the input. The result does not depend on the parallelism.

mod checkpointer;
mod exchange;
mod merge;
mod outlets;
mod provenance;
mod reader;
mod rejects;
mod sequencer;
mod step;
mod task;
mod watermarks;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use weir_connectors::Source;
use weir_operator::Operator;

pub(crate) use self::checkpointer::Checkpointer;
use self::merge::Merge;
use self::outlets::Downstream;
use self::rejects::Rejects;
use self::sequencer::Sequencer;
use self::step::{Alarm, Step};
use self::task::Task;
use crate::recovery::{Folders, JobState};
use crate::{Environment, Error, Job, Requests, Result, Summary};

/// How many steps the sequencer may be ahead of a first stage, and a task ahead of the next.
const QUEUE_STEPS: usize = 4;

/// What every part of a running job sees.
pub(crate) struct Shared {
    pub job: Job,
    pub environment: Environment,
    pub folders: Folders,
    alarm: Alarm,
    /// Dropped last, which tells that the folders are free.
    _in_use: oneshot::Sender<()>,
}

/// A job that has been restored, or is new.
pub(crate) struct Prepared {
    /// One for each input.
    pub sources: Vec<Box<dyn Source>>,
    /// For each stage, its tasks, and whether their state was restored.
    pub operators: Vec<(Vec<Operator>, bool)>,
    pub state: JobState,
    pub checkpointer: Option<Checkpointer>,
    pub requests: Requests,
}

/// Runs a job, and returns once no part of it is left.
pub(crate) async fn run(job: Job, environment: Environment, folders: Folders, prepared: Prepared) -> Result<Summary> {
    let (_in_use, released) = oneshot::channel();
    let shared = Shared { job, environment, folders, alarm: Alarm::default(), _in_use };
    let outcome = run_parts(Arc::new(shared), prepared).await;
    // A task that has been told to stop still holds the folders until the pool gets to it.
    released.await.ok();
    outcome
}

async fn run_parts(shared: Arc<Shared>, prepared: Prepared) -> Result<Summary> {
    let job = &shared.job;
    // Dropping a set stops its tasks.
    let mut readers = JoinSet::new();
    let start_reader = |(input, source)| reader::start(&shared, input, source, &mut readers);
    let feeds = prepared.sources.into_iter().enumerate().map(start_reader).collect();
    let mut tasks = JoinSet::new();
    let step_senders = start_tasks(&shared, prepared.operators, &mut tasks);

    let rejects = Rejects::new(&shared, job.stages.len() * job.parallelism);
    let sequencer =
        Sequencer::new(Arc::clone(&shared), feeds, step_senders, rejects, prepared.state, prepared.checkpointer);
    let mut requests = prepared.requests;
    let all_tasks = async {
        let (mut has_open_timers, mut interruption) = (false, Ok(()));
        while let Some(ended) = tasks.join_next().await {
            match joined(ended) {
                Ok(has_own) => has_open_timers |= has_own,
                Err(Error::Interrupted) => interruption = Err(Error::Interrupted),
                Err(error) => return Err(error),
            }
        }
        interruption.map(|()| has_open_timers)
    };
    // When the sequencer fails, the tasks still finish their steps: an error of theirs is about an earlier record.
    let (was_stopped, has_open_processing_timers) =
        tokio::try_join!(async { Ok(sequencer.run(&mut requests).await) }, all_tasks)?;
    Ok(Summary { was_stopped: was_stopped?, has_open_processing_timers, ..shared.environment.progress.summary() })
}

/// Connects and starts every stage's tasks, and gives the channels for their steps.
fn start_tasks(
    shared: &Arc<Shared>,
    stages: Vec<(Vec<Operator>, bool)>,
    tasks: &mut JoinSet<Result<bool>>,
) -> Vec<mpsc::Sender<Arc<Step>>> {
    let job = &shared.job;
    let mut downstream: HashMap<(usize, usize), Vec<Downstream>> = HashMap::new();
    let mut step_senders = Vec::new();
    // From the last stage back, so that each task's downstream channels exist when it is made.
    for (stage, (operators, is_restored)) in stages.into_iter().enumerate().rev() {
        let mut merges: Vec<_> = (0..job.parallelism).map(|task| Merge::new(task, job.batch_rows)).collect();
        for upstream in job.stages[stage].upstream() {
            for sender in 0..job.parallelism {
                let channels = merges.iter_mut().map(|merge| merge.add_channel(2 * QUEUE_STEPS)).collect();
                downstream.entry((upstream, sender)).or_default().push(Downstream { stage, channels });
            }
        }
        for (index, (operator, merge)) in operators.into_iter().zip(merges).enumerate() {
            let (sender, steps) = mpsc::channel(QUEUE_STEPS * (stage + 1));
            step_senders.push(sender);
            let next = downstream.remove(&(stage, index)).unwrap_or_default();
            tasks.spawn(Task::new(shared, stage, index, operator, next).run(steps, merge, is_restored));
        }
    }
    step_senders
}

/// The result of a task. A panic is a bug, and goes on as one.
pub(crate) fn joined<T>(ended: std::result::Result<Result<T>, tokio::task::JoinError>) -> Result<T> {
    ended.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::Interrupted),
    })
}

/// Runs blocking work off the tasks' threads.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    joined(tokio::task::spawn_blocking(work).await)
}
