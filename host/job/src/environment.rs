//! What a job is given by the program that runs it, and what it tells that program.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use weir_checkpoint::{Manifest, Storage};
use weir_connectors::kafka::Alert;
use weir_connectors::{Position, ReadOptions, SharedStream, Source};
use weir_operator::{Clock, LogLine};
use weir_records::Timestamp;

use crate::accounts::{Meters, known};
use crate::{BadRecord, JobState, Readings, Result, lock};

type Capture = Arc<dyn Fn(&str, &[u8]) + Send + Sync>;
type Supply = Arc<dyn Fn(&str, &ReadOptions, &[Position]) -> Result<Box<dyn Source>> + Send + Sync>;

/// What a job is given by the program that runs it.
#[derive(Clone)]
pub struct Environment {
    /// The processing time. It must keep pace with Tokio's clock.
    pub clock: Clock,
    /// Where outputs with no folder go.
    pub stdout: SharedStream,
    /// Takes the lines of those outputs instead, each with its output's name.
    pub capture: Option<Capture>,
    /// Opens the inputs that are not the job's to find, by name and at their saved positions.
    pub supply: Option<Supply>,
    /// Storage to use in place of what the job's checkpoint location names.
    pub storage: Option<Storage>,
    /// Called from any task with what the user may want to know.
    pub on_notice: Arc<dyn Fn(Notice<'_>) + Send + Sync>,
    /// What the job has done so far.
    pub progress: Arc<Progress>,
    /// `notify_one` stops the job with a checkpoint, leaving timers and windows open.
    pub stop: Arc<Notify>,
    /// `notify_one` ends the job at once, as a crash would, with [`Error::Interrupted`](crate::Error::Interrupted).
    pub abort: Arc<Notify>,
}

impl Default for Environment {
    fn default() -> Self {
        Self {
            clock: weir_operator::system_clock(),
            stdout: SharedStream::standard_output(),
            capture: None,
            supply: None,
            storage: None,
            on_notice: Arc::new(|_| {}),
            progress: Arc::default(),
            stop: Arc::default(),
            abort: Arc::default(),
        }
    }
}

impl Environment {
    /// Where one Kafka client says what keeps it from working. That shows in the job's progress while it lasts.
    pub(crate) fn alert(&self) -> Alert {
        let (own, tell) = (Arc::new(Trouble::default()), Arc::clone(&self.on_notice));
        let mut all = lock(&self.progress.troubles);
        all.retain(|trouble| trouble.strong_count() > 0);
        all.push(Arc::downgrade(&own));
        Arc::new(move |problem| {
            let earlier = std::mem::replace(&mut *lock(&own), problem.map(str::to_owned));
            match (earlier, problem) {
                (None, Some(problem)) => tell(Notice::Trouble(problem)),
                (Some(problem), None) => tell(Notice::TroubleOver(&problem)),
                _ => {}
            }
        })
    }
}

type Trouble = Mutex<Option<String>>;

/// Something that the user may want to know.
#[derive(Debug)]
pub enum Notice<'a> {
    /// The state has been restored.
    Restored {
        /// The checkpoint, or the one that the savepoint was taken from.
        checkpoint: u64,
        /// Whether it was a savepoint.
        is_savepoint: bool,
        /// How long the restore took.
        took: Duration,
    },
    /// The job is about to read, and all the output of the checkpoint that it goes on from has been committed.
    Started(&'a JobState),
    /// A checkpoint is damaged. An earlier one will be used if that repeats no output.
    SkippedDamage(&'a weir_checkpoint::Error),
    /// A saved part that the job no longer fits has been discarded, as asked.
    Dropped(&'a crate::Part),
    /// The run keeps no state, though an earlier one has left some beside the job file.
    UnusedCheckpoints(&'a std::path::Path),
    /// An operator's component is not the one that wrote the checkpoint.
    CodeChanged {
        /// The operator's id.
        operator: &'a str,
    },
    /// A guest has logged a line.
    Log {
        /// The operator's id.
        operator: &'a str,
        /// The line.
        line: LogLine,
    },
    /// A bad record has been set aside.
    SetAside(&'a BadRecord),
    /// A checkpoint is complete.
    Checkpointed {
        /// What it holds.
        manifest: &'a Manifest<JobState>,
        /// How long it took from start to end.
        took: Duration,
        /// The longest that a task stood still for it.
        pause: Duration,
    },
    /// Something keeps an input or an output from working, and the job keeps trying.
    Trouble(&'a str),
    /// That is over.
    TroubleOver(&'a str),
    /// The run is ending, and none of its records had a value for an optional field.
    AlwaysAbsent {
        /// The field.
        field: &'a str,
        /// Its input.
        input: &'a str,
    },
    /// A silent split has been holding back event time while others go on.
    HeldBack {
        /// The split.
        split: &'a str,
        /// Its input.
        input: &'a str,
    },
}

/// Counts that a running job keeps up to date.
#[derive(Debug)]
pub struct Progress {
    pub(crate) read: AtomicU64,
    pub(crate) written: AtomicU64,
    pub(crate) dead_letters: AtomicU64,
    pub(crate) late: AtomicU64,
    pub(crate) checkpoints: AtomicU64,
    pub(crate) watermark: AtomicI64,
    troubles: Mutex<Vec<Weak<Trouble>>>,
    meters: Mutex<Arc<Meters>>,
    checkpoint: Mutex<Option<Arc<Manifest<JobState>>>>,
}

impl Default for Progress {
    fn default() -> Self {
        let [read, written, dead_letters, late, checkpoints] = Default::default();
        let (troubles, meters, checkpoint) = Default::default();
        Self {
            read,
            written,
            dead_letters,
            late,
            checkpoints,
            watermark: Timestamp::MIN.0.into(),
            troubles,
            meters,
            checkpoint,
        }
    }
}

impl Progress {
    /// What keeps inputs and outputs from working at this moment, such as brokers that cannot be reached.
    pub fn troubles(&self) -> Vec<String> {
        let current = |trouble: &Weak<Trouble>| lock(&*trouble.upgrade()?).clone();
        lock(&self.troubles).iter().filter_map(current).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The counters of each input and task at this moment.
    pub fn readings(&self) -> Readings {
        lock(&self.meters).read()
    }

    /// The checkpoint that the job last took or resumed from.
    pub fn last_checkpoint(&self) -> Option<Arc<Manifest<JobState>>> {
        lock(&self.checkpoint).clone()
    }

    pub(crate) fn show_meters(&self, meters: Arc<Meters>) {
        *lock(&self.meters) = meters;
    }

    pub(crate) fn show_checkpoint(&self, manifest: Arc<Manifest<JobState>>) {
        *lock(&self.checkpoint) = Some(manifest);
    }

    /// The counts at this moment.
    pub fn summary(&self) -> Summary {
        Summary {
            records_read: self.read.load(Relaxed),
            rows_written: self.written.load(Relaxed),
            dead_letters: self.dead_letters.load(Relaxed),
            late_records: self.late.load(Relaxed),
            checkpoints: self.checkpoints.load(Relaxed),
            watermark: known(Timestamp(self.watermark.load(Relaxed))),
            ..Summary::default()
        }
    }
}

/// What one run of a job has done.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// The records read from all inputs, bad ones included.
    pub records_read: u64,
    /// The rows written to all outputs.
    pub rows_written: u64,
    /// The records set aside.
    pub dead_letters: u64,
    /// The records that came too late for their windows.
    pub late_records: u64,
    /// The checkpoints completed.
    pub checkpoints: u64,
    /// The lowest watermark of any operator, short of the final one.
    pub watermark: Option<Timestamp>,
    /// Whether the job was stopped before its input ended.
    pub was_stopped: bool,
    /// Whether timers or windows on processing time were left open, as the end of input does not fire them.
    pub has_open_processing_timers: bool,
}
