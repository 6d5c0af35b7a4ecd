//! `weir state`, `weir checkpoints` and `weir doctor`.

mod arguments;
mod show;
mod source;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::anyhow;
use bytesize::ByteSize;
use serde::Serialize;
use weir_inspect::{Error, Scratch};
use weir_job::{Job, JobFile, Overrides};

pub use self::arguments::{StateCommand, Subject};
pub use self::source::open_storage;
use crate::project;
use crate::report::{counted, say};

pub async fn checkpoints(Subject { source, json }: Subject) -> anyhow::Result<()> {
    let listing = source.list().await?;
    match json {
        true => listing.checkpoints.iter().try_for_each(|checkpoint| print(checkpoint, json, |_| String::new())),
        false => print(&listing, json, show::listing),
    }
}

pub async fn doctor(Subject { source, json }: Subject) -> anyhow::Result<()> {
    print(&source.diagnose().await?, json, show::diagnosis)
}

pub async fn state(command: StateCommand) -> anyhow::Result<()> {
    match command {
        StateCommand::Sizes { subject, exact, tasks } => {
            print(&subject.source.sizes(exact).await?, subject.json, |sizes| show::sizes(sizes, tasks))
        }
        StateCommand::Top { subject, exact, limit } => {
            let mut sizes = subject.source.sizes(exact).await?;
            for operator in sizes.operators.values_mut() {
                operator.traffic.hottest.truncate(limit);
                operator.states.iter_mut().for_each(|state| state.largest.truncate(limit));
            }
            print(&sizes, subject.json, show::top)
        }
        StateCommand::Get { subject, key } => print(&subject.source.key(key).await?, subject.json, show::key),
        StateCommand::Diff { subject, later, limit } => {
            print(&subject.source.diff(later.as_ref(), limit).await?, subject.json, show::diff)
        }
        StateCommand::Export { source } => source.export().await.or_else(unless_closed),
        StateCommand::Import { lines, target, job } => import(&lines, &target, job.as_deref()).await,
    }
}

async fn import(path: &Path, target: &str, job: Option<&Path>) -> anyhow::Result<()> {
    let (name, lines): (_, Box<dyn Read + Send>) = match path.to_str() {
        Some("-") => ("standard input".to_owned(), Box::new(io::stdin())),
        _ => (
            path.display().to_string(),
            Box::new(File::open(path).map_err(|error| anyhow!("{}: {error}", path.display()))?),
        ),
    };
    let job = match job.map(JobFile::open).transpose()? {
        Some(file) => {
            project::refresh_all(&file)?;
            Some(Job::load(&file, Overrides::default(), &project::runtime()?).await?)
        }
        None => None,
    };
    let seed = job.as_ref().map(|job| (job, weir_operator::system_clock()()));
    let (savepoint, count) = match weir_inspect::import(BufReader::new(lines), seed, target, &Scratch::default()).await
    {
        Err(Error::BadLine { line, problem }) => return Err(anyhow!("{name}:{line}: {problem}")),
        imported => imported?,
    };
    say(format_args!("imported {} to {target} ({})", counted(count, "line"), ByteSize(savepoint.size().full_bytes)));
    Ok(())
}

fn print<T: Serialize>(result: &T, as_json: bool, show: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
    let text = if as_json { serde_json::to_string(result)? + "\n" } else { show(result) };
    io::stdout().write_all(text.as_bytes()).or_else(|error| unless_closed(error.into()))
}

/// As in `weir state export | head`: the reader has all that it wants.
fn unless_closed(error: anyhow::Error) -> anyhow::Result<()> {
    let cause = match error.downcast_ref() {
        Some(Error::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) { Ok(()) } else { Err(error) }
}
