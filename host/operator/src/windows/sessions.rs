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

    fn parse(end: Timestamp, value: &[u8]) -> Self {
        let words = value.as_chunks().0;
        Self { number: i64::from_le_bytes(words[0]), start: Timestamp(i64::from_le_bytes(words[1])), end }
    }
}

impl Windowing {
    pub(super) fn assign_sessions(
        &self,
        store: &mut Store,
        arrivals: &[Arrival<'_>],
        fired: Timestamp,
        gap: i64,
    ) -> Result<Assignment> {
        let state = own_state_id(store);
        let key_slots = store.open_slots(arrivals.iter().map(|arrival| Scope::Key(arrival.key)))?;
        let mut has_member = vec![false; store.slot_count()];
        let mut assignment = Assignment::default();
        let (mut joined, mut page, mut touched) = (Vec::new(), Vec::new(), Vec::new());
        for (record, (arrival, key_slot)) in arrivals.iter().zip(key_slots).enumerate() {
            if arrival.time.plus(self.lateness) <= arrival.watermark {
                assignment.late.push(arrival.row);
                assignment.records += 1;
                continue;
            }
            let mut session = Session { number: arrival.time.0, start: arrival.time, end: arrival.time.plus(gap) };
            find_touching(store, key_slot, session, &mut page, &mut touched)?;
            // Merges come before the guest sees any record, so one must wait for the key's earlier records.
            if std::mem::replace(&mut has_member[key_slot.index()], true) && touched.len() > 1 {
                break;
            }
            for (position, &old) in touched.iter().enumerate() {
                store.map_remove(state, key_slot, &old.end.to_sortable())?;
                self.timers(old.number, old.end)
                    .try_for_each(|timer| store.delete_timer(self.domain, key_slot, timer))?;
                session = Session {
                    number: touched[0].number,
                    start: session.start.min(old.start),
                    end: session.end.max(old.end),
                };
                if position > 0 {
                    let slots = store
                        .open_slots([session.number, old.number].map(|number| Scope::Window(arrival.key, number)))?;
                    assignment.merges.push(Merge { target: slots[0], source: slots[1], newest: old.end.plus(-gap) });
                }
            }
            store.map_put(state, key_slot, &session.end.to_sortable(), session.value().as_flattened())?;
            self.timers(session.number, session.end)
                .try_for_each(|timer| store.register_timer(self.domain, key_slot, timer))?;
            assignment.has_overdue_timer |= session.end <= fired;
            assignment.records += 1;
            joined.push((record, session));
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

/// Finds the key's sessions that overlap or touch `new`, in time order.
fn find_touching(
    store: &mut Store,
    key_slot: Slot,
    new: Session,
    page: &mut Vec<u8>,
    found: &mut Vec<Session>,
) -> Result<()> {
    found.clear();
    let mut after = new.start.plus(-1);
    // A session that ends at or after `new` leaves no room for another to touch it.
    while after < new.end {
        page.clear();
        store.map_read(own_state_id(store), key_slot, Some(&after.to_sortable()), page)?;
        let next = packed::pairs(page)
            .next()
            .and_then(|(end, value)| Some(Session::parse(Timestamp::from_sortable(end)?, value)));
        let Some(session) = next.filter(|session| session.start <= new.end) else { break };
        found.push(session);
        after = session.end;
    }
    Ok(())
}
