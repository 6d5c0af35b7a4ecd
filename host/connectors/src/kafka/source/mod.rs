//! Reads a topic. Each partition is a split.

mod group;
mod partition;
mod reader;
mod start;

use std::time::Duration;

pub use group::GroupOffsets;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use weir_records::Timestamp;

use self::reader::Reader;
use super::link::{Link, Owner};
use super::{Alert, Topic};
use crate::{ReadOptions, Result, Source, SourceEvent, SplitId};

/// Where to go on reading a partition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionPosition {
    /// The topic's name.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The next offset to read.
    pub offset: u64,
    /// The id of the cluster, if it is known. Another cluster has other offsets for the same messages.
    pub cluster: Option<String>,
}

/// Where an input starts that has no saved positions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Start {
    /// At the oldest message that is left.
    #[default]
    Earliest,
    /// After the newest.
    Latest,
    /// At the group's offsets, or else at the oldest message.
    Group,
    /// At the first message whose time is this or later.
    Time(Timestamp),
}

/// What to read.
#[derive(Clone, PartialEq, Eq)]
pub struct Reading {
    /// The topic.
    pub topic: Topic,
    /// The consumer group that checkpointed offsets are committed to. It is never joined.
    pub group: String,
    /// Where to start.
    pub start: Start,
    /// Whether to leave out messages that have no value.
    pub skips_tombstones: bool,
    /// Whether to go on after messages that were deleted unread, and not fail.
    pub skips_deleted: bool,
    /// How often to look for new partitions.
    pub discovery_interval: Duration,
}

/// The committed messages of a topic. Unless it is followed, it ends where the topic ended when reading began.
pub struct TopicSource {
    /// `None` marks the end, which a thread that has died does not send.
    events: mpsc::Receiver<Result<Option<SourceEvent>>>,
    owner: Owner,
}

impl TopicSource {
    /// Starts to read, from the saved positions if there are any.
    pub fn open(reading: &Reading, options: &ReadOptions, saved: Vec<PartitionPosition>, alert: Alert) -> Result<Self> {
        Self::open_share(reading, options, saved, Some(0), alert)
    }

    /// As [`Self::open`], for one of several readers. It reads the saved partitions, and any from number `new_from`.
    pub fn open_share(
        reading: &Reading,
        options: &ReadOptions,
        saved: Vec<PartitionPosition>,
        new_from: Option<i32>,
        alert: Alert,
    ) -> Result<Self> {
        let (sender, events) = mpsc::channel(2);
        let (own, options) = (reading.clone(), options.clone());
        let owner = Link::spawn(&reading.topic, alert, move |link| {
            let outcome = Reader::new(link, own, options, saved, new_from, sender.clone()).and_then(Reader::run);
            drop(sender.blocking_send(outcome.map(|()| None)));
        })?;
        Ok(Self { events, owner })
    }
}

#[async_trait::async_trait]
impl Source for TopicSource {
    async fn next(&mut self, _laggard: Option<SplitId>) -> Result<Option<SourceEvent>> {
        self.events.recv().await.unwrap_or_else(|| Err(self.owner.stopped()))
    }
}
