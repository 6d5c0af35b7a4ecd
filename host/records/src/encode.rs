//! Tables as JSON lines.

use std::io::Write;
use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::text::{append_json_string, append_span, needs_escape};
use crate::{Column, Field, Scalar, Table, Timestamp};

/// Writes rows as compact JSON, one a line, with fields in declared order.
#[derive(Debug, Clone)]
pub struct JsonEncoder {
    /// The text between values, with slack at the end so that [`append_span`] can copy it in blocks.
    literals: Vec<u8>,
    /// What comes before each field's value, in `literals`.
    prefixes: Vec<Range<usize>>,
    suffix: Range<usize>,
    /// Whether the one field is written as it is, and not as a JSON value.
    verbatim: bool,
}

/// How a column is written, decided once for all its rows.
#[derive(Clone, Copy)]
enum Style {
    Int,
    UnescapedText,
    Verbatim,
    General,
}

impl JsonEncoder {
    /// An encoder for rows of the given fields. A lone payload field is written as the whole line.
    pub fn new(fields: &[Field]) -> Self {
        Self::wrapped(fields, None)
    }

    /// An encoder whose lines say which output they belong to, for outputs that share a stream.
    pub fn labelled(fields: &[Field], output: &str) -> Self {
        Self::wrapped(fields, Some(output))
    }

    fn wrapped(fields: &[Field], output: Option<&str>) -> Self {
        let is_payload = matches!(fields, [only] if only.is_payload());
        let mut literals = Vec::new();
        if let Some(output) = output {
            literals.extend_from_slice(b"{\"output\":");
            append_json_string(&mut literals, output.as_bytes());
            literals.extend_from_slice(b",\"row\":");
        }
        literals.extend((!is_payload).then_some(b'{'));
        let mut prefixes = Vec::new();
        let mut start = 0;
        for field in fields {
            if !is_payload {
                literals.extend((!prefixes.is_empty()).then_some(b','));
                append_json_string(&mut literals, field.name.as_bytes());
                literals.push(b':');
            }
            prefixes.push(start..literals.len());
            start = literals.len();
        }
        literals.extend((!is_payload).then_some(b'}'));
        literals.extend(output.map(|_| b'}'));
        literals.push(b'\n');
        let suffix = start..literals.len();
        literals.extend_from_slice(&[0; 32]);
        let verbatim = is_payload && output.is_none() && matches!(fields[0].scalar, Scalar::Text | Scalar::Bytes);
        Self { literals, prefixes, suffix, verbatim }
    }

    /// Appends a line for each row of `table`.
    pub fn encode(&self, table: &Table, out: &mut Vec<u8>) {
        out.reserve(table.bytes() + table.rows() * self.suffix.end);
        self.encode_each(table, out, |_, _| {});
    }

    /// As [`Self::encode`], calling `after_row` with each row's number once its line has been appended.
    pub fn encode_each(&self, table: &Table, out: &mut Vec<u8>, mut after_row: impl FnMut(usize, &mut Vec<u8>)) {
        let columns = table.columns().iter().zip(&self.prefixes);
        let plan: Vec<_> = columns.map(|(column, prefix)| (column, prefix, self.style(column))).collect();
        for row in 0..table.rows() {
            for &(column, prefix, style) in &plan {
                append_span(out, &self.literals, prefix.clone());
                match style {
                    _ if !column.is_present(row) => out.extend_from_slice(b"null"),
                    Style::Int => append_int(out, column.int(row)),
                    Style::UnescapedText => {
                        out.push(b'"');
                        append_span(out, column.data(), column.span(row));
                        out.push(b'"');
                    }
                    Style::Verbatim => out.extend_from_slice(column.value(row)),
                    Style::General => append_value(out, column, row),
                }
            }
            append_span(out, &self.literals, self.suffix.clone());
            after_row(row, out);
        }
    }

    /// Appends the line for a payload that is JSON already, where the encoder's one field is the payload.
    pub fn encode_payload(&self, json: &[u8], out: &mut Vec<u8>) {
        out.extend_from_slice(&self.literals[..self.suffix.start]);
        append_on_one_line(out, json);
        out.extend_from_slice(&self.literals[self.suffix.clone()]);
    }

    fn style(&self, column: &Column) -> Style {
        // Without an early exit, the compiler checks many bytes at a time.
        let has_escapes = || column.data().iter().fold(false, |found, &byte| found | needs_escape(byte));
        match column.scalar() {
            _ if self.verbatim => Style::Verbatim,
            Scalar::Int => Style::Int,
            Scalar::Text if !has_escapes() => Style::UnescapedText,
            _ => Style::General,
        }
    }
}

impl Column {
    /// A value that is present, as an output would have it.
    pub fn json(&self, row: usize) -> String {
        let mut json = Vec::new();
        append_value(&mut json, self, row);
        String::from_utf8(json).expect("a column's values are valid")
    }
}

#[inline]
fn append_int(out: &mut Vec<u8>, int: i64) {
    out.extend_from_slice(itoa::Buffer::new().format(int).as_bytes());
}

fn append_value(out: &mut Vec<u8>, column: &Column, row: usize) {
    let quoted = match column.scalar() {
        Scalar::Text => return append_json_string(out, column.value(row)),
        Scalar::Bytes | Scalar::Timestamp => true,
        // JSON has no number for these, and null would lose them.
        Scalar::Float => !column.float(row).is_finite(),
        Scalar::Bool | Scalar::Int | Scalar::Decimal | Scalar::Json => false,
    };
    out.extend(quoted.then_some(b'"'));
    append_plain(out, column, row);
    out.extend(quoted.then_some(b'"'));
}

/// Appends a value's text, without quotes.
pub(crate) fn append_plain(out: &mut Vec<u8>, column: &Column, row: usize) {
    let value = column.value(row);
    match column.scalar() {
        Scalar::Text | Scalar::Decimal => out.extend_from_slice(value),
        Scalar::Bool => out.extend_from_slice(if value == [0] { b"false" } else { b"true" }),
        Scalar::Int => append_int(out, column.int(row)),
        Scalar::Float => out.extend_from_slice(zmij::Buffer::new().format(column.float(row)).as_bytes()),
        Scalar::Bytes => out.extend_from_slice(BASE64_STANDARD.encode(value).as_bytes()),
        Scalar::Timestamp => write!(out, "{}", Timestamp(column.int(row))).expect("writing to memory cannot fail"),
        Scalar::Json => append_on_one_line(out, value),
    }
}

/// In valid JSON a line break can only be white space, and it would end the line early.
fn append_on_one_line(out: &mut Vec<u8>, json: &[u8]) {
    out.extend(json.iter().filter(|byte| !matches!(byte, b'\n' | b'\r')));
}
