//! Takes the job's checkpoints, off the tasks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use weir_checkpoint::{CheckpointWriter, Manifest};
use weir_connectors::SealedFile;

use super::bookkeeping::{self, Stored};
use super::step::{Barrier, TaskReport};
use super::{Shared, blocking};
use crate::plan::Checkpoints;
use crate::recovery::PendingOutput;
use crate::{Error, JobState, Ledger, Notice, Pinned, Result, Totals};

pub(crate) struct Checkpointer {
    writer: CheckpointWriter,
    /// Where snapshots are written before they are stored.
    directory: Arc<PathBuf>,
    next_due: Instant,
    /// What the run had done at the last barrier.
    pub(super) totals: Totals,
    /// Whether the last checkpoint held output for a topic.
    pub(super) has_published: bool,
    pub(super) ledger: Ledger,
    /// Each [`Pinned`] checkpoint holds a clone.
    pin: Arc<()>,
}

impl Checkpointer {
    pub fn new(
        writer: CheckpointWriter,
        directory: PathBuf,
        settings: &Checkpoints,
        totals: Totals,
        ledger: Ledger,
    ) -> Self {
        Self {
            writer,
            directory: Arc::new(directory),
            next_due: after(Instant::now(), settings.interval),
            totals,
            has_published: false,
            ledger,
            pin: Arc::default(),
        }
    }

    pub(super) fn next_due(&self) -> Instant {
        self.next_due
    }

    pub(super) fn barrier(&self, tasks: usize, is_at_end: bool) -> (Barrier, mpsc::Receiver<TaskReport>) {
        let (reports, receiver) = mpsc::channel(tasks);
        (Barrier { id: self.writer.next_id(), directory: Arc::clone(&self.directory), is_at_end, reports }, receiver)
    }

    /// Completes the checkpoint whose barrier has been sent, and commits its output.
    pub(super) async fn write(
        mut self,
        shared: Arc<Shared>,
        mut receiver: mpsc::Receiver<TaskReport>,
        dead_letters: Option<(String, SealedFile)>,
        mut state: JobState,
        askers: Vec<oneshot::Sender<Pinned>>,
    ) -> Result<Self> {
        let settings = shared.job.checkpoints.as_ref().expect("the job keeps checkpoints");
        let mut reports = Vec::new();
        while reports.len() < receiver.max_capacity() {
            reports.push(receiver.recv().await.ok_or(Error::Interrupted)?);
        }
        shared.topics.prepare(&mut state).await?;
        // Only storing is timed. The tasks' work has its own limits, and brokers are waited for however long they take.
        let pause = reports.iter().map(|report| report.pause).max().unwrap_or_default();
        let (id, started, timeout) = (self.writer.next_id(), Instant::now(), settings.timeout);
        let stored = tokio::time::timeout(timeout, self.store(&shared, reports, pause, dead_letters, state)).await;
        let (manifest, pending) = stored.map_err(|_| Error::CheckpointTimeout { id, timeout })??;
        self.has_published = !pending.is_empty();
        shared.topics.commit(&manifest, pending).await?;
        shared.environment.progress.checkpoints.fetch_add(1, Relaxed);
        (shared.environment.on_notice)(Notice::Checkpointed { manifest: &manifest, took: started.elapsed(), pause });
        for asker in askers {
            asker.send(Pinned { manifest: Manifest::clone(&manifest), _pin: Arc::clone(&self.pin) }).ok();
        }
        self.next_due = after(started, settings.interval).max(after(Instant::now(), settings.min_pause));
        Ok(self)
    }

    async fn store(
        &mut self,
        shared: &Arc<Shared>,
        mut reports: Vec<TaskReport>,
        pause: Duration,
        dead_letters: Option<(String, SealedFile)>,
        mut state: JobState,
    ) -> Result<(Arc<Manifest<JobState>>, PendingOutput)> {
        reports.sort_by_key(|report| report.index);
        let (mut snapshots, mut files) = (BTreeMap::<_, Vec<_>>::new(), Vec::from_iter(dead_letters));
        let (started, mut returns) = (Instant::now(), Vec::new());
        for report in reports {
            returns.push(report.accounts);
            snapshots.entry(shared.job.stages[report.stage].id.clone()).or_default().push(report.snapshot);
            files.extend(report.files);
            state.is_sealed |= report.has_fired_in_drain;
            self.totals += report.totals;
        }
        state.totals = self.totals;

        let (mut messages, mut attached) = (PendingOutput::new(), Vec::new());
        for (output, file) in files.extract_if(.., |(output, _)| state.topics.contains_key(output)) {
            let (file, path) = file.into_parts();
            messages.entry(output.clone()).or_default().push(file);
            attached.push((output, path));
        }
        let make_durable = |(output, file): (String, SealedFile)| blocking(move || Ok((output, file.make_durable()?)));
        let store_state =
            async { Ok(tokio::try_join!(self.writer.store_state(snapshots), self.writer.attach(attached))?) };
        let sync_files = try_join_all(files.into_iter().map(make_durable));
        let ((operators, attachments), pending, returns) =
            tokio::try_join!(store_state, sync_files, bookkeeping::count(&shared.job, returns))?;
        for (output, file) in pending {
            state.outputs.get_mut(&output).expect("the state has every folder").pending.push(file);
        }
        let (job, outputs) = (Arc::clone(shared), state.outputs.clone());
        blocking(move || job.folders.sync(&outputs)).await?;

        let stored = Stored { id: self.writer.next_id(), operators: &operators, took: started.elapsed(), pause };
        bookkeeping::enter(&mut self.ledger, &shared.job, returns, &stored);
        state.ledger = self.ledger.clone();

        let manifest = Arc::new(self.writer.complete(operators, attachments, state).await?);
        let (job, completed) = (Arc::clone(shared), Arc::clone(&manifest));
        blocking(move || job.folders.commit(&completed)).await?;
        if Arc::strong_count(&self.pin) == 1 {
            self.writer.clean_up().await?;
        }
        shared.environment.progress.show_checkpoint(Arc::clone(&manifest));
        Ok((manifest, messages))
    }
}

fn after(start: Instant, duration: Duration) -> Instant {
    start + duration.min(Duration::from_secs(u32::MAX.into()))
}
