//! The WebAssembly engine, and the components that it has compiled.

use std::path::Path;
use std::sync::Arc;
use std::thread;

use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, WasmFeatures};

use crate::host::Session;
use crate::instance::{Host, Instance};
use crate::{Descriptor, Limits, LoadError, bindings, sandbox};

/// Compiles and links components. One serves a whole process, and cloning it is cheap.
#[derive(Clone)]
pub struct Runtime {
    linker: Arc<Linker<Host>>,
    cache: Option<Cache>,
}

/// A compiled operator. Cloning is cheap.
#[derive(Clone)]
pub struct Component {
    pub(crate) linked: bindings::OperatorPre<Host>,
    pub(crate) descriptor: Arc<Descriptor>,
}

impl Runtime {
    /// The largest component that is loaded.
    pub const MAX_COMPONENT_BYTES: usize = 256 << 20;

    /// A runtime that keeps compiled code in `cache_directory`, if that can be used. Whoever can write to that folder
    /// can run code as this process.
    pub fn new(cache_directory: Option<&Path>) -> Result<Self, LoadError> {
        let cache = cache_directory.and_then(|directory| {
            let mut config = CacheConfig::new();
            config.with_directory(std::path::absolute(directory).ok()?);
            Cache::new(config).ok()
        });
        let mut config = Config::new();
        config.cache(cache.clone()).epoch_interruption(true).wasm_memory64(false);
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
        Ok(Self { linker: Arc::new(linker), cache })
    }

    /// Compiles a component, and has it describe itself under `limits`.
    pub async fn load(&self, bytes: Vec<u8>, limits: Limits) -> Result<Component, LoadError> {
        match bytes[..] {
            _ if bytes.len() > Self::MAX_COMPONENT_BYTES => return Err(LoadError::TooLarge),
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => return Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }
        let engine = self.linker.engine().clone();
        let compiled =
            tokio::task::spawn_blocking(move || wasmtime::component::Component::from_binary(&engine, &bytes));
        let compiled = compiled.await.map_err(wasmtime::Error::new).flatten();
        let compiled = compiled.map_err(|error| LoadError::Invalid(error.root_cause().to_string()))?;
        let linked = self.linker.instantiate_pre(&compiled).and_then(bindings::OperatorPre::new);
        let linked = linked.map_err(|error| LoadError::WrongWorld(error.to_string()))?;

        let described = Instance::describe(&linked, limits).await.map_err(LoadError::Descriptor)?;
        Ok(Component { linked, descriptor: Arc::new(described.try_into().map_err(LoadError::Descriptor)?) })
    }

    /// How many loads have found their compiled code in the cache.
    pub fn cache_hits(&self) -> usize {
        self.cache.as_ref().map_or(0, Cache::cache_hits)
    }
}

impl Component {
    /// What the component says about itself.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }
}

fn link(engine: &Engine) -> wasmtime::Result<Linker<Host>> {
    let mut linker = Linker::new(engine);
    sandbox::add_wasi_to_linker(&mut linker)?;
    bindings::Operator::add_to_linker::<_, HasSelf<Session>>(&mut linker, |host: &mut Host| &mut host.session)?;
    Ok(linker)
}
