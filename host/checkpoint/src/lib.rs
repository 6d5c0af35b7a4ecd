//! Checkpoint and savepoint storage, in a local folder or on S3. `docs/checkpoint-format.md` gives the layout.
//!
//! A job's storage holds numbered entries, each written once and only if its number is free. An entry is a process's
//! claim to the storage, or a checkpoint's [`Manifest`]. A checkpoint exists only once its manifest does, and a
//! process whose next number has been taken stops. So two processes can never both go on.
//!
//! What a job keeps besides state is the type parameter `J`, of which this crate knows nothing.

mod claim;
mod error;
mod history;
mod manifest;
mod savepoint;
mod storage;
mod transfer;
mod writer;

pub use claim::Claim;
pub use error::{Error, Result};
pub use history::History;
pub use manifest::{FORMAT_VERSION, Manifest, Size, StoredFile, StoredTask};
pub use object_store;
pub use savepoint::{check_vacant, is_savepoint, read_savepoint, write_savepoint, write_snapshots};
pub use storage::{FolderLock, Storage};
pub use writer::CheckpointWriter;
