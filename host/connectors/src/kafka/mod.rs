//! Kafka: a source that reads every partition of a topic, and a sink that writes each row exactly once.
//!
//! librdkafka's calls block, so each client lives on a thread of its own, which ends when its owner is dropped. While
//! the brokers do not answer, a client says so through its [`Alert`] and keeps trying. Only what trying again cannot
//! mend, such as a missing topic or a refused login, is an error.

mod cluster;
mod link;
mod sink;
mod source;

pub use cluster::{Cluster, Topic, Url};
pub use link::Alert;
pub use sink::{ClaimCheck, Delivery, MessageFields, Progress, TopicSink, TopicWriter};
pub use source::{GroupOffsets, PartitionPosition, Reading, Start, TopicSource};
