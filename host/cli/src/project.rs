//! `weir new` and `weir build`, and keeping components up to date for the other commands.

use std::path::{Path, PathBuf};

use weir_build::{Language, Project};
use weir_job::{Components, JobFile};
use weir_operator::{Limits, Runtime};

use crate::report::say;

pub fn create(folder: &Path, language: &Language) -> anyhow::Result<()> {
    Project::create(folder, language)?;
    say(format_args!("started an operator in {}; there, try:", folder.display()));
    say(format_args!("  weir build\n  weir test\n  weir run job.toml"));
    Ok(())
}

/// Loading each component finds mistakes in what it declares, and leaves it compiled for its first run.
pub async fn build(folders: &[PathBuf]) -> anyhow::Result<()> {
    let runtime = runtime()?;
    for folder in folders {
        let (built, shown) = (Project::open(folder)?.build()?, folder.join(Project::COMPONENT));
        let loaded = runtime.component(&built, Limits::default()).await;
        loaded.map_err(|cause| anyhow::anyhow!("{}: {cause}", shown.display()))?;
        say(format_args!("built {}", shown.display()));
    }
    Ok(())
}

/// Builds the job's components whose source has changed.
pub fn refresh_all(job: &JobFile) -> anyhow::Result<()> {
    job.components().try_for_each(|component| refresh(&component))
}

pub fn refresh(component: &Path) -> anyhow::Result<()> {
    let Some(project) = Project::of_component(component) else { return Ok(()) };
    if project.is_stale()? {
        let state = if component.exists() { "is stale: its source has changed" } else { "has not been built" };
        let component = component.display();
        anyhow::ensure!(project.is_set_up(), "{component} {state}; run `weir build` in its folder");
        say(format_args!("{component} {state}; building it"));
        project.build()?;
    }
    Ok(())
}

/// A runtime that keeps compiled code in the user's cache folder.
pub fn runtime() -> anyhow::Result<Runtime> {
    Ok(Runtime::new(dirs::cache_dir().map(|cache| cache.join("weir/compiled")).as_deref())?)
}
