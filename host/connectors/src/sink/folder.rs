//! An exactly-once output: a folder whose files become visible when a checkpoint commits them.
//!
//! Tasks write hidden files. A checkpoint syncs them and lists them in its manifest; once that is stored they are
//! renamed. A resume renames those of its checkpoint again, and deletes any other.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use super::{Target, Writer};
use crate::{Error, FormatName, Result};

const MARKER: &str = ".weir-run";
/// The marker is always this long and is overwritten in place, within one disk sector, so it is never seen torn.
const MARKER_BYTES: usize = 512;

pub(super) fn hidden_name(attempt: u64, writer: usize, file: u64) -> String {
    format!(".part-{attempt}-{writer}-{file}.pending")
}

fn is_hidden_part(name: &str) -> bool {
    let numbers = name.strip_prefix(".part-").and_then(|rest| rest.strip_suffix(".pending"));
    numbers.is_some_and(|numbers| numbers.split('-').map(|part| part.parse::<u64>().is_ok()).eq([true; 3]))
}

fn is_visible_part(name: &str) -> bool {
    CommittedFile::named(name).is_some()
}

/// A file that a checkpoint has made durable, and will make visible.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingFile {
    pub(super) hidden_name: String,
    pub(super) name: String,
    pub(super) bytes: u64,
}

/// A file that a checkpoint has made visible. Files are committed in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CommittedFile {
    /// The checkpoint.
    pub checkpoint: u64,
    /// The number of its writer.
    pub writer: usize,
}

impl CommittedFile {
    /// The file of this name, if it is a committed one.
    pub fn named(name: &str) -> Option<Self> {
        let (checkpoint, writer) = name.strip_prefix("part-")?.split_once('.')?.0.split_once('-')?;
        Some(Self { checkpoint: checkpoint.parse().ok()?, writer: writer.parse().ok()? })
            .filter(|file| [FormatName::Jsonl, FormatName::Csv].iter().any(|&format| file.name(format) == name))
    }

    /// Its name. In name order, a key's rows are in the order in which they were emitted.
    pub fn name(self, format: FormatName) -> String {
        let extension = if format == FormatName::Csv { "csv" } else { "jsonl" };
        format!("part-{:08}-{}.{extension}", self.checkpoint, self.writer)
    }
}

impl PendingFile {
    /// What it will be once it is committed, and its length.
    pub fn committed(&self) -> Option<(CommittedFile, u64)> {
        Some((CommittedFile::named(&self.name)?, self.bytes))
    }
}

/// Whose output a folder holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FolderOwner {
    /// The run, which the checkpoints name too.
    pub run: String,
    /// The output.
    pub output: String,
    /// The last checkpoint that made a file visible, or 0. Consumers may have taken that file away.
    pub committed: u64,
}

/// An output folder, locked against other processes. Its methods block.
pub struct OutputFolder {
    path: PathBuf,
    directory: File,
    /// How many files its writers have started.
    files: Arc<AtomicU64>,
}

impl Drop for OutputFolder {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is being started shares the lock until it has loaded its program.
        drop(self.directory.unlock());
    }
}

impl OutputFolder {
    /// Creates the folder if need be, and locks it.
    pub fn open(path: &Path) -> Result<Self> {
        let directory = fs::create_dir_all(path).and_then(|()| File::open(path)).map_err(Error::at(path))?;
        match directory.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), directory, files: Arc::default() }),
            Err(TryLockError::WouldBlock) => Err(Error::FolderInUse { path: path.to_owned() }),
            Err(TryLockError::Error(error)) => Err(Error::at(path)(error)),
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whose output the folder holds, if its marker says.
    pub fn owner(&self) -> Result<Option<FolderOwner>> {
        match fs::read(self.path.join(MARKER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            marker => Ok(serde_json::from_slice(&marker.map_err(Error::at(self.path.join(MARKER)))?).ok()),
        }
    }

    /// Marks the folder as someone's.
    pub fn set_owner(&self, owner: &FolderOwner) -> Result<()> {
        let path = self.path.join(MARKER);
        let text = format!("{:1$}\n", serde_json::to_string(owner).expect("an owner is plain data"), MARKER_BYTES - 1);
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        file.and_then(|file| file.write_all_at(text.as_bytes(), 0).and_then(|()| file.sync_data()))
            .map_err(Error::at(path))
    }

    /// Whether the folder has visible files that some run has committed.
    pub fn has_committed_files(&self) -> Result<bool> {
        Ok(!self.files(is_visible_part)?.is_empty())
    }

    /// A writer whose files have this number. No other process has used `attempt`.
    pub fn writer(&self, attempt: u64, number: usize) -> Writer {
        Writer::to(Target::Folder {
            path: self.path.clone(),
            attempt,
            number,
            files: Arc::clone(&self.files),
            open: None,
        })
    }

    /// Makes the names of the folder's files durable.
    pub fn sync(&self) -> Result<()> {
        self.directory.sync_all().map_err(Error::at(&self.path))
    }

    /// Makes a checkpoint's files visible. It does no harm to do so twice.
    pub fn commit(&self, owner: &FolderOwner, files: &[PendingFile]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.set_owner(owner)?;
        // After a crash here, what is visible has no gap in it.
        let mut files: Vec<_> = files.iter().collect();
        files.sort_by_key(|file| file.committed());
        for file in files {
            let hidden = self.path.join(&file.hidden_name);
            match hidden.metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Ok(metadata) if metadata.len() != file.bytes => {
                    return Err(Error::FileChanged { path: hidden, change: "is not as long as its checkpoint says" });
                }
                _ => fs::rename(&hidden, self.path.join(&file.name)).map_err(Error::at(hidden))?,
            }
        }
        self.sync()
    }

    /// Deletes the hidden files that no checkpoint has committed.
    pub fn discard_uncommitted(&self) -> Result<()> {
        self.delete(is_hidden_part)
    }

    /// Deletes all that any run has written here, and nothing else.
    pub fn clear(&self) -> Result<()> {
        self.delete(|name| is_hidden_part(name) || is_visible_part(name))?;
        self.delete(|name| name == MARKER)
    }

    fn delete(&self, is_ours: fn(&str) -> bool) -> Result<()> {
        self.files(is_ours)?.iter().try_for_each(|path| fs::remove_file(path).map_err(Error::at(path)))
    }

    fn files(&self, is_wanted: fn(&str) -> bool) -> Result<Vec<PathBuf>> {
        let entries = fs::read_dir(&self.path)
            .and_then(Iterator::collect::<io::Result<Vec<_>>>)
            .map_err(Error::at(&self.path))?;
        Ok(entries
            .iter()
            .filter(|entry| entry.file_name().to_str().is_some_and(is_wanted))
            .map(fs::DirEntry::path)
            .collect())
    }
}
