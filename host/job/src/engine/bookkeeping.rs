//! Brings the job's ledger up to a checkpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::try_join_all;
use weir_checkpoint::StoredTask;
use weir_operator::Operator;
use weir_state::{Census, Clocks, Count, Effort, Usage};

use super::blocking;
use crate::accounts::{Heat, LARGEST_KEYS, known};
use crate::{Error, Job, Ledger, OperatorAccount, OperatorSample, Result, Sample, Skew, StateAccount, Traffic};

/// What a task hands in at a barrier: its [`Census`], or later what that has counted.
pub(super) struct Return<C = Census> {
    stage: usize,
    census: C,
    heat: Heat,
    memory_bytes: u64,
    limit_bytes: Option<u64>,
}

/// What is known of a checkpoint once its files are stored.
pub(super) struct Stored<'a> {
    pub id: u64,
    pub operators: &'a BTreeMap<String, Vec<StoredTask>>,
    pub took: Duration,
    pub pause: Duration,
}

impl Return {
    pub fn of(stage: usize, operator: &mut Operator, heat: Heat) -> Self {
        let store = operator.store_mut();
        let (memory_bytes, limit_bytes) = (store.memory_bytes() as u64, store.limit_bytes());
        Self { stage, census: store.census(), heat, memory_bytes, limit_bytes }
    }
}

/// Takes every task's census, off the tasks.
pub(super) async fn count(job: &Job, returns: Vec<Return>) -> Result<Vec<Return<Vec<Count>>>> {
    let count = |Return { stage, census, heat, memory_bytes, limit_bytes }: Return| {
        let id = job.stages[stage].id.clone();
        blocking(move || {
            let census = census.take(Effort::Sample, LARGEST_KEYS).map_err(Error::in_operator(&id))?;
            Ok(Return { stage, census, heat, memory_bytes, limit_bytes })
        })
    };
    try_join_all(returns.into_iter().map(count)).await
}

/// Enters the returns, which are in the order of each stage's tasks.
pub(super) fn enter(ledger: &mut Ledger, job: &Job, returns: Vec<Return<Vec<Count>>>, stored: &Stored<'_>) {
    ledger.limit_bytes = returns.iter().find_map(|task| task.limit_bytes);
    ledger.keep = job.checkpoints.as_ref().map_or(1, |settings| settings.keep);
    let memory_bytes = returns.iter().map(|task| task.memory_bytes).sum();
    let mut stages: Vec<(Vec<Vec<Count>>, Traffic)> = job.stages.iter().map(|_| Default::default()).collect();
    for task in returns {
        stages[task.stage].0.push(task.census);
        stages[task.stage].1.add(task.heat);
    }

    let (mut earlier, mut operators) = (std::mem::take(&mut ledger.operators), BTreeMap::new());
    for (stage, (counts, traffic)) in job.stages.iter().zip(stages) {
        let tasks = &stored.operators[&stage.id];
        let states = StateAccount::of_tasks(counts, tasks, LARGEST_KEYS);
        let before = ledger.history.last().and_then(|sample| sample.operators.get(&stage.id));
        operators.insert(stage.id.clone(), sample_of(&states, &traffic, tasks, before));
        let traffic = match earlier.remove(&stage.id) {
            Some(earlier) if traffic.records() == 0 => earlier.traffic,
            _ => traffic,
        };
        let timed_inputs = stage.timed_inputs.iter().map(|&input| job.inputs[input].name.clone()).collect();
        ledger.operators.insert(stage.id.clone(), OperatorAccount { states, traffic, timed_inputs });
    }

    let tasks = || stored.operators.values().flatten();
    let files = || tasks().flat_map(|task| &task.objects);
    ledger.record(Sample {
        checkpoint: stored.id,
        time: tasks().map(|task| task.saved.clocks.now).fold(Clocks::START.now, Ord::max),
        delta_bytes: files().filter(|file| file.written_by == stored.id).map(|file| file.bytes).sum(),
        full_bytes: files().map(|file| file.bytes).sum(),
        memory_bytes,
        took_micros: stored.took.as_micros() as u64,
        pause_micros: stored.pause.as_micros() as u64,
        operators,
    });
}

fn sample_of(
    states: &[StateAccount],
    traffic: &Traffic,
    tasks: &[StoredTask],
    before: Option<&OperatorSample>,
) -> OperatorSample {
    let clocks = || tasks.iter().map(|task| task.saved.clocks);
    let held = states.iter().filter(|state| state.usage != Usage::default());
    OperatorSample {
        records: before.map_or(0, |before| before.records) + traffic.records(),
        watermark: clocks().map(|clocks| clocks.watermark).max().and_then(known),
        newest_event: clocks().map(|clocks| clocks.newest_event).max().and_then(known),
        skew: Skew::of(traffic),
        states: held.map(|state| (state.name.clone(), state.usage)).collect(),
    }
}
