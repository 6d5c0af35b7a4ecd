//! Finds the wanted values in JSON lines.

use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use super::CR_ALONE;
use super::shape::{Next, Shape};
use super::tokens::{Kind, Token, Tokens};
use crate::Format;
use crate::format::without_line_ending;
use crate::text::excerpt;

/// How deep a shape goes into objects that have no wanted field.
const MOST_UNWANTED_DEPTH: u8 = 3;

/// The wanted paths, by the object keys that lead to them.
#[derive(Debug, Default)]
pub(super) struct PathTree {
    /// The path that ends here.
    path: Option<usize>,
    children: Vec<(String, PathTree)>,
}

impl PathTree {
    pub fn new(paths: &[String]) -> Self {
        let mut root = Self::default();
        for (position, path) in paths.iter().enumerate().filter(|(_, path)| !path.is_empty()) {
            path.split('.').fold(&mut root, Self::child).path = Some(position);
            // Flattened records have the dots in the key itself.
            root.child(path).path = Some(position);
        }
        root
    }

    fn child(&mut self, key: &str) -> &mut Self {
        let position = self.children.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
            self.children.push((key.to_owned(), Self::default()));
            self.children.len() - 1
        });
        &mut self.children[position].1
    }

    fn find(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|(known, _)| known == key).map(|(_, child)| child)
    }
}

pub(crate) fn is_json(text: &[u8]) -> bool {
    let mut parser = Jiter::new(text);
    parser.next_skip().and_then(|()| parser.finish()).is_ok()
}

pub(super) fn scan(tree: &PathTree, tokens: &mut Tokens<'_>) {
    let chunk = tokens.chunk;
    let mut shape = Shape::new();
    let mut start = 0;
    while start < chunk.len() {
        tokens.begin_row(start);
        if let Some(end) = shape.scan(tokens, start) {
            start = end;
            continue;
        }
        tokens.abandon_row();
        let end = start + Format::JsonLines.record_length(&chunk[start..]);
        let line = without_line_ending(&chunk[start..end]);
        if !line.trim_ascii().is_empty() {
            parse_record(tree, tokens, &mut shape, start..start + line.len(), end);
        }
        start = end;
    }
}

/// Adds a row for a record that does not have the shape, and may learn from it. Its line ending stops at `end`.
pub(super) fn parse_record<'chunk>(
    tree: &PathTree,
    tokens: &mut Tokens<'chunk>,
    shape: &mut Shape<'chunk>,
    record: Range<usize>,
    end: usize,
) {
    let (chunk, start) = (tokens.chunk, record.start);
    let text = &chunk[record];
    tokens.begin_row(start);
    shape.begin_line();
    let mut parser = LineParser { json: Jiter::new(text), start, tokens, shape };
    match parser.record(tree) {
        Ok(()) => shape.learn(chunk, start..end),
        Err(error) => tokens.reject_row(explain(&error, text)),
    }
}

/// Parses a line of any shape.
struct LineParser<'a, 'chunk> {
    json: Jiter<'chunk>,
    /// Where the line starts in the chunk.
    start: usize,
    tokens: &'a mut Tokens<'chunk>,
    shape: &'a mut Shape<'chunk>,
}

impl LineParser<'_, '_> {
    fn record(&mut self, tree: &PathTree) -> Result<(), JiterError> {
        self.object(tree, 0)?;
        self.json.finish()
    }

    /// Reads the object that has the fields of `tree`, or one that lies `depth` unwanted objects within that.
    fn object(&mut self, tree: &PathTree, depth: u8) -> Result<(), JiterError> {
        let find = |key: &str| tree.find(key).filter(|_| depth == 0);
        let mut next = self.json.next_object()?.map(find);
        while let Some(node) = next {
            self.value(tree, depth, node)?;
            next = self.json.next_key()?.map(find);
        }
        Ok(())
    }

    fn value(&mut self, tree: &PathTree, depth: u8, node: Option<&PathTree>) -> Result<(), JiterError> {
        let peek = self.json.peek()?;
        if node.is_none() && peek == Peek::Object && depth < MOST_UNWANTED_DEPTH && self.shape.learns_unwanted() {
            return self.object(tree, depth + 1);
        }
        let start = self.position();
        let path = node.and_then(|node| node.path);
        let parent = node.filter(|node| !node.children.is_empty());
        if let Some(parent) = parent.filter(|_| peek == Peek::Object) {
            self.object(parent, 0)?;
            if let Some(path) = path {
                self.tokens.set(path, Token::new(Kind::Nested, start..self.position()));
                self.shape.give_up_line();
            }
            return Ok(());
        }
        let token = read_value(&mut self.json, peek, self.start, path.is_some(), self.tokens)?;
        if let Some(path) = path {
            self.tokens.set(path, token);
        }
        if parent.is_none() {
            let object = std::ptr::from_ref(tree).addr();
            self.shape.note_value(start..self.position(), Next::Value { object, depth, path });
        } else if peek != Peek::Null || path.is_some() {
            // A shape would skip an object in this place, where its fields are wanted. Null can be part of a gap.
            self.shape.give_up_line();
        }
        Ok(())
    }

    fn position(&self) -> usize {
        self.start + self.json.current_index()
    }
}

/// Reads the value that `json` has peeked at. `base` is where the parser's input starts in the chunk.
pub(super) fn read_value(
    json: &mut Jiter<'_>,
    peek: Peek,
    base: usize,
    wanted: bool,
    tokens: &mut Tokens<'_>,
) -> Result<Token, JiterError> {
    let start = base + json.current_index();
    let kind = match peek {
        Peek::String if wanted => return Ok(tokens.keep_unescaped(Kind::String, json.known_str()?.as_bytes())),
        Peek::Null => Kind::Null,
        Peek::Array | Peek::Object => Kind::Nested,
        _ => Kind::Literal,
    };
    json.known_skip(peek)?;
    Ok(Token::new(kind, start..base + json.current_index()))
}

fn explain(error: &JiterError, line: &[u8]) -> String {
    let follows_return = line.get(..error.index).is_some_and(|before| before.ends_with(b"\r"));
    match &error.error_type {
        JiterErrorType::JsonError(JsonErrorType::TrailingCharacters) if follows_return => {
            format!("the file's {CR_ALONE}")
        }
        JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
            "arrays and objects are nested more than 200 deep".to_owned()
        }
        JiterErrorType::JsonError(cause) => {
            format!("malformed JSON at column {}: {cause}", (error.index + 1).min(line.len()))
        }
        JiterErrorType::WrongType { .. } => format!("expected a JSON object on each line, found {}", excerpt(line)),
    }
}
