//! A folder that an input cannot leave, by `..`, by an absolute path or by a link.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use crate::{Error, Result};

/// Links can make a folder hold itself.
const MOST_ENTRIES: usize = 1 << 18;

/// A folder that an input cannot leave. Paths are relative to it, in messages too.
#[derive(Debug, Clone)]
pub struct Confinement(PathBuf);

impl Confinement {
    /// The folder at `path`, which is trusted.
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    /// Fails unless there is a file or a folder at `path`, within this one.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.open(path).map(drop).map_err(Error::at(path))
    }

    pub(super) fn open(&self, path: &Path) -> io::Result<File> {
        open_in(&self.dir()?, path)
    }

    pub(super) fn names_in(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        self.dir()?.read_dir(folder)?.take(MOST_ENTRIES).map(|entry| Ok(entry?.file_name())).collect()
    }

    /// The file at `root`, or the files under it that are not hidden.
    pub(super) fn walk(&self, root: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
        let dir = self.dir().map_err(Error::at(root))?;
        let (mut files, mut waiting, mut entries) = (Vec::new(), vec![root.to_owned()], 0);
        while let Some(path) = waiting.pop() {
            let metadata = match open_in(&dir, &path).and_then(|file| file.metadata()) {
                // It has just been moved or removed.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                found => found.map_err(Error::at(&path))?,
            };
            if !metadata.is_dir() {
                files.push((path, metadata));
                continue;
            }
            for entry in dir.read_dir(&path).map_err(Error::at(&path))? {
                let name = entry.map_err(Error::at(&path))?.file_name();
                waiting.extend((!name.as_encoded_bytes().starts_with(b".")).then(|| path.join(name)));
                entries += 1;
                if entries > MOST_ENTRIES {
                    return Err(Error::at(root)(io::Error::other(format!("it has over {MOST_ENTRIES} files"))));
                }
            }
        }
        Ok(files)
    }

    fn dir(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.0, cap_std::ambient_authority())
    }
}

fn open_in(dir: &Dir, path: &Path) -> io::Result<File> {
    // Without the flag, opening a named pipe would wait for a writer.
    let not_blocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    Ok(dir.open_with(path, OpenOptions::new().read(true).custom_flags(not_blocking))?.into_std())
}
