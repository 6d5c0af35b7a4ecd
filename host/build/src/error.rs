//! Why no project or component was made.

use std::io;
use std::path::{Path, PathBuf};

use crate::Language;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why no project or component was made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder holds no operator's source.
    #[error("{} has no {}; name an operator's folder, or start one with `weir new`", .0.display(), Language::markers())]
    NoProject(PathBuf),
    /// The folder holds the source of several languages.
    #[error("{} has both {} and {}; keep each operator in a folder of its own", folder.display(), markers[0], markers[1])]
    TwoProjects {
        /// The folder.
        folder: PathBuf,
        /// A file of each language.
        markers: [&'static str; 2],
    },
    /// A new project would overwrite a file.
    #[error("{} is there already; name a new folder", .0.display())]
    Exists(PathBuf),
    /// A program that weir cannot fetch is missing or too old.
    #[error("{problem}; {remedy}")]
    Toolchain {
        /// What is wrong.
        problem: String,
        /// What to install.
        remedy: String,
    },
    /// A tool has failed, and has said why on standard error.
    #[error("{0} failed")]
    Step(String),
    /// The source is no operator, for a reason that no tool has reported.
    #[error("{0}")]
    Source(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

/// Names the file that an I/O error is about.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}
