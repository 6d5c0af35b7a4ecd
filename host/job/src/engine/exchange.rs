//! Routes records to tasks. All tasks share the columns, and each gets a list of its rows.

use std::borrow::Cow;

use weir_operator::Batch;
use weir_records::{Column, Scalar, Table, Timestamp, key_column};
use weir_state::KeyGroup;

use crate::plan::Edge;

/// Rows of one stream.
pub(crate) struct Records {
    pub table: Table,
    /// Each row's event time, or nothing.
    pub times: Vec<Timestamp>,
    /// Each row's watermark, or nothing.
    pub watermarks: Vec<Timestamp>,
}

/// Which task gets which rows along one edge.
pub(crate) struct Routes {
    /// The keys, unless they are a column of the records as it is.
    own_keys: Option<Column>,
    /// The optional fields that the stream lacks, in order.
    absent: Vec<Column>,
    /// A list for each task, or one for all.
    rows: Vec<Vec<u32>>,
}

impl Routes {
    /// Routes some of the rows. With no key, they stay with the task `from`, or else are shared out in runs.
    pub fn new(edge: &Edge, table: &Table, rows: Vec<u32>, parallelism: usize, from: Option<usize>) -> Self {
        let parts: Vec<_> = edge.key_columns.iter().map(|&column| &table.columns()[column]).collect();
        let keys = (!parts.is_empty()).then(|| key_column(&parts));
        let rows = match (&keys, from) {
            _ if edge.is_broadcast || parallelism == 1 => vec![rows],
            (Some(keys), _) => {
                let likely = rows.len() / parallelism + rows.len() / (8 * parallelism);
                let mut by_task: Vec<_> = (0..parallelism).map(|_| Vec::with_capacity(likely)).collect();
                rows.into_iter()
                    .for_each(|row| by_task[KeyGroup::of(keys.value(row as usize)).owner(parallelism)].push(row));
                by_task
            }
            (None, Some(from)) => {
                (0..parallelism).map(|task| if task == from { rows.clone() } else { Vec::new() }).collect()
            }
            (None, None) => {
                let mut runs = rows.chunks(rows.len().div_ceil(parallelism).max(1));
                (0..parallelism).map(|_| runs.next().unwrap_or_default().to_vec()).collect()
            }
        };
        Self::with_keys(edge, table, keys.filter(|keys| matches!(keys, Cow::Owned(_))).map(Cow::into_owned), rows)
    }

    /// Routes to one task a table of rows that have been routed before, each given by its routes and its row there.
    pub fn of_gathered<'a>(
        edge: &Edge,
        table: &Table,
        sources: impl ExactSizeIterator<Item = (&'a Self, usize)> + Clone,
    ) -> Self {
        let has_own_keys = sources.clone().all(|(routes, _)| routes.own_keys.is_some());
        let keys = sources.map(|(routes, row)| (routes.own_keys.as_ref().expect("each has its keys"), row));
        let own_keys = has_own_keys.then(|| Column::gather(Scalar::Text, keys));
        Self::with_keys(edge, table, own_keys, vec![(0..table.rows() as u32).collect()])
    }

    fn with_keys(edge: &Edge, table: &Table, own_keys: Option<Column>, rows: Vec<Vec<u32>>) -> Self {
        let lacking = edge.columns.iter().filter_map(|column| column.err());
        Self { own_keys, absent: lacking.map(|scalar| Column::absent(scalar, table.rows())).collect(), rows }
    }

    /// One task's rows, as its operator's input at `position` takes them.
    pub fn batch<'a>(&'a self, edge: &Edge, position: usize, records: &'a Records, task: usize) -> Batch<'a> {
        let (columns, mut absent) = (records.table.columns(), self.absent.iter());
        Batch {
            input: position,
            columns: edge
                .columns
                .iter()
                .filter_map(|column| column.map_or_else(|_| absent.next(), |at| Some(&columns[at])))
                .collect(),
            keys: self.keys(edge, records),
            times: &records.times,
            watermarks: &records.watermarks,
            rows: self.rows_of(task),
        }
    }

    /// Each row's key, unless the edge has none.
    pub fn keys<'a>(&'a self, edge: &Edge, records: &'a Records) -> Option<&'a Column> {
        self.own_keys.as_ref().or_else(|| Some(&records.table.columns()[*edge.key_columns.first()?]))
    }

    pub fn rows_of(&self, task: usize) -> &[u32] {
        &self.rows[task.min(self.rows.len() - 1)]
    }
}
