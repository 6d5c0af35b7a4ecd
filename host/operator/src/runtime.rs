//! The WebAssembly engine, and the components that it has compiled.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Engine, WasmFeatures};

use crate::code_cache::CodeCache;
use crate::host::Session;
use crate::instance::{Host, Instance};
use crate::{Descriptor, Digest, Limits, LoadError, bindings, sandbox};

/// Compiles and links components. One serves a whole process, and cloning it is cheap.
#[derive(Clone)]
pub struct Runtime {
    linker: Arc<Linker<Host>>,
    cache: Option<CodeCache>,
    /// The components in use, which all their jobs share.
    loaded: Arc<Mutex<HashMap<Digest, Weak<Loaded>>>>,
}

/// A compiled operator. Cloning is cheap.
#[derive(Clone)]
pub struct Component(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub linked: bindings::OperatorPre<Host>,
    pub descriptor: Arc<Descriptor>,
    digest: Digest,
}

impl Runtime {
    /// The largest component that is loaded.
    pub const MAX_COMPONENT_BYTES: usize = 256 << 20;

    /// A runtime that keeps compiled code in `cache_directory`, if that can be used. Whoever can write to that folder
    /// can run code as this process.
    pub fn new(cache_directory: Option<&Path>) -> Result<Self, LoadError> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_memory64(false);
        config.wasm_features(WasmFeatures::THREADS | WasmFeatures::GC | WasmFeatures::EXCEPTIONS, false);
        // A replay after a crash, perhaps on another machine, must compute the same.
        config.relaxed_simd_deterministic(true).cranelift_nan_canonicalization(true);
        let linker = Engine::new(&config).and_then(|engine| link(&engine));
        let linker = linker.map_err(|error| LoadError::Engine(format!("{error:#}")))?;

        let engine = linker.engine().weak();
        let tick = move || {
            while let Some(()) = engine.upgrade().map(|engine| engine.increment_epoch()) {
                thread::sleep(sandbox::TICK);
            }
        };
        thread::Builder::new()
            .name("weir-epoch".into())
            .spawn(tick)
            .map_err(|error| LoadError::Engine(error.to_string()))?;
        let cache = cache_directory.map(|folder| CodeCache::new(folder, linker.engine()));
        Ok(Self { linker: Arc::new(linker), cache, loaded: Arc::default() })
    }

    /// Compiles a component unless that has been done before, and has it describe itself under `limits`.
    pub async fn load(&self, bytes: Vec<u8>, limits: Limits) -> Result<Component, LoadError> {
        check_header(&bytes)?;
        let digest = Digest::of(&bytes);
        if let Some(component) = self.load_compiled(digest, limits).await? {
            return Ok(component);
        }
        let runtime = self.clone();
        let compiling = tokio::task::spawn_blocking(move || {
            let compiled = wasmtime::component::Component::from_binary(runtime.linker.engine(), &bytes)?;
            if let Some(cache) = &runtime.cache {
                // Without the cache, the next start is only slower.
                drop(cache.store(digest, &compiled.serialize()?));
            }
            Ok(compiled)
        });
        let compiled = compiling.await.map_err(wasmtime::Error::new).flatten().map_err(invalid)?;
        self.link(&compiled, digest, limits).await
    }

    /// As [`Self::load`] for a component that is in use or in the cache. It never compiles.
    pub async fn load_compiled(&self, digest: Digest, limits: Limits) -> Result<Option<Component>, LoadError> {
        if let Some(loaded) = self.loaded().get(&digest).and_then(Weak::upgrade) {
            return Ok(Some(Component(loaded)));
        }
        match self.cache.as_ref().and_then(|cache| cache.load(self.linker.engine(), digest)) {
            Some(compiled) => self.link(&compiled, digest, limits).await.map(Some),
            None => Ok(None),
        }
    }

    /// Compiles a component into the cache, and runs none of it. It blocks. The compiler has no limit on time or
    /// memory, so call this in a process of its own for a component that is not trusted.
    pub fn compile(&self, bytes: &[u8]) -> Result<(), LoadError> {
        check_header(bytes)?;
        let code = self.linker.engine().precompile_component(bytes).map_err(invalid)?;
        let cache = self.cache.as_ref().ok_or_else(|| LoadError::Engine("it has no cache".to_owned()))?;
        cache.store(Digest::of(bytes), &code).map_err(|cause| LoadError::Engine(format!("its cache failed: {cause}")))
    }

    async fn link(
        &self,
        compiled: &wasmtime::component::Component,
        digest: Digest,
        limits: Limits,
    ) -> Result<Component, LoadError> {
        let linked = self.linker.instantiate_pre(compiled).and_then(bindings::OperatorPre::new);
        let linked = linked.map_err(|error| LoadError::WrongWorld(error.to_string()))?;
        let described = Instance::describe(&linked, limits).await.map_err(LoadError::Descriptor)?;
        let descriptor = Arc::new(described.try_into().map_err(LoadError::Descriptor)?);

        let component = Arc::new(Loaded { linked, descriptor, digest });
        let mut loaded = self.loaded();
        loaded.retain(|_, other| other.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&component));
        Ok(Component(component))
    }

    fn loaded(&self) -> MutexGuard<'_, HashMap<Digest, Weak<Loaded>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Component {
    /// What the component says about itself.
    pub fn descriptor(&self) -> &Descriptor {
        &self.0.descriptor
    }

    /// The digest of the file that it was compiled from.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }
}

fn check_header(bytes: &[u8]) -> Result<(), LoadError> {
    match bytes {
        _ if bytes.len() > Runtime::MAX_COMPONENT_BYTES => Err(LoadError::TooLarge),
        [0, b'a', b's', b'm', _, _, 0, 0, ..] => Err(LoadError::CoreModule),
        [0, b'a', b's', b'm', ..] => Ok(()),
        _ => Err(LoadError::NotWasm),
    }
}

fn invalid(error: wasmtime::Error) -> LoadError {
    LoadError::Invalid(error.root_cause().to_string())
}

fn link(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    sandbox::add_wasi_to_linker(&mut linker)?;
    bindings::Operator::add_to_linker::<_, HasSelf<Session>>(&mut linker, |host: &mut Host| &mut host.session)?;
    Ok(linker)
}
