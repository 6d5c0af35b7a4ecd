//! An object store, in a local folder or on S3, whose requests are tried again when they fail.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};

use crate::{Error, Result};

pub(crate) const TRANSFERS_AT_ONCE: usize = 4;

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Where a job's checkpoints, or a savepoint, are kept. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Storage {
    pub(crate) store: Arc<dyn ObjectStore>,
    location: Arc<str>,
    local: Option<PathBuf>,
}

/// Holds a local folder of checkpoints until it is dropped.
pub struct FolderLock(File);

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough: a child process that is being started shares the lock until it has loaded its program.
        drop(self.0.unlock());
    }
}

impl Storage {
    /// A local folder, which is created if need be, or `s3://BUCKET/PREFIX`, set up by the usual `AWS_` variables.
    pub fn open(location: &str) -> Result<Self> {
        let unusable = |problem: String| Error::Location { location: location.to_owned(), problem };
        match location.split_once("://") {
            Some(("s3", _)) => Self::open_s3(location, &BTreeMap::new(), location),
            Some(_) => Err(unusable("checkpoints go to a folder or to s3://BUCKET/PREFIX".to_owned())),
            None => {
                fs::create_dir_all(location).map_err(Error::at(location.as_ref()))?;
                let folder = LocalFileSystem::new_with_prefix(location).map_err(|error| unusable(error.to_string()))?;
                Ok(Self { local: Some(location.into()), ..Self::new(Arc::new(folder.with_fsync(true)), location) })
            }
        }
    }

    /// `s3://BUCKET/PREFIX`, with settings such as `aws_endpoint` in place of the variables. Messages call it `name`.
    pub fn open_s3(url: &str, options: &BTreeMap<String, String>, name: &str) -> Result<Self> {
        let unusable = |problem: String| Error::Location { location: name.to_owned(), problem };
        let rest = url.strip_prefix("s3://").ok_or_else(|| unusable("it is no bucket".to_owned()))?;
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        // Retries are made here, the same for every store.
        let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(once);
        let builder =
            options.iter().try_fold(builder, |builder, (key, value)| Ok(builder.with_config(key.parse()?, value)));
        let s3 = builder.and_then(AmazonS3Builder::build).map_err(|error| unusable(error.to_string()))?;
        Ok(Self::new(Arc::new(PrefixStore::new(s3, prefix)), name))
    }

    /// As [`Self::open`], for a location that must exist.
    pub fn open_existing(location: &str) -> Result<Self> {
        if !location.contains("://") {
            fs::metadata(location).map_err(Error::at(location.as_ref()))?;
        }
        Self::open(location)
    }

    /// Any store that can create an object only if it is absent. Messages call it `location`.
    pub fn new(store: Arc<dyn ObjectStore>, location: &str) -> Self {
        Self { store, location: location.trim_end_matches('/').into(), local: None }
    }

    /// What messages call it.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The folder, if it is local. Working files on its file system are linked and not copied.
    pub fn local_folder(&self) -> Option<&Path> {
        self.local.as_deref()
    }

    /// Keeps other processes out of a local folder while the lock is held. Elsewhere they are fenced by their claims.
    pub fn lock(&self) -> Result<Option<FolderLock>> {
        let Some(folder) = &self.local else { return Ok(None) };
        let directory = File::open(folder).map_err(Error::at(folder))?;
        match directory.try_lock() {
            Ok(()) => Ok(Some(FolderLock(directory))),
            Err(TryLockError::WouldBlock) => Err(self.in_use()),
            Err(TryLockError::Error(error)) => Err(Error::at(folder)(error)),
        }
    }

    /// Deletes every checkpoint. No job may be using them.
    pub async fn clear(&self) -> Result<()> {
        for folder in [crate::history::MANIFESTS, crate::writer::FILES] {
            self.delete(self.list(folder).await?.iter().map(|name| format!("{folder}/{name}")).collect()).await?;
        }
        Ok(())
    }

    pub(crate) fn in_use(&self) -> Error {
        Error::InUse(self.location.to_string())
    }

    pub(crate) fn name_of(&self, path: &str) -> String {
        format!("{}/{path}", self.location)
    }

    /// The names in a folder of the storage.
    pub(crate) async fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listed = self.list_objects(folder).await?;
        Ok(listed.iter().filter_map(|object| object.location.filename().map(str::to_owned)).collect())
    }

    /// The size of all the stored files of state, whether or not any checkpoint lists them.
    pub async fn file_bytes(&self) -> Result<u64> {
        Ok(self.list_objects(crate::writer::FILES).await?.iter().map(|object| object.size).sum())
    }

    async fn list_objects(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        self.retry(folder, || async { Ok(self.store.list_with_delimiter(Some(&folder.into())).await?.objects) }).await
    }

    pub(crate) async fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.retry(path, || async {
            match self.store.get(&path.into()).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                object => Ok(Some(object?.bytes().await?.into())),
            }
        })
        .await
    }

    /// Writes a small file unless something else has its path, and says whether it did.
    pub(crate) async fn create(&self, path: &str, bytes: &[u8]) -> Result<bool> {
        let put = || async {
            match self.store.put_opts(&path.into(), bytes.to_vec().into(), PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
                put => Ok(put.map(|_| true)?),
            }
        };
        // A try that seemed to fail may have gone through.
        Ok(self.retry(path, put).await? || self.read(path).await?.is_some_and(|stored| stored == bytes))
    }

    pub(crate) async fn delete(&self, paths: Vec<String>) -> Result<()> {
        let delete = |path: String| async move {
            self.retry(&path, || async {
                match self.store.delete(&path.as_str().into()).await {
                    Err(object_store::Error::NotFound { .. }) => Ok(()),
                    deleted => Ok(deleted?),
                }
            })
            .await
        };
        stream::iter(paths).map(delete).buffered(TRANSFERS_AT_ONCE).try_collect().await
    }

    /// Removes what a local folder's writer had half written when its process died. Listing does not show it.
    pub(crate) fn remove_staged(&self, folder: &str, is_ours: impl Fn(&str) -> bool) {
        for entry in self.local.iter().filter_map(|local| local.join(folder).read_dir().ok()).flatten().flatten() {
            if entry.file_name().to_str().and_then(|name| name.split_once('#')).is_some_and(|(name, _)| is_ours(name)) {
                drop(fs::remove_file(entry.path()));
            }
        }
    }

    pub(crate) fn damaged(&self, path: &str, problem: &'static str) -> Error {
        Error::Damaged { file: self.name_of(path), problem }
    }

    pub(crate) async fn retry<T, F: Future<Output = std::result::Result<T, Failure>>>(
        &self,
        path: &str,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let mut pauses = weir_records::retry_pauses();
        loop {
            let cause = match attempt().await {
                Ok(value) => return Ok(value),
                Err(cause) => cause,
            };
            let is_refusal = matches!(
                cause.downcast_ref(),
                Some(object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. })
            );
            match pauses.next().filter(|_| !is_refusal) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(Error::Storage { location: self.name_of(path), cause }),
            }
        }
    }
}
