//! Why a request is refused.

use std::io;
use std::path::Path;

/// Why a request is refused. The message is fit for the caller to see.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What the caller can do about it.
    pub kind: Kind,
    /// What is wrong.
    pub message: String,
    /// The line of the request's body that is at fault, if one is.
    pub line: Option<u64>,
}

/// What a caller can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Mend the request.
    Invalid,
    /// Give a token that is valid.
    Unauthenticated,
    /// Ask the admin.
    Forbidden,
    /// Name something else.
    NotFound,
    /// Change what stands in the way.
    Conflict,
    /// Start again from what has been retained.
    Expired,
    /// Send less at a time.
    TooLarge,
    /// Wait a moment.
    Backpressure,
    /// Wait for space, or ask the admin.
    OverQuota,
    /// Try again.
    Unavailable,
    /// Nothing. The server's log has the details.
    Internal,
}

/// The result of a request.
pub type Result<T> = std::result::Result<T, Error>;

impl Kind {
    pub(crate) fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), line: None }
    }
}

impl Error {
    /// The server's paths go to its log, and not to the caller.
    pub(crate) fn at<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| {
            let cause = cause.into();
            tracing::error!(?path, %cause, "storage has failed");
            Kind::Internal.because(format!("the server's storage has failed: {cause}"))
        }
    }
}

impl From<weir_state::OverQuota> for Error {
    fn from(error: weir_state::OverQuota) -> Self {
        Kind::OverQuota.because(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        tracing::error!(%error, "a task has ended unexpectedly");
        Kind::Internal.because("the server has met a fault of its own")
    }
}

/// Names become parts of paths and URLs, so they are kept plain.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-');
    if is_plain && (1..=64).contains(&name.len()) && !name.starts_with('-') {
        return Ok(());
    }
    Err(Kind::Invalid.because(format!("a {what}'s name must be 1 to 64 small letters, digits, `_` or `-`")))
}
