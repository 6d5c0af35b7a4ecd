//! All that a machine needs to plan a job: its arguments, its file and its components.
//!
//! The client makes the bundle, and Flink takes it to each task within the job's graph.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use weir_job::cluster::Plan;
use weir_job::{Components, Document, Job, JobFile, read_component};
use weir_operator::{Component, Limits, Runtime, system_clock};
use weir_state::packed;

use crate::arguments::Arguments;

/// What all the jobs of a process share.
struct Engine {
    /// It keeps the guests' timers and moves savepoints. Guests run on Flink's threads.
    tokio: tokio::runtime::Runtime,
    /// Locked while a job is planned, so that the tasks of one process compile a component once.
    wasm: Mutex<Runtime>,
}

static ENGINE: LazyLock<Result<Engine>> = LazyLock::new(|| {
    let tokio =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("weir").enable_all().build()?;
    let wasm = Runtime::new(dirs::cache_dir().map(|cache| cache.join("weir/compiled")).as_deref())?;
    Ok(Engine { tokio, wasm: wasm.into() })
});

pub struct Bundle {
    arguments: Vec<String>,
    /// The client's working directory.
    directory: PathBuf,
    document: Document,
    components: BTreeMap<PathBuf, Vec<u8>>,
    /// Where the client has found that the broadcast topics start.
    starts: Vec<u8>,
}

impl Bundle {
    /// Reads the files that the arguments lead to, and finds where broadcast topics start.
    pub fn gather(arguments: Vec<String>) -> Result<Self> {
        let file = JobFile::open(&std::path::absolute(parse(&arguments)?.job)?)?;
        let read = |path: PathBuf| {
            let bytes = read_component(&path).map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
            Ok((path, bytes))
        };
        let components = file.components().map(read).collect::<Result<_>>()?;
        let (directory, document) = (std::env::current_dir()?, file.document().clone());
        let mut bundle = Self { arguments, directory, document, components, starts: Vec::new() };
        bundle.starts = bundle.load(1)?.find_starts()?;
        Ok(bundle)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let Self { arguments, directory, document, components, starts } = self;
        let (paths, mut bytes): (Vec<_>, _) = (components.keys().collect(), Vec::new());
        packed::put(&mut bytes, &serde_json::to_vec(&(arguments, directory, &document.path, &document.text, paths))?);
        packed::put(&mut bytes, starts);
        components.values().for_each(|component| packed::put(&mut bytes, component));
        Ok(bytes)
    }

    pub fn from_bytes(mut bytes: &[u8]) -> Result<Self> {
        let head = packed::take(&mut bytes).context("the job's bundle is empty")?;
        let (arguments, directory, path, text, paths): (_, _, _, _, Vec<_>) = serde_json::from_slice(head)?;
        let starts = packed::take(&mut bytes).context("the job's bundle is cut short")?.to_vec();
        let components = paths.into_iter().zip(packed::items(bytes).map(<[u8]>::to_vec)).collect();
        Ok(Self { arguments, directory, document: Document { path, text }, components, starts })
    }

    pub fn file(&self) -> Result<JobFile> {
        Ok(JobFile::of(self.document.clone())?)
    }

    pub fn plan(&self, parallelism: usize) -> Result<Plan> {
        Ok(self.load(parallelism)?.with_starts(&self.starts)?)
    }

    fn load(&self, parallelism: usize) -> Result<Plan> {
        let engine = ENGINE.as_ref().map_err(|error| anyhow!("{error}"))?;
        let flags = parse(&self.arguments)?.into_overrides(NonZero::new(parallelism).context("a job has tasks")?);
        let wasm = engine.wasm.lock().unwrap_or_else(PoisonError::into_inner);
        let job = engine.tokio.block_on(Job::load(&self.file()?, flags, &Loader { bundle: self, wasm: &wasm }))?;
        Ok(Plan::new(job, &self.directory, engine.tokio.handle().clone(), system_clock()))
    }
}

fn parse(arguments: &[String]) -> Result<Arguments> {
    Arguments::try_parse_from(arguments).map_err(|error| anyhow!("{}", error.to_string().trim_start_matches("error: ")))
}

struct Loader<'a> {
    bundle: &'a Bundle,
    wasm: &'a Runtime,
}

#[async_trait::async_trait]
impl Components for Loader<'_> {
    async fn component(&self, path: &Path, limits: Limits) -> Result<Component, String> {
        let bytes = self.bundle.components.get(path).ok_or("it is not in the job's bundle")?;
        self.wasm.load(bytes.clone(), limits).await.map_err(|error| error.to_string())
    }
}
