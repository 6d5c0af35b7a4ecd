//! `weir new` and `weir build`.

use std::path::Path;

use weir_build::{Language, Project};

use crate::report::say;

pub fn create(folder: &Path, language: &Language) -> anyhow::Result<()> {
    Project::create(folder, language)?;
    say(format_args!("started a {} operator in {}; there, try:", language.name, folder.display()));
    say(format_args!("  weir build\n  weir test\n  weir run job.toml"));
    Ok(())
}

pub fn build(folder: &Path) -> anyhow::Result<()> {
    Project::open(folder)?.build()?;
    say(format_args!("built {}", folder.join(Project::COMPONENT).display()));
    Ok(())
}
