//! Publishes a checkpoint's pending output exactly once.
//!
//! Each transaction ends with a marker of how far it reaches. After any failure, a crash included, a new producer
//! fences the old one, which settles its transaction, reads the marker, and goes on from there. So it never matters
//! whether a commit that seemed to fail went through, or how long ago that was. Only a process that still holds the
//! job's checkpoints makes a new producer, or two would fence each other for ever.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::time::{Duration, Instant};

use rdkafka::producer::Producer as _;

use super::ClaimCheck;
use super::frames::read_frames;
use super::producer::{Producer, record};
use super::progress::{Marker, Progress};
use super::sieve::Sieve;
use crate::kafka::link::{Fault, Link, Try};
use crate::{Error, Result};

const USUAL_TIMEOUT_MILLIS: &str = "60000";
const READ_BYTES: usize = 64 << 10;
const REFUSAL_HELP: &str = "the message is in the last checkpoint as it was made, and no new `key` or `time` changes \
                            it; have the topic take it, or leave it out with the output's `refused = \"skip\"`";

pub(super) struct Publisher {
    link: Link,
    marker: Marker,
    check_claim: ClaimCheck,
    skips_refused: bool,
    /// None after a failure.
    producer: Option<Producer>,
    /// What is known to have been published.
    progress: Progress,
    /// How long a transaction takes messages. One that outlasts its timeout would fail on every try.
    longest_transaction: Duration,
}

impl Publisher {
    pub fn new(link: Link, marker: Marker, check_claim: ClaimCheck, skips_refused: bool) -> Self {
        let config = link.topic().cluster.config(&[("transaction.timeout.ms", USUAL_TIMEOUT_MILLIS)]);
        let timeout = config.get("transaction.timeout.ms").and_then(|millis| millis.parse().ok());
        let longest_transaction = Duration::from_millis(timeout.unwrap_or(1000) / 6);
        Self {
            link,
            marker,
            check_claim,
            skips_refused,
            producer: None,
            progress: Progress::default(),
            longest_transaction,
        }
    }

    /// Fences earlier producers, and gives what they have published.
    pub fn take_over(&mut self) -> Result<Progress> {
        self.producer = Some(self.link.clone().persist(|| self.connect())?);
        Ok(self.progress)
    }

    /// Publishes whatever of a checkpoint's files is still missing.
    pub fn publish(&mut self, checkpoint: u64, files: &[File]) -> Result<()> {
        let mut sieve = Sieve::default();
        self.link.clone().persist(|| {
            let producer = self.producer.take().map_or_else(|| self.connect(), Ok)?;
            let outcome = self.send_missing(&producer, checkpoint, files, &mut sieve);
            outcome.map_err(|fault| self.sift(fault, &mut sieve))?;
            self.producer = Some(producer);
            Ok(())
        })
    }

    /// Makes a refusal worth another try, if refused messages are to be left out.
    fn sift(&self, fault: Fault, sieve: &mut Sieve) -> Fault {
        match fault {
            Fault::Refusal(problem) if !self.skips_refused => {
                Fault::Refusal(format!("{problem}\n  help: {REFUSAL_HELP}"))
            }
            Fault::Refusal(problem) => {
                if sieve.narrow() {
                    Fault::Passing(format!("refused messages are being left out: {problem}"))
                } else {
                    Fault::Refusal(format!("topic `{}` refuses the marker: {problem}", self.marker.topic.name()))
                }
            }
            other => other,
        }
    }

    fn connect(&mut self) -> Try<Producer> {
        let link = &self.link;
        // The last producer's failures are no longer of interest.
        drop(link.check_deliveries());
        self.marker.prepare(link)?;
        let settings = [("transactional.id", &*self.marker.key), ("transaction.timeout.ms", USUAL_TIMEOUT_MILLIS)];
        let producer = Producer::new(link, &settings)?;
        (self.check_claim)().map_err(|problem| link.error(problem))?;
        producer.client.init_transactions(5 * link.patience()).map_err(|error| link.fault(error))?;
        let progress = self.marker.read(link)?;
        if progress < self.progress {
            let problem = format!("topic `{}` has lost the marker of what was published", self.marker.topic.name());
            return Err(link.error(problem).into());
        }
        self.progress = progress;
        Ok(producer)
    }

    fn send_missing(&mut self, producer: &Producer, checkpoint: u64, files: &[File], sieve: &mut Sieve) -> Try<()> {
        let published = match self.progress {
            progress if progress.checkpoint > checkpoint => return Ok(()),
            progress if progress.checkpoint == checkpoint => progress.bytes,
            _ => 0,
        };
        let unreadable = |cause: io::Error| Error::Io { path: "pending output".into(), cause };
        let (mut reached, mut begun, mut frames) = (Progress { checkpoint, bytes: 0 }, None, Vec::new());
        for file in files {
            let skipped = published.saturating_sub(reached.bytes).min(file.metadata().map_err(unreadable)?.len());
            let mut file = BufReader::with_capacity(READ_BYTES, file);
            reached.bytes += file.seek(SeekFrom::Start(skipped)).map_err(unreadable)?;
            while read_frames(&mut file, &mut frames).map(|()| !frames.is_empty()).map_err(unreadable)? {
                let mut rest = &frames[..];
                while !rest.is_empty() {
                    if begun.is_none() {
                        producer.client.begin_transaction().map_err(|error| self.link.fault(error))?;
                        begun = Some(Instant::now());
                        sieve.begin();
                    }
                    let piece = sieve.split_off(&mut rest);
                    reached.bytes += piece.len() as u64;
                    if sieve.admit(reached.bytes) {
                        producer.send_frames(piece)?;
                    }
                    if begun.take_if(|begun| sieve.is_full() || begun.elapsed() > self.longest_transaction).is_some() {
                        self.commit(producer, reached, sieve)?;
                    }
                }
            }
        }
        if begun.is_some() { self.commit(producer, reached, sieve) } else { Ok(()) }
    }

    fn commit(&mut self, producer: &Producer, reached: Progress, sieve: &mut Sieve) -> Try<()> {
        if sieve.is_searching() {
            // A refusal of the marker must not be taken for that of a message.
            producer.flush()?;
            sieve.widen();
        }
        let marker = serde_json::to_vec(&reached).expect("a marker is plain data");
        producer
            .send(record(self.marker.topic.name()).partition(0).key(self.marker.key.as_bytes()).payload(&marker))?;
        producer.flush()?;
        producer.client.commit_transaction(5 * self.link.patience()).map_err(|error| self.link.fault(error))?;
        self.progress = reached;
        Ok(())
    }
}
