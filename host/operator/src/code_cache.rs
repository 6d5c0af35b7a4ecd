//! Compiled components on disk, which load by being mapped into memory.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::Digest;

const EXTENSION: &str = "cwasm";
/// Beyond this, the files that were used longest ago are removed.
const MOST_BYTES: u64 = 2 << 30;

#[derive(Clone)]
pub(crate) struct CodeCache {
    folder: PathBuf,
    /// Stands for the compiler's version and settings, and the processor's features.
    engine: u64,
}

impl CodeCache {
    pub fn new(folder: &Path, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder: folder.to_owned(), engine: hasher.finish() }
    }

    #[allow(unsafe_code, reason = "mapping takes a Python operator's start from half a second to milliseconds")]
    pub fn load(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        let path = self.path(digest);
        drop(File::open(&path).ok()?.set_modified(SystemTime::now()));
        // SAFETY: Only `store` writes these files, whole and from this compiler's own output, and never changes one.
        // The folder is its owner's alone, and `Runtime::new` asks that it stay so.
        unsafe { Component::deserialize_file(engine, path) }.ok()
    }

    pub fn store(&self, digest: Digest, code: &[u8]) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.make_room()?;
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(&self.folder)?;
        file.write_all(code)?;
        // After a power cut, a file with holes in it would be run as code.
        file.as_file().sync_all()?;
        file.persist(self.path(digest)).map(drop).map_err(|error| error.error)
    }

    fn make_room(&self) -> io::Result<()> {
        let describe = |entry: fs::DirEntry| {
            let (metadata, path) = (entry.metadata().ok()?, entry.path());
            (path.extension()? == EXTENSION).then_some((metadata.modified().ok()?, metadata.len(), path))
        };
        let mut files: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(describe).collect();
        files.sort_by(|a, b| b.cmp(a));
        let mut total = 0;
        for (_, bytes, path) in files {
            total += bytes;
            if total > MOST_BYTES {
                // Another process may be doing the same.
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{digest}-{:016x}.{EXTENSION}", self.engine))
    }
}
