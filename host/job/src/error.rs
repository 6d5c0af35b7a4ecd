//! Why a job does not start, or stops.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use weir_connectors::Place;
use weir_records::Printable;

const GUESSED_CSV: &str = "\n  help: its first line looks like CSV; if it is JSON lines, use --format jsonl";

/// Why a job does not start, or stops. Its last checkpoint is whole.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The job file or the command line is wrong. The message shows the place.
    #[error("{0}")]
    Invalid(String),
    /// The job does not fit its checkpoint or its output, and would give a wrong result.
    #[error("{0}")]
    Refused(String),
    /// A record is bad, and the job has no dead-letter output.
    #[error("{}\n  help: {}", .0, .0.help)]
    BadRecord(Box<BadRecord>),
    /// So many records are bad that the job, and not the input, is probably wrong.
    #[error("most recent records are bad, so the job has stopped; the last was:\n{0}")]
    MostlyBad(Box<BadRecord>),
    /// A file cannot be decoded at all.
    #[error("{split}: {cause}{}", if *is_guessed { GUESSED_CSV } else { "" })]
    Unreadable {
        /// The file.
        split: String,
        /// What is wrong.
        cause: String,
        /// Whether nothing but its first character has said what format it is.
        is_guessed: bool,
    },
    /// An operator cannot go on.
    #[error("{place}operator `{operator}`: {}{}", Printable(&cause.to_string()), advice(operator, cause))]
    Operator {
        /// The record's place and a colon, if a record is the cause.
        place: String,
        /// The operator's id.
        operator: String,
        /// What went wrong.
        cause: Box<weir_operator::Error>,
    },
    /// A checkpoint has taken too long.
    #[error("checkpoint {id} did not finish within its timeout of {}", humantime::format_duration(*timeout))]
    CheckpointTimeout {
        /// The checkpoint.
        id: u64,
        /// The timeout.
        timeout: std::time::Duration,
    },
    /// A source or a sink has failed.
    #[error(transparent)]
    Connector(#[from] weir_connectors::Error),
    /// Checkpoint storage has failed.
    #[error(transparent)]
    Checkpoint(#[from] weir_checkpoint::Error),
    /// A snapshot could not be written or read.
    #[error(transparent)]
    State(weir_state::Error),
    /// What takes the output of a [`cluster`](crate::cluster)'s part has failed.
    #[error(transparent)]
    Outlet(io::Error),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The output has outgrown its quota.
    #[error(transparent)]
    OverQuota(#[from] weir_state::OverQuota),
    /// A request has reached a job that has ended.
    #[error("the job is not running")]
    NotRunning,
    /// Another part of the job has stopped. Its error is reported in place of this one.
    #[error("a task has stopped unexpectedly")]
    Interrupted,
}

/// The result of loading or running a job.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// As [`Self::in_operator`], with the place of the row that is the cause, if one is.
    pub(crate) fn at_record(
        operator: &str,
        cause: weir_operator::Error,
        place_of: impl FnOnce(u32) -> Option<Place>,
    ) -> Self {
        let place = match cause {
            weir_operator::Error::RecordExhausts { row, .. } => place_of(row),
            _ => None,
        };
        let place = place.map(|place| format!("{place}: ")).unwrap_or_default();
        Self::Operator { place, operator: operator.to_owned(), cause: Box::new(cause) }
    }

    /// Names the operator that an error is about.
    pub fn in_operator<E: Into<weir_operator::Error>>(operator: &str) -> impl Fn(E) -> Self {
        move |cause| Self::Operator {
            place: String::new(),
            operator: operator.to_owned(),
            cause: Box::new(cause.into()),
        }
    }
}

fn advice(operator: &str, cause: &weir_operator::Error) -> String {
    use weir_operator::{Error, Exhausted};
    let setting = match (cause, cause.limit()) {
        (Error::State(weir_state::Error::HeapFull { .. }), _) => {
            return "\n  help: run the same command with --backend rocksdb, and it resumes from its last checkpoint"
                .into();
        }
        (_, Some(Exhausted::Time(_))) => "time",
        (_, Some(Exhausted::Memory(_))) => "memory",
        (_, Some(Exhausted::Growth(_))) => "growth",
        (_, Some(Exhausted::Quota(_)) | None) => return String::new(),
    };
    format!("\n  help: if it needs more, raise `limits.{setting}` under [operators.{operator}] in the job file")
}

/// A record that cannot be handled.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadRecord {
    /// The place of the input record that it is or that it came from.
    pub place: Option<Place>,
    /// The operator that refused it, unless it could not be decoded.
    pub operator: Option<String>,
    /// The field at fault, if one is.
    pub field: Option<String>,
    /// What is wrong.
    pub cause: String,
    /// The record as it was read or, in a later stage of a pipeline, that stage's row as JSON.
    pub record: Vec<u8>,
    pub(crate) help: &'static str,
}

impl BadRecord {
    pub(crate) const MEND: &str = "mend the cause and run again, or set bad records aside with --dead-letter DIR";
    pub(crate) const LATE: &str =
        "raise the input's `disorder` or the window's `lateness`, or set `window.late` to \"output\" or \"drop\"";
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST_RECORD: usize = 300;
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        if let Some(operator) = &self.operator {
            write!(f, "operator `{operator}`: ")?;
        }
        if let Some(field) = &self.field {
            write!(f, "field `{field}`: ")?;
        }
        // A guest's stack trace keeps its lines, set in so that none can pass for one of the host's.
        for (number, line) in self.cause.lines().enumerate() {
            write!(f, "{}{}", if number == 0 { "" } else { "\n    " }, Printable(line))?;
        }
        let shown = String::from_utf8_lossy(&self.record[..self.record.len().min(LONGEST_RECORD)]);
        write!(f, "\n  record: {}{}", Printable(&shown), if self.record.len() > LONGEST_RECORD { "…" } else { "" })
    }
}
