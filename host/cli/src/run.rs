//! `weir run`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use weir_job::{Control, Environment, Error, Job, JobFile, Progress};

use crate::arguments::RunArguments;
use crate::report::{self, say};
use crate::{logging, project, ui};

/// What a shell reports for a process that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

pub async fn run(arguments: RunArguments) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    arguments.log_format.start();
    let (quiet, verbose, ui) = (arguments.quiet, arguments.verbose, arguments.ui);
    let mut environment = Environment {
        on_notice: Arc::new(move |notice| report::notice(notice, quiet, verbose)),
        ..Environment::default()
    };
    let file = JobFile::open(&arguments.job)?;
    project::refresh_all(&file)?;
    let job = Arc::new(Job::load(&file, arguments.into(), &project::runtime()?).await?);
    let (control, requests) = Control::new();
    let _token_file = match ui {
        Some(address) => ui::start(address, (&file.document().path, &job), control, &mut environment).await?,
        None => None,
    };

    let checkpoints = job.checkpoint_location().map(str::to_owned);
    // Rows and a progress line would write over each other on one terminal.
    let shows_rows = job.writes_to_stdout() && io::stdout().is_terminal();
    let shows_progress = io::stderr().is_terminal() && !(quiet || shows_rows || logging::is_json());
    let outcome = tokio::select! {
        outcome = job.run_controlled(environment.clone(), requests) => outcome,
        second_signal = stop_on_signal(&environment.stop) => return Ok(second_signal.map(|()| INTERRUPTED.into())?),
        () = show_progress(&environment.progress, started), if shows_progress => unreachable!("it never ends"),
    };
    let summary = match outcome {
        // As in `weir run | head`: the reader has all that it wants.
        Err(Error::Connector(weir_connectors::Error::OutputClosed)) if checkpoints.is_none() => {
            return Ok(ExitCode::SUCCESS);
        }
        outcome => outcome?,
    };
    report::summary(&summary, started.elapsed(), checkpoints.as_deref(), quiet);
    Ok(if summary.was_stopped && checkpoints.is_none() { INTERRUPTED.into() } else { ExitCode::SUCCESS })
}

/// Stops the job at the first Ctrl-C or SIGTERM, and returns at the second.
async fn stop_on_signal(stop: &Notify) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut next = async || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    next().await;
    say(format_args!("stopping; a second Ctrl-C ends the job without waiting"));
    stop.notify_one();
    // `timeout` and some supervisors send one signal twice: to the process, and to its group.
    let first = Instant::now();
    while first.elapsed() < Duration::from_millis(500) {
        next().await;
    }
    Ok(())
}

async fn show_progress(progress: &Progress, started: Instant) {
    const INTERVAL: Duration = Duration::from_millis(500);
    let mut last = (started, 0);
    loop {
        tokio::time::sleep(INTERVAL).await;
        let (now, summary) = (Instant::now(), progress.summary());
        report::progress(&summary, (summary.records_read - last.1) as f64 / (now - last.0).as_secs_f64());
        last = (now, summary.records_read);
    }
}
