//! A JSON array, or objects of several lines each, as JSON lines.
//!
//! It only finds where records end; the decoder checks them. Blank lines take the place of the line breaks within a
//! record, so that the next is still on the line where it starts. Records that share a line get a line each.

use std::io;

use super::rewrite::Rewrite;
use crate::framing::BYTE_ORDER_MARK;

#[derive(Default)]
pub(super) struct JsonDocument {
    place: Within,
    is_in_array: bool,
    /// The brackets that the record has opened and not closed.
    depth: usize,
    lines_read: u64,
    lines_written: u64,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum Within {
    #[default]
    Gap,
    Record,
    String,
    Escape,
}

impl JsonDocument {
    /// Whether the text closes every bracket and string that it opens.
    pub fn ends_between_records(text: &[u8]) -> bool {
        let mut document = Self::default();
        document.rewrite(text, &mut Vec::new()).is_ok() && document.place == Within::Gap
    }

    fn take_in_gap(&mut self, byte: u8, out: &mut Vec<u8>) {
        match byte {
            b'[' if !self.is_in_array => self.is_in_array = true,
            b']' if self.is_in_array => self.is_in_array = false,
            b'\n' => {
                self.lines_read += 1;
                self.catch_up(out);
            }
            b' ' | b'\t' | b'\r' | b',' => {}
            _ if BYTE_ORDER_MARK.contains(&byte) && !self.is_in_array => {}
            _ => {
                self.catch_up(out);
                self.place = Within::Record;
                self.take_in_record(byte, out);
            }
        }
    }

    #[inline]
    fn take_in_record(&mut self, byte: u8, out: &mut Vec<u8>) {
        self.lines_read += u64::from(byte == b'\n');
        match byte {
            b'"' => self.place = Within::String,
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' if self.depth > 0 => {
                self.depth -= 1;
                if self.depth == 0 {
                    out.push(byte);
                    return self.end_record(out);
                }
            }
            // What is not in brackets is no object, and becomes a bad record.
            b',' | b'\n' if self.depth == 0 => return self.end_record(out),
            b']' if self.is_in_array => {
                self.is_in_array = false;
                return self.end_record(out);
            }
            b'\r' | b'\n' => return out.push(b' '),
            _ => {}
        }
        out.push(byte);
    }

    fn end_record(&mut self, out: &mut Vec<u8>) {
        out.push(b'\n');
        self.lines_written += 1;
        self.place = Within::Gap;
    }

    /// The limit on a record's length bounds this, as each line break within one was written as a space.
    fn catch_up(&mut self, out: &mut Vec<u8>) {
        out.extend((self.lines_written..self.lines_read).map(|_| b'\n'));
        self.lines_written = self.lines_written.max(self.lines_read);
    }
}

impl Rewrite for JsonDocument {
    fn rewrite(&mut self, piece: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for &byte in piece {
            match self.place {
                Within::Gap => self.take_in_gap(byte, out),
                Within::Record => self.take_in_record(byte, out),
                // There is no telling where the records after it begin.
                Within::String | Within::Escape if byte == b'\n' => {
                    let line = self.lines_read + 1;
                    return Err(io::Error::other(format!("malformed JSON on line {line}: a quote is never closed")));
                }
                Within::String | Within::Escape => {
                    out.push(byte);
                    self.place = match (self.place, byte) {
                        (Within::String, b'\\') => Within::Escape,
                        (Within::String, b'"') => Within::Record,
                        _ => Within::String,
                    };
                }
            }
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        !self.is_in_array && self.depth == 0
    }
}
