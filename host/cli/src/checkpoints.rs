//! `weir checkpoints` and `weir savepoint`.

use std::io::{self, Write};
use std::path::Path;

use bytesize::ByteSize;
use serde_json::json;
use weir_checkpoint::{History, Manifest, Size, Storage};
use weir_job::JobState;

use crate::report::say;

/// An output folder stands for the checkpoints that it holds by default.
fn open(location: &str) -> weir_checkpoint::Result<Storage> {
    let within = format!("{}/.weir", location.trim_end_matches('/'));
    Storage::open_existing(if Path::new(&within).is_dir() { &within } else { location })
}

pub async fn list(location: &str, as_json: bool) -> anyhow::Result<()> {
    let history = History::<JobState>::read(&open(location)?).await?;
    anyhow::ensure!(history.run.is_some() || !history.checkpoints.is_empty(), "{location} is not a checkpoint folder");
    let mut out = io::stdout().lock();
    if !as_json {
        writeln!(out, "{:<44} {:>10} {:>10}", "", "written", "in all")?;
    }
    for checkpoint in history.checkpoints.iter().rev() {
        match checkpoint {
            Ok(manifest) if as_json => writeln!(out, "{}", to_json(manifest))?,
            Ok(manifest) => write_table(&mut out, manifest)?,
            Err(damage) => say(format_args!("warning: {damage}")),
        }
    }
    Ok(())
}

fn to_json(manifest: &Manifest<JobState>) -> serde_json::Value {
    let part = |((operator, task, column), Size { delta_bytes, full_bytes })| {
        json!({
            "operator": operator,
            "task": task,
            "column": column,
            "delta_bytes": delta_bytes,
            "full_bytes": full_bytes,
        })
    };
    let (size, parts) = (manifest.size(), manifest.sizes().into_iter().map(part).collect::<Vec<_>>());
    json!({ "id": manifest.id, "delta_bytes": size.delta_bytes, "full_bytes": size.full_bytes, "parts": parts })
}

fn write_table(out: &mut impl Write, manifest: &Manifest<JobState>) -> io::Result<()> {
    let mut row = |label: String, size: Size| {
        writeln!(
            out,
            "{:<44} {:>10} {:>10}",
            weir_records::Printable(&label).to_string(),
            ByteSize(size.delta_bytes),
            ByteSize(size.full_bytes)
        )
    };
    row(format!("checkpoint {}", manifest.id), manifest.size())?;
    for ((operator, task, column), size) in manifest.sizes() {
        row(
            format!("  {operator}, task {task}, {}", if column.is_empty() { "RocksDB's records" } else { column }),
            size,
        )?;
    }
    Ok(())
}

pub async fn save(checkpoints: &str, checkpoint: Option<u64>, target: &str) -> anyhow::Result<()> {
    let savepoint = weir_job::take_savepoint(&open(checkpoints)?, checkpoint, target).await?;
    say(format_args!("saved checkpoint {} to {target} ({})", savepoint.id, ByteSize(savepoint.size().full_bytes)));
    if savepoint.job.is_sealed() {
        say(format_args!("warning: that run drained and closed its timers, so the savepoint takes no new input"));
    }
    Ok(())
}
