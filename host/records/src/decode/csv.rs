//! Finds the wanted values in CSV records.

use std::borrow::Cow;

use super::tokens::{Kind, Token, Tokens};
use super::{CR_ALONE, Projection};
use crate::format::{csv_cells, without_line_ending};
use crate::header::loosely;
use crate::text::excerpt;
use crate::{CsvHeader, Format};

const NOT_TEXT: &str = "it is not UTF-8 text; save a workbook as CSV, and unpack any archive but gzip and zstd";

/// The path that each column of the header holds, if any.
pub(super) fn locate(header: &CsvHeader, projection: &Projection) -> Result<Vec<Option<usize>>, String> {
    if header.names.iter().any(|name| name.replace("\r\n", "").contains('\r')) {
        return Err(format!("its {CR_ALONE}"));
    }
    if header.names.len() > CsvHeader::MOST_COLUMNS {
        return Err(format!("the CSV header has more than {} columns", CsvHeader::MOST_COLUMNS));
    }
    let needed = projection.needed();
    let mut paths = vec![None; header.names.len()];
    for (position, path) in projection.paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
        let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..header.names.len()).filter(|&column| same(&header.names[column])).collect()
        };
        let mut columns = matching(&|name| name == path);
        if columns.is_empty() {
            columns = matching(&|name| loosely(name) == loosely(path) && !projection.paths.iter().any(|p| p == name));
        }
        match columns[..] {
            [column] if paths[column].is_none() => paths[column] = Some(position),
            [] if !needed.contains(path) => {}
            [] if header.names.iter().any(|name| name.contains(['\0', char::REPLACEMENT_CHARACTER])) => {
                return Err(NOT_TEXT.to_owned());
            }
            [] => {
                let names: Vec<_> = header.names.iter().take(40).map(|name| excerpt(name.as_bytes())).collect();
                return Err(format!("the CSV header has no column `{path}`; it has: {}", names.join(", ")));
            }
            _ => return Err(format!("the CSV header does not say which column is `{path}`; give each its own name")),
        }
    }
    Ok(paths)
}

pub(super) fn scan(format: &Format, header: &CsvHeader, paths: &[Option<usize>], tokens: &mut Tokens<'_>) {
    let chunk = tokens.chunk;
    // With no quotes, each line is a record.
    let framing = if memchr::memchr(b'"', chunk).is_some() { format } else { &Format::JsonLines };
    let mut start = 0;
    while start < chunk.len() {
        let end = start + framing.record_length(&chunk[start..]);
        let record = without_line_ending(&chunk[start..end]);
        // Spreadsheets save an empty row as its delimiters.
        if !record.iter().all(|&byte| byte == header.delimiter || byte == b' ') {
            tokens.begin_row(start);
            if let Err(cause) = scan_record(record, start, header.delimiter, paths, tokens) {
                tokens.reject_row(format!("malformed CSV: {cause}"));
            }
        }
        start = end;
    }
}

fn scan_record(
    record: &[u8],
    start: usize,
    delimiter: u8,
    paths: &[Option<usize>],
    tokens: &mut Tokens<'_>,
) -> Result<(), String> {
    let mut cells = 0;
    for cell in csv_cells(record, delimiter) {
        let cell = cell?;
        if let Some(&Some(path)) = paths.get(cells) {
            let token = match cell.text(record) {
                Cow::Borrowed(_) => Token::new(Kind::Cell, start + cell.span.start..start + cell.span.end),
                Cow::Owned(text) => tokens.keep_unescaped(Kind::Cell, &text),
            };
            tokens.set(path, token);
        }
        cells += 1;
    }
    if cells == paths.len() { Ok(()) } else { Err(format!("{cells} cells, but the header has {}", paths.len())) }
}
