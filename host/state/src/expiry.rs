//! What a TTL means for an access, and the sweep that reclaims what has expired.

use ecow::EcoBytes;
use weir_records::Timestamp;

use crate::cell::{self, Header, Layout};
use crate::spec::ColumnId;
use crate::table::Table;
use crate::{StateId, StateKind, StateSpec, Ttl};

/// One access to one state of one slot.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Life {
    pub column: ColumnId,
    pub layout: Layout,
    /// Stamps at or before this have expired.
    pub horizon: Timestamp,
    /// What a write is stamped with.
    pub stamp: Timestamp,
    pub refresh_on_read: bool,
    pub return_expired: bool,
}

impl Life {
    #[inline]
    pub fn endless(column: ColumnId, layout: Layout) -> Self {
        let (horizon, stamp) = (Timestamp::MIN, Timestamp::MAX);
        Self { column, layout, horizon, stamp, refresh_on_read: false, return_expired: false }
    }

    #[inline]
    pub fn limited(
        column: ColumnId,
        layout: Layout,
        ttl: Ttl,
        clock: Timestamp,
        access: Timestamp,
        root: &[u8],
    ) -> Self {
        let horizon = clock.plus(-ttl.millis);
        // A root's stamp never falls, so it bounds every stamp below it. Nothing is born expired.
        let stamp = access.max(cell::newest_stamp(root).unwrap_or(Timestamp::MIN)).max(horizon.plus(1));
        Self {
            column,
            layout,
            horizon,
            stamp,
            refresh_on_read: ttl.refresh_on_read,
            return_expired: ttl.return_expired,
        }
    }

    #[inline]
    pub fn is_expired(&self, stamp: Timestamp) -> bool {
        stamp <= self.horizon
    }

    #[inline]
    pub fn is_visible(&self, stamp: Timestamp) -> bool {
        self.return_expired || !self.is_expired(stamp)
    }

    /// Whether the cell holds something, and all of it has expired.
    #[inline]
    pub fn has_wholly_expired(&self, cell: &[u8]) -> bool {
        self.layout.stamped && cell::newest_stamp(cell).is_some_and(|newest| self.is_expired(newest))
    }

    /// The header of a new leaf or value.
    #[inline]
    pub fn header(&self) -> Header {
        Header { newest: self.layout.stamped.then_some(self.stamp), ..Header::default() }
    }

    /// Notes in a cell's header that something in it has been stamped.
    #[inline]
    pub fn stamp_header(&self, cell: &mut EcoBytes) {
        if self.layout.stamped {
            cell::set_stamp(cell, cell::HEADER_STAMP_END, self.stamp);
        }
    }
}

/// Copies cells without what has expired, and perhaps with other stamps or none.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rewrite {
    pub from: Layout,
    pub to: Layout,
    pub horizon: Timestamp,
    /// Replaces every stamp.
    pub restamp: Option<Timestamp>,
}

impl Rewrite {
    pub fn purge(layout: Layout, horizon: Timestamp) -> Self {
        Self { from: layout, to: layout, horizon, restamp: None }
    }

    /// Whether any of the cell has expired.
    pub fn drops_from(&self, cell: &[u8]) -> bool {
        let has_expired_entry = || self.from.entries(cell).any(|entry| entry.stamp <= self.horizon);
        cell::newest_stamp(cell).is_some_and(|newest| {
            self.from.stamped && (newest <= self.horizon || self.from.shape != StateKind::Value && has_expired_entry())
        })
    }

    pub fn apply(&self, cell: &[u8]) -> EcoBytes {
        let old = self.from.header(cell);
        if cell.is_empty() || old.newest.is_some_and(|newest| newest <= self.horizon) {
            return EcoBytes::new();
        }
        let header = Header { newest: self.restamp.or(old.newest).filter(|_| self.to.stamped), ..old };
        if self.from.shape == StateKind::Value {
            return header.with_body(self.from.body(cell));
        }
        let mut body = Vec::with_capacity(cell.len());
        for entry in self.from.entries(cell).filter(|entry| entry.stamp > self.horizon) {
            self.to.put_entry(&mut body, entry.key, entry.value, self.restamp.unwrap_or(entry.stamp));
        }
        // A list's root holds only its tail, so the list may go on in its pages.
        let leads_to_pages = self.from.shape == StateKind::List && header.pages.is_some();
        if body.is_empty() && !leads_to_pages { EcoBytes::new() } else { header.with_body(&body) }
    }
}

/// Goes round the table four times in each TTL, so that at most a fifth of a steady state has expired.
pub(crate) struct Sweep {
    pub column: ColumnId,
    pub ttl: Ttl,
    layout: Layout,
    horizon: Timestamp,
    next_row: usize,
    /// The rows that are owed a visit, for the time that has passed.
    owed_rows: f64,
}

impl Sweep {
    /// Bounds the pause that one run makes.
    const MOST_ROWS: usize = 1 << 15;

    pub fn of(state: StateId, spec: &StateSpec) -> Option<Self> {
        let layout = Layout { shape: spec.kind.shape(), stamped: true };
        Some(Self {
            column: state.into(),
            ttl: spec.ttl?,
            layout,
            horizon: Timestamp::MIN,
            next_row: 0,
            owed_rows: 0.0,
        })
    }

    pub fn is_behind(&self) -> bool {
        self.owed_rows >= 1.0
    }

    pub fn run(&mut self, table: &mut Table, horizon: Timestamp) {
        let elapsed = horizon.0.saturating_sub(std::mem::replace(&mut self.horizon, horizon).0);
        let rows = table.rows() as f64;
        self.owed_rows = (self.owed_rows + rows * 4.0 * elapsed as f64 / self.ttl.millis as f64).min(rows);
        let purge = Rewrite::purge(self.layout, horizon);
        let mut emptied = Vec::new();
        for _ in 0..(self.owed_rows as usize).min(Self::MOST_ROWS) {
            // Backwards, so that the rows which removal moves have all been visited.
            self.next_row = self.next_row.min(table.rows()).checked_sub(1).unwrap_or(table.rows() - 1);
            self.owed_rows -= 1.0;
            if purge.drops_from(table.cell(self.next_row, self.column)) {
                table.edit(self.next_row, self.column, |cell| *cell = purge.apply(cell));
                table.record_change(self.next_row, self.column);
                emptied.push(self.next_row);
            }
        }
        table.release(emptied);
    }
}
