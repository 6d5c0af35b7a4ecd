//! JSON lines, CSV and messages into typed columns.
//!
//! Decoding has two passes. A scanner for the format finds each wanted value and notes it as a token. Then each
//! column converts its tokens in a loop of its own, the same for every format.

mod convert;
mod csv;
mod json;
mod messages;
mod shape;
mod tokens;

use std::fmt;

use json::PathTree;
pub(crate) use json::is_json;
use messages::EnvelopeField;
pub use messages::{Message, Messages};
pub(crate) use tokens::Kind;
use tokens::Tokens;

use crate::notation::Notation;
use crate::{Column, DecimalMark, Field, Format, Scalar, Table, TimeFormat, TimeParser, Timestamp};

const CR_ALONE: &str = "lines end in CR alone; save it with LF or CRLF line endings";

/// What a record that lacks a field is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Need {
    /// A good record, with an absent value.
    Optional,
    /// A bad record.
    Required,
    /// A bad record, and so is one with an empty CSV cell there: the field is part of a key.
    Key,
    /// A bad record: the field is the event time.
    Time,
}

/// The columns to decode from an input.
#[derive(Debug, Clone, Default)]
pub struct Projection {
    /// The distinct paths, which several columns may share.
    paths: Vec<String>,
    columns: Vec<Wanted>,
    time: Option<Wanted>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Wanted {
    path: usize,
    scalar: Scalar,
    need: Need,
}

impl Projection {
    /// Asks for a field, and gives the position of its column.
    pub fn field(&mut self, field: &Field) -> usize {
        self.column(&field.name, field.scalar, if field.optional { Need::Optional } else { Need::Required })
    }

    /// Asks for a field that is part of a key, and gives the position of its text column.
    pub fn key(&mut self, path: &str) -> usize {
        self.column(path, Scalar::Text, Need::Key)
    }

    /// Names the field that holds event time.
    pub fn time(&mut self, path: &str) {
        self.time = Some(Wanted { path: position_of(&mut self.paths, path.to_owned()), ..Wanted::TIME });
    }

    /// The paths that every record must have.
    pub fn needed(&self) -> Vec<String> {
        let is_needed = |path| self.wanted().any(|wanted| wanted.path == path && wanted.need != Need::Optional);
        let paths = self.paths.iter().enumerate().filter(|&(position, path)| !path.is_empty() && is_needed(position));
        paths.map(|(_, path)| path.clone()).collect()
    }

    fn column(&mut self, path: &str, scalar: Scalar, need: Need) -> usize {
        let path = position_of(&mut self.paths, path.to_owned());
        position_of(&mut self.columns, Wanted { path, scalar, need })
    }

    fn wanted(&self) -> impl Iterator<Item = &Wanted> {
        self.columns.iter().chain(&self.time)
    }
}

impl Wanted {
    const TIME: Self = Self { path: 0, scalar: Scalar::Timestamp, need: Need::Time };
}

/// Where `item` is in `items`, adding it if it is new.
fn position_of<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// A record that could not be decoded.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRecord {
    /// Its row.
    pub row: u32,
    /// The field at fault, unless the record as a whole is.
    pub field: Option<String>,
    /// What is wrong.
    pub cause: String,
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "field `{field}`: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

/// The records of one chunk of input. Blank lines are no records.
#[derive(Debug)]
pub struct Decoded {
    /// A row for each record. The rows of bad records hold nothing of use.
    pub table: Table,
    /// Each row's event time; empty if the projection has none.
    pub times: Vec<Timestamp>,
    /// Where each row's record starts in the chunk.
    pub offsets: Vec<u32>,
    /// The bad records, by row, each once.
    pub bad: Vec<BadRecord>,
}

/// Decodes chunks of one input. It holds no state, so chunks can be decoded in parallel.
#[derive(Debug)]
pub struct Decoder {
    projection: Projection,
    tree: PathTree,
    times: TimeParser,
    decimal_mark: Option<DecimalMark>,
}

impl Decoder {
    /// The longest value of a key field, in bytes.
    pub const MAX_KEY_BYTES: usize = 64 << 10;

    /// A decoder for the given columns.
    pub fn new(projection: Projection, times: TimeParser) -> Self {
        Self { tree: PathTree::new(&projection.paths), projection, times, decimal_mark: None }
    }

    /// Says which decimal mark numbers have where they are text. Without one, a number that could have either is bad.
    pub fn with_decimal_mark(self, decimal_mark: Option<DecimalMark>) -> Self {
        Self { decimal_mark, ..self }
    }

    /// The position of each optional field's column, and its path.
    pub fn optional_fields(&self) -> impl Iterator<Item = (usize, &str)> {
        let optional = self.projection.columns.iter().enumerate().filter(|(_, wanted)| wanted.need == Need::Optional);
        optional.map(|(column, wanted)| (column, &*self.projection.paths[wanted.path]))
    }

    /// Decodes whole records, of at most 64 MiB together. It fails only if a CSV header lacks a needed column.
    pub fn decode(&self, format: &Format, chunk: &[u8]) -> Result<Decoded, String> {
        let mut tokens = Tokens::new(chunk, &self.projection.paths);
        match format {
            Format::JsonLines => json::scan(&self.tree, &mut tokens),
            Format::Csv(header) => csv::scan(format, header, &csv::locate(header, &self.projection)?, &mut tokens),
        }
        tokens.finish(format, |_, start| Some(format.first_record(&chunk[start..]).len()));
        // Spreadsheets turn to the semicolon where the comma is the decimal mark.
        let has_semicolons = matches!(format, Format::Csv(header) if header.delimiter == b';');
        Ok(self.convert(tokens, if has_semicolons { Notation::Unknown } else { Notation::LikelyPoint }, None))
    }

    /// Decodes messages, of at most 64 MiB together, into a row each. The fields `@key`, `@time`, `@offset` and
    /// `@tombstone` are those of the message itself.
    pub fn decode_messages(&self, messages: &Messages) -> Decoded {
        self.convert(messages.scan(&self.tree, &self.projection.paths), Notation::LikelyPoint, Some(messages))
    }

    fn convert(&self, mut tokens: Tokens<'_>, usual: Notation, messages: Option<&Messages>) -> Decoded {
        let notation = self.decimal_mark.map_or(usual, Notation::Stated);
        let (mut bad, millis) = (Vec::new(), TimeParser { format: TimeFormat::Epoch(1000), ..TimeParser::default() });
        let mut convert = |wanted: &Wanted| -> Column {
            let (path, mut times) = (&self.projection.paths[wanted.path], &self.times);
            if let Some((messages, field)) = messages.zip(EnvelopeField::named(path)) {
                messages.fill(&mut tokens, wanted.path, field, wanted.scalar);
                times = &millis;
            }
            convert::column(&tokens, *wanted, times, notation, |row, cause| {
                bad.push(BadRecord { row, field: Some(path.clone()), cause });
            })
        };
        let columns = self.projection.columns.iter().map(&mut convert).collect();
        let times = self
            .projection
            .time
            .as_ref()
            .map(convert)
            .map_or_else(Vec::new, |times| (0..times.rows()).map(|row| Timestamp(times.int(row))).collect());
        // What is wrong with a record as a whole explains more than what is wrong with a field, so it goes first.
        bad.splice(..0, tokens.malformed);
        bad.sort_by_key(|record| record.row);
        bad.dedup_by_key(|record| record.row);
        Decoded { table: Table::new(tokens.offsets.len(), columns), times, offsets: tokens.offsets, bad }
    }
}
