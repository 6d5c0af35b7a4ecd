//! The log format: for each column, a file of all its cells and then files of the cells that changed.
//!
//! A file is a run of blocks. A block is a key group (u16) and a length (u32), both little-endian, then that many
//! bytes of packed pairs: a row key and its cell. An empty cell is a removal, and later pairs override earlier ones.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::SavedFile;
use crate::address::Address;
use crate::error::retry_while_full;
use crate::spec::ColumnId;
use crate::table::{Column, Frozen};
use crate::{Error, KeyGroup, Result, packed};

const HEADER_BYTES: usize = 6;

/// The files that the last snapshot of a store on the heap listed.
pub(crate) struct LogChain {
    columns: Vec<Chain>,
    next_file: u64,
}

#[derive(Clone, Default)]
struct Chain {
    files: Vec<SavedFile>,
    /// About how large the files are together.
    bytes: usize,
}

/// The files that a snapshot has yet to write.
pub(super) struct Pending {
    rows: Frozen,
    /// Each new file's column and name, and whether it holds every cell.
    new_files: Vec<(ColumnId, String, bool)>,
    all_files: Vec<SavedFile>,
}

impl LogChain {
    pub fn new(columns: usize) -> Self {
        Self { columns: vec![Chain::default(); columns], next_file: 0 }
    }

    /// Carries on from a restored file.
    pub(super) fn adopt(&mut self, column: ColumnId, file: &SavedFile, bytes: usize) {
        self.columns[column.0].files.push(file.clone());
        self.columns[column.0].bytes += bytes;
        let number = file.name.trim_end_matches(".cells").parse().unwrap_or(0);
        self.next_file = self.next_file.max(number + 1);
    }

    /// Decides, for each column, whether the snapshot adds its changes or starts again from all its cells.
    pub(super) fn extend(&mut self, rows: Frozen, names: &[String]) -> Pending {
        let mut new_files = Vec::new();
        for (position, chain) in self.columns.iter_mut().enumerate() {
            let (column, cells) = (ColumnId(position), &rows.columns[position]);
            let changes = rows.dirty_count(column);
            if cells.filled() == 0 {
                *chain = Chain::default();
                continue;
            } else if changes == 0 {
                continue;
            }
            let pair_bytes = mean_bytes(&rows.keys) + mean_bytes(cells) + 2;
            let live_bytes = cells.filled() * pair_bytes;
            // A restore reads at most twice the live state, counting a fixed cost for each file. That cost also
            // keeps a chain under 256 files.
            let file_cost = (live_bytes / 256).max(64 << 10);
            let restore_cost = chain.bytes + changes * pair_bytes + chain.files.len() * file_cost;
            let is_whole = chain.files.is_empty() || restore_cost >= 2 * live_bytes;
            if is_whole {
                *chain = Chain::default();
            }
            let name = file_name(self.next_file);
            self.next_file += 1;
            chain.bytes += if is_whole { live_bytes } else { changes * pair_bytes };
            chain.files.push(SavedFile { name: name.clone(), column: Some(names[position].clone()) });
            new_files.push((column, name, is_whole));
        }
        Pending { rows, new_files, all_files: self.columns.iter().flat_map(|chain| chain.files.clone()).collect() }
    }
}

fn mean_bytes(column: &Column) -> usize {
    column.content_bytes().div_ceil(column.filled().max(1))
}

pub(super) fn file_name(number: u64) -> String {
    format!("{number:06}.cells")
}

impl Pending {
    pub fn write(self, directory: &Path) -> Result<Vec<SavedFile>> {
        retry_while_full(|| fs::create_dir(directory).map_err(Error::at(directory)))?;
        for (column, name, is_whole) in &self.new_files {
            retry_while_full(|| self.write_file(*column, directory.join(name), *is_whole))?;
        }
        Ok(self.all_files)
    }

    fn write_file(&self, column: ColumnId, path: PathBuf, is_whole: bool) -> Result<()> {
        let (cells, mut file) = (&self.rows.columns[column.0], LogWriter::create(path)?);
        let add = |row| file.add(self.rows.keys.get(row), cells.get(row));
        if is_whole {
            (0..self.rows.rows).filter(|&row| !cells.get(row).is_empty()).try_for_each(add)?;
        } else {
            self.rows.changed_rows(column).try_for_each(add)?;
        }
        file.finish()
    }
}

/// Sorts pairs into blocks by key group as they come.
pub(super) struct LogWriter {
    path: PathBuf,
    file: BufWriter<File>,
    blocks: Vec<Vec<u8>>,
    buffered_bytes: usize,
}

impl LogWriter {
    const BUFFER_BYTES: usize = 1 << 20;

    pub fn create(path: PathBuf) -> Result<Self> {
        let file = BufWriter::with_capacity(128 << 10, File::create(&path).map_err(Error::at(&path))?);
        Ok(Self { path, file, blocks: vec![Vec::new(); usize::from(KeyGroup::TASK.0) + 1], buffered_bytes: 0 })
    }

    #[inline]
    pub fn add(&mut self, row_key: &[u8], cell: &[u8]) -> Result<()> {
        let block = &mut self.blocks[usize::from(Address::parse(row_key).group().0)];
        packed::put(block, row_key);
        packed::put(block, cell);
        self.buffered_bytes += row_key.len() + cell.len();
        if self.buffered_bytes >= Self::BUFFER_BYTES {
            self.write_blocks().map_err(Error::at(&self.path))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.write_blocks().and_then(|()| self.file.flush()).map_err(Error::at(&self.path))
    }

    fn write_blocks(&mut self) -> io::Result<()> {
        for (group, block) in (0u16..).zip(&mut self.blocks).filter(|(_, block)| !block.is_empty()) {
            self.file.write_all(&group.to_le_bytes())?;
            self.file.write_all(&(block.len() as u32).to_le_bytes())?;
            self.file.write_all(block)?;
            block.clear();
            block.shrink_to(8 << 10);
        }
        self.buffered_bytes = 0;
        Ok(())
    }
}

/// Reads the blocks of some key groups from one file.
pub(super) struct LogReader {
    file: BufReader<File>,
    groups: Range<KeyGroup>,
}

impl LogReader {
    pub fn open(path: &Path, groups: Range<KeyGroup>) -> io::Result<Self> {
        Ok(Self { file: BufReader::with_capacity(256 << 10, File::open(path)?), groups })
    }

    /// Appends the pairs of the next block, and says whether there was one.
    pub fn read_block(&mut self, pairs: &mut Vec<u8>) -> io::Result<bool> {
        while let Some((group, length)) = read_header(&mut self.file)? {
            if !self.groups.contains(&group) {
                self.file.seek_relative(length.into())?;
                continue;
            }
            let read = self.file.by_ref().take(length.into()).read_to_end(pairs)?;
            return if read == length as usize { Ok(true) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
        }
        Ok(false)
    }
}

/// Each block's key group, and where its pairs are in the file.
pub(super) fn blocks(file: &File) -> io::Result<Vec<(KeyGroup, Range<u64>)>> {
    let (mut file, mut blocks, mut end) = (BufReader::with_capacity(64 << 10, file), Vec::new(), 0);
    while let Some((group, length)) = read_header(&mut file)? {
        let start = end + HEADER_BYTES as u64;
        end = start + u64::from(length);
        blocks.push((group, start..end));
        file.seek_relative(length.into())?;
    }
    Ok(blocks)
}

fn read_header(file: &mut impl BufRead) -> io::Result<Option<(KeyGroup, u32)>> {
    if file.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut header = [0; HEADER_BYTES];
    file.read_exact(&mut header)?;
    let [low, high, length @ ..] = header;
    Ok(Some((KeyGroup(u16::from_le_bytes([low, high])), u32::from_le_bytes(length))))
}
