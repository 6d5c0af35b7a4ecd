//! Compiles untrusted components in a child process, as the compiler has no limit on time or memory of its own.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Resource, Rlimit, setrlimit};
use tokio::process::Command;
use tokio::sync::Semaphore;
use weir_operator::Runtime;

use crate::quotas::Quotas;

/// Each tenant has one turn at a time, and turns are given in order.
const AT_ONCE: usize = 2;

pub(crate) struct Compiler {
    command: Vec<OsString>,
    cache: PathBuf,
    turns: Semaphore,
}

impl Compiler {
    pub fn new(command: Vec<OsString>, cache: PathBuf) -> Self {
        Self { command, cache, turns: Semaphore::new(AT_ONCE) }
    }

    /// Compiles a file into the cache, or says why not.
    pub async fn compile(&self, component: &Path, quotas: &Quotas) -> Result<(), String> {
        let _turn = self.turns.acquire().await.expect("the semaphore is never closed");
        let mut child = Command::new(&self.command[0]);
        child.args(&self.command[1..]).arg(component).arg(&self.cache);
        child.arg(quotas.compile_memory_bytes.to_string()).arg((quotas.compile_time.as_secs() + 1).to_string());
        child.env_clear().stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped()).kill_on_drop(true);
        let finished = async { child.spawn()?.wait_with_output().await };
        match tokio::time::timeout(quotas.compile_time, finished).await {
            Err(_) => Err(format!("compiling it took longer than {}", quotas.named("compile-time"))),
            Ok(Err(cause)) => Err(format!("the compiler did not start: {cause}")),
            Ok(Ok(output)) if output.status.success() => Ok(()),
            Ok(Ok(output)) if output.stdout.is_empty() => {
                Err(format!("the compiler died; it may need more than {}", quotas.named("compile-memory")))
            }
            Ok(Ok(output)) => Err(String::from_utf8_lossy(&output.stdout).trim_end().to_owned()),
        }
    }
}

/// What the command of [`Settings::compiler`](crate::Settings::compiler) must do with its four last arguments. On an
/// error, it writes the message to standard output and fails. The limits stay on the process for good.
pub fn compile_within_limits(component: &Path, cache: &Path, memory_bytes: u64, seconds: u64) -> Result<(), String> {
    let bytes = std::fs::read(component).map_err(|cause| format!("it could not be read: {cause}"))?;
    let runtime = Runtime::new(Some(cache)).map_err(|error| error.to_string())?;
    let limit = |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64);
    // The server ends a child that is late. The limit on time is for one that outlives the server.
    let limited = limit(Resource::Data, memory_bytes).and(limit(Resource::Cpu, seconds.saturating_mul(cores)));
    limited.and(limit(Resource::Core, 0)).map_err(|cause| format!("the compiler could not be limited: {cause}"))?;
    // Running jobs come first.
    rustix::process::nice(10).ok();
    runtime.compile(&bytes).map_err(|error| error.to_string())
}
