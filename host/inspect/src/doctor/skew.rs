//! One key that has far more than its share of the records, or of a state.

use bytesize::ByteSize;
use serde_json::json;
use weir_job::{Skew, StateAccount};

use super::patient::Patient;
use super::{FEWEST_CHECKPOINTS, Finding, Kind};

const FEWEST_RECORDS: u64 = 200;
const FEWEST_BYTES: u64 = 1 << 20;

const FIX: &str = "if the key stands for none, filter it out; otherwise add a second field to the key, and combine the \
                   parts in a further operator";

pub(super) fn examine(patient: &Patient<'_>) -> Option<Finding> {
    hot(patient).or_else(|| patient.states().find_map(|(_, state)| heavy(patient, state)))
}

/// Whether one key has at least a quarter of the whole, and five times what the others have on average.
fn stands_out(own: u64, all: u64, keys: u64) -> bool {
    keys > 1 && own * 4 >= all && own as f64 >= 5.0 * all.saturating_sub(own) as f64 / (keys - 1) as f64
}

fn hot(patient: &Patient<'_>) -> Option<Finding> {
    let samples = patient.ledger.history.iter().rev().filter_map(|sample| sample.operators.get(patient.id));
    let mut with_traffic: Vec<_> = samples.collect();
    with_traffic.reverse();
    with_traffic.dedup_by_key(|own| own.records);
    let recent = &with_traffic[with_traffic.len().saturating_sub(FEWEST_CHECKPOINTS)..];
    let key = &recent.last()?.skew.as_ref()?.key;
    let is_hot = |skew: &&Skew| skew.key == *key && stands_out(skew.records, skew.all_records, skew.fewest_keys);
    let skews: Vec<_> = recent.iter().filter_map(|own| own.skew.as_ref()).filter(is_hot).collect();
    let (records, all): (u64, u64) =
        skews.iter().fold((0, 0), |sum, skew| (sum.0 + skew.records, sum.1 + skew.all_records));
    if skews.len() + 1 < FEWEST_CHECKPOINTS || all < FEWEST_RECORDS {
        return None;
    }
    let (share, tasks) = (records as f64 / all as f64, &patient.account.traffic.tasks);
    let summary = format!("key `{key}` gets about {:.0}% of the records, and one task handles them all", share * 100.0);
    let evidence = json!({ "key": key, "share": share, "records": records, "all_records": all, "task_records": tasks });
    Some(patient.finding((Kind::KeySkew, patient.largest_keyed_state()), None, summary, evidence, FIX.to_owned()))
}

fn heavy(patient: &Patient<'_>, state: &StateAccount) -> Option<Finding> {
    let (largest, all) = (state.largest.first()?, state.usage.live_bytes);
    if largest.bytes < FEWEST_BYTES || !stands_out(largest.bytes, all, state.usage.keys) {
        return None;
    }
    let summary = format!("key `{}` holds {} of the state's {}", largest.key, ByteSize(largest.bytes), ByteSize(all));
    let evidence =
        json!({ "key": largest.key, "share": (largest.bytes as f64 / all as f64).min(1.0), "bytes": largest.bytes });
    Some(patient.finding((Kind::KeySkew, Some(state)), None, summary, evidence, FIX.to_owned()))
}
