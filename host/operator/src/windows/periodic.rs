//! Tumbling and sliding windows. A window's number is its start, as the wall clock shows it for day windows.

use std::ops::Range;

use weir_records::{Timestamp, Zone};
use weir_state::{Result, Scope, Store};

use super::{Arrival, Assignment, Member, WindowShape, Windowing};

const DAY: i64 = 86_400_000;

impl Windowing {
    pub(super) fn assign_periodic(
        &self,
        store: &mut Store,
        arrivals: &[Arrival<'_>],
        fired: Timestamp,
        most_members: usize,
    ) -> Result<Assignment> {
        let mut assignment = Assignment::default();
        let mut windows = Vec::with_capacity(arrivals.len());
        // Records that follow each other are mostly in the same windows.
        let (mut times, mut of_times) = (Timestamp::MAX..Timestamp::MAX, Vec::new());
        for (record, arrival) in arrivals.iter().enumerate() {
            if windows.len() >= most_members {
                break;
            }
            if !times.contains(&arrival.time) {
                times = self.windows_at(arrival.time, &mut of_times);
            }
            let before = windows.len();
            let open = of_times.iter().filter(|(_, bounds)| bounds[1].plus(self.lateness - 1) > arrival.watermark);
            windows.extend(open.map(|&(number, bounds)| (record, number, bounds)));
            if windows.len() == before && arrival.time.plus(self.lateness) <= arrival.watermark {
                assignment.late.push(arrival.row);
            }
            assignment.records += 1;
        }

        let slots =
            store.open_slots(windows.iter().map(|&(record, number, _)| Scope::Window(arrivals[record].key, number)))?;
        let mut is_seen = vec![false; store.slot_count()];
        let mut untimed = Vec::new();
        for (&(record, number, bounds), slot) in windows.iter().zip(slots) {
            let fire_time = bounds[1].plus(-1);
            // A window that holds state has its timers, unless it has fired.
            if !std::mem::replace(&mut is_seen[slot.index()], true) && (fire_time <= fired || store.is_vacant(slot)) {
                assignment.has_overdue_timer |= fire_time <= fired;
                untimed.push((record, number, fire_time));
            }
            assignment.members.push(Member { record, slot, bounds });
        }
        let by_record = untimed.chunk_by(|a, b| a.0 == b.0);
        let key_slots = store.open_slots(by_record.clone().map(|windows| Scope::Key(arrivals[windows[0].0].key)))?;
        for (windows, slot) in by_record.zip(key_slots) {
            // The earliest first, so that each goes at the end of the key's timers.
            let mut timers = windows.iter().rev().flat_map(|&(_, number, fire_time)| self.timers(number, fire_time));
            timers.try_for_each(|timer| store.register_timer(self.domain, slot, timer))?;
        }
        Ok(assignment)
    }

    /// The start and end of a window.
    #[inline]
    pub(super) fn bounds(&self, number: i64) -> [Timestamp; 2] {
        let bounds = [Timestamp(number), Timestamp(number).plus(self.period().0)];
        self.day_zone().map_or(bounds, |zone| bounds.map(|local| zone.from_local(local)))
    }

    /// The zone, if the windows are whole days of one other than UTC.
    #[inline]
    pub(super) fn day_zone(&self) -> Option<&Zone> {
        let (size, slide, _) = self.period();
        Some(&self.zone).filter(|zone| size % DAY == 0 && slide % DAY == 0 && **zone != Zone::default())
    }

    /// Finds the number and bounds of each window that holds a time, the latest first. It gives some times around
    /// that one which are in the same windows.
    fn windows_at(&self, time: Timestamp, found: &mut Vec<(i64, [Timestamp; 2])>) -> Range<Timestamp> {
        let (size, slide, offset) = self.period();
        // A wall clock can jump across the edge of a day window, so for those one more is tried on each side.
        let (local, margin) = self.day_zone().map_or((time, 0), |zone| (zone.to_local(time), slide));
        let latest = local.plus(-local.plus(-offset).0.rem_euclid(slide)).plus(margin);
        // The nearest windows that do not hold the time show how far the answer goes.
        let too_early = local.plus(-size).plus(-margin).plus(-slide).0;
        let first = latest.0.checked_add(slide).unwrap_or(latest.0);
        let numbers = std::iter::successors(Some(first), |start| start.checked_sub(slide));
        let mut same = Timestamp::MIN..Timestamp::MAX;
        found.clear();
        for number in numbers.take_while(|&start| start > too_early) {
            let bounds @ [start, end] = self.bounds(number);
            found.extend((start..end).contains(&time).then_some((number, bounds)));
            for edge in bounds {
                same = if edge <= time { same.start.max(edge)..same.end } else { same.start..same.end.min(edge) };
            }
        }
        same
    }

    #[inline]
    fn period(&self) -> (i64, i64, i64) {
        let WindowShape::Periodic { size, slide, offset } = self.shape else {
            unreachable!("the windows are periodic")
        };
        (size, slide, offset)
    }
}
