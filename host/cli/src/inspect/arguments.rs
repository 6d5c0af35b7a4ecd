//! The arguments of `weir state`, `weir checkpoints` and `weir doctor`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::source::Source;
use crate::arguments::Json;
use crate::remote::Target;

#[derive(Args)]
pub struct Place {
    /// A checkpoint or output folder, a savepoint, s3://BUCKET/PREFIX or a job on a server; add @N for a kept checkpoint
    source: String,
    #[command(flatten)]
    pub server: Target,
}

impl Place {
    pub fn source(&self) -> anyhow::Result<Source> {
        Source::new(&self.source, &self.server)
    }
}

#[derive(Args)]
pub struct Subject {
    #[command(flatten)]
    pub json: Json,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// Show the size of each state
    Sizes {
        #[command(flatten)]
        subject: Subject,
        /// Read all the state, so that no figure is an estimate
        #[arg(long, help_heading = None)]
        exact: bool,
        /// Show each task too
        #[arg(long, help_heading = None)]
        tasks: bool,
    },
    /// Show one key's state and timers or, without a key, the state that belongs to tasks
    Get {
        #[command(flatten)]
        subject: Subject,
        /// The key; one of several fields is written as ["a","b"]
        #[arg(allow_negative_numbers = true, help_heading = None)]
        key: Option<String>,
    },
    /// Show the largest and the hottest keys
    Top {
        #[command(flatten)]
        subject: Subject,
        /// Read all the state, and not a sample, for up to 100 of the largest keys
        #[arg(long, help_heading = None)]
        exact: bool,
        /// How many keys of each state to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10, help_heading = None)]
        limit: usize,
    },
    /// Show which keys differ between two checkpoints, or between one and the one before it
    Diff {
        #[command(flatten)]
        subject: Subject,
        /// The later checkpoint or savepoint
        #[arg(value_name = "LATER", help_heading = None)]
        later: Option<String>,
        /// How many keys of each state to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10, help_heading = None)]
        limit: usize,
    },
    /// Write all state and timers to standard output, as JSON lines
    Export(Place),
    /// Make a savepoint from an export, edited or not, or from lines of your own
    Import {
        /// JSON lines, or - for standard input
        #[arg(value_name = "FILE")]
        lines: PathBuf,
        /// A new folder, or s3://BUCKET/PREFIX
        #[arg(value_name = "SAVEPOINT")]
        target: String,
        /// The job to seed, where the lines are not an export
        #[arg(long, value_name = "JOB.toml")]
        job: Option<PathBuf>,
        #[command(flatten)]
        json: Json,
    },
}
