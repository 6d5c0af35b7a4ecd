//! C: `zig cc` compiles the folder's files and the SDK into a module, which is wrapped as a component.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Language, bindgen};
use crate::Project;
use crate::error::{Result, at};
use crate::tools::{self, PYTHON};

pub(super) const C: Language = Language {
    name: "c",
    markers: &["main.c"],
    sources: &[".c", ".h"],
    template: &[("main.c", include_str!("../../../../samples/c/balance/main.c")), ("compile_flags.txt", COMPILE_FLAGS)],
    ignored: &[],
    prepare,
    compile,
};

const ZIG_VERSION: &str = "0.17.0";
/// The flags for the user's files, a line each. Editors find them in a new project, and so warn as a build does.
const COMPILE_FLAGS: &str = include_str!("../../template/c/compile_flags.txt");
/// Undefined behaviour that would give a wrong result. The SDK has a handler for each, which fails the record.
const CHECKS: &str =
    "signed-integer-overflow,integer-divide-by-zero,shift-base,shift-exponent,float-cast-overflow,array-bounds,null";
const SDK: &str = ".weir-build/sdk/guest-sdk/c";
const SDK_OBJECT: &str = ".weir-build/sdk.o";
const MODULE: &str = ".weir-build/module.wasm";

fn prepare(project: &Project) -> Result<()> {
    let sdk = project.folder().join(SDK);
    let options = wit_bindgen_c::Opts { no_object_file: true, ..Default::default() };
    for (name, content) in bindgen::generate(project, options.build())?.iter() {
        tools::write(&sdk.join("bindings").join(name), content)?;
    }
    // As one unit, the SDK's files and the bindings are inlined into each other.
    let parts = c_files(&sdk.join("src"))?.into_iter().map(|name| Path::new("src").join(name));
    let lines = parts.chain(["bindings/operator.c".into()]).map(|path| format!("#include \"{}\"\n", path.display()));
    tools::write(&sdk.join("all.c"), lines.collect::<String>().as_bytes())
}

fn compile(project: &Project) -> Result<Vec<u8>> {
    let python = project.pip_toolchain("ziglang", ZIG_VERSION)?;
    // zig shows no warnings for a file that it finds in its cache.
    let cache = project.build_folder().join("cache");
    tools::empty_folder(&cache)?;
    let cc = || {
        let mut cc = Command::new(&python);
        cc.current_dir(project.folder()).args(["-I", "-m", "ziglang", "cc", "-target", "wasm32-wasi", "-O2"]);
        // The C library is compiled at its first use, and then kept with the toolchain.
        cc.env("ZIG_GLOBAL_CACHE_DIR", python.with_file_name("../cache")).env("ZIG_LOCAL_CACHE_DIR", &cache);
        cc
    };

    let mut sdk = cc();
    sdk.args(["-std=gnu23", &format!("-I{SDK}/include"), &format!("-I{SDK}/bindings")]);
    PYTHON.run("compiling the SDK", sdk.args(["-c", &format!("{SDK}/all.c"), "-o", SDK_OBJECT]))?;

    let mut operator = cc();
    operator.args(COMPILE_FLAGS.lines()).args(["-Xclang", &format!("-fsanitize={CHECKS}"), "-UNDEBUG"]);
    operator.args(["-mexec-model=reactor", "-Wl,-z,stack-size=1048576", "-o", MODULE, SDK_OBJECT]);
    operator.args(c_files(project.folder())?);
    PYTHON.run("compiling the operator", &mut operator)?;
    bindgen::wrap(project, &project.folder().join(MODULE))
}

/// The names of a folder's `.c` files, in order.
fn c_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder).map_err(at(folder))?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let is_hidden = |name: &Path| name.as_os_str().as_encoded_bytes().starts_with(b".");
    let mut names: Vec<_> = names.filter(|name| name.extension() == Some("c".as_ref()) && !is_hidden(name)).collect();
    names.sort();
    Ok(names)
}
