//! A new project: the running balance of each account, with a job file, an input and a test.

use std::path::Path;

use crate::error::Result;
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
        let present = std::fs::read_to_string(&path).unwrap_or_default();
        let lines = present.lines().chain(COMMON_IGNORED.iter().chain(language.ignored).copied());
        tools::write(&path, lines.map(|line| format!("{line}\n")).collect::<String>().as_bytes())?;

        let project = Self::open(folder)?;
        project.set_up()?;
        Ok(project)
    }
}
