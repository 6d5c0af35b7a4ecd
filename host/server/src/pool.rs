//! The threads of one tenant.
//!
//! All of a tenant's work runs on its own few threads, so the kernel shares the cores between tenants by their `cpu`
//! quotas, however many jobs each has. A tenant whose threads wait for the disk holds up no other.

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::{Kind, Result};

/// These mostly wait for the disk to sync.
const BLOCKING_THREADS_FOR_EACH: usize = 4;

pub(crate) struct Pool(Option<Runtime>);

impl Pool {
    pub fn new(tenant: &str, threads: usize) -> Result<Arc<Self>> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(threads).max_blocking_threads(threads * BLOCKING_THREADS_FOR_EACH);
        let runtime = builder.thread_name(tenant).enable_all().build();
        let runtime =
            runtime.map_err(|cause| Kind::Unavailable.because(format!("no thread could be started: {cause}")))?;
        Ok(Arc::new(Self(Some(runtime))))
    }

    /// Starts a task, which keeps the threads for as long as it runs.
    pub fn spawn<T: Send + 'static>(self: Arc<Self>, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        let handle = self.0.as_ref().expect("the runtime is there until the pool is dropped").handle().clone();
        handle.spawn(async move {
            let _pool = self;
            work.await
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // The last holder is one of the pool's own tasks, which cannot wait for its thread to end.
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
