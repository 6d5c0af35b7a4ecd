//! A file, or the files of a folder, each a split.
//!
//! Reads block the task that calls, as one chunk from the page cache takes less time than handing it between threads.

mod confinement;
mod content;
mod copies;
mod following;
mod listing;
mod position;
mod reader;

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

pub use confinement::Confinement;
use content::Content;
use following::POLL_INTERVAL;
use listing::Listed;
pub use position::FilePosition;
use reader::FileReader;
use tokio::time::Instant;

use crate::{Error, NewSplit, Position, ReadOptions, Result, Source, SourceEvent, SplitId};

const MOST_OPEN_FILES: usize = 32;
/// The positions of this many removed files are kept, so that one which comes back is not read twice.
const MOST_GONE_FILES: usize = 10_000;

/// Reads a file or a folder, from the start or from saved positions.
pub struct FileSource {
    root: PathBuf,
    options: ReadOptions,
    readers: BTreeMap<SplitId, FileReader>,
    /// The splits that may have something to read, in the order of their turns.
    ready: VecDeque<SplitId>,
    events: VecDeque<SourceEvent>,
    gone: VecDeque<(SplitId, FilePosition)>,
    next_id: usize,
    open_files: usize,
    opened_at: Instant,
    next_listing: Instant,
    has_announced: bool,
    has_caught_up: bool,
}

impl FileSource {
    /// Lists the files and checks them against the saved positions, which may mean reading them.
    pub fn open(root: &Path, options: ReadOptions, saved: &[FilePosition]) -> Result<Self> {
        Self::open_files(root, options, saved, true)
    }

    /// As [`Self::open`], for a finite input of which other readers have all the files but the saved ones.
    pub fn open_share(root: &Path, options: ReadOptions, saved: &[FilePosition]) -> Result<Self> {
        Self::open_files(root, options, saved, false)
    }

    /// Where each file is to be read from, and which of the saved positions that is, if any.
    pub fn positions(root: &Path, saved: &[FilePosition]) -> Result<Vec<(FilePosition, Option<usize>)>> {
        root.metadata().map_err(Error::at(root))?;
        let files = listing::list(root, None)?;
        let position = |(file, resumes): (&Listed, Option<usize>)| {
            let unread = || FilePosition { has_more: file.version.bytes > 0, ..FilePosition::start_of(file) };
            (resumes.map_or_else(unread, |number| saved[number].moved_to(file)), resumes)
        };
        let resumes = position::match_files(&files, saved)?;
        copies::refuse(&files, &copies::find(&files, |number| resumes[number].is_none())?)?;
        Ok(files.iter().zip(resumes).map(position).collect())
    }

    fn open_files(root: &Path, options: ReadOptions, saved: &[FilePosition], takes_new: bool) -> Result<Self> {
        match &options.confinement {
            Some(folder) => folder.check(root)?,
            None => root.metadata().map(drop).map_err(Error::at(root))?,
        }
        let files = listing::list(root, options.confinement.as_ref())?;
        let resumes = position::match_files(&files, saved)?;
        let copies = copies::find(&files, |number| resumes[number].is_none())?;
        if !options.follow {
            copies::refuse(&files, &copies)?;
        }
        let (readers, ready, events, gone, open_files, has_announced, has_caught_up) = Default::default();
        let (root, next_id, now) = (root.to_owned(), saved.len(), Instant::now());
        let (opened_at, next_listing) = (now, now + POLL_INTERVAL);
        let mut source = Self {
            root,
            options,
            readers,
            ready,
            events,
            gone,
            next_id,
            open_files,
            opened_at,
            next_listing,
            has_announced,
            has_caught_up,
        };
        for (number, (file, resumes)) in files.iter().zip(resumes).enumerate() {
            if resumes.is_some() || takes_new && !copies.contains_key(&number) {
                source.add(file.clone(), resumes.map(|number| (SplitId(number), &saved[number])));
            }
        }
        let known = source.readers.range(..SplitId(saved.len())).map(|(&id, reader)| (id, reader.position.clone()));
        source.events.push_back(moved(known));
        let missing = (0..).map(SplitId).zip(saved).filter(|(id, _)| !source.readers.contains_key(id));
        source.remember_gone(missing.map(|(id, position)| (id, position.clone())).collect());
        source.announce()?;
        Ok(source)
    }

    fn add(&mut self, file: Listed, resumes: Option<(SplitId, &FilePosition)>) {
        let (id, position) = match resumes {
            Some((id, saved)) => (id, saved.moved_to(&file)),
            None => {
                self.next_id += 1;
                (SplitId(self.next_id - 1), FilePosition::start_of(&file))
            }
        };
        self.readers.insert(id, FileReader::new(id, file, position, &self.options));
        self.ready.push_back(id);
    }

    /// Tells of the ready splits that are new. An empty file is no split yet, so it holds nothing back.
    fn announce(&mut self) -> Result<()> {
        let mut found = Vec::new();
        for id in std::mem::take(&mut self.ready) {
            let reader = &self.readers[&id];
            if !reader.is_announced {
                let was_read = reader.position.offset > 0;
                let is_read_whole = reader.listed.version.bytes == reader.position.bytes_done() && !self.options.follow;
                let preview = if is_read_whole { None } else { self.with_file(id, false, FileReader::preview)? };
                if preview.is_none() && !(was_read && self.options.follow) {
                    continue;
                }
                let reader = self.readers.get_mut(&id).expect("a ready split has a reader");
                reader.is_announced = true;
                found.push(NewSplit { id, name: reader.name(), preview });
            }
            self.ready.push_back(id);
        }
        // An endless input with no split yet holds back event time, as a silent split would.
        let may_be_idle =
            !self.options.follow || self.options.idle_timeout.is_some_and(|timeout| self.opened_at.elapsed() > timeout);
        if !found.is_empty() || !self.has_announced && may_be_idle {
            self.has_announced = true;
            self.events.push_back(SourceEvent::Found(found));
        }
        Ok(())
    }

    /// Reads from a split's file, which is told whether its end is final. If it `goes_on`, it will be read again soon.
    fn with_file<T>(
        &mut self,
        id: SplitId,
        goes_on: bool,
        read: impl FnOnce(&mut FileReader, bool) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let reader = self.readers.get_mut(&id).expect("a ready split has a reader");
        let was_open = reader.file.is_some();
        if !reader.open()? {
            // A followed file is looked for again at the next listing.
            let is_lost =
                !self.options.follow || reader.is_gone && reader.listed.version.bytes > reader.position.bytes_done();
            let change = "was moved or removed before it had been read";
            return if is_lost {
                Err(Error::FileChanged { path: reader.listed.path.clone(), change })
            } else {
                Ok(None)
            };
        }
        let result = read(reader, !self.options.follow || reader.is_gone)?;
        self.open_files += usize::from(!was_open);
        let must_stay_open = goes_on && result.is_some() && reader.file.as_ref().is_some_and(Content::is_sequential);
        // A followed file stays open, so that it can be read to its end when it is rotated away.
        if self.open_files > MOST_OPEN_FILES && !must_stay_open
            || result.is_none() && (!self.options.follow || reader.is_gone)
        {
            reader.file = None;
            self.open_files -= 1;
        }
        Ok(result)
    }

    /// Whether files are read side by side. A file that is open beyond the limit is one that cannot be closed halfway,
    /// so it is read to its end first.
    fn takes_turns(&self) -> bool {
        (self.options.interleave || self.options.follow) && self.open_files <= MOST_OPEN_FILES
    }

    fn read_next(&mut self, laggard: Option<SplitId>) -> Result<()> {
        let turn =
            laggard.filter(|_| self.takes_turns()).and_then(|laggard| self.ready.iter().position(|&id| id == laggard));
        let id = self.ready.remove(turn.unwrap_or(0)).expect("a split is ready");
        let chunk_bytes = self.options.chunk_bytes;
        let chunk = self.with_file(id, true, |reader, is_complete| reader.read(chunk_bytes, is_complete))?;
        let next_turn = if self.takes_turns() { self.ready.len() } else { 0 };
        let reader = self.readers.get_mut(&id).expect("a ready split has a reader");
        if let Some(chunk) = chunk {
            reader.quiet_since = None;
            self.ready.insert(next_turn, id);
            self.events.push_back(SourceEvent::Records(chunk));
        } else if self.options.follow && !reader.is_gone {
            reader.quiet_since.get_or_insert_with(Instant::now);
        } else {
            let gone = self.readers.remove(&id).filter(|reader| reader.is_gone).map(|reader| (id, reader.position));
            self.events.push_back(SourceEvent::Idle(id));
            self.remember_gone(gone.into_iter().collect());
        }
        Ok(())
    }

    fn remember_gone(&mut self, mut files: Vec<(SplitId, FilePosition)>) {
        files.iter_mut().for_each(|(_, position)| position.is_gone = true);
        self.gone.extend(files.iter().cloned());
        self.events.extend(Some(files).filter(|files| !files.is_empty()).map(moved));
        let too_many = self.gone.len().saturating_sub(MOST_GONE_FILES);
        self.events.extend(self.gone.drain(..too_many).map(|(id, _)| SourceEvent::Forgotten(id)));
    }
}

#[async_trait::async_trait]
impl Source for FileSource {
    async fn next(&mut self, laggard: Option<SplitId>) -> Result<Option<SourceEvent>> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(Some(event));
            }
            if self.options.follow
                && Instant::now() >= self.next_listing
                && (self.has_caught_up || !self.ready.is_empty())
            {
                self.list_again()?;
            } else if !self.ready.is_empty() {
                self.read_next(laggard)?;
            } else if !self.options.follow {
                return Ok(None);
            } else if !std::mem::replace(&mut self.has_caught_up, true) {
                return Ok(Some(SourceEvent::CaughtUp));
            } else {
                tokio::time::sleep_until(self.next_listing).await;
            }
        }
    }
}

fn moved(files: impl IntoIterator<Item = (SplitId, FilePosition)>) -> SourceEvent {
    SourceEvent::Moved(files.into_iter().map(|(id, position)| (id, Position::File(position))).collect())
}
