//! The files of an input, and what tells one file from another.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{Confinement, Error, Result};

/// What editors, `sed -i` and `patch` add to the name under which they leave a file as it was.
const BACKUP_ENDINGS: [&str; 3] = ["~", ".bak", ".orig"];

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
    confinement: Option<Confinement>,
}

impl Listed {
    pub fn open(&self) -> io::Result<File> {
        self.confinement.as_ref().map_or_else(|| File::open(&self.path), |folder| folder.open(&self.path))
    }

    /// Whether a file lies beside this path as its backup, and so has been edited and not rotated.
    pub fn is_backed_up_as(&self, earlier: Identity) -> bool {
        let (Some(folder), Some(name)) = (self.path.parent(), self.path.file_name()) else { return false };
        let folder = Path::new(".").join(folder);
        let names = match &self.confinement {
            Some(confinement) => confinement.names_in(&folder),
            None => folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect()),
        };
        let is_backup = |sibling: &OsString| {
            sibling.as_encoded_bytes().strip_prefix(name.as_encoded_bytes()).is_some_and(is_backup_ending)
        };
        names.unwrap_or_default().into_iter().filter(is_backup).any(|backup| {
            let backup = folder.join(backup);
            let confined = |confinement: &Confinement| confinement.open(&backup)?.metadata();
            let found = self.confinement.as_ref().map_or_else(|| backup.metadata(), confined);
            found.is_ok_and(|metadata| Identity::of(&metadata) == earlier)
        })
    }

    /// A path that still leads to the file from another working directory.
    pub fn lasting_path(&self) -> String {
        let absolute = std::path::absolute(&self.path).ok().filter(|_| self.confinement.is_none());
        absolute.as_ref().unwrap_or(&self.path).to_string_lossy().into_owned()
    }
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

/// The file at `root`, or the files under it in natural order, less those that are hidden and those that editors leave.
pub(crate) fn list(root: &Path, confinement: Option<&Confinement>) -> Result<Vec<Listed>> {
    let describe = |(path, metadata): (PathBuf, Metadata)| {
        let within = path.strip_prefix(root).ok().filter(|within| *within != Path::new(""));
        let name = within.map(Path::as_os_str).or(path.file_name()).unwrap_or_default().to_string_lossy().into_owned();
        let version = Version { bytes: metadata.len(), modified_nanos: nanos(metadata.modified()) };
        Listed { path, name, identity: Identity::of(&metadata), version, confinement: confinement.cloned() }
    };
    let found = confinement.map_or_else(|| walk(root), |folder| folder.walk(root))?;
    let is_input = |(path, metadata): &(PathBuf, Metadata)| metadata.is_file() && (path == root || !is_leftover(path));
    let mut files: Vec<_> = found.into_iter().filter(is_input).map(describe).collect();
    files.sort_by(|a, b| natural_order(&a.name, &b.name));
    // A link such as `latest` is another name for a file, and no second file.
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.identity));
    Ok(files)
}

fn is_backup_ending(ending: &[u8]) -> bool {
    match ending {
        [b'.', b'~', number @ .., b'~'] => number.iter().all(u8::is_ascii_digit),
        _ => BACKUP_ENDINGS.iter().any(|known| known.as_bytes() == ending),
    }
}

/// A backup, what Emacs saves meanwhile, or the lock of Microsoft Office.
fn is_leftover(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    BACKUP_ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
        || matches!(name, [b'#', .., b'#'] | [b'~', b'$', ..])
}

fn walk(root: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let is_visible =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_visible);
    let describe = |entry: walkdir::DirEntry| entry.path().metadata().map(|metadata| (entry.into_path(), metadata));
    let described = entries.map(|entry| entry.map_err(io::Error::from).and_then(describe));
    // What is not found has just been moved or removed.
    let present = described.filter(|found| !found.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound));
    present.collect::<io::Result<_>>().map_err(Error::at(root))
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
