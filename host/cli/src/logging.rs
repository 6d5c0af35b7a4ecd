//! The process's own log, on standard error.

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Args)]
pub struct LogFormat {
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogFormat {
    pub fn start(&self) {
        let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
        let own = Targets::new().with_target("weir", Level::INFO);
        match self.log_format {
            Format::Text => log.finish().with(own).init(),
            Format::Json => log.json().flatten_event(true).finish().with(own).init(),
        }
    }
}
