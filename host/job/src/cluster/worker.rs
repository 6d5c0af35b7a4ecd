//! One task of one operator, at work.

use std::cell::LazyCell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use weir_connectors::kafka::MessageFields;
use weir_operator::{Effects, Emitted, Operator, Windowing};
use weir_records::{Field, JsonEncoder, Scalar, Table, Timestamp};
use weir_state::{Scope, StateId, packed};

use super::cut::Cut;
use super::inbox::Inbox;
use super::packet::{self, Packet, Sources};
use super::restore::{Header, Positions};
use super::{Frozen, Intake, Outlet, Pace, Plan, Rejects, to_json};
use crate::engine::exchange::{Records, Routes};
use crate::engine::rejects::too_late;
use crate::file::LatePolicy;
use crate::plan::{Stage, Stream};
use crate::recovery::{OperatorState, Workspace};
use crate::{BadRecord, Error, Result};

/// How often a task looks for more in the endless inputs that it reads itself.
const FOLLOW_MILLIS: i64 = 200;

/// One task of an operator. [`Restoring`](super::Restoring) starts it.
pub struct Worker {
    plan: Plan,
    stage: usize,
    operator: Operator,
    /// The broadcast inputs that it reads for itself, each with its input's position.
    own_inputs: Vec<(usize, Intake)>,
    next_look: Option<Timestamp>,
    /// One for each of the operator's outputs.
    encoders: Vec<JsonEncoder>,
    lines: Vec<u8>,
    rejects: Rejects,
    counts: Counts,
    last_snapshot: Option<Frozen>,
    /// Dropped last, as the store has its files there.
    workspace: Arc<Workspace>,
}

#[derive(Default)]
struct Counts {
    records: u64,
    rows: u64,
    late: u64,
    snapshots: u64,
}

impl Worker {
    pub(super) fn new(
        plan: Plan,
        stage: usize,
        operator: Operator,
        own_inputs: Vec<(usize, Intake)>,
        workspace: Arc<Workspace>,
    ) -> Self {
        let encoders = operator.descriptor().outputs.iter().map(|output| JsonEncoder::new(&output.fields)).collect();
        let (next_look, lines, rejects, counts, last_snapshot) = Default::default();
        Self {
            plan,
            stage,
            operator,
            own_inputs,
            next_look,
            encoders,
            lines,
            rejects,
            counts,
            last_snapshot,
            workspace,
        }
    }

    pub(super) fn start(&mut self, is_restored: bool, outlet: &mut dyn Outlet) -> Result<()> {
        if is_restored {
            let effects = self.call(Operator::notify_restored, None, outlet)?;
            self.deliver(effects.emitted, outlet)?;
        }
        Ok(())
    }

    /// Reads what is ready of the broadcast inputs that the task reads for itself, and says whether it has had all
    /// that they held at the start.
    pub fn has_loaded(&mut self, outlet: &mut dyn Outlet) -> Result<bool> {
        self.read_own_inputs(outlet)?;
        Ok(self.own_inputs.iter().all(|(_, intake)| intake.has_caught_up()))
    }

    /// Handles a packet, and then the timers that are due.
    pub fn process(&mut self, packet: &[u8], outlet: &mut dyn Outlet) -> Result<()> {
        self.handle(packet, outlet)?;
        self.fire_timers(outlet)
    }

    /// Moves the watermark on, fires the timers that are due and passes the watermark on. The final watermark waits
    /// for [`Self::finish`], as inputs with no event time may still be going.
    pub fn advance(&mut self, watermark: Timestamp, outlet: &mut dyn Outlet) -> Result<()> {
        if watermark == Timestamp::MAX {
            return Ok(());
        }
        self.operator.advance_watermark(watermark);
        self.fire_timers(outlet)?;
        let lag = self.plan().blueprint.settings().windowing.as_ref().map_or(0, Windowing::watermark_lag);
        outlet.watermark(watermark.plus(-lag), false).map_err(Error::Outlet)
    }

    /// The processing time at which to call [`Self::wake`]. Any other call may change it.
    pub fn next_wake(&self) -> Option<Timestamp> {
        self.operator.next_wake().into_iter().chain(self.next_look).min()
    }

    /// Does what is due on the wall clock.
    pub fn wake(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        if self.next_look.is_some_and(|time| time <= (self.plan.clock)()) {
            self.read_own_inputs(outlet)?;
        }
        self.fire_timers(outlet)
    }

    /// Fires all the timers on event time, and tells the guest that the input has drained.
    pub fn finish(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        self.operator.advance_watermark(Timestamp::MAX);
        self.fire_timers(outlet)?;
        let effects = self.call(Operator::finish, None, outlet)?;
        self.deliver(effects.emitted, outlet)?;
        outlet.watermark(Timestamp::MAX, false).map_err(Error::Outlet)
    }

    /// Freezes the keyed state and the timers. A checkpoint also needs [`Self::header`] and [`Self::task_items`].
    pub fn freeze(&mut self) -> Result<Frozen> {
        self.counts.snapshots += 1;
        let directory = self.workspace.path().join(format!("snapshot-{}", self.counts.snapshots));
        let cut = Cut::new(&self.positions(), self.operator.has_visited_keys());
        let store = self.operator.store_mut();
        let frozen = Frozen::new(|| store.snapshot(directory), cut, self.last_snapshot.as_ref(), &self.workspace)?;
        Ok(self.last_snapshot.insert(frozen).clone())
    }

    /// What the state means, and how far the task has read its own inputs.
    pub fn header(&self) -> Vec<u8> {
        to_json(&Header {
            operator: OperatorState::of(self.plan()),
            states: self.operator.store().specs().to_vec(),
            inputs: self.positions(),
            has_visited_keys: self.operator.has_visited_keys(),
        })
    }

    /// The elements or the entries of a state that belongs to the task.
    pub fn task_items(&mut self, state: &str) -> Result<Vec<Vec<u8>>> {
        let (store, mut items) = (self.operator.store_mut(), Vec::new());
        let Some(state) = store.specs().iter().position(|spec| spec.name == state) else { return Ok(items) };
        let read = store.peek(StateId(state as u32), Scope::Task, |key, value| {
            let mut item = Vec::new();
            [key, value].into_iter().for_each(|part| packed::put(&mut item, part));
            items.push(item);
            ControlFlow::Continue(())
        });
        read.map(|()| items).map_err(Error::State)
    }

    /// The counts since it was started, and the size of its state, by name.
    pub fn metrics(&self) -> Result<Vec<(&'static str, u64)>> {
        let store = self.operator.store();
        Ok(vec![
            ("recordsIn", self.counts.records),
            ("rowsOut", self.counts.rows),
            ("lateRecords", self.counts.late),
            ("deadLetters", self.rejects.count),
            ("stateRowsInMemory", store.rows_in_memory() as u64),
            ("stateMemoryBytes", store.memory_bytes() as u64),
            ("stateDiskBytes", store.disk_bytes().map_err(Error::State)?),
        ])
    }

    fn positions(&self) -> Positions {
        let position = |(input, intake): &(usize, Intake)| (self.plan.job.inputs[*input].name.clone(), intake.saved());
        self.own_inputs.iter().map(position).collect()
    }

    fn plan(&self) -> &Stage {
        &self.plan.job.stages[self.stage]
    }

    fn index(&self) -> usize {
        self.operator.store().task().index
    }

    /// Runs one transaction. The outlet is never called from within the runtime, as it may lead to another part.
    fn call<T>(
        &mut self,
        transaction: impl AsyncFnOnce(&mut Operator) -> std::result::Result<T, weir_operator::Error>,
        packet: Option<&Packet<'_>>,
        outlet: &mut dyn Outlet,
    ) -> Result<T> {
        let outcome = self.plan.runtime.block_on(transaction(&mut self.operator));
        self.operator.take_log().iter().try_for_each(|line| outlet.log(line)).map_err(Error::Outlet)?;
        outcome.map_err(|cause| Error::at_record(&self.plan().id, cause, |row| packet?.place(row)))
    }

    fn fire_timers(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        while let Some(effects) = self.call(Operator::fire_timers, None, outlet)? {
            self.deliver(effects.emitted, outlet)?;
        }
        Ok(())
    }

    fn handle(&mut self, packet: &[u8], outlet: &mut dyn Outlet) -> Result<()> {
        let job = Arc::clone(&self.plan.job);
        let stage = &job.stages[self.stage];
        let packet = Packet::read(&job, stage, packet)?;
        let mut batch = packet.batch();
        self.counts.records += batch.rows.len() as u64;
        // Every task refuses a broadcast record alike, so one of them sets it aside.
        let is_echo = self.index() > 0 && stage.edges[batch.input].is_broadcast && job.sets_aside();
        loop {
            let waiting = batch.rows.len();
            let effects = self.call(async |operator| operator.process(&mut batch).await, Some(&packet), outlet)?;
            let Some(Effects { emitted, late, rejected }) = effects else { return Ok(()) };
            self.counts.late += late.len() as u64;
            let mut bad =
                Vec::from_iter(rejected.filter(|_| !is_echo).map(|bad| packet.bad_record(bad.row, bad.cause)));
            if stage.late == LatePolicy::Fail {
                let refuse = |&row| packet.bad_record(row, too_late(&batch, row, self.operator.watermark()));
                bad.extend(late.iter().map(refuse).map(|bad| BadRecord { help: BadRecord::LATE, ..bad }));
            }
            self.rejects.tolerance.pass(waiting - batch.rows.len() - bad.len());
            bad.into_iter().try_for_each(|bad| self.rejects.reject(&job, bad, outlet))?;
            if let Some(output) = job.outputs.iter().position(|output| output.from == Stream::Late(self.stage)) {
                for row in late.iter().map(|&row| row as usize) {
                    let mut line = Vec::new();
                    match job.outputs[output].topic {
                        Some(_) => MessageFields::frame_value(packet.json[row], &mut line),
                        None => JsonEncoder::new(&[Field::required("", Scalar::Json)])
                            .encode_payload(packet.json[row], &mut line),
                    }
                    outlet.lines(Some(output), &line, &batch.times[row..=row]).map_err(Error::Outlet)?;
                }
            }
            self.deliver(emitted, outlet)?;
        }
    }

    fn deliver(&mut self, emitted: Vec<Emitted>, outlet: &mut dyn Outlet) -> Result<()> {
        let (job, index) = (&*self.plan.job, self.index());
        for emitted in emitted.into_iter().filter(|emitted| emitted.table.rows() > 0) {
            let (stream, rows) = (Stream::Output { stage: self.stage, output: emitted.output }, emitted.table.rows());
            let output = job.outputs.iter().position(|output| output.from == stream);
            let (times, watermarks): (Vec<_>, _) = emitted.origins().map(|from| (from.time, from.watermark)).unzip();
            self.counts.rows += rows as u64;
            self.lines.clear();
            self.lines.shrink_to(4 << 20);
            let (encoder, topic) =
                (&self.encoders[emitted.output], output.and_then(|at| job.outputs[at].topic.as_ref()));
            if let Some(writing) = topic {
                writing.fields.frame(encoder, &emitted.table, &mut self.lines);
                outlet.lines(output, &self.lines, &[]).map_err(Error::Outlet)?;
            } else if output.is_some() {
                encoder.encode(&emitted.table, &mut self.lines);
                outlet.lines(output, &self.lines, &times).map_err(Error::Outlet)?;
            }
            let records = Records { table: emitted.table, times, watermarks };
            let lines = LazyCell::new(|| lines_of(encoder, &records.table));
            let line = |row: u32| lines[row as usize].as_slice().into();
            let sources = Sources { split: "", partition: None, lines: &[], record: &line, json: &line };
            for (stage, edge) in job.readers_of(stream) {
                let (plan, all) = (&job.stages[stage].edges[edge], (0..rows as u32).collect());
                let routes = Routes::new(plan, &records.table, all, job.parallelism, Some(index));
                packet::send(job, (stage, edge, &routes), &records, &sources, outlet)?;
            }
        }
        Ok(())
    }

    fn read_own_inputs(&mut self, outlet: &mut dyn Outlet) -> Result<()> {
        self.next_look = None;
        for own in 0..self.own_inputs.len() {
            let first_reader = self.plan.job.readers_of(Stream::Input(self.own_inputs[own].0)).next();
            let is_first = self.index() == 0 && first_reader.is_some_and(|(stage, _)| stage == self.stage);
            let mut pace = Pace::Ready;
            while pace == Pace::Ready {
                let mut inbox = Inbox { address: (self.stage, self.index()), ..Inbox::default() };
                pace = self.own_inputs[own].1.read(Duration::ZERO, &mut inbox)?;
                inbox.log.iter().try_for_each(|line| outlet.log(line)).map_err(Error::Outlet)?;
                if is_first && !inbox.dead_letters.is_empty() {
                    outlet.lines(None, &inbox.dead_letters, &[]).map_err(Error::Outlet)?;
                }
                inbox.packets.iter().try_for_each(|packet| self.handle(packet, outlet))?;
            }
            if pace == Pace::Waiting {
                self.next_look = Some((self.plan.clock)().plus(FOLLOW_MILLIS));
            }
        }
        Ok(())
    }
}

/// Each row as JSON, without a line ending.
fn lines_of(encoder: &JsonEncoder, table: &Table) -> Vec<Vec<u8>> {
    let mut lines = Vec::with_capacity(table.rows());
    encoder.encode_each(table, &mut Vec::new(), |_, line| {
        line.pop();
        lines.push(std::mem::take(line));
    });
    lines
}
