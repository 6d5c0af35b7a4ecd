//! `weir test`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use tokio::sync::Mutex;
use weir_job::Components;
use weir_operator::{Component, Limits, Runtime};
use weir_scenario::{Failure, Scenario};

use crate::arguments::{Json, TestArguments};
use crate::project;
use crate::report::{despite_closed_pipe, show, show_json};

/// Loads each file once, however often the job restarts.
struct Remembered {
    runtime: Runtime,
    substitute: Option<PathBuf>,
    loaded: Mutex<HashMap<PathBuf, Component>>,
}

#[async_trait::async_trait]
impl Components for Remembered {
    async fn component(&self, path: &Path, limits: Limits) -> Result<Component, String> {
        let (path, mut loaded) = (self.substitute.as_deref().unwrap_or(path), self.loaded.lock().await);
        if !loaded.contains_key(path) {
            let named = |cause| {
                if self.substitute.is_some() { format!("in its place, {}: {cause}", path.display()) } else { cause }
            };
            loaded.insert(path.to_owned(), self.runtime.component(path, limits).await.map_err(named)?);
        }
        Ok(loaded[path].clone())
    }
}

pub async fn test(TestArguments { paths, chaos, component, json }: TestArguments) -> anyhow::Result<ExitCode> {
    let files = paths.iter().map(|path| scenarios_in(path)).collect::<anyhow::Result<Vec<_>>>()?.concat();
    let components = Remembered { runtime: project::runtime()?, substitute: component, loaded: Mutex::default() };
    let mut failed = 0;
    for file in &files {
        let scenario = Scenario::open(file).await?;
        match &components.substitute {
            Some(component) => {
                ensure!(scenario.job().components().count() == 1, "--component is for a job of one operator");
                project::refresh(component)?;
            }
            None => project::refresh_all(scenario.job())?,
        }
        let failures = scenario.test(&components, chaos).await?;
        failed += usize::from(!failures.is_empty());
        despite_closed_pipe(show_verdict(file, &failures, json))?;
    }
    if !json.is_wanted {
        despite_closed_pipe(show(&format!("{} passed, {failed} failed", files.len() - failed)))?;
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show_verdict(file: &Path, failures: &[Failure], json: Json) -> anyhow::Result<()> {
    let (scenario, passed) = (file.to_string_lossy(), failures.is_empty());
    if json.is_wanted {
        return show_json(&serde_json::json!({ "scenario": scenario, "passed": passed, "failures": failures }));
    }
    show(&format!("{} {scenario}", if passed { "ok    " } else { "FAILED" }))?;
    failures.iter().try_for_each(|failure| show(&format!("\n{failure}\n")))
}

/// A file itself, or the scenarios in a folder and in its `tests` folder.
fn scenarios_in(path: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !path.metadata().map_err(|cause| anyhow::anyhow!("{}: {cause}", path.display()))?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = [path.to_owned(), path.join("tests")].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut files: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().ends_with(Scenario::SUFFIX))
        .map(|entry| entry.path().strip_prefix(".").map_or_else(|_| entry.path(), Path::to_owned))
        .collect();
    files.sort();
    files.first().with_context(|| format!("{} has no scenario, such as NAME{}", path.display(), Scenario::SUFFIX))?;
    Ok(files)
}
