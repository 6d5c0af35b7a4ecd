//! The job file, as `docs/job-file.md` describes it, and what the command line may change.

mod document;
pub(crate) mod kafka;
mod schema;
mod tables;
mod values;

use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use document::Document;
use schemars::JsonSchema;
use serde::Deserialize;
pub(crate) use tables::{JobTable, LatePolicy, LimitsTable, OperatorTable, WindowTable};
use toml::Spanned;
pub(crate) use values::{ShortOr, Span, Text};
pub use values::{parse_duration, parse_size};
use weir_connectors::FormatName;
use weir_connectors::kafka::Url;
use weir_records::{DecimalMark, TimeFormat};

use crate::plan::url_in;
use crate::{Error, Hosting, Result};

/// The id of the operator in a job that is only a component.
const LONE_OPERATOR: &str = "main";

/// Where state is kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendName {
    /// In memory.
    #[default]
    Heap,
    /// In RocksDB, behind a cache.
    RocksDb,
}

/// What the command line changes. Its paths are relative to the working directory.
#[derive(Debug, Clone, Default)]
#[allow(missing_docs, reason = "each is the flag of the same name")]
pub struct Overrides {
    /// Each is `PATH` or `NAME=PATH`.
    pub inputs: Vec<String>,
    /// Each is `DIR` or `NAME=DIR`.
    pub outputs: Vec<String>,
    pub key: Vec<String>,
    pub time: Option<String>,
    pub disorder: Option<Duration>,
    pub format: Option<FormatName>,
    pub time_format: Option<TimeFormat>,
    pub decimal: Option<DecimalMark>,
    pub output_format: Option<FormatName>,
    pub backend: Option<BackendName>,
    pub parallelism: Option<NonZero<usize>>,
    pub batch_size: Option<NonZero<usize>>,
    pub state_memory: Option<usize>,
    pub work_dir: Option<PathBuf>,
    pub checkpoint_dir: Option<String>,
    pub checkpoint_interval: Option<Duration>,
    pub dead_letter: Option<PathBuf>,
    pub no_drain: bool,
    pub follow: bool,
    pub interleave: bool,
    pub fresh: bool,
    pub from_savepoint: Option<String>,
    pub from_checkpoint: Option<u64>,
    /// Each is `OPERATOR`, `OPERATOR.STATE` or the name of an input.
    pub drop_state: Vec<String>,
    pub verbose: bool,
    /// Whether every transaction gets a new instance of its guest.
    pub fresh_instances: bool,
    /// Whether the job is for a [`Rehearsal`](crate::Rehearsal), which supplies its inputs, moves its watermarks, and
    /// takes its outputs and bad records.
    pub is_rehearsal: bool,
    /// The inputs whose records the program passes in, wherever the job file says that they are.
    pub supplied: Vec<String>,
    /// What a server imposes on the job.
    pub hosting: Option<Arc<Hosting>>,
}

/// A job as it is written.
#[derive(Debug)]
pub struct JobFile {
    /// Its text is empty for a job that is only a component.
    document: Document,
    pub(crate) job: JobTable,
}

impl JobFile {
    /// Reads a job file, or the `job.toml` of a folder. Any other file is taken as a component, for a job of one
    /// operator.
    pub fn open(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join("job.toml") } else { path.to_owned() };
        Self::of(if is_toml(&path) { Document::read(&path)? } else { Document { path, text: String::new() } })
    }

    /// As [`Self::open`], for a [`Self::document`] that has been read before, perhaps on another machine.
    pub fn of(document: Document) -> Result<Self> {
        if is_toml(&document.path) {
            return Self::parse(document);
        }
        let component = Spanned::new(0..0, document.path.file_name().unwrap_or_default().into());
        let (key, inputs, config, window, ttl, timer_resolution, limits) = Default::default();
        let operator = OperatorTable { component, key, inputs, config, window, ttl, timer_resolution, limits };
        let operators = [(Spanned::new(0..0, LONE_OPERATOR.to_owned()), operator)].into();
        Ok(Self { document, job: JobTable { operators, ..JobTable::default() } })
    }

    /// Reads the text of a job file.
    pub fn parse(document: Document) -> Result<Self> {
        let file = Self { job: document.parse()?, document };
        if file.job.operators.is_empty() {
            return Err(
                file.error(0..0, "the job has no operator; add [operators.NAME] with `component = \"operator.wasm\"`")
            );
        }
        for name in file.job.inputs.keys().chain(file.job.operators.keys()) {
            let is_plain = name.as_ref().chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
            if !is_plain || !(1..=64).contains(&name.as_ref().len()) {
                return Err(file.error(name.span(), "a name must be 1 to 64 letters, digits, `_` or `-`"));
            }
        }
        file.refuse_empty_fields()?;
        Ok(file)
    }

    /// To the decoder, a field with no name is the whole record.
    fn refuse_empty_fields(&self) -> Result<()> {
        if let Some((name, _)) = self.job.inputs.iter().find(|(_, input)| input.time.as_deref() == Some("")) {
            return Err(self.error(name.span(), "its `time` is empty; name a field, or leave the line out"));
        }
        let mut keys = self.job.operators.values().flat_map(|operator| {
            operator.key.iter().chain(operator.inputs.values().filter_map(|edge| edge.key.as_ref()))
        });
        match keys.find(|key| key.as_ref().to_vec().iter().any(String::is_empty)) {
            Some(key) => Err(self.error(key.span(), "a key's field needs a name")),
            None => Ok(()),
        }
    }

    /// The parallelism, if the file sets it.
    pub fn parallelism(&self) -> Option<NonZero<usize>> {
        self.job.parallelism
    }

    /// The connection that the file names for its checkpoints, if any.
    pub fn checkpoint_connection(&self) -> Option<&str> {
        self.job.checkpoints.connection.as_ref().map(|name| name.as_ref().as_str())
    }

    /// The path of each operator's component, as the file has it.
    pub fn component_names(&self) -> impl Iterator<Item = &Path> {
        self.job.operators.values().map(|table| table.component.as_ref().as_path())
    }

    /// The file's path and text.
    pub fn document(&self) -> &Document {
        &self.document
    }

    /// The path of each operator's component.
    pub fn components(&self) -> impl Iterator<Item = PathBuf> {
        self.component_names().map(|name| self.resolve(name))
    }

    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        self.document.resolve(path)
    }

    /// Where an input or an output is: a path, or a URL, which is a bare one where the `kafka` table says it all.
    pub(crate) fn locate(
        &self,
        path: Option<&Path>,
        kafka: Option<&toml::Table>,
    ) -> std::result::Result<Option<PathBuf>, &'static str> {
        match (path, kafka) {
            (Some(url), _) if url_in(url).is_some() => Ok(Some(url.to_owned())),
            (Some(_), Some(_)) => Err("has both a `path` and a `kafka` table"),
            (None, Some(_)) => Ok(Some(Url::SCHEME.into())),
            (path, None) => Ok(path.map(|path| self.resolve(path))),
        }
    }

    pub(crate) fn error(&self, span: Range<usize>, message: impl AsRef<str>) -> Error {
        self.document.error(span, message)
    }
}

fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}
