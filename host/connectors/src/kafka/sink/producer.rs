//! Hands messages to librdkafka, and waits for it.

use std::thread;
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use super::frames::Frame;
use crate::kafka::link::{Fault, Link, Try};

/// How long the queue may stand still before the user is told.
const STALL: Duration = Duration::from_secs(3);
const NAP: Duration = Duration::from_millis(1);

pub(super) struct Producer {
    pub link: Link,
    pub client: BaseProducer<Link>,
}

impl Producer {
    pub fn new(link: &Link, own_settings: &[(&str, &str)]) -> crate::Result<Self> {
        let settings = [
            ("enable.idempotence", "true"),
            // As Java's producer does, so that a key has the same partition whoever writes it.
            ("partitioner", "murmur2_random"),
            ("delivery.report.only.error", "true"),
            // librdkafka visits each queued message several times, which is dear once they have left the CPU's cache.
            ("queue.buffering.max.messages", "20000"),
            ("queue.buffering.max.kbytes", "32768"),
            // It is for the topic to say what is too large.
            ("message.max.bytes", "33554432"),
        ];
        Ok(Self { client: link.client(&[&settings, own_settings].concat())?, link: link.clone() })
    }

    pub fn send_frames(&self, mut frames: &[u8]) -> Try<()> {
        let topic = self.link.topic().name();
        while let Some(Frame { key, value, time }) = Frame::split_off(&mut frames) {
            self.send(BaseRecord { key, payload: value, timestamp: Some(time), ..record(topic) })?;
        }
        self.serve()
    }

    pub fn send(&self, mut record: BaseRecord<'_, [u8], [u8]>) -> Try<()> {
        let mut was_empty = false;
        loop {
            match self.client.send(record) {
                Ok(()) => return Ok(()),
                Err((error, _)) if was_empty && error.rdkafka_error_code() == Some(Code::QueueFull) => {
                    return Err(self
                        .link
                        .error("a message is larger than the option `queue.buffering.max.kbytes`")
                        .into());
                }
                Err((error, refused)) if error.rdkafka_error_code() == Some(Code::QueueFull) => {
                    self.drain_to(self.client.in_flight_count() / 2)?;
                    (record, was_empty) = (refused, self.client.in_flight_count() == 0);
                }
                // An earlier message is the cause if there has been one, and tells more.
                Err((error, _)) => return self.flush().and(Err(self.link.fault(error))),
            }
        }
    }

    /// Waits until the brokers have every message.
    pub fn flush(&self) -> Try<()> {
        self.drain_to(0)
    }

    fn drain_to(&self, most: i32) -> Try<()> {
        let (mut fewest, mut warn_at, mut has_warned) = (i32::MAX, Instant::now(), false);
        loop {
            self.serve()?;
            let waiting = self.client.in_flight_count();
            if waiting <= most {
                if has_warned {
                    self.link.all_clear();
                }
                return Ok(());
            }
            if waiting < fewest {
                (fewest, warn_at) = (waiting, Instant::now() + STALL);
            } else if Instant::now() >= warn_at {
                self.link.tolerate(Fault::Outage)?;
                (warn_at, has_warned) = (Instant::now() + STALL, true);
            }
            thread::sleep(if has_warned { 20 * NAP } else { NAP });
        }
    }

    /// Takes an event from the client, and fails if anything has gone wrong.
    pub fn serve(&self) -> Try<()> {
        self.client.poll(Duration::ZERO);
        // A failed message purges the queue, and is reported after those that it purged. Only it tells whether to retry.
        let deadline = Instant::now() + STALL;
        while self.link.awaits_cause() && self.client.in_flight_count() > 0 && Instant::now() < deadline {
            self.client.poll(NAP);
        }
        self.link.check_wanted()?;
        self.link.check_login()?;
        self.link.check_deliveries()
    }
}

pub(super) fn record(topic: &str) -> BaseRecord<'_, [u8], [u8]> {
    BaseRecord::to(topic)
}
