//! One task's share of an input: decoded, given its watermarks, and routed.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use weir_connectors::kafka::{Alert, GroupOffsets};
use weir_connectors::{Chunk, FormatName, Place, Source, SourceEvent, SplitId};
use weir_operator::{Level, LogLine};
use weir_records::Timestamp;

use super::packet::{self, Sources};
use super::shares::Share;
use super::{Outlet, Plan, Rejects, to_json};
use crate::engine::provenance::{LineFinder, Provenance};
use crate::engine::reader::{DecodedChunk, Event, decode_event};
use crate::engine::step::SourceRecords;
use crate::engine::watermarks::{Say, Splits};
use crate::recovery::SplitState;
use crate::{Error, Result, lock};

/// Decodes and routes one task's share of an input. It reads files and topics itself, and is given any other records.
pub struct Intake {
    plan: Plan,
    input: usize,
    source: Option<Box<dyn Source>>,
    takes_new: bool,
    splits: Splits,
    has_caught_up: bool,
    group: Option<GroupOffsets>,
    /// What has last kept a Kafka client from working, until that has been logged.
    trouble: Arc<Mutex<Option<String>>>,
    rejects: Rejects,
    records: u64,
}

/// When an [`Intake`] has more to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    /// At once.
    Ready,
    /// Perhaps in a while.
    Waiting,
    /// Never.
    Ended,
}

impl Intake {
    /// Starts on some of the shares that the layout lists, or that [`Self::shares`] has given.
    pub fn open(plan: &Plan, input: usize, shares: &[Vec<u8>]) -> Result<Self> {
        Self::at(plan, input, &Share::joined(shares)?)
    }

    pub(super) fn at(plan: &Plan, input: usize, share: &Share) -> Result<Self> {
        let described = &plan.job.inputs[input];
        let splits = Splits::new(&share.splits, described.time.as_ref().is_some_and(|time| time.bound.is_some()));
        let (source, has_caught_up, group, trouble, rejects, records) = Default::default();
        let (plan, takes_new) = (plan.clone(), share.takes_new);
        let intake = Self { plan, input, source, takes_new, splits, has_caught_up, group, trouble, rejects, records };
        Ok(Self { source: share.open(&intake.plan.job.inputs[input], intake.alert())?, ..intake })
    }

    /// Reads at most one chunk, and waits no longer than `patience` for it.
    pub fn read(&mut self, patience: Duration, outlet: &mut dyn Outlet) -> Result<Pace> {
        if let Some(message) = lock(&self.trouble).take() {
            outlet.log(&LogLine { level: Level::Warn, message }).map_err(Error::Outlet)?;
        }
        let Some(source) = self.source.as_mut().filter(|_| !self.splits.has_ended()) else { return Ok(Pace::Ended) };
        // Neither kind of source loses anything when its wait is cut short.
        let next = source.next(self.splits.laggard().map(|laggard| laggard.1));
        let next = self.plan.runtime.block_on(async {
            if patience.is_zero() { next.now_or_never() } else { tokio::time::timeout(patience, next).await.ok() }
        });
        match next.transpose()? {
            None => Ok(Pace::Waiting),
            Some(Some(event)) => self.take(event, outlet).map(|()| Pace::Ready),
            Some(None) => {
                self.splits.end();
                Ok(Pace::Ended)
            }
        }
    }

    /// Takes JSON lines from a stream of the engine's own. Its watermarks are the engine's too.
    pub fn push(&mut self, lines: Vec<u8>, outlet: &mut dyn Outlet) -> Result<()> {
        let name = self.plan.job.inputs[self.input].name.as_str().into();
        let Some(mut chunk) = Chunk::whole(SplitId(0), name, FormatName::Jsonl, lines) else { return Ok(()) };
        chunk.first_line += self.records;
        if let Event::Records(mut chunk) = self.decode(SourceEvent::Records(chunk))? {
            chunk.source.records.watermarks.clear();
            self.send(*chunk, outlet)?;
        }
        Ok(())
    }

    /// How far it has read, as shares that may be dealt to tasks anew.
    pub fn shares(&self) -> Vec<Vec<u8>> {
        let whole = Share { splits: self.saved(), takes_new: self.takes_new };
        whole.divided(&self.plan.job.inputs[self.input]).iter().map(to_json).collect()
    }

    /// Says that a checkpoint with these shares is complete. A topic's offsets go to its consumer group, for display.
    pub fn confirm(&mut self, shares: &[Vec<u8>]) -> Result<()> {
        let Some(reading) = self.plan.job.inputs[self.input].origin.reading() else { return Ok(()) };
        let _runtime = self.plan.runtime.enter();
        let group = self.group.take().map_or_else(|| GroupOffsets::open(reading, self.alert()), Ok)?;
        self.group.insert(group).commit(Share::joined(shares)?.splits.iter().map(|split| &split.position));
        Ok(())
    }

    /// The counts since it was opened, by name.
    pub fn metrics(&self) -> Vec<(&'static str, u64)> {
        vec![("recordsRead", self.records), ("deadLetters", self.rejects.count)]
    }

    pub(super) fn saved(&self) -> Vec<SplitState> {
        self.splits.to_saved()
    }

    /// Whether all that the input held at the start has been read.
    pub(super) fn has_caught_up(&self) -> bool {
        self.has_caught_up || self.splits.has_ended()
    }

    fn alert(&self) -> Alert {
        let trouble = Arc::clone(&self.trouble);
        Arc::new(move |problem| *lock(&trouble) = problem.map(str::to_owned))
    }

    fn decode(&self, event: SourceEvent) -> Result<Event> {
        decode_event(&self.plan.job, &self.plan.clock, self.input, event)
    }

    fn take(&mut self, event: SourceEvent, outlet: &mut dyn Outlet) -> Result<()> {
        match self.decode(event)? {
            Event::Records(mut chunk) => {
                let SourceRecords { chunk: read, records, .. } = &mut chunk.source;
                let before = self.splits.read(read.split, read.position.take(), chunk.watermark);
                records.watermarks.iter_mut().for_each(|own| *own = before.max(*own));
                self.send(*chunk, outlet)?;
            }
            Event::CaughtUp => self.has_caught_up = true,
            event => self.splits.note(event),
        }
        let input = &self.plan.job.inputs[self.input];
        let (watermark, is_idle) = match self.splits.say() {
            _ if input.time.is_none() => (Timestamp::MIN, true),
            Say::Active(watermark) => (watermark, false),
            // The final watermark of a finite input counts only if that is not idle.
            Say::Idle(watermark) => (watermark, input.options.follow),
        };
        outlet.watermark(watermark, is_idle).map_err(Error::Outlet)
    }

    fn send(&mut self, DecodedChunk { source, bad, .. }: DecodedChunk, outlet: &mut dyn Outlet) -> Result<()> {
        let (job, rows) = (&*self.plan.job, source.offsets.len());
        self.records += rows as u64;
        let (mut finder, mut next_row) = (LineFinder::default(), 0);
        for record in bad {
            self.rejects.tolerance.pass((record.row - next_row) as usize);
            next_row = record.row + 1;
            self.rejects.reject(job, finder.explain(&source, record), outlet)?;
        }
        self.rejects.tolerance.pass(rows - next_row as usize);

        let from = Provenance::Source(&source);
        let (split, partition) = match (rows > 0).then(|| source.chunk.place_of_message(0)).flatten() {
            Some(Place::Message { topic, partition, .. }) => (topic, Some(partition)),
            _ => (source.chunk.split_name.to_string(), None),
        };
        let sources = Sources {
            split: &split,
            partition,
            lines: &lines_of(&source),
            record: &|row| from.record(row),
            json: &|row| from.json(row),
        };
        let send = |(stage, edge, routes): &(_, _, _)| {
            packet::send(job, (*stage, *edge, routes), &source.records, &sources, outlet)
        };
        source.routes.iter().try_for_each(send)
    }
}

/// The line of each row, or the offset of its message.
fn lines_of(SourceRecords { chunk, offsets, .. }: &SourceRecords) -> Vec<u64> {
    if let Some(messages) = chunk.messages() {
        return (0..offsets.len() as u32).map(|row| messages.offset(row)).collect();
    }
    let (Some(&first), Some(&last)) = (offsets.first(), offsets.last()) else { return Vec::new() };
    let mut known = (first as usize, chunk.line_at(first as usize, None));
    let lines = known.1..chunk.line_at(last as usize, Some(known)) + 1;
    if lines.end - lines.start == offsets.len() as u64 {
        return lines.collect();
    }
    let line_of = |&offset: &u32| {
        known = (offset as usize, chunk.line_at(offset as usize, Some(known)));
        known.1
    };
    offsets.iter().map(line_of).collect()
}
