//! Where a task stood in the broadcast inputs that it reads for itself, when it took a checkpoint.
//!
//! No barrier passes through those inputs, so the tasks of one checkpoint may stand at different places. After a
//! rescale, a task goes on from one old task's place, with the keys of several.

use xxhash_rust::xxh3::xxh3_64;

use super::restore::Positions;
use super::to_json;

#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// A hash of the positions.
    place: u64,
    /// Whether a broadcast record has had keys visited. Every task catches up when it starts, so only visits since
    /// then count.
    has_visited: bool,
}

impl Cut {
    pub fn new(inputs: &Positions, has_visited: bool) -> Self {
        // Tasks may have found the same splits in different orders.
        let mut positions: Vec<_> = inputs.values().flatten().map(|split| split.position.reached()).collect();
        positions.sort_unstable();
        Self { place: xxh3_64(&to_json(&positions)), has_visited }
    }

    /// Whether keys that were saved here can go on from `other`, with no visit repeated or missed.
    pub fn agrees_with(self, other: Self) -> bool {
        self.place == other.place || !(self.has_visited || other.has_visited)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        self.place.to_le_bytes().into_iter().chain([u8::from(self.has_visited)]).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (place, rest) = bytes.split_first_chunk::<8>()?;
        Some(Self { place: u64::from_le_bytes(*place), has_visited: *rest.first()? != 0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn different_places_agree_only_if_neither_task_has_visited_keys() {
        let cut = |place, has_visited| Cut::from_bytes(&Cut { place, has_visited }.to_bytes()).unwrap();
        assert!(cut(1, true).agrees_with(cut(1, true)));
        assert!(cut(1, false).agrees_with(cut(2, false)));
        assert!(!cut(1, true).agrees_with(cut(2, false)));
        assert!(!cut(1, false).agrees_with(cut(2, true)));
    }
}
