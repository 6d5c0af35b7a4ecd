//! Builds an operator's source into a component.

use std::io::{self, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use cargo_metadata::Message;
use wit_component::ComponentEncoder;

const TARGET: &str = "wasm32-unknown-unknown";

/// Why no component was made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The folder holds no crate.
    #[error("{} has no Cargo.toml; run `weir build` in an operator's folder, or name that folder", .0.display())]
    NoCrate(PathBuf),
    /// Rust is not installed.
    #[error("cargo did not start ({0}); install Rust from https://rustup.rs")]
    NoCargo(io::Error),
    /// Rust cannot compile to WebAssembly.
    #[error("Rust's WebAssembly target is missing; add it with `rustup target add {TARGET}`")]
    NoTarget,
    /// The compiler has reported errors.
    #[error("the crate does not compile")]
    Compile,
    /// The crate is not built as a module.
    #[error("the crate makes no WebAssembly module; add `crate-type = [\"cdylib\"]` under `[lib]` in its Cargo.toml")]
    NoModule,
    /// The module is no operator.
    #[error("the module cannot be made into a component ({0}); does the crate use `weir_sdk::operator!`?")]
    NoOperator(String),
    /// A file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}

/// Compiles the Rust crate in `folder`, and writes the component beside its Cargo.toml, named for the crate.
///
/// The compiler's messages go to standard error.
pub fn build(folder: &Path) -> Result<PathBuf, Error> {
    let manifest = folder.join("Cargo.toml").canonicalize().map_err(|_| Error::NoCrate(folder.to_owned()))?;
    let (name, module_path) = compile(&manifest)?;
    let module = fs::read(&module_path).map_err(at(&module_path))?;
    let encoded = ComponentEncoder::default().validate(true).module(&module).and_then(|mut encoder| encoder.encode());
    let component = encoded.map_err(|error| Error::NoOperator(error.root_cause().to_string()))?;

    let path = folder.join(name.replace('_', "-")).with_extension("wasm");
    // A job that is starting must not see half a file.
    let mut file = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o666))
        .tempfile_in(folder)
        .map_err(at(folder))?;
    file.write_all(&component).map_err(at(&path))?;
    file.persist(&path).map_err(|error| at(&path)(error.error))?;
    Ok(path)
}

/// The name of the crate's library, and the core module that cargo has made of it.
fn compile(manifest: &Path) -> Result<(String, PathBuf), Error> {
    let folder = manifest.parent().expect("a file is in a folder");
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([
        "rustc",
        "--quiet",
        "--lib",
        "--release",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);
    // A sum that overflows must fail its record, and not wrap round into a wrong result.
    cargo.args(["--", "-C", "overflow-checks=on"]);
    let mut child = cargo.current_dir(folder).stdout(Stdio::piped()).spawn().map_err(Error::NoCargo)?;

    let mut module = None;
    for message in Message::parse_stream(BufReader::new(child.stdout.take().expect("the output is piped"))) {
        if let Message::CompilerArtifact(artifact) = message.map_err(Error::NoCargo)?
            && artifact.manifest_path.canonicalize().is_ok_and(|path| path == manifest)
            && let Some(path) = artifact.filenames.into_iter().find(|path| path.extension() == Some("wasm"))
        {
            module = Some((artifact.target.name, path.into()));
        }
    }
    if !child.wait().map_err(Error::NoCargo)?.success() {
        return Err(if has_target(folder) { Error::Compile } else { Error::NoTarget });
    }
    module.ok_or(Error::NoModule)
}

fn has_target(folder: &Path) -> bool {
    let asked =
        Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).current_dir(folder).output();
    asked.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).exists())
}
