//! The idempotency keys that an input has seen lately.

use std::collections::{HashMap, VecDeque};

use weir_records::Timestamp;

use super::entry::{Header, Key};

#[derive(Default)]
pub(super) struct Keys {
    /// The checksum of the body that came with each.
    bodies: HashMap<Key, u32>,
    /// The oldest first.
    order: VecDeque<(Timestamp, Key)>,
}

impl Keys {
    pub const MOST: usize = 100_000;

    pub fn body_checksum(&self, key: Key) -> Option<u32> {
        self.bodies.get(&key).copied()
    }

    pub fn add(&mut self, header: &Header) {
        let Some(key) = header.key else { return };
        // A log may hold a key twice, if it came again after it had been forgotten.
        if self.bodies.insert(key, header.body_checksum).is_some() {
            self.order.retain(|&(_, other)| other != key);
        }
        self.order.push_back((header.posted_at, key));
        self.forget_while(|keys| keys.order.len() > Self::MOST);
    }

    pub fn forget_before(&mut self, time: Timestamp) {
        self.forget_while(|keys| keys.order.front().is_some_and(|&(posted_at, _)| posted_at < time));
    }

    fn forget_while(&mut self, has_too_many: impl Fn(&Self) -> bool) {
        while has_too_many(self)
            && let Some((_, key)) = self.order.pop_front()
        {
            self.bodies.remove(&key);
        }
    }
}
