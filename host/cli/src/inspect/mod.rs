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
use self::source::Source;
pub use self::source::open_storage;
use crate::arguments::Json;
use crate::project;
use crate::report::{counted, offer_json, say, show_json};

pub async fn checkpoints(Subject { place, json }: Subject) -> anyhow::Result<()> {
    let listing = place.source()?.list().await?;
    if json.is_wanted {
        listing.checkpoints.iter().try_for_each(show_json)
    } else {
        print(&listing, json, show::listing)
    }
}

pub async fn doctor(Subject { place, json }: Subject) -> anyhow::Result<()> {
    print(&place.source()?.diagnose().await?, json, show::diagnosis)
}

pub async fn state(command: StateCommand) -> anyhow::Result<()> {
    match command {
        StateCommand::Sizes { subject, exact, tasks } => {
            print(&subject.place.source()?.sizes(exact).await?, subject.json, |sizes| show::sizes(sizes, tasks))
        }
        StateCommand::Top { subject, exact, limit } => {
            let mut sizes = subject.place.source()?.sizes(exact).await?;
            for operator in sizes.operators.values_mut() {
                operator.traffic.hottest.truncate(limit);
                operator.states.iter_mut().for_each(|state| state.largest.truncate(limit));
            }
            print(&sizes, subject.json, show::top)
        }
        StateCommand::Get { subject, key } => print(&subject.place.source()?.key(key).await?, subject.json, show::key),
        StateCommand::Diff { subject, later, limit } => {
            let later = later.map(|text| Source::new(&text, &subject.place.server)).transpose()?;
            print(&subject.place.source()?.diff(later.as_ref(), limit).await?, subject.json, show::diff)
        }
        StateCommand::Export(place) => place.source()?.export().await,
        StateCommand::Import { lines, target, job, json } => import(&lines, &target, job.as_deref(), json).await,
    }
}

async fn import(path: &Path, target: &str, job: Option<&Path>, json: Json) -> anyhow::Result<()> {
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
    let bytes = savepoint.size().full_bytes;
    say(format_args!("imported {} to {target} ({})", counted(count, "line"), ByteSize(bytes)));
    offer_json(json, &serde_json::json!({ "name": target, "lines": count, "bytes": bytes }))
}

fn print<T: Serialize>(result: &T, json: Json, text_of: impl FnOnce(&T) -> String) -> anyhow::Result<()> {
    if json.is_wanted { show_json(result) } else { Ok(io::stdout().write_all(text_of(result).as_bytes())?) }
}
