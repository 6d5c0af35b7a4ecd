//! Where a record is in its input.

use std::fmt;

use serde::Serialize;
use weir_records::Printable;

/// Where a record is in its input.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Place {
    /// In a file or a stream.
    Line {
        /// What users know that by.
        file: String,
        /// The line, from 1.
        line: u64,
    },
    /// In a Kafka topic.
    Message {
        /// The topic's name.
        topic: String,
        /// The partition.
        partition: i32,
        /// The message's offset there.
        offset: u64,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { file, line } => write!(f, "{}:{line}", Printable(file)),
            Self::Message { topic, partition, offset } => {
                write!(f, "topic `{topic}`, partition {partition}, offset {offset}")
            }
        }
    }
}
