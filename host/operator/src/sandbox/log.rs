//! A guest's log lines, from the `log` interface and from standard output and error, bounded in size and rate.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::{fmt, io};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use weir_records::Timestamp;

const LONGEST_LINE: usize = 8 << 10;
const BURST_LINES: usize = 1000;
const MILLIS_PER_LINE: i64 = 10;

/// How much a log line matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["debug", "info", "warn", "error"][*self as usize])
    }
}

/// A line that a guest has logged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogLine {
    /// How much it matters.
    pub level: Level,
    /// The guest's text, which may hold any character.
    pub message: String,
}

/// The lines of one operator that have not been taken yet.
#[derive(Clone)]
pub(crate) struct Log(Arc<Mutex<Lines>>);

struct Lines {
    least: Level,
    lines: Vec<LogLine>,
    /// The start of a line on standard output, and on standard error.
    unfinished: [Vec<u8>; 2],
    allowed: usize,
    refilled_at: Timestamp,
    dropped: u64,
}

/// The log at one moment, to go back to.
pub(crate) struct Mark {
    lines: usize,
    dropped: u64,
}

impl Log {
    pub fn new(least: Level) -> Self {
        let (lines, unfinished, dropped) = Default::default();
        Self(Arc::new(Mutex::new(Lines {
            least,
            lines,
            unfinished,
            allowed: BURST_LINES,
            refilled_at: Timestamp::MIN,
            dropped,
        })))
    }

    pub fn write(&self, level: Level, message: &str) {
        self.lock().push(level, message);
    }

    pub fn mark(&self) -> Mark {
        let log = self.lock();
        Mark { lines: log.lines.len(), dropped: log.dropped }
    }

    /// Forgets what a call logged, as its rows will be handled again.
    pub fn rewind(&self, mark: &Mark) {
        let mut log = self.lock();
        log.allowed += log.lines.len() - mark.lines;
        log.lines.truncate(mark.lines);
        log.dropped = mark.dropped;
        log.unfinished = Default::default();
    }

    pub fn take(&self, now: Timestamp) -> Vec<LogLine> {
        let mut log = self.lock();
        [Level::Info, Level::Warn].into_iter().for_each(|level| log.finish_line(level));
        let elapsed = now.0.saturating_sub(log.refilled_at.0);
        if elapsed >= 1000 {
            log.allowed = BURST_LINES.min(log.allowed.saturating_add((elapsed / MILLIS_PER_LINE) as usize));
            log.refilled_at = now;
            let dropped = std::mem::take(&mut log.dropped);
            if dropped > 0 {
                log.lines.push(LogLine { level: Level::Warn, message: format!("{dropped} log lines were dropped") });
            }
        }
        std::mem::take(&mut log.lines)
    }

    pub(super) fn stream(&self, level: Level) -> Stream {
        Stream { log: self.clone(), level }
    }

    fn lock(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lines {
    fn push(&mut self, level: Level, message: &str) {
        if level < self.least {
            return;
        }
        if self.allowed == 0 {
            self.dropped += 1;
            return;
        }
        self.allowed -= 1;
        self.lines.push(LogLine { level, message: message[..message.floor_char_boundary(LONGEST_LINE)].to_owned() });
    }

    fn push_bytes(&mut self, level: Level, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let line = &mut self.unfinished[usize::from(level == Level::Warn)];
            line.extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - line.len())]);
            if piece.ends_with(b"\n") {
                self.finish_line(level);
            }
        }
    }

    fn finish_line(&mut self, level: Level) {
        let line = std::mem::take(&mut self.unfinished[usize::from(level == Level::Warn)]);
        if !line.is_empty() {
            self.push(level, String::from_utf8_lossy(&line).trim_end());
        }
    }
}

/// Standard output or error.
#[derive(Clone)]
pub(super) struct Stream {
    log: Log,
    level: Level,
}

impl IsTerminal for Stream {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stream {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Stream {
    async fn ready(&mut self) {}
}

impl OutputStream for Stream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.log.lock().push_bytes(self.level, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.log.lock().push_bytes(self.level, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
