//! That memory follows the state, and that the state may outgrow it.

use weir_records::Timestamp;
use weir_state::{Backend, Clocks, Error, Scope, Store, Task, TimeDomain, Timer};

use crate::{KINDS, Kind, LIST, Lab, MAP, VALUE, fill, keyed_states, list_of, map_of, with_key, with_keys};

#[test]
fn a_million_keys_that_are_created_and_cleared_leave_nothing() {
    for kind in [Kind::Heap, Kind::Cached] {
        let mut lab = Lab::new();
        let backend = lab.backend(kind);
        let mut store = Store::open(keyed_states(None), &backend, Task::ONLY).unwrap();
        with_keys(&mut store, 0..1_000_000, |store, slot| store.value_set(VALUE, slot, b"x"));
        assert!(backend.table_bytes() > 30 << 20);
        let (full, full_bytes) = lab.save(&mut store, None);
        with_keys(&mut store, 0..1_000_000, |store, slot| store.clear(VALUE, slot));
        let (emptied, _) = lab.save(&mut store, Some(&full));
        while store.next_upkeep().is_some() {
            store.maintain().unwrap();
            std::thread::yield_now();
        }
        assert!(backend.table_bytes() < 64 << 10, "{kind:?}: {} bytes", backend.table_bytes());
        let (last, _) = lab.save(&mut store, Some(&emptied));
        let bytes: u64 =
            last.saved.files.iter().map(|file| last.directory.join(&file.name).metadata().unwrap().len()).sum();
        assert!(bytes < full_bytes / 100, "{kind:?}: {bytes} of {full_bytes} bytes");
    }
}

#[test]
fn a_cleared_collection_leaves_no_page() {
    let lab = Lab::new();
    let mut store = lab.open(Kind::Heap, None);
    with_key(&mut store, "k", |store, slot| (0..20_000).for_each(|item| fill(store, slot, &item.to_string())));
    assert!(store.rows_in_memory() > 100);
    with_key(&mut store, "k", |store, slot| [VALUE, LIST, MAP].into_iter().for_each(|state| store.clear(state, slot)));
    assert_eq!(store.rows_in_memory(), 0);
}

/// A scan that had to step over what was deleted would read it. These have nothing to read but the survivor.
#[test]
fn mass_deletion_leaves_a_map_and_its_timers_nothing_to_step_over() {
    let lab = Lab::new();
    let mut store = lab.open(Kind::Heap, None);
    with_key(&mut store, "k", |store, slot| {
        for item in 0..50_000_i64 {
            store.map_put(MAP, slot, &item.to_be_bytes(), b"").unwrap();
            store.register_timer(TimeDomain::Event, slot, Timer::at(Timestamp(item))).unwrap();
        }
        for item in 0..49_999_i64 {
            store.map_remove(MAP, slot, &item.to_be_bytes()).unwrap();
            store.delete_timer(TimeDomain::Event, slot, Timer::at(Timestamp(item))).unwrap();
        }
    });
    assert!(store.rows_in_memory() < 10, "{} rows", store.rows_in_memory());
    assert_eq!(with_key(&mut store, "k", |store, slot| map_of(store, MAP, slot).len()), 1);
    assert_eq!(store.take_due_timers(TimeDomain::Event, Timestamp::MAX, 10).unwrap()[0].timer.time, Timestamp(49_999));
}

#[test]
fn the_heap_stops_at_its_limit() {
    let mut store = Store::open(keyed_states(None), &Backend::heap(Some(1 << 20)), Task::ONLY).unwrap();
    let slot = store.open_slots([Scope::Key(b"k")]).unwrap()[0];
    store.value_set(VALUE, slot, &vec![0; 2 << 20]);
    assert!(matches!(store.commit(), Err(Error::HeapFull { .. })));
}

#[test]
fn values_timers_and_single_collections_may_each_outgrow_the_memory() {
    const MEMORY: usize = 1 << 20;
    let lab = Lab::new();
    let backend = Backend::rocksdb(lab.folder.path(), MEMORY);
    let mut store = Store::open(keyed_states(None), &backend, Task::ONLY).unwrap();
    let mut time = 0;
    with_keys(&mut store, 0..100_000, |store, slot| {
        time += 1;
        store.value_set(VALUE, slot, &[7; 100]);
        store.register_timer(TimeDomain::Event, slot, Timer::at(Timestamp(time % 1000))).unwrap();
        assert!(backend.table_bytes() < MEMORY);
    });
    for batch in 0..100_u32 {
        with_key(&mut store, "huge", |store, slot| {
            for item in batch * 1000..(batch + 1) * 1000 {
                store.list_append(LIST, slot, &[8; 100]).unwrap();
                store.map_put(MAP, slot, &item.wrapping_mul(2_654_435_761).to_be_bytes(), &[9; 100]).unwrap();
            }
        });
        assert!(backend.table_bytes() < MEMORY);
    }

    with_key(&mut store, "huge", |store, slot| {
        assert_eq!((list_of(store, LIST, slot).len(), map_of(store, MAP, slot).len()), (100_000, 100_000));
        store.clear(LIST, slot);
        store.clear(MAP, slot);
        assert!(store.transaction_bytes() < MEMORY / 10);
    });
    let mut fired = 0;
    store.advance(Clocks { watermark: Timestamp(1000), ..Clocks::START });
    while let due @ [_, ..] = &store.take_due_timers(TimeDomain::Event, Timestamp(1000), 500).unwrap()[..] {
        fired += due.iter().filter(|due| store.value_get(VALUE, due.slot) == Some(vec![7; 100])).count();
        store.commit().unwrap();
        assert!(backend.table_bytes() < MEMORY, "{}", backend.table_bytes());
    }
    assert_eq!(fired, 100_000);
}

#[test]
fn sixty_stores_stay_under_one_budget() {
    const MEMORY: usize = 16 << 20;
    let lab = Lab::new();
    let backend = Backend::rocksdb(lab.folder.path(), MEMORY);
    let mut stores: Vec<_> = (0..60).map(|_| Store::open(keyed_states(None), &backend, Task::ONLY).unwrap()).collect();
    for store in &mut stores {
        with_keys(store, 0..4000, |store, slot| store.value_set(VALUE, slot, &[1; 100]));
        assert!(backend.memory_bytes() < MEMORY, "{} bytes", backend.memory_bytes());
    }
    for store in &mut stores {
        with_keys(store, 0..4000, |store, slot| assert_eq!(store.value_get(VALUE, slot), Some(vec![1; 100])));
        assert!(backend.memory_bytes() < MEMORY, "{} bytes", backend.memory_bytes());
    }
}

#[test]
fn a_scan_gives_each_key_once_while_the_keys_are_being_cleared() {
    for kind in KINDS {
        let lab = Lab::new();
        let mut store = lab.open(kind, None);
        with_keys(&mut store, 0..3000, |store, slot| store.value_set(VALUE, slot, b"x"));
        with_keys(&mut store, 3000..4000, |store, slot| store.list_append(LIST, slot, b"x").unwrap());
        let (mut scan, mut seen) = (store.scan_keys(VALUE).unwrap(), Vec::new());
        while let keys @ [_, ..] = &store.next_keys(&mut scan, 700).unwrap()[..] {
            store
                .open_slots(keys.iter().map(weir_state::StoredKey::scope))
                .unwrap()
                .into_iter()
                .for_each(|slot| store.clear(VALUE, slot));
            store.commit().unwrap();
            seen.extend(keys.iter().map(|stored| stored.key.clone()));
        }
        seen.sort();
        assert_eq!(seen, (0..3000).map(|key| format!("key-{key:08}").into_bytes()).collect::<Vec<_>>());
    }
}

#[test]
fn timers_that_have_fired_or_moved_leave_nothing_on_disk() {
    for distance in [5, 1_000_000] {
        let mut lab = Lab::new();
        let mut store = lab.open(Kind::Cached, None);
        let (mut last, mut sizes) = (None, Vec::new());
        for round in 0..60 {
            with_keys(&mut store, 0..1000, |store, slot| {
                store.delete_timer(TimeDomain::Event, slot, Timer::at(Timestamp(10 * (round - 1) + distance))).unwrap();
                store.register_timer(TimeDomain::Event, slot, Timer::at(Timestamp(10 * round + distance))).unwrap();
            });
            store.advance(Clocks { watermark: Timestamp(10 * round), ..Clocks::START });
            assert_eq!(store.take_due_timers(TimeDomain::Event, Timestamp(10 * round), 10).unwrap(), []);
            last = Some(lab.save(&mut store, last.as_ref()).0);
            sizes.push(store.disk_bytes().unwrap());
        }
        assert!(*sizes[40..].iter().min().unwrap() < 8 * sizes[0], "{sizes:?}");
        let mut restored = lab.restore(Kind::Cached, None, &last.unwrap(), 0);
        assert_eq!(restored.take_due_timers(TimeDomain::Event, Timestamp::MAX, 50_000).unwrap().len(), 1000);
    }
}

#[test]
fn due_keys_with_large_values_are_fetched_a_few_at_a_time() {
    let lab = Lab::new();
    let backend = Backend::rocksdb(lab.folder.path(), 8 << 20);
    let mut store = Store::open(keyed_states(None), &backend, Task::ONLY).unwrap();
    with_keys(&mut store, 0..2000, |store, slot| {
        store.value_set(VALUE, slot, &[0; 20_000]);
        store.register_timer(TimeDomain::Event, slot, Timer::at(Timestamp(1))).unwrap();
    });
    while !store.take_due_timers(TimeDomain::Event, Timestamp(1), 4096).unwrap().is_empty() {
        assert!(backend.table_bytes() < 8 << 20);
        store.commit().unwrap();
    }
}

#[test]
fn the_pages_that_lookups_read_after_a_restore_are_cached_and_are_no_growth() {
    let mut lab = Lab::new();
    let mut store = lab.open(Kind::Cached, None);
    let keys = || (0..20_000_i64).map(i64::to_be_bytes);
    with_key(&mut store, "k", |store, slot| keys().for_each(|key| store.map_put(MAP, slot, &key, &key).unwrap()));
    let (rows, saved) = (store.rows_in_memory(), lab.save(&mut store, None).0);
    let mut store = lab.restore(Kind::Cached, None, &saved, 0);
    with_key(&mut store, "k", |store, slot| {
        let before = store.transaction_bytes();
        keys().for_each(|key| assert_eq!(store.map_get(MAP, slot, &key).unwrap().unwrap(), key));
        assert_eq!(store.transaction_bytes(), before);
    });
    assert_eq!(store.rows_in_memory(), rows);
}
