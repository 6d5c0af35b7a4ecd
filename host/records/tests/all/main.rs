//! Tests of decoding and encoding, through the crate's public interface.

mod columns;
mod csv;
mod json;
mod messages;
mod numbers;
mod time;

use std::sync::Arc;

use weir_records::{CsvHeader, Decoded, Decoder, Field, Format, JsonEncoder, Projection, Table, TimeParser};

/// Each record of `chunk` as it is encoded again, or the reason why it is bad.
fn round_trip(format: &Format, fields: &[Field], chunk: &[u8]) -> Vec<String> {
    encode_again(fields, |decoder| decoder.decode(format, chunk).unwrap())
}

fn encode_again(fields: &[Field], decode: impl Fn(&Decoder) -> Decoded) -> Vec<String> {
    let mut projection = Projection::default();
    let positions: Vec<_> = fields.iter().map(|field| projection.field(field)).collect();
    let decoded = decode(&Decoder::new(projection, TimeParser::default()));
    let row = |row: u32| match decoded.bad.iter().find(|bad| bad.row == row) {
        Some(bad) => bad.to_string(),
        None => {
            let columns = positions.iter().map(|&column| decoded.table.columns()[column].take(&[row])).collect();
            let mut line = Vec::new();
            JsonEncoder::new(fields).encode(&Table::new(1, columns), &mut line);
            String::from_utf8(line).unwrap().trim_end().to_owned()
        }
    };
    (0..decoded.table.rows() as u32).map(row).collect()
}

/// The format of a CSV file, and its records.
fn split_header(file: &str) -> (Format, &[u8]) {
    let (header, length) = CsvHeader::find(file.as_bytes(), &[], true).unwrap();
    (Format::Csv(Arc::new(header)), &file.as_bytes()[length..])
}
