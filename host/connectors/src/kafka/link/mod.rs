//! What every client shares: its thread, and trying again while keeping the user told.

mod faults;
mod queries;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub(super) use faults::{Fault, Try, serve};
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::KafkaError;

use super::Topic;
use crate::{Error, Result};

/// How long the brokers may take to answer before the user is told. Tries that fail give later ones more time.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_PATIENCE: Duration = Duration::from_secs(16);
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Takes what keeps a client from working, each time that it does, and `None` when that is over.
pub type Alert = Arc<dyn Fn(Option<&str>) + Send + Sync>;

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
    /// What librdkafka said of the last connection that failed.
    outage: String,
    refusal: Option<String>,
    /// Why the first message that could not be delivered was not.
    undelivered: Option<KafkaError>,
    /// Where the partition ends that a consumer has just reached the end of.
    end_offset: u64,
    missing_since: Option<Instant>,
    /// How many tries in a row have failed.
    failures: u32,
}

/// Ends a link's thread when it is dropped.
pub(super) struct Owner(Link);

impl Owner {
    /// The error for a thread that has gone without a word.
    pub fn stopped(&self) -> Error {
        self.0.stopped()
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.0.is_abandoned.store(true, Relaxed);
    }
}

impl Link {
    pub fn spawn(topic: &Topic, alert: Alert, work: impl FnOnce(Self) + Send + 'static) -> Result<Owner> {
        // Unlike librdkafka, this keeps OpenSSL from freeing its tables at exit, while threads may still use them.
        openssl_sys::init();
        let (is_abandoned, heard) = Default::default();
        let link = Self(Arc::new(Shared { topic: topic.clone(), alert, is_abandoned, heard }));
        let own = link.clone();
        let started = thread::Builder::new().name("kafka".to_owned()).spawn(move || work(own));
        started.map_err(|error| link.error(format!("no thread could be started: {error}")))?;
        Ok(Owner(link))
    }

    pub fn client<C: FromClientConfigAndContext<Self>>(&self, settings: &[(&str, &str)]) -> Result<C> {
        let client = self.topic().cluster.config(settings).create_with_context(self.clone());
        client.map_err(|error| {
            let reason = if let KafkaError::ClientCreation(reason) = &error { reason } else { "" };
            self.error(self.with_reason("the client's options do not work", reason))
        })
    }

    pub fn topic(&self) -> &Topic {
        &self.0.topic
    }

    /// Fails once the thread's owner has gone.
    pub fn check_wanted(&self) -> Result<()> {
        if self.0.is_abandoned.load(Relaxed) { Err(self.stopped()) } else { Ok(()) }
    }

    /// Whether the last try has failed.
    pub fn is_troubled(&self) -> bool {
        self.heard().failures > 0
    }

    /// How long to wait for an answer.
    pub fn patience(&self) -> Duration {
        (PATIENCE * (1 + self.heard().failures / 2)).min(MOST_PATIENCE)
    }

    /// Tries until that succeeds, fails for good, or is no longer wanted.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Try<T>) -> Result<T> {
        loop {
            if let Some(value) = self.judge(attempt())? {
                return Ok(value);
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    /// Keeps the user told of how tries go. It gives nothing after one that is worth repeating.
    pub fn judge<T>(&self, outcome: Try<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => {
                self.all_clear();
                Ok(Some(value))
            }
            Err(fault) => self.tolerate(fault).map(|()| None),
        }
    }

    /// Tells the user of a fault, or fails if there is no use in trying again.
    pub fn tolerate(&self, fault: Fault) -> Result<()> {
        self.check_wanted().and_then(|()| self.check_login())?;
        match fault {
            Fault::Lasting(error) => return Err(error),
            Fault::Refusal(problem) => return Err(self.error(problem)),
            Fault::TooSoon => {}
            fault => {
                self.heard().failures += 1;
                (self.0.alert)(Some(&format!("{}: {}", self.topic(), self.describe(fault))));
            }
        }
        Ok(())
    }

    pub fn all_clear(&self) {
        if std::mem::take(&mut self.heard().failures) > 0 {
            self.heard().outage.clear();
            (self.0.alert)(None);
        }
    }

    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::Kafka { topic: self.topic().to_string(), problem: problem.into() }
    }

    pub fn stopped(&self) -> Error {
        self.error("the client has stopped")
    }

    /// A problem with librdkafka's words for it, unless the addresses and user names in those are private.
    fn with_reason(&self, problem: &str, reason: &str) -> String {
        let is_shown = !self.topic().cluster.is_private() && !reason.is_empty();
        if is_shown { format!("{problem}: {reason}") } else { problem.to_owned() }
    }

    fn heard(&self) -> MutexGuard<'_, Heard> {
        self.0.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
