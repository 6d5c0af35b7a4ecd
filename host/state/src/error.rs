//! How a store fails.

use std::io;
use std::path::{Path, PathBuf};

/// Why a store cannot go on. After any of these, drop it and restore from a checkpoint.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// RocksDB failed.
    #[error("RocksDB: {0}")]
    RocksDb(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// State on the heap has outgrown its memory.
    #[error("the state has outgrown its {} MiB of memory", limit >> 20)]
    HeapFull {
        /// The limit, in bytes.
        limit: usize,
    },
}

/// The result of an operation on a store.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        Self::RocksDb(error.into_string())
    }
}
