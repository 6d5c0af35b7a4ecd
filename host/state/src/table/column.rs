//! A cell for each row, in segments that snapshots share until they are written to.

use std::hint::black_box;

use ecow::EcoBytes;
use triomphe::Arc;

/// Small enough that the copies which follow a snapshot never add up to a long pause in one batch. With its count of
/// owners a segment just fits in 3 KiB, a size of which the allocator's pages of 64 KiB waste little.
const SEGMENT_ROWS: usize = 191;

type Segment = [EcoBytes; SEGMENT_ROWS];

static EMPTY: EcoBytes = EcoBytes::new();

/// Cloning is a cheap, frozen copy.
#[derive(Clone, Default)]
pub(crate) struct Column {
    /// A segment exists only once one of its cells has been written.
    segments: Vec<Option<Arc<Segment>>>,
    /// The cells that are not empty.
    filled: usize,
    content_bytes: usize,
    memory_bytes: usize,
}

impl Column {
    #[inline]
    pub fn get(&self, row: usize) -> &EcoBytes {
        match self.segments.get(row / SEGMENT_ROWS) {
            Some(Some(segment)) => &segment[row % SEGMENT_ROWS],
            _ => &EMPTY,
        }
    }

    /// Brings the rows' cells into the processor's cache, and then the buffers of those that have one.
    pub fn fetch_ahead(&self, rows: &[usize]) {
        if rows.iter().filter(|&&row| !self.get(row).is_inline()).count() > 0 {
            // A buffer's capacity lies just before its bytes, and every edit reads it.
            let ends = |cell: &EcoBytes| {
                cell.capacity() ^ cell.get(cell.len() / 2).zip(cell.last()).map_or(0, |(a, b)| usize::from(a ^ b))
            };
            black_box(rows.iter().fold(0, |sum, &row| sum ^ ends(self.get(row))));
        }
    }

    #[inline(always)]
    pub fn edit<T>(&mut self, row: usize, change: impl FnOnce(&mut EcoBytes) -> T) -> T {
        if self.segments.len() <= row / SEGMENT_ROWS {
            self.segments.resize(row / SEGMENT_ROWS + 1, None);
        }
        let segment = self.segments[row / SEGMENT_ROWS].get_or_insert_with(|| {
            self.memory_bytes += size_of::<Segment>();
            new_segment()
        });
        if !segment.is_unique() {
            unshare(segment);
        }
        let cell = &mut Arc::get_mut(segment).expect("nothing else has the segment")[row % SEGMENT_ROWS];
        let (length, memory) = (cell.len(), spilled_bytes(cell));
        let result = change(cell);
        self.filled = self.filled + usize::from(!cell.is_empty()) - usize::from(length != 0);
        self.content_bytes = self.content_bytes + cell.len() - length;
        self.memory_bytes = self.memory_bytes + spilled_bytes(cell) - memory;
        result
    }

    #[inline(always)]
    pub fn set(&mut self, row: usize, cell: EcoBytes) {
        if !cell.is_empty() || !self.get(row).is_empty() {
            self.edit(row, |old| *old = cell);
        }
    }

    /// Moves the cell of the last row to `row`, and drops what was there.
    #[inline]
    pub fn swap_remove(&mut self, row: usize, last: usize) {
        if self.filled > 0 {
            let moved = if self.get(last).is_empty() { EcoBytes::new() } else { self.edit(last, std::mem::take) };
            if row != last {
                self.set(row, moved);
            }
        }
        // One spare segment stays, so that a table at the edge of a segment does not keep making and freeing it.
        while self.segments.len() > last / SEGMENT_ROWS + 2 {
            self.memory_bytes -= self.segments.pop().flatten().map_or(0, |_| size_of::<Segment>());
        }
    }

    pub fn filled(&self) -> usize {
        self.filled
    }

    pub fn content_bytes(&self) -> usize {
        self.content_bytes
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }
}

#[cold]
fn new_segment() -> Arc<Segment> {
    Arc::new([const { EcoBytes::new() }; SEGMENT_ROWS])
}

#[cold]
fn unshare(segment: &mut Arc<Segment>) {
    Arc::make_mut(segment);
}

/// What a cell takes outside its segment: its buffer, that buffer's header, and the allocator's rounding.
#[inline]
fn spilled_bytes(cell: &EcoBytes) -> usize {
    if cell.is_inline() { 0 } else { cell.capacity() + 24 }
}
