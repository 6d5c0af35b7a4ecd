//! Python: componentize-py imports `main.py` in CPython, and makes a component of the memory that is left.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use walkdir::WalkDir;

use super::Language;
use crate::error::{Result, at};
use crate::tools::{self, PYTHON as HOST_PYTHON};
use crate::{Error, Project};

pub(super) const PYTHON: Language = Language {
    name: "python",
    markers: &["main.py"],
    sources: &[".py", "pyproject.toml"],
    template: &[
        ("main.py", include_str!("../../../../samples/python/balance/main.py")),
        ("pyproject.toml", include_str!("../../template/python/pyproject.toml.in")),
    ],
    ignored: &["__pycache__"],
    prepare: |_| Ok(()),
    compile,
};

const COMPONENTIZE_PY_VERSION: &str = "0.25.1";
/// The CPython that it puts in a component.
const GUEST_VERSION: &str = "3.14";
const SDK: &str = ".weir-build/sdk/guest-sdk/python";
const WIT: &str = ".weir-build/sdk/wit";
/// Passed off as a virtual environment, or componentize-py would let the operator import this machine's packages.
const ENVIRONMENT: &str = ".weir-build/python";
const PACKAGES: &str = "lib/site-packages";

fn compile(project: &Project) -> Result<Vec<u8>> {
    let requirements = read_dependencies(&project.folder().join("pyproject.toml"))?;
    let python = project.pip_toolchain("componentize-py", COMPONENTIZE_PY_VERSION)?;
    let environment = project.folder().join(ENVIRONMENT);
    install_dependencies(&python, &requirements, &environment)?;

    // The SDK's `_component` package knows this file, and the order of the paths.
    let (failure, component) = (environment.join("failure.txt"), environment.join("component.wasm"));
    tools::write(&failure, b"")?;
    let mut command = Command::new(&python);
    command.current_dir(project.folder()).env("VIRTUAL_ENV", &environment).stdin(Stdio::null());
    command.args(["-I", "-c", "from componentize_py import script; script()", "--quiet", "--wit-path", WIT]);
    command.args(["componentize", "--python-path", SDK, "--python-path", ".", "weir._component.app", "--output"]);
    let output = command.arg(&component).output().map_err(at(&python))?;
    if output.status.success() {
        return fs::read(&component).map_err(at(&component));
    }
    let report = fs::read_to_string(&failure).map_err(at(&failure))?;
    if report.is_empty() {
        io::stderr().write_all(&output.stderr).ok();
        return Err(Error::Step("componentize-py".to_owned()));
    }
    Err(Error::Source(report))
}

/// The `dependencies` of the `[project]` table, if there is one.
fn read_dependencies(path: &Path) -> Result<Vec<String>> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let invalid = |problem: &str| Error::Source(format!("{}: {}", path.display(), problem.trim_end()));
    let file = fs::read_to_string(path).map_err(at(path))?.parse::<toml::Table>();
    let file = file.map_err(|error| invalid(&error.to_string()))?;
    let Some(listed) = file.get("project").and_then(|project| project.get("dependencies")) else {
        return Ok(Vec::new());
    };
    listed.clone().try_into().map_err(|_| invalid("`dependencies` must be a list of strings"))
}

/// Installs the requirements for the guest's Python, unless these very ones are there.
fn install_dependencies(python: &Path, requirements: &[String], environment: &Path) -> Result<()> {
    let (packages, record) = (environment.join(PACKAGES), environment.join("installed.txt"));
    let wanted = requirements.join("\n");
    if fs::read_to_string(&record).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    tools::empty_folder(environment)?;
    tools::empty_folder(&packages)?;
    if !requirements.is_empty() {
        let mut pip = Command::new(python);
        pip.args(["-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile"]);
        pip.args(["--only-binary=:all:", "--platform=any", "--abi=none", "--python-version", GUEST_VERSION]);
        pip.arg("--target").arg(&packages).arg("--").args(requirements);
        let installed = HOST_PYTHON.run("pip", &mut pip);
        installed.map_err(|_| not_pure("pip could not install the dependencies in pyproject.toml"))?;
        refuse_native_code(&packages)?;
    }
    tools::write(&record, wanted.as_bytes())
}

/// A wheel's tag may be wrong, and pip does not check that of a package which it builds from a folder.
fn refuse_native_code(packages: &Path) -> Result<()> {
    let is_native = |path: &Path| matches!(path.extension().and_then(OsStr::to_str), Some("so" | "dylib" | "pyd"));
    match WalkDir::new(packages).into_iter().flatten().find(|entry| is_native(entry.path())) {
        Some(entry) => {
            let path = entry.path().strip_prefix(packages).unwrap_or(entry.path());
            Err(not_pure(&format!("a dependency has the library {}", path.display())))
        }
        None => Ok(()),
    }
}

fn not_pure(problem: &str) -> Error {
    Error::Source(format!(
        "{problem}; native code cannot run in an operator, so each needs a pure-Python wheel (`py3-none-any`)"
    ))
}
