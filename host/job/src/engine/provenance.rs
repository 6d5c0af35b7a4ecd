//! Where a batch's records come from, so that one of them can be named, kept or put in order.

use std::borrow::Cow;

use weir_connectors::Place;
use weir_records::{Field, JsonEncoder, Table};

use super::merge::Order;
use super::step::SourceRecords;
use crate::BadRecord;

#[derive(Clone, Copy)]
pub(crate) enum Provenance<'a> {
    /// They are the step's input records.
    Source(&'a SourceRecords),
    /// An upstream stage has emitted them.
    Upstream { fields: &'a [Field], table: &'a Table, orders: &'a [Order] },
}

impl<'a> Provenance<'a> {
    pub fn order(self, row: u32) -> Order {
        match self {
            Self::Source(_) => row.into(),
            Self::Upstream { orders, .. } => orders[row as usize],
        }
    }

    /// A record as it was read, or as JSON if an upstream stage has emitted it.
    pub fn record(self, row: u32) -> Cow<'a, [u8]> {
        match self {
            Self::Source(source) => source.raw(row).into(),
            Self::Upstream { .. } => self.json(row),
        }
    }

    pub fn json(self, row: u32) -> Cow<'a, [u8]> {
        match self {
            // Only a tombstone is empty and not bad.
            Self::Source(source) if source.raw(row).is_empty() => b"null".into(),
            Self::Source(source) => source.chunk.format.to_json(source.raw(row)),
            Self::Upstream { fields, table, .. } => {
                let columns = table.columns().iter().map(|column| column.take(&[row])).collect();
                let mut line = Vec::new();
                JsonEncoder::new(fields).encode(&Table::new(1, columns), &mut line);
                line.pop();
                line.into()
            }
        }
    }
}

/// Finds the lines of rows that are asked for in order, in one pass over their chunk.
#[derive(Default)]
pub(crate) struct LineFinder(Option<(usize, u64)>);

impl LineFinder {
    /// The place of the input record with this order. What a timer has emitted has none.
    pub fn place(&mut self, source: &SourceRecords, order: Order) -> Option<Place> {
        let offset = *source.offsets.get(usize::try_from(order).ok()?)? as usize;
        if let Some(place) = source.chunk.place_of_message(order as u32) {
            return Some(place);
        }
        let line = source.chunk.line_at(offset, self.0);
        self.0 = Some((offset, line));
        Some(Place::Line { file: source.chunk.split_name.to_string(), line })
    }

    /// A record that could not be decoded, with its place and its text.
    pub fn explain(&mut self, source: &SourceRecords, bad: weir_records::BadRecord) -> BadRecord {
        let (place, record) = (self.place(source, bad.row.into()), source.raw(bad.row).to_vec());
        BadRecord { place, operator: None, field: bad.field, cause: bad.cause, record, help: BadRecord::MEND }
    }
}
