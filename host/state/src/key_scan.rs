//! Lists the keys that hold a state, while that state is being changed.

use crate::address::Address;
use crate::spec::ColumnId;
use crate::table::Column;
use crate::{Result, Scope, StateId, Store, TimeDomain};

/// A position among the keys that held a state when the scan began.
pub struct KeyScan(Position);

/// A key that holds state, in a window if its operator has those.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredKey {
    /// The key.
    pub key: Vec<u8>,
    /// The number that tells its windows apart.
    pub window: Option<i64>,
}

impl StoredKey {
    /// What to open its slot with.
    pub fn scope(&self) -> Scope<'_> {
        self.window.map_or(Scope::Key(&self.key), |window| Scope::Window(&self.key, window))
    }

    pub(crate) fn of_row(row_key: &[u8]) -> Option<Self> {
        match Address::parse(row_key).scope()? {
            Scope::Key(key) => Some(Self { key: key.to_vec(), window: None }),
            Scope::Window(key, window) => Some(Self { key: key.to_vec(), window: Some(window) }),
            Scope::Task => None,
        }
    }
}

enum Position {
    /// In a frozen copy of the table.
    Table { keys: Column, cells: Column, rows: std::ops::Range<usize> },
    /// In the database, from a database key on.
    Disk { column: ColumnId, from: Vec<u8> },
}

impl Store {
    /// Starts a scan, between transactions. Until it ends, change the state of no key that it has yet to give.
    pub fn scan_keys(&mut self, state: StateId) -> Result<KeyScan> {
        self.scan_column(state.into())
    }

    /// As [`Self::scan_keys`], for the keys that have timers.
    pub fn scan_timer_keys(&mut self, domain: TimeDomain) -> Result<KeyScan> {
        self.scan_column(domain.into())
    }

    fn scan_column(&mut self, column: ColumnId) -> Result<KeyScan> {
        let horizons = self.horizons();
        match self.cells.disk.as_mut().filter(|disk| disk.has_evicted()) {
            Some(disk) => {
                disk.write_back_and_wait(&mut self.cells.table, &horizons)?;
                Ok(KeyScan(Position::Disk { column, from: Vec::new() }))
            }
            None => Ok(self.scan_table(column)),
        }
    }

    /// Up to `limit` keys that may hold a state. Unlike a scan, this never waits for the database to be written to.
    pub fn some_keys(&self, state: StateId, limit: usize) -> Result<Vec<StoredKey>> {
        let column = ColumnId::from(state);
        let mut keys = self.next_keys(&mut self.scan_table(column), limit)?;
        if keys.len() < limit && self.cells.disk.as_ref().is_some_and(|disk| disk.has_evicted()) {
            keys.extend(self.next_keys(&mut KeyScan(Position::Disk { column, from: Vec::new() }), limit - keys.len())?);
        }
        Ok(keys)
    }

    fn scan_table(&self, column: ColumnId) -> KeyScan {
        let table = &self.cells.table;
        let (keys, cells) = (table.keys().clone(), table.columns()[column.0].clone());
        KeyScan(Position::Table { keys, cells, rows: 0..table.rows() })
    }

    /// The next keys, at most `limit` and none at the end. What they hold may have expired.
    pub fn next_keys(&self, scan: &mut KeyScan, limit: usize) -> Result<Vec<StoredKey>> {
        match (&mut scan.0, &self.cells.disk) {
            (Position::Table { keys, cells, rows }, _) => {
                let filled = rows.filter(|&row| !cells.get(row).is_empty());
                Ok(filled.filter_map(|row| StoredKey::of_row(keys.get(row))).take(limit).collect())
            }
            (Position::Disk { column, from }, Some(disk)) => {
                let mut found = Vec::new();
                disk.scan_row_keys(*column, from, |row_key| {
                    found.extend(StoredKey::of_row(row_key));
                    found.len() < limit
                })?;
                Ok(found)
            }
            (Position::Disk { .. }, None) => unreachable!("a scan belongs to the store that began it"),
        }
    }
}
