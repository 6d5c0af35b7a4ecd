//! A job's latest log lines, in memory.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Instant;

use tokio::sync::watch;
use weir_operator::Level;

use crate::lock;
use crate::model::LogLine;

const MOST_LINES: usize = 1000;
const MOST_BYTES: usize = 256 << 10;
/// A tenant may log this many seconds' worth at once.
const BURST_SECONDS: f64 = 10.0;

#[derive(Default)]
pub(crate) struct Log(watch::Sender<Lines>);

#[derive(Default)]
struct Lines {
    lines: VecDeque<LogLine>,
    bytes: usize,
    written: u64,
    /// When a line last said that others are being dropped.
    warned_at: Option<Instant>,
}

impl Log {
    pub fn write(&self, level: Level, operator: Option<&str>, message: String) {
        self.0.send_modify(|log| {
            log.written += 1;
            log.bytes += message.len();
            log.lines.push_back(LogLine {
                number: log.written,
                time: crate::now().to_string(),
                level: level.to_string(),
                operator: operator.map(str::to_owned),
                message,
            });
            while log.lines.len() > MOST_LINES || log.bytes > MOST_BYTES && log.lines.len() > 1 {
                log.bytes -= log.lines.pop_front().map_or(0, |line| line.message.len());
            }
        });
    }

    /// Says that a line has been dropped, unless that was said a moment ago.
    pub fn note_dropped(&self, quota: impl FnOnce() -> String) {
        let is_due = self.0.send_if_modified(|log| {
            let is_due = log.warned_at.is_none_or(|then| then.elapsed().as_secs_f64() > BURST_SECONDS);
            log.warned_at = if is_due { Some(Instant::now()) } else { log.warned_at };
            is_due
        });
        if is_due {
            self.write(Level::Warn, None, format!("lines over {} a second are being dropped", quota()));
        }
    }

    /// The lines after the one of this number. A number that is yet to come is from before a restart of the server.
    pub fn after(&self, number: u64) -> Vec<LogLine> {
        let log = self.0.borrow();
        log.lines.iter().filter(|line| line.number > number || number > log.written).cloned().collect()
    }

    pub async fn wait_beyond(&self, number: u64) {
        self.0.subscribe().wait_for(|log| log.written != number).await.ok();
    }
}

/// The lines that all of a tenant's guests may still log: a bucket of tokens, kept as how far it is from full.
pub(crate) struct LogAllowance(Mutex<(f64, Instant)>);

impl Default for LogAllowance {
    fn default() -> Self {
        Self(Mutex::new((0.0, Instant::now())))
    }
}

impl LogAllowance {
    pub fn take(&self, lines_per_second: usize) -> bool {
        let (owed_seconds, since) = &mut *lock(&self.0);
        *owed_seconds = (*owed_seconds - std::mem::replace(since, Instant::now()).elapsed().as_secs_f64()).max(0.0);
        let has_room = *owed_seconds < BURST_SECONDS;
        *owed_seconds += if has_room { 1.0 / lines_per_second as f64 } else { 0.0 };
        has_room
    }
}
