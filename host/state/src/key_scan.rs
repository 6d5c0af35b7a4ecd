//! Lists the keys that hold a state, while that state is being changed.

use crate::address::Address;
use crate::spec::ColumnId;
use crate::table::Column;
use crate::{Result, StateId, Store};

/// A position among the keys that held a state when the scan began.
pub struct KeyScan(Position);

enum Position {
    /// In a frozen copy of the table.
    Table { keys: Column, cells: Column, rows: std::ops::Range<usize> },
    /// In the database, from a database key on.
    Disk { column: ColumnId, from: Vec<u8> },
}

impl Store {
    /// Starts a scan, between transactions. Until it ends, change the state of no key that it has yet to give.
    pub fn scan_keys(&mut self, state: StateId) -> Result<KeyScan> {
        let (column, horizons) = (ColumnId::from(state), self.horizons());
        let table = &mut self.cells.table;
        Ok(KeyScan(match self.cells.disk.as_mut().filter(|disk| disk.has_evicted()) {
            Some(disk) => {
                disk.write_back_and_wait(table, &horizons)?;
                Position::Disk { column, from: Vec::new() }
            }
            None => Position::Table {
                keys: table.keys().clone(),
                cells: table.columns()[column.0].clone(),
                rows: 0..table.rows(),
            },
        }))
    }

    /// The next keys, at most `limit` and none at the end. What they hold may have expired.
    pub fn next_keys(&self, scan: &mut KeyScan, limit: usize) -> Result<Vec<Vec<u8>>> {
        let user_key = |row_key: &[u8]| Address::parse(row_key).as_key().map(<[u8]>::to_vec);
        match (&mut scan.0, &self.cells.disk) {
            (Position::Table { keys, cells, rows }, _) => {
                let filled = rows.filter(|&row| !cells.get(row).is_empty());
                Ok(filled.filter_map(|row| user_key(keys.get(row))).take(limit).collect())
            }
            (Position::Disk { column, from }, Some(disk)) => {
                let mut found = Vec::new();
                disk.scan_row_keys(*column, from, |row_key| {
                    found.extend(user_key(row_key));
                    found.len() < limit
                })?;
                Ok(found)
            }
            (Position::Disk { .. }, None) => unreachable!("a scan belongs to the store that began it"),
        }
    }
}
