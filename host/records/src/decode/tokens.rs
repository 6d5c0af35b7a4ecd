//! What a scanner found in a chunk: a token for each record and wanted path.

use std::ops::Range;

use super::BadRecord;
use crate::Format;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Missing,
    Null,
    /// Part of a malformed record, which has been reported already.
    Unreadable,
    /// A JSON number, `true` or `false`.
    Literal,
    /// The text of a JSON string.
    String,
    /// A JSON array or object.
    Nested,
    /// The text of a CSV cell.
    Cell,
    /// The whole record.
    Payload,
}

/// A kind and a span, in one word so that it stays in a register: from the lowest bit, three for the kind, one that
/// is set if the text lies among the unescaped texts and not in the chunk, and thirty each for its start and end.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Token(u64);

impl Token {
    const UNESCAPED: u64 = 1 << 3;

    #[inline]
    pub fn new(kind: Kind, span: Range<usize>) -> Self {
        Self(kind as u64 | (span.start as u64) << 4 | (span.end as u64) << 34)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        use Kind::*;
        [Missing, Null, Unreadable, Literal, String, Nested, Cell, Payload][self.0 as usize & 7]
    }

    /// Whether there is text, which [`Kind::Missing`], [`Kind::Null`] and [`Kind::Unreadable`] lack.
    #[inline]
    pub fn has_value(self) -> bool {
        self.0 & 7 > Kind::Unreadable as u64
    }

    #[inline]
    fn span(self) -> Range<usize> {
        (self.0 >> 4) as usize & ((1 << 30) - 1)..(self.0 >> 34) as usize
    }
}

pub(super) struct Tokens<'a> {
    pub chunk: &'a [u8],
    pub offsets: Vec<u32>,
    pub malformed: Vec<BadRecord>,
    /// Row after row, a token for each path; then missing ones, for rows to come.
    tokens: Vec<Token>,
    row_start: usize,
    paths: usize,
    payload_path: Option<usize>,
    unescaped: Vec<u8>,
}

impl<'a> Tokens<'a> {
    pub fn new(chunk: &'a [u8], paths: &[String]) -> Self {
        let likely_rows = chunk.len() / 64;
        Self {
            chunk,
            offsets: Vec::with_capacity(likely_rows),
            malformed: Vec::new(),
            tokens: vec![Token::default(); likely_rows * paths.len().min(8)],
            row_start: 0,
            paths: paths.len(),
            payload_path: paths.iter().position(String::is_empty),
            unescaped: Vec::new(),
        }
    }

    /// Starts the row of the record at `offset`, with every path missing.
    #[inline]
    pub fn begin_row(&mut self, offset: usize) {
        self.offsets.push(offset as u32);
        self.row_start = (self.offsets.len() - 1) * self.paths;
        if self.tokens.len() < self.row_start + self.paths {
            self.tokens.resize(2 * (self.row_start + self.paths), Token::default());
        }
    }

    /// Forgets the row that was begun last.
    pub fn abandon_row(&mut self) {
        self.offsets.pop();
        self.tokens[self.row_start..][..self.paths].fill(Token::default());
    }

    /// Sets a token of the row that was begun last.
    #[inline]
    pub fn set(&mut self, path: usize, token: Token) {
        self.tokens[self.row_start + path] = token;
    }

    /// Sets a token of any row.
    pub fn set_in(&mut self, row: usize, path: usize, token: Token) {
        self.tokens[row * self.paths + path] = token;
    }

    /// A token for text that is not in the chunk as it is.
    pub fn keep_unescaped(&mut self, kind: Kind, text: &[u8]) -> Token {
        let start = self.unescaped.len();
        self.unescaped.extend_from_slice(text);
        Token(Token::new(kind, start..self.unescaped.len()).0 | Token::UNESCAPED)
    }

    /// Reports the row that was begun last as malformed.
    pub fn reject_row(&mut self, cause: String) {
        self.reject(self.offsets.len() - 1, cause);
    }

    /// Does what is the same for every format: checks the encoding, and fills in the payload. `length_of` gives the
    /// length of the record that a row has, if it has one, from the row and where it starts.
    pub fn finish(&mut self, format: &Format, length_of: impl Fn(usize, usize) -> Option<usize>) {
        let chunk = self.chunk;
        let is_utf8 = simdutf8::basic::from_utf8(chunk).is_ok();
        if is_utf8 && self.payload_path.is_none() {
            return;
        }
        let syntax_errors = std::mem::take(&mut self.malformed);
        for row in 0..self.offsets.len() {
            let start = self.offsets[row] as usize;
            let Some(record) = length_of(row, start).map(|length| &chunk[start..][..length]) else { continue };
            if !is_utf8 && let Err(error) = str::from_utf8(record) {
                let byte = error.valid_up_to();
                self.reject(row, format!("byte {} (0x{:02x}) is not UTF-8; save it as UTF-8", byte + 1, record[byte]));
            } else if let Some(path) = self.payload_path {
                self.tokens[row * self.paths + path] = match format {
                    Format::JsonLines => Token::new(Kind::Payload, start..start + record.len()),
                    Format::Csv(_) => self.keep_unescaped(Kind::Payload, &format.to_json(record)),
                };
            }
        }
        // A wrong encoding is the better explanation where a row has both, so it goes first.
        self.malformed.extend(syntax_errors);
    }

    /// One path's token in every row.
    #[inline]
    pub fn of_path(&self, path: usize) -> impl Iterator<Item = Token> {
        self.tokens[..self.offsets.len() * self.paths].chunks_exact(self.paths).map(move |row| row[path])
    }

    /// The buffer that holds a token's text, and where.
    #[inline]
    pub fn locate(&self, token: Token) -> (&[u8], Range<usize>) {
        (if token.0 & Token::UNESCAPED == 0 { self.chunk } else { &self.unescaped }, token.span())
    }

    #[inline]
    pub fn text(&self, token: Token) -> &[u8] {
        let (buffer, span) = self.locate(token);
        &buffer[span]
    }

    /// Reports a row as malformed.
    pub fn reject(&mut self, row: usize, cause: String) {
        self.tokens[row * self.paths..][..self.paths].fill(Token::new(Kind::Unreadable, 0..0));
        self.malformed.push(BadRecord { row: row as u32, field: None, cause });
    }
}
