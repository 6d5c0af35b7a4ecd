//! Printing: results to standard output, and all else to standard error.

use std::fmt::Arguments;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use bytesize::ByteSize;
use weir_checkpoint::Size;
use weir_job::{Notice, Summary};
use weir_operator::{Level, LogLine};
use weir_records::Printable;
use weir_server::Console;

use crate::arguments::Json;
use crate::logging;

/// Whether a progress line is on the terminal, to be erased before anything else is written.
static SHOWS_PROGRESS: Mutex<bool> = Mutex::new(false);

static CONSOLE: OnceLock<Arc<Console>> = OnceLock::new();

/// Has every later line shown in the console too.
pub fn copy_to(console: Arc<Console>) {
    CONSOLE.set(console).ok();
}

/// Prints a line. In a log, its first word gives its level.
pub fn say(line: Arguments<'_>) {
    let text = line.to_string();
    let (level, message) = match text.split_once(": ") {
        Some(("error", message)) => (Level::Error, message),
        Some(("warning", message)) => (Level::Warn, message),
        Some(("note", message)) => (Level::Info, message),
        _ => (Level::Info, &*text),
    };
    log(level, None, message, || printable(&text));
}

fn log(level: Level, operator: Option<&str>, message: &str, for_terminal: impl FnOnce() -> String) {
    CONSOLE.get().into_iter().for_each(|console| console.log(level, operator, message.to_owned()));
    if logging::is_json() { logging::write(level, operator, message) } else { print(&for_terminal(), false) }
}

/// Lines that are safe on a terminal. File names come from outside too, and so may any part of a message.
pub fn printable(text: &str) -> String {
    text.split('\n').map(|line| format!("{}\n", Printable(line))).collect()
}

/// Prints a result.
pub fn show(text: &str) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(printable(text).as_bytes())?)
}

pub fn show_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", serde_json::to_string(value)?)?)
}

/// Prints a result that people get only a note of.
pub fn offer_json(json: Json, value: &impl serde::Serialize) -> anyhow::Result<()> {
    if json.is_wanted { show_json(value) } else { Ok(()) }
}

/// Whether printing failed as it does in `weir output | head`, where the reader has all that it wants.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Lets a command go on once its reader has gone, where its exit status is still to be decided.
pub fn despite_closed_pipe(printed: anyhow::Result<()>) -> anyhow::Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

pub fn show_table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> anyhow::Result<()> {
    Ok(io::stdout().write_all(aligned(header, N, rows.collect()).as_bytes())?)
}

/// Rows under a heading. The first `texts` columns are aligned to the left, and the rest, of figures, to the right.
pub fn aligned<const N: usize>(heading: [&str; N], texts: usize, rows: Vec<[String; N]>) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| Printable(&cell).to_string()));
    let rows: Vec<_> = [heading.map(str::to_uppercase)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(100);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).enumerate().map(|(column, (cell, width))| match column < texts {
            true => format!("{cell:width$}  "),
            false => format!("{cell:>width$}  "),
        });
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

fn print(text: &str, is_progress: bool) {
    let mut shows_progress = SHOWS_PROGRESS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let erase = if std::mem::replace(&mut *shows_progress, is_progress) { "\r\x1b[2K" } else { "" };
    // With standard error closed there is nobody to tell.
    drop(io::stderr().write_all(format!("{erase}{text}").as_bytes()));
}

pub fn progress(summary: &Summary, records_per_second: f64) {
    let watermark = summary.watermark.map(|time| format!(", at {time}")).unwrap_or_default();
    let (read, written) = (grouped(summary.records_read), grouped(summary.rows_written));
    // Wrapping is off while it is drawn, as a line that has wrapped cannot be erased.
    print(&format!("\x1b[?7l{read} in, {written} out, {}{watermark}\x1b[?7h", rate(records_per_second)), true);
}

pub fn notice(notice: Notice<'_>, quiet: bool, verbose: bool) {
    match notice {
        Notice::Restored { checkpoint, is_savepoint, took } if !quiet => {
            let what = if is_savepoint { "started from the savepoint of" } else { "resumed from" };
            say(format_args!("{what} checkpoint {checkpoint} in {:.2} s", took.as_secs_f64()));
        }
        Notice::Checkpointed { manifest, took, pause } if verbose && logging::is_json() => {
            let Size { delta_bytes, full_bytes } = manifest.size();
            let (seconds, pause_seconds) = (took.as_secs_f64(), pause.as_secs_f64());
            tracing::info!(checkpoint = manifest.id, delta_bytes, full_bytes, seconds, pause_seconds, "checkpointed");
        }
        Notice::Checkpointed { manifest, took, pause } if verbose => {
            let size = manifest.size();
            let (id, delta, full) = (manifest.id, ByteSize(size.delta_bytes), ByteSize(size.full_bytes));
            let (took, pause) = (took.as_secs_f64() * 1e3, pause.as_secs_f64() * 1e3);
            say(format_args!("checkpoint {id}: wrote {delta} of {full} in {took:.0} ms, pausing for {pause:.2} ms"));
        }
        Notice::SkippedDamage(damage) => say(format_args!("warning: {damage}")),
        Notice::Dropped(part) => say(format_args!("note: the saved state of {part} has been discarded")),
        Notice::UnusedCheckpoints(folder) => {
            let folder = folder.display();
            say(format_args!("note: this run starts from nothing; for the saved state, add --checkpoint-dir {folder}"));
        }
        Notice::CodeChanged { operator } => {
            say(format_args!("note: operator `{operator}` has changed; earlier output is not recomputed"));
        }
        Notice::Trouble(problem) => say(format_args!("warning: {problem}; trying again")),
        Notice::TroubleOver(problem) => {
            say(format_args!("note: {} works again", problem.split_once(": ").map_or(problem, |(end, _)| end)));
        }
        Notice::AlwaysAbsent { field, input } if !quiet => {
            say(format_args!("warning: no record of `{input}` had the optional field `{}`", Printable(field)));
        }
        Notice::HeldBack { split, input } => {
            say(format_args!(
                "warning: {} is silent and holds back event time; see `idle-timeout` under [inputs.{input}]",
                Printable(split)
            ));
        }
        Notice::Log { operator, line } if !quiet || line.level >= Level::Warn => {
            let LogLine { level, message, .. } = line;
            let lines = || message.lines().map(|text| printable(&format!("[{operator}] {level}: {text}"))).collect();
            log(level, Some(operator), &message, lines);
        }
        _ => {}
    }
}

pub fn summary(summary: &Summary, took: Duration, checkpoints: Option<&str>, quiet: bool) {
    let (seconds, ending) = (took.as_secs_f64(), if summary.was_stopped { "stopped" } else { "done" });
    if !quiet && logging::is_json() {
        let Summary { records_read, rows_written, dead_letters, late_records, .. } = *summary;
        tracing::info!(records_read, rows_written, dead_letters, late_records, seconds, "{ending}");
    } else if !quiet {
        let speed =
            if seconds >= 0.25 { format!(" ({})", rate(summary.records_read as f64 / seconds)) } else { String::new() };
        let saved = checkpoints.map(|location| format!("; state is saved in {location}")).unwrap_or_default();
        let (read, written) = (counted(summary.records_read, "record"), counted(summary.rows_written, "row"));
        say(format_args!("{ending}: {read} in, {written} out, in {seconds:.2} s{speed}{saved}"));
    }
    if summary.dead_letters > 0 {
        say(format_args!(
            "warning: {} set aside in the dead-letter folder",
            counted(summary.dead_letters, "bad record")
        ));
    }
    if summary.late_records > 0 {
        say(format_args!("warning: {} came too late for a window", counted(summary.late_records, "record")));
    }
    if summary.has_open_processing_timers && !summary.was_stopped {
        say(format_args!(
            "warning: timers or windows on processing time are still open; the end of input does not fire them"
        ));
    }
}

fn rate(per_second: f64) -> String {
    if per_second >= 1e6 { format!("{:.1} M/s", per_second / 1e6) } else { format!("{}/s", grouped(per_second as u64)) }
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}
