//! Typed record batches, and the formats that they are read from and written to.
//!
//! A [`Decoder`] turns JSON lines or CSV into a [`Table`] of the fields that a job needs, once. From there on records
//! stay in columns, in the layout that guests see, until a [`JsonEncoder`] or a [`CsvEncoder`] writes them out.

mod column;
mod dates;
mod decode;
mod encode;
mod encode_csv;
mod format;
mod header;
mod key;
mod notation;
mod number;
mod schema;
mod table;
mod text;
mod time;

pub use column::{Column, InvalidColumn};
pub use decode::{BadRecord, Decoded, Decoder, Message, Messages, Projection};
pub use encode::JsonEncoder;
pub use encode_csv::CsvEncoder;
pub use format::Format;
pub use header::CsvHeader;
pub use key::key_column;
pub use notation::DecimalMark;
pub use schema::{Field, Scalar, ValueType};
pub use table::Table;
pub use text::Printable;
pub use time::{TimeFormat, TimeParser, Timestamp, Zone, retry_pauses};
