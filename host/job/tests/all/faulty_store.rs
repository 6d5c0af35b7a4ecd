//! An object store in memory that fails as it is told to.

use std::fmt;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::sync::Notify;
use weir_checkpoint::Storage;
use weir_checkpoint::object_store::memory::InMemory;
use weir_checkpoint::object_store::path::Path;
use weir_checkpoint::object_store::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    PutFile,
    PutManifest,
    Get,
    List,
    Delete,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// It fails and has no effect.
    Refuse,
    /// It has its effect, but seems to fail.
    LoseReply,
    /// A write stores half of its bytes, and fails.
    Tear,
    /// The process dies just before it.
    CrashBefore,
    /// The process dies just after it.
    CrashAfter,
}

#[derive(Clone)]
pub struct FaultyStore {
    objects: Arc<InMemory>,
    fault: Arc<dyn Fn(Operation) -> Option<Fault> + Send + Sync>,
    /// Told when the process is to die. The operation then never returns.
    pub crashed: Arc<Notify>,
}

impl FaultyStore {
    pub fn new(objects: &Arc<InMemory>, fault: impl Fn(Operation) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self { objects: Arc::clone(objects), fault: Arc::new(fault), crashed: Arc::default() }
    }

    pub fn storage(&self) -> Option<Storage> {
        Some(Storage::new(Arc::new(self.clone()), "memory://checkpoints"))
    }

    async fn attempt<T, F: Future<Output = Result<T>>>(
        &self,
        operation: Operation,
        act: impl FnOnce(bool) -> F,
    ) -> Result<T> {
        // Only operations whose number does not depend on RocksDB's threads take time, so that a seed replays.
        if matches!(operation, Operation::PutManifest | Operation::List) {
            crate::wait(7).await;
        }
        let Some(fault) = (self.fault)(operation) else { return act(false).await };
        if !matches!(fault, Fault::Refuse | Fault::CrashBefore) {
            drop(act(fault == Fault::Tear).await);
        }
        if matches!(fault, Fault::CrashBefore | Fault::CrashAfter) {
            self.crashed.notify_one();
            std::future::pending::<()>().await;
        }
        Err(Error::Generic { store: "memory", source: "no space left on device".into() })
    }
}

impl fmt::Debug for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let operation = if options.mode == PutMode::Create { Operation::PutManifest } else { Operation::PutFile };
        let mut bytes: Vec<u8> = payload.into_iter().flatten().collect();
        self.attempt(operation, |is_torn| {
            bytes.truncate(bytes.len() / if is_torn { 2 } else { 1 });
            self.objects.put_opts(location, bytes.into(), options)
        })
        .await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.attempt(Operation::PutFile, |_| self.objects.put_multipart_opts(location, options)).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.attempt(Operation::Get, |_| self.objects.get_opts(location, options)).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |location: Result<Path>| {
            let store = store.clone();
            async move {
                let location = location?;
                store.attempt(Operation::Delete, |_| store.objects.delete(&location)).await.map(|()| location)
            }
        };
        locations.then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.objects.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.attempt(Operation::List, |_| self.objects.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.objects.copy_opts(from, to, options).await
    }
}
