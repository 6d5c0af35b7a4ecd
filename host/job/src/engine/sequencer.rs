//! Puts all that happens to a job in one order, as steps.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use weir_records::Timestamp;

use super::absence::Absence;
use super::provenance::LineFinder;
use super::reader::{DecodedChunk, Event, Feed};
use super::rejects::Rejects;
use super::schedule::Schedule;
use super::step::{Action, SourceRecords, Step};
use super::watermarks::{self, Splits};
use super::{Shared, joined};
use crate::accounts::timed;
use crate::control::Request;
use crate::plan::{Input, Origin};
use crate::recovery::{self, JobState};
use crate::{Error, Job, Notice, Requests, Result, Totals};

/// The wall clock may jump, so it is read at least this often while a task waits for it.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// How long a silent split holds back event time before the user is told.
const PATIENCE: Duration = Duration::from_secs(10);

/// Why there are no more steps.
pub(super) enum Ending {
    /// The input has ended.
    Drained,
    Stopped,
    /// Another job goes on from `state`. The checkpoint that has that state is still being written.
    Replaced {
        job: Arc<Job>,
        state: Box<JobState>,
        reply: oneshot::Sender<()>,
    },
}

pub(super) struct Sequencer {
    shared: Arc<Shared>,
    feeds: Vec<Feed>,
    splits: Vec<Splits>,
    absences: Vec<Absence>,
    /// The broadcast inputs whose first records have not all been read. Until they have, no other input is.
    loading: Vec<usize>,
    /// The inputs in the order in which they were last served.
    turns: Vec<usize>,
    watermarks: Vec<Timestamp>,
    tasks: Vec<mpsc::Sender<Arc<Step>>>,
    rejects: Rejects,
    state: JobState,
    /// The records read since the last barrier.
    records_read: u64,
    has_changed: bool,
    /// For each input, the split that the user was last told of.
    reported_laggards: Vec<Option<Arc<str>>>,
}

impl Sequencer {
    pub fn new(shared: Arc<Shared>, feeds: Vec<Feed>, tasks: Vec<mpsc::Sender<Arc<Step>>>, state: JobState) -> Self {
        let job = &shared.job;
        let splits = job.inputs.iter().map(|input| {
            let is_bounded =
                input.time.as_ref().is_some_and(|time| time.bound.is_some() || input.origin == Origin::Script);
            Splits::new(&state.inputs[&input.name].splits, is_bounded)
        });
        Self {
            splits: splits.collect(),
            absences: vec![Absence::default(); job.inputs.len()],
            loading: (0..job.inputs.len()).filter(|&input| job.inputs[input].is_broadcast).collect(),
            turns: (0..job.inputs.len()).collect(),
            watermarks: vec![Timestamp::MIN; job.stages.len()],
            rejects: Rejects::new(&shared, tasks.len()),
            records_read: 0,
            has_changed: false,
            reported_laggards: vec![None; job.inputs.len()],
            shared,
            feeds,
            tasks,
            state,
        }
    }

    pub async fn run(mut self, checkpoints: &mut Schedule, requests: &mut Requests) -> Result<Ending> {
        self.send(None, Action::Start).await?;
        let shared = Arc::clone(&self.shared);
        let mut was_stopped = false;
        let mut look_at = shared.job.inputs.iter().any(can_be_held_back).then(|| Instant::now() + PATIENCE);
        while !was_stopped && !self.splits.iter().all(Splits::has_ended) {
            let checkpoint_at = checkpoints.next_due(self.has_changed);
            let wake_at = self.wake_at();
            tokio::select! {
                biased;
                () = shared.environment.stop.notified() => was_stopped = true,
                Some(done) = checkpoints.writing.join_next() => checkpoints.idle = Some(joined(done)?),
                () = reach(look_at) => {
                    self.report_silent_splits();
                    look_at = Some(Instant::now() + PATIENCE / 4);
                }
                () = reach(checkpoint_at) => {
                    self.start_checkpoint(checkpoints, false).await?;
                    if let Some((job, reply)) = checkpoints.replacement.take() {
                        return Ok(Ending::Replaced { job, state: Box::new(self.state), reply });
                    }
                }
                Some(request) = requests.0.recv() => self.answer(request, checkpoints).await?,
                (input, event) = next_event(&mut self.feeds, &self.turns, &self.loading, &self.splits, &shared) => {
                    self.handle(input, event?).await?;
                }
                () = shared.alarm.moved.notified() => {}
                () = reach(wake_at) => self.wake_if_due().await?,
            }
        }
        self.absences
            .iter()
            .zip(&shared.job.inputs)
            .for_each(|(absence, input)| absence.report(input, &shared.environment));
        // A job that has drained before and has read nothing since must not finish twice.
        if !was_stopped && !shared.job.flags.no_drain && !self.state.has_drained {
            self.state.has_drained = true;
            self.watermarks.fill(Timestamp::MAX);
            self.send(None, Action::Finish).await?;
        }
        checkpoints.finish().await?;
        self.start_checkpoint(checkpoints, !was_stopped).await?;
        checkpoints.finish().await?;
        // One more shows that the output has been published, so that a savepoint can be made without asking Kafka.
        if checkpoints.idle.as_ref().is_some_and(|checkpointer| checkpointer.has_published) {
            self.start_checkpoint(checkpoints, !was_stopped).await?;
            checkpoints.finish().await?;
        }
        shared.topics.finish().await;
        Ok(if was_stopped { Ending::Stopped } else { Ending::Drained })
    }

    fn wake_at(&self) -> Option<Instant> {
        let alarm = Some(self.shared.alarm.earliest()).filter(|&time| time != Timestamp::MAX)?;
        let millis = alarm.0.saturating_sub((self.shared.environment.clock)().0).max(0);
        Some(Instant::now() + Duration::from_millis(millis as u64).min(LONGEST_SLEEP))
    }

    async fn wake_if_due(&mut self) -> Result<()> {
        let is_due = self.shared.alarm.earliest() <= (self.shared.environment.clock)();
        if is_due { self.send(None, Action::None).await } else { Ok(()) }
    }

    async fn answer(&mut self, request: Request, checkpoints: &mut Schedule) -> Result<()> {
        match request {
            Request::Visit(visitor, reply) => {
                reply.send(self.tasks.len()).ok();
                self.wake_if_due().await?;
                self.broadcast(None, Action::Visit(visitor)).await?;
            }
            Request::Checkpoint(reply) if checkpoints.is_enabled() => checkpoints.askers.push(reply),
            Request::Replace(job, reply) if job.can_replace(&self.shared.job) => {
                checkpoints.replacement = Some((job, reply))
            }
            Request::Checkpoint(_) | Request::Replace(..) => {}
        }
        Ok(())
    }

    async fn handle(&mut self, input: usize, event: Event) -> Result<()> {
        self.turns.retain(|&other| other != input);
        self.turns.push(input);
        if matches!(event, Event::CaughtUp | Event::Ended) {
            self.loading.retain(|&other| other != input);
        }
        // A consumer group gets its offsets from checkpoints, and seems to lag until it has these.
        self.has_changed |=
            matches!(event, Event::Moved(_)) && self.shared.job.inputs[input].origin.reading().is_some();
        match event {
            Event::Records(chunk) => return self.send_records(input, *chunk).await,
            Event::Receipt(receipt) => receipt.send(()).unwrap_or_default(),
            event => self.splits[input].note(event),
        }
        if self.advance_watermarks(input) { self.send(None, Action::None).await } else { Ok(()) }
    }

    async fn send_records(
        &mut self,
        input: usize,
        DecodedChunk { mut source, bad, watermark }: DecodedChunk,
    ) -> Result<()> {
        let rows = source.offsets.len();
        if rows > 0 {
            if self.state.is_sealed {
                return Err(recovery::sealed(&source.chunk.split_name, &self.shared.job));
            }
            self.state.has_drained = false;
        }
        self.shared.environment.progress.read.fetch_add(rows as u64, Relaxed);
        self.shared.meters.inputs[input].1.fetch_add(rows as u64, Relaxed);
        self.records_read += rows as u64;
        self.absences[input].note(&self.shared.job.inputs[input], &source.records.table);
        let before = self.splits[input].read(source.chunk.split, source.chunk.position.take(), watermark);
        source.records.watermarks.iter_mut().for_each(|own| *own = before.max(*own));

        let (mut lines, mut next_row, mut outcome) = (LineFinder::default(), 0, Ok(()));
        for record in bad {
            self.rejects.pass((record.row - next_row) as usize);
            next_row = record.row + 1;
            outcome = self.rejects.reject(lines.explain(&source, record)).await;
            if outcome.is_err() {
                break;
            }
        }
        self.rejects.pass(rows - next_row as usize);
        self.advance_watermarks(input);
        // The records before a bad one are still handled, so that what a stream shows is all that came before it.
        self.send(Some(source), Action::None).await.and(outcome)
    }

    /// Works out each stage's watermark after an event of `input`, and says whether any has moved.
    fn advance_watermarks(&mut self, input: usize) -> bool {
        let (job, environment) = (&self.shared.job, &self.shared.environment);
        self.feeds[input].set_laggard(self.splits[input].laggard().map(|laggard| laggard.1));
        let mut has_moved = false;
        for ((stage, watermark), meter) in job.stages.iter().zip(&mut self.watermarks).zip(&self.shared.meters.stages) {
            let now = watermarks::of_stage(stage, &self.splits);
            has_moved |= now > *watermark;
            *watermark = now.max(*watermark);
            meter.watermark.store(watermark.0, Relaxed);
        }
        let timed = job.stages.iter().zip(&self.watermarks).filter(|(stage, _)| !stage.timed_inputs.is_empty());
        environment
            .progress
            .watermark
            .store(timed.map(|(_, watermark)| watermark.0).min().unwrap_or(i64::MIN), Relaxed);
        has_moved
    }

    fn report_silent_splits(&mut self) {
        let since = Instant::now() - PATIENCE;
        for ((plan, splits), reported) in
            self.shared.job.inputs.iter().zip(&self.splits).zip(&mut self.reported_laggards)
        {
            if let Some(split) = splits.silent_laggard(since).filter(|_| can_be_held_back(plan))
                && reported.replace(Arc::clone(&split)).as_ref() != Some(&split)
            {
                (self.shared.environment.on_notice)(Notice::HeldBack { split: &split, input: &plan.name });
            }
        }
    }

    async fn send(&mut self, records: Option<SourceRecords>, action: Action) -> Result<()> {
        self.has_changed = !matches!(action, Action::Checkpoint(_));
        self.shared.alarm.reset();
        self.broadcast(records, action).await
    }

    async fn broadcast(&mut self, records: Option<SourceRecords>, action: Action) -> Result<()> {
        let step = Arc::new(Step { records, watermarks: self.watermarks.clone(), action });
        for task in &self.tasks {
            let sending = task.send(Arc::clone(&step));
            timed(&self.shared.meters.inputs_blocked_nanos, sending).await.map_err(|_| Error::Interrupted)?;
        }
        Ok(())
    }

    async fn start_checkpoint(&mut self, checkpoints: &mut Schedule, is_at_end: bool) -> Result<()> {
        let Some(mut checkpointer) = checkpoints.idle.take() else { return Ok(()) };
        for (input, splits) in self.shared.job.inputs.iter().zip(&self.splits) {
            self.state.inputs.get_mut(&input.name).expect("the state has every input").splits = splits.to_saved();
        }
        checkpointer.ledger.splits = watermarks::accounts(&self.shared.job.inputs, &self.splits);
        let (barrier, reports) = checkpointer.barrier(self.tasks.len(), is_at_end);
        let dead_letters = self.rejects.seal(barrier.id);
        let records_read = std::mem::take(&mut self.records_read);
        checkpointer.totals += Totals { records_read, rows_written: 0, dead_letters: self.rejects.take_count() };
        self.send(None, Action::Checkpoint(barrier)).await?;
        let (shared, askers) = (Arc::clone(&self.shared), std::mem::take(&mut checkpoints.askers));
        checkpoints.writing.spawn(checkpointer.write(shared, reports, dead_letters, self.state.clone(), askers));
        Ok(())
    }
}

fn can_be_held_back(input: &Input) -> bool {
    input.options.follow && input.options.idle_timeout.is_none() && input.time.is_some()
}

async fn reach(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
        Some(_) => {}
        None => pending().await,
    }
}

/// The next event of any input, from the one that is furthest behind in event time where there is a choice.
async fn next_event(
    feeds: &mut [Feed],
    turns: &[usize],
    loading: &[usize],
    splits: &[Splits],
    shared: &Shared,
) -> (usize, Result<Event>) {
    let mut inputs: Vec<_> = turns
        .iter()
        .copied()
        .filter(|input| !splits[*input].has_ended() && (loading.is_empty() || loading.contains(input)))
        .collect();
    inputs.sort_by_key(|&input| splits[input].laggard().map(|laggard| laggard.0));
    // A file that ends is worth waiting for: it keeps the inputs together, and so the state small.
    let first = &shared.job.inputs[inputs[0]];
    if !first.options.follow && first.origin.is_replayable() {
        inputs.truncate(1);
    }
    poll_fn(|context| {
        let mut poll = |&input: &usize| match feeds[input].events.poll_next_unpin(context) {
            Poll::Ready(event) => Some((input, event.unwrap_or(Err(Error::Interrupted)))),
            Poll::Pending => None,
        };
        inputs.iter().find_map(&mut poll).map_or(Poll::Pending, Poll::Ready)
    })
    .await
}
