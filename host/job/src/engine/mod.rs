//! The running job.
//!
//! Readers cut each input into chunks, which are decoded and routed in parallel. One sequencer puts them in order and
//! turns each into a *step*, which also carries every stage's watermark. Ticks of the clock, checkpoints and the end
//! of input are steps too. Every task gets every step, handles its share, and tells the tasks downstream when it is
//! done with it.
//!
//! So a checkpoint needs no alignment, a watermark needs no merging, and a task can put the records that reach it
//! from several others back in the order of the input. The result does not depend on the parallelism.
//!
//! An upgrade ends the steps at a checkpoint's barrier, and starts new readers and tasks over the same stores while
//! that checkpoint is being written.

mod absence;
mod bookkeeping;
mod checkpointer;
pub(crate) mod exchange;
mod merge;
mod outlets;
pub(crate) mod provenance;
pub(crate) mod reader;
pub(crate) mod rejects;
mod schedule;
mod sequencer;
mod sink;
pub(crate) mod step;
mod task;
pub(crate) mod watermarks;

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use weir_connectors::Source;
use weir_operator::Operator;
use weir_state::TimeDomain;

pub(crate) use self::checkpointer::Checkpointer;
use self::merge::Merge;
use self::outlets::Downstream;
use self::schedule::Schedule;
use self::sequencer::{Ending, Sequencer};
use self::step::{Alarm, Step};
use self::task::Task;
use crate::accounts::Meters;
use crate::plan::Stage;
use crate::recovery::{self, Folders, JobState, Topics};
use crate::{Environment, Error, Job, Requests, Result, Summary};

/// How many steps the sequencer may be ahead of a first stage, and a task ahead of the next.
const QUEUE_STEPS: usize = 4;

/// What every part of a running job sees.
pub(crate) struct Shared {
    pub job: Arc<Job>,
    pub environment: Environment,
    pub folders: Arc<Folders>,
    pub topics: Arc<Topics>,
    alarm: Alarm,
    meters: Arc<Meters>,
    /// Dropped last, which tells that the folders are free.
    _in_use: Arc<oneshot::Sender<()>>,
}

impl Shared {
    fn new(
        job: Arc<Job>,
        environment: Environment,
        folders: Arc<Folders>,
        topics: Arc<Topics>,
        _in_use: Arc<oneshot::Sender<()>>,
    ) -> Self {
        let meters = Arc::new(Meters::of(&job));
        environment.progress.show_meters(Arc::clone(&meters));
        Self { job, environment, folders, topics, alarm: Alarm::default(), meters, _in_use }
    }

    /// Counts output against a server's quota, before it is written.
    fn spend_disk(&self, bytes: usize) -> Result<()> {
        Ok(self.job.flags.hosting.iter().try_for_each(|hosting| hosting.disk.spend(bytes as u64))?)
    }
}

/// A job that has been restored, or is new.
pub(crate) struct Prepared {
    /// One for each input.
    pub sources: Vec<Box<dyn Source>>,
    /// For each stage, its tasks, and whether their state was restored.
    pub operators: Vec<(Vec<Operator>, bool)>,
    pub state: JobState,
    pub checkpointer: Option<Checkpointer>,
    pub topics: Arc<Topics>,
}

/// Runs a job and those that replace it, and returns once no part of them is left.
pub(crate) async fn run(
    job: Arc<Job>,
    environment: Environment,
    folders: Folders,
    prepared: Prepared,
    requests: Requests,
) -> Result<Summary> {
    let (in_use, released) = oneshot::channel();
    let abort = Arc::clone(&environment.abort);
    let shared = Shared::new(job, environment, folders.into(), Arc::clone(&prepared.topics), in_use.into());
    let outcome = tokio::select! {
        outcome = run_versions(Arc::new(shared), prepared, requests) => outcome,
        () = abort.notified() => Err(Error::Interrupted),
    };
    // A task that has been told to stop still holds the folders until the pool gets to it.
    released.await.ok();
    outcome
}

async fn run_versions(mut shared: Arc<Shared>, prepared: Prepared, mut requests: Requests) -> Result<Summary> {
    let Prepared { mut sources, mut operators, mut state, checkpointer, topics } = prepared;
    let (mut checkpoints, mut has_started) = (Schedule::new(checkpointer), None);
    loop {
        let parts = Parts::start(&shared, sources, operators, state);
        has_started.take().map(|reply: oneshot::Sender<()>| reply.send(()));
        let (ending, stages) = parts.run(&mut checkpoints, &mut requests).await?;
        let (job, reached, reply) = match ending {
            Ending::Replaced { job, state, reply } => (job, state, reply),
            Ending::Drained | Ending::Stopped => {
                let has_timers = |operator: &Operator| operator.store().has_timers(TimeDomain::Processing);
                return Ok(Summary {
                    was_stopped: matches!(ending, Ending::Stopped),
                    has_open_processing_timers: stages.iter().flatten().any(has_timers),
                    ..shared.environment.progress.summary()
                });
            }
        };
        let replace = |(tasks, stage): (Vec<Operator>, &Stage)| {
            (tasks.into_iter().map(|operator| operator.replaced(&stage.blueprint)).collect(), false)
        };
        operators = stages.into_iter().zip(&job.stages).map(replace).collect();
        state = JobState { operators: JobState::of(&job).operators, ..*reached };
        sources = recovery::open_sources(&job, &shared.environment, &state)?;
        let (environment, folders) = (shared.environment.clone(), Arc::clone(&shared.folders));
        shared = Arc::new(Shared::new(job, environment, folders, Arc::clone(&topics), Arc::clone(&shared._in_use)));
        has_started = Some(reply);
    }
}

/// One version of a job at work. Dropping it stops its readers and tasks.
struct Parts {
    sequencer: Sequencer,
    tasks: JoinSet<Result<(usize, Operator)>>,
    _readers: JoinSet<()>,
}

impl Parts {
    fn start(
        shared: &Arc<Shared>,
        sources: Vec<Box<dyn Source>>,
        operators: Vec<(Vec<Operator>, bool)>,
        state: JobState,
    ) -> Self {
        let (mut readers, mut tasks) = (JoinSet::new(), JoinSet::new());
        let start_reader = |(input, source)| reader::start(shared, input, source, &mut readers);
        let feeds = sources.into_iter().enumerate().map(start_reader).collect();
        let step_senders = start_tasks(shared, operators, &mut tasks);
        Self { sequencer: Sequencer::new(Arc::clone(shared), feeds, step_senders, state), tasks, _readers: readers }
    }

    /// Runs until the sequencer ends, and gives back each stage's tasks.
    async fn run(
        mut self,
        checkpoints: &mut Schedule,
        requests: &mut Requests,
    ) -> Result<(Ending, Vec<Vec<Operator>>)> {
        let all_tasks = async {
            let (mut ended, mut interruption) = (Vec::new(), Ok(()));
            while let Some(outcome) = self.tasks.join_next().await {
                match joined(outcome) {
                    Ok(task) => ended.push(task),
                    Err(Error::Interrupted) => interruption = Err(Error::Interrupted),
                    Err(error) => return Err(error),
                }
            }
            interruption.map(|()| ended)
        };
        // When the sequencer fails, the tasks still finish their steps: an error of theirs is about an earlier record.
        let sequencing = async { Ok(self.sequencer.run(checkpoints, requests).await) };
        let (ending, mut ended) = tokio::try_join!(sequencing, all_tasks)?;
        ended.sort_by_key(|(stage, operator)| (*stage, operator.store().task().index));
        let mut stages: Vec<Vec<Operator>> = Vec::new();
        for (stage, operator) in ended {
            stages.resize_with(stage + 1, Vec::new);
            stages[stage].push(operator);
        }
        Ok((ending?, stages))
    }
}

/// Connects and starts every stage's tasks, and gives the channels for their steps.
fn start_tasks(
    shared: &Arc<Shared>,
    stages: Vec<(Vec<Operator>, bool)>,
    tasks: &mut JoinSet<Result<(usize, Operator)>>,
) -> Vec<mpsc::Sender<Arc<Step>>> {
    let job = &shared.job;
    let mut downstream: HashMap<(usize, usize), Vec<Downstream>> = HashMap::new();
    let mut step_senders = Vec::new();
    // From the last stage back, so that each task's downstream channels exist when it is made.
    for (stage, (operators, is_restored)) in stages.into_iter().enumerate().rev() {
        let may_regroup = job.keeps_keys_apart(stage);
        let mut merges: Vec<_> =
            (0..job.parallelism).map(|task| Merge::new(task, job.batch_rows, may_regroup)).collect();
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
