//! How an operator says that a record cannot be handled.

use std::fmt;

/// Why a record or a timer failed. Any error converts to it, so `?` works.
///
/// The host undoes what the failing record did, and then stops the job or sets the record aside.
pub struct Error(Box<str>);

/// The result of an operator's functions.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// An error with this message.
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string().into())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::new(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Returns an [`Error`] with a formatted message.
///
/// ```
/// fn check(amount: i64) -> weir_sdk::Result<()> {
///     if amount < 0 {
///         weir_sdk::bail!("the amount {amount} is negative");
///     }
///     Ok(())
/// }
/// assert_eq!(check(-1).unwrap_err().to_string(), "the amount -1 is negative");
/// ```
#[macro_export]
macro_rules! bail {
    ($($format:tt)+) => { return Err($crate::Error::new(format_args!($($format)+))) };
}
