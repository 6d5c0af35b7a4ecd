//! What a store should hold, said as plainly as possible.

use std::collections::{BTreeMap, BTreeSet};

use weir_state::Ttl;

/// Bytes, and when they were last accessed.
pub type Stamped = (Vec<u8>, i64);

#[derive(Clone, Default)]
pub struct KeyModel {
    pub value: Option<Stamped>,
    pub list: Vec<Stamped>,
    pub map: BTreeMap<Vec<u8>, Stamped>,
    pub timers: [BTreeSet<i64>; 2],
}

impl KeyModel {
    pub fn expire(&mut self, ttl: Option<Ttl>, clock: i64) {
        let is_live = |entry: &Stamped| ttl.is_none_or(|ttl| entry.1 + ttl.millis > clock);
        self.value.take_if(|value| !is_live(value));
        self.list.retain(is_live);
        self.map.retain(|_, entry| is_live(entry));
    }
}

/// Reads an entry, which refreshes it if `refresh` has a time.
pub fn read(entry: &mut Stamped, refresh: Option<i64>) -> Vec<u8> {
    entry.1 = refresh.unwrap_or(entry.1);
    entry.0.clone()
}
