//! Snapshots as a series of key groups, for a program that stores and deals out the groups itself.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use weir_records::Timestamp;

use super::log::{self, LogWriter};
use super::read::Reader;
use super::{Saved, SavedFile, SavedFormat, SavedTask};
use crate::spec::ColumnId;
use crate::{Clocks, Error, KeyGroup, Result, StateSpec, Task, packed};

impl SavedTask {
    /// Calls `each` on all the keyed state and timers, in order of key group. It gets the group, a column's position,
    /// and a run of cells that only [`Gathering::add`] can read.
    pub fn read_by_group(&self, mut each: impl FnMut(KeyGroup, usize, &[u8]) -> io::Result<()>) -> Result<()> {
        let mut each = |group, column, run: &[u8]| each(group, column, run).map_err(Error::at(&self.directory));
        let (columns, groups) = (ColumnId::names(&self.saved.states), self.saved.task.groups());
        if self.saved.format == SavedFormat::Log {
            return self.read_log_by_group(&columns, &groups, each);
        }
        let reader = Reader::open(self)?;
        for group in groups.start.0..groups.end.0 {
            for (column, name) in columns.iter().enumerate() {
                reader.read(name, KeyGroup(group)..KeyGroup(group + 1), |pairs| {
                    if pairs.is_empty() { Ok(()) } else { each(KeyGroup(group), column, pairs) }
                })?;
            }
        }
        Ok(())
    }

    fn read_log_by_group(
        &self,
        columns: &[String],
        groups: &Range<KeyGroup>,
        mut each: impl FnMut(KeyGroup, usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut files, mut blocks) = (Vec::new(), Vec::new());
        for (column, name) in columns.iter().enumerate() {
            for path in self.files_of(name).map(|file| self.directory.join(&file.name)) {
                let file = File::open(&path).map_err(Error::at(&path))?;
                let found = log::blocks(&file).map_err(Error::at(&path))?;
                blocks.extend(found.into_iter().map(|(group, span)| (group, files.len(), span)));
                files.push((column, file, path));
            }
        }
        blocks.retain(|block| groups.contains(&block.0));
        // The sort is stable, so later changes still follow earlier ones.
        blocks.sort_by_key(|block| block.0);
        let mut pairs = Vec::new();
        for (group, file, span) in blocks {
            let (column, file, path) = &files[file];
            pairs.resize((span.end - span.start) as usize, 0);
            file.read_exact_at(&mut pairs, span.start).map_err(Error::at(path))?;
            each(group, *column, &pairs)?;
        }
        Ok(())
    }
}

/// Makes one snapshot of the key groups of any others that have the same states.
pub struct Gathering {
    task: SavedTask,
    files: Vec<LogWriter>,
}

impl Gathering {
    /// Starts with no keys, in a new folder.
    pub fn new(states: Vec<StateSpec>, directory: PathBuf) -> Result<Self> {
        fs::create_dir(&directory).map_err(Error::at(&directory))?;
        let describe = |(number, column)| SavedFile { name: log::file_name(number), column: Some(column) };
        let listed: Vec<_> = (0..).zip(ColumnId::names(&states)).map(describe).collect();
        let files = listed.iter().map(|file| LogWriter::create(directory.join(&file.name))).collect::<Result<_>>()?;
        let saved = Saved {
            task: Task::ONLY,
            clocks: Clocks::START,
            fired: [Timestamp::MAX; 2],
            states,
            format: SavedFormat::Log,
            files: listed,
            is_continuation: false,
        };
        Ok(Self { task: SavedTask { saved, directory, may_share_files: false }, files })
    }

    /// Notes the [`Saved::clocks`] and [`Saved::fired`] of a snapshot that groups come from. Call it at least once.
    pub fn add_times(&mut self, clocks: Clocks, fired: [Timestamp; 2]) {
        let saved = &mut self.task.saved;
        saved.clocks = saved.clocks.latest(clocks);
        saved.fired = [0, 1].map(|domain| saved.fired[domain].min(fired[domain]));
    }

    /// Adds what [`SavedTask::read_by_group`] has given. A group's runs must keep their order.
    ///
    /// # Panics
    /// If the states have no such column.
    pub fn add(&mut self, column: usize, run: &[u8]) -> Result<()> {
        packed::pairs(run).try_for_each(|(row_key, cell)| self.files[column].add(row_key, cell))
    }

    /// The snapshot, to restore a store from.
    pub fn finish(self) -> Result<SavedTask> {
        self.files.into_iter().try_for_each(LogWriter::finish).map(|()| self.task)
    }
}
