//! Messages as bytes, on their way from a task to the producer. `docs/checkpoint-format.md` gives the layout.

use std::io::{self, BufRead};

use weir_records::{JsonEncoder, Table, key_column};

/// The length of a key or a value that is not there.
const ABSENT: u32 = u32::MAX;
const HEADER_BYTES: usize = 16;

/// Which columns of a row make the parts of its message. The value is the whole row.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MessageFields {
    /// Those that make the key, as they would an operator's.
    pub key: Vec<usize>,
    /// A timestamp. Without it, a message has the time at which it is sent.
    pub time: Option<usize>,
    /// A bool that is true where the message is to have no value.
    pub tombstone: Option<usize>,
}

/// One message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Frame<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// In milliseconds, or 0 for the time of sending.
    pub time: i64,
}

impl<'a> Frame<'a> {
    pub fn append_to(self, out: &mut Vec<u8>) {
        for part in [self.key, self.value] {
            out.extend_from_slice(&part.map_or(ABSENT, |part| part.len() as u32).to_le_bytes());
        }
        out.extend_from_slice(&self.time.to_le_bytes());
        out.extend_from_slice(self.key.unwrap_or_default());
        out.extend_from_slice(self.value.unwrap_or_default());
    }

    /// Takes the first frame off `bytes`, if it is whole.
    pub fn split_off(bytes: &mut &'a [u8]) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk()?;
        let (value, rest) = rest.split_first_chunk()?;
        let (time, mut rest) = rest.split_first_chunk()?;
        let mut part = |length: &[u8; 4]| match u32::from_le_bytes(*length) {
            ABSENT => Some(None),
            length => rest.split_off(..length as usize).map(Some),
        };
        let frame = Self { key: part(key)?, value: part(value)?, time: i64::from_le_bytes(*time) };
        *bytes = rest;
        Some(frame)
    }
}

/// Moves the next whole frames of a file to `frames`, in place of what that held. There are none only at its end.
pub(super) fn read_frames(file: &mut impl BufRead, frames: &mut Vec<u8>) -> io::Result<()> {
    frames.clear();
    let ready = file.fill_buf()?;
    let mut rest = ready;
    while Frame::split_off(&mut rest).is_some() {}
    let whole = ready.len() - rest.len();
    if whole > 0 || ready.is_empty() {
        frames.extend_from_slice(&ready[..whole]);
        file.consume(whole);
        return Ok(());
    }
    // The next frame goes beyond the buffer.
    frames.resize(HEADER_BYTES, 0);
    file.read_exact(frames)?;
    let lengths = frames[..8].as_chunks().0.iter().map(|&length| u32::from_le_bytes(length));
    let body: usize = lengths.filter(|&length| length != ABSENT).map(|length| length as usize).sum();
    frames.resize(HEADER_BYTES + body, 0);
    file.read_exact(&mut frames[HEADER_BYTES..])
}

impl MessageFields {
    /// Appends the frame of a message that has only a value.
    pub fn frame_value(value: &[u8], out: &mut Vec<u8>) {
        Frame { value: Some(value), ..Frame::default() }.append_to(out);
    }

    /// Appends a frame for each row of `table`.
    pub fn frame(&self, encoder: &JsonEncoder, table: &Table, out: &mut Vec<u8>) {
        let column = |position: &usize| &table.columns()[*position];
        let key_parts: Vec<_> = self.key.iter().map(column).collect();
        let keys = (!key_parts.is_empty()).then(|| key_column(&key_parts));
        let (times, tombstones) = (self.time.as_ref().map(column), self.tombstone.as_ref().map(column));
        let mut line = Vec::new();
        encoder.encode_each(table, &mut line, |row, line| {
            let is_tombstone = tombstones.is_some_and(|flags| flags.is_present(row) && flags.value(row) != [0]);
            let frame = Frame {
                key: keys.as_ref().map(|keys| keys.value(row)),
                value: line.strip_suffix(b"\n").filter(|_| !is_tombstone),
                // Kafka has no times before 1970.
                time: times.filter(|times| times.is_present(row)).map_or(0, |times| times.int(row).max(1)),
            };
            frame.append_to(out);
            line.clear();
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_read_back_whole_through_a_buffer_of_any_size() {
        let long = [7; 100];
        let parts = [None, Some(&[][..]), Some(b"k"), Some(&long)];
        let frames: Vec<_> = parts.iter().flat_map(|&key| parts.map(|value| Frame { key, value, time: -3 })).collect();
        let mut file = Vec::new();
        frames.iter().for_each(|frame| frame.append_to(&mut file));
        for capacity in 1..300 {
            let (mut reader, mut piece) = (io::BufReader::with_capacity(capacity, &file[..]), Vec::new());
            let mut expected = frames.iter().copied();
            while read_frames(&mut reader, &mut piece).map(|()| !piece.is_empty()).unwrap() {
                let mut rest = &piece[..];
                while !rest.is_empty() {
                    assert_eq!(Some(Frame::split_off(&mut rest).unwrap()), expected.next());
                }
            }
            assert_eq!(expected.next(), None);
        }
    }
}
