//! The arguments after `flink run weir-flink.jar`: those of `weir run` that mean something on a cluster.

use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_job::{BackendName, Overrides, parse_duration, parse_size};

/// Runs a weir job on Apache Flink. Set the parallelism with `flink run -p N`.
#[derive(Parser)]
#[command(name = "flink run weir-flink.jar", no_binary_name = true, color = clap::ColorChoice::Never)]
pub struct Arguments {
    /// A job file, a folder that has a job.toml, or a component
    #[arg(value_name = "JOB.toml|OPERATOR.wasm")]
    pub job: PathBuf,
    /// A file or a folder that every machine has at this path, or a kafka:// address
    #[arg(short, long, value_name = "[NAME=]PATH")]
    input: Vec<String>,
    /// The field to key by, such as user.id; several make one key
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    key: Vec<String>,
    /// The field that holds event time
    #[arg(long, value_name = "FIELD")]
    time: Option<String>,
    /// How far out of order event times may be, such as 5s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    disorder: Option<Duration>,
    /// Keep reading appended lines and new files
    #[arg(long)]
    follow: bool,
    /// Share a folder's files among the tasks, and not read them in name order
    #[arg(long)]
    interleave: bool,
    /// A folder on any of Flink's file systems, or a kafka:// address [default: the TaskManagers' standard output]
    #[arg(short, long, value_name = "[NAME=]DIR")]
    output: Vec<String>,
    /// Set bad records aside in this folder instead of stopping
    #[arg(long, value_name = "DIR")]
    dead_letter: Option<PathBuf>,
    /// Where state is kept [default: heap]
    #[arg(long, value_parser = PossibleValuesParser::new(["heap", "rocksdb"])
        .map(|name| if name == "heap" { BackendName::Heap } else { BackendName::RocksDb }))]
    backend: Option<BackendName>,
    /// The memory for state in each slot [default: 512MiB with RocksDB, no limit on the heap]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    state_memory: Option<usize>,
    /// The most records in one call to an operator [default: 4096]
    #[arg(long, value_name = "N")]
    batch_size: Option<NonZero<usize>>,
    /// Where Flink keeps its checkpoints [default: the cluster's setting, or .weir in the first output folder]
    #[arg(long, value_name = "DIR|URL")]
    checkpoint_dir: Option<String>,
    /// How often to checkpoint [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    checkpoint_interval: Option<Duration>,
    /// Start with the state that `weir savepoint` has written; for one of Flink's, use `flink run -s`
    #[arg(long, value_name = "DIR|URL")]
    from_savepoint: Option<String>,
    /// Discard saved state that the job no longer fits: OPERATOR or OPERATOR.STATE
    #[arg(long, value_name = "NAME")]
    drop_state: Vec<String>,
    /// Log operators' debug lines too
    #[arg(short, long)]
    verbose: bool,
    /// An input that is a stream of the Java program's
    #[arg(long, hide = true)]
    supplied: Vec<String>,
}

impl Arguments {
    pub fn into_overrides(self, parallelism: NonZero<usize>) -> Overrides {
        let Self { key, time, disorder, follow, interleave, dead_letter, backend, state_memory, batch_size, .. } = self;
        let Self { checkpoint_dir, checkpoint_interval, from_savepoint, drop_state, verbose, supplied, .. } = self;
        Overrides {
            inputs: self.input,
            outputs: self.output,
            parallelism: Some(parallelism),
            key,
            time,
            disorder,
            follow,
            interleave,
            dead_letter,
            backend,
            state_memory,
            batch_size,
            checkpoint_dir,
            checkpoint_interval,
            from_savepoint,
            drop_state,
            verbose,
            supplied,
            ..Overrides::default()
        }
    }
}
