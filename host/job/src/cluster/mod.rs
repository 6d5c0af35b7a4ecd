//! A job in parts, for an engine that connects them across machines and takes their checkpoints.
//!
//! That engine builds the graph that a [`Layout`] describes. An [`Intake`] decodes a share of an input and routes it,
//! as a *packet* of columns for each task. A [`Worker`] is one task of an operator: it takes packets and watermarks,
//! and gives packets, lines and watermarks to its [`Outlet`]. Every part of a job must have been planned with the same
//! parallelism.
//!
//! Calls block, so they are made on the engine's own threads, and never from within the Tokio runtime.

mod archive;
mod cut;
mod inbox;
mod intake;
mod layout;
mod packet;
mod restore;
mod shares;
mod worker;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub use archive::Frozen;
pub use intake::{Intake, Pace};
pub use layout::Layout;
pub use restore::Restoring;
use tokio::runtime::Handle;
use weir_connectors::kafka::Start;
use weir_operator::{Clock, LogLine};
use weir_records::Timestamp;
pub use worker::Worker;

use crate::engine::rejects::{Tolerance, dead_letter};
use crate::plan::Origin;
use crate::{BadRecord, Error, Job, Result};

/// A job that parts are made of. Cloning is cheap.
#[derive(Clone)]
pub struct Plan {
    job: Arc<Job>,
    runtime: Handle,
    clock: Clock,
    /// Where the inputs start that each task reads for itself, if they have no saved positions.
    starts: Arc<restore::Positions>,
}

/// Takes all that a part gives out. A failure stops the part.
pub trait Outlet {
    /// Sends a packet to one task of an operator.
    fn packet(&mut self, operator: usize, task: usize, packet: &[u8]) -> io::Result<()>;
    /// Writes JSON lines to an output, or to the dead letters if that is `None`. `times` has each line's event time,
    /// or nothing. An output that is a topic gets the frames of messages in place of lines.
    fn lines(&mut self, output: Option<usize>, lines: &[u8], times: &[Timestamp]) -> io::Result<()>;
    /// Moves the watermark on. An idle part holds back no watermark until it has said that it is idle no longer.
    fn watermark(&mut self, watermark: Timestamp, is_idle: bool) -> io::Result<()>;
    /// Logs a line of the guest's, or a trouble with an input.
    fn log(&mut self, line: &LogLine) -> io::Result<()>;
}

impl Plan {
    /// `directory` is what the job's relative paths start from, as other machines have other working directories.
    pub fn new(mut job: Job, directory: &Path, runtime: Handle, clock: Clock) -> Self {
        let is_address = |location: &Path| location.to_string_lossy().contains("://");
        let anchored = |path: &Path| if is_address(path) { path.to_owned() } else { directory.join(path) };
        let inputs = job.inputs.iter_mut().filter_map(|input| match &mut input.origin {
            Origin::Files(path) => Some(path),
            _ => None,
        });
        let outputs = job.outputs.iter_mut().filter_map(|output| output.folder.as_mut());
        inputs.chain(outputs).chain(&mut job.dead_letters).for_each(|path| *path = anchored(path));
        let checkpoints = job.checkpoints.iter_mut().map(|checkpoints| &mut checkpoints.location);
        for location in checkpoints.chain(&mut job.flags.from_savepoint) {
            *location = anchored(location.as_ref()).to_string_lossy().into_owned();
        }
        Self { job: Arc::new(job), runtime, clock, starts: Arc::default() }
    }

    /// Finds where the topics start that each task reads for itself, as JSON for [`Self::with_starts`]. Tasks that
    /// looked for themselves would each find another "latest".
    pub fn find_starts(&self) -> Result<Vec<u8>> {
        let mut starts = restore::Positions::new();
        for (position, input) in self.job.inputs.iter().enumerate() {
            let is_moving = input.origin.reading().is_some_and(|reading| reading.start != Start::Earliest);
            if is_moving && self.is_read_by_tasks(position) {
                let listed: Vec<_> = shares::list(self, input, &[])?.into_iter().map(String::into_bytes).collect();
                starts.insert(input.name.clone(), shares::Share::joined(&listed)?.splits);
            }
        }
        Ok(to_json(&starts))
    }

    /// The same plan, with what [`Self::find_starts`] has given when the job was submitted.
    pub fn with_starts(self, starts: &[u8]) -> Result<Self> {
        Ok(Self { starts: Arc::new(from_json(starts)?), ..self })
    }

    /// Whether each task reads the input for itself, which it does to have broadcast records before any other record.
    fn is_read_by_tasks(&self, input: usize) -> bool {
        let input = &self.job.inputs[input];
        input.is_broadcast && matches!(input.origin, Origin::Files(_) | Origin::Topic(_))
    }
}

/// One part's bad records.
#[derive(Default)]
struct Rejects {
    tolerance: Tolerance,
    count: u64,
}

impl Rejects {
    fn reject(&mut self, job: &Job, bad: BadRecord, outlet: &mut dyn Outlet) -> Result<()> {
        let bad = self.tolerance.admit(job, bad)?;
        self.count += 1;
        outlet.lines(None, &dead_letter(&bad), &[]).map_err(Error::Outlet)
    }
}

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}

fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| unknown_state())
}

fn unknown_state() -> Error {
    Error::Refused("the saved state is damaged, or a later version of weir has written it".to_owned())
}
