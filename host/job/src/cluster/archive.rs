//! A task's keyed state on its way into the engine's checkpoint, as frames for each key group.
//!
//! A group's first frame has the format's version, the task's times and its cut. Each later one has a column and a run
//! of its cells. `docs/checkpoint-format.md` gives the bytes.

use std::sync::{Arc, Mutex};
use std::{fs, io};

use weir_checkpoint::FORMAT_VERSION;
use weir_records::Timestamp;
use weir_state::{Clocks, Gathering, KeyGroup, Saved, SavedTask, Snapshot};

use super::cut::Cut;
use super::unknown_state;
use crate::recovery::Workspace;
use crate::{Error, Result, lock};

/// Stands in a group's first frame where a column's position stands in the others.
const TIMES: u16 = u16::MAX;

/// A task's keyed state at one moment, which any thread may write out while the task goes on.
#[derive(Clone)]
pub struct Frozen(Arc<Mutex<Progress>>, Cut);

enum Progress {
    /// A snapshot has only its new files, so it needs the one before.
    Taken(Box<Snapshot>, Option<Arc<Files>>, Arc<Workspace>),
    Written(Arc<Files>),
    Failed(String),
}

/// A folder with all of a snapshot's files, which is removed when dropped.
struct Files {
    task: SavedTask,
    _workspace: Arc<Workspace>,
}

impl Frozen {
    /// `previous` is the store's last snapshot. It is completed here if nobody has wanted it.
    pub(super) fn new(
        take: impl FnOnce() -> Snapshot,
        cut: Cut,
        previous: Option<&Self>,
        workspace: &Arc<Workspace>,
    ) -> Result<Self> {
        let previous = previous.map(Self::files).transpose()?;
        Ok(Self(Arc::new(Mutex::new(Progress::Taken(Box::new(take()), previous, Arc::clone(workspace)))), cut))
    }

    /// Calls `each` on the frames of all the task's key groups, in order of group.
    pub fn write(&self, mut each: impl FnMut(KeyGroup, &[u8]) -> io::Result<()>) -> Result<()> {
        let files = self.files()?;
        let task = &files.task;
        let times = [times_frame(&task.saved), self.1.to_bytes()].concat();
        let (mut last_group, mut frame) = (None, Vec::new());
        // Empty groups get their first frame too, so that every task of any later parallelism has the times.
        let mut unstarted = task.saved.task.groups().start.0..task.saved.task.groups().end.0;
        let written = task.read_by_group(|group, column, run| {
            while last_group != Some(group) {
                last_group = Some(KeyGroup(unstarted.next().ok_or(io::ErrorKind::InvalidData)?));
                last_group.into_iter().try_for_each(|group| each(group, &times))?;
            }
            frame.clear();
            frame.extend((column as u16).to_le_bytes());
            frame.extend_from_slice(run);
            each(group, &frame)
        });
        written.map_err(Error::State)?;
        unstarted.try_for_each(|group| each(KeyGroup(group), &times)).map_err(Error::Outlet)
    }

    fn files(&self) -> Result<Arc<Files>> {
        let mut progress = lock(&self.0);
        *progress = match std::mem::replace(&mut *progress, Progress::Failed("it was cut short".to_owned())) {
            Progress::Taken(snapshot, previous, workspace) => Files::write(*snapshot, previous.as_deref(), workspace)
                .map_or_else(|error| Progress::Failed(error.to_string()), |files| Progress::Written(Arc::new(files))),
            done => done,
        };
        match &*progress {
            Progress::Written(files) => Ok(Arc::clone(files)),
            Progress::Failed(cause) => Err(Error::Outlet(io::Error::other(format!("a snapshot has failed: {cause}")))),
            Progress::Taken(..) => unreachable!("it has just been written"),
        }
    }
}

impl Files {
    fn write(snapshot: Snapshot, previous: Option<&Self>, workspace: Arc<Workspace>) -> Result<Self> {
        let directory = snapshot.directory().to_owned();
        let saved = snapshot.write().map_err(Error::State)?;
        for file in saved.files.iter().filter(|file| !directory.join(&file.name).exists()) {
            let older = previous.map_or(&directory, |previous| &previous.task.directory).join(&file.name);
            fs::hard_link(&older, directory.join(&file.name)).map_err(Error::at(&older))?;
        }
        Ok(Self { task: SavedTask { saved, directory, may_share_files: false }, _workspace: workspace })
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        // What is left goes with the workspace.
        drop(fs::remove_dir_all(&self.task.directory));
    }
}

fn times_frame(Saved { clocks, fired, .. }: &Saved) -> Vec<u8> {
    let times = [clocks.watermark, clocks.now, clocks.newest_event, fired[0], fired[1]];
    [&TIMES.to_le_bytes()[..], &FORMAT_VERSION.to_le_bytes(), times.map(|time| time.0.to_le_bytes()).as_flattened()]
        .concat()
}

/// Adds a frame that [`Frozen::write`] has given. A group's first frame gives the cut that it was saved at.
pub(super) fn gather(gathering: &mut Gathering, frame: &[u8]) -> Result<Option<Cut>> {
    let (&column, rest) = frame.split_first_chunk().ok_or_else(unknown_state)?;
    if u16::from_le_bytes(column) != TIMES {
        return gathering.add(u16::from_le_bytes(column).into(), rest).map(|()| None).map_err(Error::State);
    }
    let times = rest.strip_prefix(&FORMAT_VERSION.to_le_bytes()).ok_or_else(unknown_state)?;
    let (times, cut) = times.split_at_checked(5 * 8).ok_or_else(unknown_state)?;
    let times = <[[u8; 8]; 5]>::try_from(times.as_chunks().0).map_err(|_| unknown_state())?;
    let [watermark, now, newest_event, fired @ ..] = times.map(|time| Timestamp(i64::from_le_bytes(time)));
    gathering.add_times(Clocks { watermark, now, newest_event }, fired);
    Cut::from_bytes(cut).map(Some).ok_or_else(unknown_state)
}
