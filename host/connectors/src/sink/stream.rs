//! A stream that several tasks write to, such as standard output.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::Mutex;
use weir_records::Printable;

use super::{Target, Writer};
use crate::{Error, Result};

/// `PIPE_BUF`: a pipe that has any room takes this much without blocking.
const PROMPT_BYTES: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// A stream that several tasks write whole lines to. It is not exactly-once.
#[derive(Clone)]
pub struct SharedStream(Arc<Mutex<OpenStream>>);

struct OpenStream {
    stream: Stream,
    has_begun: bool,
}

enum Stream {
    StandardOutput { is_terminal: bool },
    Other(Box<dyn AsyncWrite + Send + Unpin>),
}

impl SharedStream {
    /// Shares a stream.
    pub fn new(stream: impl AsyncWrite + Send + Unpin + 'static) -> Self {
        Self::of(Stream::Other(Box::new(stream)))
    }

    /// Shares the process's standard output. On a terminal, control characters are shown and not obeyed.
    pub fn standard_output() -> Self {
        Self::of(Stream::StandardOutput { is_terminal: io::stdout().is_terminal() })
    }

    fn of(stream: Stream) -> Self {
        Self(Arc::new(Mutex::new(OpenStream { stream, has_begun: false })))
    }

    /// A writer for one task.
    pub fn writer(&self) -> Writer {
        Writer::to(Target::Stream(self.clone()))
    }

    /// Writes whole lines, after the header if they are the first.
    pub(super) async fn write(&self, header: &[u8], lines: &[u8]) -> Result<()> {
        let mut open = self.0.lock().await;
        if !std::mem::replace(&mut open.has_begun, true) && !header.is_empty() {
            open.stream.write(header).await?;
        }
        open.stream.write(lines).await
    }
}

impl Stream {
    async fn write(&mut self, lines: &[u8]) -> Result<()> {
        let written = match self {
            Self::StandardOutput { is_terminal: false } => print_async(lines).await,
            Self::StandardOutput { is_terminal: true } => {
                let text = String::from_utf8_lossy(lines);
                let shown: String = text.lines().map(|line| format!("{}\n", Printable(line))).collect();
                print_async(shown.as_bytes()).await
            }
            Self::Other(stream) => stream.write_all(lines).await.and(stream.flush().await),
        };
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => Error::OutputClosed,
            _ => Error::at("standard output")(error),
        })
    }
}

async fn print_async(lines: &[u8]) -> io::Result<()> {
    // For a few rows, going to another thread and back costs more than all the rest of their handling.
    if lines.len() <= PROMPT_BYTES && has_room() {
        return print(lines);
    }
    let lines = lines.to_vec();
    tokio::task::spawn_blocking(move || print(&lines)).await?
}

/// Asking leaves the descriptor as it is. Making it non-blocking would change it for every process that shares it.
fn has_room() -> bool {
    poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], Some(&Timespec::default())) == Ok(1)
}

fn print(lines: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(lines)?;
    stdout.flush()
}
