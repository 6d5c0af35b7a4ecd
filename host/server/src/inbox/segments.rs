//! The files of an inbox: finding them after a crash, adding to the last, and starting the next. All of it blocks.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use weir_records::Timestamp;

use super::entry::{Header, is_torn};
use super::keys::Keys;
use crate::{Error, Result, durable};

const FULL_BYTES: u64 = 16 << 20;

/// A file of entries. Offsets count through all of an inbox's files, the removed ones included.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub start: u64,
    pub end: u64,
    first_line: u64,
    pub written_at: Timestamp,
}

impl Segment {
    fn parse(name: &str, path: &Path) -> Option<io::Result<Self>> {
        let (start, first_line) = name.strip_suffix(".log")?.split_once('-')?;
        let (start, first_line) = (start.parse::<u64>().ok()?, first_line.parse().ok()?);
        Some(path.metadata().and_then(|file| {
            let age = file.modified()?.elapsed().map_or(0, Timestamp::millis_in);
            Ok(Self { start, end: start + file.len(), first_line, written_at: crate::now().plus(-age) })
        }))
    }

    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:020}-{}.log", self.start, self.first_line))
    }

    /// Calls `each` on the entries up to any that is torn, and gives where that is.
    fn scan(&self, file: &File, mut each: impl FnMut(&Header, u64) -> io::Result<()>) -> io::Result<u64> {
        let mut offset = 0;
        loop {
            match Header::read(file, offset).and_then(|header| each(&header, offset).map(|()| header)) {
                Ok(header) => offset += header.entry_bytes(),
                Err(error) if is_torn(&error) => return Ok(offset),
                Err(error) => return Err(error),
            }
        }
    }
}

pub(super) struct Segments {
    folder: PathBuf,
    /// Never empty. All but the last are durable.
    pub all: VecDeque<Segment>,
    /// The last one's.
    pub file: Arc<File>,
    /// When its first entry came, if it has one.
    pub first_posted_at: Option<Timestamp>,
    pub next_line: u64,
    /// Where the last few entries start.
    pub recent: VecDeque<u64>,
}

impl Segments {
    const MOST_RECENT: usize = 1000;

    /// Cuts off an entry that a crash has torn, which cannot have been acknowledged, and finds the keys.
    pub fn open(folder: &Path) -> Result<(Self, Keys)> {
        durable::create_folder(folder)?;
        let found = durable::entries(folder)?.into_iter().filter_map(|(name, path)| Segment::parse(&name, &path));
        let mut all: VecDeque<_> = found.collect::<io::Result<_>>().map_err(Error::at(folder))?;
        let is_new = all.is_empty();
        all.extend(is_new.then(|| Segment { start: 0, end: 0, first_line: 1, written_at: crate::now() }));
        let (last, path) = all.back().map(|last| (*last, last.path(folder))).expect("there is a segment");
        let file = Arc::new(open_file(&path).map_err(Error::at(&path))?);
        let mut segments = Self {
            folder: folder.to_owned(),
            all,
            file,
            first_posted_at: None,
            next_line: last.first_line,
            recent: VecDeque::new(),
        };
        if is_new {
            return durable::sync_folder(folder).map(|()| (segments, Keys::default()));
        }
        let keys = segments.repair(&last).and_then(|()| segments.find_keys()).map_err(Error::at(&path))?;
        Ok((segments, keys))
    }

    pub fn last(&self) -> &Segment {
        self.all.back().expect("there is a segment")
    }

    pub fn append(&mut self, header: &Header, body: &[u8]) -> Result<()> {
        if self.last().end - self.last().start >= FULL_BYTES {
            self.start_next()?;
        }
        let (file, Segment { start, end, .. }) = (&self.file, *self.last());
        let written = file.write_all_at(&header.to_bytes(), end - start);
        if let Err(cause) = written.and_then(|()| file.write_all_at(body, end - start + Header::BYTES as u64)) {
            // Should this fail too, what is left is overwritten or is found to be torn.
            file.set_len(end - start).ok();
            return Err(Error::at(&self.last().path(&self.folder))(cause));
        }
        self.note_entry(header, body, end);
        self.all.back_mut().expect("there is a segment").written_at = header.posted_at;
        Ok(())
    }

    pub fn start_next(&mut self) -> Result<()> {
        let end = self.last().end;
        let next = Segment { start: end, end, first_line: self.next_line, written_at: crate::now() };
        let path = next.path(&self.folder);
        self.file = Arc::new(self.file.sync_data().and_then(|()| open_file(&path)).map_err(Error::at(&path))?);
        self.all.push_back(next);
        self.first_posted_at = None;
        durable::sync_folder(&self.folder)
    }

    fn note_entry(&mut self, header: &Header, body: &[u8], offset: u64) {
        self.next_line = header.first_line + body.iter().filter(|&&byte| byte == b'\n').count() as u64;
        self.all.back_mut().expect("there is a segment").end = offset + header.entry_bytes();
        self.first_posted_at.get_or_insert(header.posted_at);
        self.recent.push_back(offset);
        self.recent.drain(..self.recent.len().saturating_sub(Self::MOST_RECENT));
    }

    fn repair(&mut self, last: &Segment) -> io::Result<()> {
        let (file, mut body) = (Arc::clone(&self.file), Vec::new());
        let whole = last.scan(&file, |header, offset| {
            body.clear();
            header.read_body(&file, offset, &mut body).map(|()| self.note_entry(header, &body, last.start + offset))
        })?;
        self.all.back_mut().expect("there is a segment").end = last.start + whole;
        if last.start + whole < last.end {
            file.set_len(whole)?;
        }
        // What a killed process has written may still be only in the page cache.
        file.sync_data()
    }

    fn find_keys(&self) -> io::Result<Keys> {
        let mut newest_first: Vec<Vec<Header>> = Vec::new();
        for segment in self.all.iter().rev() {
            if newest_first.iter().map(Vec::len).sum::<usize>() >= Keys::MOST {
                break;
            }
            let mut headers = Vec::new();
            segment.scan(&File::open(segment.path(&self.folder))?, |header, _| {
                headers.extend(header.key.map(|_| *header));
                Ok(())
            })?;
            newest_first.push(headers);
        }
        let mut keys = Keys::default();
        newest_first.iter().rev().flatten().for_each(|header| keys.add(header));
        Ok(keys)
    }
}

fn open_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}
