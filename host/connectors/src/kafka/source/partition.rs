//! How far one partition has been read.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_records::Messages;

use super::PartitionPosition;
use crate::{Chunk, NewSplit, Position, SplitId};

pub(super) struct Partition {
    pub split: SplitId,
    name: Arc<str>,
    /// Past all that has been taken from the consumer.
    pub position: PartitionPosition,
    /// The offset that the job has been told of.
    pub told: Option<u64>,
    /// Where the partition ended when it was found.
    pub first_end: u64,
    /// What has been taken and not yet passed on.
    pub messages: Messages,
    /// Since when the consumer has had nothing more of it.
    pub quiet_since: Option<Instant>,
    pub is_idle: bool,
    /// Unless it is, another reader has it, and it only holds its place among the partitions.
    pub is_own: bool,
}

impl Partition {
    pub fn new(split: SplitId, position: PartitionPosition, first_end: u64) -> Self {
        let name = format!("topic `{}`, partition {}", position.topic, position.partition).into();
        let (told, messages, quiet_since, is_idle) = Default::default();
        Self { split, name, position, told, first_end, messages, quiet_since, is_idle, is_own: true }
    }

    /// One that has nothing to read, to tell or to wait for.
    pub fn of_another_reader(position: PartitionPosition) -> Self {
        let told = Some(position.offset);
        Self { told, is_idle: true, is_own: false, ..Self::new(SplitId(usize::MAX), position, 0) }
    }

    pub fn announce(&self) -> NewSplit {
        NewSplit { id: self.split, name: Arc::clone(&self.name), preview: None }
    }

    pub fn has_caught_up(&self) -> bool {
        self.position.offset >= self.first_end
    }

    pub fn advance_to(&mut self, offset: u64) {
        self.position.offset = self.position.offset.max(offset);
    }

    pub fn has_been_quiet_for(&self, timeout: Duration) -> bool {
        !self.is_idle && self.quiet_since.is_some_and(|since| since.elapsed() >= timeout)
    }

    pub fn take_chunk(&mut self) -> Option<Chunk> {
        if self.messages.is_empty() {
            return None;
        }
        (self.told, self.is_idle) = (Some(self.position.offset), false);
        let messages = std::mem::take(&mut self.messages);
        Some(Chunk::of_messages(self.split, Arc::clone(&self.name), self.position.clone(), messages))
    }

    /// The position, if it has moved with no message to show for it.
    pub fn take_move(&mut self) -> Option<(SplitId, Position)> {
        let has_moved = self.told.replace(self.position.offset) != self.told;
        has_moved.then(|| (self.split, Position::Partition(self.position.clone())))
    }
}
