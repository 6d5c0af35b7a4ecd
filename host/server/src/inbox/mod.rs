//! The records that have been posted to one input: a log that is durable before they are acknowledged.

mod entry;
mod keys;
mod reader;
mod segments;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use entry::Header;
pub(crate) use entry::Key;
use keys::Keys;
pub(crate) use reader::Reader;
use segments::Segments;
use tokio::sync::watch;
use weir_connectors::{FormatName, Position};
use weir_records::Timestamp;
use weir_state::Quota;

use crate::quotas::Quotas;
use crate::{Error, Kind, Result, durable, lock};

/// Holds the offset up to which the records have been given up.
const FLOOR: &str = "floor.json";

/// One request's records.
pub(crate) struct Posting<'a> {
    /// Whole lines.
    pub body: &'a [u8],
    pub format: FormatName,
    pub key: Option<Key>,
}

pub(crate) struct Inbox {
    /// What tells its offsets from those of any other, as a savepoint may bring them from another job.
    id: String,
    input: String,
    folder: PathBuf,
    log: Mutex<(Segments, Keys)>,
    /// Held during a sync. Those who wait for it are usually covered by the next.
    syncing: Mutex<()>,
    /// After a failed sync nothing is known of what is on disk, until the log is opened again.
    is_broken: AtomicBool,
    /// Whether the job's version has this input. It changes only while `log` is held.
    is_open: AtomicBool,
    floor: AtomicU64,
    /// The offsets up to which entries are durable, have been read by the job, and are in its last checkpoint.
    durable: watch::Sender<u64>,
    read: AtomicU64,
    checkpointed: AtomicU64,
}

impl Inbox {
    /// It blocks.
    pub fn open(job_id: &str, input: &str, folder: PathBuf) -> Result<Self> {
        let (segments, keys) = Segments::open(&folder)?;
        let floor = durable::read_json(&folder.join(FLOOR))?.unwrap_or(0);
        let (start, end) = (segments.all[0].start.max(floor), segments.last().end);
        Ok(Self {
            id: format!("{job_id}/{input}"),
            input: input.to_owned(),
            folder,
            log: Mutex::new((segments, keys)),
            syncing: Mutex::default(),
            is_broken: false.into(),
            is_open: true.into(),
            floor: floor.into(),
            durable: watch::Sender::new(end),
            read: start.into(),
            checkpointed: start.into(),
        })
    }

    /// Returns once the records are durable, and says whether their key had brought them before. It blocks.
    pub fn append(&self, Posting { body, format, key }: Posting<'_>, quotas: &Quotas, disk: &Quota) -> Result<bool> {
        let body_checksum = crc32fast::hash(body);
        let mut log = lock(&self.log);
        let (segments, keys) = &mut *log;
        let earlier = key.and_then(|key| keys.body_checksum(key));
        match earlier {
            Some(checksum) if checksum == body_checksum => {}
            Some(_) => return Err(Kind::Conflict.because("that idempotency key came before with other records")),
            None if !self.is_open.load(Relaxed) => {
                return Err(Kind::Unavailable.because("an upgrade is removing this input"));
            }
            None if segments.last().end.saturating_sub(self.read.load(Relaxed)) >= quotas.backlog_bytes => {
                let quota = quotas.named("backlog");
                return Err(Kind::Backpressure.because(format!("the job has yet to read as much as {quota}")));
            }
            None => {
                let (body_bytes, first_line) = (body.len() as u32, segments.next_line);
                let header = Header { body_bytes, body_checksum, first_line, posted_at: crate::now(), key, format };
                self.check_whole()?;
                disk.spend(header.entry_bytes())?;
                segments.append(&header, body)?;
                keys.add(&header);
            }
        }
        // A retry may have overtaken the first try's sync, so it waits too.
        let end = segments.last().end;
        drop(log);
        self.sync_to(end).map(|()| earlier.is_some())
    }

    fn sync_to(&self, offset: u64) -> Result<()> {
        let _turn = lock(&self.syncing);
        if *self.durable.borrow() >= offset {
            return Ok(());
        }
        self.check_whole()?;
        let (file, end) = {
            let (segments, _) = &*lock(&self.log);
            (Arc::clone(&segments.file), segments.last().end)
        };
        file.sync_data().inspect_err(|_| self.is_broken.store(true, Relaxed)).map_err(Error::at(&self.folder))?;
        self.durable.send_replace(end);
        Ok(())
    }

    fn check_whole(&self) -> Result<()> {
        if self.is_broken.load(Relaxed) {
            return Err(
                Kind::Internal.because("the input's disk has failed; it takes records once the server has restarted")
            );
        }
        Ok(())
    }

    /// The bytes that the job has yet to read.
    pub fn backlog(&self) -> u64 {
        self.durable.borrow().saturating_sub(self.read.load(Relaxed))
    }

    /// The offsets that no checkpoint covers yet.
    pub fn unsaved(&self) -> Range<u64> {
        self.checkpointed.load(Relaxed)..lock(&self.log).0.last().end
    }

    /// Whether it still has all that was ever posted, and that is no more than `bytes`.
    pub fn is_whole_within(&self, bytes: u64) -> bool {
        self.offset_in([]) == 0 && self.unsaved().end <= bytes
    }

    /// Whether this very request has been taken before.
    pub fn has_taken(&self, Posting { body, key, .. }: &Posting<'_>) -> bool {
        key.and_then(|key| lock(&self.log).1.body_checksum(key)) == Some(crc32fast::hash(body))
    }

    pub fn set_open(&self, is_open: bool) {
        let _log = lock(&self.log);
        self.is_open.store(is_open, Relaxed);
    }

    /// Has all that it holds count as read, for good. It must not be open, and it blocks.
    pub fn give_up(&self) -> Result<()> {
        let end = self.unsaved().end;
        if self.floor.load(Relaxed) < end {
            self.sync_to(end)?;
            durable::write_json(&self.folder.join(FLOOR), &end)?;
            self.floor.store(end, Relaxed);
            self.note_checkpoint(end);
        }
        Ok(())
    }

    /// Where a job with these positions goes on.
    pub fn offset_in<'a>(&self, positions: impl IntoIterator<Item = &'a Position>) -> u64 {
        let own = positions.into_iter().find_map(|position| match position {
            Position::Log { log, offset } if *log == self.id => Some(*offset),
            _ => None,
        });
        own.unwrap_or_else(|| lock(&self.log).0.all[0].start).max(self.floor.load(Relaxed))
    }

    pub fn note_checkpoint(&self, offset: u64) {
        self.checkpointed.store(offset.max(self.floor.load(Relaxed)), Relaxed);
        self.read.fetch_max(offset, Relaxed);
    }

    /// The start of the earliest recent entry that is at most `bytes` from the end.
    pub fn recent_offset(&self, bytes: u64) -> Option<u64> {
        let (segments, _) = &*lock(&self.log);
        let earliest = segments.last().end.saturating_sub(bytes).max(segments.all[0].start);
        segments.recent.iter().copied().find(|&offset| offset >= earliest)
    }

    /// Removes what is older than `retention` and in a checkpoint, and says whether there was any. It blocks.
    pub fn expire(&self, retention: Duration) -> Result<bool> {
        let horizon = crate::now().plus(-Timestamp::millis_in(retention));
        let (segments, keys) = &mut *lock(&self.log);
        keys.forget_before(horizon);
        let is_spent = |segment: &segments::Segment| {
            segment.written_at < horizon && segment.end <= self.checkpointed.load(Relaxed)
        };
        // Only whole segments go, so none may span much of the retention.
        if segments.first_posted_at.is_some_and(|time| time.plus(Timestamp::millis_in(retention / 8)) < crate::now()) {
            segments.start_next()?;
        }
        let before = segments.all.len();
        while segments.all.len() > 1 && is_spent(&segments.all[0]) {
            let path = segments.all[0].path(&self.folder);
            fs::remove_file(&path).map_err(Error::at(&path))?;
            segments.all.pop_front();
        }
        Ok(segments.all.len() < before)
    }
}
