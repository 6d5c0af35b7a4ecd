//! What every source offers.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use weir_records::{Format, Messages, Timestamp};

use crate::framing::Framer;
use crate::kafka::PartitionPosition;
use crate::{Confinement, FilePosition, Place, Result};

/// A part of an input with an order and a watermark of its own, such as one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SplitId(pub usize);

/// Where to go on reading a split.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Position {
    /// In a file.
    File(FilePosition),
    /// In a log of numbered entries.
    Log {
        /// What tells that log from any other.
        log: String,
        /// The next entry to read.
        offset: u64,
    },
    /// In a partition of a Kafka topic.
    Partition(PartitionPosition),
}

impl Position {
    /// The split's name and the offset, which are equal for any two readers that have come as far.
    pub fn reached(&self) -> (String, u64) {
        match self {
            Self::File(at) => (at.name.clone(), at.offset),
            Self::Log { log, offset } => (log.clone(), *offset),
            Self::Partition(at) => (format!("{}/{}", at.topic, at.partition), at.offset),
        }
    }

    /// The position, if it is in a file.
    pub fn as_file(&self) -> Option<&FilePosition> {
        if let Self::File(position) = self { Some(position) } else { None }
    }

    /// The position, if it is in a Kafka topic.
    pub fn as_partition(&self) -> Option<&PartitionPosition> {
        if let Self::Partition(position) = self { Some(position) } else { None }
    }
}

/// A format that a job can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FormatName {
    /// JSON lines.
    Jsonl,
    /// CSV with a header.
    Csv,
}

/// How to read an input.
#[derive(Debug, Clone)]
pub struct ReadOptions {
    /// The format. Without it, a file's extension tells, or else its first character.
    pub format: Option<FormatName>,
    /// The fields that every record must have, which tell a CSV header from a title above it.
    pub needed_fields: Arc<[String]>,
    /// About how large a chunk is, when that much is ready.
    pub chunk_bytes: usize,
    /// Whether to read a folder's files side by side, and not one after another.
    pub interleave: bool,
    /// Whether to wait for appended lines and new files. It implies `interleave`.
    pub follow: bool,
    /// How long a split may have nothing to read before it is reported as idle.
    pub idle_timeout: Option<Duration>,
    /// The folder that paths are relative to, and that they cannot leave.
    pub confinement: Option<Confinement>,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            format: None,
            needed_fields: Arc::default(),
            chunk_bytes: 256 << 10,
            interleave: false,
            follow: false,
            idle_timeout: None,
            confinement: None,
        }
    }
}

/// Whole records of one split.
#[derive(Debug)]
pub struct Chunk {
    /// The split.
    pub split: SplitId,
    /// What users know the split by.
    pub split_name: Arc<str>,
    /// How the records are laid out.
    pub format: Format,
    /// Where to go on from once they have been handled, if the source can be read again.
    pub position: Option<Position>,
    pub(crate) bytes: Vec<u8>,
    /// The length of any byte-order mark and header.
    pub(crate) preamble: usize,
    /// The line that it starts at, from 1.
    pub first_line: u64,
    /// The records and their partition, where they are messages and not text.
    pub(crate) messages: Option<Box<(PartitionPosition, Messages)>>,
}

impl Chunk {
    /// All of a request that is in memory, unless it is blank. Any CSV header is its first line.
    pub fn whole(split: SplitId, name: Arc<str>, format: FormatName, mut bytes: Vec<u8>) -> Option<Self> {
        Framer::new(split, name, Some(format), Arc::default()).cut(&mut bytes, true).ok().flatten()
    }

    /// As [`Self::whole`], for a file. Its name may tell its format, and a title may stand above its header.
    pub fn whole_file(split: SplitId, name: Arc<str>, options: &ReadOptions, mut bytes: Vec<u8>) -> Option<Self> {
        let format = FormatName::of_path((*name).as_ref());
        Framer::new(split, name, format, Arc::clone(&options.needed_fields)).cut(&mut bytes, true).ok().flatten()
    }

    pub(crate) fn of_messages(
        split: SplitId,
        split_name: Arc<str>,
        end: PartitionPosition,
        messages: Messages,
    ) -> Self {
        let (position, messages) = (Some(Position::Partition(end.clone())), Some(Box::new((end, messages))));
        let (format, bytes) = (Format::JsonLines, Vec::new());
        Self { split, split_name, format, position, bytes, preamble: 0, first_line: 1, messages }
    }

    /// The records, if they are messages.
    pub fn messages(&self) -> Option<&Messages> {
        self.messages.as_deref().map(|(_, messages)| messages)
    }

    /// Where a row's record is, if it is a message.
    pub fn place_of_message(&self, row: u32) -> Option<Place> {
        let (PartitionPosition { topic, partition, .. }, messages) = self.messages.as_deref()?;
        Some(Place::Message { topic: topic.clone(), partition: *partition, offset: messages.offset(row) })
    }

    /// All its bytes, with any byte-order mark and header.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The records, if they are text.
    pub fn records(&self) -> &[u8] {
        &self.bytes[self.preamble..]
    }

    /// The line, from 1, that holds an offset into [`Self::records`]. `known` is an earlier offset and its line, which
    /// saves counting from the start.
    pub fn line_at(&self, offset: usize, known: Option<(usize, u64)>) -> u64 {
        let known =
            known.filter(|&(earlier, _)| earlier <= offset).map(|(earlier, line)| (self.preamble + earlier, line));
        let (from, line) = known.unwrap_or((0, self.first_line));
        line + crate::framing::count_lines(&self.bytes[from..self.preamble + offset])
    }
}

/// A split that has records to read.
#[derive(Debug)]
pub struct NewSplit {
    /// The split. One that resumes has the number of its position among those that the source was opened with.
    pub id: SplitId,
    /// What users know it by.
    pub name: Arc<str>,
    /// Its next few records, if they can be seen without taking them. They will come again in a chunk.
    pub preview: Option<Chunk>,
}

/// What a source has to say.
#[derive(Debug)]
pub enum SourceEvent {
    /// These splits, new or idle until now, have records to read. The first of these events covers all that
    /// the input holds at the start.
    Found(Vec<NewSplit>),
    /// The next records of a split.
    Records(Chunk),
    /// A split has ended, or has had nothing to read for its idle timeout.
    Idle(SplitId),
    /// These splits have new positions but no new records, as when a file has been renamed or has gone.
    Moved(Vec<(SplitId, Position)>),
    /// A split has been gone for so long that its position need not be kept.
    Forgotten(SplitId),
    /// All that an endless input held at the start has been read.
    CaughtUp,
    /// No record of the split that is still to come should be at or before this time.
    Watermark(SplitId, Timestamp),
    /// To be answered once all the events before it have been passed to the job's tasks.
    Receipt(oneshot::Sender<()>),
}

/// An input.
#[async_trait::async_trait]
pub trait Source: Send {
    /// The next event, or none at the end. Where it has a choice, the source reads `laggard`, which keeps the splits
    /// close in event time.
    async fn next(&mut self, laggard: Option<SplitId>) -> Result<Option<SourceEvent>>;
}
