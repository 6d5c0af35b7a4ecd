//! Keeps a job running: it starts it again after each failure, with ever longer pauses.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use weir_job::{Control, Environment, Notice, Progress};
use weir_operator::Level;

use super::HostedJob;
use crate::inbox::Reader;
use crate::model::Phase;
use crate::{Kind, Result, lock};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a job may take over its last checkpoint. Without that it only has more to read again.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) enum Supervisor {
    #[default]
    Idle,
    AtWork(CancellationToken, JoinHandle<()>),
    /// The job has been deleted, or the server is ending.
    Gone,
}

impl Supervisor {
    /// Loads the job, and runs it unless its record says that it is stopped.
    pub fn start(&mut self, job: &Arc<HostedJob>) -> Result<()> {
        if matches!(self, Self::Idle) {
            let (stop, is_stopped) = (CancellationToken::new(), lock(&job.record).is_stopped);
            let pool = job.tenant.pool()?;
            let phase = if is_stopped { Phase::Stopped } else { Phase::Starting };
            job.live.send_modify(|live| (live.phase, live.error) = (phase, None));
            *self = Self::AtWork(stop.clone(), pool.spawn(Arc::clone(job).supervise(stop, is_stopped)));
        }
        Ok(())
    }

    /// Returns once nothing of the job is running.
    pub async fn stop(&mut self) {
        if let Self::AtWork(stop, task) = self {
            stop.cancel();
            task.await.ok();
            *self = Self::Idle;
        }
    }
}

impl HostedJob {
    async fn supervise(self: Arc<Self>, stop: CancellationToken, is_stopped: bool) {
        let mut pause = FIRST_PAUSE;
        loop {
            let started = Instant::now();
            let outcome = self.attempt(&stop, is_stopped).await;
            self.live.send_modify(|live| live.run = None);
            self.tenant.note_disk_change();
            let Some(error) = outcome.err().filter(|_| !stop.is_cancelled()) else { return };
            if started.elapsed() > LONGEST_PAUSE {
                pause = FIRST_PAUSE;
            }
            tracing::warn!(tenant = self.tenant.name, job = self.name, error = error.message, "a job has failed");
            let next = humantime::format_duration(pause);
            self.log.write(Level::Error, None, format!("{error}\nthe next try is in {next}"));
            self.live.send_modify(|live| {
                (live.error, live.failures) = (Some(error.message), live.failures + 1);
                live.phase = if is_stopped { Phase::Stopped } else { Phase::Failing };
            });
            if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    async fn attempt(self: &Arc<Self>, stop: &CancellationToken, is_stopped: bool) -> Result<()> {
        let plan = self.plan().await?;
        if is_stopped {
            return Ok(());
        }
        let (control, requests) = Control::new();
        let environment = self.environment(control);
        // On a task of its own, a panic is one more failure.
        let mut run = tokio::spawn(plan.run_controlled(environment.clone(), requests));
        let ended = match stop.run_until_cancelled(&mut run).await {
            Some(ended) => ended,
            None => {
                environment.stop.notify_one();
                // A job that is failing would only keep the one who has come to mend it waiting.
                let patience = if self.live.borrow().phase == Phase::Failing { Duration::ZERO } else { PATIENCE };
                match timeout(patience, &mut run).await {
                    Ok(ended) => ended,
                    Err(_) => {
                        environment.abort.notify_one();
                        run.await
                    }
                }
            }
        };
        if ended?.map_err(|error| self.tenant.explain(error))?.was_stopped {
            return Ok(());
        }
        Err(Kind::Unavailable.because("its input has ended"))
    }

    fn environment(self: &Arc<Self>, control: Control) -> Environment {
        let (supplier, listener, progress) = (Arc::clone(self), Arc::clone(self), Arc::<Progress>::default());
        self.live.send_modify(|live| live.progress = Arc::clone(&progress));
        Environment {
            progress: Arc::clone(&progress),
            supply: Some(Arc::new(move |input, options, positions| {
                let inbox = supplier.inbox(input).expect("a version's inboxes are opened before it runs");
                Ok(Reader::new(&inbox, inbox.offset_in(positions)).into_source(options))
            })),
            on_notice: Arc::new(move |notice| listener.hear(notice, &control, &progress)),
            ..Environment::default()
        }
    }

    fn hear(&self, notice: Notice<'_>, control: &Control, progress: &Arc<Progress>) {
        match notice {
            Notice::Started(state) => {
                // A failure has been logged, and no request finds the files until the job starts again.
                lock(&self.outboxes).values().for_each(|outbox| drop(outbox.find_files()));
                self.live.send_modify(|live| {
                    live.run = Some((control.clone(), Arc::clone(progress), state.totals));
                    live.phase = if live.phase == Phase::Starting { Phase::Running } else { live.phase };
                });
            }
            Notice::Checkpointed { manifest, .. } => {
                lock(&self.outboxes).iter().for_each(|(output, outbox)| outbox.add(manifest.job.files(output)));
                self.note_checkpoint(manifest);
                self.live.send_modify(|live| (live.phase, live.error) = (Phase::Running, None));
                self.tenant.note_disk_change();
            }
            Notice::Log { operator, line } => {
                let quotas = self.tenant.quotas();
                if self.tenant.log_allowance.take(quotas.log_lines_per_second) {
                    self.log.write(line.level, Some(operator), line.message);
                } else {
                    self.log.note_dropped(|| quotas.named("log-rate"));
                }
            }
            Notice::Restored { checkpoint, .. } => self.say(format!("resumed from checkpoint {checkpoint}")),
            Notice::Dropped(part) => self.say(format!("the saved state of {part} has been discarded")),
            Notice::SkippedDamage(damage) => {
                let damage = damage.to_string().replace(&format!("{}/", self.folder.display()), "");
                self.log.write(Level::Warn, None, damage);
            }
            Notice::Trouble(problem) => self.log.write(Level::Warn, None, problem.to_owned()),
            Notice::TroubleOver(problem) => self.say(format!("over: {problem}")),
            Notice::HeldBack { split, input } => {
                let warning =
                    format!("{split} is silent and holds back event time; see `idle-timeout` under [inputs.{input}]");
                self.log.write(Level::Warn, None, warning);
            }
            _ => {}
        }
    }

    pub(super) fn say(&self, message: String) {
        tracing::info!(tenant = self.tenant.name, job = self.name, "{message}");
        self.log.write(Level::Info, None, message);
    }
}
