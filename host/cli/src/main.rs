//! The `weir` command: arguments and printing only.

mod allocator;
mod arguments;
mod checkpoints;
mod describe;
mod inspect;
mod logging;
mod project;
mod remote;
mod report;
mod run;
mod serve;
mod test;
mod ui;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;

fn main() -> ExitCode {
    allocator::return_memory_soon();
    let command = Arguments::parse().command;
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(execute(command));
        // A read of standard input may never return.
        runtime.shutdown_timeout(std::time::Duration::from_secs(2));
        outcome
    });
    outcome.unwrap_or_else(|error| {
        if report::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        report::say(format_args!("error: {error}"));
        ExitCode::FAILURE
    })
}

async fn execute(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Run(arguments) => return run::run(*arguments).await,
        Command::Test(arguments) => return test::test(arguments).await,
        Command::New { folder, language } => project::create(&folder, language)?,
        Command::Checkpoints(subject) => inspect::checkpoints(subject).await?,
        Command::State(command) => inspect::state(command).await?,
        Command::Doctor(subject) => inspect::doctor(subject).await?,
        Command::Build { folders } => project::build(&folders).await?,
        Command::Serve(arguments) => serve::serve(arguments).await?,
        Command::Compile(arguments) => return serve::compile(arguments),
        Command::Remote(command) => remote::execute(command).await?,
        Command::Savepoint { checkpoints: job, target: name, checkpoint, json, server }
            if remote::is_job_name(&job) =>
        {
            anyhow::ensure!(checkpoint.is_none(), "a server saves a job as it is now, so it takes no --checkpoint");
            remote::take_savepoint(&server.connect()?, &job, name, json).await?
        }
        Command::Savepoint { checkpoints, target, checkpoint, json, .. } => {
            checkpoints::save(&checkpoints, checkpoint, target, json).await?
        }
        Command::Schema => describe::schema()?,
        Command::Completions { shell } => describe::completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}
