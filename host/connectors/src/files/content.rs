//! An open file's lines, by offset, whether or not they are its own bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;

use crate::layers::Lines;

/// This much before an offset that has been read can be read again at no cost.
pub(super) const TAIL_BYTES: usize = 32;

pub(super) struct Content {
    file: Arc<File>,
    /// None for a plain file, which can be read anywhere.
    window: Option<Window>,
}

/// The part that has been read last of lines that can only be read in order.
struct Window {
    rest: Box<dyn Read + Send>,
    start: u64,
    bytes: Vec<u8>,
    end: Option<End>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Whole,
    /// Within a layer, as when the file is still being written.
    CutShort,
}

impl Content {
    pub fn of(file: File) -> io::Result<Self> {
        let mut content = Self { file: Arc::new(file), window: None };
        content.start_over()?;
        Ok(content)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Whether closing the file would mean reading it from its start again.
    pub fn is_sequential(&self) -> bool {
        self.window.is_some()
    }

    /// Whether reading has come to the end of the file before the end of a layer.
    pub fn is_cut_short(&self) -> bool {
        self.window.as_ref().is_some_and(|window| window.end == Some(End::CutShort))
    }

    /// How many of a sequential file's own bytes have been read.
    pub fn bytes_read(&self) -> io::Result<u64> {
        self.file().stream_position()
    }

    /// Notices what has been written since reading came to the end. A layer that has ended cannot go on.
    pub fn refresh(&mut self) -> io::Result<()> {
        let has_ended = self.window.as_ref().is_some_and(|window| window.end.is_some());
        if has_ended && self.file.metadata()?.len() != self.bytes_read()? { self.start_over() } else { Ok(()) }
    }

    /// The `size` bytes at `offset`, or as many as there are.
    pub fn read_at(&mut self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        if self.window.as_ref().is_some_and(|window| offset < window.start) {
            self.start_over()?;
        }
        match &mut self.window {
            Some(window) => window.read_at(offset, size),
            None => read_plain(&self.file, offset, size),
        }
    }

    fn start_over(&mut self) -> io::Result<()> {
        self.file().rewind()?;
        let window = |rest, end| Some(Window { rest, start: 0, bytes: Vec::new(), end });
        self.window = match Lines::of(Arc::clone(&self.file)) {
            Ok(Lines { is_plain: true, .. }) => None,
            Ok(Lines { text, .. }) => window(text, None),
            Err(error) if is_early_end(&error) => window(Box::new(io::empty()), Some(End::CutShort)),
            Err(error) => return Err(error),
        };
        Ok(())
    }
}

impl Window {
    fn read_at(&mut self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        const MOST_AT_ONCE: u64 = 1 << 20;
        loop {
            let passed = offset.saturating_sub(self.start + TAIL_BYTES as u64).min(self.bytes.len() as u64);
            self.bytes.drain(..passed as usize);
            self.start += passed;
            let missing = (offset + size as u64).saturating_sub(self.start + self.bytes.len() as u64).min(MOST_AT_ONCE);
            if missing == 0 || self.end.is_some() {
                break;
            }
            self.end = match (&mut self.rest).take(missing).read_to_end(&mut self.bytes) {
                Ok(length) => ((length as u64) < missing).then_some(End::Whole),
                Err(error) if is_early_end(&error) => Some(End::CutShort),
                Err(error) => return Err(error),
            };
            // A followed file stays open, but its decoder's memory need not.
            if self.end.is_some() {
                self.rest = Box::new(io::empty());
            }
        }
        let wanted = self.bytes.get((offset - self.start) as usize..).unwrap_or_default();
        Ok(wanted[..size.min(wanted.len())].to_vec())
    }
}

fn is_early_end(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
}

fn read_plain(file: &File, offset: u64, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let at = offset + bytes.len() as u64;
        // Unlike the standard library's, this read does not need the buffer to be zeroed first.
        if rustix::io::retry_on_intr(|| rustix::io::pread(file, rustix::buffer::spare_capacity(&mut bytes), at))? == 0 {
            break;
        }
    }
    Ok(bytes)
}
