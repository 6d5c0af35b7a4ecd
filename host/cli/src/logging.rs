//! The process's own log, on standard error.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::{Args, ValueEnum};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

static IS_JSON: AtomicBool = AtomicBool::new(false);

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
        let log =
            tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_max_level(Level::DEBUG);
        // It would report a closed standard error on standard error, and panic.
        let log = log.log_internal_errors(false);
        IS_JSON.store(matches!(self.log_format, Format::Json), Relaxed);
        let own = Targets::new().with_target("weir", Level::INFO).with_target(module_path!(), Level::DEBUG);
        match self.log_format {
            Format::Text => log.finish().with(own).init(),
            Format::Json => log.json().flatten_event(true).finish().with(own).init(),
        }
    }
}

/// Whether all that goes to standard error must be JSON.
pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

/// Logs a line of an operator's, or of the process's own.
pub fn write(level: weir_operator::Level, operator: Option<&str>, message: &str) {
    match level {
        weir_operator::Level::Debug => tracing::debug!(operator, "{message}"),
        weir_operator::Level::Info => tracing::info!(operator, "{message}"),
        weir_operator::Level::Warn => tracing::warn!(operator, "{message}"),
        weir_operator::Level::Error => tracing::error!(operator, "{message}"),
    }
}
