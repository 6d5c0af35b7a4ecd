//! A watermark that stands still while records come and something waits for it.

use serde_json::json;
use weir_job::SplitAccount;
use weir_state::TimeDomain;

use super::patient::Patient;
use super::{FEWEST_CHECKPOINTS, Finding, Kind, span};
use crate::checkpoint::timers_name;

/// A stall has lasted at least this long, by the records' times or by the clock.
const LEAST_MILLIS: i64 = 10_000;

pub(super) fn examine(patient: &Patient<'_>) -> Option<Finding> {
    let (sample, own) = patient.last();
    let still = patient.samples.iter().rev().take_while(|(_, earlier)| earlier.watermark == own.watermark).count();
    let stall = &patient.samples[patient.samples.len() - still..];
    let (since, first) = stall[0];
    let moved = own.newest_event?.0.saturating_sub(stall.iter().find_map(|(_, own)| own.newest_event)?.0);
    let lasted = sample.time.0.saturating_sub(since.time.0);
    if still + 1 < FEWEST_CHECKPOINTS || moved <= 0 || moved.max(lasted) < LEAST_MILLIS {
        return None;
    }

    let timers = patient.state(timers_name(TimeDomain::Event)).filter(|timers| timers.usage.entries > 0);
    let mut expiring = patient.states().filter(|(spec, _)| spec.ttl.is_some_and(|ttl| ttl.clock == TimeDomain::Event));
    let (state, waiting, count) = match (timers, patient.largest_keyed_state().filter(|_| patient.windows.is_some())) {
        (Some(_), Some(windows)) => (windows, "windows", windows.usage.keys),
        (Some(timers), None) => (timers, "timers", timers.usage.entries),
        (None, _) => expiring
            .find(|(_, state)| state.usage.keys > 0)
            .map(|(_, state)| (state, "entries", state.usage.entries))?,
    };

    let own_splits =
        || patient.ledger.splits.iter().filter(|split| patient.account.timed_inputs.contains(&split.input));
    let holder = own_splits().find(|split| !split.has_disorder).or_else(|| own_splits().find(|split| split.is_active));
    let stands = own.watermark.map_or("has never been set".to_owned(), |time| format!("has stood at {time}"));
    let held = holder.map(|split| format!("; {} of input `{}` holds it", split.split, split.input)).unwrap_or_default();
    let summary = format!(
        "the watermark {stands} while the records' times have moved on by {}, and {count} {waiting} wait for it{held}",
        span(moved)
    );
    let evidence = json!({
        "watermark": own.watermark,
        "newest_event": own.newest_event,
        "since_checkpoint": since.checkpoint,
        "records": own.records.saturating_sub(first.records),
        "input": holder.map(|split| &split.input),
        "split": holder.map(|split| &split.split),
        format!("{waiting}_waiting"): count,
    });
    Some(patient.finding((Kind::StalledWatermark, Some(state)), Some(since), summary, evidence, fix(holder)))
}

fn fix(holder: Option<&SplitAccount>) -> String {
    match holder {
        Some(SplitAccount { input, has_disorder: false, .. }) => {
            format!("set `disorder` under [inputs.{input}]; without it, event time moves only when the input drains")
        }
        Some(SplitAccount { input, .. }) => {
            format!(
                "set `idle-timeout` under [inputs.{input}], so that a silent split stops counting, or mend its producer"
            )
        }
        None => "check that each input has a `disorder` and an `idle-timeout`, and that none has had a time far ahead"
            .to_owned(),
    }
}
