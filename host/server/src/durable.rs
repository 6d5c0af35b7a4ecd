//! Files and folders that are there, whole, after a crash. All of it blocks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Kind, Result};

/// The version of all that the server stores, but for checkpoints.
const FORMAT: u32 = 1;
/// Starts the name of whatever is not complete yet, or is on its way out.
const SCRAP: &str = ".scrap-";

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    content: T,
}

/// Runs blocking work off the tasks' threads. It goes on to its end even if the caller does not wait.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Replaces a file with one that only its owner can read.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    let write = || {
        let mut file = tempfile::Builder::new().prefix(SCRAP).tempfile_in(parent(path))?;
        file.write_all(content)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|error| error.error)
    };
    write().map_err(Error::at(path))?;
    sync_folder(parent(path))
}

pub(crate) fn write_json(path: &Path, content: &impl Serialize) -> Result<()> {
    write(path, &serde_json::to_vec_pretty(&Versioned { format: FORMAT, content }).expect("a record is plain data"))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::at(path))?,
    };
    let stored: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(Error::at(path))?;
    if stored.format > FORMAT {
        let (path, format) = (path.display(), stored.format);
        return Err(Kind::Internal.because(format!("{path} is in format {format}, which only a later weir can read")));
    }
    serde_json::from_value(stored.content).map_err(Error::at(path))
}

/// Makes a folder, and any above it that are missing.
pub(crate) fn create_folder(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    create_folder(parent(path))?;
    fs::create_dir_all(path).map_err(Error::at(path))?;
    sync_folder(parent(path))
}

pub(crate) fn sync_folder(path: &Path) -> Result<()> {
    File::open(path).and_then(|folder| folder.sync_all()).map_err(Error::at(path))
}

/// A folder to fill and then rename. A crash leaves nothing of it.
pub(crate) fn scrap_folder(within: &Path) -> Result<tempfile::TempDir> {
    create_folder(within)?;
    tempfile::Builder::new().prefix(SCRAP).tempdir_in(within).map_err(Error::at(within))
}

/// Removes a folder, so that a crash leaves all of it or none.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    let scrap = scrap_folder(parent(path))?;
    fs::rename(path, scrap.path().join("removed")).map_err(Error::at(path))?;
    sync_folder(parent(path))
}

/// The name and path of everything in a folder that is not hidden. One that is missing has nothing.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = all_entries(folder)?;
    entries.retain(|(name, _)| !name.starts_with('.'));
    entries.sort();
    Ok(entries)
}

/// Removes what a crash has left in a folder. Nothing may be writing there.
pub(crate) fn sweep(folder: &Path) -> Result<()> {
    all_entries(folder)?.into_iter().filter(|(name, _)| name.starts_with(SCRAP)).try_for_each(|(_, path)| {
        if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }.map_err(Error::at(&path))
    })
}

fn all_entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into_owned(), entry.path());
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        listing => {
            listing.and_then(|entries| entries.map(|entry| entry.map(named)).collect()).map_err(Error::at(folder))
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().expect("the server's paths are within its folder")
}
