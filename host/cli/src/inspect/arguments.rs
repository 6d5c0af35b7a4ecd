//! The arguments of `weir state`, `weir checkpoints` and `weir doctor`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::source::Source;

#[derive(Args)]
pub struct Subject {
    /// A checkpoint or output folder, a savepoint or s3://BUCKET/PREFIX; add @N for an earlier checkpoint
    #[arg(value_name = "SOURCE")]
    pub source: Source,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum StateCommand {
    /// Show the size of each state
    Sizes {
        #[command(flatten)]
        subject: Subject,
        /// Read all the state, so that no figure is an estimate
        #[arg(long)]
        exact: bool,
        /// Show each task too
        #[arg(long)]
        tasks: bool,
    },
    /// Show one key's state and timers or, without a key, the state that belongs to tasks
    Get {
        #[command(flatten)]
        subject: Subject,
        /// The key; one of several fields is written as ["a","b"]
        #[arg(allow_negative_numbers = true)]
        key: Option<String>,
    },
    /// Show the largest and the hottest keys
    Top {
        #[command(flatten)]
        subject: Subject,
        /// Read all the state, and not a sample, for up to 100 of the largest keys
        #[arg(long)]
        exact: bool,
        /// How many keys of each state to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
        limit: usize,
    },
    /// Show which keys differ between two checkpoints, or between one and the one before it
    Diff {
        #[command(flatten)]
        subject: Subject,
        /// The later checkpoint or savepoint
        #[arg(value_name = "LATER")]
        later: Option<Source>,
        /// How many keys of each state to show
        #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
        limit: usize,
    },
    /// Write all state and timers to standard output, as JSON lines
    Export {
        /// A checkpoint or output folder, a savepoint or s3://BUCKET/PREFIX; add @N for an earlier checkpoint
        #[arg(value_name = "SOURCE")]
        source: Source,
    },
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
    },
}
