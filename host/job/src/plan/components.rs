//! Where a job's components come from.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use weir_operator::{Component, Limits, Runtime};

/// Gives a job the components that its file names.
#[async_trait::async_trait]
pub trait Components: Sync {
    /// The component at `path`, or why there is none. It describes itself under `limits`.
    async fn component(&self, path: &Path, limits: Limits) -> Result<Component, String>;
}

/// Reads them from files.
#[async_trait::async_trait]
impl Components for Runtime {
    async fn component(&self, path: &Path, limits: Limits) -> Result<Component, String> {
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(Self::MAX_COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|cause| format!("{cause}; `weir build` makes a component from an operator's source"))?;
        self.load(bytes, limits).await.map_err(|error| error.to_string())
    }
}
