//! `weir output`.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::Args;
use reqwest::Method;
use tempfile::NamedTempFile;
use weir_job::listed;
use weir_server::model::JobStatus;

use super::{Client, WAIT_SECONDS};
use crate::report::{printable, say};

#[derive(Args)]
pub struct OutputArguments {
    job: String,
    /// The output, where the job has several
    output: Option<String>,
    /// Print the records that have been set aside instead
    #[arg(long, conflicts_with = "output")]
    dead_letters: bool,
    /// Start where an earlier read has ended
    #[arg(long)]
    cursor: Option<String>,
    /// Start at the cursor in this file, if it has one, and keep it up to date
    #[arg(long, value_name = "FILE", conflicts_with = "cursor")]
    cursor_file: Option<PathBuf>,
    /// Keep printing rows as they are committed
    #[arg(short, long)]
    follow: bool,
}

pub async fn output(client: &Client, arguments: OutputArguments) -> anyhow::Result<()> {
    let OutputArguments { job, output, dead_letters, cursor, cursor_file, follow } = arguments;
    let mut cursor = match &cursor_file {
        Some(path) => load_cursor(path).map_err(at(path))?,
        None => cursor,
    };
    let output = match output {
        None if !dead_letters => match &client.get::<JobStatus>(&["jobs", &job]).await?.outputs[..] {
            [only] => only.clone(),
            all => bail!("name an output; the job has {}", listed(all.iter().map(String::as_str))),
        },
        output => output.unwrap_or_default(),
    };
    let route: &[&str] =
        if dead_letters { &["jobs", &job, "dead-letters"] } else { &["jobs", &job, "outputs", &output] };
    loop {
        let request = client.request(Method::GET, route).query(&[("wait", if follow { WAIT_SECONDS } else { 0 })]);
        let response = client.send(request.query(&[("cursor", &cursor)])).await?;
        cursor = response.headers().get("weir-cursor").map(|value| value.to_str().map(str::to_owned)).transpose()?;
        let rows = response.bytes().await?;
        print(&rows)?;
        if let Some((path, cursor)) = cursor_file.as_ref().zip(cursor.as_ref()) {
            store_cursor(path, cursor).map_err(at(path))?;
        }
        if rows.is_empty() && !follow {
            if cursor_file.is_none() {
                say(format_args!("to go on from here: --cursor {}", cursor.unwrap_or_default()));
            }
            return Ok(());
        }
    }
}

fn print(rows: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match rows.strip_suffix(b"\n").filter(|_| out.is_terminal()) {
        // A payload may hold anything.
        Some(lines) => out.write_all(printable(&String::from_utf8_lossy(lines)).as_bytes())?,
        None => out.write_all(rows)?,
    }
    out.flush()
}

/// A file that is missing or empty has none yet.
fn load_cursor(path: &Path) -> io::Result<Option<String>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() => Err(io::Error::other("a cursor needs a regular file, as that is replaced")),
        _ => Ok(fs::read_to_string(path)?.split_whitespace().next().map(str::to_owned)),
    }
}

/// The file is replaced whole, as an empty one would have the next read start over.
fn store_cursor(path: &Path, cursor: &str) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(path.with_file_name("."))?;
    writeln!(file, "{cursor}")?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

fn at(path: &Path) -> impl Fn(io::Error) -> anyhow::Error {
    move |cause| anyhow!("{}: {cause}", path.display())
}
