//! The fast path for JSON lines that differ from an earlier line only in their values.
//!
//! One program usually writes all the lines of a file, so the text between their values is the same. A shape keeps
//! that text from a line that was parsed in full, and checks later lines against it with a comparison for each gap.
//! It accepts only what the full parser would, and leaves every other line, and every error, to it.

use std::ops::Range;

use jiter::Jiter;

use super::json::read_value;
use super::tokens::{Kind, Token, Tokens};
use crate::Format;
use crate::number::json_number_length;

#[derive(Default)]
pub(super) struct Shape {
    /// Each value, and the text before it.
    steps: Vec<(Gap, Option<usize>)>,
    /// The text after the last value, with the line ending. There is none until a line has been learnt.
    end: Option<Gap>,
    /// The values of the line that is being parsed in full.
    noted: Vec<(Range<usize>, Option<usize>)>,
    line_is_learnable: bool,
    misses_in_a_row: u32,
}

impl Shape {
    /// Fills in the current row from the line at `start`, and gives the line's end, if it has this shape.
    #[inline]
    pub fn scan(&mut self, tokens: &mut Tokens<'_>, start: usize) -> Option<usize> {
        let chunk = tokens.chunk;
        let mut at = start;
        for (gap, path) in &self.steps {
            let (token, end) = value(tokens, gap.skip(chunk, at)?, path.is_some())?;
            if let Some(path) = *path {
                tokens.set(path, token);
            }
            at = end;
        }
        let end = self.end.as_ref()?.skip(chunk, at)?;
        self.misses_in_a_row = 0;
        Some(end)
    }

    pub fn begin_line(&mut self) {
        self.noted.clear();
        self.misses_in_a_row += 1;
        // Where lines keep differing, learning each one would be wasted.
        self.line_is_learnable = self.misses_in_a_row.is_power_of_two();
    }

    #[inline]
    pub fn note_value(&mut self, span: Range<usize>, path: Option<usize>) {
        if self.line_is_learnable {
            self.noted.push((span, path));
        }
    }

    pub fn give_up_line(&mut self) {
        self.line_is_learnable = false;
    }

    /// Takes the shape of the line whose values were noted.
    pub fn learn(&mut self, chunk: &[u8], line: Range<usize>) {
        if !self.line_is_learnable {
            return;
        }
        self.steps.clear();
        let mut at = line.start;
        for (span, path) in self.noted.drain(..) {
            self.steps.push((Gap::new(chunk, at..span.start), path));
            at = span.end;
        }
        self.end = Some(Gap::new(chunk, at..line.end));
    }
}

/// Text that stands between two values.
struct Gap {
    /// Where the line that was learnt has it.
    span: Range<usize>,
    /// Its first sixteen bytes, and a mask of those that it has.
    head: u128,
    mask: u128,
}

impl Gap {
    fn new(chunk: &[u8], span: Range<usize>) -> Self {
        let length = span.len().min(16);
        let (mut head, mut mask) = ([0; 16], [0; 16]);
        head[..length].copy_from_slice(&chunk[span.start..][..length]);
        mask[..length].fill(0xff);
        Self { span, head: u128::from_le_bytes(head), mask: u128::from_le_bytes(mask) }
    }

    #[inline(always)]
    fn skip(&self, chunk: &[u8], at: usize) -> Option<usize> {
        let length = self.span.end - self.span.start;
        let matches = match chunk[at..].first_chunk() {
            Some(&head) if length <= 16 => u128::from_le_bytes(head) & self.mask == self.head,
            _ => chunk[at..].starts_with(&chunk[self.span.clone()]),
        };
        matches.then_some(at + length)
    }
}

/// The value at `start`, and where it ends.
#[inline(always)]
fn value(tokens: &mut Tokens<'_>, start: usize, wanted: bool) -> Option<(Token, usize)> {
    let chunk = tokens.chunk;
    match chunk.get(start)? {
        b'"' => {
            if let Some(quote) = plain_string_end(chunk, start + 1) {
                return Some((Token::new(Kind::String, start + 1..quote), quote + 1));
            }
        }
        b'0'..=b'9' | b'-' => {
            let end = start + json_number_length(&chunk[start..])?;
            return Some((Token::new(Kind::Literal, start..end), end));
        }
        _ => {}
    }
    // Only the token comes back through memory, which keeps the usual values in registers.
    let mut token = Token::default();
    other_value(tokens, start, wanted, &mut token).map(|end| (token, end))
}

#[inline(never)]
fn other_value(tokens: &mut Tokens<'_>, start: usize, wanted: bool, token: &mut Token) -> Option<usize> {
    let rest = &tokens.chunk[start..];
    for (word, kind) in [(&b"null"[..], Kind::Null), (b"true", Kind::Literal), (b"false", Kind::Literal)] {
        if rest.starts_with(word) {
            *token = Token::new(kind, start..start + word.len());
            return Some(start + word.len());
        }
    }
    let mut json = Jiter::new(Format::JsonLines.first_record(rest));
    let peek = json.peek().ok()?;
    *token = read_value(&mut json, peek, start, wanted, tokens).ok()?;
    Some(start + json.current_index())
}

/// Where the closing quote is, if no escape or control character comes first. It looks at eight bytes at a time.
#[inline(always)]
fn plain_string_end(chunk: &[u8], mut at: usize) -> Option<usize> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    // Subtraction borrows into the top bit of a byte that is below the bound; the lowest such bit is exact.
    let below = |word: u64, bound: u64| word.wrapping_sub(EACH * bound) & !word & (EACH * 0x80);
    loop {
        let word = u64::from_le_bytes(*chunk[at..].first_chunk()?);
        let stops = below(word, 0x20) | below(word ^ (EACH * b'"' as u64), 1) | below(word ^ (EACH * b'\\' as u64), 1);
        if stops != 0 {
            at += stops.trailing_zeros() as usize / 8;
            return (chunk[at] == b'"').then_some(at);
        }
        at += 8;
    }
}
