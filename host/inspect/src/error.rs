//! Why state cannot be shown or imported.

/// Why state cannot be shown or imported.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for is not there.
    #[error("{0}")]
    NotFound(String),
    /// A line of an import is wrong. Nothing has been written.
    #[error("line {line}: {problem}")]
    BadLine {
        /// Its number, from 1.
        line: u64,
        /// What is wrong.
        problem: String,
    },
    /// The lines could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// Checkpoint storage has failed.
    #[error(transparent)]
    Checkpoint(#[from] weir_checkpoint::Error),
    /// A store has failed.
    #[error(transparent)]
    State(#[from] weir_state::Error),
    /// A running job has not answered, or a working folder could not be made.
    #[error(transparent)]
    Job(#[from] weir_job::Error),
}

/// The result of looking into state.
pub type Result<T> = std::result::Result<T, Error>;
