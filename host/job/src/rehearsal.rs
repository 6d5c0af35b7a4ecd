//! A job with all its ends in memory, taken through a script one action at a time.
//!
//! It is the same engine as in any other run. Only the clock, the watermarks and the storage are in the caller's hands.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use weir_checkpoint::Storage;
use weir_checkpoint::object_store::memory::InMemory;
use weir_connectors::{Chunk, NewSplit, ReadOptions, Source, SourceEvent, SplitId};
use weir_operator::LogLine;
use weir_records::Timestamp;

use crate::engine::joined;
use crate::{BadRecord, Control, Environment, Error, Job, Notice, Result, Summary, lock};

const ONLY_SPLIT: SplitId = SplitId(0);

/// What a job has given out.
#[derive(Debug, Default)]
pub struct Effects {
    /// The lines of each output that has any.
    pub outputs: BTreeMap<String, Vec<u8>>,
    /// The records that it has set aside.
    pub bad_records: Vec<BadRecord>,
    /// What its guests have logged.
    pub log: Vec<LogLine>,
    /// How much all that takes.
    bytes: usize,
}

impl Effects {
    /// The most that is kept between two calls of [`Rehearsal::take_effects`].
    pub const MOST_BYTES: usize = 64 << 20;

    /// Whether the job has given out more than was kept.
    pub fn is_cut(&self) -> bool {
        self.bytes > Self::MOST_BYTES
    }

    fn keep(&mut self, bytes: usize, add: impl FnOnce(&mut Self)) {
        self.bytes += bytes;
        if !self.is_cut() {
            add(self);
        }
    }
}

/// A job with all its ends in memory. It outlasts the job's restarts.
pub struct Rehearsal {
    now: Arc<AtomicI64>,
    effects: Arc<Mutex<Effects>>,
    storage: Storage,
    running: Option<Running>,
}

struct Running {
    inputs: BTreeMap<String, Inlet>,
    control: Control,
    environment: Environment,
    task: AbortOnDropHandle<Result<Summary>>,
}

/// The way into an input.
struct Inlet {
    sender: mpsc::Sender<SourceEvent>,
    options: ReadOptions,
    has_event_time: bool,
}

struct Script(mpsc::Receiver<SourceEvent>);

#[async_trait::async_trait]
impl Source for Script {
    async fn next(&mut self, _laggard: Option<SplitId>) -> weir_connectors::Result<Option<SourceEvent>> {
        Ok(self.0.recv().await)
    }
}

impl Rehearsal {
    /// A rehearsal that has no state yet, and whose clock stands at `now`.
    pub fn new(now: Timestamp) -> Self {
        let storage = Storage::new(Arc::new(InMemory::new()), "memory");
        Self { now: Arc::new(now.0.into()), effects: Arc::default(), storage, running: None }
    }

    /// Starts a job that was loaded for a rehearsal. One that is running is stopped
    /// with a checkpoint first, which this one resumes from.
    pub async fn start(&mut self, job: Job) -> Result<()> {
        if let Some(running) = self.running.take() {
            running.environment.stop.notify_one();
            joined(running.task.await)?;
        }
        let (mut inputs, mut scripts) = (BTreeMap::new(), BTreeMap::new());
        for input in &job.inputs {
            let (sender, events) = mpsc::channel(2);
            let split = NewSplit { id: ONLY_SPLIT, name: input.name.as_str().into(), preview: None };
            for event in [SourceEvent::Found(vec![split]), SourceEvent::CaughtUp] {
                sender.try_send(event).expect("the channel has room for both");
            }
            inputs.insert(
                input.name.clone(),
                Inlet { sender, options: input.options.clone(), has_event_time: input.time.is_some() },
            );
            scripts.insert(input.name.clone(), Script(events));
        }
        let (environment, (control, requests)) = (self.environment(scripts), Control::new());
        let task = AbortOnDropHandle::new(tokio::spawn(Arc::new(job).run_controlled(environment.clone(), requests)));
        self.running = Some(Running { inputs, control, environment, task });
        self.settle().await
    }

    /// Has an input handle these records. Messages call them `name`, whose extension may tell their format.
    pub async fn send(&mut self, input: &str, name: &str, records: Vec<u8>) -> Result<()> {
        let options = &self.running()?.inputs[input].options;
        let Some(chunk) = Chunk::whole_file(ONLY_SPLIT, name.into(), options, records) else { return Ok(()) };
        self.deliver(input, SourceEvent::Records(chunk)).await
    }

    /// Moves on the watermark of every input that has event time.
    pub async fn advance_watermark(&mut self, watermark: Timestamp) -> Result<()> {
        let timed = self.running()?.inputs.iter().filter(|(_, inlet)| inlet.has_event_time);
        for input in timed.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.deliver(&input, SourceEvent::Watermark(ONLY_SPLIT, watermark)).await?;
        }
        Ok(())
    }

    /// Moves the clock on.
    pub async fn advance_clock(&mut self, millis: i64) -> Result<()> {
        self.now.store(self.now.load(Relaxed).saturating_add(millis), Relaxed);
        self.settle().await
    }

    /// Ends every input, which fires all the timers on event time.
    pub async fn finish(&mut self) -> Result<()> {
        let Running { inputs, task, .. } = self.running.take().ok_or(Error::NotRunning)?;
        drop(inputs);
        joined(task.await).map(drop)
    }

    /// The handle to the running job.
    pub fn control(&self) -> Result<&Control> {
        Ok(&self.running()?.control)
    }

    /// What the job has given out since this was last called.
    pub fn take_effects(&self) -> Effects {
        std::mem::take(&mut lock(&self.effects))
    }

    fn running(&self) -> Result<&Running> {
        self.running.as_ref().ok_or(Error::NotRunning)
    }

    async fn deliver(&mut self, input: &str, event: SourceEvent) -> Result<()> {
        let sender = &self.running()?.inputs[input].sender;
        let (receipt, handled) = oneshot::channel();
        // If the job has failed, settling says why.
        if sender.send(event).await.is_ok() && sender.send(SourceEvent::Receipt(receipt)).await.is_ok() {
            handled.await.ok();
        }
        self.settle().await
    }

    /// Waits until every task has nothing left to do.
    async fn settle(&mut self) -> Result<()> {
        if self.control()?.visit(|_, _| Some(())).await.is_ok() {
            return Ok(());
        }
        let failed = self.running.take().ok_or(Error::NotRunning)?;
        joined(failed.task.await).and(Err(Error::NotRunning))
    }

    fn environment(&self, scripts: BTreeMap<String, Script>) -> Environment {
        let (now, scripts) = (Arc::clone(&self.now), Mutex::new(scripts));
        let (written, noticed) = (Arc::clone(&self.effects), Arc::clone(&self.effects));
        Environment {
            clock: Arc::new(move || Timestamp(now.load(Relaxed))),
            storage: Some(self.storage.clone()),
            supply: Some(Arc::new(move |input, _, _| {
                Ok(Box::new(lock(&scripts).remove(input).expect("it opens once")))
            })),
            capture: Some(Arc::new(move |output, lines| {
                lock(&written).keep(lines.len(), |effects| {
                    effects.outputs.entry(output.to_owned()).or_default().extend_from_slice(lines)
                });
            })),
            on_notice: Arc::new(move |notice| match notice {
                Notice::Log { line, .. } => lock(&noticed).keep(line.message.len(), |effects| effects.log.push(line)),
                Notice::SetAside(bad) => lock(&noticed)
                    .keep(bad.record.len() + bad.cause.len(), |effects| effects.bad_records.push(bad.clone())),
                _ => {}
            }),
            ..Environment::default()
        }
    }
}

/// The rows that only `old` has, each after `- `, and then those that only `new` has, after `+ `. Their order does
/// not count. Long lists are cut, and say so.
pub fn differences(old: &[String], new: &[String]) -> Vec<String> {
    const MOST_SHOWN: usize = 10;
    let only = |mark: char, own: &[String], other: &[String]| {
        let mut unmatched = HashMap::<&str, usize>::new();
        other.iter().for_each(|row| *unmatched.entry(row).or_default() += 1);
        let mut is_matched =
            |row: &str| unmatched.get_mut(row).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        let rows: Vec<_> = own.iter().filter(|row| !is_matched(row)).collect();
        let rest = (rows.len() > MOST_SHOWN).then(|| format!("{mark} and {} more", rows.len() - MOST_SHOWN));
        rows.iter().take(MOST_SHOWN).map(|row| format!("{mark} {row}")).chain(rest).collect::<Vec<_>>()
    };
    [only('-', old, new), only('+', new, old)].concat()
}
