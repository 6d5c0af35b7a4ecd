//! All that leads out of one task: its sinks, and the channels to the stages that read from it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::mpsc;
use weir_connectors::SealedFile;
use weir_operator::Emitted;

use super::Shared;
use super::exchange::{Records, Routes};
use super::merge::{AFTER_ALL_RECORDS, Message, Order, Parcel, Piece};
use super::provenance::Provenance;
use super::sink::Sink;
use crate::accounts::{TaskMeter, timed};
use crate::plan::Stream;
use crate::{Error, Result};

/// The channels to all the tasks of one stage.
pub(super) struct Downstream {
    pub stage: usize,
    pub channels: Vec<mpsc::Sender<Message>>,
}

pub(super) struct Outlets {
    shared: Arc<Shared>,
    stage: usize,
    task: usize,
    sinks: Vec<Sink>,
    downstream: Vec<Downstream>,
    /// The order that this step's output has reached.
    frontier: Order,
    /// How many rows have been written since that was last asked.
    count: u64,
    meter: Arc<TaskMeter>,
}

impl Outlets {
    pub fn new(
        shared: &Arc<Shared>,
        stage: usize,
        task: usize,
        downstream: Vec<Downstream>,
        meter: Arc<TaskMeter>,
    ) -> Self {
        let sinks = shared.job.outputs.iter().filter_map(|output| Sink::new(shared, output, stage, task)).collect();
        Self { shared: Arc::clone(shared), stage, task, sinks, downstream, frontier: 0, count: 0, meter }
    }

    /// Delivers what the `handled` rows of a batch have emitted.
    pub async fn after_records(&mut self, emitted: Vec<Emitted>, from: Provenance<'_>, handled: &[u32]) -> Result<()> {
        let reached = handled.last().map_or(0, |&last| from.order(last));
        self.deliver(emitted, Some(from), reached).await
    }

    /// Delivers what a round of timers, or a callback that has no record, has emitted.
    pub async fn after_callback(&mut self, emitted: Vec<Emitted>) -> Result<()> {
        self.frontier = AFTER_ALL_RECORDS.max(self.frontier + 1);
        self.deliver(emitted, None, 0).await
    }

    /// Tells the stages downstream how far this task has got, though it has emitted nothing.
    pub async fn reach(&mut self, order: Order) -> Result<()> {
        if order > self.frontier { self.deliver(Vec::new(), None, order).await } else { Ok(()) }
    }

    pub async fn end_step(&mut self) -> Result<()> {
        self.frontier = 0;
        for channel in self.downstream.iter().flat_map(|stage| &stage.channels) {
            timed(&self.meter.blocked_nanos, channel.send(Message::EndOfStep)).await.map_err(|_| Error::Interrupted)?;
        }
        for sink in &mut self.sinks {
            sink.flush().await?;
        }
        Ok(())
    }

    /// Writes rows to the late output, if there is one.
    pub async fn write_late(&mut self, from: Provenance<'_>, rows: &[u32]) -> Result<()> {
        let sink = self.sinks.iter_mut().find(|sink| matches!(sink.from, Stream::Late(_)));
        let Some(sink) = sink.filter(|_| !rows.is_empty()) else { return Ok(()) };
        sink.write_payloads(rows.iter().map(|&row| from.json(row))).await
    }

    pub fn take_count(&mut self) -> u64 {
        std::mem::take(&mut self.count)
    }

    /// Ends the files that a checkpoint commits, and gives each with the name of its output.
    pub fn seal(&mut self, checkpoint: u64) -> impl Iterator<Item = (String, SealedFile)> {
        self.sinks.iter_mut().filter_map(move |sink| Some((sink.name.clone(), sink.seal(checkpoint)?)))
    }

    async fn deliver(&mut self, emitted: Vec<Emitted>, from: Option<Provenance<'_>>, reached: Order) -> Result<()> {
        let mut pieces: Vec<Vec<Piece>> = self.downstream.iter().map(|_| Vec::new()).collect();
        for emitted in emitted.into_iter().filter(|emitted| emitted.table.rows() > 0) {
            self.meter.rows_out.fetch_add(emitted.table.rows() as u64, Relaxed);
            let stream = Stream::Output { stage: self.stage, output: emitted.output };
            if let Some(sink) = self.sinks.iter_mut().find(|sink| sink.from == stream) {
                sink.write_rows(&emitted.table).await?;
                self.count += emitted.table.rows() as u64;
                self.shared.environment.progress.written.fetch_add(emitted.table.rows() as u64, Relaxed);
            }
            if self.shared.job.readers_of(stream).next().is_some() {
                self.route(stream, emitted, from, &mut pieces);
            }
        }
        self.frontier = self.frontier.max(reached);
        for (next, pieces) in self.downstream.iter().zip(pieces) {
            let parcel = Arc::new(Parcel { pieces, frontier: self.frontier });
            for channel in &next.channels {
                let sending = channel.send(Message::Parcel(Arc::clone(&parcel)));
                timed(&self.meter.blocked_nanos, sending).await.map_err(|_| Error::Interrupted)?;
            }
        }
        // A long pass of timers must not keep a core from other tasks.
        tokio::task::coop::consume_budget().await;
        Ok(())
    }

    /// Adds a piece for each edge that reads the stream, to the pieces for that edge's stage.
    fn route(&self, stream: Stream, emitted: Emitted, from: Option<Provenance<'_>>, pieces: &mut [Vec<Piece>]) {
        let job = &self.shared.job;
        let order = |row: Option<u32>| from.zip(row).map_or(0, |(from, row)| from.order(row)).max(self.frontier);
        let orders: Arc<[Order]> = emitted.origins().map(|origin| order(origin.row)).collect();
        let (times, watermarks) = emitted.origins().map(|origin| (origin.time, origin.watermark)).unzip();
        let records = Arc::new(Records { table: emitted.table, times, watermarks });
        for (next, pieces) in self.downstream.iter().zip(pieces) {
            let edges = job.stages[next.stage].edges.iter().enumerate();
            for (edge, plan) in edges.filter(|(_, plan)| plan.from == stream) {
                let rows = (0..orders.len() as u32).collect();
                let routes = Routes::new(plan, &records.table, rows, job.parallelism, Some(self.task));
                pieces.push(Piece { edge, records: Arc::clone(&records), orders: Arc::clone(&orders), routes });
            }
        }
    }
}
