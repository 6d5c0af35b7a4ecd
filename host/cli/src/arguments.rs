//! The command line.

use std::net::SocketAddr;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use weir_build::Language;
use weir_connectors::FormatName;
use weir_job::{BackendName, Overrides, parse_duration, parse_size};
use weir_records::{DecimalMark, TimeFormat};

use crate::inspect::{StateCommand, Subject};
use crate::logging::LogFormat;
use crate::remote::{RemoteCommand, Target};
use crate::serve::{CompileArguments, ServeArguments};

/// Runs stateful stream operators, compiled to WebAssembly, with durable state.
#[derive(Parser)]
#[command(name = "weir", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job. The same command resumes it from its last checkpoint
    Run(Box<RunArguments>),
    /// Start an operator: a running balance, with a job file and a test
    New {
        /// The folder to make
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The operator's language
        #[arg(long = "lang", default_value = "rust", value_parser = language_parser())]
        language: &'static Language,
    },
    /// Build an operator's source into operator.wasm, fetching the toolchain where that can be done
    Build {
        /// The operator's folder
        #[arg(value_name = "DIR", default_value = ".")]
        folders: Vec<PathBuf>,
    },
    /// Play scenario files against a job's real components
    Test(TestArguments),
    /// Say why a job's state grows or why nothing fires, and what to do about it
    Doctor(Subject),
    /// Look into a job's state, export it, or make a savepoint from JSON lines
    #[command(subcommand)]
    State(StateCommand),
    /// List a job's checkpoints, their sizes, and what holds their storage
    Checkpoints(Subject),
    /// Write a stopped job's last checkpoint, or the state of a job on a server, as a savepoint that no job deletes
    Savepoint {
        /// The job's checkpoint folder, s3://BUCKET/PREFIX, or its name on a server
        #[arg(value_name = "CHECKPOINTS|JOB")]
        checkpoints: String,
        /// A new folder, s3://BUCKET/PREFIX, or a new name on the server
        #[arg(value_name = "SAVEPOINT")]
        target: String,
        /// Take this checkpoint instead of the last
        #[arg(long, value_name = "N")]
        checkpoint: Option<u64>,
        #[command(flatten)]
        json: Json,
        #[command(flatten)]
        server: Target,
    },
    /// Host many tenants' jobs behind an HTTP API
    Serve(ServeArguments),
    #[command(hide = true)]
    Compile(CompileArguments),
    #[command(flatten)]
    Remote(RemoteCommand),
    /// Print the JSON Schema of a job file, for editors
    Schema,
    /// Print the script that completes weir's commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args, Clone, Copy)]
pub struct Json {
    /// Print JSON
    #[arg(long = "json")]
    pub is_wanted: bool,
}

#[derive(Args)]
pub struct TestArguments {
    /// Scenario files, or folders that have *.test.toml
    #[arg(value_name = "PATH", default_value = ".")]
    pub paths: Vec<PathBuf>,
    /// Play each again with restarts, new instances, and other batch sizes, parallelisms and backends
    #[arg(long)]
    pub chaos: bool,
    /// Test this component in place of the job's
    #[arg(long, value_name = "OPERATOR.wasm")]
    pub component: Option<PathBuf>,
    #[command(flatten)]
    pub json: Json,
}

#[derive(Args)]
pub struct RunArguments {
    /// A job file, a folder that has a job.toml, or a component
    #[arg(value_name = "JOB.toml|OPERATOR.wasm")]
    pub job: PathBuf,
    /// Print only results, warnings and errors
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also print each checkpoint, and operators' debug lines
    #[arg(short, long)]
    pub verbose: bool,
    /// Serve the web console and /metrics while the job runs [default: 127.0.0.1:7421]
    #[arg(long, value_name = "IP:PORT", num_args = 0..=1, require_equals = true, default_missing_value = "127.0.0.1:7421")]
    pub ui: Option<SocketAddr>,
    #[command(flatten)]
    pub log_format: LogFormat,

    /// A file, a folder, kafka://HOST:PORT/TOPIC, or - for standard input; NAME where the job has several inputs
    #[arg(short, long, value_name = "[NAME=]PATH", help_heading = "Input")]
    input: Vec<String>,
    /// The field to key by, such as user.id; several make one key
    #[arg(long, value_name = "FIELD", value_delimiter = ',', help_heading = "Input")]
    key: Vec<String>,
    /// The field that holds event time
    #[arg(long, value_name = "FIELD", help_heading = "Input")]
    time: Option<String>,
    /// How far out of order event times may be, such as 5s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Input")]
    disorder: Option<Duration>,
    /// The format, where a file's extension and first character do not tell
    #[arg(long, help_heading = "Input", value_parser = format_parser())]
    format: Option<FormatName>,
    /// How times are spelt: s, ms, us, ns, excel, or a pattern such as "%d/%m/%Y %H:%M"
    #[arg(long, value_name = "FORMAT", help_heading = "Input")]
    time_format: Option<TimeFormat>,
    /// The decimal mark of numbers that could have either, such as 1,300
    #[arg(long, value_name = "MARK", help_heading = "Input", value_parser = PossibleValuesParser::new([".", ","])
        .map(|mark| if mark == "." { DecimalMark::Point } else { DecimalMark::Comma }))]
    decimal: Option<DecimalMark>,
    /// Keep reading appended lines and new files
    #[arg(long, help_heading = "Input")]
    follow: bool,
    /// Read a folder's files side by side, as partitions, not in name order
    #[arg(long, help_heading = "Input")]
    interleave: bool,
    /// At the end of input, checkpoint and stop; timers and windows stay open
    #[arg(long, help_heading = "Input")]
    no_drain: bool,

    /// A folder or kafka://HOST:PORT/TOPIC to write to, exactly once [default: standard output]
    #[arg(short, long, value_name = "[NAME=]DIR", help_heading = "Output")]
    output: Vec<String>,
    /// The format of the rows [default: csv for a folder named *.csv, or else jsonl]
    #[arg(long, value_name = "FORMAT", value_parser = format_parser(), help_heading = "Output")]
    output_format: Option<FormatName>,
    /// Set bad records aside in this folder instead of stopping
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    dead_letter: Option<PathBuf>,

    /// Where state is kept [default: heap]
    #[arg(long, help_heading = "State", value_parser = PossibleValuesParser::new(["heap", "rocksdb"])
        .map(|name| if name == "heap" { BackendName::Heap } else { BackendName::RocksDb }))]
    backend: Option<BackendName>,
    /// The memory for state [default: 512MiB with RocksDB, no limit on the heap]
    #[arg(long, value_name = "SIZE", value_parser = parse_size, help_heading = "State")]
    state_memory: Option<usize>,
    /// The number of tasks for each operator [default: one for each core]
    #[arg(short, long, value_name = "N", help_heading = "State")]
    parallelism: Option<NonZero<usize>>,
    /// The most records in one call to an operator [default: 4096]
    #[arg(long, value_name = "N", help_heading = "State")]
    batch_size: Option<NonZero<usize>>,
    /// Where RocksDB's working files go [default: the checkpoint folder if it is local, or the temporary folder]
    #[arg(long, value_name = "DIR", help_heading = "State")]
    work_dir: Option<PathBuf>,

    /// A folder or s3://BUCKET/PREFIX [default: .weir in the first output folder]
    #[arg(long, value_name = "DIR|URL", help_heading = "Checkpoints")]
    checkpoint_dir: Option<String>,
    /// How often to checkpoint [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, help_heading = "Checkpoints")]
    checkpoint_interval: Option<Duration>,
    /// Discard this job's checkpoints and output, and start over
    #[arg(long, help_heading = "Checkpoints")]
    fresh: bool,
    /// Start a new run with the state of a savepoint
    #[arg(long, value_name = "DIR|URL", help_heading = "Checkpoints")]
    from_savepoint: Option<String>,
    /// Go back to an earlier checkpoint, even if that repeats output
    #[arg(long, value_name = "N", conflicts_with = "fresh", help_heading = "Checkpoints")]
    from_checkpoint: Option<u64>,
    /// Discard saved state that the job no longer fits: OPERATOR, OPERATOR.STATE, or an input's positions
    #[arg(long, value_name = "NAME", help_heading = "Checkpoints")]
    drop_state: Vec<String>,
}

fn format_parser() -> impl TypedValueParser<Value = FormatName> {
    PossibleValuesParser::new(["jsonl", "csv"])
        .map(|name| if name == "csv" { FormatName::Csv } else { FormatName::Jsonl })
}

fn language_parser() -> impl TypedValueParser<Value = &'static Language> {
    PossibleValuesParser::new(Language::ALL.iter().map(|language| language.name))
        .map(|name| Language::named(&name).expect("the name is a language's"))
}

impl From<RunArguments> for Overrides {
    fn from(arguments: RunArguments) -> Self {
        Self {
            inputs: arguments.input,
            outputs: arguments.output,
            key: arguments.key,
            time: arguments.time,
            disorder: arguments.disorder,
            format: arguments.format,
            time_format: arguments.time_format,
            decimal: arguments.decimal,
            output_format: arguments.output_format,
            backend: arguments.backend,
            parallelism: arguments.parallelism,
            batch_size: arguments.batch_size,
            state_memory: arguments.state_memory,
            work_dir: arguments.work_dir,
            checkpoint_dir: arguments.checkpoint_dir,
            checkpoint_interval: arguments.checkpoint_interval,
            dead_letter: arguments.dead_letter,
            no_drain: arguments.no_drain,
            follow: arguments.follow,
            interleave: arguments.interleave,
            fresh: arguments.fresh,
            from_savepoint: arguments.from_savepoint,
            from_checkpoint: arguments.from_checkpoint,
            drop_state: arguments.drop_state,
            verbose: arguments.verbose,
            ..Self::default()
        }
    }
}
