//! The SDKs and the WIT package, carried in the binary.

use std::fs;
use std::path::{Path, PathBuf};

use rust_embed::Embed;
use xxhash_rust::xxh3::Xxh3;

use crate::Language;
use crate::error::Result;
use crate::tools::{empty_folder, write};

#[derive(Embed)]
#[folder = "../../guest-sdk"]
#[prefix = "guest-sdk/"]
#[exclude = "*/tests/*"]
#[exclude = "*/Makefile"]
#[exclude = "*/node_modules/*"]
#[exclude = "*/__pycache__/*"]
#[exclude = "*/.*"]
struct Sdks;

#[derive(Embed)]
#[folder = "../../wit"]
#[prefix = "wit/"]
#[include = "*.wit"]
struct Wit;

/// Unpacks `guest-sdk/LANGUAGE` and `wit` in a folder, unless this very SDK is there.
pub(crate) fn unpack(language: &Language, folder: &Path) -> Result<()> {
    let own = Path::new("guest-sdk").join(language.name);
    let paths = Sdks::iter().filter(|path| Path::new(&**path).starts_with(&own)).chain(Wit::iter());
    let files: Vec<_> = paths
        .filter_map(|path| Some((PathBuf::from(&*path), Sdks::get(&path).or_else(|| Wit::get(&path))?.data)))
        .collect();

    let mut hash = Xxh3::new();
    files.iter().for_each(|file| std::hash::Hash::hash(file, &mut hash));
    let (version, version_path) = (format!("{:032x}\n", hash.digest128()), folder.join("version"));
    if fs::read_to_string(&version_path).is_ok_and(|present| present == version) {
        return Ok(());
    }
    empty_folder(folder)?;
    files.iter().try_for_each(|(path, content)| write(&folder.join(path), content))?;
    write(&version_path, version.as_bytes())
}
