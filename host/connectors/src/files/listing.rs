//! The files of an input, and what tells one file from another.

use std::collections::HashSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{Error, Result};

/// What a file keeps when it is renamed. Inode numbers are reused, so its time of birth counts too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    inode: u64,
    born_nanos: u64,
}

/// What changes whenever a file is written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Version {
    pub bytes: u64,
    modified_nanos: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct Listed {
    /// As the user would write it.
    pub path: PathBuf,
    /// Its path within the input.
    pub name: String,
    pub identity: Identity,
    pub version: Version,
}

fn nanos(time: io::Result<SystemTime>) -> u64 {
    time.ok()
        .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok())
        .map_or(0, |since| since.as_nanos() as u64)
}

impl Identity {
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), born_nanos: nanos(metadata.created()) }
    }

    /// Whether no other file can have had it. Some file systems keep no time of birth.
    pub fn is_certain(self) -> bool {
        self.born_nanos != 0
    }
}

/// The file at `root`, or the files under it in natural order, less those that are hidden.
pub(crate) fn list(root: &Path) -> Result<Vec<Listed>> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_visible) {
        let found = entry.map_err(io::Error::from).and_then(|entry| Ok((entry.path().metadata()?, entry.into_path())));
        let (metadata, path) = match found {
            // It has just been moved or removed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            found => found.map_err(Error::at(root))?,
        };
        if metadata.is_file() {
            let within = path.strip_prefix(root).ok().filter(|within| *within != Path::new(""));
            let name =
                within.map(Path::as_os_str).or(path.file_name()).unwrap_or_default().to_string_lossy().into_owned();
            let version = Version { bytes: metadata.len(), modified_nanos: nanos(metadata.modified()) };
            files.push(Listed { path, name, identity: Identity::of(&metadata), version });
        }
    }
    files.sort_by(|a, b| natural_order(&a.name, &b.name));
    // A link such as `latest` is another name for a file, and no second file.
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.identity));
    Ok(files)
}

/// Runs of digits compare as numbers, so `day-9` comes before `day-10`, and `day-09` before `day-010`.
fn natural_order(a: &str, b: &str) -> std::cmp::Ordering {
    fn runs(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| match run[0] {
            b'0'..=b'9' => {
                let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
                (b'0', digits.len(), digits)
            }
            other => (other, 0, &[][..]),
        })
    }
    runs(a).cmp(runs(b)).then_with(|| a.cmp(b))
}
