//! State that keeps growing: keys, values, timers, windows and broadcast state.

use bytesize::ByteSize;
use serde_json::json;
use weir_job::{StateAccount, Windows};
use weir_records::Timestamp;
use weir_state::{StateKind, StateSpec, TimeDomain, Ttl, Usage};

use super::patient::{Patient, Rise};
use super::{Finding, Kind, span};
use crate::checkpoint::timers_name;

/// Growth by fewer keys, entries or timers than this, or by fewer bytes, is too small to judge.
const FEWEST_ITEMS: u64 = 100;
const FEWEST_BYTES: u64 = 1 << 10;
const LARGE_BROADCAST_BYTES: u64 = 8 << 20;
/// Growth that timers may yet end gets the benefit of the doubt, if they come due within this long. It allows
/// for sessions of half an hour.
const PATIENCE_MILLIS: i64 = 45 * 60_000;
/// A tumbling or sliding window fills by design, and a day is a usual size.
const WINDOW_PATIENCE_MILLIS: i64 = 26 * 3_600_000;

/// With a stalled watermark, what waits for event time is part of that finding.
pub(super) fn examine(patient: &Patient<'_>, is_stalled: bool) -> Vec<Finding> {
    let timers = TimeDomain::ALL.into_iter().filter_map(|domain| Timers::of(patient, domain));
    let (waiting, timers): (Vec<_>, Vec<_>) =
        timers.partition(|timers| is_stalled && timers.domain == TimeDomain::Event);
    let mut findings = Vec::new();
    for (spec, state) in patient.states() {
        findings.extend(match spec.kind {
            StateKind::Broadcast => broadcast(patient, state),
            kind if kind.is_keyed()
                && (patient.windows.is_some() || waiting.iter().any(|timers| timers.cover(state))) =>
            {
                None
            }
            _ => keys(patient, spec, state, &timers).or_else(|| values(patient, spec, state, &timers)),
        });
    }
    match patient.windows {
        Some(windows) if waiting.is_empty() => findings.extend(unclosed(patient, windows, timers.first())),
        Some(_) => {}
        None => findings.extend(timers.iter().filter_map(|timers| pileup(patient, timers))),
    }
    findings
}

/// One domain's timers, where there are any.
struct Timers<'a> {
    domain: TimeDomain,
    account: &'a StateAccount,
    latest: Timestamp,
}

impl<'a> Timers<'a> {
    fn of(patient: &Patient<'a>, domain: TimeDomain) -> Option<Self> {
        let account = patient.state(timers_name(domain))?;
        Some(Self { domain, account, latest: account.due?[1] })
    }

    /// Whether about every key of the state has a timer, which may be there to clear it.
    fn cover(&self, state: &StateAccount) -> bool {
        self.account.usage.keys * 10 >= state.usage.keys * 9
    }

    /// Whether each key has more and more of them.
    fn are_stacking(&self, patient: &Patient<'_>) -> bool {
        patient.rise(&self.account.name, 3, |usage| per_key(usage.entries, usage)).is_some()
    }

    /// How far the timers' clock has moved during a rise, and how far beyond that the latest of them is.
    fn reach(&self, rise: &Rise<'_>) -> Option<(i64, i64)> {
        let (start, now) = rise.span_on(self.domain)?;
        Some((now.0.saturating_sub(start.0), self.latest.0.saturating_sub(now.0)))
    }

    /// Whether the timers set at the start of a rise have yet to fire, and will do so soon.
    fn may_end(&self, rise: &Rise<'_>, patience: i64) -> bool {
        self.reach(rise).is_some_and(|(moved, ahead)| moved < ahead && ahead < patience)
    }
}

fn per_key(figure: u64, usage: Usage) -> f64 {
    figure as f64 / usage.keys.max(1) as f64
}

fn may_be_cleared(state: &StateAccount, rise: &Rise<'_>, timers: &[Timers<'_>]) -> bool {
    timers.iter().any(|timers| timers.cover(state) && timers.may_end(rise, PATIENCE_MILLIS))
}

fn keys(patient: &Patient<'_>, spec: &StateSpec, state: &StateAccount, timers: &[Timers<'_>]) -> Option<Finding> {
    let rise = patient.rise(&state.name, FEWEST_ITEMS, |usage| usage.keys as f64)?;
    if may_be_cleared(state, &rise, timers) {
        return None;
    }
    if let Some(ttl) = spec.ttl {
        return outgrows_limit(patient, state, &rise, ttl);
    }
    let summary = format!(
        "keys have risen from {} to {} {}, with no TTL and no sign of levelling off",
        rise.from,
        rise.to,
        rise.period()
    );
    let fix = format!(
        "give the state a TTL, such as `ttl.{} = \"7d\"` under [operators.{}], or clear each key once it is done",
        state.name, patient.id
    );
    Some(patient.finding((Kind::UnboundedKeys, Some(state)), Some(rise.start()), summary, rise.evidence("keys"), fix))
}

/// A TTL ends the growth only if it comes round before the limit is reached.
fn outgrows_limit(patient: &Patient<'_>, state: &StateAccount, rise: &Rise<'_>, ttl: Ttl) -> Option<Finding> {
    let (start, now) = rise.span_on(ttl.clock)?;
    let moved = now.0.saturating_sub(start.0).max(1) as f64;
    let seconds_until_expiry = (ttl.millis as f64 / moved - 1.0) * rise.millis() as f64 / 1e3;
    let (from, to, period, lasting) = (rise.from, rise.to, rise.period(), span(ttl.millis));
    let summary =
        format!("keys have risen from {from} to {to} {period}, and will not fit until their TTL of {lasting}");
    let fix = "shorten the TTL, or give the state more room, as `--backend rocksdb` does".to_owned();
    let finding =
        patient.finding((Kind::UnboundedKeys, Some(state)), Some(rise.start()), summary, rise.evidence("keys"), fix);
    finding
        .forecast
        .as_ref()
        .is_some_and(|forecast| (forecast.seconds_left as f64) < seconds_until_expiry)
        .then_some(finding)
}

fn values(patient: &Patient<'_>, spec: &StateSpec, state: &StateAccount, timers: &[Timers<'_>]) -> Option<Finding> {
    // A TTL bounds a list or a map, unless reads renew it. Each write of a value renews all of it.
    let is_collection = spec.kind.shape() != StateKind::Value;
    if is_collection && spec.ttl.is_some_and(|ttl| !ttl.refresh_on_read) {
        return None;
    }
    let per_key = growth_per_key(patient, state, is_collection);
    let is_per_key = per_key.is_some();
    let (rise, unit) = per_key.or_else(|| growth_in_few_keys(patient, state).filter(|_| is_collection))?;
    if spec.kind.is_keyed() && may_be_cleared(state, &rise, timers) {
        return None;
    }
    let owner = if spec.kind.is_keyed() { "key" } else { "task" };
    let (whose, figure) = if is_per_key {
        (format!("for each {owner}"), format!("{unit}_per_{owner}"))
    } else {
        ("of the same keys".to_owned(), unit.to_owned())
    };
    let summary = format!("{unit} {whose} have risen from {} to {} {}", rise.from, rise.to, rise.period());
    let fix = match spec.ttl {
        _ if !spec.kind.is_keyed() => "empty the list once its elements have been handled".to_owned(),
        _ if !is_collection => {
            "keep the value's parts in a list or a map with a TTL, or drop old ones as it is written".into()
        }
        Some(_) => {
            "switch off `refresh-on-read`, which keeps everything that is read alive, or remove old entries".into()
        }
        None => format!(
            "remove old entries, fold them into an aggregate, or let each expire with `ttl.{} = \"7d\"` under [operators.{}]",
            state.name, patient.id
        ),
    };
    let mut evidence = rise.evidence(&figure);
    evidence["largest"] = json!(state.largest.first());
    Some(patient.finding((Kind::GrowingValues, Some(state)), Some(rise.start()), summary, evidence, fix))
}

/// The rise in what the mean key holds, and whether that is in entries or in bytes.
fn growth_per_key<'a>(
    patient: &'a Patient<'_>,
    state: &StateAccount,
    is_collection: bool,
) -> Option<(Rise<'a>, &'static str)> {
    patient.rise(&state.name, FEWEST_BYTES, |usage| usage.live_bytes as f64)?;
    let entries = patient.rise(&state.name, 3, |usage| per_key(usage.entries, usage)).filter(|_| is_collection);
    let bytes = || patient.rise(&state.name, 64, |usage| per_key(usage.live_bytes, usage));
    entries.map(|rise| (rise, "entries")).or_else(|| Some((bytes()?, "bytes")))
}

/// Among many quiet keys, a few that grow hardly move the mean.
fn growth_in_few_keys<'a>(patient: &'a Patient<'_>, state: &StateAccount) -> Option<(Rise<'a>, &'static str)> {
    let rise = patient.rise(&state.name, 10 * FEWEST_ITEMS, |usage| usage.entries as f64)?;
    let keys_at_start = rise.samples[0].1.states.get(&state.name)?.keys;
    (state.usage.keys <= keys_at_start + keys_at_start / 20).then_some((rise, "entries"))
}

fn pileup(patient: &Patient<'_>, timers: &Timers<'_>) -> Option<Finding> {
    let name = &timers.account.name;
    let rise = patient.rise(name, FEWEST_ITEMS, |usage| usage.entries as f64)?;
    let are_stacking = timers.are_stacking(patient);
    if !are_stacking && timers.may_end(&rise, PATIENCE_MILLIS) {
        return None;
    }
    let summary = format!(
        "timers have risen from {} to {} {}; the latest is due at {}",
        rise.from,
        rise.to,
        rise.period(),
        timers.latest
    );
    let fix = match are_stacking {
 true => format!(
            "delete a key's last timer when it sets the next, or let near ones coalesce with `timer-resolution` under \
             [operators.{}]",
            patient.id
        ),
        false => "set the timers less far ahead, and stop renewing those of keys that are done; to clear state, a TTL needs none".into(),
    };
    let mut evidence = rise.evidence("timers");
    (evidence["due"], evidence["largest"]) = (json!(timers.account.due), json!(timers.account.largest.first()));
    Some(patient.finding((Kind::TimerPileup, Some(timers.account)), Some(rise.start()), summary, evidence, fix))
}

fn unclosed(patient: &Patient<'_>, windows: Windows, timers: Option<&Timers<'_>>) -> Option<Finding> {
    let state = patient.largest_keyed_state()?;
    let open = patient.rise(&state.name, FEWEST_ITEMS, |usage| usage.keys as f64).map(|rise| (rise, "windows"));
    let are_many = open.is_some();
    // A count window has a bounded size.
    let filling = || growth_per_key(patient, state, true).filter(|_| !matches!(windows, Windows::Count(_)));
    let (rise, unit) = open.or_else(filling)?;
    let fix = match (windows, timers) {
        (Windows::Count(_), _) if patient.states().all(|(spec, _)| spec.ttl.is_some()) => return None,
        (Windows::Count(size), _) => {
            format!("most keys never reach {size} records; lower `window.count`, or use windows of time")
        }
        (Windows::Sessions, Some(timers)) if !timers.may_end(&rise, PATIENCE_MILLIS) => match are_many {
            true => "shorten `window.session` or `window.lateness`".to_owned(),
            false => "these keys never pause for a whole gap; shorten `window.session`, or fold records as they come"
                .to_owned(),
        },
        (Windows::Periodic, Some(timers)) => {
            let patience = if timers.are_stacking(patient) { PATIENCE_MILLIS } else { WINDOW_PATIENCE_MILLIS };
            let (_, ahead) = timers.reach(&rise).filter(|&(moved, ahead)| ahead > moved && ahead >= patience)?;
            format!(
                "the last of them stays open for another {}; shorten the windows, `window.lateness` or the input's `disorder`",
                span(ahead)
            )
        }
        _ => return None,
    };
    let what = if are_many { "open windows".to_owned() } else { format!("{unit} in each open window") };
    let summary = format!("{what} have risen from {} to {} {}", rise.from, rise.to, rise.period());
    let mut evidence = rise.evidence(&if are_many { unit.to_owned() } else { format!("{unit}_per_window") });
    evidence["due"] = json!(timers.and_then(|timers| timers.account.due));
    Some(patient.finding((Kind::UnclosedWindows, Some(state)), Some(rise.start()), summary, evidence, fix))
}

fn broadcast(patient: &Patient<'_>, state: &StateAccount) -> Option<Finding> {
    let (copy, copies) = (state.tasks.first()?, state.tasks.len());
    let rise = patient.rise(&state.name, FEWEST_ITEMS, |usage| per_key(usage.entries, usage));
    if rise.is_none() && copy.live_bytes < LARGE_BROADCAST_BYTES {
        return None;
    }
    let growth = rise.as_ref().map(|rise| format!(", up from {} {}", rise.from, rise.period())).unwrap_or_default();
    let (size, entries) = (ByteSize(copy.live_bytes), copy.entries);
    let summary = format!("every task keeps and checkpoints its own copy, of {size} in {entries} entries{growth}");
    let mut evidence = rise.as_ref().map_or_else(|| json!({}), |rise| rise.evidence("entries"));
    (evidence["copies"], evidence["copy_bytes"]) = (copies.into(), copy.live_bytes.into());
    let fix =
        "remove the entries that are no longer needed, or key that input like the other and keep it in keyed state"
            .into();
    Some(patient.finding((Kind::LargeBroadcast, Some(state)), rise.as_ref().map(Rise::start), summary, evidence, fix))
}
