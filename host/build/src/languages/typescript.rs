//! TypeScript and JavaScript: the SDK's own script checks and bundles the source, and loads it into QuickJS.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use xxhash_rust::xxh3::xxh3_64;

use super::Language;
use crate::error::{Result, at};
use crate::tools::{self, Tool};
use crate::{Error, Project};

pub(super) const TYPESCRIPT: Language = Language {
    name: "typescript",
    markers: &["main.ts", "main.js"],
    sources: &[".ts", ".mts", ".cts", ".js", ".mjs", ".cjs", ".json"],
    template: &[
        ("main.ts", include_str!("../../../../samples/typescript/balance/main.ts")),
        ("tsconfig.json", include_str!("../../../../samples/typescript/balance/tsconfig.json")),
    ],
    ignored: &["/node_modules"],
    prepare: |_| Ok(()),
    compile,
};

const LEAST_NODE: u32 = 20;
const REMEDY: &str = "install Node.js 20 or later, with npm, from https://nodejs.org";
const NODE: Tool = Tool { name: "node", remedy: REMEDY };
const NPM: Tool = Tool { name: "npm", remedy: REMEDY };

fn compile(project: &Project) -> Result<Vec<u8>> {
    let entry = entry(project)?;
    check_node()?;
    let sdk = project.sdk_folder().join("guest-sdk/typescript");
    let toolchain = npm_toolchain(project, &sdk)?;
    let work = project.build_folder().join("bundle");
    tools::empty_folder(&work)?;

    let mut node = Command::new(NODE.name);
    node.current_dir(project.folder()).env("WEIR_NPM_TOOLS", toolchain);
    NODE.run(&format!("building {entry}"), node.arg(sdk.join("build/main.js")).arg(entry).arg(&work))?;
    let component = work.join("component.wasm");
    fs::read(&component).map_err(at(&component))
}

fn entry(project: &Project) -> Result<&'static str> {
    let folder = project.folder();
    match ["main.ts", "main.js"].map(|name| folder.join(name).is_file()) {
        [true, true] => Err(Error::TwoProjects { folder: folder.to_owned(), markers: ["main.ts", "main.js"] }),
        [true, false] => Ok("main.ts"),
        [false, _] => Ok("main.js"),
    }
}

fn check_node() -> Result<()> {
    let printed = NODE.output("asking Node.js for its version", Command::new(NODE.name).arg("--version"))?;
    let version = String::from_utf8_lossy(&printed);
    match version.trim_start_matches('v').split('.').next().map(str::parse::<u32>) {
        Some(Ok(LEAST_NODE..)) => Ok(()),
        _ => Err(NODE.unusable(format!("Node.js {} is too old", version.trim()))),
    }
}

/// The folder where the tools that the SDK's lock file pins are installed.
fn npm_toolchain(project: &Project, sdk: &Path) -> Result<PathBuf> {
    let lock = sdk.join("package-lock.json");
    let version = xxh3_64(&fs::read(&lock).map_err(at(&lock))?);
    project.toolchain(&format!("typescript-tools-{version:016x}"), |folder| {
        for name in ["package.json", "package-lock.json"] {
            fs::copy(sdk.join(name), folder.join(name)).map_err(at(folder))?;
        }
        let mut npm = Command::new(NPM.name);
        npm.current_dir(folder).args(["ci", "--omit=dev", "--include=optional", "--ignore-scripts"]);
        NPM.run("fetching the TypeScript tools", npm.args(["--no-audit", "--no-fund", "--loglevel=error"]))
    })
}
