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
        self.load(read_component(path)?, limits).await.map_err(|error| error.to_string())
    }
}

/// A component's bytes. Of one that is too large, it reads only enough for loading to refuse it.
pub fn read_component(path: &Path) -> Result<Vec<u8>, String> {
    let (mut bytes, most) = (Vec::new(), Runtime::MAX_COMPONENT_BYTES as u64 + 1);
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|cause| format!("{cause}; `weir build` makes a component from an operator's source"))
}
