//! Tests a job's real components against a scenario file, as `docs/testing.md` describes.
//!
//! A [`Scenario`] is played on a [`Rehearsal`](weir_job::Rehearsal) of its job, and what each step gives is compared
//! with what it expects. With chaos it is then played again in ways that must make no difference.

mod chaos;
mod check;
mod file;
mod json;
mod play;

use std::fmt;
use std::path::Path;

use weir_job::{Components, Document, Job, JobFile, Result};
use weir_records::Timestamp;

use crate::file::Step;
use crate::play::Way;

/// A scenario file, and the job that it tests.
pub struct Scenario {
    document: Document,
    job: JobFile,
    /// The parallelism, if the results depend on it.
    parallelism: Option<std::num::NonZero<usize>>,
    clock: Timestamp,
    steps: Vec<Step>,
}

/// A step that did not give what it should.
#[derive(Debug, serde::Serialize)]
pub struct Failure {
    /// The file and line of the step.
    place: String,
    problem: String,
    /// Lines to go under it.
    details: Vec<String>,
}

impl Scenario {
    /// How the names of scenario files end.
    pub const SUFFIX: &str = ".test.toml";

    /// Reads a scenario file and its job file.
    pub async fn open(path: &Path) -> Result<Self> {
        file::read(Document::read(path)?).await
    }

    /// The job that it tests.
    pub fn job(&self) -> &JobFile {
        &self.job
    }

    /// Plays the scenario and gives its first failure or, with `chaos`, each way of playing it that makes a difference.
    /// An error means that the scenario or the job could not be played at all.
    pub async fn test(&self, components: &dyn Components, chaos: bool) -> Result<Vec<Failure>> {
        let plain = Way::plain(self);
        let job = Job::load(&self.job, plain.flags(0), components).await?;
        let steps = self.steps.iter().map(|step| step.bind(&job).map_err(|problem| self.invalid(step, &problem)));
        let steps = steps.collect::<Result<Vec<_>>>()?;

        let observed = play::play(self, &steps, &plain, components).await?;
        Ok(match check::first_failure(self, &steps, &observed) {
            Some(failure) => vec![failure],
            None if chaos => chaos::differences(self, &steps, &observed, components).await?,
            None => Vec::new(),
        })
    }

    fn invalid(&self, step: &Step, problem: &str) -> weir_job::Error {
        self.document.error(step.span.clone(), problem)
    }

    fn failure(&self, step: &Step, problem: String, details: Vec<String>) -> Failure {
        let line = self.document.line_at(step.span.start);
        Failure { place: format!("{}:{line}", self.document.path.display()), problem, details }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)?;
        self.details.iter().flat_map(|detail| detail.lines()).try_for_each(|line| write!(f, "\n  {line}"))
    }
}
