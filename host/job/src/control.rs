//! Asking a running job for things.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use weir_checkpoint::Manifest;
use weir_operator::{Operator, WindowShape};
use weir_state::{Content, KeyGroup, Scope, StateId, Task};

use crate::{Error, Job, JobState, Result};

const WAITING_REQUESTS: usize = 16;

/// A handle to a running job. Once the job has ended, every request fails with [`Error::NotRunning`].
#[derive(Clone)]
pub struct Control(mpsc::Sender<Request>);

/// The job's end of a [`Control`].
pub struct Requests(pub(crate) mpsc::Receiver<Request>);

pub(crate) enum Request {
    /// The answer is the number of tasks.
    Visit(Visitor, oneshot::Sender<usize>),
    Checkpoint(oneshot::Sender<Pinned>),
    /// The answer comes once the new job's tasks have started.
    Replace(Arc<Job>, oneshot::Sender<()>),
}

/// A checkpoint that the running job does not delete while this is held.
pub struct Pinned {
    /// What it holds.
    pub manifest: Manifest<JobState>,
    pub(crate) _pin: Arc<()>,
}

/// Called by every task between two steps, with its operator's id.
pub(crate) type Visitor = Arc<dyn Fn(&str, &mut Operator) + Send + Sync>;

impl Control {
    /// A handle, and what to give [`Job::run_controlled`](crate::Job::run_controlled).
    pub fn new() -> (Self, Requests) {
        let (sender, receiver) = mpsc::channel(WAITING_REQUESTS);
        (Self(sender), Requests(receiver))
    }

    /// What `look` makes of each task, once that has handled all that the job has read and every timer that is due.
    /// It gets the operator's id. The answers are in the order of the tasks, and those that are `None` are left out.
    pub async fn visit<T: Send + 'static>(
        &self,
        look: impl Fn(&str, &mut Operator) -> Option<T> + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        // There is at most one answer for each task.
        let (answers, mut receiver) = mpsc::unbounded_channel();
        let visitor = move |id: &str, operator: &mut Operator| {
            drop(answers.send(((id.to_owned(), operator.store().task().index), look(id, operator))));
        };
        let tasks = self.ask(|reply| Request::Visit(Arc::new(visitor), reply)).await?;
        let mut found = Vec::new();
        while found.len() < tasks {
            found.push(receiver.recv().await.ok_or(Error::NotRunning)?);
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found.into_iter().filter_map(|(_, answer)| answer).collect())
    }

    /// What a state of an operator holds for a key or, without one, for the first task. A key's windows make a list.
    /// It is cut at about `most_bytes`.
    pub async fn content(
        &self,
        operator: &str,
        state: &str,
        key: Option<String>,
        most_bytes: usize,
    ) -> Result<Option<Content>> {
        let (operator, state) = (operator.to_owned(), state.to_owned());
        let found = self.visit(move |id, task| {
            let (windows, store) = (task.settings().windowing.as_ref().map(|windows| windows.shape), task.store_mut());
            let Task { index, parallelism } = store.task();
            let owner = key.as_ref().map_or(0, |key| KeyGroup::of(key.as_bytes()).owner(parallelism));
            let position = store.specs().iter().position(|spec| spec.name == state);
            let state = StateId(position.filter(|_| id == operator && index == owner)? as u32);
            let content = match &key {
                Some(key) if windows.is_some() => {
                    let count = if let Some(WindowShape::Count(size)) = windows { Some(size) } else { None };
                    store.content_of_windows(state, key.as_bytes(), count, most_bytes)
                }
                Some(key) => store.content(state, Scope::Key(key.as_bytes()), most_bytes),
                None => store.content(state, Scope::Task, most_bytes),
            };
            Some(content.map_err(Error::in_operator(id)))
        });
        found.await?.pop().transpose().map(Option::flatten)
    }

    /// Takes a checkpoint now, or as soon as the one under way is complete.
    pub async fn checkpoint(&self) -> Result<Pinned> {
        self.ask(Request::Checkpoint).await
    }

    /// Has `job` take over at a checkpoint's barrier, with the stores as they are. It must be one that
    /// [`Job::can_replace`] the running job.
    pub async fn replace(&self, job: Arc<Job>) -> Result<()> {
        self.ask(|reply| Request::Replace(job, reply)).await
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(request(reply)).await.map_err(|_| Error::NotRunning)?;
        answer.await.map_err(|_| Error::NotRunning)
    }
}
