//! How far a file has been read, and finding that file again.

use std::collections::HashMap;
use std::hash::Hash;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::copies::plain_name;
use super::listing::{Identity, Listed, Version};
use crate::layers::unpacked_name;
use crate::{Error, Result};

const BLOCK_BYTES: usize = 256 << 10;

/// How far a file has been read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePosition {
    /// The absolute path, unless the input is confined.
    pub(crate) path: String,
    /// The path within the input.
    pub(crate) name: String,
    pub(crate) identity: Identity,
    /// The file as it was when reading began. While it is still so, the checksum need not be checked.
    pub(crate) version: Version,
    /// In its lines, which are its own bytes unless it is compressed or in another layout.
    pub(crate) offset: u64,
    /// Where they are not: the size of the file if it has been read to its end, or else 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) stored_bytes: Option<u64>,
    /// The line at the offset.
    pub(crate) line: u64,
    /// The CRC-32 of all that has been read.
    pub(crate) checksum: u32,
    /// Whether the last record that was read had no line ending.
    pub(crate) is_unterminated: bool,
    /// Whether the file was known to go on.
    pub(crate) has_more: bool,
    /// Whether the file has been seen to have left the input, so that its path is free for another.
    pub(crate) is_gone: bool,
}

impl FilePosition {
    pub(crate) fn start_of(file: &Listed) -> Self {
        let Listed { name, identity, version, .. } = file.clone();
        Self {
            path: file.lasting_path(),
            name,
            identity,
            version,
            offset: 0,
            stored_bytes: None,
            line: 1,
            checksum: 0,
            is_unterminated: false,
            has_more: false,
            is_gone: false,
        }
    }

    /// This position in a file that has been found to be the same.
    pub(crate) fn moved_to(&self, file: &Listed) -> Self {
        let Self { offset, line, checksum, is_unterminated, has_more, .. } = *self;
        let stored_bytes = match (unpacked_name(&self.name), unpacked_name(&file.name)) {
            (None, Some(_)) => Some(0),
            (Some(_), None) => self.stored_bytes.and(Some(0)),
            _ => self.stored_bytes,
        };
        Self { offset, stored_bytes, line, checksum, is_unterminated, has_more, ..Self::start_of(file) }
    }

    /// How many of the file's own bytes need not be read again.
    pub(crate) fn bytes_done(&self) -> u64 {
        self.stored_bytes.unwrap_or(self.offset)
    }

    /// Whether the file starts with all that has been read.
    fn is_prefix_of(&self, file: &Listed) -> io::Result<bool> {
        if (file.identity, file.version) == (self.identity, self.version) {
            return Ok(true);
        }
        let (mut content, mut checksum) = (Content::of(file.open()?)?, crc32fast::Hasher::new());
        for start in (0..self.offset).step_by(BLOCK_BYTES) {
            let size = (self.offset - start).min(BLOCK_BYTES as u64) as usize;
            let block = content.read_at(start, size)?;
            if block.len() < size {
                return Ok(false);
            }
            checksum.update(&block);
        }
        Ok(checksum.finalize() == self.checksum)
    }
}

/// For each file, the saved position that it resumes from, if any.
///
/// A file resumes if it starts with what was read, and is the same file under any name, has the same name but perhaps
/// for compression, has the size and time that a move between file systems keeps, or is what rotating and compressing
/// the file would leave. A saved file that has been truncated or rewritten is refused, and so is one that has gone
/// before it was read to its end.
pub(crate) fn match_files(files: &[Listed], saved: &[FilePosition]) -> Result<Vec<Option<usize>>> {
    let mut matching = Matching { files, saved, resumes: vec![None; files.len()], is_found: vec![false; saved.len()] };
    matching.pair_by(|file| Some(file.identity), |position| Some(position.identity))?;
    matching.pair_by(|file| Some(file.name.clone()), |position| Some(position.name.clone()))?;
    matching.pair_by(
        |file| Some(plain_name(&file.name).to_owned()),
        |position| Some(plain_name(&position.name).to_owned()),
    )?;
    matching.pair_by(|file| Some(file.version), |position| Some(position.version))?;
    matching.pair_by(
        |file| unpacked_name(&file.name).map(stem),
        |position| (position.offset > 0 && unpacked_name(&position.name).is_none()).then(|| stem(&position.name)),
    )?;

    let unmatched =
        || files.iter().zip(&matching.resumes).filter(|(_, resumes)| resumes.is_none()).map(|(file, _)| file);
    let by_path: HashMap<String, &Listed> =
        unmatched().map(|file| (plain_name(&file.lasting_path()).to_owned(), file)).collect();
    let by_identity: HashMap<Identity, &Listed> = unmatched().map(|file| (file.identity, file)).collect();
    for (position, _) in saved.iter().zip(&matching.is_found).filter(|(_, is_found)| !**is_found) {
        let successor = by_path
            .get(plain_name(&position.path))
            .filter(|_| !position.is_gone)
            .or_else(|| by_identity.get(&position.identity).filter(|_| position.identity.is_certain()));
        let (path, change) = match successor {
            Some(file) if was_rotated(position, file) => continue,
            Some(file) if file.version.bytes < position.bytes_done() => {
                (file.path.clone(), "has been truncated since it was read")
            }
            Some(file) => (file.path.clone(), "has been rewritten since it was read"),
            None if position.has_more && !position.is_gone => {
                (PathBuf::from(&position.path), "is missing, and was only partly read")
            }
            None => continue,
        };
        return Err(Error::FileChanged { path, change });
    }
    Ok(matching.resumes)
}

/// What `app.log`, `app.log.1` and `app.log-20240501` have in common.
fn stem(name: &str) -> String {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.' || c == '-').to_owned()
}

/// Whether the file lies whole beside its old path, as after the rotation of a log that is read by its own path.
fn was_rotated(position: &FilePosition, successor: &Listed) -> bool {
    if successor.identity == position.identity || successor.is_backed_up_as(position.identity) {
        return false;
    }
    let folder = Path::new(&position.path).parent().filter(|folder| folder.is_absolute());
    let siblings = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
    let mut metadata = siblings.filter_map(|sibling| sibling.ok()?.metadata().ok());
    metadata.any(|sibling| Identity::of(&sibling) == position.identity && sibling.len() == position.bytes_done())
}

struct Matching<'a> {
    files: &'a [Listed],
    saved: &'a [FilePosition],
    resumes: Vec<Option<usize>>,
    is_found: Vec<bool>,
}

impl Matching<'_> {
    fn pair_by<K: Hash + Eq>(
        &mut self,
        of_file: fn(&Listed) -> Option<K>,
        of_position: fn(&FilePosition) -> Option<K>,
    ) -> Result<()> {
        let mut candidates: HashMap<Option<K>, Vec<usize>> = HashMap::new();
        for (number, position) in self.saved.iter().enumerate().rev().filter(|&(number, _)| !self.is_found[number]) {
            candidates.entry(of_position(position)).or_default().push(number);
        }
        candidates.remove(&None);
        for (file, resumes) in self.files.iter().zip(&mut self.resumes).filter(|(_, resumes)| resumes.is_none()) {
            for &number in candidates.get(&of_file(file)).into_iter().flatten() {
                if !self.is_found[number] && self.saved[number].is_prefix_of(file).map_err(Error::at(&file.path))? {
                    (*resumes, self.is_found[number]) = (Some(number), true);
                    break;
                }
            }
        }
        Ok(())
    }
}
