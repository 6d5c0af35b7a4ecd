//! The `output` interface.

use std::sync::Arc;

use weir_records::{Column, Scalar, Table};

use super::{Session, misuse};
use crate::Emitted;
use crate::bindings::weir::operator::{output, types as wit};

/// What one call to `emit` costs the host, however few its rows.
const EMIT_OVERHEAD_BYTES: usize = 128;

impl output::Host for Session {
    fn emit(&mut self, output: u32, rows: wit::Table, origins: Vec<u8>) -> wasmtime::Result<()> {
        let output = output as usize;
        let Some(described) = self.descriptor.outputs.get(output) else {
            return misuse(format!("there is no output {output}"));
        };
        let invalid = |problem: &str| misuse(format!("output `{}`: {problem}", described.name));

        let (count, call) = (rows.rows as usize, &self.call.origins);
        let call_rows: Vec<u32> = origins.as_chunks().0.iter().map(|&row| u32::from_le_bytes(row)).collect();
        if origins.len() != 4 * count
            || !call_rows.is_sorted()
            || call_rows.last().is_some_and(|&row| row as usize >= call.len())
        {
            return invalid("each row needs an origin among the call's rows, in ascending order");
        }
        if rows.columns.len() != described.fields.len() {
            return invalid("each field needs one column");
        }
        let columns = described.fields.iter().zip(rows.columns);
        let columns = columns
            .map(|(field, column)| Column::from_buffers(field, count, [column.present, column.ends, column.data]));
        let table = match columns.collect() {
            Ok(columns) => Table::new(count, columns),
            Err(problem) => return invalid(&problem.to_string()),
        };
        if let ([field], [lines]) = (&described.fields[..], table.columns())
            && field.is_payload()
            && field.scalar != Scalar::Json
            && (0..count).any(|row| lines.value(row).contains(&b'\n'))
        {
            return invalid("a payload is written as one line, so it cannot hold a line break");
        }

        self.transaction.emitted_bytes +=
            table.bytes() + origins.len() + EMIT_OVERHEAD_BYTES * (1 + table.columns().len());
        self.transaction.emitted.push(Emitted { output, table, call_rows, call: Arc::clone(call) });
        self.check_growth()
    }
}
