//! What a server imposes on a job, in place of the paths and addresses in its file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use weir_checkpoint::Storage;
use weir_connectors::Confinement;
use weir_connectors::kafka::Cluster;
use weir_operator::Limits;
use weir_state::{Backend, Quota};

/// What a server imposes on a job.
///
/// Such a job reaches nothing that its file names. Its inputs never end: the environment supplies each one, unless it
/// is among `files`. It always keeps checkpoints and dead letters.
#[derive(Clone)]
pub struct Hosting {
    /// What tells the job from any other, even from an earlier one of its name.
    pub id: String,
    /// The job's own folder, for its outputs, checkpoints and working files.
    pub folder: PathBuf,
    /// The inputs that are files, each with its path within `tenant_files`.
    pub files: BTreeMap<String, PathBuf>,
    /// The only folder that the job may read.
    pub tenant_files: Confinement,
    /// The outside systems that the job may use, by name.
    pub connections: BTreeMap<String, Connection>,
    /// Where a job on the heap keeps its state.
    pub heap: Backend,
    /// Where a job on RocksDB does.
    pub rocksdb: Backend,
    /// The highest limits that an operator may have.
    pub limits: Limits,
    /// The most tasks, over all operators.
    pub tasks: usize,
    /// What all guests' memories count against.
    pub guest_memory: Quota,
    /// What output counts against.
    pub disk: Quota,
}

/// An outside system that a job knows only by name.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Connection {
    /// Where it is, such as `s3://BUCKET/PREFIX`.
    pub url: String,
    /// Its client's settings, credentials among them.
    #[serde(default)]
    pub options: BTreeMap<String, String>,
}

impl Connection {
    /// Says what is wrong with it, as far as that can be told without connecting.
    pub fn check(&self) -> Result<(), String> {
        match self.url.split_once("://") {
            Some(("s3", _)) => {
                Storage::open_s3(&self.url, &self.options, "the bucket").map(drop).map_err(|error| error.to_string())
            }
            Some(("kafka", _)) => Cluster::granted("", &self.url, &self.options).map(drop),
            _ => Err("a connection's `url` is s3://BUCKET/PREFIX or kafka://HOST:PORT".to_owned()),
        }
    }
}

impl Hosting {
    /// The folder of an output, or of the [`DEAD_LETTERS`](crate::DEAD_LETTERS).
    pub fn output_folder(job_folder: &std::path::Path, output: &str) -> PathBuf {
        job_folder.join("outputs").join(output)
    }
}

impl std::fmt::Debug for Hosting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // Connections hold secrets.
        f.debug_struct("Hosting").field("folder", &self.folder).finish_non_exhaustive()
    }
}
