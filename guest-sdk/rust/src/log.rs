//! The job's log. Use these in place of `println!`, which this target drops.
//!
//! ```no_run
//! weir_sdk::log::warn!("{} is over the limit", 42);
//! ```

#[doc(hidden)]
pub use crate::bindings::weir::operator::log::{Level, write};

#[doc(hidden)]
#[macro_export]
macro_rules! __debug {
    ($($format:tt)+) => { $crate::log::write($crate::log::Level::Debug, &format!($($format)+)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __info {
    ($($format:tt)+) => { $crate::log::write($crate::log::Level::Info, &format!($($format)+)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __warn {
    ($($format:tt)+) => { $crate::log::write($crate::log::Level::Warn, &format!($($format)+)) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __error {
    ($($format:tt)+) => { $crate::log::write($crate::log::Level::Error, &format!($($format)+)) };
}

/// Logs a line that is shown only with `--verbose`.
#[doc(inline)]
pub use __debug as debug;
/// Logs an error, without failing the record.
#[doc(inline)]
pub use __error as error;
/// Logs a line.
#[doc(inline)]
pub use __info as info;
/// Logs a warning.
#[doc(inline)]
pub use __warn as warn;
