//! Write weir operators in Rust.
//!
//! An operator is a plain function of one record. Rows are structs, states are constants, and [`operator!`] tells
//! the host about them. `weir build` turns the crate into a component.
//!
//! ```
//! use weir_sdk::{Context, Result, Row, ValueState};
//!
//! #[derive(Row)]
//! struct Txn {
//!     amount: i64,
//! }
//!
//! #[derive(Row)]
//! struct Update<'a> {
//!     account: &'a str,
//!     balance: i64,
//! }
//!
//! const BALANCE: ValueState<i64> = ValueState::new("balance");
//!
//! fn process(ctx: &Context, txn: Txn) -> Result<()> {
//!     let balance = BALANCE.get(ctx)?.unwrap_or(0) + txn.amount;
//!     BALANCE.set(ctx, balance)?;
//!     ctx.emit(Update { account: ctx.key(), balance })
//! }
//!
//! weir_sdk::operator! {
//!     inputs: { txns: process },
//!     outputs: { balances: Update<'_> },
//!     states: [BALANCE],
//! }
//! # fn main() {}
//! ```
//!
//! The SDK runs the function over a whole batch, and crosses into the host a few times per batch. Keep nothing in
//! statics: the host may replace the instance between any two batches.

mod cache;
mod context;
#[allow(missing_docs, reason = "public only for the macros")]
mod dispatch;
mod error;
pub mod log;
mod packed;
mod row;
mod scalar;
mod state;
mod time;
mod view;

#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks, reason = "generated")]
#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        pub_export_macro: true,
        default_bindings_module: "::weir_sdk::bindings",
    });
}

/// What the macros expand to.
#[doc(hidden)]
pub mod plumbing {
    pub use crate::bindings::weir::operator::types::{
        Column, Descriptor, Field as FieldDescriptor, OutputDescriptor, Table, ValueType,
    };
    pub use crate::dispatch::*;
    pub use crate::row::in_field;
    pub use crate::state::Declared;
}

pub use context::{Context, Output};
pub use error::{Error, Result};
pub use row::{Field, Row};
#[cfg(feature = "decimal")]
pub use rust_decimal::Decimal;
#[cfg(feature = "json")]
pub use scalar::Json;
pub use scalar::{MapKey, Scalar, Value};
pub use state::{Aggregate, AggregatingState, ListState, MapState, ReducingState, Ttl, ValueState};
pub use time::{TimeDomain, Timer, Timestamp, Window};
/// Makes a struct a row of an input or an output and, if it borrows nothing, a value of state.
///
/// Each field is a [`Scalar`] or an `Option` of one. An input needs only the fields that the operator reads.
///
/// ```
/// use weir_sdk::{Row, Timestamp};
///
/// #[derive(Row)]
/// struct Quake<'a> {
///     #[row(name = "properties.place")]
///     place: &'a str,
///     #[row(name = "properties.mag")]
///     magnitude: Option<f64>,
///     /// The whole record, as it was read.
///     #[row(payload)]
///     line: &'a str,
/// }
/// ```
pub use weir_sdk_macros::Row;
