//! What becomes of bad records: they stop the job, or go to the dead letters.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use weir_connectors::{Place, SealedFile, Writer};
use weir_operator::Batch;
use weir_records::Timestamp;

use super::Shared;
use crate::recovery::DEAD_LETTERS;
use crate::{BadRecord, Error, Job, Notice, Result};

/// The job stops when more than half of this many records in a row are bad.
const RECENT_RECORDS: usize = 1000;
/// Before there have been that many, it takes this many bad ones.
const FEWEST_BAD: usize = 100;

/// One task's bad records.
pub(super) struct Rejects {
    shared: Arc<Shared>,
    writer: Option<Writer>,
    tolerance: Tolerance,
    /// How many have been set aside since that was last asked.
    count: u64,
}

#[derive(Serialize)]
struct DeadLetter<'a> {
    #[serde(flatten)]
    place: Where<'a>,
    operator: Option<&'a str>,
    field: Option<&'a str>,
    error: &'a str,
    #[serde(flatten)]
    record: Raw<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Where<'a> {
    Known(&'a Place),
    Unknown { file: (), line: () },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Raw<'a> {
    Record(&'a str),
    RecordBase64(String),
}

impl Rejects {
    pub fn new(shared: &Arc<Shared>, number: usize) -> Self {
        Self {
            shared: Arc::clone(shared),
            writer: shared.folders.writer(DEAD_LETTERS, number),
            tolerance: Tolerance::default(),
            count: 0,
        }
    }

    /// Counts records that were good.
    pub fn pass(&mut self, records: usize) {
        self.tolerance.pass(records);
    }

    pub async fn reject(&mut self, bad: BadRecord) -> Result<()> {
        let bad = self.tolerance.admit(&self.shared.job, bad)?;
        self.count += 1;
        self.shared.environment.progress.dead_letters.fetch_add(1, Relaxed);
        (self.shared.environment.on_notice)(Notice::SetAside(&bad));
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let line = dead_letter(&bad);
        self.shared.spend_disk(line.len())?;
        Ok(writer.write(&line).await?)
    }

    pub fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.count)
    }

    pub fn seal(&mut self, checkpoint: u64) -> Option<(String, SealedFile)> {
        Some((DEAD_LETTERS.to_owned(), self.writer.as_mut()?.seal(checkpoint)?))
    }
}

/// Decides whether a task goes on after a bad record.
#[derive(Default)]
pub(crate) struct Tolerance {
    /// Where the recent bad records stand among all that the task has seen.
    recent: std::collections::VecDeque<u64>,
    seen: u64,
}

impl Tolerance {
    /// Counts records that were good.
    pub fn pass(&mut self, records: usize) {
        self.seen += records as u64;
    }

    /// Gives the record back, if it is to be set aside.
    pub fn admit(&mut self, job: &Job, bad: BadRecord) -> Result<BadRecord> {
        if !job.sets_aside() {
            return Err(Error::BadRecord(Box::new(bad)));
        }
        self.seen += 1;
        self.recent.push_back(self.seen);
        while self.recent.pop_front_if(|&mut earliest| earliest + RECENT_RECORDS as u64 <= self.seen).is_some() {}
        if self.recent.len() >= FEWEST_BAD && 2 * self.recent.len() as u64 > self.seen.min(RECENT_RECORDS as u64) {
            return Err(Error::MostlyBad(Box::new(bad)));
        }
        Ok(bad)
    }
}

/// A bad record as a line of JSON.
pub fn dead_letter(bad: &BadRecord) -> Vec<u8> {
    let letter = DeadLetter {
        place: bad.place.as_ref().map_or(Where::Unknown { file: (), line: () }, Where::Known),
        operator: bad.operator.as_deref(),
        field: bad.field.as_deref(),
        error: &bad.cause,
        record: str::from_utf8(&bad.record)
            .map_or_else(|_| Raw::RecordBase64(BASE64_STANDARD.encode(&bad.record)), Raw::Record),
    };
    let mut line = serde_json::to_vec(&letter).expect("a dead letter is plain data");
    line.push(b'\n');
    line
}

/// Why a window has refused a row, under an operator whose watermark is `floor`.
pub(crate) fn too_late(batch: &Batch<'_>, row: u32, floor: Timestamp) -> String {
    let (time, own) = (batch.times[row as usize], batch.watermarks.get(row as usize).copied());
    let watermark = own.into_iter().fold(floor, Ord::max);
    format!("its time, {time}, is too late for its window: the watermark was at {watermark}")
}
