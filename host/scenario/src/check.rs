//! Compares what the steps gave with what they expect.

use std::collections::BTreeMap;

use weir_job::differences;

use crate::file::Step;
use crate::play::Observed;
use crate::{Failure, Scenario, json};

/// What is wrong, and lines that show it.
pub(crate) type Problem = (String, Vec<String>);

const LEGEND: &str = "(- expected, + found)";

pub(crate) fn first_failure(scenario: &Scenario, steps: &[Step], observed: &[Observed]) -> Option<Failure> {
    let mut unchecked = BTreeMap::<&str, Vec<String>>::new();
    steps.iter().zip(observed).find_map(|(step, observed)| {
        for (output, rows) in &observed.rows {
            unchecked.entry(output).or_default().extend_from_slice(rows);
        }
        let wrong_rows = step.rows.iter().find_map(|(output, expected)| {
            let found = unchecked.remove(output.as_str()).unwrap_or_default();
            unless_empty(format!("output `{output}` differs {LEGEND}"), differences(expected, &found))
        });
        let wrong_state = || {
            step.state.iter().find_map(|(name, expected)| {
                unless_empty(
                    format!("state `{name}` differs {LEGEND}"),
                    state_differences(expected, &observed.state[name].1),
                )
            })
        };
        let (problem, mut details) = stop(observed)
            .or_else(|| wrong_rejects(step, observed))
            .or(wrong_rows)
            .or_else(wrong_state)
            .or_else(|| missing_log(step, observed))?;
        details.extend(observed.log.iter().take(20).map(|line| format!("log: {line}")));
        Some(scenario.failure(step, problem, details))
    })
}

pub(crate) fn stop(observed: &Observed) -> Option<Problem> {
    observed.error.as_ref().map(|error| ("the job stopped".to_owned(), vec![error.to_string()]))
}

/// The keys whose content differs or, of any other state, the two contents.
pub(crate) fn state_differences(expected: &str, found: &str) -> Vec<String> {
    let lines = |content: &str| json::members(content).unwrap_or_else(|| vec![content.to_owned()]);
    differences(&lines(expected), &lines(found))
}

pub(crate) fn unless_empty(problem: String, details: Vec<String>) -> Option<Problem> {
    (!details.is_empty()).then_some((problem, details))
}

fn wrong_rejects(step: &Step, observed: &Observed) -> Option<Problem> {
    let mut bad_records: Vec<_> = observed.bad_records.iter().map(ToString::to_string).collect();
    let mut missing = Vec::new();
    for part in &step.rejects {
        // The record itself does not count, as its text may hold the very words.
        let says_so = |bad: &String| bad.rsplit_once("\n  record: ").is_some_and(|(message, _)| message.contains(part));
        match bad_records.iter().position(says_so) {
            Some(position) => drop(bad_records.remove(position)),
            None => missing.push(format!("- {}", json::quoted(part))),
        }
    }
    let problem =
        if missing.is_empty() { "a record failed".to_owned() } else { format!("the bad records differ {LEGEND}") };
    let mark = if missing.is_empty() { "" } else { "+ " };
    missing.extend(bad_records.iter().take(3).map(|bad| format!("{mark}{bad}")));
    unless_empty(problem, missing)
}

fn missing_log(step: &Step, observed: &Observed) -> Option<Problem> {
    let missing = step.logs.iter().find(|part| !observed.log.iter().any(|line| line.contains(*part)))?;
    Some((format!("no line of the log has {}", json::quoted(missing)), Vec::new()))
}
