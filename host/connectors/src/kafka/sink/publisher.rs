//! Publishes a checkpoint's pending output exactly once.
//!
//! Each transaction ends with a marker of how far it reaches. After any failure, a crash included, a new producer
//! fences the old one, which settles its transaction, reads the marker, and goes on from there. So it never matters
//! whether a commit that seemed to fail went through, or how long ago that was.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::time::{Duration, Instant};

use rdkafka::producer::Producer as _;

use super::frames::read_frames;
use super::producer::{Producer, record};
use super::progress::{Marker, Progress};
use crate::kafka::link::{Link, Try};
use crate::{Error, Result};

const USUAL_TIMEOUT_MILLIS: &str = "60000";
const READ_BYTES: usize = 64 << 10;

pub(super) struct Publisher {
    link: Link,
    marker: Marker,
    /// None after a failure.
    producer: Option<Producer>,
    /// What is known to have been published.
    progress: Progress,
    /// How long a transaction takes messages. One that outlasts its timeout would fail on every try.
    longest_transaction: Duration,
}

impl Publisher {
    pub fn new(link: Link, marker: Marker) -> Self {
        let config = link.topic().cluster.config(&[("transaction.timeout.ms", USUAL_TIMEOUT_MILLIS)]);
        let timeout = config.get("transaction.timeout.ms").and_then(|millis| millis.parse().ok());
        let longest_transaction = Duration::from_millis(timeout.unwrap_or(1000) / 6);
        Self { link, marker, producer: None, progress: Progress::default(), longest_transaction }
    }

    /// Fences earlier producers, and gives what they have published.
    pub fn take_over(&mut self) -> Result<Progress> {
        self.producer = Some(self.link.clone().persist(|| self.connect())?);
        Ok(self.progress)
    }

    /// Publishes whatever of a checkpoint's files is still missing.
    pub fn publish(&mut self, checkpoint: u64, files: &[File]) -> Result<()> {
        self.link.clone().persist(|| {
            let producer = self.producer.take().map_or_else(|| self.connect(), Ok)?;
            self.send_missing(&producer, checkpoint, files)?;
            self.producer = Some(producer);
            Ok(())
        })
    }

    fn connect(&mut self) -> Try<Producer> {
        let link = &self.link;
        // The last producer's failures are no longer of interest.
        drop(link.check_deliveries());
        self.marker.prepare(link)?;
        let settings = [("transactional.id", &*self.marker.key), ("transaction.timeout.ms", USUAL_TIMEOUT_MILLIS)];
        let producer = Producer::new(link, &settings)?;
        producer.client.init_transactions(5 * link.patience()).map_err(|error| link.fault(error))?;
        let progress = self.marker.read(link)?;
        if progress < self.progress {
            let problem = format!("topic `{}` has lost the marker of what was published", self.marker.topic.name());
            return Err(link.error(problem).into());
        }
        self.progress = progress;
        Ok(producer)
    }

    fn send_missing(&mut self, producer: &Producer, checkpoint: u64, files: &[File]) -> Try<()> {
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
                if begun.is_none() {
                    producer.client.begin_transaction().map_err(|error| self.link.fault(error))?;
                    begun = Some(Instant::now());
                }
                producer.send_frames(&frames)?;
                reached.bytes += frames.len() as u64;
                if begun.take_if(|begun| begun.elapsed() > self.longest_transaction).is_some() {
                    self.commit(producer, reached)?;
                }
            }
        }
        if begun.is_some() { self.commit(producer, reached) } else { Ok(()) }
    }

    fn commit(&mut self, producer: &Producer, reached: Progress) -> Try<()> {
        let marker = serde_json::to_vec(&reached).expect("a marker is plain data");
        producer
            .send(record(self.marker.topic.name()).partition(0).key(self.marker.key.as_bytes()).payload(&marker))?;
        producer.flush()?;
        producer.client.commit_transaction(5 * self.link.patience()).map_err(|error| self.link.fault(error))?;
        self.progress = reached;
        Ok(())
    }
}
