//! Reads a job's ledger for what will hurt later. `docs/troubleshooting.md` gives each rule in words.

mod forecast;
mod growth;
mod patient;
mod skew;
mod stall;
mod storage;
mod trend;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::forecast::Forecast;
use self::forecast::Limit;
use self::patient::Patient;
use crate::{Catalog, Result};

/// With fewer checkpoints than this, nothing can be said.
const FEWEST_CHECKPOINTS: usize = 5;

/// What is wrong with a job.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diagnosis {
    /// What is wrong, by operator.
    pub findings: Vec<Finding>,
    /// How many checkpoints the history has. It is thinned, so the job may have taken more.
    pub checkpoints: usize,
    /// Whether those are too few to judge by, so that having no findings means nothing.
    pub too_little_history: bool,
    /// The outcome in a sentence.
    pub summary: String,
}

/// One thing that is wrong.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    /// What sort of thing.
    pub kind: Kind,
    /// The operator's id.
    pub operator: String,
    /// The state, or `timers/event` or `timers/processing`. An operator may have none to name.
    pub state: Option<String>,
    /// The evidence in a sentence.
    pub summary: String,
    /// The evidence in figures, whose names depend on the kind.
    pub evidence: Value,
    /// When a limit will be reached, if there is one.
    pub forecast: Option<Forecast>,
    /// What to do.
    pub fix: String,
}

/// What sort of thing is wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Keys keep rising, with no TTL or clearing.
    UnboundedKeys,
    /// The keys are flat, but what each holds keeps growing.
    GrowingValues,
    /// Timers are set faster than they fire.
    TimerPileup,
    /// Records come, but event time stands still.
    StalledWatermark,
    /// Event time moves, but windows stay open.
    UnclosedWindows,
    /// One key has far more than its share.
    KeySkew,
    /// The live data is flat, but its files grow.
    SpaceAmplification,
    /// Earlier checkpoints hold most of the storage.
    RetainedSnapshots,
    /// A broadcast state is large or keeps growing, and every task has a copy.
    LargeBroadcast,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Diagnosis {
    /// Examines the job whose checkpoints these are. It reads only manifests.
    pub async fn of(catalog: &Catalog) -> Result<Self> {
        let last = catalog.manifests.first();
        let checkpoints = last.map_or(0, |last| last.job.ledger.history.len());
        let Some(last) = last.filter(|_| checkpoints >= FEWEST_CHECKPOINTS) else {
            let summary =
                format!("too little history: it takes {FEWEST_CHECKPOINTS} checkpoints, and there are {checkpoints}");
            return Ok(Self { findings: Vec::new(), checkpoints, too_little_history: true, summary });
        };
        let (limit, mut findings, mut with_records) = (Limit::of(catalog, last), Vec::new(), 0);
        for patient in Patient::all(last, limit.as_ref()) {
            with_records = patient.samples.len().max(with_records);
            let stall = stall::examine(&patient);
            findings.extend(growth::examine(&patient, stall.is_some()));
            findings.extend(stall.into_iter().chain(skew::examine(&patient)).chain(storage::amplification(&patient)));
        }
        findings.extend(storage::retention(&catalog.list().await?, last.job.ledger.keep));
        // Growth is judged by records, so the checkpoints of an idle job tell nothing of it.
        let too_little_history = findings.is_empty() && with_records < FEWEST_CHECKPOINTS;
        let summary = match findings.len() {
            0 if too_little_history => format!(
                "too little history: it takes {FEWEST_CHECKPOINTS} checkpoints with new records, and there are {with_records}"
            ),
            0 => format!("nothing is wrong, as of checkpoint {}", last.id),
            count => format!("{count} finding{}, as of checkpoint {}", if count == 1 { "" } else { "s" }, last.id),
        };
        Ok(Self { findings, checkpoints, too_little_history, summary })
    }
}

/// A duration in its two largest units, as in `2h 5m`.
fn span(millis: i64) -> String {
    let text = humantime::format_duration(std::time::Duration::from_millis(millis.unsigned_abs())).to_string();
    text.split(' ').take(2).collect::<Vec<_>>().join(" ")
}
