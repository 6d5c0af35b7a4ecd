//! Results as text for a terminal. Keys and values come from outside, so every cell and line is escaped.

use bytesize::ByteSize;
use weir_inspect::{Diagnosis, Diff, KeyState, Listing, Sizes};
use weir_records::Printable;
use weir_state::Usage;

use crate::report::{aligned, grouped};

/// A table, unless it has no rows.
fn table<const N: usize>(heading: [&str; N], texts: usize, rows: Vec<[String; N]>) -> String {
    if rows.is_empty() { String::new() } else { aligned(heading, texts, rows) }
}

/// The parts that are not empty, with a blank line between them.
fn sections(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

fn line(text: String) -> String {
    format!("{}\n", Printable(&text))
}

fn bytes(count: u64) -> String {
    ByteSize(count).to_string()
}

fn in_window(key: &str, window: Option<i64>) -> String {
    window.map_or_else(|| key.to_owned(), |number| format!("{key} (window {number})"))
}

pub fn listing(listing: &Listing) -> String {
    let checkpoints = listing.checkpoints.iter().map(|checkpoint| {
        let (time, size) = (checkpoint.time.map(|time| time.to_string()).unwrap_or_default(), checkpoint.size);
        [
            format!("checkpoint {}", checkpoint.id),
            time,
            bytes(size.delta_bytes),
            bytes(size.full_bytes),
            bytes(checkpoint.held_bytes),
        ]
    });
    let holders = listing.holders.iter().map(|holder| {
        let state = holder.state.as_deref().unwrap_or("(RocksDB's records)").to_owned();
        [holder.operator.clone(), state, bytes(holder.last_bytes), bytes(holder.earlier_bytes)]
    });
    let unlisted = match listing.unlisted_bytes {
        0 => String::new(),
        count => format!(", of which no kept checkpoint needs {}", bytes(count)),
    };
    sections([
        table(["", "taken", "written", "in all", "no later one needs"], 2, checkpoints.collect()),
        table(["operator", "state", "last checkpoint", "earlier ones"], 2, holders.collect()),
        line(format!("{} stored{unlisted}", bytes(listing.stored_bytes))),
    ])
}

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let findings = diagnosis.findings.iter().map(|finding| {
        let state = finding.state.as_ref().map(|state| format!(", state `{state}`")).unwrap_or_default();
        let forecast = finding.forecast.as_ref().map(|forecast| format!("  forecast: {}", forecast.summary));
        let lines = [
            format!("{}: operator `{}`{state}", finding.kind, finding.operator),
            format!("  evidence: {}", finding.summary),
        ];
        lines.into_iter().chain(forecast).chain([format!("  fix:      {}", finding.fix)]).map(line).collect()
    });
    sections(findings.chain([line(diagnosis.summary.clone())]))
}

pub fn sizes(sizes: &Sizes, by_task: bool) -> String {
    let row = |operator: &str, state: &str, type_name: &str, usage: Usage| {
        let marked = |figure: String| if usage.is_estimate { format!("~{figure}") } else { figure };
        let [keys, entries] = [usage.keys, usage.entries].map(grouped).map(marked);
        let [live, expired] = [usage.live_bytes, usage.expired_bytes].map(bytes).map(marked);
        [operator.into(), state.into(), type_name.into(), keys, entries, live, expired, bytes(usage.disk_bytes)]
    };
    let (mut rows, mut has_estimates) = (Vec::new(), false);
    for (id, state) in
        sizes.operators.iter().flat_map(|(id, operator)| operator.states.iter().map(move |state| (id, state)))
    {
        has_estimates |= state.usage.is_estimate;
        rows.push(row(id, &state.name, &state.type_name, state.usage));
        let tasks = state.tasks.iter().enumerate().filter(|_| by_task);
        rows.extend(tasks.map(|(task, &usage)| row("", &format!("  task {task}"), "", usage)));
    }
    let splits = sizes.splits.iter().map(|split| {
        let watermark = split.watermark.map_or("none".to_owned(), |time| time.to_string());
        [
            split.input.clone(),
            split.split.clone(),
            watermark,
            if split.is_active { "active" } else { "idle" }.to_owned(),
        ]
    });
    let note = if has_estimates { "; ~ marks an estimate, and --exact counts everything" } else { "" };
    sections([
        table(["operator", "state", "type", "keys", "entries", "live", "expired", "on disk"], 3, rows),
        table(["input", "split", "watermark", ""], 4, splits.collect()),
        line(format!("as of checkpoint {}{note}", sizes.checkpoint)),
    ])
}

pub fn top(sizes: &Sizes) -> String {
    let (mut largest, mut hottest, mut has_estimates) = (Vec::new(), Vec::new(), false);
    for (id, operator) in &sizes.operators {
        for state in &operator.states {
            has_estimates |= state.usage.is_estimate;
            largest.extend(state.largest.iter().map(|key| {
                [
                    id.clone(),
                    state.name.clone(),
                    in_window(&key.key, key.window),
                    grouped(key.entries),
                    bytes(key.bytes),
                ]
            }));
        }
        hottest.extend(operator.traffic.hottest.iter().map(|key| {
            let share = 100.0 * key.records as f64 / operator.traffic.keyed_records as f64;
            [id.clone(), key.key.clone(), format!("~{}", grouped(key.records)), format!("~{share:.1}%")]
        }));
    }
    let note = if has_estimates { "; the largest keys are those of a sample, and --exact reads them all" } else { "" };
    sections([
        table(["operator", "state", "largest keys", "entries", "size"], 3, largest),
        table(["operator", "hottest keys", "recent records", "share"], 2, hottest),
        line(format!("as of checkpoint {}{note}", sizes.checkpoint)),
    ])
}

pub fn key(found: &KeyState) -> String {
    let window = |window: Option<i64>| window.map(|number| number.to_string()).unwrap_or_default();
    let states = found.states.iter().map(|state| {
        let value = format!("{}{}", state.value, if state.is_cut { " …" } else { "" });
        [state.operator.clone(), state.task.to_string(), state.state.clone(), window(state.window), value]
    });
    let timers = found.timers.iter().map(|timer| {
        let clock = format!("{:?} time", timer.domain).to_lowercase();
        [timer.operator.clone(), clock, window(timer.window), timer.time.to_string()]
    });
    let note = match found {
        KeyState { is_cut: true, .. } => "there is more; `weir state export` has it all\n",
        KeyState { states, timers, .. } if states.is_empty() && timers.is_empty() => "nothing is stored\n",
        _ => "",
    };
    sections([
        table(["operator", "task", "state", "window", "value"], 5, states.collect()),
        table(["operator", "timer", "window", "due"], 4, timers.collect()),
        note.to_owned(),
    ])
}

pub fn diff(diff: &Diff) -> String {
    let counts = diff.states.iter().map(|state| {
        let [added, removed, changed, unchanged] =
            [state.added, state.removed, state.changed, state.unchanged].map(grouped);
        [state.operator.clone(), state.state.clone(), added, removed, changed, unchanged]
    });
    let changes = diff.states.iter().flat_map(|state| {
        state.examples.iter().map(|change| {
            let [before, after] = [&change.before, &change.after].map(|side| side.as_deref().unwrap_or("-").to_owned());
            let key = in_window(change.key.as_deref().unwrap_or("(a task)"), change.window);
            [state.operator.clone(), state.state.clone(), key, before, after]
        })
    });
    sections([
        table(["operator", "state", "added", "removed", "changed", "unchanged"], 2, counts.collect()),
        table(["operator", "state", "key", "before", "after"], 5, changes.collect()),
        line(format!("from checkpoint {} to checkpoint {}", diff.from, diff.to)),
    ])
}
