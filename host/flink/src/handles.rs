//! The objects that Java holds, by number. It calls once for each batch, so the locks cost nothing.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};

type Object = Arc<Mutex<Option<Box<dyn Any + Send>>>>;

static OBJECTS: Mutex<BTreeMap<i64, Object>> = Mutex::new(BTreeMap::new());
static NEXT: AtomicI64 = AtomicI64::new(1);

const GONE: &str = "the native object has been released";

pub fn add(object: impl Any + Send) -> i64 {
    let handle = NEXT.fetch_add(1, Relaxed);
    objects().insert(handle, Arc::new(Mutex::new(Some(Box::new(object)))));
    handle
}

/// Lends an object. One that a panic has left half changed is never lent again.
pub fn with<T: Any, R>(handle: i64, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
    let object = objects().get(&handle).cloned().context(GONE)?;
    let mut object = object.lock().map_err(|_| anyhow!("the native object has panicked before"))?;
    work(object.as_mut().and_then(|object| object.downcast_mut()).context(GONE)?)
}

pub fn take<T: Any>(handle: i64) -> Result<T> {
    let object = objects().remove(&handle).context(GONE)?;
    let object = object.lock().ok().and_then(|mut object| object.take()?.downcast().ok());
    object.map(|object| *object).context(GONE)
}

/// Drops an object, once any call that is using it has returned.
pub fn release(handle: i64) {
    // The table is not kept locked while a store closes.
    let object = objects().remove(&handle);
    drop(object);
}

fn objects() -> MutexGuard<'static, BTreeMap<i64, Object>> {
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}
