//! The local folder for a job's working files: RocksDB, snapshots on their way out and checkpoints on their way in.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use weir_checkpoint::Storage;

use crate::{Error, Result};

const PREFIX: &str = ".weir-work-";

/// A folder that is removed when dropped. Nothing in it outlives a run.
pub struct Workspace {
    directory: tempfile::TempDir,
    _lock: File,
}

impl Workspace {
    /// Makes the folder in `chosen`, or beside local checkpoints so that files can be linked, or among temporary files.
    pub fn create(chosen: Option<&Path>, storage: Option<&Storage>) -> Result<Self> {
        let parent = chosen.or_else(|| storage?.local_folder()).map_or_else(std::env::temp_dir, Path::to_owned);
        let create = || {
            fs::create_dir_all(&parent)?;
            remove_abandoned(&parent)?;
            let directory = tempfile::Builder::new().prefix(PREFIX).tempdir_in(&parent)?;
            let lock = File::open(directory.path())?;
            lock.lock()?;
            // Until this exists, the folder is not taken for an abandoned one.
            fs::DirBuilder::new().mode(0o700).create(directory.path().join("files"))?;
            Ok(Self { directory, _lock: lock })
        };
        create().map_err(Error::at(&parent))
    }

    /// Where the files go.
    pub fn path(&self) -> PathBuf {
        self.directory.path().join("files")
    }
}

/// Removes the folders of processes that were killed, which hold no lock on them.
fn remove_abandoned(parent: &Path) -> io::Result<()> {
    for entry in fs::read_dir(parent)?
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    {
        if entry.path().join("files").exists() && File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            // Another user's is not ours to remove.
            drop(fs::remove_dir_all(entry.path()));
        }
    }
    Ok(())
}
