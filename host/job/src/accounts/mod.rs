//! What a job keeps count of, always: how large its state is and was, where its records go, and what holds back time.
//!
//! Each checkpoint's manifest carries the whole [`Ledger`], so that lasts as long as the job's state does.

mod heat;
mod history;
mod meters;
mod states;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_records::Timestamp;

pub(crate) use self::heat::Heat;
pub use self::heat::{HotKey, Traffic};
pub use self::history::{OperatorSample, Sample, Skew};
pub use self::meters::{Flow, InputReading, OperatorReading, Readings};
pub(crate) use self::meters::{Meters, TaskMeter, timed};
pub use self::states::StateAccount;

/// How many of the largest keys of each state a ledger has.
pub(crate) const LARGEST_KEYS: usize = 10;

/// The accounts at one checkpoint, and a thinned history of those before it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    /// A sample for some of the run's checkpoints, the oldest first. The last is for this one.
    pub history: Vec<Sample>,
    /// Each operator's accounts, by its id.
    pub operators: BTreeMap<String, OperatorAccount>,
    /// The splits of the inputs that have event time, or as many as fit, starting with those that hold it back.
    pub splits: Vec<SplitAccount>,
    /// The limit on the bytes of state, unless only the machine sets one.
    pub limit_bytes: Option<u64>,
    /// How many checkpoints the job keeps.
    pub keep: usize,
}

/// One operator's accounts.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperatorAccount {
    /// Its states, and its timers if it has any.
    pub states: Vec<StateAccount>,
    /// Its records between the last two checkpoints that had any between them.
    pub traffic: Traffic,
    /// The inputs that its watermark comes from.
    pub timed_inputs: Vec<String>,
}

/// How far one split has got in event time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitAccount {
    /// Its input.
    pub input: String,
    /// Its name.
    pub split: String,
    /// Its watermark, if it has one yet.
    pub watermark: Option<Timestamp>,
    /// Whether it holds back the watermark, being neither idle nor at its end.
    pub is_active: bool,
    /// Whether its input has a `disorder`, without which it has no watermark.
    pub has_disorder: bool,
}

/// A time, unless it is the one that stands for none.
pub(crate) fn known(time: Timestamp) -> Option<Timestamp> {
    Some(time).filter(|&time| time != Timestamp::MIN)
}
