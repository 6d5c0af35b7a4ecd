//! `weir deploy`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;
use reqwest::Method;
use weir_job::JobFile;
use weir_operator::Digest;
use weir_server::model::{Change, Comparison, Deployed, Deployment, Phase};

use super::{Client, pair};
use crate::arguments::Json;
use crate::project;
use crate::report::{counted, despite_closed_pipe, offer_json, say, show};

#[derive(Args)]
pub struct DeployArguments {
    /// A job file, or a folder that has a job.toml
    #[arg(value_name = "JOB.toml", default_value = ".")]
    job: PathBuf,
    /// The job's name on the server [default: that of its file or, for job.toml, of its folder]
    #[arg(long, value_name = "JOB")]
    name: Option<String>,
    /// Rehearse the new version on a copy of the state and recent input, and show how the output differs
    #[arg(long)]
    dry_run: bool,
    /// Have an input follow a file or a folder within the tenant's own, and take no posted records
    #[arg(long, value_name = "NAME=PATH", value_parser = pair)]
    tenant_input: Vec<(String, String)>,
    /// The number of tasks for each operator [default: the job file's, or as it was, or 1]
    #[arg(short, long, value_name = "N")]
    parallelism: Option<NonZero<usize>>,
    /// Discard saved state that the job no longer fits: OPERATOR, OPERATOR.STATE, or an input
    #[arg(long, value_name = "NAME")]
    drop_state: Vec<String>,
    /// Start a new job with the state of one of the tenant's savepoints
    #[arg(long, value_name = "NAME")]
    from_savepoint: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub async fn deploy(client: &Client, arguments: DeployArguments) -> anyhow::Result<()> {
    let file = JobFile::open(&arguments.job)?;
    let document = file.document();
    ensure!(!document.text.is_empty(), "{} is no job file; a server needs one", document.path.display());
    let name = arguments.name.map_or_else(|| usual_name(&document.path), Ok)?;
    project::refresh_all(&file)?;

    let mut deployment = Deployment {
        job: document.text.clone(),
        files: arguments.tenant_input.into_iter().collect(),
        parallelism: arguments.parallelism,
        drop_state: arguments.drop_state,
        from_savepoint: arguments.from_savepoint,
        ..Deployment::default()
    };
    for (written, path) in file.component_names().zip(file.components()) {
        deployment.components.insert(written.to_string_lossy().into_owned(), upload(client, &path).await?);
    }
    let request = client.request(Method::PUT, &["jobs", &name]).query(&[("dry_run", arguments.dry_run)]);
    let deployed: Deployed = client.fetch(request.json(&deployment)).await?;
    report(&deployed, arguments.json)?;
    let Some(job) = deployed.job.filter(|_| !arguments.json.is_wanted) else { return Ok(()) };
    let inputs = job.inputs.keys().map(|input| ("POST", client.url(&["jobs", &name, "inputs", input])));
    let outputs = job.outputs.iter().map(|output| ("GET ", client.url(&["jobs", &name, "outputs", output])));
    inputs.chain(outputs).try_for_each(|(method, url)| show(&format!("{method} {url}")))
}

pub fn usual_name(job_file: &Path) -> anyhow::Result<String> {
    let path = job_file.canonicalize()?;
    let name = if path.ends_with("job.toml") { path.parent().and_then(Path::file_name) } else { path.file_stem() };
    let name = name.context("name the job with --name")?.to_string_lossy().to_ascii_lowercase();
    Ok(name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-").trim_matches('-').to_owned())
}

/// Gives the component's digest. One that the tenant has already is not sent again.
async fn upload(client: &Client, path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    let digest = Digest::of(&bytes).to_string();
    let route = ["components", &digest];
    if client.send(client.request(Method::GET, &route)).await.is_err() {
        client.send(client.request(Method::PUT, &route).body(bytes)).await?;
    }
    Ok(digest)
}

pub fn report(deployed: &Deployed, json: Json) -> anyhow::Result<()> {
    despite_closed_pipe(offer_json(json, deployed))?;
    let checked = format!("it has decoded {}", counted(deployed.checked_values as u64, "stored value"));
    let Some(job) = &deployed.job else {
        deployed
            .dropped
            .iter()
            .for_each(|name| say(format_args!("note: the saved state of `{name}` would be discarded")));
        match deployed.change {
            Change::Created => say(format_args!("the job would be created")),
            Change::Swapped => say(format_args!("the version would take over at a barrier; {checked}")),
            Change::Restarted => say(format_args!("the version would restart the job from a checkpoint; {checked}")),
        }
        let Some(comparison) = &deployed.rehearsal else { return Ok(()) };
        if !json.is_wanted {
            despite_closed_pipe(show_comparison(comparison))?;
        }
        return judge(comparison);
    };
    deployed.dropped.iter().for_each(|name| say(format_args!("note: the saved state of `{name}` is discarded")));
    let (name, version) = (&job.name, job.versions.last().map_or(0, |version| version.number));
    match (deployed.change, job.phase) {
        (_, Phase::Failing) => {
            bail!("version {version} of {name} is deployed, but fails: {}", job.error.as_deref().unwrap_or(""))
        }
        (_, Phase::Stopped) => {
            say(format_args!("deployed version {version} of {name}, which stays stopped; {checked}"))
        }
        (Change::Created, _) => say(format_args!("created {name}")),
        (Change::Swapped, _) => say(format_args!("version {version} of {name} took over at a barrier; {checked}")),
        (Change::Restarted, _) => say(format_args!("version {version} of {name} resumed from a checkpoint; {checked}")),
    }
    Ok(())
}

fn show_comparison(comparison: &Comparison) -> anyhow::Result<()> {
    show(&format!("rehearsed on {}", counted(comparison.records, "recent record")))?;
    for (name, output) in &comparison.outputs {
        let (old, new) = (counted(output.old_rows as u64, "row"), counted(output.new_rows as u64, "row"));
        match &output.differences[..] {
            [] => show(&format!("{name}: the same {old}"))?,
            lines => show(&format!("{name}: {old} now (-), {new} then (+)\n  {}", lines.join("\n  ")))?,
        }
    }
    Ok(())
}

fn judge(comparison: &Comparison) -> anyhow::Result<()> {
    if comparison.outputs.is_empty() {
        say(format_args!("warning: neither version gave a row, so no output has been compared"));
    }
    comparison.old_error.iter().for_each(|error| say(format_args!("warning: the running version failed: {error}")));
    comparison.new_error.as_ref().map_or(Ok(()), |error| bail!("the new version failed: {error}"))
}
