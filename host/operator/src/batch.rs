//! What goes into an operator, and what comes out.

use std::sync::Arc;

use weir_records::{Column, Table, Timestamp};

/// Records for one input. The columns may be shared with other tasks, as `rows` picks this task's.
#[derive(Debug, Clone)]
pub struct Batch<'a> {
    /// The input's position in the descriptor.
    pub input: usize,
    /// A column for each of the input's fields.
    pub columns: Vec<&'a Column>,
    /// Each row's key, as text, unless the stream has none.
    pub keys: Option<&'a Column>,
    /// Each row's event time, or nothing.
    pub times: &'a [Timestamp],
    /// Each row's watermark, or nothing. The operator's own counts where it is higher.
    pub watermarks: &'a [Timestamp],
    /// The rows that are still to be handled, in order.
    pub rows: &'a [u32],
}

/// What one transaction did, besides changing state.
#[derive(Debug, Default)]
pub struct Effects {
    /// The rows that it emitted.
    pub emitted: Vec<Emitted>,
    /// The batch's rows that came too late for any window.
    pub late: Vec<u32>,
    /// The record that failed, if that is all that happened. Its effects have been undone.
    pub rejected: Option<Rejected>,
}

/// A record that the operator cannot handle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rejected {
    /// Its row in the batch.
    pub row: u32,
    /// The guest's message.
    pub cause: String,
}

/// Rows on one output.
#[derive(Debug)]
pub struct Emitted {
    /// The output's position in the descriptor.
    pub output: usize,
    /// The rows.
    pub table: Table,
    /// For each row, a position in `call`.
    pub(crate) call_rows: Vec<u32>,
    pub(crate) call: Arc<[Origin]>,
}

/// What an emitted row inherits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// The batch's row that gave rise to it, unless a timer or a window did.
    pub row: Option<u32>,
    /// Its event time; [`Timestamp::MIN`] if it has none.
    pub time: Timestamp,
    /// Its watermark.
    pub watermark: Timestamp,
}

impl Emitted {
    /// The origin of each row.
    pub fn origins(&self) -> impl ExactSizeIterator<Item = Origin> {
        self.call_rows.iter().map(|&row| self.call[row as usize])
    }
}

impl Batch<'_> {
    /// Where a row comes from, under an operator whose watermark is `floor`.
    #[inline]
    pub(crate) fn origin(&self, row: u32, floor: Timestamp) -> Origin {
        let time = self.times.get(row as usize).copied().unwrap_or(Timestamp::MIN);
        Origin {
            row: Some(row),
            time,
            watermark: self.watermarks.get(row as usize).map_or(floor, |&own| own.max(floor)),
        }
    }
}
