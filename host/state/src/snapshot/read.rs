//! Reads the cells of a snapshot in either format.

use std::ops::Range;

use rocksdb::DB;

use super::log::LogReader;
use super::{SavedFile, SavedFormat, SavedTask};
use crate::rocks::database::{self, Database, GROUP_BYTES};
use crate::{Error, KeyGroup, Result, packed};

/// Enough pairs for their lookups to overlap, and few enough to stay in the processor's cache.
const RUN_BYTES: usize = 64 << 10;

pub(super) struct Reader<'a> {
    task: &'a SavedTask,
    database: Option<DB>,
}

impl<'a> Reader<'a> {
    pub fn open(task: &'a SavedTask) -> Result<Self> {
        let database = match task.saved.format {
            SavedFormat::Log => None,
            SavedFormat::RocksDb => Some(Database::open_checkpoint(&task.directory)?),
        };
        Ok(Self { task, database })
    }

    /// Calls `each` on runs of packed pairs, of a row key and its cell, for one column and some key groups. An empty
    /// cell is a removal, and later pairs override earlier ones.
    pub fn read(&self, column: &str, groups: Range<KeyGroup>, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut pairs = Vec::new();
        let mut hand_over_if_full = |pairs: &mut Vec<u8>| {
            if pairs.len() >= RUN_BYTES {
                each(pairs)?;
                pairs.clear();
            }
            Ok(())
        };
        if let Some(db) = &self.database {
            let Some(family) = db.cf_handle(column) else { return Ok(()) };
            database::scan(db, family, &groups.start.0.to_be_bytes(), |key, cell| {
                let (group, row_key) = key.split_at(GROUP_BYTES);
                if group >= &groups.end.0.to_be_bytes() {
                    return Ok(false);
                }
                packed::put(&mut pairs, row_key);
                packed::put(&mut pairs, cell);
                hand_over_if_full(&mut pairs).map(|()| true)
            })?;
        } else {
            for file in self.task.files_of(column) {
                let path = self.task.directory.join(&file.name);
                let mut log = LogReader::open(&path, groups.clone()).map_err(Error::at(&path))?;
                while log.read_block(&mut pairs).map_err(Error::at(&path))? {
                    hand_over_if_full(&mut pairs)?;
                }
            }
        }
        each(&pairs)
    }
}

impl SavedTask {
    pub(super) fn files_of(&self, column: &str) -> impl Iterator<Item = &SavedFile> {
        self.saved.files.iter().filter(move |file| file.column.as_deref() == Some(column))
    }
}
