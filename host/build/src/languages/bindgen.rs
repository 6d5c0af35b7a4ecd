//! For languages whose compiler makes a WASI 0.1 module: generating bindings, and wrapping the module as a component.

use std::fs;
use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_bindgen_core::{Files, WorldGenerator};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::error::{Result, at};
use crate::{Error, Project};

/// The files that a generator makes of the `operator` world.
pub(super) fn generate(project: &Project, mut generator: Box<dyn WorldGenerator>) -> Result<Files> {
    let (mut resolve, world) = world(project)?;
    let mut files = Files::default();
    generator.generate(&mut resolve, world, &mut files).expect("the generator handles weir's world");
    Ok(files)
}

/// The component for the module at `path`.
pub(super) fn wrap(project: &Project, path: &Path) -> Result<Vec<u8>> {
    let (resolve, world) = world(project)?;
    let mut module = fs::read(path).map_err(at(path))?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .and_then(|()| ComponentEncoder::default().validate(true).module(&module))
        .and_then(|encoder| encoder.adapter(ADAPTER_NAME, ADAPTER)?.encode())
        .map_err(|error| {
            Error::Source(format!("the module is no operator ({}); does it use weir's SDK?", error.root_cause()))
        })
}

fn world(project: &Project) -> Result<(Resolve, WorldId)> {
    let (mut resolve, folder) = (Resolve::new(), project.sdk_folder().join("wit"));
    let world = resolve.push_dir(&folder).and_then(|(package, _)| resolve.select_world(&[package], Some("operator")));
    Ok((resolve, world.map_err(|error| at(&folder)(std::io::Error::other(error)))?))
}
