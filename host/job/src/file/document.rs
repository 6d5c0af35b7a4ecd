//! A TOML file whose errors show their place.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use weir_records::Printable;

use super::is_toml;
use crate::names::with_suggestion;
use crate::{Error, Result};

const MOST_BYTES: usize = 16 << 20;

/// A TOML file whose errors show their place.
#[derive(Debug, Clone)]
pub struct Document {
    /// Where it is, or would be.
    pub path: PathBuf,
    /// What it says.
    pub text: String,
}

impl Document {
    /// Reads a file of UTF-8, or of UTF-16 with a byte-order mark, with any system's line ends.
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(Error::at(path))? > MOST_BYTES {
            let (path, most) = (path.display(), MOST_BYTES >> 20);
            return Err(Error::Invalid(format!("{path} is over the {most} MiB that a TOML file may have")));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let document = Self { text: text.replace("\r\n", "\n").replace('\r', "\n"), path: path.to_owned() };
        match document.text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
            Some(offset) => Err(document.error(offset..offset + 1, "this is not UTF-8; save the file as that")),
            None => Ok(document),
        }
    }

    /// The table that the file holds.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let place = |error: &toml::de::Error| error.span().unwrap_or(0..0);
        let tables = toml::Deserializer::parse(&self.text).map_err(|error| {
            let span = place(&error);
            self.error(span.clone(), syntax_problem(error.message(), self.line_around(span.start).1))
        })?;
        T::deserialize(tables).map_err(|error| {
            let span = place(&error);
            self.error(span.clone(), shape_problem(error.message(), self.line_around(span.start).1))
        })
    }

    /// A path that the file gives, which is relative to the file.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        if path == Path::new("-") { path.to_owned() } else { self.path.parent().unwrap_or(Path::new("")).join(path) }
    }

    /// The line, from 1, that holds an offset.
    pub fn line_at(&self, offset: usize) -> usize {
        self.text[..offset].matches('\n').count() + 1
    }

    /// An error that shows a place in the file, if the span is not empty.
    pub fn error(&self, span: Range<usize>, message: impl AsRef<str>) -> Error {
        let (message, path) = (Printable(message.as_ref().trim_end()), self.path.display());
        if span == (0..0) || !self.text.is_char_boundary(span.start) {
            let is_a_component = self.text.is_empty() && !is_toml(&self.path);
            return Error::Invalid(if is_a_component { message.to_string() } else { format!("{path}: {message}") });
        }
        let (indent, line) = self.line_around(span.start);
        let (number, line) = (self.line_at(span.start), line.replace('\t', " "));
        let marks = "^".repeat(span.len().min(line.chars().count().saturating_sub(indent)).max(1));
        let margin = " ".repeat(number.to_string().len());
        Error::Invalid(format!(
            "{path}:{number}:{}: {message}\n {margin} |\n {number} | {}\n {margin} | {:indent$}{marks}",
            indent + 1,
            Printable(&line),
            ""
        ))
    }

    /// How many characters precede an offset in its line, and that line.
    fn line_around(&self, offset: usize) -> (usize, &str) {
        let before = self.text.get(..offset).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before[start..].chars().count(), self.text[start..].lines().next().unwrap_or_default())
    }
}

/// Why a line is not TOML. The parser's message would mislead where the cause is one that the eye passes over.
fn syntax_problem(message: &str, line: &str) -> String {
    if let Some(space) = line.chars().find(|&c| !c.is_ascii() && (c.is_whitespace() || c == '\u{200b}')) {
        format!("{message}; the line has U+{:04X}, which is not a plain space", u32::from(space))
    } else if line.contains(['“', '”', '‘', '’', '„']) {
        format!("{message}; the line has curly quotes, and TOML takes only straight ones")
    } else if line.trim_start().starts_with("```") {
        "a Markdown fence is no part of TOML; remove it".to_owned()
    } else if message.starts_with("invalid boolean") || message.starts_with("invalid float") {
        // An unquoted word that starts like `true` or `nan` is reported as a misspelling of that.
        "text must be quoted".to_owned()
    } else {
        message.to_owned()
    }
}

/// Why a line of TOML does not fit the file.
fn shape_problem(message: &str, line: &str) -> String {
    if message.ends_with("map, expected a sequence") && line.trim_start().starts_with('[') {
        "there may be several of these, so its brackets must be double".to_owned()
    } else {
        with_suggestion(message)
    }
}
