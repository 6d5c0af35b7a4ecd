//! The thread that takes a topic's messages from librdkafka, and gathers them into chunks.

use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Message as _};
use tokio::sync::mpsc;
use weir_records::{Message, Timestamp};

use super::partition::Partition;
use super::{PartitionPosition, Reading, Start, start};
use crate::kafka::link::{Fault, Link, RETRY_PAUSE, Try, serve};
use crate::{ReadOptions, Result, SourceEvent, SplitId};

/// How long one wait for a message is, and how often quiet partitions are looked at.
const TICK: Duration = Duration::from_millis(100);
/// What a message counts for in a chunk, besides its key and value.
const ENVELOPE_BYTES: usize = 16;

pub(super) struct Reader {
    link: Link,
    consumer: BaseConsumer<Link>,
    reading: Reading,
    options: ReadOptions,
    saved: Vec<PartitionPosition>,
    /// The first of the other partitions that it reads, if it reads any.
    new_from: Option<i32>,
    /// By number. There are none until the brokers have answered.
    partitions: Vec<Partition>,
    events: mpsc::Sender<Result<Option<SourceEvent>>>,
    has_caught_up: bool,
    /// Whether the consumer has stopped at an offset that its partition lacks.
    is_out_of_range: bool,
    survey_at: Instant,
}

impl Reader {
    pub fn new(
        link: Link,
        reading: Reading,
        options: ReadOptions,
        saved: Vec<PartitionPosition>,
        new_from: Option<i32>,
        events: mpsc::Sender<Result<Option<SourceEvent>>>,
    ) -> Result<Self> {
        let consumer = link.client(&[
            ("group.id", &reading.group),
            ("isolation.level", "read_committed"),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "error"),
            ("check.crcs", "true"),
            ("queued.max.messages.kbytes", "16384"),
            // By default a full queue stops fetching for a second, in which it runs dry.
            ("fetch.queue.backoff.ms", "5"),
            // Questions to a broker wait behind a fetch.
            ("fetch.wait.max.ms", "100"),
        ])?;
        let (partitions, has_caught_up, is_out_of_range, survey_at) = (Vec::new(), false, false, Instant::now());
        Ok(Self {
            link,
            consumer,
            reading,
            options,
            saved,
            new_from,
            partitions,
            events,
            has_caught_up,
            is_out_of_range,
            survey_at,
        })
    }

    pub fn run(mut self) -> Result<()> {
        let mut tend_at = Instant::now();
        while self.options.follow || !self.has_caught_up {
            self.link.check_wanted()?;
            if Instant::now() >= tend_at {
                self.tend()?;
                tend_at = Instant::now() + TICK;
            }
            self.read_ready()?;
            self.report_ends()?;
        }
        Ok(())
    }

    /// Passes on what the consumer has ready, up to the size of a chunk.
    fn read_ready(&mut self) -> Result<()> {
        let (mut bytes, mut wait) = (0, TICK);
        while bytes < self.options.chunk_bytes {
            let Some(polled) = self.consumer.poll(std::mem::take(&mut wait)) else { break };
            bytes += ENVELOPE_BYTES;
            match polled {
                Ok(message) => bytes += take(&mut self.partitions, &message, &self.reading, self.options.follow),
                Err(KafkaError::PartitionEOF(number)) => {
                    // What lies between the last message and the end is markers, or has been aborted or compacted away.
                    if let Some(partition) = self.partitions.get_mut(number as usize) {
                        let end = self.link.take_end_offset();
                        partition.advance_to(if self.options.follow { end } else { end.min(partition.first_end) });
                        partition.quiet_since.get_or_insert_with(Instant::now);
                    }
                }
                Err(error) => {
                    self.survey_at = self.survey_at.min(Instant::now() + RETRY_PAUSE);
                    match error.rdkafka_error_code() {
                        Some(Code::AutoOffsetReset) => self.is_out_of_range = true,
                        // The group only shows the job's lag.
                        Some(Code::GroupAuthorizationFailed) => {}
                        _ => match self.link.fault(error) {
                            Fault::Lasting(error) => return Err(error),
                            Fault::Refusal(problem) => return Err(self.link.error(problem)),
                            _ => self.link.check_login()?,
                        },
                    }
                }
            }
        }
        let chunks: Vec<_> = self.partitions.iter_mut().filter_map(Partition::take_chunk).collect();
        chunks.into_iter().try_for_each(|chunk| self.send(SourceEvent::Records(chunk)))
    }

    /// Does all that no message sets off.
    fn tend(&mut self) -> Result<()> {
        let started = Instant::now();
        if started >= self.survey_at {
            let surveyed = self.survey();
            if self.partitions.is_empty() {
                serve(&self.consumer);
            }
            // While only some brokers are down, the others' partitions get at least half of the time.
            let after_failure = started.elapsed().max(RETRY_PAUSE);
            let pause = self.link.judge(surveyed)?.map_or(after_failure, |()| self.reading.discovery_interval);
            self.survey_at = Instant::now() + pause;
        } else if !self.link.is_troubled()
            && let Err(fault) = self.report_idle()
        {
            self.link.tolerate(fault)?;
            self.survey_at = started;
        }
        self.report_moves()
    }

    /// Checks that the topic can be read, and takes on the partitions that are new.
    fn survey(&mut self) -> Try<()> {
        let found = self.link.partitions(&self.consumer)?;
        if let Some(partition) = found.iter().find(|partition| !partition.has_leader) {
            return Err(Fault::Passing(format!("partition {} has no leader", partition.number)));
        }
        // Any broker can list the partitions, but only their leaders can answer this.
        let numbers: Vec<_> = (0..self.partitions.len() as i32).collect();
        let extents = start::extents(&self.link, &self.consumer, &numbers)?;
        if self.is_out_of_range {
            self.recover_range(&extents)?;
        }
        if found.len() > self.partitions.len() && (self.options.follow || self.partitions.is_empty()) {
            self.add_partitions(found.len() as i32)?;
        }
        Ok(())
    }

    fn add_partitions(&mut self, count: i32) -> Try<()> {
        let (link, topic) = (&self.link, self.reading.topic.name());
        let numbers: Vec<_> = (self.partitions.len() as i32..count).collect();
        let cluster = self.consumer.client().fetch_cluster_id(link.patience());
        for saved in &self.saved {
            if saved.cluster.is_some() && cluster.is_some() && saved.cluster != cluster {
                return Err(start::foreign(link, "it is in another cluster").into());
            } else if !(0..count).contains(&saved.partition) {
                return Err(start::foreign(link, &format!("it has no partition {}", saved.partition)).into());
            }
        }
        // A partition that has been added since the job started has nothing from before that.
        let is_first = self.saved.is_empty() && self.partitions.is_empty();
        let start = if is_first { self.reading.start } else { Start::Earliest };
        let extents = start::extents(link, &self.consumer, &numbers)?;
        let offsets = start::first_offsets(link, &self.consumer, start, &numbers, &extents)?;

        let (mut added, mut unused_splits) = (Vec::new(), self.saved.len().max(self.partitions.len())..);
        for ((&number, extent), offset) in numbers.iter().zip(extents).zip(offsets) {
            let saved = self.saved.iter().position(|saved| saved.partition == number);
            let offset = saved.map_or(offset, |split| self.saved[split].offset);
            let mut position =
                PartitionPosition { topic: topic.to_owned(), partition: number, offset, cluster: cluster.clone() };
            if saved.is_none() && self.new_from.is_none_or(|first| number < first) {
                added.push(Partition::of_another_reader(position));
                continue;
            }
            position.offset = start::past_deleted(link, &self.reading, &position, extent.start)?;
            if saved.is_some() && offset > extent.end {
                let sign = format!("partition {number} ends at offset {}, before the saved {offset}", extent.end);
                return Err(start::foreign(link, &sign).into());
            }
            let split = saved.or_else(|| unused_splits.next()).expect("there is always another number");
            added.push(Partition::new(SplitId(split), position, extent.end));
        }
        self.assign(&added)?;
        self.send(SourceEvent::Found(
            added.iter().filter(|partition| partition.is_own).map(Partition::announce).collect(),
        ))?;
        self.partitions.extend(added);
        Ok(())
    }

    fn assign<'a>(&self, partitions: impl IntoIterator<Item = &'a Partition>) -> Try<()> {
        let start =
            |Partition { position, .. }: &Partition| (position.partition, Offset::Offset(position.offset as i64));
        let list = self.link.list(partitions.into_iter().filter(|partition| partition.is_own).map(start));
        self.consumer.incremental_assign(&list).map_err(|error| self.link.fault(error))
    }

    /// Finds out which partition has lost the offset that was to be read next, and fails or skips.
    fn recover_range(&mut self, extents: &[Range<u64>]) -> Try<()> {
        for (extent, partition) in extents.iter().zip(&mut self.partitions).filter(|(_, partition)| partition.is_own) {
            let PartitionPosition { partition: number, offset, .. } = partition.position;
            if offset > extent.end {
                let problem =
                    format!("partition {number} now ends at offset {}, though {offset} was reached", extent.end);
                return Err(self.link.error(problem).into());
            }
            partition.advance_to(start::past_deleted(&self.link, &self.reading, &partition.position, extent.start)?);
        }
        self.consumer.unassign().map_err(|error| self.link.fault(error))?;
        self.assign(&self.partitions)?;
        self.is_out_of_range = false;
        Ok(())
    }

    /// A partition is idle only on its broker's word. Backpressure and outages make one quiet too.
    fn report_idle(&mut self) -> Try<()> {
        let Some(timeout) = self.options.idle_timeout.filter(|_| self.options.follow) else { return Ok(()) };
        let quiet = self.partitions.iter().filter(|partition| partition.has_been_quiet_for(timeout));
        let numbers: Vec<_> = quiet.map(|partition| partition.position.partition).collect();
        for (end, &number) in self.link.offsets(&self.consumer, &numbers, Offset::End)?.into_iter().zip(&numbers) {
            let partition = &mut self.partitions[number as usize];
            partition.is_idle = end.is_some_and(|end| end <= partition.position.offset);
            partition.quiet_since = Some(Instant::now());
            if let Some(split) = partition.is_idle.then_some(partition.split) {
                self.send(SourceEvent::Idle(split))?;
            }
        }
        Ok(())
    }

    /// All moves go in one event, so that the first checkpoint has every partition's start or none.
    fn report_moves(&mut self) -> Result<()> {
        let moves: Vec<_> = self.partitions.iter_mut().filter_map(Partition::take_move).collect();
        if moves.is_empty() { Ok(()) } else { self.send(SourceEvent::Moved(moves)) }
    }

    fn report_ends(&mut self) -> Result<()> {
        if self.has_caught_up || self.partitions.is_empty() {
            return Ok(());
        }
        for number in 0..self.partitions.len() {
            let partition = &mut self.partitions[number];
            if !self.options.follow && partition.has_caught_up() && !std::mem::replace(&mut partition.is_idle, true) {
                let split = partition.split;
                // If it cannot be paused, its later messages are only fetched in vain.
                drop(self.consumer.pause(&self.link.list([(number as i32, Offset::Invalid)])));
                self.send(SourceEvent::Idle(split))?;
            }
        }
        self.has_caught_up = self.partitions.iter().all(Partition::has_caught_up);
        if self.has_caught_up { self.report_moves().and(self.send(SourceEvent::CaughtUp)) } else { Ok(()) }
    }

    fn send(&self, event: SourceEvent) -> Result<()> {
        self.events.blocking_send(Ok(Some(event))).map_err(|_| self.link.stopped())
    }
}

/// Adds a message to its partition's chunk if it is wanted, and gives its size.
fn take(partitions: &mut [Partition], message: &BorrowedMessage<'_>, reading: &Reading, is_endless: bool) -> usize {
    let (offset, key, value) = (message.offset() as u64, message.key(), message.payload());
    let Some(partition) = partitions.get_mut(message.partition() as usize) else { return 0 };
    if !is_endless && offset >= partition.first_end {
        partition.advance_to(partition.first_end);
    } else if offset >= partition.position.offset {
        (partition.position.offset, partition.quiet_since) = (offset + 1, None);
        if value.is_some() || !reading.skips_tombstones {
            partition.messages.push(Message {
                offset,
                time: message.timestamp().to_millis().map(Timestamp),
                key,
                value,
            });
        }
    }
    message.key_len() + message.payload_len()
}
