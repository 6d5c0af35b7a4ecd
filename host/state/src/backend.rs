//! Where state lives, and the memory that stores share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Error, Result};

/// Where stores keep their state. All the stores that are opened on one backend, or its clones, share its memory.
#[derive(Clone)]
pub struct Backend(Arc<Shared>);

struct Shared {
    /// The memory for the stores' tables.
    table_bytes: usize,
    used_bytes: AtomicUsize,
    stores: AtomicUsize,
    expected_stores: AtomicUsize,
    rocksdb: Option<(PathBuf, rocksdb::Cache)>,
}

impl Backend {
    /// State in memory. A commit that takes it past `limit_bytes` fails.
    pub fn heap(limit_bytes: Option<usize>) -> Self {
        Self::new(limit_bytes.unwrap_or(usize::MAX), None)
    }

    /// State in RocksDB, behind a cache. Each store makes a folder in `directory`, and removes it when dropped.
    ///
    /// Five eighths of `memory_bytes` go to the cache and three sixteenths to RocksDB's blocks. The rest is left for
    /// rows on their way to disk. There are no memtables to count, as rows are written as whole sorted files.
    pub fn rocksdb(directory: impl Into<PathBuf>, memory_bytes: usize) -> Self {
        let blocks = rocksdb::Cache::new_lru_cache(memory_bytes / 16 * 3);
        Self::new(memory_bytes / 8 * 5, Some((directory.into(), blocks)))
    }

    fn new(table_bytes: usize, rocksdb: Option<(PathBuf, rocksdb::Cache)>) -> Self {
        Self(Arc::new(Shared {
            table_bytes,
            used_bytes: 0.into(),
            stores: 0.into(),
            expected_stores: 0.into(),
            rocksdb,
        }))
    }

    /// Says that this many stores will be open at once, so that those which open first do not take the others' memory.
    pub fn expect_stores(&self, stores: usize) {
        self.0.expected_stores.store(stores, Relaxed);
    }

    /// The memory that the stores' tables take now.
    pub fn table_bytes(&self) -> usize {
        self.0.used_bytes.load(Relaxed)
    }

    /// The memory that the tables and RocksDB's blocks take now.
    pub fn memory_bytes(&self) -> usize {
        self.table_bytes() + self.0.rocksdb.as_ref().map_or(0, |(_, blocks)| blocks.get_usage())
    }

    /// The backend for a passing copy of some state, which must not stop a job whose state does fit.
    pub(crate) fn unlimited_if_heap(&self) -> Self {
        if self.0.rocksdb.is_some() { self.clone() } else { Self::heap(None) }
    }

    pub(crate) fn rocksdb_parts(&self) -> Option<(&Path, &rocksdb::Cache)> {
        self.0.rocksdb.as_ref().map(|(directory, blocks)| (directory.as_path(), blocks))
    }

    pub(crate) fn join(&self) -> Share {
        self.0.stores.fetch_add(1, Relaxed);
        Share { backend: self.clone(), used_bytes: 0 }
    }
}

/// One store's part in a backend's memory.
pub(crate) struct Share {
    backend: Backend,
    used_bytes: usize,
}

impl Share {
    /// The memory for this store's cache. Shares are equal, so an idle store never holds what a busy one is owed.
    pub fn cache_bytes(&self) -> usize {
        let shared = &self.backend.0;
        shared.table_bytes / shared.stores.load(Relaxed).max(shared.expected_stores.load(Relaxed))
    }

    /// Notes what this store takes. On the heap, it fails if all the stores together take too much.
    pub fn report(&mut self, bytes: usize) -> Result<()> {
        let shared = &self.backend.0;
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.used_bytes, bytes));
        let total = shared.used_bytes.fetch_add(change, Relaxed).wrapping_add(change);
        if shared.rocksdb.is_none() && total > shared.table_bytes {
            return Err(Error::HeapFull { limit: shared.table_bytes });
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.backend.0.used_bytes.fetch_sub(self.used_bytes, Relaxed);
        self.backend.0.stores.fetch_sub(1, Relaxed);
    }
}
