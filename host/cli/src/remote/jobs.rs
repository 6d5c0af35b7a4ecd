//! Looking at a server's jobs, and starting, stopping and saving them.

use anyhow::bail;
use bytesize::ByteSize;
use clap::Args;
use reqwest::Method;
use weir_server::model::{JobStatus, LogLine, NewSavepoint, Phase, SavepointInfo};

use super::{Client, Reported, WAIT_SECONDS};
use crate::arguments::Json;
use crate::report::{despite_closed_pipe, grouped, offer_json, say, show, show_json, show_table};

#[derive(Args)]
pub struct LogsArguments {
    job: String,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Args)]
pub struct SavepointsArguments {
    /// Delete this savepoint
    #[arg(long, value_name = "NAME")]
    delete: Option<String>,
    #[command(flatten)]
    json: Json,
}

pub async fn list(client: &Client, json: Json) -> anyhow::Result<()> {
    let jobs: Vec<JobStatus> = client.get(&["jobs"]).await?;
    if json.is_wanted {
        return jobs.iter().try_for_each(show_json);
    }
    let row = |job: &JobStatus| {
        let [version, read, written, dead] =
            [job.versions.last().map_or(0, |last| last.number), job.records_read, job.rows_written, job.dead_letters]
                .map(grouped);
        [job.name.clone(), job.phase.to_string(), version, read, written, dead]
    };
    show_table(["JOB", "PHASE", "VERSION", "IN", "OUT", "DEAD LETTERS"], jobs.iter().map(row))
}

pub async fn status(client: &Client, arguments: Reported) -> anyhow::Result<()> {
    let job: JobStatus = client.get(&["jobs", &arguments.job]).await?;
    if arguments.json.is_wanted {
        return show_json(&job);
    }
    let mut lines = vec![("phase", job.phase.to_string())];
    lines.extend(job.error.map(|error| ("error", error)));
    lines.extend(job.troubles.into_iter().map(|trouble| ("trouble", trouble)));
    lines.extend((job.failures > 0).then(|| ("failures", grouped(job.failures))));
    lines.extend(job.parallelism.map(|tasks| ("parallelism", tasks.to_string())));
    lines.extend(
        [("records in", job.records_read), ("rows out", job.rows_written), ("dead letters", job.dead_letters)]
            .map(|(label, count)| (label, grouped(count))),
    );
    lines.extend(job.watermark.map(|time| ("watermark", time)));
    lines.extend(job.checkpoint.map(|id| ("checkpoint", id.to_string())));
    lines
        .extend(job.inputs.iter().map(|(name, &bytes)| ("input", format!("{name}, with {} to read", ByteSize(bytes)))));
    lines.extend(job.outputs.into_iter().map(|name| ("output", name)));
    lines.extend(
        job.versions.iter().rev().map(|version| ("version", format!("{}, of {}", version.number, version.deployed))),
    );
    lines
        .iter()
        .try_for_each(|(label, text)| show(&format!("{label:<14}{}", text.replace('\n', &format!("\n{:14}", "")))))
}

pub async fn logs(client: &Client, LogsArguments { job, follow, json }: LogsArguments) -> anyhow::Result<()> {
    let mut after = 0;
    loop {
        let query = [("after", after), ("wait", if follow { WAIT_SECONDS } else { 0 })];
        let lines: Vec<LogLine> =
            client.fetch(client.request(Method::GET, &["jobs", &job, "logs"]).query(&query)).await?;
        for line in &lines {
            after = line.number;
            // Every line has the prefix, so that a guest's cannot pass for the server's.
            let source = line.operator.as_ref().map(|operator| format!("[{operator}] ")).unwrap_or_default();
            let show_text = |text| show(&format!("{} {source}{}: {text}", line.time, line.level));
            if json.is_wanted { show_json(line) } else { line.message.lines().try_for_each(show_text) }?;
        }
        if !follow {
            return Ok(());
        }
    }
}

/// `verb` is `stop` or `start`.
pub async fn switch(client: &Client, Reported { job, json }: Reported, verb: &str) -> anyhow::Result<()> {
    let status: JobStatus = client.fetch(client.request(Method::POST, &["jobs", &job, verb])).await?;
    despite_closed_pipe(offer_json(json, &status))?;
    match status {
        JobStatus { phase: Phase::Failing, error, .. } => bail!("{job} fails: {}", error.unwrap_or_default()),
        JobStatus { phase, .. } => say(format_args!("{job} is {phase}")),
    }
    Ok(())
}

pub async fn take_savepoint(client: &Client, job: &str, name: String, json: Json) -> anyhow::Result<()> {
    let saved: SavepointInfo = client.post(&["jobs", job, "savepoints"], &NewSavepoint { name }).await?;
    say(format_args!("saved checkpoint {} as {} ({})", saved.checkpoint, saved.name, ByteSize(saved.bytes)));
    offer_json(json, &saved)
}

pub async fn savepoints(client: &Client, arguments: SavepointsArguments) -> anyhow::Result<()> {
    if let Some(name) = arguments.delete {
        return client.delete(&["savepoints", &name]).await;
    }
    let savepoints: Vec<SavepointInfo> = client.get(&["savepoints"]).await?;
    if arguments.json.is_wanted {
        return savepoints.iter().try_for_each(show_json);
    }
    let row = |saved: SavepointInfo| [saved.name, saved.checkpoint.to_string(), ByteSize(saved.bytes).to_string()];
    show_table(["SAVEPOINT", "CHECKPOINT", "SIZE"], savepoints.into_iter().map(row))
}
