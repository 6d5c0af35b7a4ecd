//! Cuts the bytes of one split into chunks of whole records.

use std::path::Path;
use std::sync::Arc;

use weir_records::{CsvHeader, Format};

use crate::layers::unpacked_name;
use crate::{Chunk, Error, FormatName, Result, SplitId};

pub(crate) const MAX_RECORD_BYTES: usize = 16 << 20;

pub(crate) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

impl FormatName {
    /// The format that a file's extension tells, if it does. That of compression is passed over.
    pub fn of_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        match unpacked_name(&name).unwrap_or(&name).rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            _ => None,
        }
    }
}

/// Where a split's next chunk starts.
#[derive(Clone)]
pub(crate) struct Framer {
    pub split: SplitId,
    pub name: Arc<str>,
    named_format: Option<FormatName>,
    needed_fields: Arc<[String]>,
    /// None until the preamble has been passed.
    pub format: Option<Format>,
    pub line: u64,
}

impl Framer {
    pub fn new(split: SplitId, name: Arc<str>, named_format: Option<FormatName>, needed_fields: Arc<[String]>) -> Self {
        Self { split, name, named_format, needed_fields, format: None, line: 1 }
    }

    /// The format of the split and the length of its preamble, if its first bytes are enough to tell.
    pub fn detect(&self, head: &[u8], is_complete: bool) -> Option<(Format, usize)> {
        if BYTE_ORDER_MARK.starts_with(head) {
            return None;
        }
        let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head);
        let first = text.iter().position(|byte| !byte.is_ascii_whitespace())?;
        let likely = if matches!(text[first], b'{' | b'[') { FormatName::Jsonl } else { FormatName::Csv };
        if self.named_format.unwrap_or(likely) == FormatName::Jsonl {
            return Some((Format::JsonLines, head.len() - text.len()));
        }
        let lines = &text[memchr::memrchr(b'\n', &text[..first]).map_or(0, |newline| newline + 1)..];
        let (header, end) = CsvHeader::find(lines, &self.needed_fields, is_complete)?;
        Some((Format::Csv(Arc::new(header)), head.len() - lines.len() + end))
    }

    /// Takes the whole records off the front of `bytes`, if there are any. If the bytes are the last, all are whole.
    pub fn cut(&mut self, bytes: &mut Vec<u8>, is_complete: bool) -> Result<Option<Chunk>> {
        let start = self.format.clone().map(|format| (format, 0)).or_else(|| self.detect(bytes, is_complete));
        let preamble = start.as_ref().map_or(0, |start| start.1);
        let (records, is_too_long) = (&bytes[preamble..], bytes.len() - preamble > MAX_RECORD_BYTES);
        let whole_records = |format: &Format| if is_complete { records.len() } else { format.whole_records(records) };
        let whole = match start.as_ref().map_or(0, |(format, _)| whole_records(format)) {
            // A quote that has not closed by now is a stray one, and spoils only its line.
            0 if is_too_long => memchr::memchr(b'\n', records)
                .filter(|_| start.is_some())
                .map(|newline| newline + 1)
                .ok_or_else(|| Error::RecordTooLong {
                split: self.name.to_string(),
                line: self.line + count_lines(&bytes[..preamble]),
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
