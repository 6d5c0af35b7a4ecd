//! Finds where partitions start, and refuses a position that would skip or repeat messages.

use std::ops::Range;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::{PartitionPosition, Reading, Start};
use crate::Result;
use crate::kafka::link::{Fault, Link, Try};

/// The offsets that each of these partitions holds, short of any open transaction.
pub(super) fn extents(link: &Link, consumer: &BaseConsumer<Link>, partitions: &[i32]) -> Try<Vec<Range<u64>>> {
    let starts = link.offsets(consumer, partitions, Offset::Beginning)?;
    let ends = link.offsets(consumer, partitions, Offset::End)?;
    let extents = starts.into_iter().zip(ends).map(|(start, end)| Some(start?..end?));
    extents.collect::<Option<_>>().ok_or_else(|| Fault::Passing("a partition's offsets are not known".to_owned()))
}

/// Where each of these partitions starts, when nothing of the topic has been read.
pub(super) fn first_offsets(
    link: &Link,
    consumer: &BaseConsumer<Link>,
    start: Start,
    partitions: &[i32],
    extents: &[Range<u64>],
) -> Try<Vec<u64>> {
    let found = match start {
        Start::Earliest | Start::Latest => vec![None; partitions.len()],
        Start::Time(time) => link.offsets(consumer, partitions, Offset::Offset(time.0.max(0)))?,
        Start::Group => {
            let asked = link.list(partitions.iter().map(|&partition| (partition, Offset::Invalid)));
            link.offsets_in(consumer.committed_offsets(asked, link.patience()))?
        }
    };
    let otherwise =
        |extent: &Range<u64>| if matches!(start, Start::Earliest | Start::Group) { extent.start } else { extent.end };
    Ok(found.into_iter().zip(extents).map(|(found, extent)| found.unwrap_or_else(|| otherwise(extent))).collect())
}

/// The offset to go on from, given that the partition's oldest message is now at `earliest`.
pub(super) fn past_deleted(link: &Link, reading: &Reading, position: &PartitionPosition, earliest: u64) -> Result<u64> {
    let PartitionPosition { partition, offset, .. } = *position;
    if offset >= earliest || reading.skips_deleted {
        return Ok(offset.max(earliest));
    }
    Err(link.error(format!(
        "offsets {offset} to {} of partition {partition} were deleted before they were read\n  help: to go on without \
         them, set the input's `deleted = \"skip\"`",
        earliest - 1
    )))
}

/// The error for saved positions that were not read from this topic, though it has the same name.
pub(super) fn foreign(link: &Link, sign: &str) -> crate::Error {
    link.error(format!("{sign}, so it is not the topic that the job has read\n  help: start over with --fresh"))
}
