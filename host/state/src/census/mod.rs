//! Counting what a store holds, off its task.
//!
//! Nothing is counted as records are handled. A census freezes the store as a snapshot does, and then reads all of a
//! small column and a sample of a large one, so its cost does not depend on the traffic.

mod database;
mod tally;

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_records::Timestamp;

use self::tally::Tally;
use crate::cell::Layout;
use crate::rocks::{Ticket, Writer};
use crate::spec::ColumnId;
use crate::table::Column;
use crate::{Result, Store, Task};

/// About how many cells of each column a sample has.
const SAMPLE_CELLS: usize = 1 << 13;
/// The most rows of the table that a sample looks at to find them.
const MOST_PROBES: usize = 1 << 22;

/// How much of a store a census reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// A bounded part, which is all of a small state.
    Sample,
    /// Everything.
    Exact,
}

/// The size of a state, or of one domain's timers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// The keys, windows or tasks that hold anything that has not expired.
    pub keys: u64,
    /// Their values, elements, entries or timers.
    pub entries: u64,
    /// The size of those and of their keys.
    pub live_bytes: u64,
    /// The size of what has expired and has not been reclaimed yet.
    pub expired_bytes: u64,
    /// The size of its files in a checkpoint. A census leaves this to whoever stores them.
    pub disk_bytes: u64,
    /// Whether the other figures have been scaled up from a sample.
    pub is_estimate: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.keys += more.keys;
        self.entries += more.entries;
        self.live_bytes += more.live_bytes;
        self.expired_bytes += more.expired_bytes;
        self.disk_bytes += more.disk_bytes;
        self.is_estimate |= more.is_estimate;
    }
}

/// What one key, or one of its windows, holds of a state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySize {
    /// The key, as [`shown_key`] gives it.
    pub key: String,
    /// The number that tells its windows apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<i64>,
    /// Its values, elements, entries or timers.
    pub entries: u64,
    /// Their size.
    pub bytes: u64,
}

/// What a census found of one state, or of one domain's timers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Count {
    /// The column, as a snapshot's files name it: `state/NAME` or `timers/DOMAIN`.
    pub column: String,
    /// Its size.
    pub usage: Usage,
    /// The largest keys that were read, the largest first.
    pub largest: Vec<KeySize>,
    /// The earliest and the latest of the timers that were read.
    pub due: Option<[Timestamp; 2]>,
}

/// A key as reports have it: cut, with an ellipsis, past 256 bytes.
pub fn shown_key(key: &[u8]) -> String {
    match key.split_at_checked(256) {
        Some((start, [_, ..])) => format!("{}…", String::from_utf8_lossy(start).trim_end_matches('\u{fffd}')),
        _ => String::from_utf8_lossy(key).into_owned(),
    }
}

/// A store's state at one moment, not yet counted.
pub struct Census {
    /// Each column's name and layout, and the stamp at or before which its cells have expired.
    columns: Vec<(String, Layout, Timestamp)>,
    source: Source,
}

enum Source {
    /// A frozen copy of a table that has every row.
    Table { rows: usize, keys: Column, cells: Vec<Column> },
    /// The database, once the write-back with this ticket is in it.
    Database(Arc<Writer>, Ticket, Task),
}

impl Store {
    /// Freezes the state, between transactions. This takes no longer than a snapshot does.
    pub fn census(&mut self) -> Census {
        let column = |(position, name)| match ColumnId(position).spec(&self.specs) {
            Some(spec) => (name, Layout::of(spec), self.clocks.horizon_of(spec)),
            None => (name, Layout::TIMERS, Timestamp::MIN),
        };
        let columns = ColumnId::names(&self.specs).into_iter().enumerate().map(column).collect();
        let (horizons, table) = (self.horizons(), &mut self.cells.table);
        let source = match self.cells.disk.as_mut().filter(|disk| disk.has_evicted()) {
            Some(disk) => {
                let (writer, ticket) = disk.catch_up(table, &horizons);
                Source::Database(writer, ticket, self.task)
            }
            None => Source::Table { rows: table.rows(), keys: table.keys().clone(), cells: table.columns().to_vec() },
        };
        Census { columns, source }
    }
}

impl Census {
    /// Counts each column, and finds up to `largest` of its largest keys. It blocks.
    pub fn take(self, effort: Effort, largest: usize) -> Result<Vec<Count>> {
        let count = |(position, (name, layout, horizon))| {
            let tally = Tally::new(ColumnId(position), layout, horizon, largest);
            let tally = match &self.source {
                Source::Table { rows, keys, cells } => count_table(tally, *rows, keys, &cells[position], effort),
                Source::Database(writer, ticket, task) => {
                    writer.complete(*ticket)?;
                    database::count(tally, &writer.database, *task, effort)?
                }
            };
            Ok(tally.finish(name))
        };
        self.columns.into_iter().enumerate().map(count).collect()
    }
}

fn count_table(mut tally: Tally, rows: usize, keys: &Column, cells: &Column, effort: Effort) -> Tally {
    let stride = match effort {
        _ if cells.filled() == 0 => return tally,
        Effort::Sample => (cells.filled() / SAMPLE_CELLS).max(rows / MOST_PROBES).max(1),
        Effort::Exact => 1,
    };
    let (mut read, mut key_bytes, mut cell_bytes) = (0, 0, 0);
    for start in (0..rows).step_by(stride) {
        // Somewhere else in each stride, so that a pattern in the rows cannot fall in with the sample.
        let row = start + ((start as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % stride;
        if let cell @ [_, ..] = &cells.get(row)[..] {
            tally.add(keys.get(row), cell);
            (read, key_bytes, cell_bytes) = (read + 1, key_bytes + keys.get(row).len(), cell_bytes + cell.len());
        }
    }
    if read > 0 && read < cells.filled() {
        // The column knows exactly how many cells and bytes it has, so the sample need only give their make-up.
        let by_cells = cells.filled() as f64 / read as f64;
        let all_bytes = cells.content_bytes() as f64 + key_bytes as f64 * by_cells;
        tally.scale_cells(by_cells, all_bytes / (key_bytes + cell_bytes) as f64);
    }
    tally
}
