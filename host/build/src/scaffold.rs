//! A new project: the running balance of each account, with a job file, an input and a test.

use std::path::Path;

use crate::error::{Result, at};
use crate::{Error, Language, Project, tools};

const COMMON_FILES: &[(&str, &str)] = &[
    ("job.toml", include_str!("../../../samples/balance/job.toml")),
    ("txns.jsonl", include_str!("../../../samples/balance/txns.jsonl")),
    ("balance.test.toml", include_str!("../../../samples/balance/balance.test.toml")),
];
const COMMON_IGNORED: &[&str] = &["/operator.wasm", "/.weir-build", ".weir"];

impl Project {
    /// Starts a project in a folder. It overwrites nothing, and needs no toolchain yet.
    pub fn create(folder: &Path, language: &Language) -> Result<Self> {
        let files = || COMMON_FILES.iter().chain(language.template);
        let markers = Language::ALL.iter().flat_map(|language| language.markers);
        let mut paths = files().map(|(path, _)| path).chain(markers).map(|path| folder.join(path));
        if let Some(taken) = paths.find(|path| path.exists()) {
            return Err(Error::Exists(taken));
        }
        files().try_for_each(|(path, text)| tools::write(&folder.join(path), text.as_bytes()))?;

        // A repository that has just been made often has this file.
        let path = folder.join(".gitignore");
        let mut ignored = if path.exists() { std::fs::read(&path).map_err(at(&path))? } else { Vec::new() };
        if !ignored.is_empty() && !ignored.ends_with(b"\n") {
            ignored.push(b'\n');
        }
        for line in COMMON_IGNORED.iter().chain(language.ignored) {
            ignored.extend_from_slice(format!("{line}\n").as_bytes());
        }
        tools::write(&path, &ignored)?;

        let project = Self::open(folder)?;
        project.set_up()?;
        Ok(project)
    }
}
