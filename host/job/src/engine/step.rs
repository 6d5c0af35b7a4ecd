//! What the sequencer tells the tasks, and what they tell it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use weir_connectors::{Chunk, SealedFile};
use weir_records::Timestamp;
use weir_state::Snapshot;

use super::bookkeeping::Return;
use super::exchange::{Records, Routes};
use crate::Totals;
use crate::control::Visitor;

/// One step of the whole job. A task handles its records, then the watermark, then timers, then the action.
pub(super) struct Step {
    pub records: Option<SourceRecords>,
    /// Each stage's watermark after these records.
    pub watermarks: Vec<Timestamp>,
    pub action: Action,
}

pub(super) enum Action {
    None,
    /// The first step, at which a restored operator is told so.
    Start,
    /// The input has drained.
    Finish,
    Checkpoint(Barrier),
    /// A look at the operator, which is all that happens in this step.
    Visit(Visitor),
}

/// A decoded chunk of one input.
pub(crate) struct SourceRecords {
    pub chunk: Chunk,
    /// Where each row's record starts in the chunk.
    pub offsets: Vec<u32>,
    pub records: Records,
    /// For each edge that reads the input: its stage, its position there, and its routes.
    pub routes: Vec<(usize, usize, Routes)>,
}

impl SourceRecords {
    /// A row's record, as it was read.
    pub fn raw(&self, row: u32) -> &[u8] {
        match self.chunk.messages() {
            Some(messages) => messages.value(row),
            None => self.chunk.format.first_record(&self.chunk.records()[self.offsets[row as usize] as usize..]),
        }
    }
}

pub(super) struct Barrier {
    pub id: u64,
    /// Where snapshots make their folders.
    pub directory: Arc<PathBuf>,
    /// Whether the input has ended, so that no record waits while the stores finish their upkeep.
    pub is_at_end: bool,
    /// It has room for every task's report.
    pub reports: mpsc::Sender<TaskReport>,
}

/// A task's part of a checkpoint.
pub(super) struct TaskReport {
    pub stage: usize,
    pub index: usize,
    pub snapshot: Snapshot,
    pub accounts: Return,
    /// Each with the name of its output.
    pub files: Vec<(String, SealedFile)>,
    pub has_fired_in_drain: bool,
    /// What it has done since its last report.
    pub totals: Totals,
    pub pause: Duration,
}

/// The earliest processing time at which any task needs a step.
pub(super) struct Alarm {
    earliest: AtomicI64,
    pub moved: Notify,
}

impl Default for Alarm {
    fn default() -> Self {
        Self { earliest: i64::MAX.into(), moved: Notify::new() }
    }
}

impl Alarm {
    pub fn ask_for(&self, time: Timestamp) {
        if self.earliest.fetch_min(time.0, SeqCst) > time.0 {
            self.moved.notify_one();
        }
    }

    pub fn earliest(&self) -> Timestamp {
        Timestamp(self.earliest.load(SeqCst))
    }

    /// Call this before sending a step. Each task asks again once it has handled that.
    pub fn reset(&self) {
        self.earliest.store(i64::MAX, SeqCst);
    }
}
