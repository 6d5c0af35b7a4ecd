//! Running other programs, and fetching pinned ones.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Result, at};
use crate::{Error, Project};

/// A program that a build runs.
pub(crate) struct Tool {
    pub name: &'static str,
    /// What to do if it is missing.
    pub remedy: &'static str,
}

pub(crate) const PYTHON: Tool =
    Tool { name: "python3", remedy: "install Python 3.9 or later, with its `venv` module (Debian: python3-venv)" };

impl Tool {
    /// Runs a step of the build. All that it prints goes to standard error, as standard output is for results.
    pub fn run(&self, step: &str, command: &mut Command) -> Result<()> {
        self.finish(step, command.stdout(io::stderr())).map(drop)
    }

    /// Runs a step of the build for its standard output.
    pub fn output(&self, step: &str, command: &mut Command) -> Result<Vec<u8>> {
        self.finish(step, command.stdout(Stdio::piped()))
    }

    fn finish(&self, step: &str, command: &mut Command) -> Result<Vec<u8>> {
        // Standard input may be a job's records.
        let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
        let output = output.map_err(|cause| self.unusable(format!("{} did not start ({cause})", self.name)))?;
        if output.status.success() { Ok(output.stdout) } else { Err(Error::Step(step.to_owned())) }
    }

    pub fn unusable(&self, problem: String) -> Error {
        Error::Toolchain { problem, remedy: self.remedy.to_owned() }
    }
}

impl Project {
    /// The folder of a pinned toolchain, which `install` fills unless it has done so before. `name` has the version.
    pub(crate) fn toolchain(&self, name: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let shared = std::env::var_os("WEIR_TOOLCHAINS").filter(|folder| !folder.is_empty());
        let parent = shared.map_or_else(|| self.build_folder().join("toolchains"), PathBuf::from);
        let parent = std::path::absolute(&parent).map_err(at(&parent))?;
        let _lock = lock(&parent)?;
        let folder = parent.join(name);
        let complete = folder.join(".complete");
        if !complete.exists() {
            writeln!(io::stderr(), "fetching {name}").ok();
            empty_folder(&folder)?;
            install(&folder)?;
            File::create(&complete).map_err(at(&complete))?;
        }
        Ok(folder)
    }

    /// The interpreter of an environment that has this package from PyPI. Unlike the environment's scripts, it still
    /// works when the project has been moved.
    pub(crate) fn pip_toolchain(&self, package: &str, version: &str) -> Result<PathBuf> {
        let python = |environment: &Path| environment.join("bin/python");
        let environment = self.toolchain(&format!("{package}-{version}"), |folder| {
            let made = PYTHON.run("venv", Command::new(PYTHON.name).args(["-m", "venv"]).arg(folder));
            made.map_err(|_| PYTHON.unusable(format!("{package} is fetched with Python, which made no environment")))?;
            let mut pip = Command::new(python(folder));
            pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:"]);
            PYTHON.run(&format!("fetching {package}"), pip.arg(format!("{package}=={version}")))
        })?;
        Ok(python(&environment))
    }
}

/// Makes a folder, and waits until no other build is at work in it.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    let path = folder.join(".lock");
    let file = fs::create_dir_all(folder).and_then(|()| File::create(&path)).map_err(at(&path))?;
    file.lock().map_err(at(&path))?;
    Ok(file)
}

/// Makes a folder that has nothing in it.
pub(crate) fn empty_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(at(folder)(cause)),
        _ => fs::create_dir_all(folder).map_err(at(folder)),
    }
}

/// Writes a file and its folders. One that is as it should be is left alone, so that compilers see no change.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == content) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content)).map_err(at(path))
}
