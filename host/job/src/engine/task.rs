//! One task of one stage: it takes an operator through the job's steps.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use tokio::sync::mpsc;
use weir_connectors::Place;
use weir_operator::{Batch, Effects, Operator};

use super::Shared;
use super::bookkeeping::Return;
use super::merge::{Merge, Run};
use super::outlets::{Downstream, Outlets};
use super::provenance::{LineFinder, Provenance};
use super::rejects::{Rejects, too_late};
use super::step::{Action, Barrier, Step, TaskReport};
use crate::accounts::{Heat, TaskMeter, timed};
use crate::file::LatePolicy;
use crate::plan::Stage;
use crate::{BadRecord, Error, Notice, Result, Totals};

pub(super) struct Task {
    shared: Arc<Shared>,
    stage: usize,
    index: usize,
    operator: Operator,
    outlets: Outlets,
    rejects: Rejects,
    lines: LineFinder,
    heat: Heat,
    meter: Arc<TaskMeter>,
}

impl Task {
    pub fn new(shared: &Arc<Shared>, stage: usize, index: usize, operator: Operator, next: Vec<Downstream>) -> Self {
        let meter = Arc::clone(&shared.meters.stages[stage].tasks[index]);
        let outlets = Outlets::new(shared, stage, index, next, Arc::clone(&meter));
        let rejects = Rejects::new(shared, stage * shared.job.parallelism + index);
        let (lines, heat) = Default::default();
        Self { shared: Arc::clone(shared), stage, index, operator, outlets, rejects, lines, heat, meter }
    }

    /// Handles steps until there are no more, and gives back its stage and its operator.
    pub async fn run(
        mut self,
        mut steps: mpsc::Receiver<Arc<Step>>,
        mut merge: Merge,
        is_restored: bool,
    ) -> Result<(usize, Operator)> {
        while let Some(step) = steps.recv().await {
            let outcome = self.handle_step(&step, &mut merge, is_restored).await;
            self.report_log();
            outcome?;
        }
        Ok((self.stage, self.operator))
    }

    fn plan(&self) -> &Stage {
        &self.shared.job.stages[self.stage]
    }

    async fn handle_step(&mut self, step: &Step, merge: &mut Merge, is_restored: bool) -> Result<()> {
        let shared = Arc::clone(&self.shared);
        if let Action::Visit(visitor) = &step.action {
            self.operator.read_clock();
            visitor(&shared.job.stages[self.stage].id, &mut self.operator);
            return Ok(());
        }
        let failed = Error::in_operator::<weir_operator::Error>(&shared.job.stages[self.stage].id);
        if is_restored && matches!(step.action, Action::Start) {
            let effects = self.operator.notify_restored().await.map_err(&failed)?;
            self.outlets.after_callback(effects.emitted).await?;
        }
        self.handle_records(step, merge).await?;
        self.operator.advance_watermark(step.watermarks[self.stage]);
        while let Some(effects) = timed(&self.meter.busy_nanos, self.operator.fire_timers()).await.map_err(&failed)? {
            self.outlets.after_callback(effects.emitted).await?;
        }
        if matches!(step.action, Action::Finish) {
            let effects = self.operator.finish().await.map_err(&failed)?;
            self.outlets.after_callback(effects.emitted).await?;
        }
        self.outlets.end_step().await?;
        if let Action::Checkpoint(barrier) = &step.action {
            self.checkpoint(barrier);
        }
        self.operator.next_wake().into_iter().for_each(|time| shared.alarm.ask_for(time));
        Ok(())
    }

    /// Handles the step's own records, and then all that the stages upstream make of the step.
    async fn handle_records(&mut self, step: &Step, merge: &mut Merge) -> Result<()> {
        let (shared, stage) = (Arc::clone(&self.shared), self.stage);
        let edges = &shared.job.stages[stage].edges;
        self.lines = LineFinder::default();
        if let Some(source) = &step.records {
            for (_, edge, routes) in source.routes.iter().filter(|route| route.0 == stage) {
                let batch = routes.batch(&edges[*edge], *edge, &source.records, self.index);
                self.process(step, batch, Provenance::Source(source)).await?;
            }
        }
        while let Some((runs, reached)) = merge.next(edges).await? {
            for Run { edge, records, orders, routes } in &runs {
                let fields = shared.job.fields_of(edges[*edge].from);
                let batch = routes.batch(&edges[*edge], *edge, records, self.index);
                self.process(step, batch, Provenance::Upstream { fields, table: &records.table, orders }).await?;
            }
            self.outlets.reach(reached).await?;
        }
        Ok(())
    }

    async fn process(&mut self, step: &Step, mut batch: Batch<'_>, from: Provenance<'_>) -> Result<()> {
        // Every task refuses a broadcast record alike, so one of them sets it aside.
        let is_echo = self.index > 0 && self.plan().edges[batch.input].is_broadcast;
        self.heat.note(batch.keys, batch.rows);
        loop {
            let rows = batch.rows;
            let Effects { emitted, late, rejected } =
                match timed(&self.meter.busy_nanos, self.operator.process(&mut batch)).await {
                    Ok(Some(effects)) => effects,
                    Ok(None) => return Ok(()),
                    Err(cause) => return Err(self.explain(cause, step, from)),
                };
            let handled = &rows[..rows.len() - batch.rows.len()];
            self.meter.records_in.fetch_add(handled.len() as u64, Relaxed);
            match rejected {
                Some(rejected) if !is_echo || !self.shared.job.sets_aside() => {
                    let bad = self.bad_record(step, from, rejected.row, rejected.cause);
                    self.report_log();
                    self.rejects.reject(bad).await?;
                }
                _ if self.plan().late == LatePolicy::Fail => {
                    self.reject_late(step, &batch, from, handled, &late).await?
                }
                _ => self.rejects.pass(handled.len()),
            }
            self.shared.environment.progress.late.fetch_add(late.len() as u64, Relaxed);
            self.outlets.write_late(from, &late).await?;
            self.outlets.after_records(emitted, from, handled).await?;
        }
    }

    /// Treats the late ones among the handled rows as bad records.
    async fn reject_late(
        &mut self,
        step: &Step,
        batch: &Batch<'_>,
        from: Provenance<'_>,
        mut handled: &[u32],
        late: &[u32],
    ) -> Result<()> {
        for &row in late {
            let good = handled.iter().take_while(|&&other| other != row).count();
            self.rejects.pass(good);
            handled = &handled[good + 1..];
            let bad = self.bad_record(step, from, row, too_late(batch, row, self.operator.watermark()));
            self.rejects.reject(BadRecord { help: BadRecord::LATE, ..bad }).await?;
        }
        self.rejects.pass(handled.len());
        Ok(())
    }

    fn checkpoint(&mut self, barrier: &Barrier) {
        let (stage, index, store) = (self.stage, self.index, self.operator.store_mut());
        if barrier.is_at_end {
            store.await_upkeep();
        }
        let started = Instant::now();
        let snapshot = store.snapshot(barrier.directory.join(format!("{}-{stage}-{index}", barrier.id)));
        let accounts = Return::of(stage, &mut self.operator, std::mem::take(&mut self.heat));
        let files = self.outlets.seal(barrier.id).chain(self.rejects.seal(barrier.id)).collect();
        let has_fired_in_drain = self.operator.has_fired_in_drain();
        let totals = Totals {
            records_read: 0,
            rows_written: self.outlets.take_count(),
            dead_letters: self.rejects.take_count(),
        };
        let report = TaskReport {
            stage,
            index,
            snapshot,
            accounts,
            files,
            has_fired_in_drain,
            totals,
            pause: started.elapsed(),
        };
        // Only a checkpoint that has failed is not there to take it, and that failure stops the job.
        drop(barrier.reports.try_send(report));
    }

    fn report_log(&mut self) {
        for line in self.operator.take_log() {
            (self.shared.environment.on_notice)(Notice::Log { operator: &self.plan().id, line });
        }
    }

    /// The place of the input record that a row is, or comes from.
    fn place(&mut self, step: &Step, from: Provenance<'_>, row: u32) -> Option<Place> {
        self.lines.place(step.records.as_ref()?, from.order(row))
    }

    fn bad_record(&mut self, step: &Step, from: Provenance<'_>, row: u32, cause: String) -> BadRecord {
        let (place, record) = (self.place(step, from, row), from.record(row).into_owned());
        BadRecord { place, operator: Some(self.plan().id.clone()), field: None, cause, record, help: BadRecord::MEND }
    }

    fn explain(&mut self, cause: weir_operator::Error, step: &Step, from: Provenance<'_>) -> Error {
        let id = self.plan().id.clone();
        Error::at_record(&id, cause, |row| self.place(step, from, row))
    }
}
