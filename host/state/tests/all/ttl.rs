//! What the model leaves out: the edges of expiry, visible expired entries, reclaiming, and changed TTLs.

use std::time::{Duration, Instant};

use weir_records::Timestamp;
use weir_state::{Clocks, Loaded, Store, Task, TimeDomain, Ttl};

use crate::{KINDS, Kind, LIST, Lab, MAP, VALUE, contents, fill, keyed_states, list_of, set_now, with_key, with_keys};

const TEN: Ttl = Ttl::of_millis(10);

fn write_at(store: &mut Store, now: i64, item: &str) {
    set_now(store, now);
    with_key(store, "k", |store, slot| fill(store, slot, item));
}

fn contents_at(store: &mut Store, now: i64) -> String {
    set_now(store, now);
    contents(store, "k")
}

/// Runs upkeep until `is_done`. RocksDB compacts on a thread of its own.
fn maintain_until(store: &mut Store, is_done: impl Fn(&Store) -> bool) {
    let started = Instant::now();
    while !is_done(store) {
        assert!(started.elapsed() < Duration::from_secs(60), "nothing was reclaimed");
        store.maintain().unwrap();
        std::thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn each_entry_expires_by_itself_at_its_last_write_plus_the_ttl() {
    for kind in KINDS {
        let lab = Lab::new();
        let store = &mut lab.open(kind, Some(TEN));
        write_at(store, 100, "a");
        write_at(store, 105, "b");
        assert_eq!([109, 110, 114, 115].map(|now| contents_at(store, now)), ["b|ab|ab", "b|b|b", "b|b|b", "||"]);
    }
}

#[test]
fn the_longest_ttl_never_ends_and_the_clock_never_runs_back() {
    let lab = Lab::new();
    let endless = &mut lab.open(Kind::Heap, Some(Ttl::of_millis(i64::MAX)));
    write_at(endless, 100, "a");
    assert_eq!(contents_at(endless, i64::MAX - 1), "a|a|a");
    let short = &mut lab.open(Kind::Heap, Some(TEN));
    write_at(short, 100, "a");
    set_now(short, 110);
    assert_eq!(contents_at(short, 101), "||");
}

#[test]
fn only_a_read_refreshes_and_only_what_is_live_and_reached() {
    for kind in KINDS {
        let lab = Lab::new();
        let store = &mut lab.open(kind, Some(Ttl { refresh_on_read: true, ..TEN }));
        write_at(store, 100, "a");
        write_at(store, 100, "b");
        set_now(store, 109);
        with_key(store, "k", |store, slot| {
            assert_eq!(store.load(VALUE, slot, 100, &mut Vec::new()), Loaded::Whole);
            assert!(!store.is_empty(VALUE, slot).unwrap());
            assert_eq!(list_of(store, LIST, slot).len(), 2);
            store.map_read(MAP, slot, None, &mut Vec::new()).unwrap();
        });
        assert_eq!([118, 128, 129].map(|now| contents_at(store, now)), ["|ab|a", "||", "||"]);
    }
}

#[test]
fn an_expired_entry_that_may_be_returned_is_returned_once() {
    for kind in KINDS {
        let lab = Lab::new();
        let store = &mut lab.open(kind, Some(Ttl { return_expired: true, ..TEN }));
        write_at(store, 100, "a");
        write_at(store, 105, "b");
        // A list repeats its expired elements while a live one remains.
        assert_eq!([110, 110, 115, 115].map(|now| contents_at(store, now)), ["b|ab|ab", "b|ab|b", "b|ab|b", "||"]);
    }
}

#[test]
fn a_ttl_on_event_time_counts_from_the_newest_record_and_ignores_the_final_watermark() {
    for kind in KINDS {
        let lab = Lab::new();
        let store = &mut lab.open(kind, Some(Ttl { clock: TimeDomain::Event, ..TEN }));
        for (time, item) in [(200, "a"), (150, "b")] {
            with_key(store, "k", |store, slot| {
                store.note_event_time(slot, Timestamp(time));
                fill(store, slot, item);
            });
        }
        let at = |watermark| {
            store.advance(Clocks { watermark: Timestamp(watermark), now: Timestamp::MAX, ..Clocks::START });
            contents(store, "k")
        };
        assert_eq!([209, i64::MAX, 210].map(at), ["b|ab|ab", "b|ab|ab", "||"]);
    }
}

#[test]
fn expired_state_is_reclaimed_from_memory_and_disk_with_no_traffic() {
    for kind in KINDS {
        let mut lab = Lab::new();
        let mut store = lab.open(kind, Some(TEN));
        set_now(&mut store, 100);
        with_keys(&mut store, 0..5000, |store, slot| fill(store, slot, "a"));
        with_key(&mut store, "paged", |store, slot| (0..2000).for_each(|item| fill(store, slot, &item.to_string())));
        let (first, _) = lab.save(&mut store, None);
        store.maintain().unwrap();
        assert!(kind == Kind::Heap || store.disk_bytes().unwrap() > 100_000);

        set_now(&mut store, 200);
        store.maintain().unwrap();
        let (second, _) = lab.save(&mut store, Some(&first));
        set_now(&mut store, 300);
        maintain_until(&mut store, |store| store.rows_in_memory() == 0 && store.disk_bytes().unwrap() == 0);
        assert!(lab.save(&mut store, Some(&second)).0.saved.files.iter().all(|file| file.column.is_none()), "{kind:?}");
    }
}

#[test]
fn restored_entries_go_when_the_clock_advances_though_nothing_touches_them() {
    for kind in KINDS {
        let mut lab = Lab::new();
        let mut store = lab.open(kind, Some(TEN));
        write_at(&mut store, 100, "a");
        let (saved, _) = lab.save(&mut store, None);
        let mut restored = lab.restore(kind, Some(TEN), &saved, 101);
        restored.maintain().unwrap();
        assert!(restored.rows_in_memory() > 0 || restored.disk_bytes().unwrap() > 0);
        assert!(restored.next_upkeep().is_some());
        set_now(&mut restored, 200);
        restored.maintain().unwrap();
        // A row stays until a snapshot has recorded that it is empty.
        lab.save(&mut restored, Some(&saved));
        maintain_until(&mut restored, |store| store.rows_in_memory() == 0 && store.disk_bytes().unwrap() == 0);
    }
}

#[test]
fn a_ttl_can_be_switched_on_and_off_and_changed_across_restores() {
    for kind in KINDS {
        let mut lab = Lab::new();
        let mut restart = |mut store: Store, ttl: Option<i64>, now| {
            let (saved, _) = lab.save(&mut store, None);
            lab.restore(kind, ttl.map(Ttl::of_millis), &saved, now)
        };
        let first = Lab::new();
        let mut store = first.open(kind, None);
        write_at(&mut store, 0, "a");

        let mut store = restart(store, Some(10), 100);
        write_at(&mut store, 105, "b");
        assert_eq!(contents_at(&mut store, 109), "b|ab|ab", "switching it on starts each entry's life");
        set_now(&mut store, 110);

        let mut store = restart(store, Some(1000), 110);
        assert_eq!(contents_at(&mut store, 500), "b|b|b", "a longer one revives nothing");
        write_at(&mut store, 600, "c");
        set_now(&mut store, 1105);

        let mut store = restart(store, None, 1105);
        assert_eq!(contents_at(&mut store, 9000), "c|c|c", "switching it off revives nothing");

        let mut store = restart(store, Some(100), 9000);
        write_at(&mut store, 9050, "d");
        assert_eq!(contents_at(&mut restart(store, Some(10), 9055), 9055), "d|d|d", "a shorter one applies at once");
    }
}

#[test]
fn an_export_holds_no_expired_entry() {
    for kind in KINDS {
        let mut lab = Lab::new();
        let mut store = lab.open(kind, Some(TEN));
        write_at(&mut store, 100, "expired");
        write_at(&mut store, 105, "current");
        set_now(&mut store, 110);
        let directory = lab.folder.path().join("export");
        let exported = Store::export(&lab.save(&mut store, None).0, &lab.backend(Kind::Cached), &directory).unwrap();
        let bytes: Vec<u8> =
            exported.files.iter().flat_map(|file| std::fs::read(directory.join(&file.name)).unwrap()).collect();
        let count = |word: &[u8]| bytes.windows(word.len()).filter(|found| *found == word).count();
        assert_eq!((count(b"expired"), count(b"current")), (0, 3));
    }
}

#[test]
fn a_map_whose_pages_had_all_expired_is_empty_once_its_ttl_is_off() {
    let mut lab = Lab::new();
    let mut store = lab.open(Kind::Heap, Some(TEN));
    set_now(&mut store, 100);
    with_key(&mut store, "k", |store, slot| (0..500).for_each(|item| fill(store, slot, &item.to_string())));
    write_at(&mut store, 109, "x");
    with_key(&mut store, "k", |store, slot| store.map_remove(MAP, slot, b"x").unwrap());
    set_now(&mut store, 112);
    let (saved, _) = lab.save(&mut store, None);
    assert!(with_key(&mut lab.restore(Kind::Heap, None, &saved, 112), "k", |store, slot| store
        .is_empty(MAP, slot)
        .unwrap()));
}

#[test]
fn a_store_that_restarts_more_often_than_its_ttl_still_reclaims() {
    let mut lab = Lab::new();
    let mut store = lab.open(Kind::Cached, Some(TEN));
    write_at(&mut store, 100, "a");
    let mut saved = lab.save(&mut store, None).0;
    for now in (103..130).step_by(3) {
        let mut store = lab.restore(Kind::Cached, Some(TEN), &saved, now);
        store.maintain().unwrap();
        store.await_upkeep();
        saved = lab.save(&mut store, Some(&saved)).0;
    }
    assert!(saved.saved.files.iter().all(|file| file.column.is_none()));
}

#[test]
fn memory_and_disk_level_off_under_an_endless_key_space() {
    for kind in [Kind::Heap, Kind::Cached] {
        let mut lab = Lab::new();
        let backend = lab.backend(kind);
        let mut store = Store::open(keyed_states(Some(TEN)), &backend, Task::ONLY).unwrap();
        let (mut last, mut sizes) = (None, Vec::new());
        for now in 0..120 {
            set_now(&mut store, now as i64);
            with_keys(&mut store, now * 1000..(now + 1) * 1000, |store, slot| fill(store, slot, "a"));
            store.maintain().unwrap();
            store.await_upkeep();
            let saved = last.insert(lab.save(&mut store, last.as_ref()).0);
            let files = saved.saved.files.iter().filter(|file| file.column.is_some());
            let disk_bytes: u64 = files.map(|file| saved.directory.join(&file.name).metadata().unwrap().len()).sum();
            sizes.push([backend.table_bytes() as u64, disk_bytes]);
        }
        for measure in 0..2 {
            let peak = |steps: &[[u64; 2]]| steps.iter().map(|size| size[measure]).max().unwrap();
            assert!(peak(&sizes[80..]) < peak(&sizes[..40]) * 3 / 2, "{kind:?}: {sizes:?}");
        }
    }
}
