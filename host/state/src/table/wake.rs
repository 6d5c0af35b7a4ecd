//! Finds the rows whose earliest timer is due.
//!
//! Timers of different keys may fire in any order, so no sorted queue is needed: a tree of minimums over the rows
//! will do. Moving a timer later, which sessions do on every record, writes one leaf. The inner nodes then stay too
//! low until a search passes through and corrects them.

use weir_records::Timestamp;

const FAN_OUT: usize = 16;
const NEVER: Timestamp = Timestamp::MAX;
/// A timer at the end of time is kept as this, to tell it from no timer.
const LATEST: Timestamp = Timestamp::MAX.plus(-1);

type Node = [Timestamp; FAN_OUT];

#[derive(Default)]
pub(crate) struct WakeTree {
    /// The leaves first. Each later level has a lower bound for each node of the one before, and the last has one node.
    levels: Vec<Vec<Node>>,
}

impl WakeTree {
    #[inline]
    pub fn get(&self, row: usize) -> Option<Timestamp> {
        self.levels.first()?.as_flattened().get(row).copied().filter(|&time| time != NEVER)
    }

    #[inline]
    pub fn set(&mut self, row: usize, time: Option<Timestamp>) {
        let time = time.map_or(NEVER, |time| time.min(LATEST));
        if self.levels.first().is_none_or(|leaves| row >= leaves.len() * FAN_OUT) {
            if time == NEVER {
                return;
            }
            self.rebuild((row / FAN_OUT + 1).next_power_of_two());
        }
        let mut at = row;
        for (depth, level) in self.levels.iter_mut().enumerate() {
            let bound = &mut level.as_flattened_mut()[at];
            let was = *bound;
            if depth == 0 || time < was {
                *bound = time;
            }
            if was <= time {
                break;
            }
            at /= FAN_OUT;
        }
    }

    /// Moves the time of the last row to `row`.
    pub fn swap_remove(&mut self, row: usize, last: usize) {
        if self.levels.is_empty() {
            return;
        }
        self.set(row, self.get(last));
        self.set(last, None);
        let nodes = self.levels.first().map_or(0, Vec::len);
        if nodes > 1 && last * 4 < nodes * FAN_OUT {
            self.rebuild(nodes / 2);
        }
    }

    /// No timer is due before this time. It may be early until [`Self::due`] has searched up to it.
    pub fn lower_bound(&self) -> Option<Timestamp> {
        self.levels.last().map(|top| earliest(&top[0])).filter(|&time| time != NEVER)
    }

    /// Up to `limit` rows with a timer at or before `until`.
    pub fn due(&mut self, until: Timestamp, limit: usize) -> Vec<usize> {
        let mut rows = Vec::new();
        if !self.levels.is_empty() {
            search(&mut self.levels, 0, until.min(LATEST), limit, &mut rows);
        }
        rows
    }

    pub fn memory_bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of_val(&level[..])).sum()
    }

    #[cold]
    fn rebuild(&mut self, leaf_nodes: usize) {
        let mut level = self.levels.drain(..).next().unwrap_or_default();
        level.resize(leaf_nodes, [NEVER; FAN_OUT]);
        level.shrink_to_fit();
        while level.len() > 1 {
            let bounds = |nodes: &[Node]| std::array::from_fn(|child| nodes.get(child).map_or(NEVER, earliest));
            let parents = level.chunks(FAN_OUT).map(bounds).collect();
            self.levels.push(std::mem::replace(&mut level, parents));
        }
        self.levels.push(level);
    }
}

/// Collects the due rows under a node of the last of `levels`, and gives the node's corrected bound.
fn search(levels: &mut [Vec<Node>], node: usize, until: Timestamp, limit: usize, rows: &mut Vec<usize>) -> Timestamp {
    let (level, below) = levels.split_last_mut().expect("a search stops at the leaves");
    for (child, bound) in level[node].iter_mut().enumerate() {
        if *bound <= until && rows.len() < limit {
            if below.is_empty() {
                rows.push(node * FAN_OUT + child);
            } else {
                *bound = search(below, node * FAN_OUT + child, until, limit, rows);
            }
        }
    }
    earliest(&level[node])
}

fn earliest(node: &Node) -> Timestamp {
    node.iter().copied().fold(NEVER, Timestamp::min)
}
