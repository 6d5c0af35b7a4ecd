//! Cuts the bytes of one split into chunks of whole records.

use std::path::Path;
use std::sync::Arc;

use weir_records::{CsvHeader, Format};

use crate::{Chunk, Error, FormatName, Result, SplitId};

pub(crate) const MAX_RECORD_BYTES: usize = 16 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl FormatName {
    /// The format that a file's extension tells, if it does.
    pub fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

/// The format of a split and the length of its preamble, if its first bytes are enough to tell.
pub(crate) fn detect(head: &[u8], named: Option<FormatName>, is_complete: bool) -> Option<(Format, usize)> {
    if BYTE_ORDER_MARK.starts_with(head) {
        return None;
    }
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
    let first = text.iter().position(|byte| !byte.is_ascii_whitespace())?;
    if named.unwrap_or(if matches!(text[first], b'{' | b'[') { FormatName::Jsonl } else { FormatName::Csv })
        == FormatName::Jsonl
    {
        return Some((Format::JsonLines, head.len() - text.len()));
    }
    let first_line = &text[memchr::memrchr(b'\n', &text[..first]).map_or(0, |newline| newline + 1)..];
    let (header, length) = CsvHeader::parse(first_line, is_complete)?;
    Some((Format::Csv(Arc::new(header)), head.len() - first_line.len() + length))
}

/// Where a split's next chunk starts.
#[derive(Clone)]
pub(crate) struct Framer {
    pub split: SplitId,
    pub name: Arc<str>,
    pub named_format: Option<FormatName>,
    /// None until the preamble has been passed.
    pub format: Option<Format>,
    pub line: u64,
}

impl Framer {
    pub fn new(split: SplitId, name: Arc<str>, named_format: Option<FormatName>) -> Self {
        Self { split, name, named_format, format: None, line: 1 }
    }

    /// Takes the whole records off the front of `bytes`, if there are any. If the bytes are the last, all are whole.
    pub fn cut(&mut self, bytes: &mut Vec<u8>, is_complete: bool) -> Result<Option<Chunk>> {
        let start =
            self.format.clone().map(|format| (format, 0)).or_else(|| detect(bytes, self.named_format, is_complete));
        let preamble = start.as_ref().map_or(0, |start| start.1);
        let (records, is_too_long) = (&bytes[preamble..], bytes.len() - preamble > MAX_RECORD_BYTES);
        let whole_records = |format: &Format| if is_complete { records.len() } else { format.whole_records(records) };
        let whole = match start.as_ref().map_or(0, |(format, _)| whole_records(format)) {
            // A quote that has not closed by now is a stray one, and spoils only its line.
            0 if is_too_long => memchr::memchr(b'\n', records).map(|newline| newline + 1).ok_or_else(|| {
                Error::RecordTooLong { split: self.name.to_string(), line: self.line + count_lines(&bytes[..preamble]) }
            })?,
            whole => whole,
        };
        // A header with nothing under it is passed on too, to be checked.
        let end = preamble + whole;
        let Some((format, _)) = start.filter(|_| whole > 0 || is_complete && end > 0) else { return Ok(None) };
        let rest = bytes.split_off(end);
        let bytes = std::mem::replace(bytes, rest);
        let first_line = self.line;
        self.line += count_lines(&bytes);
        self.format = Some(format.clone());
        Ok(Some(Chunk {
            split: self.split,
            split_name: Arc::clone(&self.name),
            format,
            position: None,
            bytes,
            preamble,
            first_line,
            messages: None,
        }))
    }
}
