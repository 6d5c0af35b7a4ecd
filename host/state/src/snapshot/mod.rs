//! Snapshots: freezing a store on its task, and writing the frozen state to files on any other thread.
//!
//! Snapshots are incremental. Each lists all the files that a restore needs, but writes only those that no earlier
//! snapshot of the store has listed. Whoever keeps snapshots must therefore keep every one, or stop the store.

mod groups;
mod log;
mod read;
mod restore;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use groups::Gathering;
pub(crate) use log::LogChain;
use serde::{Deserialize, Serialize};
use weir_records::Timestamp;

use crate::rocks::{Ticket, Writer};
use crate::spec::ColumnId;
use crate::{Clocks, Error, Result, StateSpec, Store, Task};

/// How the files of a snapshot hold its cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SavedFormat {
    /// For each column, files of changes to be applied in order. The heap writes this, and savepoints use it.
    Log,
    /// A RocksDB database.
    RocksDb,
}

/// One file of a snapshot.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedFile {
    /// Its name in the snapshot's folder.
    pub name: String,
    /// The state (`state/NAME`) or the timers (`timers/DOMAIN`) that it holds. A file with a column never changes
    /// under its name; one without is RocksDB's record of its files, and is new in each snapshot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
}

/// What a snapshot of one task holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Saved {
    /// The task that took it.
    pub task: Task,
    /// The task's clocks.
    pub clocks: Clocks,
    /// For event time and processing time, where the last complete pass over the timers ended.
    pub fired: [Timestamp; 2],
    /// The states as they were declared.
    pub states: Vec<StateSpec>,
    /// The format of the files.
    pub format: SavedFormat,
    /// Every file that a restore needs.
    pub files: Vec<SavedFile>,
    /// Whether the store carries on from the snapshot that it last took or was restored from. Only then is a file of
    /// the same name the same file.
    #[serde(skip)]
    pub is_continuation: bool,
}

/// A snapshot with all its files in one local folder, ready to be read.
#[derive(Debug, Clone)]
pub struct SavedTask {
    /// What it holds.
    pub saved: Saved,
    /// Where its files are. For RocksDB to link them, that is on the file system of the backend's folder.
    pub directory: PathBuf,
    /// Whether later snapshots may list these files without writing them again. A savepoint's are never shared.
    pub may_share_files: bool,
}

/// A store's state at one moment, not yet written.
pub struct Snapshot {
    saved: Saved,
    directory: PathBuf,
    pending: Pending,
}

enum Pending {
    Log(log::Pending),
    RocksDb(Arc<Writer>, Ticket),
}

impl Store {
    /// Freezes the state, between transactions. This takes about as long as copying a bit for each key.
    ///
    /// The snapshot's new files will go to `directory`, which must not exist, though its parent must.
    pub fn snapshot(&mut self, directory: PathBuf) -> Snapshot {
        let horizons = self.horizons();
        let (format, pending) = match &mut self.cells.disk {
            Some(disk) => {
                let (writer, ticket) = disk.checkpoint(&mut self.cells.table, &horizons, directory.clone());
                (SavedFormat::RocksDb, Pending::RocksDb(writer, ticket))
            }
            None => {
                let (rows, _) = self.cells.table.freeze();
                (SavedFormat::Log, Pending::Log(self.log.extend(rows, &ColumnId::names(&self.specs))))
            }
        };
        self.has_vacant_rows = self.cells.table.has_vacant_rows();
        let is_continuation = std::mem::replace(&mut self.has_base_snapshot, true);
        let saved = Saved {
            task: self.task,
            clocks: self.clocks,
            fired: self.fired,
            states: self.specs.clone(),
            format,
            files: Vec::new(),
            is_continuation,
        };
        Snapshot { saved, directory, pending }
    }
}

impl Snapshot {
    /// Where the new files go.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Writes the new files, without syncing them. It blocks.
    pub fn write(self) -> Result<Saved> {
        let files = match self.pending {
            Pending::Log(pending) => pending.write(&self.directory)?,
            Pending::RocksDb(writer, ticket) => {
                writer.complete(ticket)?;
                database_files(&self.directory, &writer).map_err(Error::at(&self.directory))?
            }
        };
        Ok(Saved { files, ..self.saved })
    }
}

fn database_files(directory: &Path, writer: &Writer) -> std::io::Result<Vec<SavedFile>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // The options are set in code, and the write-ahead log is never used.
        if !name.starts_with("OPTIONS") && !name.ends_with(".log") {
            files.push(SavedFile { column: writer.column_of_file(&name), name });
        }
    }
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}
