//! Which task owns a key.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The unit in which keyed state moves between tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyGroup(pub u16);

impl KeyGroup {
    /// How many there are, and so the highest parallelism.
    pub const COUNT: u16 = 1024;
    /// Where state that belongs to a task is kept, after all the keys.
    pub(crate) const TASK: Self = Self(Self::COUNT);

    /// The group of a key: its XXH3-64 hash, with no seed, modulo [`Self::COUNT`]. Stored state depends on this.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self((xxh3_64(key) % u64::from(Self::COUNT)) as u16)
    }

    /// The task that owns this group, out of `parallelism`.
    #[inline]
    pub fn owner(self, parallelism: usize) -> usize {
        usize::from(self.0) * parallelism / usize::from(Self::COUNT)
    }
}

/// One of the parallel tasks of an operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// Its number, from 0.
    pub index: usize,
    /// How many there are.
    pub parallelism: usize,
}

impl Task {
    /// The task of an operator that has no other.
    pub const ONLY: Self = Self { index: 0, parallelism: 1 };

    /// The key groups that it owns.
    pub fn groups(self) -> Range<KeyGroup> {
        let first_of =
            |index: usize| KeyGroup((index * usize::from(KeyGroup::COUNT)).div_ceil(self.parallelism) as u16);
        first_of(self.index)..first_of(self.index + 1)
    }
}
