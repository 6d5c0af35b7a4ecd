//! How reading and writing fail.

use std::io;
use std::path::{Path, PathBuf};

/// Why a source or a sink cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file, the folder or the stream.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Whoever read standard output has gone.
    #[error("standard output is closed")]
    OutputClosed,
    /// A record does not end within the limit.
    #[error("{split}:{line}: the record is longer than 16 MiB; is a line break or a closing quote missing?")]
    RecordTooLong {
        /// The file or the stream.
        split: String,
        /// Where the record starts.
        line: u64,
    },
    /// Compressed data or a JSON array stops before its end.
    #[error("{split} is cut short: it ends within its compressed data, or its JSON lacks a closing bracket")]
    CutShort {
        /// The file or the stream.
        split: String,
    },
    /// What has been read of a file is no longer as it was.
    #[error("{} {change}; put it back as it was, or start over with --fresh", path.display())]
    FileChanged {
        /// The file.
        path: PathBuf,
        /// What has happened to it.
        change: &'static str,
    },
    /// A file is there both plain and compressed.
    #[error("{} looks like a copy of {}; take one of them out of the input", copy.display(), original.display())]
    Copy {
        /// The file that has not been read.
        copy: PathBuf,
        /// The other.
        original: PathBuf,
    },
    /// Kafka refuses, and trying again would not help.
    #[error("{topic}: {problem}")]
    Kafka {
        /// The topic, and where it is.
        topic: String,
        /// What is wrong.
        problem: String,
    },
    /// Another process writes to an output folder.
    #[error("{} is in use by another running job", path.display())]
    FolderInUse {
        /// The folder.
        path: PathBuf,
    },
}

/// The result of reading or writing.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at<E: Into<io::Error>>(path: impl AsRef<Path>) -> impl Fn(E) -> Self {
        move |cause| Self::Io { path: path.as_ref().to_owned(), cause: cause.into() }
    }
}
