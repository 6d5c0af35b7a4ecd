//! The fast path for JSON lines that are made of what earlier lines were made of.
//!
//! One program usually writes all the lines of a file, so the same few texts stand between their values. A shape
//! keeps those *gaps* from lines that were parsed in full, each with the gaps that have been seen after it, and checks
//! later lines with a comparison or two for each. Fields may so come and go, change places, or belong to several kinds
//! of record.
//!
//! A gap knows which object it leaves the line in, and whatever followed it once may follow it again. So a shape
//! accepts only what the full parser would, and leaves every other line, and every error, to it.

use std::collections::HashMap;
use std::ops::Range;

use jiter::Jiter;

use super::json::read_value;
use super::tokens::{Kind, Token, Tokens};
use crate::Format;
use crate::number::json_number_length;
use crate::text::needs_escape;

const MOST_GAPS: usize = 1 << 12;
/// Trying more gaps in one place would take longer than parsing.
const MOST_FOLLOWERS: usize = 12;
/// Past this many misses, lines seem to keep differing, and ever fewer are learnt.
const EAGER_MISSES: u32 = 64;

/// What comes after a gap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Next {
    Value {
        /// Tells apart the objects that have wanted fields.
        object: usize,
        /// How many other objects are open within that one.
        depth: u8,
        path: Option<usize>,
    },
    NextLine,
}

pub(super) struct Shape<'chunk> {
    /// The first is empty, and stands for the start of a line.
    gaps: Vec<Gap<'chunk>>,
    numbers: HashMap<(&'chunk [u8], Next), u16>,
    /// The values of the line that is being parsed in full.
    noted: Vec<(Range<usize>, Next)>,
    line_is_learnable: bool,
    misses: u32,
    /// Whether objects with no wanted field are passed as one value, which is slower than by their gaps.
    skips_unwanted: bool,
}

impl<'chunk> Shape<'chunk> {
    pub fn new() -> Self {
        let (numbers, noted, line_is_learnable, misses, skips_unwanted) = Default::default();
        Self { gaps: vec![Gap::new(&[], Next::NextLine)], numbers, noted, line_is_learnable, misses, skips_unwanted }
    }

    /// Fills in the current row from the line at `start`, and gives the line's end, if it has this shape.
    #[inline]
    pub fn scan(&self, tokens: &mut Tokens<'_>, start: usize) -> Option<usize> {
        let (chunk, mut line_end) = (tokens.chunk, None);
        let (mut gap, mut at) = (&self.gaps[0], start);
        loop {
            let mut followers = gap.followers().iter().map(|&number| &self.gaps[usize::from(number)]);
            gap = followers.find(|follower| follower.starts(&chunk[at..]))?;
            at += gap.text.len();
            let Next::Value { path, .. } = gap.next else { return Some(at) };
            let (token, end) = value(tokens, at, path.is_some(), &mut line_end)?;
            if let Some(path) = path {
                tokens.set(path, token);
            }
            at = end;
        }
    }

    pub fn begin_line(&mut self) {
        // What keeps differing may be the keys of an unwanted object, such as a map of labels.
        if self.misses == EAGER_MISSES && self.gaps.iter().any(|gap| matches!(gap.next, Next::Value { depth: 1.., .. }))
        {
            *self = Self { skips_unwanted: true, ..Self::new() };
        }
        self.noted.clear();
        self.misses += 1;
        self.line_is_learnable = self.misses < EAGER_MISSES || self.misses.is_power_of_two();
    }

    /// Whether the values within an object that has no wanted field are to be noted.
    pub fn learns_unwanted(&self) -> bool {
        self.line_is_learnable && !self.skips_unwanted
    }

    /// Notes a value of the line. One that is not noted becomes part of a gap.
    #[inline]
    pub fn note_value(&mut self, span: Range<usize>, value: Next) {
        if self.line_is_learnable && self.noted.len() < MOST_GAPS {
            self.noted.push((span, value));
        } else {
            self.give_up_line();
        }
    }

    pub fn give_up_line(&mut self) {
        self.line_is_learnable = false;
    }

    /// Adds the gaps of the line whose values were noted, as far as there is room.
    pub fn learn(&mut self, chunk: &'chunk [u8], line: Range<usize>) {
        if !self.line_is_learnable {
            return;
        }
        let (mut previous, mut at) = (0, line.start);
        for (span, next) in self.noted.drain(..).chain([(line.end..line.end, Next::NextLine)]) {
            if self.gaps.len() == MOST_GAPS {
                return;
            }
            let text = &chunk[at..span.start];
            let number = *self.numbers.entry((text, next)).or_insert_with(|| {
                self.gaps.push(Gap::new(text, next));
                self.gaps.len() as u16 - 1
            });
            if !self.gaps[previous].admit(number) {
                return;
            }
            (previous, at) = (number.into(), span.end);
        }
    }
}

/// Text that stands between two values.
struct Gap<'chunk> {
    text: &'chunk [u8],
    /// Its first sixteen bytes, and a mask of those that it has.
    head: u128,
    mask: u128,
    next: Next,
    followers: [u16; MOST_FOLLOWERS],
    follower_count: u8,
}

impl<'chunk> Gap<'chunk> {
    fn new(text: &'chunk [u8], next: Next) -> Self {
        let length = text.len().min(16);
        let (mut head, mut mask) = ([0; 16], [0; 16]);
        head[..length].copy_from_slice(&text[..length]);
        mask[..length].fill(0xff);
        let [head, mask] = [head, mask].map(u128::from_le_bytes);
        Self { text, head, mask, next, followers: [0; MOST_FOLLOWERS], follower_count: 0 }
    }

    #[inline(always)]
    fn followers(&self) -> &[u16] {
        &self.followers[..usize::from(self.follower_count)]
    }

    /// Lets a gap follow this one, and says whether there was room.
    fn admit(&mut self, follower: u16) -> bool {
        if !self.followers().contains(&follower) {
            let Some(room) = self.followers.get_mut(usize::from(self.follower_count)) else { return false };
            *room = follower;
            self.follower_count += 1;
        }
        true
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk() {
            Some(&head) if u128::from_le_bytes(head) & self.mask != self.head => false,
            Some(_) if self.text.len() <= 16 => true,
            _ => rest.starts_with(self.text),
        }
    }
}

/// The value at `start`, and where it ends. The end of the line is found once, for the first value that needs it.
#[inline(always)]
fn value(tokens: &mut Tokens<'_>, start: usize, wanted: bool, line_end: &mut Option<usize>) -> Option<(Token, usize)> {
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
    other_value(tokens, start, wanted, line_end, &mut token).map(|end| (token, end))
}

#[inline(never)]
fn other_value(
    tokens: &mut Tokens<'_>,
    start: usize,
    wanted: bool,
    line_end: &mut Option<usize>,
    token: &mut Token,
) -> Option<usize> {
    let (chunk, rest) = (tokens.chunk, &tokens.chunk[start..]);
    for (word, kind) in [(&b"null"[..], Kind::Null), (b"true", Kind::Literal), (b"false", Kind::Literal)] {
        if rest.starts_with(word) {
            *token = Token::new(kind, start..start + word.len());
            return Some(start + word.len());
        }
    }
    // A message may have several lines.
    line_end.take_if(|end| *end < start);
    let line_end = *line_end.get_or_insert_with(|| start + Format::JsonLines.first_record(rest).len());
    let mut json = Jiter::new(&chunk[start..line_end]);
    let peek = json.peek().ok()?;
    *token = read_value(&mut json, peek, start, wanted, tokens).ok()?;
    Some(start + json.current_index())
}

/// Where the closing quote is, if no escape or control character comes first. It looks at eight bytes at a time.
#[inline(always)]
fn plain_string_end(chunk: &[u8], start: usize) -> Option<usize> {
    const EACH: u64 = u64::from_le_bytes([1; 8]);
    // Subtraction borrows into the top bit of a byte that is below the bound; the lowest such bit is exact.
    let below = |word: u64, bound: u64| word.wrapping_sub(EACH * bound) & !word & (EACH * 0x80);
    let mut at = start;
    loop {
        let word = u64::from_le_bytes(*chunk[at..].first_chunk()?);
        let stops = below(word, 0x20) | below(word ^ (EACH * b'"' as u64), 1) | below(word ^ (EACH * b'\\' as u64), 1);
        if stops != 0 {
            at += stops.trailing_zeros() as usize / 8;
            return (chunk[at] == b'"').then_some(at);
        }
        at += 8;
        if at == start + 24 {
            at += plain_blocks_length(&chunk[at..]);
        }
    }
}

/// How much of a long string can be passed in blocks, each of which the compiler checks at once.
#[inline(never)]
fn plain_blocks_length(text: &[u8]) -> usize {
    let is_plain = |block: &&[u8; 16]| !block.iter().fold(false, |found, &byte| found | needs_escape(byte));
    16 * text.as_chunks().0.iter().take_while(is_plain).count()
}
