//! One RocksDB database, tuned for point reads and for whole files written from outside.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rocksdb::compaction_filter::Decision;
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, BottommostLevelCompaction, Cache, ColumnFamily, ColumnFamilyDescriptor,
    CompactOptions, DB, DBCompactionStyle, DBCompressionType, LogLevel, Options, ReadOptions, UniversalCompactOptions,
};
use tempfile::TempDir;
use weir_records::Timestamp;

use super::{Horizons, Size};
use crate::address::Address;
use crate::spec::ColumnId;
use crate::{Error, Result, StateSpec, TimeDomain, cell};

/// A row's key in the database: its key group, so that a task's keys lie together, then its row key.
pub(crate) fn append_database_key(out: &mut Vec<u8>, row_key: &[u8]) {
    out.extend_from_slice(&Address::parse(row_key).group().0.to_be_bytes());
    out.extend_from_slice(row_key);
}

pub(crate) const GROUP_BYTES: usize = 2;

/// The column families that list keys by when they are next due: a sortable time, then a row key.
const DUE_FAMILIES: [&str; 2] = ["due/event", "due/processing"];

pub(crate) struct Database {
    pub db: DB,
    /// The options for a file that is written to be ingested.
    pub file_options: Options,
    names: Vec<String>,
    /// For each column and then each due list, the time up to which compaction drops entries.
    horizons: Arc<[AtomicI64]>,
    /// Last, so that the database has closed when its folder is removed.
    pub directory: TempDir,
}

impl Database {
    /// Opens a database in a new folder: an empty one, or one that starts from links to the files in `checkpoint`.
    pub fn open((parent, blocks): (&Path, &Cache), specs: &[StateSpec], checkpoint: Option<&Path>) -> Result<Self> {
        fs::create_dir_all(parent).map_err(Error::at(parent))?;
        let directory = TempDir::with_prefix_in("rocksdb-", parent).map_err(Error::at(parent))?;
        if let Some(checkpoint) = checkpoint {
            adopt_files(checkpoint, directory.path()).map_err(Error::at(checkpoint))?;
        }
        let names = ColumnId::names(specs);
        let horizons: Arc<[AtomicI64]> = (0..names.len() + DUE_FAMILIES.len()).map(|_| i64::MIN.into()).collect();
        let file_options = options(blocks);
        let families = names.iter().map(String::as_str).chain(DUE_FAMILIES).enumerate().map(|(position, name)| {
            let mut options = file_options.clone();
            let horizons = Arc::clone(&horizons);
            let decide = move |time: Option<Timestamp>| match time {
                Some(time) if time.0 <= horizons[position].load(Relaxed) => Decision::Remove,
                _ => Decision::Keep,
            };
            if position >= names.len() {
                options.set_compaction_filter("fired", move |_, key: &[u8], _: &[u8]| {
                    decide(Timestamp::from_sortable(key))
                });
            } else if ColumnId(position).spec(specs).is_some_and(|spec| spec.ttl.is_some()) {
                options
                    .set_compaction_filter("expired", move |_, _: &[u8], cell: &[u8]| decide(cell::newest_stamp(cell)));
            }
            ColumnFamilyDescriptor::new(name, options)
        });
        let db = DB::open_cf_descriptors(&file_options, directory.path(), families)?;
        Ok(Self { db, file_options, names, horizons, directory })
    }

    /// Opens the files of a checkpoint where they are, to read them once through.
    pub fn open_checkpoint(directory: &Path) -> Result<DB> {
        let options = options(&Cache::new_lru_cache(1 << 20));
        let families = DB::list_cf(&options, directory)?.into_iter().map(|name| (name, options.clone()));
        Ok(DB::open_cf_with_opts_for_read_only(&options, directory, families, false)?)
    }

    pub fn family(&self, column: ColumnId) -> &ColumnFamily {
        self.db.cf_handle(&self.names[column.0]).expect("every column has a family")
    }

    pub fn due_family(&self, domain: TimeDomain) -> &ColumnFamily {
        self.db.cf_handle(DUE_FAMILIES[domain as usize]).expect("every domain has a family")
    }

    pub fn columns(&self) -> impl Iterator<Item = ColumnId> + use<> {
        (0..self.names.len()).map(ColumnId)
    }

    /// The column that a family's files count towards.
    pub fn column_name_of(&self, family: &str) -> Option<&String> {
        let due = DUE_FAMILIES.iter().position(|&name| name == family);
        due.map(|domain| &self.names[domain]).or_else(|| self.names.iter().find(|&name| name == family))
    }

    /// Lets compaction drop what lies behind these times.
    pub fn publish(&self, horizons: &Horizons) {
        let times = horizons.cells.iter().chain(&horizons.fired);
        self.horizons.iter().zip(times).for_each(|(horizon, time)| horizon.store(time.0, Relaxed));
    }

    /// Merges all of a family's files, dropping what has been removed or has expired. It blocks.
    pub fn compact(&self, family: &ColumnFamily) {
        let mut options = CompactOptions::default();
        options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        self.db.compact_range_cf_opt(family, None::<&[u8]>, None::<&[u8]>, &options);
    }

    /// The columns of which more has been removed than is left, where that is enough to be worth a compaction.
    pub fn mostly_removed(&self) -> Result<Vec<ColumnId>> {
        let files = self.db.live_files()?;
        let is_mostly_removed = |column: &ColumnId| {
            let own = files.iter().filter(|file| file.column_family_name == self.names[column.0]);
            let (entries, removals) =
                own.fold((0, 0), |sum, file| (sum.0 + file.num_entries, sum.1 + file.num_deletions));
            // A removal is an entry, and so is what it removes.
            removals >= 1024 && 3 * removals > entries
        };
        Ok(self.columns().filter(is_mostly_removed).collect())
    }

    pub fn size(&self) -> Result<Size> {
        let sum = |columns: usize, name| {
            (0..columns).map(|column| self.property(self.family(ColumnId(column)), name)).sum::<Result<u64>>()
        };
        Ok(Size {
            bytes: sum(self.names.len(), "rocksdb.estimate-live-data-size")?,
            keys_with_timers: sum(ColumnId::TIMER_COLUMNS, "rocksdb.estimate-num-keys")?,
        })
    }

    pub fn property(&self, family: &ColumnFamily, name: &str) -> Result<u64> {
        Ok(self.db.property_int_value_cf(family, name)?.unwrap_or(0))
    }
}

/// Calls `each` on the keys and values from `from` on, while it returns true.
pub(crate) fn scan(
    db: &DB,
    family: &ColumnFamily,
    from: &[u8],
    mut each: impl FnMut(&[u8], &[u8]) -> Result<bool>,
) -> Result<()> {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    let mut entries = db.raw_iterator_cf_opt(family, options);
    entries.seek(from);
    while let Some((key, value)) = entries.item()
        && each(key, value)?
    {
        entries.next();
    }
    Ok(entries.status()?)
}

fn adopt_files(checkpoint: &Path, directory: &Path) -> std::io::Result<()> {
    for entry in fs::read_dir(checkpoint)? {
        let (from, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        // RocksDB never changes a table file, but it may write to the others.
        if from.extension().is_some_and(|extension| extension == "sst") {
            fs::hard_link(from, directory.join(name))?;
        } else {
            fs::copy(from, directory.join(name))?;
        }
    }
    Ok(())
}

fn options(blocks: &Cache) -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_block_cache(blocks);
    table.set_bloom_filter(10.0, false);
    // Indexes and filters count against the cache, and in partitions they do not thrash a small one.
    table.set_cache_index_and_filter_blocks(true);
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);
    table.set_pin_top_level_index_and_filter(true);

    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_block_based_table_factory(&table);
    // A point read decompresses a whole block for one cell, which costs a tenth of the throughput.
    options.set_compression_type(DBCompressionType::None);
    // Merging runs of like size leaves the large files alone, which keeps incremental checkpoints small.
    options.set_compaction_style(DBCompactionStyle::Universal);
    let mut universal = UniversalCompactOptions::default();
    universal.set_max_size_amplification_percent(100);
    options.set_universal_compaction_options(&universal);
    options.set_target_file_size_base(128 << 20);
    options.set_write_buffer_size(64 << 10);
    // In one shard, so that the limit is exact.
    options.set_max_open_files(48);
    options.set_table_cache_num_shard_bits(0);
    options.increase_parallelism(std::thread::available_parallelism().map_or(1, |cores| cores.get() as i32));
    options.set_max_file_opening_threads(1);
    options.set_max_manifest_file_size(256 << 10);
    options.set_manifest_preallocation_size(0);
    options.set_log_level(LogLevel::Header);
    options.set_keep_log_file_num(1);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}
