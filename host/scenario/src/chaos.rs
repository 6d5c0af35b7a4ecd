//! Plays a scenario again in ways that must make no difference.
//!
//! Records, watermarks and the clock stay where the steps put them, so a difference is the operator's own doing.

use weir_job::BackendName::{Heap, RocksDb};
use weir_job::{Components, Result};
use weir_state::StateKind;

use crate::check::{Problem, state_differences, stop, unless_empty};
use crate::file::Step;
use crate::play::{Observed, Setup, Way, play};
use crate::{Failure, Scenario};

const IN_GUEST_MEMORY: &str =
    "a global variable is lost when the host replaces an instance, as it may at any time; keep it in weir's state";
const BY_TASK: &str = "each task has its own instance, and gets every broadcast record; if the result is meant to \
    depend on the number of tasks, set `parallelism` in the scenario";
const BY_BATCH: &str = "a value that was read from state may have been changed and not written back";
const NOT_REPEATABLE: &str = "the operator depends on something besides its input, such as random numbers or the time";
const LEGEND: &str = "(- before, + now)";

pub(crate) async fn differences(
    scenario: &Scenario,
    steps: &[Step],
    before: &[Observed],
    components: &dyn Components,
) -> Result<Vec<Failure>> {
    let mut failures = Vec::new();
    for (name, way, help) in ways(scenario, before) {
        let now = play(scenario, steps, &way, components).await?;
        let mut compared = steps.iter().zip(before.iter().zip(&now));
        let Some((step, (problem, mut details))) = compared.find_map(|(step, (a, b))| Some((step, compare(a, b)?)))
        else {
            continue;
        };
        details.push(format!("help: {help}"));
        failures.push(scenario.failure(step, format!("{name}, {problem}"), details));
        // Every other way would only repeat this.
        if help == NOT_REPEATABLE && failures.len() == 1 {
            break;
        }
    }
    Ok(failures)
}

/// Each way, with what to call it and the likeliest cause of a difference.
fn ways(scenario: &Scenario, before: &[Observed]) -> Vec<(&'static str, Way, &'static str)> {
    let plain = Way::plain(scenario);
    let usual = plain.setups[0];
    let is_task_list = |(kind, content): &(StateKind, String)| {
        matches!(kind, StateKind::SplitList | StateKind::UnionList) && content != "[]"
    };
    let is_pinned =
        scenario.parallelism.is_some() || before.iter().flat_map(|step| step.state.values()).any(is_task_list);
    let tasks = |parallelism| if is_pinned { usual.parallelism } else { parallelism };
    let with = |setup| Way { setups: vec![setup], ..plain.clone() };
    let everything = [(2, 2, RocksDb), (3, 1, Heap), (1, 3, RocksDb), (7, 0, Heap)]
        .map(|(parallelism, batch_size, backend)| Setup { parallelism: tasks(parallelism), batch_size, backend });

    let one_by_one = with(Setup { batch_size: 1, ..usual });
    let mut ways = vec![
        ("in a second run", plain.clone(), NOT_REPEATABLE),
        ("with a new instance for each record", Way { fresh_instances: true, ..one_by_one.clone() }, IN_GUEST_MEMORY),
        ("with a restart before each step", Way { restarts_before_each_step: true, ..plain.clone() }, IN_GUEST_MEMORY),
        ("with batches of one record", one_by_one, BY_BATCH),
        ("with batches of three records", with(Setup { batch_size: 3, ..usual }), BY_BATCH),
        ("on RocksDB", with(Setup { backend: RocksDb, ..usual }), NOT_REPEATABLE),
        (
            "with another backend, batch size and parallelism at each step",
            Way { setups: everything.into(), restarts_before_each_step: true, fresh_instances: false },
            IN_GUEST_MEMORY,
        ),
    ];
    ways.extend((!is_pinned).then(|| ("with four tasks", with(Setup { parallelism: 4, ..usual }), BY_TASK)));
    ways
}

fn compare(before: &Observed, now: &Observed) -> Option<Problem> {
    let records = |step: &Observed| {
        step.bad_records.iter().map(|bad| String::from_utf8_lossy(&bad.record).into_owned()).collect::<Vec<_>>()
    };
    let other_rejects =
        || unless_empty(format!("other records fail {LEGEND}"), weir_job::differences(&records(before), &records(now)));
    let other_rows = || {
        before.rows.keys().chain(now.rows.keys()).find_map(|output| {
            let [before, now] = [before, now].map(|step| step.rows.get(output).map_or(&[][..], Vec::as_slice));
            unless_empty(format!("output `{output}` differs {LEGEND}"), weir_job::differences(before, now))
        })
    };
    let other_state = || {
        before.state.iter().find_map(|(name, (_, content))| {
            unless_empty(format!("state `{name}` differs {LEGEND}"), state_differences(content, &now.state[name].1))
        })
    };
    stop(now).or_else(other_rejects).or_else(other_rows).or_else(other_state)
}
