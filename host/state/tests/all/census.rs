//! Counting what a store holds.

use weir_records::Timestamp;
use weir_state::{Count, Effort, Store, TimeDomain, Timer, Ttl};

use crate::{KINDS, LIST, Lab, MAP, fill, set_now, with_key, with_keys};

/// The event timers, the value, the list and the map.
fn count(store: &mut Store, effort: Effort) -> [Count; 4] {
    let [timers, _, value, list, map] = store.census().take(effort, 3).unwrap().try_into().unwrap();
    [timers, value, list, map]
}

#[test]
fn a_small_state_is_counted_exactly_with_its_pages_its_timers_and_what_has_expired() {
    for kind in KINDS {
        let lab = Lab::new();
        let mut store = lab.open(kind, Some(Ttl::of_millis(100)));
        set_now(&mut store, 0);
        with_keys(&mut store, 0..30, |store, slot| fill(store, slot, "old"));
        set_now(&mut store, 50);
        with_keys(&mut store, 20..40, |store, slot| fill(store, slot, "new"));
        with_key(&mut store, "large", |store, slot| {
            for n in 0..2000_i64 {
                store.list_append(LIST, slot, b"element").unwrap();
                store.map_put(MAP, slot, &n.to_be_bytes(), b"entry").unwrap();
                store.register_timer(TimeDomain::Event, slot, Timer::at(Timestamp(n))).unwrap();
            }
        });
        set_now(&mut store, 120);

        let counts = count(&mut store, Effort::Sample);
        let figures = counts.each_ref().map(|count| (count.usage.keys, count.usage.entries, count.usage.is_estimate));
        assert_eq!(figures, [(1, 2000, false), (20, 20, false), (21, 2020, false), (21, 2020, false)], "{kind:?}");
        let [timers, value, list, _] = counts;
        assert_eq!(timers.due, Some([Timestamp(0), Timestamp(1999)]));
        // A row key of 13 bytes, a header of 9 and a value of 3.
        assert_eq!((value.usage.live_bytes, value.usage.expired_bytes), (20 * 25, 20 * 25), "{kind:?}");
        assert_eq!((&*list.largest[0].key, list.largest[0].entries, list.largest[1].entries), ("large", 2000, 1));
    }
}

#[test]
fn a_large_state_is_estimated_within_a_tenth_even_with_one_huge_key() {
    for kind in KINDS {
        let lab = Lab::new();
        let mut store = lab.open(kind, None);
        with_keys(&mut store, 0..60_000, |store, slot| fill(store, slot, "an item of some length"));
        for _ in 0..10 {
            with_key(&mut store, "huge", |store, slot| {
                (0..10_000).for_each(|_| store.list_append(LIST, slot, &[0; 20]).unwrap());
            });
        }
        let (estimates, exact) = (count(&mut store, Effort::Sample), count(&mut store, Effort::Exact));
        assert_eq!((exact[2].usage.keys, exact[2].usage.entries, exact[2].usage.is_estimate), (60_001, 160_000, false));
        assert_eq!(estimates[2].largest[0].key, "huge", "{kind:?}");
        for (estimate, exact) in estimates.iter().zip(&exact).skip(1).map(|(a, b)| (a.usage, b.usage)) {
            let pairs = [
                (estimate.keys, exact.keys),
                (estimate.entries, exact.entries),
                (estimate.live_bytes, exact.live_bytes),
            ];
            let is_near = pairs.iter().all(|&(estimate, exact)| estimate.abs_diff(exact) <= exact / 10);
            assert!(estimate.is_estimate && is_near, "{kind:?}: {estimate:?} for {exact:?}");
        }
    }
}
