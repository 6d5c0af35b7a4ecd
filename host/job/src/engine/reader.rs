//! Reads one input ahead of the sequencer, and has its chunks decoded in parallel.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use weir_connectors::{Chunk, NewSplit, Position, Source, SourceEvent, SplitId};
use weir_operator::Clock;
use weir_records::{BadRecord, Decoded, Timestamp};

use super::exchange::{Records, Routes};
use super::step::SourceRecords;
use super::{Shared, joined};
use crate::plan::Stream;
use crate::{Error, Job, Result};

/// A source's event, with its records decoded.
pub(crate) enum Event {
    /// Splits, each with its name and the watermark that its first record will leave.
    Found(Vec<(SplitId, Arc<str>, Timestamp)>),
    Records(Box<DecodedChunk>),
    Idle(SplitId),
    Moved(Vec<(SplitId, Position)>),
    Forgotten(SplitId),
    CaughtUp,
    Watermark(SplitId, Timestamp),
    Receipt(oneshot::Sender<()>),
    Ended,
}

pub(crate) struct DecodedChunk {
    /// Its watermarks count only the records of this chunk so far.
    pub source: SourceRecords,
    pub bad: Vec<BadRecord>,
    /// The watermark after its last record.
    pub watermark: Timestamp,
}

/// One input's events, in order.
pub(super) struct Feed {
    pub events: BoxStream<'static, Result<Event>>,
    laggard: Arc<AtomicUsize>,
}

impl Feed {
    /// Says which split is furthest behind in event time.
    pub fn set_laggard(&self, split: Option<SplitId>) {
        self.laggard.store(split.map_or(usize::MAX, |split| split.0), Relaxed);
    }
}

pub(super) fn start(
    shared: &Arc<Shared>,
    input: usize,
    mut source: Box<dyn Source>,
    readers: &mut JoinSet<()>,
) -> Feed {
    let (sender, receiver) = mpsc::channel::<JoinHandle<Result<Event>>>(shared.job.parallelism + 1);
    let laggard = Arc::new(AtomicUsize::new(usize::MAX));
    let (shared, hint) = (Arc::clone(shared), Arc::clone(&laggard));
    readers.spawn(async move {
        while let Ok(room) = sender.reserve().await {
            let laggard = Some(hint.load(Relaxed)).filter(|&split| split != usize::MAX).map(SplitId);
            let Some(event) = source.next(laggard).await.transpose() else { break };
            let (shared, has_failed) = (Arc::clone(&shared), event.is_err());
            room.send(tokio::spawn(async move { decode_event(&shared.job, &shared.environment.clock, input, event?) }));
            if has_failed {
                return;
            }
        }
        drop(sender.send(tokio::spawn(async { Ok(Event::Ended) })).await);
    });
    let events = stream::unfold(receiver, async |mut receiver| {
        // Only a reader that has panicked goes without saying that its input has ended.
        let event = match receiver.recv().await {
            Some(decoding) => joined(decoding.await),
            None => Err(Error::Interrupted),
        };
        Some((event, receiver))
    });
    Feed { events: events.boxed(), laggard }
}

pub(crate) fn decode_event(job: &Job, clock: &Clock, input: usize, event: SourceEvent) -> Result<Event> {
    Ok(match event {
        SourceEvent::Records(chunk) => Event::Records(Box::new(decode_and_route(job, clock, input, chunk)?)),
        SourceEvent::Found(splits) => Event::Found(
            splits
                .into_iter()
                // A file that has only a header holds nothing back.
                .filter(|split| split.preview.as_ref().is_none_or(|preview| !preview.records().is_empty()))
                .map(|split| (split.id, Arc::clone(&split.name), first_watermark(job, clock, input, &split)))
                .collect(),
        ),
        SourceEvent::Idle(split) => Event::Idle(split),
        SourceEvent::Moved(positions) => Event::Moved(positions),
        SourceEvent::Forgotten(split) => Event::Forgotten(split),
        SourceEvent::CaughtUp => Event::CaughtUp,
        SourceEvent::Watermark(split, watermark) => Event::Watermark(split, watermark),
        SourceEvent::Receipt(receipt) => Event::Receipt(receipt),
    })
}

/// A split that has not been read holds the watermark at its first good record.
fn first_watermark(job: &Job, clock: &Clock, input: usize, split: &NewSplit) -> Timestamp {
    let bound = job.inputs[input].time.as_ref().and_then(|time| time.bound);
    let first = bound.zip(split.preview.as_ref()).and_then(|(bound, preview)| {
        let decoded = job.inputs[input].decode(preview, &**clock).ok()?;
        good_rows(&decoded).next().map(|row| decoded.times[row as usize].plus(-bound).plus(-1))
    });
    first.unwrap_or(Timestamp::MIN)
}

fn good_rows(decoded: &Decoded) -> impl Iterator<Item = u32> {
    let mut bad = decoded.bad.iter().map(|record| record.row).peekable();
    (0..decoded.table.rows() as u32).filter(move |row| bad.next_if_eq(row).is_none())
}

fn decode_and_route(job: &Job, clock: &Clock, input: usize, chunk: Chunk) -> Result<DecodedChunk> {
    let decoded = job.inputs[input].decode(&chunk, &**clock)?;
    let rows: Vec<u32> = match decoded.bad.first() {
        Some(_) if job.sets_aside() => good_rows(&decoded).collect(),
        // The job will stop at the first bad record.
        first_bad => (0..first_bad.map_or(decoded.table.rows() as u32, |record| record.row)).collect(),
    };
    let Decoded { table, times, offsets, bad } = decoded;

    let (mut watermark, mut watermarks) = (Timestamp::MIN, Vec::new());
    if let Some(bound) = job.inputs[input].time.as_ref().and_then(|time| time.bound) {
        watermarks.resize(table.rows(), Timestamp::MIN);
        for &row in &rows {
            watermarks[row as usize] = watermark;
            watermark = watermark.max(times[row as usize].plus(-bound).plus(-1));
        }
    }
    let route = |(stage, edge): (usize, usize)| {
        (stage, edge, Routes::new(&job.stages[stage].edges[edge], &table, rows.clone(), job.parallelism, None))
    };
    let routes = job.readers_of(Stream::Input(input)).map(route).collect();
    Ok(DecodedChunk {
        source: SourceRecords { chunk, offsets, records: Records { table, times, watermarks }, routes },
        bad,
        watermark,
    })
}
