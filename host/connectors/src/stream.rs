//! A source that can be read only once, such as standard input or a named pipe.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;

use crate::framing::Framer;
use crate::layers::{Lines, read_some};
use crate::{Chunk, Error, NewSplit, ReadOptions, Result, Source, SourceEvent, SplitId};

const ONLY_SPLIT: SplitId = SplitId(0);

/// A followed stream counts as caught up once it has been silent for this long.
const CATCH_UP_SILENCE: Duration = Duration::from_millis(250);

/// One split with no position, so it is not exactly-once. Records are passed on as soon as they are whole.
pub struct StreamSource {
    name: Arc<str>,
    chunks: mpsc::Receiver<Result<Chunk>>,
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
        let name: Arc<str> = name.into();
        let (sender, chunks) = mpsc::channel(2);
        let framer = Framer::new(ONLY_SPLIT, Arc::clone(&name), options.format, Arc::clone(&options.needed_fields));
        let chunk_bytes = options.chunk_bytes;
        std::thread::spawn(move || {
            let lines = open().and_then(Lines::of).map_err(|cause| unreadable(&framer.name, cause));
            if let Err(error) = lines.and_then(|lines| pump(lines.text, framer, chunk_bytes, &sender)) {
                drop(sender.blocking_send(Err(error)));
            }
        });
        Self {
            name,
            chunks,
            idle_timeout: options.idle_timeout,
            is_announced: false,
            is_idle: false,
            awaits_catch_up: options.follow,
        }
    }
}

fn pump(
    mut stream: impl Read,
    mut framer: Framer,
    chunk_bytes: usize,
    sender: &mpsc::Sender<Result<Chunk>>,
) -> Result<()> {
    let (mut buffer, mut pending) = (vec![0; chunk_bytes], Vec::new());
    loop {
        let length = read_some(&mut stream, &mut buffer).map_err(|cause| unreadable(&framer.name, cause))?;
        pending.extend_from_slice(&buffer[..length]);
        let has_no_reader =
            framer.cut(&mut pending, length == 0)?.is_some_and(|chunk| sender.blocking_send(Ok(chunk)).is_err());
        if length == 0 || has_no_reader {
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
                name: Arc::clone(&self.name),
                preview: None,
            }])));
        }
        let patience =
            if self.awaits_catch_up { Some(CATCH_UP_SILENCE) } else { self.idle_timeout.filter(|_| !self.is_idle) };
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), self.chunks.recv()).await {
            Ok(chunk) => {
                self.is_idle = false;
                Ok(chunk.transpose()?.map(SourceEvent::Records))
            }
            Err(_) if std::mem::take(&mut self.awaits_catch_up) => Ok(Some(SourceEvent::CaughtUp)),
            Err(_) => {
                self.is_idle = true;
                Ok(Some(SourceEvent::Idle(ONLY_SPLIT)))
            }
        }
    }
}
