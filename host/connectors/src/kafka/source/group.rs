//! Commits checkpointed offsets to a consumer group, where tools that measure lag look for them.
//!
//! No restore reads them, so a failure is reported and never stops the job.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::Reading;
use crate::kafka::Alert;
use crate::kafka::link::{Fault, Link, Owner, serve};
use crate::{Position, Result};

/// How long a job that has ended waits for its last offsets to be committed.
const LAST_WAIT: Duration = Duration::from_secs(5);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

/// Each partition, and the next offset to read there.
type Offsets = Arc<[(i32, u64)]>;

/// A group's offsets in one topic.
pub struct GroupOffsets {
    wanted: watch::Sender<Offsets>,
    /// Those that were tried last.
    tried: watch::Receiver<Offsets>,
    _owner: Owner,
}

impl GroupOffsets {
    /// Commits on a thread of its own, so that no checkpoint waits for it.
    pub fn open(reading: &Reading, alert: Alert) -> Result<Self> {
        let (wanted, mut changes) = watch::channel(Offsets::default());
        let (report, tried) = watch::channel(Offsets::default());
        let (group, runtime) = (reading.group.clone(), Handle::current());
        let _owner = Link::spawn(&reading.topic, alert, move |link| {
            let Ok(consumer) = link.client(&[("group.id", &group), ("enable.auto.commit", "false")]) else { return };
            while link.check_wanted().is_ok() && runtime.block_on(changes.changed()).is_ok() {
                let offsets = Arc::clone(&changes.borrow_and_update());
                let has_failed = !commit(&link, &consumer, &group, &offsets);
                report.send_replace(offsets);
                if has_failed {
                    std::thread::sleep(PAUSE_AFTER_FAILURE);
                    changes.mark_changed();
                }
            }
        })?;
        Ok(Self { wanted, tried, _owner })
    }

    /// Has a checkpoint's positions committed, in place of any that still wait.
    pub fn commit<'a>(&self, positions: impl Iterator<Item = &'a Position>) {
        let offsets: Offsets =
            positions.filter_map(Position::as_partition).map(|at| (at.partition, at.offset)).collect();
        if offsets != *self.wanted.borrow() {
            self.wanted.send_replace(offsets);
        }
    }

    /// Waits a little for the last commit.
    pub async fn finish(&self) {
        let (wanted, mut tried) = (Arc::clone(&self.wanted.borrow()), self.tried.clone());
        drop(tokio::time::timeout(LAST_WAIT, tried.wait_for(|tried| *tried == wanted)).await);
    }
}

fn commit(link: &Link, consumer: &BaseConsumer<Link>, group: &str, offsets: &Offsets) -> bool {
    let list = link.list(offsets.iter().map(|&(partition, offset)| (partition, Offset::Offset(offset as i64))));
    let outcome = consumer.commit(&list, CommitMode::Sync).map_err(|error| {
        let cause = error.rdkafka_error_code().map(|code| format!(": {code}")).unwrap_or_default();
        Fault::Passing(format!("offsets cannot be committed to group `{group}`{cause}"))
    });
    serve(consumer);
    matches!(link.judge(outcome), Ok(Some(())))
}
