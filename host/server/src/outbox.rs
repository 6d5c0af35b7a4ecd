//! An output's committed files, read as one log.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tokio::sync::watch;
use weir_connectors::{CommittedFile, FormatName, PendingFile};

use crate::{Error, Kind, Result, durable};

/// Holds the cursor at the end of the last file that retention has removed.
const EXPIRED: &str = ".expired.json";

/// A place between two rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cursor {
    file: CommittedFile,
    offset: u64,
}

impl Cursor {
    /// The job's id is part of the text, so that a cursor outlives no job.
    pub fn to_text(self, job: &str) -> String {
        format!("{job}-{}-{}-{}", self.file.checkpoint, self.file.writer, self.offset)
    }

    pub fn parse(text: &str, job: &str) -> Result<Self> {
        let parsed = text.split_once('-').and_then(|(owner, numbers)| {
            let numbers: Vec<u64> = numbers.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            Some((owner, Self::of_numbers(numbers.try_into().ok()?)))
        });
        match parsed {
            Some((owner, cursor)) if owner == job => Ok(cursor),
            Some(_) => {
                Err(Kind::Expired.because("the cursor is that of another job, or of an earlier one of this name"))
            }
            None => Err(Kind::Invalid.because("the cursor is not one that a `Weir-Cursor` header has given")),
        }
    }

    fn of_numbers([checkpoint, writer, offset]: [u64; 3]) -> Self {
        Self { file: CommittedFile { checkpoint, writer: writer as usize }, offset }
    }
}

#[derive(Clone, Copy)]
struct Stored {
    end: Cursor,
    committed_at: SystemTime,
}

#[derive(Default)]
struct Index {
    files: VecDeque<Stored>,
    /// All before this has been removed.
    expired: Cursor,
}

pub(crate) struct Outbox {
    folder: PathBuf,
    index: watch::Sender<Index>,
}

impl Outbox {
    /// It blocks.
    pub fn open(folder: PathBuf) -> Result<Self> {
        let expired = durable::read_json(&folder.join(EXPIRED))?.map(Cursor::of_numbers).unwrap_or_default();
        let outbox = Self { folder, index: watch::Sender::new(Index { files: VecDeque::new(), expired }) };
        outbox.find_files().map(|()| outbox)
    }

    /// Takes in the files that were committed unannounced, around a crash. No commit may be under way. It blocks.
    pub fn find_files(&self) -> Result<()> {
        let last = self.index.borrow().files.back().map(|stored| stored.end.file);
        let mut found = Vec::new();
        for (name, path) in durable::entries(&self.folder)? {
            if let Some(file) = CommittedFile::named(&name).filter(|&file| Some(file) > last) {
                let facts = path.metadata().and_then(|facts| Ok((facts.len(), facts.modified()?)));
                let (offset, committed_at) = facts.map_err(Error::at(&path))?;
                found.push(Stored { end: Cursor { file, offset }, committed_at });
            }
        }
        self.extend(found);
        Ok(())
    }

    /// Takes in the files that a checkpoint has just committed.
    pub fn add(&self, files: &[PendingFile]) {
        let stored = |(file, offset)| Stored { end: Cursor { file, offset }, committed_at: SystemTime::now() };
        self.extend(files.iter().filter_map(PendingFile::committed).map(stored).collect());
    }

    fn extend(&self, mut files: Vec<Stored>) {
        files.sort_by_key(|stored| stored.end);
        self.index.send_if_modified(|index| {
            index.files.extend(&files);
            !files.is_empty()
        });
    }

    /// Where the rows that are retained begin.
    pub fn start(&self) -> Cursor {
        self.index.borrow().expired
    }

    /// Where the last files begin that have `enough_bytes` between them.
    pub fn near_end(&self, enough_bytes: usize) -> Cursor {
        let (index, mut bytes) = (self.index.borrow(), 0);
        let mut ends = index.files.iter().rev().map(|stored| stored.end);
        let has_enough_after = |end: &Cursor| {
            bytes += end.offset;
            bytes - end.offset >= enough_bytes as u64
        };
        ends.find(has_enough_after).unwrap_or(index.expired)
    }

    /// Returns once there is a row after the cursor, or has been.
    pub async fn wait_beyond(&self, cursor: Cursor) {
        let is_beyond = |index: &Index| index.files.back().map_or(index.expired, |last| last.end) > cursor;
        self.index.subscribe().wait_for(is_beyond).await.ok();
    }

    /// Whole rows from a cursor on, until they have `enough_bytes`, and the cursor after them. It blocks.
    pub fn read(&self, mut cursor: Cursor, enough_bytes: usize) -> Result<(Vec<u8>, Cursor)> {
        let mut rows = Vec::new();
        while rows.len() < enough_bytes {
            let Some(end) = self.next_end(cursor)? else { break };
            let offset = if cursor.file == end.file { cursor.offset } else { 0 };
            let path = self.folder.join(end.file.name(FormatName::Jsonl));
            let length = match read_lines(&path, offset, enough_bytes - rows.len(), &mut rows) {
                // Retention has just removed it, or else someone has.
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(expired()),
                Ok(0) => Err(io::ErrorKind::UnexpectedEof.into()),
                read => read,
            };
            cursor = Cursor { file: end.file, offset: offset + length.map_err(Error::at::<io::Error>(&path))? as u64 };
        }
        Ok((rows, cursor))
    }

    /// The end of the file that holds the row after a cursor, if there is one.
    fn next_end(&self, cursor: Cursor) -> Result<Option<Cursor>> {
        let index = self.index.borrow();
        if cursor < index.expired {
            return Err(expired());
        }
        Ok(index.files.get(index.files.partition_point(|stored| stored.end <= cursor)).map(|stored| stored.end))
    }

    /// Removes the files that are older than `retention`, and says whether there were any. It blocks.
    pub fn expire(&self, retention: Duration) -> Result<bool> {
        let is_old = |stored: &&Stored| stored.committed_at.elapsed().is_ok_and(|age| age > retention);
        let old: Vec<_> = self.index.borrow().files.iter().take_while(is_old).map(|stored| stored.end).collect();
        let Some(&last) = old.last() else { return Ok(false) };
        let expired = last.max(self.start());
        let numbers = [expired.file.checkpoint, expired.file.writer as u64, expired.offset];
        durable::write_json(&self.folder.join(EXPIRED), &numbers)?;
        self.index.send_modify(|index| {
            index.expired = expired;
            index.files.drain(..old.len());
        });
        for path in old.iter().map(|end| self.folder.join(end.file.name(FormatName::Jsonl))) {
            fs::remove_file(&path).map_err(Error::at(&path))?;
        }
        Ok(true)
    }
}

fn expired() -> Error {
    Kind::Expired.because("rows after the cursor are older than the `retention` quota, and have been removed")
}

/// Appends `bytes` from an offset, and the rest of the line that they end in. It gives how many that made.
fn read_lines(path: &std::path::Path, offset: u64, bytes: usize, out: &mut Vec<u8>) -> io::Result<usize> {
    let (start, mut file) = (out.len(), BufReader::new(File::open(path)?));
    file.seek(SeekFrom::Start(offset))?;
    file.by_ref().take(bytes as u64).read_to_end(out)?;
    if !out.ends_with(b"\n") {
        file.read_until(b'\n', out)?;
    }
    Ok(out.len() - start)
}
