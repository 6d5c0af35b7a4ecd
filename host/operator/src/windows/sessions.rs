//! Session windows. Each key has a map of its open sessions, by their ends.
//!
//! A session's number is the time of the record that began it. That lies within the session, and sessions do not
//! overlap, so no two have the same.

use weir_records::Timestamp;
use weir_state::{DueTimer, Result, Scope, Slot, Store, packed};

use super::{Arrival, Assignment, Member, Merge, Windowing, own_state_id};

#[derive(Clone, Copy)]
struct Session {
    number: i64,
    start: Timestamp,
    end: Timestamp,
}

impl Session {
    fn value(self) -> [[u8; 8]; 2] {
        [self.number.to_le_bytes(), self.start.0.to_le_bytes()]
    }

    /// The two as one, under the number of `old`.
    fn joining(self, old: &Self) -> Self {
        Self { number: old.number, start: self.start.min(old.start), end: self.end.max(old.end) }
    }

    fn parse(end: Timestamp, value: &[u8]) -> Self {
        let words = value.as_chunks().0;
        Self { number: i64::from_le_bytes(words[0]), start: Timestamp(i64::from_le_bytes(words[1])), end }
    }
}

/// A session that is out of its key's map while a batch's records extend it.
#[derive(Clone, Copy)]
struct InHand {
    session: Session,
    /// Where the key's next session starts.
    next_start: Timestamp,
}

impl Windowing {
    pub(super) fn assign_sessions(
        &self,
        store: &mut Store,
        arrivals: &[Arrival<'_>],
        fired: Timestamp,
        gap: i64,
    ) -> Result<Assignment> {
        let key_slots = store.open_slots(arrivals.iter().map(|arrival| Scope::Key(arrival.key)))?;
        let mut in_hand: Vec<Option<InHand>> = vec![None; store.slot_count()];
        let mut assignment = Assignment::default();
        let (mut joined, mut page, mut touched) = (Vec::with_capacity(arrivals.len()), Vec::new(), Vec::new());
        for (record, (arrival, &key_slot)) in arrivals.iter().zip(&key_slots).enumerate() {
            if arrival.time.plus(self.lateness) <= arrival.watermark {
                assignment.late.push(arrival.row);
                assignment.records += 1;
                continue;
            }
            let new = Session { number: arrival.time.0, start: arrival.time, end: arrival.time.plus(gap) };
            let held = &mut in_hand[key_slot.index()];
            let session = match held {
                Some(InHand { session, next_start })
                    if (session.start..=session.end).contains(&new.start) && new.end < *next_start =>
                {
                    session.end = session.end.max(new.end);
                    *session
                }
                _ => {
                    let earlier = held.take();
                    earlier.iter().try_for_each(|earlier| self.put_session(store, key_slot, earlier.session))?;
                    let next_start = find_touching(store, key_slot, new, &mut page, &mut touched)?;
                    // Merges come before the guest sees any record, so one must wait for the key's earlier records.
                    if earlier.is_some() && touched.len() > 1 {
                        break;
                    }
                    touched.iter().try_for_each(|&old| self.remove_session(store, key_slot, old))?;
                    let session = touched.iter().rfold(new, Session::joining);
                    for old in touched.iter().skip(1) {
                        let scopes = [session.number, old.number].map(|number| Scope::Window(arrival.key, number));
                        let slots = store.open_slots(scopes)?;
                        let newest = old.end.plus(-gap);
                        assignment.merges.push(Merge { target: slots[0], source: slots[1], newest });
                    }
                    held.insert(InHand { session, next_start }).session
                }
            };
            assignment.has_overdue_timer |= session.end <= fired;
            assignment.records += 1;
            joined.push((record, session));
        }
        for &key_slot in &key_slots {
            let held = in_hand[key_slot.index()].take();
            held.iter().try_for_each(|held| self.put_session(store, key_slot, held.session))?;
        }

        let slots = store
            .open_slots(joined.iter().map(|&(record, session)| Scope::Window(arrivals[record].key, session.number)))?;
        // A slot has one window in a call: the session as all these records leave it.
        let mut bounds = vec![[Timestamp::MIN; 2]; store.slot_count()];
        joined.iter().zip(&slots).for_each(|((_, session), slot)| bounds[slot.index()] = [session.start, session.end]);
        let member =
            |(&(record, _), slot): (&(usize, Session), Slot)| Member { record, slot, bounds: bounds[slot.index()] };
        assignment.members = joined.iter().zip(slots).map(member).collect();
        Ok(assignment)
    }

    fn put_session(&self, store: &mut Store, key_slot: Slot, session: Session) -> Result<()> {
        store.map_put(own_state_id(store), key_slot, &session.end.to_sortable(), session.value().as_flattened())?;
        self.timers(session.number, session.end)
            .try_for_each(|timer| store.register_timer(self.domain, key_slot, timer))
    }

    fn remove_session(&self, store: &mut Store, key_slot: Slot, session: Session) -> Result<()> {
        store.map_remove(own_state_id(store), key_slot, &session.end.to_sortable())?;
        self.timers(session.number, session.end).try_for_each(|timer| store.delete_timer(self.domain, key_slot, timer))
    }

    /// The bounds of the session that a timer fires or closes. If it closes, the key forgets it. Only imported
    /// state can have a timer without its session.
    pub(super) fn due_session(&self, store: &mut Store, due: &DueTimer) -> Result<Option<[Timestamp; 2]>> {
        let (state, time) = (own_state_id(store), due.timer.time);
        let closing_end = time.plus(-self.lateness);
        for end in [closing_end, time] {
            let session = store.map_get(state, due.slot, &end.to_sortable())?.map(|value| Session::parse(end, &value));
            if let Some(session) = session.filter(|session| Some(session.number) == due.timer.window) {
                if end == closing_end {
                    store.map_remove(state, due.slot, &end.to_sortable())?;
                }
                return Ok(Some([session.start, session.end]));
            }
        }
        Ok(None)
    }
}

/// Finds the key's sessions that overlap or touch `new`, in time order, and gives the start of the one after them.
fn find_touching(
    store: &mut Store,
    key_slot: Slot,
    new: Session,
    page: &mut Vec<u8>,
    found: &mut Vec<Session>,
) -> Result<Timestamp> {
    found.clear();
    loop {
        let after = found.last().map_or(new.start.plus(-1), |session| session.end);
        page.clear();
        store.map_read(own_state_id(store), key_slot, Some(&after.to_sortable()), page)?;
        let next = packed::pairs(page)
            .next()
            .and_then(|(end, value)| Some(Session::parse(Timestamp::from_sortable(end)?, value)));
        match next {
            Some(session) if session.start <= new.end => found.push(session),
            _ => return Ok(next.map_or(Timestamp::MAX, |session| session.start)),
        }
    }
}
