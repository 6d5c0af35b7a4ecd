//! Where the records of a text format begin and end.

use std::borrow::Cow;
use std::sync::Arc;

use memchr::{memchr, memchr2, memrchr};

use crate::CsvHeader;
use crate::text::append_json_string;

/// How the bytes of a split are laid out.
#[derive(Debug, Clone)]
pub enum Format {
    /// A JSON object on each line.
    JsonLines,
    /// RFC 4180 records, under a header.
    Csv(Arc<CsvHeader>),
}

impl Format {
    /// The length of the whole records at the start of `bytes`.
    pub fn whole_records(&self, bytes: &[u8]) -> usize {
        match self {
            Self::Csv(header) if memchr(b'"', bytes).is_some() => {
                let mut end = 0;
                while let Some(length) = header.record_length(&bytes[end..], false) {
                    end += length;
                }
                end
            }
            _ => memrchr(b'\n', bytes).map_or(0, |newline| newline + 1),
        }
    }

    /// The record at the start of `bytes`, without its line ending.
    pub fn first_record<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        without_line_ending(&bytes[..self.record_length(bytes)])
    }

    /// A well-formed record as a JSON object. CSV cells become strings.
    pub fn to_json<'a>(&self, record: &'a [u8]) -> Cow<'a, [u8]> {
        let Self::Csv(header) = self else { return Cow::Borrowed(record) };
        let mut object = Vec::new();
        for (name, cell) in header.names.iter().zip(csv_cells(record, header.delimiter).flatten()) {
            object.push(if object.is_empty() { b'{' } else { b',' });
            append_json_string(&mut object, name.as_bytes());
            object.push(b':');
            append_json_string(&mut object, &cell.text(record));
        }
        object.push(b'}');
        Cow::Owned(object)
    }

    /// The length of the record at the start of `bytes`, with its line ending if it has one.
    pub(crate) fn record_length(&self, bytes: &[u8]) -> usize {
        let length = match self {
            Self::JsonLines => memchr(b'\n', bytes).map(|newline| newline + 1),
            Self::Csv(header) => header.record_length(bytes, true),
        };
        length.unwrap_or(bytes.len())
    }
}

impl CsvHeader {
    /// The length of the first record, if it is whole. A stray quote would take in the lines after it, so a record of
    /// several lines that is malformed is only its first line.
    fn record_length(&self, bytes: &[u8], is_complete: bool) -> Option<usize> {
        let length = csv_record_length(bytes, self.delimiter).or(is_complete.then_some(bytes.len()))?;
        let record = without_line_ending(&bytes[..length]);
        let cells = || csv_cells(record, self.delimiter).try_fold(0, |count, cell| cell.map(|_| count + 1));
        Some(memchr(b'\n', record).filter(|_| cells() != Ok(self.names.len())).map_or(length, |newline| newline + 1))
    }
}

pub(crate) fn without_line_ending(record: &[u8]) -> &[u8] {
    let record = record.strip_suffix(b"\n").unwrap_or(record);
    record.strip_suffix(b"\r").unwrap_or(record)
}

/// The length of the first CSV record, if its line ending is there. A quote opens only at the start of a cell.
pub(crate) fn csv_record_length(bytes: &[u8], delimiter: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr2(b'\n', b'"', &bytes[at..])?;
        if bytes[at] == b'\n' {
            return Some(at + 1);
        }
        let opens_cell = bytes[..at].iter().rfind(|&&byte| byte != b' ').is_none_or(|&byte| byte == delimiter);
        at = if opens_cell { closing_quote(bytes, at + 1)? + 1 } else { at + 1 };
    }
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Where a cell's text lies in its record, inside any quotes, and without the spaces around the cell.
pub(crate) struct CsvCell {
    pub span: std::ops::Range<usize>,
    pub quoted: bool,
}

impl CsvCell {
    pub fn text<'a>(&self, record: &'a [u8]) -> Cow<'a, [u8]> {
        let raw = &record[self.span.clone()];
        if !self.quoted || memchr(b'"', raw).is_none() {
            return Cow::Borrowed(raw);
        }
        let mut is_first_of_pair = false;
        let keep = |&byte: &u8| {
            is_first_of_pair = byte == b'"' && !is_first_of_pair;
            !is_first_of_pair
        };
        Cow::Owned(raw.iter().copied().filter(keep).collect())
    }
}

/// The cells of one record, which has no line ending. An error is the last item.
#[inline]
pub(crate) fn csv_cells(record: &[u8], delimiter: u8) -> impl Iterator<Item = Result<CsvCell, &'static str>> {
    let mut next = Some(0);
    std::iter::from_fn(move || {
        let start = after_spaces(record, next.take()?);
        let quoted = record.get(start) == Some(&b'"');
        let (span, end) = if quoted {
            let Some(close) = closing_quote(record, start + 1) else { return Some(Err("a quote is never closed")) };
            (start + 1..close, after_spaces(record, close + 1))
        } else {
            let end = record[start..].iter().position(|&byte| byte == delimiter).map_or(record.len(), |n| start + n);
            (start..record[start..end].iter().rposition(|&byte| byte != b' ').map_or(start, |n| start + n + 1), end)
        };
        match record.get(end) {
            None => {}
            Some(&byte) if byte == delimiter => next = Some(end + 1),
            Some(_) => return Some(Err("text follows a closing quote; write a quote inside a cell as \"\"")),
        }
        Some(Ok(CsvCell { span, quoted }))
    })
}

#[inline]
fn after_spaces(record: &[u8], mut at: usize) -> usize {
    while record.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}
