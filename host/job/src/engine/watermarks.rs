//! Event time, from each split's watermark to each stage's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::time::Instant;
use weir_connectors::{Position, SplitId};
use weir_records::Timestamp;

use super::reader::Event;
use crate::SplitAccount;
use crate::accounts::known;
use crate::plan::{Input, Stage};
use crate::recovery::SplitState;

/// How many splits a ledger has at most.
const MOST_ACCOUNTS: usize = 256;

struct Split {
    name: Option<Arc<str>>,
    position: Option<Position>,
    watermark: Timestamp,
    last_read: Instant,
}

impl Split {
    fn new() -> Self {
        Self { name: None, position: None, watermark: Timestamp::MIN, last_read: Instant::now() }
    }
}

/// The splits of one input.
pub(crate) struct Splits {
    splits: BTreeMap<SplitId, Split>,
    /// Those that are neither idle nor ended, by watermark.
    active: BTreeSet<(Timestamp, SplitId)>,
    /// The highest watermark that any has had.
    highest: Timestamp,
    /// Until the source has said which splits there are, nothing is known of event time.
    is_known: bool,
    /// Whether the input has a disorder bound. Without one it holds the watermark until it ends.
    is_bounded: bool,
    has_ended: bool,
}

/// What an input says about the watermark.
pub(crate) enum Say {
    /// No higher than this.
    Active(Timestamp),
    /// Nothing, unless every input is idle; then at least this.
    Idle(Timestamp),
}

impl Splits {
    /// Saved splits are idle until the source finds more to read in them.
    pub fn new(saved: &[SplitState], is_bounded: bool) -> Self {
        let split = |saved: &SplitState| Split {
            position: Some(saved.position.clone()),
            watermark: saved.watermark,
            ..Split::new()
        };
        Self {
            splits: (0..).map(SplitId).zip(saved.iter().map(split)).collect(),
            active: BTreeSet::new(),
            highest: saved.iter().map(|split| split.watermark).max().unwrap_or(Timestamp::MIN),
            is_known: false,
            is_bounded,
            has_ended: false,
        }
    }

    /// Follows what an event says about the splits. Records are noted with [`Self::read`].
    pub fn note(&mut self, event: Event) {
        match event {
            Event::Found(splits) => self.found(splits),
            Event::Idle(split) => self.set_idle(split),
            Event::Moved(positions) => self.moved(positions),
            Event::Forgotten(split) => self.forget(split),
            Event::Ended => self.end(),
            Event::Watermark(split, watermark) => drop(self.read(split, None, watermark)),
            Event::Records(_) | Event::Receipt(_) | Event::CaughtUp => {}
        }
    }

    fn found(&mut self, splits: Vec<(SplitId, Arc<str>, Timestamp)>) {
        self.is_known = true;
        for (id, name, first) in splits {
            let split = self.splits.entry(id).or_insert_with(Split::new);
            split.name = Some(name);
            if split.watermark == Timestamp::MIN {
                split.watermark = first;
            }
            self.active.insert((split.watermark, id));
        }
    }

    /// Notes a chunk that leaves `watermark`, and gives the split's watermark before it.
    pub fn read(&mut self, id: SplitId, position: Option<Position>, watermark: Timestamp) -> Timestamp {
        let split = self.splits.entry(id).or_insert_with(Split::new);
        let before = split.watermark;
        self.active.remove(&(before, id));
        split.position = position.or(split.position.take());
        (split.watermark, split.last_read) = (before.max(watermark), Instant::now());
        self.active.insert((split.watermark, id));
        self.highest = self.highest.max(split.watermark);
        before
    }

    fn moved(&mut self, positions: Vec<(SplitId, Position)>) {
        for (id, position) in positions {
            self.splits.entry(id).and_modify(|split| split.position = Some(position));
        }
    }

    fn set_idle(&mut self, id: SplitId) {
        if let Some(split) = self.splits.get(&id) {
            self.active.remove(&(split.watermark, id));
        }
    }

    fn forget(&mut self, id: SplitId) {
        self.set_idle(id);
        self.splits.remove(&id);
    }

    pub fn end(&mut self) {
        (self.is_known, self.has_ended) = (true, true);
        self.active.clear();
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The active split that is furthest behind, and its watermark.
    pub fn laggard(&self) -> Option<(Timestamp, SplitId)> {
        self.active.first().copied().filter(|_| self.is_bounded)
    }

    /// The laggard's name, if it has not been read since `since` while another split has gone past it.
    pub fn silent_laggard(&self, since: Instant) -> Option<Arc<str>> {
        let laggard = &self.splits[&self.laggard()?.1];
        laggard.name.clone().filter(|_| laggard.last_read < since && laggard.watermark < self.highest)
    }

    /// What a checkpoint keeps: the splits that have been read and can be read again.
    pub fn to_saved(&self) -> Vec<SplitState> {
        self.splits
            .values()
            .filter_map(|split| Some(SplitState { position: split.position.clone()?, watermark: split.watermark }))
            .collect()
    }

    pub fn say(&self) -> Say {
        match self.active.first() {
            _ if !self.is_known || !self.is_bounded && !self.has_ended => Say::Active(Timestamp::MIN),
            Some(&(lowest, _)) => Say::Active(lowest),
            None => Say::Idle(self.highest),
        }
    }
}

/// The lowest watermark of the stage's active splits or, if all are idle, the highest of any. It therefore does not
/// depend on the order in which they went idle.
pub(super) fn of_stage(stage: &Stage, inputs: &[Splits]) -> Timestamp {
    let (mut lowest_active, mut highest_idle) = (None, Timestamp::MIN);
    for &input in &stage.timed_inputs {
        match inputs[input].say() {
            Say::Active(watermark) => lowest_active = Some(watermark.min(lowest_active.unwrap_or(watermark))),
            Say::Idle(watermark) => highest_idle = highest_idle.max(watermark),
        }
    }
    lowest_active.unwrap_or(highest_idle).plus(-stage.watermark_lag)
}

/// The splits that have event time, starting with the active ones that are furthest behind.
pub(super) fn accounts(inputs: &[Input], splits: &[Splits]) -> Vec<SplitAccount> {
    let mut all = Vec::new();
    for (input, splits) in inputs.iter().zip(splits).filter(|(input, _)| input.time.is_some()) {
        for (&id, Split { name, watermark, .. }) in &splits.splits {
            let is_active = splits.active.contains(&(*watermark, id));
            all.extend(name.as_ref().map(|name| (!is_active, *watermark, &input.name, name, splits.is_bounded)));
        }
    }
    all.sort_unstable();
    let accounts =
        all.into_iter().take(MOST_ACCOUNTS).map(|(is_idle, watermark, input, split, has_disorder)| SplitAccount {
            input: input.clone(),
            split: split.to_string(),
            watermark: known(watermark),
            is_active: !is_idle,
            has_disorder,
        });
    accounts.collect()
}
