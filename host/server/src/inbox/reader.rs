//! Reads an inbox, as a job's source. Like a file's, its reads come from the page cache and block the task.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use weir_connectors::{Chunk, FormatName, NewSplit, Position, ReadOptions, Source, SourceEvent, SplitId};

use super::Inbox;
use super::entry::Header;
use super::segments::Segment;
use crate::lock;

const ONLY_SPLIT: SplitId = SplitId(0);

pub(crate) struct Reader {
    inbox: Arc<Inbox>,
    offset: u64,
    /// The segment that holds the offset, or did.
    open: Option<(Segment, File)>,
}

impl Reader {
    pub fn new(inbox: &Arc<Inbox>, offset: u64) -> Self {
        Self { inbox: Arc::clone(inbox), offset, open: None }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The source for a job that goes on from here.
    pub fn into_source(self, options: &ReadOptions) -> Box<dyn Source> {
        self.inbox.read.store(self.offset, Relaxed);
        let (chunk_bytes, idle_timeout) = (options.chunk_bytes, options.idle_timeout);
        Box::new(Follower { reader: self, chunk_bytes, idle_timeout, stage: Stage::Unannounced })
    }

    /// The next durable entries, as their format, their first line and their bodies. JSON lines are joined until they
    /// have `enough_bytes`; CSV cannot be, as each body has its own header.
    pub fn read(&mut self, enough_bytes: usize) -> io::Result<Option<(FormatName, u64, Vec<u8>)>> {
        let (end, mut bodies, mut first) = (*self.inbox.durable.borrow(), Vec::new(), None::<Header>);
        if self.offset > end {
            return Err(io::Error::other("it ends before the place that the job's checkpoint has"));
        }
        while self.offset < end && bodies.len() < enough_bytes {
            let (file, within) = self.seek()?;
            let header = Header::read(file, within)?;
            if first.is_some_and(|first| [first.format, header.format].contains(&FormatName::Csv)) {
                break;
            }
            header.read_body(file, within, &mut bodies)?;
            first.get_or_insert(header);
            self.offset += header.entry_bytes();
        }
        Ok(first.map(|first| (first.format, first.first_line, bodies)))
    }

    /// The file that holds the offset, and where it is in that.
    fn seek(&mut self) -> io::Result<(&File, u64)> {
        let holds_offset = |segment: &Segment| (segment.start..segment.end).contains(&self.offset);
        if !self.open.as_ref().is_some_and(|(segment, _)| holds_offset(segment)) {
            let segment = lock(&self.inbox.log).0.all.iter().rfind(|segment| holds_offset(segment)).copied();
            let segment =
                segment.ok_or_else(|| io::Error::other("records that the job has yet to read are missing"))?;
            // The last segment is found again each time that it has grown.
            let same = self.open.take().filter(|(open, _)| open.start == segment.start).map(|(_, file)| file);
            let file = same.map_or_else(|| File::open(segment.path(&self.inbox.folder)), Ok)?;
            self.open = Some((segment, file));
        }
        let (segment, file) = self.open.as_ref().expect("a segment is open");
        Ok((file, self.offset - segment.start))
    }
}

#[derive(PartialEq)]
enum Stage {
    Unannounced,
    CatchingUp,
    Following,
    Idle,
}

struct Follower {
    reader: Reader,
    chunk_bytes: usize,
    idle_timeout: Option<Duration>,
    stage: Stage,
}

#[async_trait::async_trait]
impl Source for Follower {
    async fn next(&mut self, _laggard: Option<SplitId>) -> weir_connectors::Result<Option<SourceEvent>> {
        let inbox = Arc::clone(&self.reader.inbox);
        let name: Arc<str> = inbox.input.as_str().into();
        if self.stage == Stage::Unannounced {
            self.stage = Stage::CatchingUp;
            return Ok(Some(SourceEvent::Found(vec![NewSplit { id: ONLY_SPLIT, name, preview: None }])));
        }
        loop {
            let unreadable = |cause| weir_connectors::Error::Io { path: inbox.folder.clone(), cause };
            if let Some((format, first_line, bodies)) = self.reader.read(self.chunk_bytes).map_err(unreadable)? {
                let offset = self.reader.offset;
                inbox.read.store(offset, Relaxed);
                let Some(mut chunk) = Chunk::whole(ONLY_SPLIT, Arc::clone(&name), format, bodies) else {
                    continue;
                };
                (chunk.first_line, chunk.position) =
                    (first_line, Some(Position::Log { log: inbox.id.clone(), offset }));
                if self.stage == Stage::Idle {
                    self.stage = Stage::Following;
                }
                return Ok(Some(SourceEvent::Records(chunk)));
            }
            if self.stage == Stage::CatchingUp {
                self.stage = Stage::Following;
                return Ok(Some(SourceEvent::CaughtUp));
            }
            let patience = self.idle_timeout.filter(|_| self.stage != Stage::Idle).unwrap_or(Duration::MAX);
            let (mut durable, offset) = (inbox.durable.subscribe(), self.reader.offset);
            if tokio::time::timeout(patience, durable.wait_for(|&end| end > offset)).await.is_err() {
                self.stage = Stage::Idle;
                return Ok(Some(SourceEvent::Idle(ONLY_SPLIT)));
            }
        }
    }
}
