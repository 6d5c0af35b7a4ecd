//! The parts of an input that different tasks can read: its files, or its partitions.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use weir_connectors::kafka::{Alert, Reading, TopicSource};
use weir_connectors::{FileSource, Position, Source, SourceEvent, SplitId};
use weir_records::Timestamp;

use super::{Plan, from_json};
use crate::plan::{Input, Origin};
use crate::recovery::SplitState;
use crate::{Error, Result};

/// How long a job that is being submitted waits for brokers that do not answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// Some of an input's splits, and how far each has been read.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Share {
    pub splits: Vec<SplitState>,
    /// Whether its reader also reads the files that no share has, or the partitions after its last.
    pub takes_new: bool,
}

impl Share {
    /// One share of all those that a task has been dealt.
    pub fn joined(shares: &[Vec<u8>]) -> Result<Self> {
        shares.iter().try_fold(Self::default(), |mut joined, json| {
            let Self { splits, takes_new } = from_json(json)?;
            joined.splits.extend(splits);
            Ok(Self { takes_new: joined.takes_new || takes_new, ..joined })
        })
    }

    /// The smallest shares that this one can be dealt out as.
    pub fn divided(self, input: &Input) -> Vec<Self> {
        // The reader that takes new files must know of all the others.
        if self.takes_new && input.origin.reading().is_none() {
            return vec![self];
        }
        let last = self.last_partition().filter(|_| self.takes_new);
        let alone = |split: SplitState| {
            let takes_new = split.position.as_partition().is_some_and(|at| Some(at.partition) == last);
            Self { splits: vec![split], takes_new }
        };
        self.splits.into_iter().map(alone).collect()
    }

    /// The source of its records, unless the engine supplies them.
    pub fn open(&self, input: &Input, alert: Alert) -> Result<Option<Box<dyn Source>>> {
        let refuse = |problem| Err(Error::Refused(format!("input `{}` {problem}", input.name)));
        Ok(Some(match &input.origin {
            origin if !self.positions().all(|position| origin.fits(position)) => {
                return refuse("was read from another topic, or from another kind of source");
            }
            Origin::Files(_) if input.options.follow && !self.takes_new => {
                return refuse("has had its files shared among the tasks, so it cannot be followed now");
            }
            Origin::Files(root) => {
                let open = if self.takes_new { FileSource::open } else { FileSource::open_share };
                let saved: Vec<_> = self.positions().filter_map(Position::as_file).cloned().collect();
                Box::new(open(root, input.options.clone(), &saved)?)
            }
            Origin::Topic(reading) => {
                let saved = self.positions().filter_map(Position::as_partition).cloned().collect();
                let new_from = self.takes_new.then(|| self.last_partition().map_or(0, |last| last + 1));
                Box::new(TopicSource::open_share(reading, &input.options, saved, new_from, alert)?)
            }
            _ => return Ok(None),
        }))
    }

    fn positions(&self) -> impl Iterator<Item = &Position> {
        self.splits.iter().map(|split| &split.position)
    }

    fn last_partition(&self) -> Option<i32> {
        self.positions().filter_map(Position::as_partition).map(|at| at.partition).max()
    }
}

/// The shares of an input as it is now, each as JSON. Those that have been saved go on from there.
pub(super) fn list(plan: &Plan, input: &Input, saved: &[SplitState]) -> Result<Vec<String>> {
    let mut whole = Share { splits: saved.to_vec(), takes_new: true };
    let split = |position, resumes: Option<usize>| {
        let watermark = resumes.and_then(|number| saved.get(number)).map_or(Timestamp::MIN, |split| split.watermark);
        SplitState { position, watermark }
    };
    if let Origin::Files(root) = &input.origin {
        let positions: Vec<_> = whole.positions().filter_map(Position::as_file).cloned().collect();
        let files = FileSource::positions(root, &positions)?;
        // One task reads all the files if their order matters, or if new ones may come.
        if input.options.interleave && !input.options.follow {
            let splits = files.into_iter().map(|(at, resumes)| split(Position::File(at), resumes)).collect();
            whole = Share { splits, takes_new: false };
        }
    } else if let Origin::Topic(reading) = &input.origin {
        let starts = patiently(plan, |alert| partitions(reading, input, &whole, alert))?;
        whole.splits = starts.into_iter().map(|(id, position)| split(position, Some(id.0))).collect();
    }
    Ok(whole.divided(input).iter().map(|share| serde_json::to_string(share).expect("it is plain data")).collect())
}

/// Where each partition starts, which is the first that a source tells once it has found them.
async fn partitions(reading: &Reading, input: &Input, whole: &Share, alert: Alert) -> Result<Vec<(SplitId, Position)>> {
    let saved = whole.positions().filter_map(Position::as_partition).cloned().collect();
    let mut source = TopicSource::open(reading, &input.options, saved, alert)?;
    loop {
        if let SourceEvent::Moved(starts) = source.next(None).await?.ok_or(Error::Interrupted)? {
            return Ok(starts);
        }
    }
}

/// Asks brokers something. Their clients would try for ever, but a submission must end.
pub(super) fn patiently<T, F: Future<Output = Result<T>>>(plan: &Plan, ask: impl FnOnce(Alert) -> F) -> Result<T> {
    let (report, trouble) = watch::channel("Kafka does not answer".to_owned());
    let alert = Arc::new(move |problem: Option<&str>| drop(problem.map(|problem| report.send(problem.to_owned()))));
    let answer = plan.runtime.block_on(async { tokio::time::timeout(PATIENCE, ask(alert)).await });
    answer.unwrap_or_else(|_| Err(Error::Refused(trouble.borrow().clone())))
}
