//! Tells the failures that trying again may mend from those that it cannot.

use std::time::Duration;

use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};

use super::Link;
use crate::{Error, Result};

/// Why a try has failed.
pub(crate) enum Fault {
    /// A broker does not answer.
    Outage,
    /// Something else that may pass.
    Passing(String),
    /// Something that is about to pass or to prove lasting, and is not worth a warning.
    TooSoon,
    /// A message is refused, though others may be taken.
    Refusal(String),
    Lasting(Error),
}

pub(crate) type Try<T> = std::result::Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl Link {
    pub fn fault(&self, error: KafkaError) -> Fault {
        let code = match &error {
            KafkaError::Transaction(error) => Some(error.code()),
            KafkaError::AdminOp(code) => Some(*code),
            _ => error.rdkafka_error_code(),
        };
        self.fault_of(code.unwrap_or(Code::Unknown))
    }

    pub fn fault_of(&self, code: Code) -> Fault {
        let refusal = |problem: &str| Fault::Refusal(format!("{problem}: {code}"));
        let lasting = match code {
            Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::Resolve
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::MessageTimedOut => return Fault::Outage,
            Code::TopicAuthorizationFailed
            | Code::GroupAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed => "the login lacks a permission",
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => {
                return refusal("a message is too large for the topic's `max.message.bytes`");
            }
            Code::InvalidRecord => return refusal("a message was refused, as one with no key is by a compacted topic"),
            Code::InvalidTimestamp => return refusal("a message's time is outside what the topic takes"),
            Code::InvalidTransactionTimeout => "the option `transaction.timeout.ms` is more than the brokers allow",
            Code::BadCompression | Code::BadMessage | Code::NotImplemented => "a batch of messages cannot be read",
            Code::InvalidTopic | Code::InvalidReplicationFactor | Code::PolicyViolation | Code::UnsupportedFeature => {
                "the brokers refuse"
            }
            _ => return Fault::Passing(format!("a request has failed: {code}")),
        };
        Fault::Lasting(self.error(format!("{lasting}: {code}")))
    }

    /// What has gone wrong, without the topic.
    pub fn describe(&self, fault: Fault) -> String {
        match fault {
            Fault::Outage | Fault::TooSoon => self.with_reason("a broker cannot be reached", &self.heard().outage),
            Fault::Passing(problem) | Fault::Refusal(problem) | Fault::Lasting(Error::Kafka { problem, .. }) => problem,
            Fault::Lasting(other) => other.to_string(),
        }
    }

    pub fn check_login(&self) -> Result<()> {
        let refusal = self.heard().refusal.clone();
        refusal.map_or(Ok(()), |refusal| Err(self.error(refusal)))
    }

    /// The offset of the partition's end that a consumer has just reported.
    pub fn take_end_offset(&self) -> u64 {
        std::mem::take(&mut self.heard().end_offset)
    }

    /// Whether messages have been given up, and the failure that caused this has not been reported yet.
    pub fn awaits_cause(&self) -> bool {
        self.heard().undelivered.as_ref().is_some_and(is_purge)
    }

    /// Fails if a message could not be delivered since this was last asked.
    pub fn check_deliveries(&self) -> Try<()> {
        let undelivered = self.heard().undelivered.take();
        undelivered.map_or(Ok(()), |error| Err(self.fault(error)))
    }
}

impl ClientContext for Link {
    fn log(&self, _: RDKafkaLogLevel, _: &str, _: &str) {}

    fn error(&self, error: KafkaError, reason: &str) {
        let mentions = |signs: &[&str]| signs.iter().any(|sign| reason.contains(sign));
        let mut heard = self.heard();
        match error.rdkafka_error_code() {
            // The rdkafka crate passes this offset on only in the text.
            Some(Code::PartitionEOF) => {
                let offset = reason.split_once("at offset ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
                heard.end_offset = offset.unwrap_or(0);
            }
            // A connection that breaks in the middle of a login is reported under the same codes as a refusal.
            Some(Code::Authentication) if !mentions(&["transport failure", "Disconnected", "Timed out"]) => {
                heard.refusal = Some(self.with_reason("the login was refused", reason));
            }
            Some(Code::SSL) if mentions(&["verify failed", "alert"]) => {
                heard.refusal = Some(self.with_reason("TLS could not be set up", reason));
            }
            Some(Code::BrokerTransportFailure | Code::Resolve | Code::SSL | Code::Authentication) => {
                reason.clone_into(&mut heard.outage);
            }
            _ => {}
        }
    }
}

impl ConsumerContext for Link {}

impl ProducerContext for Link {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult<'_>, (): ()) {
        let Err((error, _)) = outcome else { return };
        let mut heard = self.heard();
        if heard.undelivered.as_ref().is_none_or(is_purge) {
            heard.undelivered = Some(error.clone());
        }
    }
}

fn is_purge(error: &KafkaError) -> bool {
    matches!(error.rdkafka_error_code(), Some(Code::PurgeQueue | Code::PurgeInflight))
}

/// Lets a consumer that reads nothing pass its errors to its link.
pub(crate) fn serve(consumer: &BaseConsumer<Link>) {
    while consumer.poll(Duration::from_millis(2)).is_some() {}
}
