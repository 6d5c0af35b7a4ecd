//! How a store fails.

use std::io;
use std::path::{Path, PathBuf};

use weir_records::retry_pauses;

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
    /// The state or the timers have outgrown their quota.
    #[error(transparent)]
    OverQuota(#[from] crate::OverQuota),
}

/// The result of an operation on a store.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    fn is_disk_full(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == io::ErrorKind::StorageFull,
            Self::RocksDb(message) => message.contains("No space left"),
            Self::HeapFull { .. } | Self::OverQuota(_) => false,
        }
    }
}

/// Repeats a write while the disk is full, as space may be on its way. It blocks.
pub(crate) fn retry_while_full<T>(mut write: impl FnMut() -> Result<T>) -> Result<T> {
    let mut pauses = retry_pauses();
    loop {
        match (write(), pauses.next()) {
            (Err(error), Some(pause)) if error.is_disk_full() => std::thread::sleep(pause),
            (result, _) => return result,
        }
    }
}

impl From<rocksdb::Error> for Error {
    fn from(error: rocksdb::Error) -> Self {
        Self::RocksDb(error.into_string())
    }
}
