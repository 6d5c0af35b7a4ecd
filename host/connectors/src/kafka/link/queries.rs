//! Asks the brokers about topics and offsets.

use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, ResourceSpecifier};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::metadata::MetadataPartition;
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::{Alert, Fault, Link, Try, serve};
use crate::Result;
use crate::kafka::{MessageFields, Topic};

/// It takes a moment for every broker to hear of a new topic.
const NEW_TOPIC_DELAY: Duration = Duration::from_secs(2);

pub(crate) struct PartitionInfo {
    pub number: i32,
    pub has_leader: bool,
    pub replicas: usize,
}

impl Link {
    /// The partitions of the link's topic, which must exist.
    pub fn partitions(&self, consumer: &BaseConsumer<Self>) -> Try<Vec<PartitionInfo>> {
        let missing_since = self.heard().missing_since.take();
        if let Some(partitions) = self.find(consumer, self.topic().name())? {
            return Ok(partitions);
        }
        let waited = self.heard().missing_since.insert(missing_since.unwrap_or_else(Instant::now)).elapsed();
        Err(if waited > NEW_TOPIC_DELAY { self.error("there is no such topic").into() } else { Fault::TooSoon })
    }

    /// The partitions of a topic, if it exists.
    pub fn find(&self, consumer: &BaseConsumer<Self>, topic: &str) -> Try<Option<Vec<PartitionInfo>>> {
        let metadata = consumer.fetch_metadata(Some(topic), self.patience()).map_err(|error| self.fault(error))?;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        let describe = |partition: &MetadataPartition| PartitionInfo {
            number: partition.id(),
            has_leader: partition.leader() >= 0,
            replicas: partition.replicas().len(),
        };
        match found.error().map(Code::from) {
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(self.fault_of(code)),
            None => Ok(Some(found.partitions().iter().map(describe).collect())),
        }
    }

    /// A topic's `cleanup.policy`, if the login has the right to look.
    pub fn cleanup_policy(&self, topic: &str, runtime: &Handle) -> Try<Option<String>> {
        let admin: AdminClient<Self> = self.client(&[])?;
        let options = AdminOptions::new().request_timeout(Some(5 * self.patience()));
        let described = runtime.block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options));
        let settings = described.map_err(|error| self.fault(error))?.into_iter().flatten().next();
        Ok(settings.and_then(|settings| settings.get("cleanup.policy")?.value.clone()))
    }

    fn check_takes_keyless(&self, runtime: &Handle) -> Try<()> {
        if self.cleanup_policy(self.topic().name(), runtime)?.is_some_and(|policy| policy.contains("compact")) {
            return Err(self.error("it is compacted, so the output needs a `key`").into());
        }
        Ok(())
    }

    /// Asks where partitions start or end, or, for any other `what`, where they reach that time.
    pub fn offsets(&self, consumer: &BaseConsumer<Self>, partitions: &[i32], what: Offset) -> Try<Vec<Option<u64>>> {
        let asked = self.list(partitions.iter().map(|&partition| (partition, what)));
        let answer = if partitions.is_empty() { Ok(asked) } else { consumer.offsets_for_times(asked, self.patience()) };
        self.offsets_in(answer)
    }

    pub fn offsets_in(&self, answer: KafkaResult<TopicPartitionList>) -> Try<Vec<Option<u64>>> {
        let offset = |entry: &TopicPartitionListElem<'_>| {
            entry.error().map(|()| entry.offset().to_raw().and_then(|offset| u64::try_from(offset).ok()))
        };
        answer.and_then(|list| list.elements().iter().map(offset).collect()).map_err(|error| self.fault(error))
    }

    pub fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            // Only an offset below zero is refused, and it then stays unset.
            drop(list.add_partition(self.topic().name(), partition).set_offset(offset));
        }
        list
    }
}

impl Topic {
    /// Waits until the brokers answer, and fails if they refuse the login or lack the topic.
    pub async fn reach(&self, alert: Alert) -> Result<()> {
        self.probe(false, alert).await
    }

    /// As [`Self::reach`] for an output. It also fails if the topic needs keys, and these messages have none.
    pub async fn reach_for(&self, fields: &MessageFields, alert: Alert) -> Result<()> {
        self.probe(fields.key.is_empty(), alert).await
    }

    async fn probe(&self, is_keyless: bool, alert: Alert) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let runtime = Handle::current();
        let owner = Link::spawn(self, alert, move |link| {
            let outcome = link
                .client(&[])
                .and_then(|probe| link.persist(|| link.partitions(&probe).map(drop).inspect_err(|_| serve(&probe))))
                .and_then(|()| if is_keyless { link.persist(|| link.check_takes_keyless(&runtime)) } else { Ok(()) });
            drop(reply.send(outcome));
        })?;
        answer.await.unwrap_or_else(|_| Err(owner.stopped()))
    }
}
