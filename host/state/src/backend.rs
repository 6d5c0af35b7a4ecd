//! Where state lives, and the memory that stores share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::{Claim, Error, Quota, Result};

/// Where stores keep their state. All the stores that are opened on one backend, or its clones, share its memory.
#[derive(Clone)]
pub struct Backend {
    shared: Arc<Shared>,
    /// Where databases go.
    directory: PathBuf,
    /// What the stores' bytes count against, and their timers.
    quotas: Option<[Quota; 2]>,
}

struct Shared {
    /// The memory for the stores' tables.
    table_bytes: usize,
    used_bytes: AtomicUsize,
    stores: AtomicUsize,
    expected_stores: AtomicUsize,
    /// RocksDB's blocks, if that is the backend.
    blocks: Option<rocksdb::Cache>,
}

impl Backend {
    /// State in memory. A commit that takes it past `limit_bytes` fails.
    pub fn heap(limit_bytes: Option<usize>) -> Self {
        Self::new(limit_bytes.unwrap_or(usize::MAX), None)
    }

    /// State in RocksDB, behind a cache. Each store makes a folder in `directory`, and removes it when dropped.
    ///
    /// Five eighths of `memory_bytes` go to the cache and three sixteenths to RocksDB's blocks. The rest is left for
    /// rows on their way to disk, and for a filter of the rows that have been evicted. There are no memtables to
    /// count, as rows are written as whole sorted files.
    pub fn rocksdb(directory: impl Into<PathBuf>, memory_bytes: usize) -> Self {
        let blocks = rocksdb::Cache::new_lru_cache(memory_bytes / 16 * 3);
        Self::new(memory_bytes / 8 * 5, Some(blocks)).in_directory(directory)
    }

    fn new(table_bytes: usize, blocks: Option<rocksdb::Cache>) -> Self {
        let [used_bytes, stores, expected_stores] = Default::default();
        let shared = Arc::new(Shared { table_bytes, used_bytes, stores, expected_stores, blocks });
        Self { shared, directory: PathBuf::new(), quotas: None }
    }

    /// The same backend and memory, with its databases in another folder.
    pub fn in_directory(&self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), ..self.clone() }
    }

    /// The same backend and memory, for stores that fail to commit once they have used up either quota.
    ///
    /// The bytes are those in memory or, with RocksDB, in its files or its cache, whichever has more. Timers are counted by their size, so
    /// one of a window counts double, and with RocksDB a key's timers outside the cache count as one.
    pub fn with_quotas(&self, bytes: Quota, timers: Quota) -> Self {
        Self { quotas: Some([bytes, timers]), ..self.clone() }
    }

    /// The same backend and memory, for a passing copy of state that counts against no quota.
    pub fn without_quotas(&self) -> Self {
        Self { quotas: None, ..self.clone() }
    }

    /// Whether the tables take more than their memory, as they do while an idle store has not made room for new ones.
    pub fn is_over_budget(&self) -> bool {
        self.table_bytes() > self.shared.table_bytes
    }

    /// Says that this many stores will be open at once, so that those which open first do not take the others' memory.
    pub fn expect_stores(&self, stores: usize) {
        self.shared.expected_stores.store(stores, Relaxed);
    }

    /// The memory that the stores' tables take now.
    pub fn table_bytes(&self) -> usize {
        self.shared.used_bytes.load(Relaxed)
    }

    /// The memory that the tables and RocksDB's blocks take now.
    pub fn memory_bytes(&self) -> usize {
        self.table_bytes() + self.shared.blocks.as_ref().map_or(0, rocksdb::Cache::get_usage)
    }

    /// The backend for a passing copy of some state, which must not stop a job whose state does fit.
    pub(crate) fn unlimited_if_heap(&self) -> Self {
        if self.shared.blocks.is_some() { self.without_quotas() } else { Self::heap(None) }
    }

    pub(crate) fn rocksdb_parts(&self) -> Option<(&Path, &rocksdb::Cache)> {
        self.shared.blocks.as_ref().map(|blocks| (self.directory.as_path(), blocks))
    }

    pub(crate) fn join(&self) -> Share {
        self.shared.stores.fetch_add(1, Relaxed);
        let claims = self.quotas.as_ref().map(|quotas| quotas.each_ref().map(Quota::claim));
        Share { backend: self.clone(), used_bytes: 0, claims }
    }
}

/// One store's part in a backend's memory.
pub(crate) struct Share {
    backend: Backend,
    used_bytes: usize,
    /// Its part of the quotas for bytes and timers.
    pub claims: Option<[Claim; 2]>,
}

impl Share {
    /// The memory for this store's cache. Shares are equal, so an idle store never holds what a busy one is owed.
    pub fn cache_bytes(&self) -> usize {
        let shared = &self.backend.shared;
        shared.table_bytes / shared.stores.load(Relaxed).max(shared.expected_stores.load(Relaxed))
    }

    pub fn limit_bytes(&self) -> Option<u64> {
        let Backend { shared, quotas, .. } = &self.backend;
        let on_heap = Some(shared.table_bytes).filter(|&bytes| shared.blocks.is_none() && bytes < usize::MAX);
        quotas.iter().map(|[bytes, _]| bytes.limit()).chain(on_heap.map(|bytes| bytes as u64)).min()
    }

    /// Notes what this store takes. On the heap, it fails if all the stores together take too much.
    pub fn report(&mut self, bytes: usize) -> Result<()> {
        let shared = &self.backend.shared;
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.used_bytes, bytes));
        let total = shared.used_bytes.fetch_add(change, Relaxed).wrapping_add(change);
        if shared.blocks.is_none() && total > shared.table_bytes {
            return Err(Error::HeapFull { limit: shared.table_bytes });
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.backend.shared.used_bytes.fetch_sub(self.used_bytes, Relaxed);
        self.backend.shared.stores.fetch_sub(1, Relaxed);
    }
}
