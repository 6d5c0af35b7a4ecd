//! When the next checkpoint starts. There is one at a time.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::checkpointer::Checkpointer;
use super::joined;
use crate::control::Pinned;
use crate::{Job, Result};

pub(super) struct Schedule {
    /// None while it is at work in `writing`, and in a job that keeps no checkpoints.
    pub idle: Option<Checkpointer>,
    pub writing: JoinSet<Result<Checkpointer>>,
    /// Those who have asked for a checkpoint that has not started yet.
    pub askers: Vec<oneshot::Sender<Pinned>>,
    /// The job that takes over at the next barrier, and who waits for that.
    pub replacement: Option<(Arc<Job>, oneshot::Sender<()>)>,
}

impl Schedule {
    pub fn new(checkpointer: Option<Checkpointer>) -> Self {
        Self { idle: checkpointer, writing: JoinSet::new(), askers: Vec::new(), replacement: None }
    }

    pub fn is_enabled(&self) -> bool {
        self.idle.is_some() || !self.writing.is_empty()
    }

    /// When to start the next, if one can be started and there is cause to.
    pub fn next_due(&self, has_changed: bool) -> Option<Instant> {
        let is_asked_for = !self.askers.is_empty() || self.replacement.is_some();
        let checkpointer = self.idle.as_ref()?;
        is_asked_for.then(Instant::now).or(has_changed.then(|| checkpointer.next_due()))
    }

    /// Waits for the one that is under way, if any is.
    pub async fn finish(&mut self) -> Result<()> {
        if let Some(done) = self.writing.join_next().await {
            self.idle = Some(joined(done)?);
        }
        Ok(())
    }
}
