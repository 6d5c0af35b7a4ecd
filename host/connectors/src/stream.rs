//! A source that can be read only once, such as standard input or a named pipe.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use crate::framing::Framer;
use crate::layers::{Lines, read_some};
use crate::{Chunk, Error, NewSplit, ReadOptions, Result, Source, SourceEvent, SplitId};

const ONLY_SPLIT: SplitId = SplitId(0);

/// A followed stream counts as caught up once it has been silent for this long.
const CATCH_UP_SILENCE: Duration = Duration::from_millis(250);

/// The most that one read takes, which is what a pipe holds, and how many reads may wait for the job.
const READ_BYTES: usize = 64 << 10;
const READS_AHEAD: usize = 16;

/// One split with no position, so it is not exactly-once. Records are passed on as soon as they are whole.
///
/// Reads that have had to wait make one chunk, so a job that falls behind gets larger batches and catches up.
pub struct StreamSource {
    reads: mpsc::Receiver<Vec<u8>>,
    /// How the reading ended, until that has been acted on.
    outcome: Option<oneshot::Receiver<io::Result<()>>>,
    framer: Framer,
    pending: Vec<u8>,
    chunk_bytes: usize,
    idle_timeout: Option<Duration>,
    is_announced: bool,
    is_idle: bool,
    awaits_catch_up: bool,
}

impl StreamSource {
    /// Reads what `open` gives, on a thread of its own, since opening a pipe and reading it may block for ever.
    pub fn new<R: Read + Send + 'static>(
        name: &str,
        open: impl FnOnce() -> io::Result<R> + Send + 'static,
        options: &ReadOptions,
    ) -> Self {
        let ((sender, reads), (report, outcome)) = (mpsc::channel(READS_AHEAD), oneshot::channel());
        let read_bytes = options.chunk_bytes.min(READ_BYTES);
        std::thread::spawn(move || {
            report.send(open().and_then(Lines::of).and_then(|lines| pump(lines.text, read_bytes, &sender)))
        });
        Self {
            reads,
            outcome: Some(outcome),
            framer: Framer::new(ONLY_SPLIT, name.into(), options.format, Arc::clone(&options.needed_fields)),
            pending: Vec::new(),
            chunk_bytes: options.chunk_bytes,
            idle_timeout: options.idle_timeout,
            is_announced: false,
            is_idle: false,
            awaits_catch_up: options.follow,
        }
    }

    /// Nothing is lost if this is cancelled.
    async fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        while let Some(bytes) = self.reads.recv().await {
            let enough = self.pending.len() + self.chunk_bytes;
            self.pending.extend(bytes);
            while self.pending.len() < enough
                && let Ok(bytes) = self.reads.try_recv()
            {
                self.pending.extend(bytes);
            }
            if let Some(chunk) = self.framer.cut(&mut self.pending, false)? {
                return Ok(Some(chunk));
            }
        }
        let Some(mut outcome) = self.outcome.take() else { return Ok(None) };
        let outcome = outcome.try_recv().expect("the outcome is sent before the reads end");
        outcome.map_err(|cause| unreadable(&self.framer.name, cause))?;
        self.framer.cut(&mut self.pending, true)
    }
}

fn pump(mut stream: impl Read, read_bytes: usize, sender: &mpsc::Sender<Vec<u8>>) -> io::Result<()> {
    let mut buffer = vec![0; read_bytes];
    loop {
        let length = read_some(&mut stream, &mut buffer)?;
        if length == 0 || sender.blocking_send(buffer[..length].to_vec()).is_err() {
            return Ok(());
        }
    }
}

fn unreadable(name: &str, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::CutShort { split: name.to_owned() },
        _ => Error::at(name)(cause),
    }
}

#[async_trait::async_trait]
impl Source for StreamSource {
    async fn next(&mut self, _laggard: Option<SplitId>) -> Result<Option<SourceEvent>> {
        if !std::mem::replace(&mut self.is_announced, true) {
            return Ok(Some(SourceEvent::Found(vec![NewSplit {
                id: ONLY_SPLIT,
                name: Arc::clone(&self.framer.name),
                preview: None,
            }])));
        }
        let patience =
            if self.awaits_catch_up { Some(CATCH_UP_SILENCE) } else { self.idle_timeout.filter(|_| !self.is_idle) };
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), self.next_chunk()).await {
            Ok(chunk) => {
                self.is_idle = false;
                Ok(chunk?.map(SourceEvent::Records))
            }
            Err(_) if std::mem::take(&mut self.awaits_catch_up) => Ok(Some(SourceEvent::CaughtUp)),
            Err(_) => {
                self.is_idle = true;
                Ok(Some(SourceEvent::Idle(ONLY_SPLIT)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a piece for each read. At the read after the last it says so, and fails.
    struct Pieces(std::vec::IntoIter<&'static str>, std::sync::mpsc::Sender<()>);

    impl Read for Pieces {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let Some(piece) = self.0.next() else {
                self.1.send(()).unwrap();
                return Err(io::Error::other("the cable is out"));
            };
            piece.as_bytes().read(buffer)
        }
    }

    #[tokio::test]
    async fn reads_that_have_waited_make_one_chunk_and_a_failure_comes_after_them() {
        let (sender, all_read) = std::sync::mpsc::channel();
        let pieces = Pieces(vec!["{}\n{", "}\n", "{}\n{\"cut"].into_iter(), sender);
        let mut source = StreamSource::new("pipe", || Ok(pieces), &ReadOptions::default());
        all_read.recv().unwrap();
        assert_eq!(source.next_chunk().await.unwrap().unwrap().bytes, b"{}\n{}\n{}\n");
        assert!(source.next_chunk().await.is_err_and(|error| error.to_string().contains("the cable is out")));
    }
}
