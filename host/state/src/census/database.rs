//! Counts a column in RocksDB.
//!
//! Keys fall into groups by their hash, so a few whole groups are a fair sample. A huge key would spoil that whether
//! or not its group was among them, so the groups that are far larger than the rest are counted by themselves.

use std::cmp::Reverse;

use rocksdb::{ColumnFamily, Range};

use super::tally::{Held, Tally};
use super::{Effort, SAMPLE_CELLS};
use crate::address::Address;
use crate::rocks::database::{self, Database, GROUP_BYTES};
use crate::{KeyGroup, Result, Task};

/// A column whose files are no larger than this is read whole.
const SMALL_BYTES: u64 = 1 << 20;
const MOST_HEAVY_GROUPS: usize = 16;
/// A sample reads this many of a key's pages, and asks RocksDB for the size of the rest.
const MOST_PAGES: usize = 64;

pub(super) fn count(mut tally: Tally, database: &Database, task: Task, effort: Effort) -> Result<Tally> {
    let family = database.family(tally.column);
    if effort == Effort::Exact || database.property(family, "rocksdb.live-sst-files-size")? <= SMALL_BYTES {
        database::scan(&database.db, family, &[], |key, cell| {
            tally.add(&key[GROUP_BYTES..], cell);
            Ok(true)
        })?;
        return Ok(tally);
    }
    let (heavy, light) = groups_by_weight(database, family, task);
    let (mut sample, mut cells, mut groups) = (tally.clone(), 0, 0);
    while groups < light.len() && cells < SAMPLE_CELLS {
        cells += count_group(&mut sample, database, light[groups])?;
        groups += 1;
    }
    tally.add_sample(sample, light.len() as f64 / groups.max(1) as f64);
    for group in heavy.into_iter().chain([KeyGroup::TASK.0]) {
        count_group(&mut tally, database, group)?;
    }
    Ok(tally)
}

/// The task's groups that are far larger than most, and the rest.
fn groups_by_weight(database: &Database, family: &ColumnFamily, task: Task) -> (Vec<u16>, Vec<u16>) {
    let groups = task.groups().start.0..task.groups().end.0;
    let bounds: Vec<_> = (groups.start..=groups.end).map(u16::to_be_bytes).collect();
    let ranges: Vec<_> = bounds.windows(2).map(|ends| Range::new(&ends[0], &ends[1])).collect();
    let mut sizes: Vec<_> =
        database.db.get_approximate_sizes_cf(family, &ranges).into_iter().zip(groups.clone()).collect();
    sizes.sort_unstable_by_key(|&(bytes, _)| Reverse(bytes));
    // Sizes come in whole blocks of each file, so those of small groups are rough.
    let usual = 2 * sizes[sizes.len() / 2].0 + (128 << 10);
    let heavy: Vec<_> =
        sizes.iter().take(MOST_HEAVY_GROUPS).filter(|&&(bytes, _)| bytes > usual).map(|&(_, group)| group).collect();
    let light = groups.filter(|group| !heavy.contains(group)).collect();
    (heavy, light)
}

/// Counts one group, and gives how many cells it read.
fn count_group(tally: &mut Tally, database: &Database, group: u16) -> Result<usize> {
    let (family, prefix) = (database.family(tally.column), group.to_be_bytes());
    let (mut next, mut cells) = (Some(prefix.to_vec()), 0);
    while let Some(from) = next.take() {
        // The pages that have come in a row.
        let (mut pages, mut read) = (0, Held::default());
        database::scan(&database.db, family, &from, |key, cell| {
            let Some(row_key) = key.strip_prefix(&prefix) else { return Ok(false) };
            let held = tally.add(row_key, cell);
            cells += 1;
            (pages, read) = match Address::is_page(row_key) {
                true => (pages + 1, Held { bytes: read.bytes + held.bytes, entries: read.entries + held.entries }),
                false => (0, Held::default()),
            };
            if pages < MOST_PAGES {
                return Ok(true);
            }
            let owner = Address::parse(row_key).head;
            let end = [&prefix[..], &Address::page(owner, 1 << 32).to_row_key()].concat();
            let unread_bytes = database.db.get_approximate_sizes_cf(family, &[Range::new(key, &end)])[0];
            tally.add_unread_pages(owner, read, unread_bytes);
            next = Some(end).filter(|end| &end[..] > key);
            Ok(false)
        })?;
    }
    Ok(cells)
}
