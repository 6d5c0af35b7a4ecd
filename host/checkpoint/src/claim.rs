//! Tells a process whether a storage is still its own, between checkpoints.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::history::entry_ids;
use crate::{Result, Storage};

/// A writer's hold on its storage. Cloning is cheap.
#[derive(Clone)]
pub struct Claim {
    pub(crate) storage: Storage,
    /// The last entry that the writer has added.
    pub(crate) last_id: Arc<AtomicU64>,
}

impl Claim {
    /// Fails if another process has taken over. The writer must not be completing a checkpoint meanwhile.
    pub async fn check(&self) -> Result<()> {
        let newest = entry_ids(&self.storage).await?.first().copied();
        if newest > Some(self.last_id.load(SeqCst)) { Err(self.storage.in_use()) } else { Ok(()) }
    }
}
