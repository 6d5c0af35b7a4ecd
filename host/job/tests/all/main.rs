//! Tests of whole jobs on one thread, with a clock that moves only when the job has nothing to do.

mod faulty_store;
mod following;
mod simulation;
mod storage;

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::Instant;
use weir_job::{Environment, Job, JobFile, Overrides, Result, Summary};
use weir_operator::Runtime;
use weir_records::Timestamp;

/// Where the clock starts: later than every event time.
const EPOCH: Timestamp = Timestamp(1_800_000_000_000);

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The path of the component that the crate in this folder of the project builds.
fn component(folder: &str) -> String {
    static BUILT: LazyLock<Mutex<HashMap<String, PathBuf>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().unwrap();
    built
        .entry(folder.to_owned())
        .or_insert_with(|| weir_build::Project::open(&project(folder)).unwrap().build().unwrap())
        .display()
        .to_string()
}

/// A folder to run jobs in.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        // Checkpoints sync many small files, which takes far longer on a disk than the tests do.
        Self(TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn append(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::File::options().create(true).append(true).open(self.path(name)).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// The committed lines in a folder, sorted.
    fn lines(&self, folder: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(folder)).into_iter().flatten().map(|entry| entry.unwrap());
        let visible = files.filter(|file| !file.file_name().to_str().unwrap().starts_with('.'));
        let mut lines: Vec<_> = visible
            .flat_map(|file| fs::read_to_string(file.path()).unwrap().lines().map(str::to_owned).collect::<Vec<_>>())
            .collect();
        lines.sort();
        lines
    }

    async fn run(&self, job: &str, flags: Overrides, environment: Environment) -> Result<Summary> {
        static RUNTIME: LazyLock<Runtime> =
            LazyLock::new(|| Runtime::new(Some(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"))).unwrap());
        let file = JobFile::parse(weir_job::Document { text: job.to_owned(), path: self.path("job.toml") })?;
        Job::load(&file, Overrides { work_dir: Some(self.path("work")), ..flags }, &*RUNTIME)
            .await?
            .run(environment)
            .await
    }
}

/// An environment whose clock is Tokio's.
fn environment() -> Environment {
    let start = Instant::now();
    Environment { clock: Arc::new(move || EPOCH.plus(Timestamp::millis_in(start.elapsed()))), ..Environment::default() }
}

async fn wait(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Runs a job while `script` acts on it, and then stops it.
async fn run_during(
    site: &Site,
    job: &str,
    environment: Environment,
    script: impl Future<Output = ()>,
) -> Result<Summary> {
    let stop = Arc::clone(&environment.stop);
    let script = async {
        script.await;
        stop.notify_one();
        Ok(())
    };
    tokio::try_join!(site.run(job, Overrides::default(), environment), script).map(|(summary, ())| summary)
}
