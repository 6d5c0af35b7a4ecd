//! A mark at the end of a component that says what it was built from.
//!
//! It goes by content, as a checkout or a copy changes the files' times.

use std::fs::{self, File};
use std::hash::Hash;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

use crate::Language;
use crate::error::{Result, at};

/// The start of a custom section: its id, its size, and its name with its length.
const HEADER: &[u8] = b"\0\x1d\x0cweir-sources";

/// A hash of a project's source files.
#[derive(PartialEq, Eq)]
pub(crate) struct Stamp([u8; 16]);

impl Stamp {
    pub fn of_sources(folder: &Path, language: &Language) -> Result<Self> {
        let mut hash = Xxh3::new();
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_the_users);
        // What cannot be listed cannot have been compiled either.
        for entry in entries.flatten() {
            let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
            if language.sources.iter().any(|ending| name.ends_with(ending)) && path.is_file() {
                (path.strip_prefix(folder).ok(), fs::read(path).map_err(at(path))?).hash(&mut hash);
            }
        }
        Ok(Self(hash.digest128().to_le_bytes()))
    }

    /// The stamp of a component, unless something other than `weir build` has made it.
    pub fn of_component(path: &Path) -> Option<Self> {
        let mut tail = [0; HEADER.len() + size_of::<Self>()];
        let mut file = File::open(path).ok()?;
        file.seek(SeekFrom::End(-(tail.len() as i64))).and_then(|_| file.read_exact(&mut tail)).ok()?;
        tail.strip_prefix(HEADER)?.try_into().ok().map(Self)
    }

    pub fn append_to(&self, component: &mut Vec<u8>) {
        component.extend([HEADER, &self.0].concat());
    }
}

/// Whether an entry is not hidden, and not a tool's folder of dependencies or output.
fn is_the_users(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_a_tools =
        || name == "node_modules" || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|file| entry.path().join(file).exists());
    !(name.starts_with('.') || entry.file_type().is_dir() && is_a_tools())
}
