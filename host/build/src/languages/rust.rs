//! Rust: cargo makes a core module, which is wrapped as a component.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use cargo_metadata::Message;
use wit_component::ComponentEncoder;

use super::Language;
use crate::error::{Result, at};
use crate::tools::Tool;
use crate::{Error, Project};

pub(super) const RUST: Language = Language {
    name: "rust",
    markers: &["Cargo.toml"],
    sources: &[".rs", "Cargo.toml"],
    template: &[
        ("Cargo.toml", include_str!("../../template/rust/Cargo.toml.in")),
        ("src/lib.rs", include_str!("../../../../samples/balance/src/lib.rs")),
    ],
    ignored: &["/target"],
    prepare: |_| Ok(()),
    compile,
};

const TARGET: &str = "wasm32-unknown-unknown";
const CARGO: Tool = Tool { name: "cargo", remedy: "install Rust from https://rustup.rs" };

fn compile(project: &Project) -> Result<Vec<u8>> {
    let path = compile_module(project.folder())?;
    let module = fs::read(&path).map_err(at(&path))?;
    let encoded = ComponentEncoder::default().validate(true).module(&module).and_then(|mut encoder| encoder.encode());
    encoded.map_err(|error| {
        let cause = error.root_cause();
        Error::Source(format!("the module is no operator ({cause}); does the crate use `weir_sdk::operator!`?"))
    })
}

fn compile_module(folder: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| CARGO.name.into()));
    cargo.current_dir(folder).args(["rustc", "--quiet", "--lib", "--release", "--target", TARGET]);
    // A sum that overflows must fail its record, and not wrap round into a wrong result.
    cargo.args(["--message-format=json-render-diagnostics", "--", "-C", "overflow-checks=on"]);
    let messages = CARGO.output("compiling the crate", &mut cargo).map_err(|error| match error {
        Error::Step(_) if !has_target(folder) => Error::Toolchain {
            problem: "Rust's WebAssembly target is missing".to_owned(),
            remedy: format!("add it with `rustup target add {TARGET}`"),
        },
        other => other,
    })?;

    let manifest = folder.join("Cargo.toml");
    let module = Message::parse_stream(&messages[..]).find_map(|message| match message {
        Ok(Message::CompilerArtifact(artifact)) if artifact.manifest_path == manifest => {
            artifact.filenames.into_iter().find(|path| path.extension() == Some("wasm"))
        }
        _ => None,
    });
    let remedy = r#"add `crate-type = ["cdylib"]` under `[lib]` in its Cargo.toml"#;
    module.map(Into::into).ok_or_else(|| Error::Source(format!("the crate makes no WebAssembly module; {remedy}")))
}

fn has_target(folder: &Path) -> bool {
    let asked =
        Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).current_dir(folder).output();
    asked.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists())
}
