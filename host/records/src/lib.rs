//! Typed record batches, and the formats that they are read from and written to.
//!
//! A [`Decoder`] turns JSON lines or CSV into a [`Table`] of the fields that a job needs, once. From there on records
//! stay in columns, in the layout that guests see, until a [`JsonEncoder`] writes them out.

mod column;
mod decode;
mod encode;
mod format;
mod key;
mod number;
mod schema;
mod table;
mod text;
mod time;

pub use column::{Column, InvalidColumn};
pub use decode::{BadRecord, Decoded, Decoder, Message, Messages, Projection};
pub use encode::JsonEncoder;
pub use format::{CsvHeader, Format};
pub use key::key_column;
pub use schema::{Field, Scalar, ValueType};
pub use table::Table;
pub use text::Printable;
pub use time::{TimeFormat, TimeParser, Timestamp, Zone, retry_pauses};
