//! Records that come one by one, each a JSON value in an envelope, as Kafka's do.

use std::ops::Range;

use super::json::{self, PathTree};
use super::shape::Shape;
use super::tokens::{Kind, Token, Tokens};
use crate::{Scalar, Timestamp};

/// A message's key and value together may be this long.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// One message.
#[derive(Debug, Clone, Copy)]
pub struct Message<'a> {
    /// Its number in its partition.
    pub offset: u64,
    /// The time that it carries.
    pub time: Option<Timestamp>,
    /// Its key.
    pub key: Option<&'a [u8]>,
    /// Its value. A tombstone has none.
    pub value: Option<&'a [u8]>,
}

/// Messages of one partition, in order.
#[derive(Debug, Default)]
pub struct Messages {
    /// Each is followed by a line break, so that the usual ones decode as JSON lines do.
    values: Vec<u8>,
    keys: Vec<u8>,
    envelopes: Vec<Envelope>,
}

#[derive(Debug)]
struct Envelope {
    offset: u64,
    time: Option<Timestamp>,
    key: Option<Range<u32>>,
    value: Range<u32>,
    body: Body,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Body {
    Value,
    Tombstone,
    /// Only the start of the value has been kept, and no key.
    TooLong,
}

/// What a record gets from its envelope, and not from its value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum EnvelopeField {
    Key,
    Time,
    Offset,
    Tombstone,
}

impl EnvelopeField {
    pub fn named(path: &str) -> Option<Self> {
        match path {
            "@key" => Some(Self::Key),
            "@time" => Some(Self::Time),
            "@offset" => Some(Self::Offset),
            "@tombstone" => Some(Self::Tombstone),
            _ => None,
        }
    }
}

fn append(buffer: &mut Vec<u8>, bytes: &[u8]) -> Range<u32> {
    let start = buffer.len() as u32;
    buffer.extend_from_slice(bytes);
    start..buffer.len() as u32
}

fn widen(span: &Range<u32>) -> Range<usize> {
    span.start as usize..span.end as usize
}

impl Messages {
    /// Adds a message.
    #[inline]
    pub fn push(&mut self, Message { offset, time, key, value }: Message<'_>) {
        let (is_tombstone, value) = (value.is_none(), value.unwrap_or_default());
        let (body, key, value) = match key.map_or(0, <[u8]>::len) + value.len() {
            length if length > MAX_MESSAGE_BYTES => (Body::TooLong, None, &value[..value.len().min(1024)]),
            _ => (if is_tombstone { Body::Tombstone } else { Body::Value }, key, value),
        };
        let (key, value) = (key.map(|key| append(&mut self.keys, key)), append(&mut self.values, value));
        self.values.push(b'\n');
        self.envelopes.push(Envelope { offset, time, key, value, body });
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.envelopes.is_empty()
    }

    /// The offset of the message in a row.
    pub fn offset(&self, row: u32) -> u64 {
        self.envelopes[row as usize].offset
    }

    /// The value of the message in a row.
    pub fn value(&self, row: u32) -> &[u8] {
        &self.values[widen(&self.envelopes[row as usize].value)]
    }

    /// Finds the wanted values. Every message gets a row. A tombstone is bad unless some path asks about tombstones.
    pub(super) fn scan(&self, tree: &PathTree, paths: &[String]) -> Tokens<'_> {
        let takes_tombstones = paths.iter().any(|path| EnvelopeField::named(path) == Some(EnvelopeField::Tombstone));
        let (mut tokens, mut shape) = (Tokens::new(&self.values, paths), Shape::new());
        for envelope in &self.envelopes {
            let value = widen(&envelope.value);
            tokens.begin_row(value.start);
            match envelope.body {
                Body::Value if shape.scan(&mut tokens, value.start) == Some(value.end + 1) => {}
                Body::Value => {
                    tokens.abandon_row();
                    json::parse_record(tree, &mut tokens, &mut shape, value.clone(), value.end + 1);
                }
                Body::Tombstone if takes_tombstones => {}
                Body::Tombstone => tokens.reject_row(
                    "the message is a tombstone; read the field `@tombstone`, or set `tombstones = \"skip\"`"
                        .to_owned(),
                ),
                Body::TooLong => tokens.reject_row("the message is longer than 16 MiB".to_owned()),
            }
        }
        let envelope = |row: usize| Some(&self.envelopes[row]).filter(|envelope| envelope.body == Body::Value);
        tokens.finish(&crate::Format::JsonLines, |row, _| envelope(row).map(|envelope| envelope.value.len()));
        tokens
    }

    /// Sets a path's tokens to a field of the envelopes, for a column of type `scalar`.
    pub(super) fn fill(&self, tokens: &mut Tokens<'_>, path: usize, field: EnvelopeField, scalar: Scalar) {
        let mut digits = itoa::Buffer::new();
        for (row, envelope) in self.envelopes.iter().enumerate() {
            let key = envelope.key.as_ref().map(|key| &self.keys[widen(key)]);
            let (kind, text) = match field {
                EnvelopeField::Key if scalar == Scalar::Bytes => (Kind::Payload, key),
                EnvelopeField::Key if key.is_some_and(|key| str::from_utf8(key).is_err()) => {
                    tokens
                        .reject(row, "the message's key is not UTF-8, so `@key` can only be read as bytes".to_owned());
                    continue;
                }
                EnvelopeField::Key => (Kind::String, key),
                EnvelopeField::Time => (Kind::Literal, envelope.time.map(|time| digits.format(time.0).as_bytes())),
                EnvelopeField::Offset => (Kind::Literal, Some(digits.format(envelope.offset).as_bytes())),
                EnvelopeField::Tombstone if envelope.body == Body::Tombstone => (Kind::Literal, Some(&b"true"[..])),
                EnvelopeField::Tombstone => (Kind::Literal, Some(&b"false"[..])),
            };
            let token = text.map_or_else(Token::default, |text| tokens.keep_unescaped(kind, text));
            tokens.set_in(row, path, token);
        }
    }
}
