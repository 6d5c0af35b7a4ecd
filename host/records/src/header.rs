//! The header of a CSV file, and finding it under a title.

use std::collections::HashSet;

use crate::format::{csv_cells, csv_record_length, without_line_ending};
use crate::number::parse_float;

/// A header is looked for in this many lines.
const MOST_LINES_SEARCHED: usize = 100;

/// The record that names the columns of a CSV file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CsvHeader {
    pub(crate) delimiter: u8,
    pub(crate) names: Vec<String>,
}

impl CsvHeader {
    pub(crate) const MOST_COLUMNS: usize = 1 << 16;

    /// Finds the header in the start of a file, and gives where it ends. It is the first line that has most of the
    /// `needed` columns, unless data comes first; failing that it is the line that came nearest, for a decoder to
    /// refuse. Unless the input is `complete`, there may be too little to tell.
    pub fn find(bytes: &[u8], needed: &[String], complete: bool) -> Option<(Self, usize)> {
        let (mut end, mut nearest) = (0, None::<(Self, usize)>);
        for _ in 0..MOST_LINES_SEARCHED {
            let (line, length) = Self::parse(&bytes[end..], needed, complete)?;
            end += length;
            if needed.is_empty() || 2 * line.count_of(needed) > needed.len() {
                return Some((line, end));
            }
            let is_last = line.looks_like_data() || complete && end == bytes.len();
            if nearest.as_ref().is_none_or(|(earlier, _)| line.count_of(needed) > earlier.count_of(needed)) {
                nearest = Some((line, end));
            }
            if is_last {
                break;
            }
        }
        nearest
    }

    /// The first record and its length. The delimiter is whichever of the comma, the semicolon and the tab gives the
    /// most of the `needed` columns, and then the most columns.
    fn parse(bytes: &[u8], needed: &[String], complete: bool) -> Option<(Self, usize)> {
        let candidates = [b'\t', b';', b','].into_iter().filter_map(|delimiter| {
            let length = csv_record_length(bytes, delimiter).or(complete.then_some(bytes.len()))?;
            let record = without_line_ending(&bytes[..length]);
            let cells = csv_cells(record, delimiter).map_while(Result::ok).take(Self::MOST_COLUMNS + 1);
            let names = cells.map(|cell| String::from_utf8_lossy(&cell.text(record)).trim().to_owned()).collect();
            Some((Self { delimiter, names }, length))
        });
        candidates.max_by_key(|(header, _)| (header.count_of(needed), header.names.len()))
    }

    /// How many of these columns it has.
    fn count_of(&self, needed: &[String]) -> usize {
        let names: HashSet<String> = self.names.iter().map(|name| loosely(name)).collect();
        needed.iter().filter(|name| names.contains(&loosely(name))).count()
    }

    /// A title has one cell, and a detail of an export two. What has more, and a number, must not be passed over.
    fn looks_like_data(&self) -> bool {
        self.names.iter().filter(|cell| !cell.is_empty()).count() > 2
            && self.names.iter().any(|cell| parse_float(cell.as_bytes()).is_some())
    }
}

/// A name as people retype it: in any case, with spaces or hyphens for underscores.
pub(crate) fn loosely(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}
