//! How checkpoint storage fails.

use std::io;
use std::path::{Path, PathBuf};

/// Why a checkpoint or a savepoint cannot be written or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The location is not one that can be used.
    #[error("{location}: {problem}")]
    Location {
        /// The folder or the URL.
        location: String,
        /// What is wrong.
        problem: String,
    },
    /// The storage kept failing.
    #[error("{location}: {cause}")]
    Storage {
        /// The object, or the storage as a whole.
        location: String,
        /// The last failure.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A local working file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// A stored file is missing, or is not as it was written.
    #[error("{file} {problem}")]
    Damaged {
        /// The file.
        file: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A later release wrote the manifest.
    #[error("{file} is in format {version}, which only a later weir can read")]
    LaterFormat {
        /// The manifest.
        file: String,
        /// Its format.
        version: u32,
    },
    /// Another process holds the storage, or has taken it over.
    #[error("{0} is in use by another running job")]
    InUse(String),
    /// State could not be written or read.
    #[error(transparent)]
    State(#[from] weir_state::Error),
}

/// The result of an operation on checkpoint storage.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}
