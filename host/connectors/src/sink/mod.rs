//! Where lines are written.

mod folder;
mod stream;

use std::fs::File;
use std::io;
use std::num::NonZero;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use folder::{CommittedFile, FolderOwner, OutputFolder, PendingFile};
pub use stream::SharedStream;
use weir_records::retry_pauses;

use crate::{Error, FormatName, Result};

/// Writing to disk is set off each time this much has been written, so that a checkpoint's sync finds little to do.
const WRITE_BACK_BYTES: u64 = 4 << 20;

/// One task's way into one output.
pub struct Writer {
    target: Target,
    /// What a file or a stream of CSV begins with. JSON lines have none.
    csv_header: Vec<u8>,
}

type Callback = Box<dyn Fn(&[u8]) + Send + Sync>;

enum Target {
    Stream(SharedStream),
    Callback(Callback),
    Folder { path: PathBuf, attempt: u64, number: usize, files: Arc<AtomicU64>, open: Option<OpenFile> },
}

struct OpenFile {
    file: File,
    name: String,
    bytes: u64,
    written_back: u64,
}

/// A file that is complete, but not yet durable.
pub struct SealedFile {
    file: File,
    path: PathBuf,
    pending: PendingFile,
}

impl Writer {
    fn to(target: Target) -> Self {
        Self { target, csv_header: Vec::new() }
    }

    /// This writer, for CSV. Each file begins with the header, and so does a stream, whichever task writes first.
    pub fn with_csv_header(self, header: &[u8]) -> Self {
        Self { csv_header: header.to_vec(), ..self }
    }

    /// A writer that hands its lines to a function.
    pub fn calling(take: impl Fn(&[u8]) + Send + Sync + 'static) -> Self {
        Self::to(Target::Callback(Box::new(take)))
    }

    /// Writes whole lines. A file is written to on the calling task, as that only copies to the page cache.
    pub async fn write(&mut self, lines: &[u8]) -> Result<()> {
        match &mut self.target {
            Target::Stream(stream) => stream.write(&self.csv_header, lines).await,
            Target::Callback(take) => {
                take(lines);
                Ok(())
            }
            Target::Folder { path, attempt, number, files, open } => {
                let open = match open {
                    Some(open) => open,
                    None => {
                        let name = folder::hidden_name(*attempt, *number, files.fetch_add(1, Relaxed));
                        let file = File::create_new(path.join(&name)).map_err(Error::at(path.join(&name)))?;
                        open.insert(OpenFile { file, name, bytes: 0, written_back: 0 })
                    }
                };
                let mut pauses = retry_pauses();
                loop {
                    match (open.append(&self.csv_header, lines), pauses.next()) {
                        (Err(error), Some(pause)) if error.kind() == io::ErrorKind::StorageFull => {
                            tokio::time::sleep(pause).await
                        }
                        (written, _) => return written.map_err(|error| Error::at(path.join(&open.name))(error)),
                    }
                }
            }
        }
    }

    /// Ends the file that holds all that was written since the last checkpoint, if there is one.
    pub fn seal(&mut self, checkpoint: u64) -> Option<SealedFile> {
        let Target::Folder { path, number, open, .. } = &mut self.target else { return None };
        let OpenFile { file, name, bytes, .. } = open.take()?;
        let format = if self.csv_header.is_empty() { FormatName::Jsonl } else { FormatName::Csv };
        let pending =
            PendingFile { name: CommittedFile { checkpoint, writer: *number }.name(format), hidden_name: name, bytes };
        Some(SealedFile { file, path: path.join(&pending.hidden_name), pending })
    }
}

impl OpenFile {
    fn append(&mut self, header: &[u8], lines: &[u8]) -> io::Result<()> {
        if self.bytes == 0 {
            self.file.write_all_at(header, 0)?;
            self.bytes = header.len() as u64;
        }
        self.file.write_all_at(lines, self.bytes)?;
        self.bytes += lines.len() as u64;
        let waiting = (self.bytes - self.written_back) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
        if waiting > 0 {
            // This advice starts the write without waiting for it. It is only advice, so a failure does not matter.
            #[cfg(target_os = "linux")]
            let _ =
                rustix::fs::fadvise(&self.file, self.written_back, NonZero::new(waiting), rustix::fs::Advice::DontNeed);
            self.written_back += waiting;
        }
        Ok(())
    }
}

impl SealedFile {
    /// The file, open for reading, and its path, for an output that is not committed by renaming it.
    pub fn into_parts(self) -> (File, PathBuf) {
        (self.file, self.path)
    }

    /// Syncs the file to disk, which blocks, and gives what a checkpoint must record of it.
    pub fn make_durable(self) -> Result<PendingFile> {
        self.file.sync_all().map_err(Error::at(&self.path))?;
        Ok(self.pending)
    }
}
