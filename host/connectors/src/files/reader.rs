//! Reads one file, a chunk at a time.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use tokio::time::Instant;

use super::content::{Content, TAIL_BYTES};
use super::listing::{Identity, Listed};
use super::position::FilePosition;
use crate::framing::{Framer, MAX_RECORD_BYTES};
use crate::{Chunk, Error, FormatName, Position, ReadOptions, Result, SplitId};

pub(super) struct FileReader {
    pub listed: Listed,
    pub position: FilePosition,
    /// Open while the file is being read, unless too many are.
    pub file: Option<Content>,
    /// Whether it is no longer among the input's files.
    pub is_gone: bool,
    pub is_announced: bool,
    /// Since when it has had nothing to read, unless that has been reported.
    pub quiet_since: Option<Instant>,
    framer: Framer,
    /// What comes before the offset. It is read again each time, to notice a file that is being rewritten.
    tail: Vec<u8>,
}

impl FileReader {
    pub fn new(id: SplitId, listed: Listed, position: FilePosition, options: &ReadOptions) -> Self {
        let format = options.format.or_else(|| FormatName::of_path(&listed.path));
        let mut framer =
            Framer::new(id, listed.path.to_string_lossy().into(), format, Arc::clone(&options.needed_fields));
        framer.line = position.line;
        Self {
            listed,
            position,
            file: None,
            is_gone: false,
            is_announced: false,
            quiet_since: None,
            framer,
            tail: Vec::new(),
        }
    }

    pub fn name(&self) -> Arc<str> {
        Arc::clone(&self.framer.name)
    }

    /// Notes how the file is listed now, and says whether it has been renamed.
    pub fn relist(&mut self, listed: Listed) -> bool {
        let is_renamed = listed.path != self.listed.path;
        if is_renamed {
            self.framer.name = listed.path.to_string_lossy().into();
            (self.position.path, self.position.name) = (listed.lasting_path(), listed.name.clone());
        }
        self.listed = listed;
        is_renamed
    }

    /// Whether the file is open and still has a name somewhere, so that it has been moved and not removed.
    pub fn is_linked(&self) -> bool {
        self.file
            .as_ref()
            .and_then(|content| content.file().metadata().ok())
            .is_some_and(|metadata| metadata.nlink() > 0)
    }

    /// Opens the file, and says whether it is still at its path.
    pub fn open(&mut self) -> Result<bool> {
        if self.file.is_none() {
            let opened = self.listed.open().and_then(|file| Ok((Identity::of(&file.metadata()?), file)));
            self.file = match opened {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                opened => Some(opened.map_err(Error::at(&self.listed.path))?)
                    .filter(|(identity, _)| *identity == self.listed.identity)
                    .map(|(_, file)| Content::of(file).map_err(Error::at(&self.listed.path)))
                    .transpose()?,
            };
        }
        Ok(self.file.is_some())
    }

    /// The next records, without moving past them. The file is open.
    pub fn preview(&mut self, is_complete: bool) -> Result<Option<Chunk>> {
        self.prepare()?;
        Ok(self.cut(&mut self.framer.clone(), 2 << 10, is_complete)?.map(|(chunk, _)| chunk))
    }

    /// The next records, if there are whole ones. The file is open.
    pub fn read(&mut self, chunk_bytes: usize, is_complete: bool) -> Result<Option<Chunk>> {
        self.prepare()?;
        let mut framer = self.framer.clone();
        let Some((mut chunk, has_more)) = self.cut(&mut framer, chunk_bytes, is_complete)? else { return Ok(None) };
        let mut checksum = crc32fast::Hasher::new_with_initial(self.position.checksum);
        checksum.update(&chunk.bytes);
        self.position.checksum = checksum.finalize();
        self.position.offset += chunk.bytes.len() as u64;
        self.position.line = framer.line;
        self.position.is_unterminated = !chunk.bytes.ends_with(b"\n");
        self.position.has_more = has_more;
        self.position.stored_bytes = self.with_content(|content| match content.is_sequential() {
            true if has_more => Ok(Some(0)),
            true => content.bytes_read().map(Some),
            false => Ok(None),
        })?;
        self.tail = chunk.bytes[chunk.bytes.len().saturating_sub(TAIL_BYTES)..].to_vec();
        self.framer = framer;
        chunk.position = Some(Position::File(self.position.clone()));
        Ok(Some(chunk))
    }

    /// Finds the format of a file that resumes, and checks that the file still joins up with what has been read.
    fn prepare(&mut self) -> Result<()> {
        self.with_content(Content::refresh)?;
        let mut head_bytes = 4 << 10;
        while self.position.offset > 0 && self.framer.format.is_none() {
            let head = self.read_at(0, head_bytes)?;
            let is_all = head.len() < head_bytes || head_bytes > 2 * MAX_RECORD_BYTES;
            match self.framer.detect(&head, is_all) {
                Some((format, _)) => self.framer.format = Some(format),
                None if is_all => return self.changed("has been rewritten since it was read"),
                None => head_bytes *= 4,
            }
        }
        if self.tail.is_empty() {
            let length = self.position.offset.min(TAIL_BYTES as u64) as usize;
            // What a truncated file lacks is padded, and the check below then finds it too short.
            self.tail = self.read_at(self.position.offset - length as u64, length)?;
            self.tail.resize(length, 0);
        }
        let around = self.read_at(self.position.offset - self.tail.len() as u64, self.tail.len() + 1)?;
        match around.strip_prefix(&self.tail[..]) {
            None if around.len() < self.tail.len() => self.changed("has been truncated while it was being read"),
            None => self.changed("has been rewritten while it was being read"),
            Some([next, ..]) if self.position.is_unterminated && !matches!(next, b'\r' | b'\n') => {
                self.changed("had a last line with no line ending when it was read, and that line has grown since")
            }
            Some(_) => Ok(()),
        }
    }

    fn changed(&self, change: &'static str) -> Result<()> {
        Err(Error::FileChanged { path: self.listed.path.clone(), change })
    }

    /// The whole records at the offset, and whether anything follows them.
    fn cut(&mut self, framer: &mut Framer, mut size: usize, is_complete: bool) -> Result<Option<(Chunk, bool)>> {
        loop {
            let mut bytes = self.read_at(self.position.offset, size + 1)?;
            let is_at_end = bytes.len() <= size;
            let is_last = is_at_end && !self.file.as_ref().is_some_and(Content::is_cut_short);
            bytes.truncate(size);
            match framer.cut(&mut bytes, is_last && is_complete)? {
                Some(chunk) => return Ok(Some((chunk, !bytes.is_empty() || !is_last))),
                None if is_at_end && is_complete && !is_last => {
                    return Err(Error::CutShort { split: framer.name.to_string() });
                }
                None if is_at_end => return Ok(None),
                None if size < MAX_RECORD_BYTES => size = (size * 4).min(MAX_RECORD_BYTES + 1),
                None => size += 64 << 10,
            }
        }
    }

    fn read_at(&mut self, offset: u64, size: usize) -> Result<Vec<u8>> {
        self.with_content(|content| content.read_at(offset, size))
    }

    fn with_content<T>(&mut self, use_it: impl FnOnce(&mut Content) -> io::Result<T>) -> Result<T> {
        use_it(self.file.as_mut().expect("the file is open")).map_err(Error::at(&self.listed.path))
    }
}
