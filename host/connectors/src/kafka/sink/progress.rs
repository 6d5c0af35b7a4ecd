//! The marker that says how much of a run's output a topic has, and the compacted topic that keeps it.
//!
//! A consumer group's offsets would be simpler, but they expire after a week.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::kafka::Topic;
use crate::kafka::link::{Fault, Link, RETRY_PAUSE, Try, serve};

/// How far a run's output has been published.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Progress {
    /// The last checkpoint that has published anything, or 0.
    pub checkpoint: u64,
    /// How much of that checkpoint's pending output it has.
    pub bytes: u64,
}

/// One marker. All are in the first partition of their topic.
pub(super) struct Marker {
    pub topic: Topic,
    /// The key, which is the transactional id too.
    pub key: String,
    pub runtime: Handle,
}

impl Marker {
    /// Checks that the output's topic exists, and that the marker's does and never deletes by age.
    pub fn prepare(&self, link: &Link) -> Try<()> {
        let probe: BaseConsumer<Link> = link.client(&[])?;
        let output = link.partitions(&probe).inspect_err(|_| serve(&probe))?;
        let name = self.topic.name();
        if link.find(&probe, name).map_err(|fault| self.blame(fault))?.is_none() {
            let admin: AdminClient<Link> = link.client(&[])?;
            let options = AdminOptions::new().request_timeout(Some(5 * link.patience()));
            let replicas = output.first().map_or(-1, |partition| partition.replicas as i32);
            // Only closed segments are compacted, and every start reads the whole topic.
            let topic = NewTopic::new(name, 1, TopicReplication::Fixed(replicas))
                .set("cleanup.policy", "compact")
                .set("segment.bytes", "4194304");
            return match self.runtime.block_on(admin.create_topics([&topic], &options)).as_deref() {
                Ok([Err((_, code))]) if *code != Code::TopicAlreadyExists => Err(self.blame(link.fault_of(*code))),
                Ok(_) => Ok(()),
                Err(error) => Err(link.fault(error.clone())),
            };
        }
        // A login may lack the right to look. A marker that has expired is still noticed, but only then.
        match link.cleanup_policy(name, &self.runtime)? {
            Some(policy) if policy != "compact" => Err(self.blame(
                link.error(format!("progress would expire, as `cleanup.policy` is \"{policy}\" and not \"compact\""))
                    .into(),
            )),
            _ => Ok(()),
        }
    }

    /// Reads the marker. Earlier producers must have been fenced, so that their transactions are settled.
    pub fn read(&self, link: &Link) -> Try<Progress> {
        self.await_open_transactions(link)
            .and_then(|consumer| self.scan(link, &consumer))
            .map_err(|fault| self.blame(fault))
    }

    /// Another job's open transaction hides all that comes after it, which may be this marker.
    fn await_open_transactions(&self, link: &Link) -> Try<BaseConsumer<Link>> {
        let open = |isolation| {
            link.client::<BaseConsumer<Link>>(&[
                ("isolation.level", isolation),
                // The group is neither joined nor committed to, but librdkafka reads nothing without one.
                ("group.id", &self.key),
                ("enable.auto.commit", "false"),
                ("enable.partition.eof", "true"),
                ("auto.offset.reset", "earliest"),
                ("fetch.wait.max.ms", "10"),
            ])
        };
        let end = |consumer: &BaseConsumer<Link>| {
            let ends = consumer.fetch_watermarks(self.topic.name(), 0, link.patience());
            ends.map(|(_, end)| end).map_err(|error| link.fault(error))
        };
        let (written, committed) = (end(&open("read_uncommitted")?)?, open("read_committed")?);
        let mut waits = 0;
        while end(&committed)? < written {
            waits += 1;
            let problem = format!("another producer has a transaction open in topic `{}`", self.topic.name());
            link.tolerate(if waits > 8 { Fault::Passing(problem) } else { Fault::TooSoon })?;
            std::thread::sleep(RETRY_PAUSE);
        }
        Ok(committed)
    }

    fn scan(&self, link: &Link, consumer: &BaseConsumer<Link>) -> Try<Progress> {
        let mut start = TopicPartitionList::new();
        let assigned = start.add_partition_offset(self.topic.name(), 0, Offset::Beginning);
        assigned.and_then(|()| consumer.assign(&start)).map_err(|error| link.fault(error))?;
        let mut progress = Progress::default();
        loop {
            match consumer.poll(link.patience().max(Duration::from_secs(10))) {
                Some(Ok(message)) if message.key() == Some(self.key.as_bytes()) => {
                    let marker = message.payload().map_or(Ok(Progress::default()), serde_json::from_slice);
                    progress = marker.map_err(|_| link.error("the job's marker is garbled"))?;
                }
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(progress),
                Some(Ok(_) | Err(KafkaError::MessageConsumption(Code::GroupAuthorizationFailed))) => {}
                Some(Err(error)) => return Err(link.fault(error)),
                None => return Err(Fault::Passing("the job's marker cannot be read".to_owned())),
            }
        }
    }

    /// Has an error name the marker's topic, and not the output's.
    fn blame(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Lasting(crate::Error::Kafka { problem, .. }) => {
                crate::Error::Kafka { topic: self.topic.to_string(), problem }.into()
            }
            other => other,
        }
    }
}
