//! Writes rows to a topic.
//!
//! librdkafka cannot resume a transaction after a crash, so none is open across a checkpoint. For exactly once, tasks
//! write their messages to files, the checkpoint stores those, and only then are they published.

mod frames;
mod producer;
mod progress;
mod publisher;
mod sieve;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

pub use frames::MessageFields;
pub use progress::Progress;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot, watch};
use weir_records::{JsonEncoder, Table};

use self::producer::Producer;
use self::progress::Marker;
use self::publisher::Publisher;
use super::link::{Link, Owner, Try};
use super::{Alert, Topic};
use crate::{OutputFolder, Result, SealedFile, Writer};

/// A task waits once it is this far ahead of a publication, so that slow brokers do not fill the disk.
const MOST_BYTES_AHEAD: usize = 256 << 20;

/// What a topic's readers are promised.
#[derive(Clone, PartialEq, Eq)]
pub enum Delivery {
    /// Each row once, after its checkpoint, if they read only what is committed.
    ExactlyOnce {
        /// Where the marker of what has been published is kept.
        progress_topic: Topic,
        /// Whether to leave out the messages that the topic refuses, and not fail.
        skips_refused: bool,
    },
    /// Each row at once, and perhaps again after a crash.
    AtLeastOnce,
}

/// Fails, with the reason, once another process has taken the job over. It may block.
pub type ClaimCheck = Box<dyn Fn() -> std::result::Result<(), String> + Send>;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    TakeOver(Reply<Progress>),
    Publish(u64, Vec<File>, Reply<()>),
    Send(Vec<u8>, Reply<()>),
    Flush(Reply<()>),
}

/// One output's way into a topic. Cloning is cheap.
#[derive(Clone)]
pub struct TopicSink(Arc<Sink>);

struct Sink {
    requests: mpsc::Sender<Request>,
    /// Where output waits for its checkpoint, if it is to be written exactly once.
    pending: Option<OutputFolder>,
    is_publishing: watch::Sender<bool>,
    owner: Owner,
}

impl TopicSink {
    /// A sink whose transactions have the id `id`, and whose pending output is written to `folder`.
    pub fn open(
        topic: &Topic,
        delivery: &Delivery,
        id: String,
        folder: &Path,
        check_claim: ClaimCheck,
        alert: Alert,
    ) -> Result<Self> {
        let (requests, inbox) = mpsc::channel(2);
        let (owner, pending) = match delivery {
            Delivery::AtLeastOnce => (Link::spawn(topic, alert, |link| forward(&link, inbox))?, None),
            Delivery::ExactlyOnce { progress_topic, skips_refused } => {
                let skips_refused = *skips_refused;
                let marker = Marker { topic: progress_topic.clone(), key: id, runtime: Handle::current() };
                let owner = Link::spawn(topic, alert, move |link| {
                    publish(Publisher::new(link, marker, check_claim, skips_refused), inbox)
                })?;
                (owner, Some(OutputFolder::open(folder)?))
            }
        };
        Ok(Self(Arc::new(Sink { requests, pending, is_publishing: watch::Sender::new(false), owner })))
    }

    /// A writer for one task.
    pub fn writer(&self, fields: MessageFields, number: usize) -> TopicWriter {
        let file = self.0.pending.as_ref().map(|folder| folder.writer(0, number));
        TopicWriter { sink: self.clone(), fields, file, unsealed_bytes: 0 }
    }

    /// Fences the sinks that had the same id before, and gives what they have published.
    pub async fn take_over(&self) -> Result<Progress> {
        if self.0.pending.is_some() { self.ask(Request::TakeOver).await } else { Ok(Progress::default()) }
    }

    /// Waits until the brokers have all that was sent at least once. It must come before a checkpoint is complete.
    pub async fn flush(&self) -> Result<()> {
        if self.0.pending.is_none() { self.ask(Request::Flush).await } else { Ok(()) }
    }

    /// Publishes the pending files of a complete checkpoint. It does no harm to do so twice.
    pub async fn publish(&self, checkpoint: u64, files: Vec<File>) -> Result<()> {
        self.0.is_publishing.send_replace(true);
        let outcome = self.ask(|reply| Request::Publish(checkpoint, files, reply)).await;
        self.0.is_publishing.send_replace(false);
        outcome
    }

    async fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        drop(self.0.requests.send(request(reply)).await);
        answer.await.unwrap_or_else(|_| Err(self.0.owner.stopped()))
    }
}

fn publish(mut publisher: Publisher, mut inbox: mpsc::Receiver<Request>) {
    while let Some(request) = inbox.blocking_recv() {
        match request {
            Request::TakeOver(reply) => drop(reply.send(publisher.take_over())),
            Request::Publish(checkpoint, files, reply) => drop(reply.send(publisher.publish(checkpoint, &files))),
            Request::Send(..) | Request::Flush(_) => unreachable!("output waits in files"),
        }
    }
}

/// Sends messages as they come. librdkafka tries for ever, so one that it gives up on fails every later request.
fn forward(link: &Link, mut inbox: mpsc::Receiver<Request>) {
    let mut producer = Producer::new(link, &[("message.timeout.ms", "0")]).map_err(|error| link.describe(error.into()));
    while let Some(request) = inbox.blocking_recv() {
        let mut attempt = |work: &dyn Fn(&Producer) -> Try<()>| {
            if let Ok(Err(fault)) = producer.as_ref().map(work) {
                producer = Err(link.describe(fault));
            }
            producer.as_ref().map(drop).map_err(|problem| link.error(problem))
        };
        match request {
            Request::Send(frames, reply) => drop(reply.send(attempt(&|producer| producer.send_frames(&frames)))),
            Request::Flush(reply) => drop(reply.send(attempt(&Producer::flush))),
            Request::TakeOver(_) | Request::Publish(..) => unreachable!("no output waits"),
        }
    }
}

/// One task's way into a topic.
pub struct TopicWriter {
    sink: TopicSink,
    fields: MessageFields,
    file: Option<Writer>,
    unsealed_bytes: usize,
}

impl TopicWriter {
    /// Appends a message for each row of `table` to `out`, for [`Self::write`].
    pub fn encode(&self, encoder: &JsonEncoder, table: &Table, out: &mut Vec<u8>) {
        self.fields.frame(encoder, table, out);
    }

    /// Appends a message that has only a value.
    pub fn encode_value(&self, value: &[u8], out: &mut Vec<u8>) {
        MessageFields::frame_value(value, out);
    }

    /// Whether messages wait in a file.
    pub fn uses_disk(&self) -> bool {
        self.file.is_some()
    }

    /// Writes encoded messages.
    pub async fn write(&mut self, frames: &[u8]) -> Result<()> {
        let Some(file) = &mut self.file else {
            return self.sink.ask(|reply| Request::Send(frames.to_vec(), reply)).await;
        };
        self.unsealed_bytes += frames.len();
        if self.unsealed_bytes > MOST_BYTES_AHEAD {
            drop(self.sink.0.is_publishing.subscribe().wait_for(|is_publishing| !is_publishing).await);
        }
        file.write(frames).await
    }

    /// Ends the file of the messages since the last checkpoint, if there is one.
    pub fn seal(&mut self, checkpoint: u64) -> Option<SealedFile> {
        self.unsealed_bytes = 0;
        self.file.as_mut()?.seal(checkpoint)
    }
}
