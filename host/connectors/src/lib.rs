//! Sources and sinks: files, folders, the standard streams and Kafka.
//!
//! A [`Source`] cuts its input into chunks of whole records and says where each ends. It decodes nothing, so that the
//! job can decode chunks in parallel. A [`Writer`] takes encoded lines; in an [`OutputFolder`] they become visible
//! only when a checkpoint commits them.

mod error;
mod files;
mod framing;
pub mod kafka;
mod layers;
mod place;
mod sink;
mod source;
mod stream;

pub use error::{Error, Result};
pub use files::{Confinement, FilePosition, FileSource};
pub use place::Place;
pub use sink::{CommittedFile, FolderOwner, OutputFolder, PendingFile, SealedFile, SharedStream, Writer};
pub use source::{Chunk, FormatName, NewSplit, Position, ReadOptions, Source, SourceEvent, SplitId};
pub use stream::StreamSource;
