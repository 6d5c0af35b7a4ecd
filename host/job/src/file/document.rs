//! A TOML file whose errors show their place.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use weir_records::Printable;

use crate::{Error, Result};

/// A TOML file whose errors show their place.
#[derive(Debug, Clone)]
pub struct Document {
    /// Where it is, or would be.
    pub path: PathBuf,
    /// What it says.
    pub text: String,
}

impl Document {
    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { text: std::fs::read_to_string(path).map_err(Error::at(path))?, path: path.to_owned() })
    }

    /// The table that the file holds.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            // An unquoted word that starts like `true` or `nan` is reported as a misspelling of that.
            let is_unquoted =
                ["invalid boolean", "invalid float"].iter().any(|start| error.message().starts_with(start));
            self.error(error.span().unwrap_or(0..0), if is_unquoted { "text must be quoted" } else { error.message() })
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
        let Some(before) = self.text.get(..span.start).filter(|_| span != (0..0)) else {
            return Error::Invalid(if self.text.is_empty() {
                message.to_string()
            } else {
                format!("{path}: {message}")
            });
        };
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[line_start..].lines().next().unwrap_or_default().replace('\t', " ");
        let (number, indent) = (self.line_at(span.start), before[line_start..].chars().count());
        let marks = "^".repeat(span.len().min(line.chars().count().saturating_sub(indent)).max(1));
        let margin = " ".repeat(number.to_string().len());
        Error::Invalid(format!(
            "{path}:{number}:{}: {message}\n {margin} |\n {number} | {}\n {margin} | {:indent$}{marks}",
            indent + 1,
            Printable(&line),
            ""
        ))
    }
}
