//! What every client shares: its thread, telling an outage from a refusal, and trying again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use tokio::sync::oneshot;

use super::Topic;
use crate::{Error, Result};

/// How long the brokers may take to answer before the user is told. Each try that fails gives the next more time.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_PATIENCE: Duration = Duration::from_secs(16);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// It takes a moment for every broker to hear of a new topic.
const NEW_TOPIC_DELAY: Duration = Duration::from_secs(2);

/// Takes what keeps a client from working, when that starts, and `None` when it is over.
pub type Alert = Arc<dyn Fn(Option<&str>) + Send + Sync>;

/// Why a try has failed.
pub(super) enum Fault {
    /// Another may succeed.
    Passing(String),
    Lasting(Error),
}

pub(super) type Try<T> = std::result::Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// A thread's way to one topic. It is the context of that thread's clients, and so hears of their errors.
#[derive(Clone)]
pub(super) struct Link(Arc<Shared>);

struct Shared {
    topic: Topic,
    alert: Alert,
    is_abandoned: AtomicBool,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    /// The last failure of a connection.
    outage: Option<String>,
    refusal: Option<String>,
    /// The first message that could not be delivered.
    undelivered: Option<KafkaError>,
    missing_since: Option<Instant>,
    /// How many tries in a row have failed.
    failures: u32,
}

/// Ends a link's thread when it is dropped.
pub(super) struct Owner(Link);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.0.is_abandoned.store(true, Relaxed);
    }
}

impl Link {
    pub fn spawn(topic: &Topic, alert: Alert, work: impl FnOnce(Self) + Send + 'static) -> Result<Owner> {
        // Unlike librdkafka, this keeps OpenSSL from freeing its tables at exit, while threads may still use them.
        openssl_sys::init();
        let link =
            Self(Arc::new(Shared { topic: topic.clone(), alert, is_abandoned: false.into(), heard: <_>::default() }));
        let own = link.clone();
        let started = thread::Builder::new().name("kafka".to_owned()).spawn(move || work(own));
        started.map_err(|error| link.error(format!("no thread could be started: {error}")))?;
        Ok(Owner(link))
    }

    pub fn topic(&self) -> &Topic {
        &self.0.topic
    }

    pub fn is_abandoned(&self) -> bool {
        self.0.is_abandoned.load(Relaxed)
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::Kafka { topic: self.topic().to_string(), problem: problem.into() }
    }

    /// How long to wait for an answer.
    pub fn patience(&self) -> Duration {
        (PATIENCE * (1 + self.heard().failures / 2)).min(MOST_PATIENCE)
    }

    pub fn client<C: FromClientConfigAndContext<Self>>(&self, settings: &[(&str, &str)]) -> Result<C> {
        let client = self.topic().cluster.config(settings).create_with_context(self.clone());
        client.map_err(|error| {
            let reason = if let KafkaError::ClientCreation(reason) = &error { reason } else { "" };
            self.error(self.with_reason("the client's options do not work", reason))
        })
    }

    /// Tries until that succeeds, fails for good, or is no longer wanted.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Try<T>) -> Result<T> {
        while !self.is_abandoned() {
            if let Some(value) = self.judge(attempt())? {
                return Ok(value);
            }
            thread::sleep(RETRY_PAUSE);
        }
        Err(self.stopped())
    }

    pub fn stopped(&self) -> Error {
        self.error("the client has stopped")
    }

    /// Keeps the user told of how tries go. It gives nothing after one that is worth repeating.
    pub fn judge<T>(&self, outcome: Try<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => {
                self.all_clear();
                Ok(Some(value))
            }
            Err(Fault::Lasting(error)) => Err(error),
            Err(Fault::Passing(problem)) => {
                self.check_login()?;
                self.warn(&problem);
                Ok(None)
            }
        }
    }

    pub fn warn(&self, problem: &str) {
        let mut heard = self.heard();
        let outage = heard.outage.clone();
        let is_awaiting_topic = heard.missing_since.is_some();
        heard.failures += u32::from(!is_awaiting_topic);
        drop(heard);
        if !self.is_abandoned() && !is_awaiting_topic {
            (self.0.alert)(Some(&format!("{}: {}", self.topic(), outage.as_deref().unwrap_or(problem))));
        }
    }

    pub fn all_clear(&self) {
        if std::mem::take(&mut *self.heard()).failures > 0 && !self.is_abandoned() {
            (self.0.alert)(None);
        }
    }

    pub fn check_login(&self) -> Result<()> {
        let refusal = self.heard().refusal.clone();
        refusal.map_or(Ok(()), |refusal| Err(self.error(refusal)))
    }

    /// Fails if a message could not be delivered since this was last asked.
    pub fn check_deliveries(&self) -> Try<()> {
        let undelivered = self.heard().undelivered.take();
        undelivered.map_or(Ok(()), |error| Err(self.fault(error)))
    }

    pub fn fault(&self, error: KafkaError) -> Fault {
        let code = match &error {
            KafkaError::Transaction(error) => Some(error.code()),
            KafkaError::AdminOp(code) => Some(*code),
            _ => error.rdkafka_error_code(),
        };
        self.fault_of(code.unwrap_or(Code::Unknown))
    }

    pub fn fault_of(&self, code: Code) -> Fault {
        let lasting = match code {
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed => "the login lacks a permission",
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                "a message is too large; raise the topic's `max.message.bytes`"
            }
            Code::InvalidRecord => "a message was refused; a compacted topic needs a `key`",
            Code::InvalidTimestamp => "a message's time is outside what the topic takes",
            Code::InvalidTransactionTimeout => "the option `transaction.timeout.ms` is more than the brokers allow",
            Code::BadCompression | Code::BadMessage | Code::NotImplemented => "a batch of messages cannot be read",
            Code::InvalidTopic | Code::InvalidReplicationFactor | Code::PolicyViolation | Code::UnsupportedFeature => {
                "the brokers refuse"
            }
            _ => return Fault::Passing(format!("the brokers do not answer as they should: {code}")),
        };
        Fault::Lasting(self.error(format!("{lasting}: {code}")))
    }

    /// The partitions of a topic, which must exist.
    pub fn partitions(&self, client: &Client<Self>, topic: &str) -> Try<Vec<PartitionInfo>> {
        let found = self.find(client, topic)?;
        let mut heard = self.heard();
        heard.missing_since = found.is_none().then(|| heard.missing_since.unwrap_or_else(Instant::now));
        let is_gone = heard.missing_since.is_some_and(|since| since.elapsed() > NEW_TOPIC_DELAY);
        let problem = || "there is no such topic".to_owned();
        found.ok_or_else(|| if is_gone { self.error(problem()).into() } else { Fault::Passing(problem()) })
    }

    /// The partitions of a topic, in order, if it exists.
    pub fn find(&self, client: &Client<Self>, topic: &str) -> Try<Option<Vec<PartitionInfo>>> {
        let metadata = client.fetch_metadata(Some(topic), self.patience()).map_err(|error| self.fault(error))?;
        self.heard().outage = None;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        let mut partitions: Vec<_> = found.partitions().iter().collect();
        partitions.sort_by_key(|partition| partition.id());
        let describe = |partition: &rdkafka::metadata::MetadataPartition| PartitionInfo {
            has_leader: partition.leader() >= 0,
            replicas: partition.replicas().len(),
        };
        match found.error().map(Code::from) {
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(self.fault_of(code)),
            None => Ok(Some(partitions.into_iter().map(describe).collect())),
        }
    }

    /// Asks where partitions start or end, or, for any other `what`, where they reach that time.
    pub fn offsets(&self, consumer: &BaseConsumer<Self>, partitions: &[i32], what: Offset) -> Try<Vec<Option<u64>>> {
        let asked = self.list(partitions.iter().map(|&partition| (partition, what)));
        let answer = if partitions.is_empty() { Ok(asked) } else { consumer.offsets_for_times(asked, self.patience()) };
        self.offsets_in(answer)
    }

    pub fn offsets_in(&self, answer: rdkafka::error::KafkaResult<TopicPartitionList>) -> Try<Vec<Option<u64>>> {
        let offset = |entry: &rdkafka::topic_partition_list::TopicPartitionListElem<'_>| {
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

    fn with_reason(&self, problem: &str, reason: &str) -> String {
        let is_shown = !self.topic().cluster.is_private() && !reason.is_empty();
        if is_shown { format!("{problem}: {reason}") } else { problem.to_owned() }
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct PartitionInfo {
    pub has_leader: bool,
    pub replicas: usize,
}

impl ClientContext for Link {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        // A connection that breaks in the middle of a login is reported under the same codes as a refusal.
        let is_cut_off = ["transport failure", "Disconnected", "Timed out"].iter().any(|sign| reason.contains(sign));
        let is_rejected = ["verify failed", "alert"].iter().any(|sign| reason.contains(sign));
        let mut heard = self.heard();
        match error.rdkafka_error_code() {
            Some(Code::Authentication) if !is_cut_off => {
                heard.refusal = Some(self.with_reason("the login was refused", reason));
            }
            Some(Code::SSL) if is_rejected => heard.refusal = Some(self.with_reason("TLS could not be set up", reason)),
            Some(Code::BrokerTransportFailure | Code::Resolve | Code::SSL | Code::Authentication) => {
                heard.outage = Some(self.with_reason("a broker cannot be reached", reason));
            }
            _ => {}
        }
    }
}

impl ConsumerContext for Link {}

impl ProducerContext for Link {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = outcome {
            self.heard().undelivered.get_or_insert_with(|| error.clone());
        }
    }
}

/// Lets a consumer that reads nothing pass its errors to its link.
pub(super) fn serve(consumer: &BaseConsumer<Link>) {
    while consumer.poll(Duration::from_millis(2)).is_some() {}
}

impl Topic {
    /// Waits until the brokers answer, and fails if they refuse the login or lack the topic.
    pub async fn reach(&self, alert: Alert) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let owner = Link::spawn(self, alert, |link| {
            let probe = |consumer: BaseConsumer<Link>| {
                link.persist(|| {
                    link.partitions(consumer.client(), link.topic().name()).inspect_err(|_| serve(&consumer))
                })
            };
            drop(reply.send(link.client(&[]).and_then(probe).map(drop)));
        })?;
        answer.await.unwrap_or_else(|_| Err(owner.stopped()))
    }
}

impl Owner {
    /// The error for a thread that has gone without a word.
    pub fn stopped(&self) -> Error {
        self.0.stopped()
    }
}
