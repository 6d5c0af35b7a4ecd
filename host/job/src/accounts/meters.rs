//! Counters that a running job moves once for each batch, and that anyone may read at any moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use serde::Serialize;
use weir_records::Timestamp;

use super::known;
use crate::Job;

/// The counters of one version of a job, which start from zero.
#[derive(Debug, Default)]
pub(crate) struct Meters {
    /// Each input's name, and the records read from it.
    pub inputs: Vec<(String, AtomicU64)>,
    /// How long reading has waited for the tasks to take more.
    pub inputs_blocked_nanos: AtomicU64,
    pub stages: Vec<StageMeter>,
}

#[derive(Debug)]
pub(crate) struct StageMeter {
    id: String,
    pub watermark: AtomicI64,
    pub tasks: Vec<Arc<TaskMeter>>,
}

/// On a cache line of its own, as each is written from another core.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct TaskMeter {
    pub records_in: AtomicU64,
    pub rows_out: AtomicU64,
    pub busy_nanos: AtomicU64,
    pub blocked_nanos: AtomicU64,
}

/// A running job's counters at one moment. They start from zero when the job starts or is upgraded.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Readings {
    /// Each input, by its name.
    pub inputs: BTreeMap<String, InputReading>,
    /// How long reading has waited for the operators to take more.
    pub inputs_blocked_seconds: f64,
    /// Each operator, by its id.
    pub operators: BTreeMap<String, OperatorReading>,
}

/// An input's counters.
#[derive(Debug, Clone, Serialize)]
pub struct InputReading {
    /// The records read, bad ones included.
    pub records: u64,
}

/// An operator's counters.
#[derive(Debug, Clone, Serialize)]
pub struct OperatorReading {
    /// Its watermark, short of the final one.
    pub watermark: Option<Timestamp>,
    /// Each task's.
    pub tasks: Vec<Flow>,
}

/// A task's counters.
#[derive(Debug, Clone, Serialize)]
pub struct Flow {
    /// The records that it has handled.
    pub records_in: u64,
    /// The rows that it has emitted.
    pub rows_out: u64,
    /// How long it has spent on records and timers.
    pub busy_seconds: f64,
    /// How long it has waited for outputs, and for the operators after it.
    pub blocked_seconds: f64,
}

impl Meters {
    pub fn of(job: &Job) -> Self {
        let tasks = || (0..job.parallelism).map(|_| Arc::default()).collect();
        Self {
            inputs: job.inputs.iter().map(|input| (input.name.clone(), 0.into())).collect(),
            inputs_blocked_nanos: 0.into(),
            stages: job
                .stages
                .iter()
                .map(|stage| StageMeter { id: stage.id.clone(), watermark: Timestamp::MIN.0.into(), tasks: tasks() })
                .collect(),
        }
    }

    pub fn read(&self) -> Readings {
        let seconds = |nanos: &AtomicU64| nanos.load(Relaxed) as f64 / 1e9;
        let flow = |task: &Arc<TaskMeter>| Flow {
            records_in: task.records_in.load(Relaxed),
            rows_out: task.rows_out.load(Relaxed),
            busy_seconds: seconds(&task.busy_nanos),
            blocked_seconds: seconds(&task.blocked_nanos),
        };
        let operators = self.stages.iter().map(|StageMeter { id, watermark, tasks }| {
            let watermark = known(Timestamp(watermark.load(Relaxed)));
            (id.clone(), OperatorReading { watermark, tasks: tasks.iter().map(flow).collect() })
        });
        let inputs =
            self.inputs.iter().map(|(name, read)| (name.clone(), InputReading { records: read.load(Relaxed) }));
        Readings {
            inputs: inputs.collect(),
            inputs_blocked_seconds: seconds(&self.inputs_blocked_nanos),
            operators: operators.collect(),
        }
    }
}

/// Does some work, and adds the time that it took to a counter.
pub(crate) async fn timed<T>(nanos: &AtomicU64, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = work.await;
    nanos.fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
    outcome
}
