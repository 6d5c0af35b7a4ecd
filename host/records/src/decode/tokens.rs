//! What a scanner found in a chunk: a token for each record and wanted path.

use std::ops::Range;

use super::BadRecord;
use crate::Format;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Missing,
    Null,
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
    /// Part of a malformed record, which has been reported already.
    Unreadable,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Token {
    pub kind: Kind,
    /// Whether the text lies among the unescaped texts, and not in the chunk.
    unescaped: bool,
    start: u32,
    end: u32,
}

impl Token {
    #[inline]
    pub fn new(kind: Kind, span: Range<usize>) -> Self {
        Self { kind, unescaped: false, start: span.start as u32, end: span.end as u32 }
    }
}

pub(super) struct Tokens<'a> {
    pub chunk: &'a [u8],
    pub offsets: Vec<u32>,
    pub malformed: Vec<BadRecord>,
    /// Row after row, a token for each path.
    tokens: Vec<Token>,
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
            tokens: Vec::with_capacity(likely_rows * paths.len().min(16)),
            paths: paths.len(),
            payload_path: paths.iter().position(String::is_empty),
            unescaped: Vec::new(),
        }
    }

    /// Starts the row of the record at `offset`, with every path missing.
    #[inline]
    pub fn begin_row(&mut self, offset: usize) {
        self.offsets.push(offset as u32);
        self.tokens.resize(self.tokens.len() + self.paths, Token::default());
    }

    /// Forgets the row that was begun last.
    pub fn abandon_row(&mut self) {
        self.offsets.pop();
        self.tokens.truncate(self.tokens.len() - self.paths);
    }

    /// Sets a token of the row that was begun last.
    #[inline]
    pub fn set(&mut self, path: usize, token: Token) {
        let row_start = self.tokens.len() - self.paths;
        self.tokens[row_start + path] = token;
    }

    /// A token for text that is not in the chunk as it is.
    pub fn keep_unescaped(&mut self, kind: Kind, text: &[u8]) -> Token {
        let start = self.unescaped.len();
        self.unescaped.extend_from_slice(text);
        Token { unescaped: true, ..Token::new(kind, start..self.unescaped.len()) }
    }

    /// Reports the row that was begun last as malformed.
    pub fn reject_row(&mut self, cause: String) {
        self.reject(self.offsets.len() - 1, cause);
    }

    /// Does what is the same for every format: checks the encoding, and fills in the payload.
    pub fn finish(&mut self, format: &Format) {
        let chunk = self.chunk;
        let is_utf8 = simdutf8::basic::from_utf8(chunk).is_ok();
        if is_utf8 && self.payload_path.is_none() {
            return;
        }
        let syntax_errors = std::mem::take(&mut self.malformed);
        for row in 0..self.offsets.len() {
            let start = self.offsets[row] as usize;
            let record = format.first_record(&chunk[start..]);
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
        self.tokens.chunks_exact(self.paths).map(move |row| row[path])
    }

    /// The buffer that holds a token's text, and where.
    #[inline]
    pub fn locate(&self, token: Token) -> (&[u8], Range<usize>) {
        (if token.unescaped { &self.unescaped } else { self.chunk }, token.start as usize..token.end as usize)
    }

    #[inline]
    pub fn text(&self, token: Token) -> &[u8] {
        let (buffer, span) = self.locate(token);
        &buffer[span]
    }

    fn reject(&mut self, row: usize, cause: String) {
        self.tokens[row * self.paths..][..self.paths].fill(Token::new(Kind::Unreadable, 0..0));
        self.malformed.push(BadRecord { row: row as u32, field: None, cause });
    }
}
