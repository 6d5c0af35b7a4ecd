//! One task of one stage: an operator, and all that leads out of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tokio::sync::mpsc;
use weir_connectors::Writer;
use weir_operator::{Batch, Effects, Emitted, Operator};
use weir_records::{Field, JsonEncoder, Scalar, Table};
use weir_state::TimeDomain;

use super::Shared;
use super::exchange::{Records, Routes};
use super::merge::{AFTER_ALL_RECORDS, Merge, Message, Order, Parcel, Piece};
use super::rejects::Rejects;
use super::step::{Action, Barrier, LineFinder, SourceRecords, Step, TaskReport};
use crate::file::LatePolicy;
use crate::plan::{Stage, Stream};
use crate::{BadRecord, Error, Notice, Result};

/// The channels to all the tasks of a stage that reads from this one.
pub(super) struct Downstream {
    pub stage: usize,
    pub channels: Vec<mpsc::Sender<Message>>,
}

struct Sink {
    name: String,
    from: Stream,
    encoder: JsonEncoder,
    writer: Writer,
}

pub(super) struct Task {
    shared: Arc<Shared>,
    stage: usize,
    index: usize,
    operator: Operator,
    sinks: Vec<Sink>,
    downstream: Vec<Downstream>,
    rejects: Rejects,
    /// The order that this step's output has reached.
    frontier: Order,
    lines: LineFinder,
    buffer: Vec<u8>,
}

/// Where a batch's records come from.
#[derive(Clone, Copy)]
enum Provenance<'a> {
    /// They are the step's input records.
    Source(&'a SourceRecords),
    /// An upstream stage has emitted them: here are their columns and their orders.
    Upstream(&'a Table, &'a [Order]),
}

impl Provenance<'_> {
    fn order(self, row: u32) -> Order {
        match self {
            Self::Source(_) => row.into(),
            Self::Upstream(_, orders) => orders[row as usize],
        }
    }
}

impl Task {
    pub fn new(
        shared: &Arc<Shared>,
        stage: usize,
        index: usize,
        operator: Operator,
        downstream: Vec<Downstream>,
    ) -> Self {
        let job = &shared.job;
        let share_stdout = job.outputs.iter().filter(|output| output.folder.is_none()).count() > 1;
        let late_fields = [Field::required("", Scalar::Json)];
        let sink = |output: &crate::plan::Output| {
            let fields = match output.from {
                Stream::Output { stage: owner, output } if owner == stage => {
                    &job.stages[stage].blueprint.descriptor().outputs[output].fields[..]
                }
                Stream::Late(owner) if owner == stage => &late_fields,
                _ => return None,
            };
            let is_labelled = share_stdout && output.folder.is_none();
            let encoder =
                if is_labelled { JsonEncoder::labelled(fields, &output.name) } else { JsonEncoder::new(fields) };
            let writer =
                shared.folders.writer(&output.name, index).unwrap_or_else(|| shared.environment.stdout.writer());
            Some(Sink { name: output.name.clone(), from: output.from, encoder, writer })
        };
        let (sinks, rejects) =
            (job.outputs.iter().filter_map(sink).collect(), Rejects::new(shared, stage * job.parallelism + index));
        let (frontier, lines, buffer) = Default::default();
        Self { shared: Arc::clone(shared), stage, index, operator, sinks, downstream, rejects, frontier, lines, buffer }
    }

    /// Handles steps until there are no more, and says whether timers on processing time are left.
    pub async fn run(
        mut self,
        mut steps: mpsc::Receiver<Arc<Step>>,
        mut merge: Merge,
        is_restored: bool,
    ) -> Result<bool> {
        while let Some(step) = steps.recv().await {
            let outcome = self.handle_step(&step, &mut merge, is_restored).await;
            self.report_log();
            outcome?;
        }
        Ok(self.operator.store().has_timers(TimeDomain::Processing))
    }

    fn plan(&self) -> &Stage {
        &self.shared.job.stages[self.stage]
    }

    async fn handle_step(&mut self, step: &Step, merge: &mut Merge, is_restored: bool) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        let plan = &shared.job.stages[self.stage];
        let failed = Error::in_operator::<weir_operator::Error>(&plan.id);
        (self.frontier, self.lines) = Default::default();
        if is_restored && matches!(step.action, Action::Start) {
            let effects = self.operator.notify_restored().await.map_err(&failed)?;
            self.deliver(effects.emitted, None).await?;
        }
        if let Some(source) = &step.records {
            let stage = self.stage;
            for (_, edge, routes) in source.routes.iter().filter(|route| route.0 == stage) {
                self.process(
                    step,
                    routes.batch(&plan.edges[*edge], *edge, &source.records, self.index),
                    Provenance::Source(source),
                )
                .await?;
            }
        }
        while let Some((runs, reached)) = merge.next(&plan.edges).await? {
            for run in &runs {
                let batch = run.routes.batch(&plan.edges[run.edge], run.edge, &run.records, self.index);
                self.process(step, batch, Provenance::Upstream(&run.records.table, &run.orders)).await?;
            }
            if reached > self.frontier {
                self.frontier = reached;
                self.deliver(Vec::new(), None).await?;
            }
        }

        self.operator.advance_watermark(step.watermarks[self.stage]);
        while let Some(effects) = self.operator.fire_timers().await.map_err(&failed)? {
            self.frontier = AFTER_ALL_RECORDS.max(self.frontier + 1);
            self.deliver(effects.emitted, None).await?;
        }
        if matches!(step.action, Action::Finish) {
            let effects = self.operator.finish().await.map_err(&failed)?;
            self.frontier = AFTER_ALL_RECORDS.max(self.frontier + 1);
            self.deliver(effects.emitted, None).await?;
        }
        for channel in self.downstream.iter().flat_map(|stage| &stage.channels) {
            channel.send(Message::EndOfStep).await.map_err(|_| Error::Interrupted)?;
        }
        if let Action::Checkpoint(barrier) = &step.action {
            self.checkpoint(barrier);
        }
        self.operator.next_wake().into_iter().for_each(|time| shared.alarm.ask_for(time));
        Ok(())
    }

    async fn process(&mut self, step: &Step, mut batch: Batch<'_>, provenance: Provenance<'_>) -> Result<()> {
        loop {
            let rows = batch.rows;
            let Effects { emitted, late, rejected } = match self.operator.process(&mut batch).await {
                Ok(Some(effects)) => effects,
                Ok(None) => return Ok(()),
                Err(cause) => return Err(self.explain(cause, step, provenance)),
            };
            let handled = &rows[..rows.len() - batch.rows.len()];
            // Every task refuses a broadcast record alike, so one of them says so.
            let speaks_for_all = self.index == 0 || !self.plan().edges[batch.input].is_broadcast;
            match rejected {
                Some(rejected) if speaks_for_all || self.shared.job.dead_letters.is_none() => {
                    let bad = self.bad_record(step, batch.input, provenance, rejected.row, rejected.cause);
                    self.report_log();
                    self.rejects.reject(bad).await?;
                }
                _ if self.plan().late == LatePolicy::Fail => {
                    self.reject_late(step, &batch, provenance, handled, &late).await?
                }
                _ => self.rejects.pass(handled.len()),
            }
            self.write_late(batch.input, provenance, &late).await?;
            self.deliver(emitted, Some((provenance, handled.last().copied()))).await?;
        }
    }

    /// Treats the late ones among the handled rows as bad records.
    async fn reject_late(
        &mut self,
        step: &Step,
        batch: &Batch<'_>,
        provenance: Provenance<'_>,
        mut handled: &[u32],
        late: &[u32],
    ) -> Result<()> {
        for &row in late {
            let good = handled.iter().take_while(|&&other| other != row).count();
            self.rejects.pass(good);
            handled = &handled[good + 1..];
            let (time, own) = (batch.times[row as usize], batch.watermarks.get(row as usize).copied());
            let watermark = own.into_iter().fold(self.operator.watermark(), Ord::max);
            let cause = format!("its time, {time}, is too late for its window: the watermark was at {watermark}");
            let bad = self.bad_record(step, batch.input, provenance, row, cause);
            self.rejects.reject(BadRecord { help: BadRecord::LATE, ..bad }).await?;
        }
        self.rejects.pass(handled.len());
        Ok(())
    }

    /// Counts late rows, and writes them to the late output if there is one.
    async fn write_late(&mut self, input: usize, provenance: Provenance<'_>, rows: &[u32]) -> Result<()> {
        self.shared.environment.progress.late.fetch_add(rows.len() as u64, Relaxed);
        let Some(sink) =
            self.sinks.iter().position(|sink| matches!(sink.from, Stream::Late(_))).filter(|_| !rows.is_empty())
        else {
            return Ok(());
        };
        self.buffer.clear();
        for &row in rows {
            let record = self.record(input, provenance, row);
            let json = match provenance {
                Provenance::Source(source) => source.chunk.format.to_json(&record),
                Provenance::Upstream(..) => record[..].into(),
            };
            self.sinks[sink].encoder.encode_payload(&json, &mut self.buffer);
        }
        Ok(self.sinks[sink].writer.write(&self.buffer).await?)
    }

    /// Writes emitted rows out and sends them downstream. For records, `input` has the last that was handled.
    async fn deliver(&mut self, emitted: Vec<Emitted>, input: Option<(Provenance<'_>, Option<u32>)>) -> Result<()> {
        let job = &self.shared.job;
        let mut pieces: Vec<Vec<Piece>> = self.downstream.iter().map(|_| Vec::new()).collect();
        for emitted in emitted.into_iter().filter(|emitted| emitted.table.rows() > 0) {
            let stream = Stream::Output { stage: self.stage, output: emitted.output };
            if let Some(sink) = self.sinks.iter_mut().find(|sink| sink.from == stream) {
                self.buffer.clear();
                sink.encoder.encode(&emitted.table, &mut self.buffer);
                sink.writer.write(&self.buffer).await?;
                self.buffer.shrink_to(4 << 20);
                self.shared.environment.progress.written.fetch_add(emitted.table.rows() as u64, Relaxed);
            }
            if job.readers_of(stream).next().is_none() {
                continue;
            }
            let order = |row: Option<u32>| {
                input.zip(row).map_or(self.frontier, |(input, row)| input.0.order(row).max(self.frontier))
            };
            let orders: Arc<[Order]> = emitted.origins().map(|origin| order(origin.row)).collect();
            let (times, watermarks) = emitted.origins().map(|origin| (origin.time, origin.watermark)).unzip();
            let records = Arc::new(Records { table: emitted.table, times, watermarks });
            for (stage, edge) in job.readers_of(stream) {
                let rows = (0..orders.len() as u32).collect();
                let routes = Routes::new(
                    &job.stages[stage].edges[edge],
                    &records.table,
                    rows,
                    job.parallelism,
                    Some(self.index),
                );
                let position =
                    self.downstream.iter().position(|next| next.stage == stage).expect("each reader is downstream");
                pieces[position].push(Piece {
                    edge,
                    records: Arc::clone(&records),
                    orders: Arc::clone(&orders),
                    routes,
                });
            }
        }
        if let Some((provenance, Some(last))) = input {
            self.frontier = self.frontier.max(provenance.order(last));
        }
        for (next, pieces) in self.downstream.iter().zip(pieces) {
            let parcel = Arc::new(Parcel { pieces, frontier: self.frontier });
            for channel in &next.channels {
                channel.send(Message::Parcel(Arc::clone(&parcel))).await.map_err(|_| Error::Interrupted)?;
            }
        }
        // A long pass of timers must not keep a core from other tasks.
        tokio::task::coop::consume_budget().await;
        Ok(())
    }

    fn checkpoint(&mut self, barrier: &Barrier) {
        if barrier.is_at_end {
            self.operator.store_mut().await_upkeep();
        }
        let started = Instant::now();
        let snapshot = self
            .operator
            .store_mut()
            .snapshot(barrier.directory.join(format!("{}-{}-{}", barrier.id, self.stage, self.index)));
        let outputs = self.sinks.iter_mut().filter_map(|sink| Some((sink.name.clone(), sink.writer.seal(barrier.id)?)));
        let files = outputs.chain(self.rejects.seal(barrier.id)).collect();
        let (stage, index, has_fired_in_drain) = (self.stage, self.index, self.operator.has_fired_in_drain());
        let report = TaskReport { stage, index, snapshot, files, has_fired_in_drain, pause: started.elapsed() };
        // Only a checkpoint that has failed is not there to take it, and that failure stops the job.
        drop(barrier.reports.try_send(report));
    }

    fn report_log(&mut self) {
        for line in self.operator.take_log() {
            (self.shared.environment.on_notice)(Notice::Log { operator: &self.plan().id, line });
        }
    }

    /// The file and line of the input record that a row is, or comes from.
    fn place(&mut self, step: &Step, provenance: Provenance<'_>, row: u32) -> Option<(String, u64)> {
        self.lines.place(step.records.as_ref()?, provenance.order(row).try_into().ok()?)
    }

    /// A record as it was read, or as JSON if an upstream stage has emitted it.
    fn record(&self, input: usize, provenance: Provenance<'_>, row: u32) -> Vec<u8> {
        match provenance {
            Provenance::Source(source) => source.raw(row).to_vec(),
            Provenance::Upstream(table, _) => {
                let Stream::Output { stage, output } = self.plan().edges[input].from else {
                    unreachable!("it comes from a stage")
                };
                let one_row = Table::new(1, table.columns().iter().map(|column| column.take(&[row])).collect());
                let mut json = Vec::new();
                JsonEncoder::new(&self.shared.job.stages[stage].blueprint.descriptor().outputs[output].fields)
                    .encode(&one_row, &mut json);
                json.pop();
                json
            }
        }
    }

    fn bad_record(
        &mut self,
        step: &Step,
        input: usize,
        provenance: Provenance<'_>,
        row: u32,
        cause: String,
    ) -> BadRecord {
        let (place, record) = (self.place(step, provenance, row), self.record(input, provenance, row));
        BadRecord { place, operator: Some(self.plan().id.clone()), field: None, cause, record, help: BadRecord::MEND }
    }

    fn explain(&mut self, cause: weir_operator::Error, step: &Step, provenance: Provenance<'_>) -> Error {
        let place = match cause {
            weir_operator::Error::RecordExhausts { row, .. } => self.place(step, provenance, row),
            _ => None,
        };
        let place =
            place.map(|(split, line)| format!("{}:{line}: ", weir_records::Printable(&split))).unwrap_or_default();
        Error::Operator { place, operator: self.plan().id.clone(), cause: Box::new(cause) }
    }
}
