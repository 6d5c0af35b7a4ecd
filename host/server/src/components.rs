//! A tenant's components, each in a file that is named for its digest.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use weir_operator::{Component, Digest, Limits};

use crate::tenant::Tenant;
use crate::{Error, Kind, Result, durable};

/// How long an upload waits for a deployment to use it.
const GRACE: Duration = Duration::from_secs(3600);

impl Tenant {
    pub fn components_folder(&self) -> PathBuf {
        self.folder.join("components")
    }

    /// Whether this tenant has uploaded a component, which is then kept for a while longer.
    pub fn has_component(&self, digest: Digest) -> bool {
        File::open(self.component_path(digest)).and_then(|file| file.set_modified(SystemTime::now())).is_ok()
    }

    /// It blocks.
    pub fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        if Digest::of(bytes) != digest {
            return Err(Kind::Invalid.because("the body does not have the SHA-256 digest that the path gives"));
        }
        self.usage.disk.spend(bytes.len() as u64)?;
        durable::create_folder(&self.components_folder())?;
        durable::write(&self.component_path(digest), bytes)
    }

    /// Removes the components that no kept version of a job has. It blocks.
    pub fn collect_components(&self) -> Result<()> {
        let used: HashSet<_> =
            self.jobs().iter().flat_map(|job| job.digests()).map(|digest| digest + ".wasm").collect();
        for (_, path) in durable::entries(&self.components_folder())?.iter().filter(|(name, _)| !used.contains(name)) {
            let modified = path.metadata().and_then(|file| file.modified()).map_err(Error::at(path))?;
            if modified.elapsed().is_ok_and(|age| age > GRACE) {
                fs::remove_file(path).map_err(Error::at(path))?;
                self.note_disk_change();
            }
        }
        Ok(())
    }

    fn component_path(&self, digest: Digest) -> PathBuf {
        self.components_folder().join(format!("{digest}.wasm"))
    }

    async fn load_component(&self, digest: Digest, limits: Limits) -> std::result::Result<Component, String> {
        // Compiled code is shared, but only with a tenant that has the very bytes.
        if !self.has_component(digest) {
            return Err(format!("no component of digest {digest} has been uploaded"));
        }
        let load = async || self.host.runtime.load_compiled(digest, limits).await.map_err(|error| error.to_string());
        if let Some(component) = load().await? {
            return Ok(component);
        }
        let _turn = self.compiling.lock().await;
        if let Some(component) = load().await? {
            return Ok(component);
        }
        self.host.compiler.compile(&self.component_path(digest), &self.quotas()).await?;
        load().await?.ok_or_else(|| "the server could not load it once it was compiled".to_owned())
    }
}

/// The components of one deployment. The paths of its job file are only names for them.
pub(crate) struct Uploaded<'a> {
    pub tenant: &'a Tenant,
    pub digests: &'a BTreeMap<String, String>,
}

#[async_trait::async_trait]
impl weir_job::Components for Uploaded<'_> {
    async fn component(&self, path: &Path, limits: Limits) -> std::result::Result<Component, String> {
        let digest = self.digests.iter().find(|(name, _)| Path::new(name) == path);
        let (_, digest) = digest.ok_or("the deployment's `components` gives no digest for it")?;
        self.tenant.load_component(digest.parse()?, limits).await
    }
}
