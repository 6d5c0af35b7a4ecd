//! Count windows. Each key keeps how many records its open window has.
//!
//! A batch may fill several windows of one key, so each gets the next number. The key's count starts again from zero
//! whenever it has no open window, which leaves no state behind.

use weir_records::Timestamp;
use weir_state::{Result, Scope, Store};

use super::{Arrival, Assignment, Member, own_state_id};

pub(super) fn assign(store: &mut Store, arrivals: &[Arrival<'_>], size: i64) -> Result<Assignment> {
    let state = own_state_id(store);
    let key_slots = store.open_slots(arrivals.iter().map(|arrival| Scope::Key(arrival.key)))?;
    let mut counts = vec![None; store.slot_count()];
    let mut ordinals = Vec::with_capacity(arrivals.len());
    for &slot in &key_slots {
        let stored =
            || store.value_get(state, slot).and_then(|bytes| bytes.try_into().ok()).map_or(0, i64::from_le_bytes);
        let count = counts[slot.index()].get_or_insert_with(stored);
        ordinals.push(*count);
        *count += 1;
    }
    for slot in key_slots {
        match counts[slot.index()].take() {
            Some(count) if count % size == 0 => store.clear(state, slot),
            Some(count) => store.value_set(state, slot, &count.to_le_bytes()),
            None => {}
        }
    }

    let windows = arrivals.iter().zip(&ordinals).map(|(arrival, ordinal)| Scope::Window(arrival.key, ordinal / size));
    let member = |(record, slot)| Member { record, slot, bounds: [Timestamp::MIN, Timestamp::MAX] };
    let members: Vec<_> = store.open_slots(windows)?.into_iter().enumerate().map(member).collect();
    let complete = members.iter().filter(|member| (ordinals[member.record] + 1) % size == 0).copied().collect();
    Ok(Assignment { records: arrivals.len(), members, complete, ..Assignment::default() })
}
