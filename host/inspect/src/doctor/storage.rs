//! Files that take far more room than the live state does.

use bytesize::ByteSize;
use serde_json::json;
use weir_job::StateAccount;
use weir_state::{SavedFormat, Usage};

use super::patient::Patient;
use super::{FEWEST_CHECKPOINTS, Finding, Forecast, Kind};
use crate::Listing;

/// Both backends are free to let files grow to a few times the live state before they merge them.
const MOST_AMPLIFICATION: u64 = 4;
/// What a file may add to each key: its index, its filter and its framing.
const KEY_OVERHEAD_BYTES: u64 = 16;
const FEWEST_BYTES: u64 = 256 << 10;
/// Earlier checkpoints may hold this many times what the last does.
const MOST_RETENTION: u64 = 3;

pub(super) fn amplification(patient: &Patient<'_>) -> Vec<Finding> {
    let examine = |state: &StateAccount| {
        let Usage { keys, live_bytes, expired_bytes, disk_bytes, .. } = state.usage;
        let rise = patient.rise(&state.name, FEWEST_BYTES, |usage| usage.disk_bytes as f64)?;
        let is_flat = patient.rise(&state.name, 1, |usage| usage.live_bytes as f64).is_none();
        if !is_flat || disk_bytes <= MOST_AMPLIFICATION * (live_bytes + keys * KEY_OVERHEAD_BYTES) {
            return None;
        }
        let [from, to, live] = [rise.from, rise.to, live_bytes].map(ByteSize);
        let summary = format!("its files have grown from {from} to {to} {}, though only {live} is live", rise.period());
        let fix = match patient.tasks.first()?.saved.format {
            _ if expired_bytes > live_bytes => {
                "most of it has expired and waits for compaction, which comes once in each TTL"
            }
            SavedFormat::Log => {
                "each checkpoint writes a changed value whole; keep a large one's parts in a map or a list"
            }
            SavedFormat::RocksDb => {
                "compaction is behind; give it a faster disk, longer runs, or a longer checkpoint interval"
            }
        };
        let evidence = rise.evidence("disk_bytes");
        Some(patient.finding(
            (Kind::SpaceAmplification, Some(state)),
            Some(rise.start()),
            summary,
            evidence,
            fix.to_owned(),
        ))
    };
    patient.account.states.iter().filter_map(examine).collect()
}

pub(super) fn retention(listing: &Listing, keep: usize) -> Option<Finding> {
    let (last, earlier) = listing.checkpoints.split_last()?;
    let (kept, last_bytes) = (listing.checkpoints.len(), last.size.full_bytes);
    let earlier_bytes: u64 = earlier.iter().map(|checkpoint| checkpoint.held_bytes).sum();
    if kept < FEWEST_CHECKPOINTS || earlier_bytes < FEWEST_BYTES.max(MOST_RETENTION * last_bytes) {
        return None;
    }
    let holder = listing.holders.iter().max_by_key(|holder| holder.earlier_bytes)?;
    let forecast = (kept < keep).then(|| {
        let limit_bytes =
            last_bytes.saturating_add((earlier_bytes / earlier.len() as u64).saturating_mul(keep as u64 - 1));
        let millis = last.time.zip(earlier[0].time).map_or(0, |(last, first)| last.0.saturating_sub(first.0));
        Forecast {
            limit: "keep".to_owned(),
            limit_bytes,
            used_bytes: last_bytes + earlier_bytes,
            seconds_left: (millis as f64 / 1e3 / earlier.len() as f64 * (keep - kept) as f64) as u64,
            summary: format!("all {keep} checkpoints will take about {}", ByteSize(limit_bytes)),
        }
    });
    Some(Finding {
        kind: Kind::RetainedSnapshots,
        operator: holder.operator.clone(),
        state: holder.state.clone(),
        summary: format!(
            "{} earlier checkpoints hold {} that the last, of {}, does not need",
            earlier.len(),
            ByteSize(earlier_bytes),
            ByteSize(last_bytes)
        ),
        evidence: json!({ "checkpoints": kept, "keep": keep, "last_bytes": last_bytes, "earlier_bytes": earlier_bytes }),
        forecast,
        fix: "lower `keep` under [checkpoints], and take a savepoint of any that must stay".to_owned(),
    })
}
