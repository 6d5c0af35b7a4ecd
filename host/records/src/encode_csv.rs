//! Tables as CSV that a spreadsheet can open safely.

use crate::encode::append_plain;
use crate::number::is_json_number;
use crate::text::append_span;
use crate::{Column, Field, Scalar, Table};

/// Writes rows as RFC 4180 records that end in LF, with fields in declared order.
///
/// An absent value is an empty cell. Text that a spreadsheet would take for a formula gets an apostrophe before it.
#[derive(Debug, Clone)]
pub struct CsvEncoder {
    header: Vec<u8>,
}

/// How a column is written, decided once for all its rows.
#[derive(Clone, Copy)]
enum Style {
    Int,
    /// Text with no byte that could need quotes.
    SimpleText,
    General,
}

impl CsvEncoder {
    /// An encoder for rows of the given fields, unless they have no names to make a header of.
    pub fn new(fields: &[Field]) -> Option<Self> {
        let mut header = Vec::new();
        for field in fields {
            append_cell(&mut header, field.name.as_bytes());
            header.push(b',');
        }
        *header.last_mut()? = b'\n';
        (!fields.iter().any(Field::is_payload)).then_some(Self { header })
    }

    /// The line that goes before the first row.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// Appends a record for each row of `table`.
    pub fn encode(&self, table: &Table, out: &mut Vec<u8>) {
        out.reserve(table.bytes() + table.rows() * table.columns().len());
        let plan: Vec<_> = table.columns().iter().map(|column| (column, style(column))).collect();
        let mut text = Vec::new();
        for row in 0..table.rows() {
            for &(column, style) in &plan {
                match style {
                    // Readers pass over a blank line.
                    _ if !column.is_present(row) => out.extend_from_slice(if plan.len() == 1 { b"\"\"" } else { b"" }),
                    Style::Int => out.extend_from_slice(itoa::Buffer::new().format(column.int(row)).as_bytes()),
                    Style::SimpleText if has_simple_ends(column.value(row)) => {
                        append_span(out, column.data(), column.span(row));
                    }
                    Style::SimpleText | Style::General => {
                        text.clear();
                        append_plain(&mut text, column, row);
                        append_cell(out, &text);
                    }
                }
                out.push(b',');
            }
            out.pop();
            out.push(b'\n');
        }
    }
}

fn style(column: &Column) -> Style {
    match column.scalar() {
        Scalar::Int => Style::Int,
        Scalar::Text if !has_separator(column.data()) => Style::SimpleText,
        _ => Style::General,
    }
}

/// The semicolon and the tab count, since a spreadsheet that splits at those would start a new cell there.
fn has_separator(text: &[u8]) -> bool {
    // Without an early exit, the compiler checks many bytes at a time.
    text.iter().fold(false, |found, &byte| found | (byte < b' ') | (byte == b'"') | (byte == b',') | (byte == b';'))
}

#[inline]
fn has_simple_ends(text: &[u8]) -> bool {
    !matches!(text, [] | [b' ' | b'=' | b'+' | b'-' | b'@', ..] | [.., b' '])
}

fn append_cell(out: &mut Vec<u8>, text: &[u8]) {
    if has_simple_ends(text) && !has_separator(text) || is_json_number(text) {
        return out.extend_from_slice(text);
    }
    let is_formula =
        matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', ..]) || matches!(text, [b'\t' | b'\r', ..]);
    out.push(b'"');
    out.extend(is_formula.then_some(b'\''));
    for &byte in text {
        out.extend((byte == b'"').then_some(byte));
        out.push(byte);
    }
    out.push(b'"');
}
