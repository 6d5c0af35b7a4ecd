//! The commands that ask a server.

mod client;
mod deploy;
mod jobs;
mod output;
mod tenants;

use std::num::NonZero;

use clap::{Args, Subcommand};
pub use client::{Client, Target};
pub use deploy::usual_name;
pub use jobs::take_savepoint;
use weir_server::model::{Rescale, Rollback};

use crate::arguments::Json;

/// How long each request of a command that follows waits for news.
const WAIT_SECONDS: u64 = 30;

#[derive(Subcommand)]
pub enum RemoteCommand {
    /// Create a job on a server, or upgrade it in place
    Deploy(Remote<deploy::DeployArguments>),
    /// List the tenant's jobs
    List(Remote<Json>),
    /// Show how a job is doing
    Status(Remote<Reported>),
    /// Print a job's log
    Logs(Remote<jobs::LogsArguments>),
    /// Print a job's committed rows
    Output(Remote<output::OutputArguments>),
    /// Stop a job with a checkpoint
    Stop(Remote<Reported>),
    /// Start a job that is stopped, or retry one that is failing
    Start(Remote<Reported>),
    /// Change a job's parallelism
    Rescale(Remote<RescaleArguments>),
    /// Run an earlier version of a job again, over its state as it is now
    Rollback(Remote<RollbackArguments>),
    /// Delete a job with its state, input and output
    Delete(Remote<Named>),
    /// List the tenant's savepoints, or delete one
    Savepoints(Remote<jobs::SavepointsArguments>),
    /// Manage a server's tenants
    Tenant(Remote<tenants::TenantArguments>),
    /// Manage a tenant's tokens
    Token(Remote<tenants::TokenArguments>),
}

#[derive(Args)]
pub struct Remote<T: Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Named {
    job: String,
}

#[derive(Args)]
pub struct Reported {
    job: String,
    #[command(flatten)]
    json: Json,
}

#[derive(Args)]
pub struct RescaleArguments {
    job: String,
    /// The number of tasks for each operator
    parallelism: NonZero<usize>,
    #[command(flatten)]
    json: Json,
}

#[derive(Args)]
pub struct RollbackArguments {
    job: String,
    /// The version, as `weir status` lists them [default: the one before the current]
    #[arg(long, value_name = "N")]
    to: Option<u64>,
    /// Discard saved state that the version does not fit: OPERATOR or OPERATOR.STATE
    #[arg(long, value_name = "NAME")]
    drop_state: Vec<String>,
    #[command(flatten)]
    json: Json,
}

pub async fn execute(command: RemoteCommand) -> anyhow::Result<()> {
    match command {
        RemoteCommand::Deploy(Remote { own, target }) => deploy::deploy(&target.connect()?, own).await,
        RemoteCommand::List(Remote { own, target }) => jobs::list(&target.connect()?, own).await,
        RemoteCommand::Status(Remote { own, target }) => jobs::status(&target.connect()?, own).await,
        RemoteCommand::Logs(Remote { own, target }) => jobs::logs(&target.connect()?, own).await,
        RemoteCommand::Output(Remote { own, target }) => output::output(&target.connect()?, own).await,
        RemoteCommand::Stop(Remote { own, target }) => jobs::switch(&target.connect()?, own, "stop").await,
        RemoteCommand::Start(Remote { own, target }) => jobs::switch(&target.connect()?, own, "start").await,
        RemoteCommand::Rescale(Remote { own, target }) => {
            let rescale = Rescale { parallelism: own.parallelism };
            deploy::report(&target.connect()?.post(&["jobs", &own.job, "rescale"], &rescale).await?, own.json)
        }
        RemoteCommand::Rollback(Remote { own, target }) => {
            let rollback = Rollback { version: own.to, drop_state: own.drop_state };
            deploy::report(&target.connect()?.post(&["jobs", &own.job, "rollback"], &rollback).await?, own.json)
        }
        RemoteCommand::Delete(Remote { own, target }) => target.connect()?.delete(&["jobs", &own.job]).await,
        RemoteCommand::Savepoints(Remote { own, target }) => jobs::savepoints(&target.connect()?, own).await,
        RemoteCommand::Tenant(Remote { own, target }) => tenants::tenant(&target.connect()?, own).await,
        RemoteCommand::Token(Remote { own, target }) => tenants::token(&target.connect()?, own).await,
    }
}

/// Reads an argument of the form `NAME=VALUE`.
fn pair(argument: &str) -> Result<(String, String), &'static str> {
    argument.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("it has no `=`")
}

/// Whether an argument names a job on a server, and not a folder or a bucket.
pub fn is_job_name(argument: &str) -> bool {
    std::env::var_os("WEIR_TOKEN").is_some() && !argument.contains('/') && !is_checkpoint_folder(argument)
}

/// A job's name is often that of its project's folder too.
fn is_checkpoint_folder(path: &str) -> bool {
    ["manifests", ".weir", "savepoint.json"].iter().any(|part| std::path::Path::new(path).join(part).exists())
}
