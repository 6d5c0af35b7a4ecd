//! Turns an input's chunks into the columns that the job needs.

use weir_connectors::{Chunk, FormatName, Place};
use weir_records::{Decoded, Timestamp};

use super::{EventTime, Input};
use crate::{BadRecord, Error, Job, Result};

impl Input {
    pub fn decode(&self, chunk: &Chunk, clock: &dyn Fn() -> Timestamp) -> Result<Decoded> {
        let is_named = self.options.format.or(FormatName::of_path((*chunk.split_name).as_ref())).is_some();
        let is_guessed = !is_named && self.origin != super::Origin::Posted;
        let unreadable = |cause| Error::Unreadable { split: chunk.split_name.to_string(), cause, is_guessed };
        let mut decoded = match chunk.messages() {
            Some(messages) => self.decoder.decode_messages(messages),
            None => self.decoder.decode(&chunk.format, chunk.records()).map_err(unreadable)?,
        };
        if let Some(EventTime { field, max_future: Some(max_future), .. }) = &self.time {
            let latest = clock().plus(*max_future);
            let ahead = (0..).zip(&decoded.times).filter(|&(_, &time)| time > latest).map(|(row, time)| {
                weir_records::BadRecord {
                    row,
                    field: Some(field.clone()),
                    cause: format!(
                        "{time} is too far in the future; check `time-format`, or raise the input's `max-future`"
                    ),
                }
            });
            decoded.bad.extend(ahead.collect::<Vec<_>>());
            decoded.bad.sort_by_key(|record| record.row);
            decoded.bad.dedup_by_key(|record| record.row);
        }
        Ok(decoded)
    }
}

impl Job {
    /// Decodes records as an input would at the time `now`, and gives how many there are or the first bad one.
    ///
    /// # Panics
    /// If the job has no such input.
    pub fn check_records(&self, input: &str, chunk: &Chunk, now: Timestamp) -> Result<usize> {
        let input = self.inputs.iter().find(|known| known.name == input).expect("the job has the input");
        let decoded = input.decode(chunk, &|| now)?;
        let Some(bad) = decoded.bad.into_iter().next() else { return Ok(decoded.table.rows()) };
        let offset = decoded.offsets[bad.row as usize] as usize;
        Err(Error::BadRecord(Box::new(BadRecord {
            place: Some(Place::Line { file: chunk.split_name.to_string(), line: chunk.line_at(offset, None) }),
            operator: None,
            field: bad.field,
            cause: bad.cause,
            record: chunk.format.first_record(&chunk.records()[offset..]).to_vec(),
            help: BadRecord::MEND,
        })))
    }
}
