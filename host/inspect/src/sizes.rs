//! How large each state is, and which keys are the largest and the hottest.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_job::{OperatorAccount, SplitAccount, StateAccount};
use weir_state::Effort;

use crate::checkpoint::blocking;
use crate::{Checkpoint, Result, Scratch};

/// How many of each state's largest keys a count of everything finds.
const LARGEST_KEYS: usize = 100;

/// The accounts of one checkpoint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Sizes {
    /// The checkpoint, or the one that the savepoint was taken from.
    pub checkpoint: u64,
    /// Each operator's accounts, by its id.
    pub operators: BTreeMap<String, OperatorAccount>,
    /// How far the splits had got in event time.
    pub splits: Vec<SplitAccount>,
}

impl Checkpoint {
    /// The accounts that the job kept or, if those will not do, ones that come from reading all the state.
    pub async fn sizes(&self, effort: Effort, scratch: &Scratch) -> Result<Sizes> {
        let ledger = &self.manifest.job.ledger;
        let mut sizes =
            Sizes { checkpoint: self.manifest.id, operators: ledger.operators.clone(), splits: ledger.splits.clone() };
        // A savepoint has other files than its checkpoint had, and nothing that has expired.
        if effort == Effort::Sample && !self.is_savepoint && !ledger.operators.is_empty() {
            return Ok(sizes);
        }
        let (fetched, stored) = (self.fetch(scratch, |_| true).await?, self.manifest.operators.clone());
        blocking(move || {
            for (id, tasks) in &fetched.operators {
                let count = |task| Ok(fetched.open(task)?.census().take(Effort::Exact, LARGEST_KEYS)?);
                let counts = tasks.iter().map(count).collect::<Result<_>>()?;
                sizes.operators.entry(id.clone()).or_default().states =
                    StateAccount::of_tasks(counts, &stored[id], LARGEST_KEYS);
            }
            Ok(sizes)
        })
        .await
    }
}
