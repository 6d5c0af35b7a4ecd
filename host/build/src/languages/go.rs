//! Go: the machine's `go` makes a module, which is wrapped as a component.

use std::process::Command;

use wit_bindgen_go::{Format, Opts};

use super::{Language, bindgen};
use crate::error::Result;
use crate::tools::{self, Tool};
use crate::{Error, Project};

pub(super) const GO: Language = Language {
    name: "go",
    markers: &["main.go"],
    sources: &[".go", "go.mod", "go.sum"],
    template: &[
        ("go.mod", include_str!("../../../../samples/go/balance/go.mod")),
        ("main.go", include_str!("../../../../samples/go/balance/main.go")),
    ],
    ignored: &[],
    prepare,
    compile,
};

const TOOL: Tool = Tool { name: "go", remedy: "install Go 1.26 or later from https://go.dev/dl" };
const OLDEST_MINOR_VERSION: u32 = 26;

fn prepare(project: &Project) -> Result<()> {
    let folder = project.sdk_folder().join("guest-sdk/go/internal/wit");
    let options = Opts { format: Format::False, pkg_name: Some("weir/internal/wit".to_owned()), ..Opts::default() };
    for (name, content) in bindgen::generate(project, options.build())?.iter() {
        // The generator's own support module allocates in a way that traps, so the SDK has one in its place.
        let text = String::from_utf8_lossy(content).replace("go.bytecodealliance.org/pkg/wit/", "weir/internal/abi/");
        tools::write(&folder.join(name), text.as_bytes())?;
    }
    Ok(())
}

fn compile(project: &Project) -> Result<Vec<u8>> {
    if !project.folder().join("go.mod").exists() {
        return Err(Error::Source("main.go has no go.mod beside it; `weir new DIR --lang go` makes one".to_owned()));
    }
    let go = || {
        let mut go = Command::new(TOOL.name);
        go.current_dir(project.folder()).envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOWORK", "off")]);
        go
    };
    check_version(&mut go())?;

    let module = project.build_folder().join("module.wasm");
    let mut build = go();
    // The SDK takes memory straight from the runtime's `sbrk`, which the linker would otherwise refuse.
    build.args(["build", "-buildmode=c-shared", "-ldflags=-checklinkname=0", "-trimpath", "-buildvcs=false", "-o"]);
    TOOL.run("compiling the operator", build.arg(&module))?;
    bindgen::wrap(project, &module)
}

fn check_version(go: &mut Command) -> Result<()> {
    let output = TOOL.output("`go version`", go.arg("version"))?;
    let text = String::from_utf8_lossy(&output);
    let minor = text.split_once("go1.").and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next());
    match minor.and_then(|minor| minor.parse::<u32>().ok()) {
        Some(minor) if minor < OLDEST_MINOR_VERSION => Err(TOOL.unusable(format!("Go 1.{minor} is too old"))),
        _ => Ok(()),
    }
}
