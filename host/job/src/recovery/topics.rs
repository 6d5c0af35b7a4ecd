//! The job's Kafka topics, and their partnership with its checkpoints.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures_util::future::{join_all, try_join, try_join_all};
use tokio::runtime::Handle;
use weir_checkpoint::{CheckpointWriter, Manifest};
use weir_connectors::kafka::{ClaimCheck, GroupOffsets, Topic, TopicSink, TopicWriter};

use super::Start;
use crate::plan::{Output, Writing};
use crate::{Environment, Error, Job, JobState, Result};

/// The files of each output that a checkpoint holds and has yet to publish, in order.
pub(crate) type PendingOutput = BTreeMap<String, Vec<File>>;

/// The sinks of the job's outputs, and the consumer groups of its inputs, each by name.
#[derive(Default)]
pub(crate) struct Topics {
    sinks: BTreeMap<String, Sink>,
    groups: BTreeMap<String, GroupOffsets>,
}

struct Sink {
    sink: TopicSink,
    /// The last checkpoint that has published anything, or 0.
    published: AtomicU64,
}

fn outputs(job: &Job) -> impl Iterator<Item = (&str, &Writing)> {
    job.outputs.iter().filter_map(|output| Some((output.name.as_str(), output.topic.as_ref()?)))
}

impl Topics {
    /// Waits until the brokers of every topic answer. It fails if one is missing or needs keys, or a login is refused.
    pub async fn reach(job: &Job, environment: &Environment) -> Result<()> {
        let (mut reads, mut writes) = (Vec::new(), Vec::new());
        for reading in job.inputs.iter().filter_map(|input| input.origin.reading()) {
            reads.push(reading.topic.reach(environment.alert()));
        }
        for (_, writing) in outputs(job) {
            writes.push(writing.topic.reach_for(&writing.fields, environment.alert()));
        }
        Ok(try_join(try_join_all(reads), try_join_all(writes)).await.map(drop)?)
    }

    /// Fences earlier attempts of the run, and publishes what the checkpoint that it resumes from has left pending.
    pub async fn take_over(
        job: &Job,
        environment: &Environment,
        writer: &CheckpointWriter,
        start: &mut Start,
        scratch: &Path,
    ) -> Result<Self> {
        let mut topics = Self::default();
        for (number, (name, Writing { topic, delivery, .. })) in outputs(job).enumerate() {
            let (id, folder) = (format!("weir-{}-{name}", writer.run()), scratch.join(format!("pending-{number}")));
            let sink = TopicSink::open(topic, delivery, id, &folder, claim_check(writer), environment.alert())?;
            let published = sink.take_over().await?.checkpoint;
            check_published(job, (name, topic), published, writer.attempt(), start)?;
            topics.sinks.insert(name.to_owned(), Sink { sink, published: published.into() });
        }
        for (input, reading) in job.inputs.iter().filter_map(|input| Some((&input.name, input.origin.reading()?))) {
            topics.groups.insert(input.clone(), GroupOffsets::open(reading, environment.alert())?);
        }
        let pending = std::mem::take(&mut start.pending);
        if let Some(checkpoint) = start.checkpoint() {
            topics.commit(checkpoint, pending).await?;
        }
        Ok(topics)
    }

    /// A writer for an output, if that is a topic.
    pub fn writer(&self, output: &Output, number: usize) -> Option<TopicWriter> {
        Some(self.sinks.get(&output.name)?.sink.writer(output.topic.as_ref()?.fields.clone(), number))
    }

    /// Waits for what was sent at least once, and notes what has been published, before a checkpoint is stored.
    pub async fn prepare(&self, state: &mut JobState) -> Result<()> {
        for (name, Sink { sink, published }) in &self.sinks {
            sink.flush().await?;
            state.topics.get_mut(name).expect("the state has every topic").published = published.load(Relaxed);
        }
        Ok(())
    }

    /// Publishes a complete checkpoint's output, and then tells the groups of its positions.
    pub async fn commit(&self, checkpoint: &Manifest<JobState>, pending: PendingOutput) -> Result<()> {
        let publish = async |(name, files): (String, Vec<File>)| {
            let Sink { sink, published } = &self.sinks[&name];
            sink.publish(checkpoint.id, files).await.map(|()| published.fetch_max(checkpoint.id, Relaxed))
        };
        try_join_all(pending.into_iter().map(publish)).await?;
        self.groups.iter().for_each(|(input, group)| group.commit(checkpoint.job.positions(input)));
        Ok(())
    }

    /// Gives the groups a moment to take the last positions.
    pub async fn finish(&self) {
        join_all(self.groups.values().map(GroupOffsets::finish)).await;
    }
}

fn claim_check(writer: &CheckpointWriter) -> ClaimCheck {
    let (claim, runtime) = (writer.held_claim(), Handle::current());
    Box::new(move || {
        let claim = claim.clone();
        // As a task, it is cancelled if the runtime shuts down under the sink's thread.
        let check = runtime.spawn(async move { claim.check().await.map_err(|error| error.to_string()) });
        runtime.block_on(check).unwrap_or_else(|_| Err(Error::NotRunning.to_string()))
    })
}

/// Refuses to go on if the last checkpoint that a topic has output of does not fit the one that the job resumes from.
fn check_published(
    job: &Job,
    (name, topic): (&str, &Topic),
    published: u64,
    attempt: u64,
    start: &Start,
) -> Result<()> {
    let (from, has_pending) = (start.checkpoint(), start.pending.contains_key(name));
    let resumed = from.map_or(0, |from| from.id);
    let expected = from.and_then(|from| from.job.topics.get(name)).map_or(0, |saved| saved.published);
    let problem = if published > resumed {
        format!("{topic} has output of checkpoint {published}, which is later than any that the job has")
    } else if has_pending && published < expected {
        format!("the marker of what {topic} has of checkpoint {resumed} is gone from the progress topic")
    } else {
        return Ok(());
    };
    // Checkpoints that get the numbers of published ones would be taken for published too.
    let can_go_on = from.is_some() && published < attempt;
    if can_go_on && job.flags.from_checkpoint == Some(resumed) {
        return Ok(());
    }
    let other_way = can_go_on.then(|| format!("go on with --from-checkpoint {resumed}, which may repeat output, or "));
    Err(Error::Refused(format!("{problem}\n  help: {}start over with --fresh", other_way.unwrap_or_default())))
}
