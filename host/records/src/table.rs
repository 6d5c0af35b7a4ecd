//! Rows as columns.

use crate::Column;

/// Rows, as a column for each field. A table may have rows and no columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    rows: usize,
    columns: Vec<Column>,
}

impl Table {
    /// A table of the given columns.
    ///
    /// # Panics
    /// If a column has another number of rows.
    pub fn new(rows: usize, columns: Vec<Column>) -> Self {
        assert!(columns.iter().all(|column| column.rows() == rows), "every column of a table has {rows} rows");
        Self { rows, columns }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The columns, in field order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The size of the columns' buffers.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Column::bytes).sum()
    }
}
