//! Snapshots: that they are frozen and incremental, and how a task's own state is dealt on a restore.

use weir_records::Timestamp;
use weir_state::{KeyGroup, SavedTask, Scope, StateId, StateKind, Store, Task};

use crate::{KINDS, Kind, Lab, VALUE, contents, fill, list_of, map_of, spec, with_key, with_keys};

#[test]
fn key_groups_are_fixed_and_each_has_one_owner() {
    assert_eq!(["", "42", "ACC-00000258"].map(|key| KeyGroup::of(key.as_bytes()).0), [194, 401, 195]);
    for parallelism in [1, 2, 3, 7, 1000, 1024] {
        for group in (0..KeyGroup::COUNT).map(KeyGroup) {
            assert!(Task { index: group.owner(parallelism), parallelism }.groups().contains(&group));
        }
        let owned = |index| Task { index, parallelism }.groups();
        assert_eq!(
            (0..parallelism).map(owned).map(|groups| groups.end.0 - groups.start.0).sum::<u16>(),
            KeyGroup::COUNT
        );
    }
}

#[test]
fn a_snapshot_holds_the_moment_it_was_taken_however_late_it_is_written() {
    for kind in KINDS {
        let lab = Lab::new();
        let mut store = lab.open(kind, None);
        with_key(&mut store, "k", |store, slot| fill(store, slot, "a long enough item"));
        let directory = lab.folder.path().join("late");
        let snapshot = store.snapshot(directory.clone());
        with_key(&mut store, "k", |store, slot| fill(store, slot, "b"));
        with_key(&mut store, "new", |store, slot| fill(store, slot, "c"));
        drop(store);
        let saved = SavedTask { saved: snapshot.write().unwrap(), directory, may_share_files: true };
        let mut restored = lab.restore(kind, None, &saved, 0);
        assert_eq!(contents(&mut restored, "k"), ["a long enough item"; 3].join("|"));
        assert_eq!(contents(&mut restored, "new"), "||");
    }
}

#[test]
fn a_snapshot_writes_little_more_than_what_changed_also_after_a_restore() {
    for kind in [Kind::Heap, Kind::Cached] {
        let mut lab = Lab::new();
        let mut store = lab.open(kind, None);
        let change = |store: &mut Store, step| {
            with_keys(store, (0..100_000).step_by(step), |store, slot| store.value_set(VALUE, slot, &[1; 8]))
        };
        change(&mut store, 1);
        let (first, full_bytes) = lab.save(&mut store, None);
        change(&mut store, 100);
        let (second, delta_bytes) = lab.save(&mut store, Some(&first));
        let mut restored = lab.restore(kind, None, &second, 0);
        change(&mut restored, 100);
        let (_, resumed_bytes) = lab.save(&mut restored, Some(&second));
        assert!(
            delta_bytes.max(resumed_bytes) < full_bytes / 20,
            "{kind:?}: {delta_bytes} and {resumed_bytes} of {full_bytes}"
        );
    }
}

#[test]
fn what_a_restore_from_the_heap_reads_stays_within_twice_the_state() {
    let mut lab = Lab::new();
    let mut store = lab.open(Kind::Heap, None);
    let change = |store: &mut Store, step| {
        with_keys(store, (0..50_000).step_by(step), |store, slot| store.value_set(VALUE, slot, &[1; 8]))
    };
    change(&mut store, 1);
    let (mut last, full_bytes) = lab.save(&mut store, None);
    for round in 0..60 {
        change(&mut store, if round < 30 { 5 } else { 10_000 });
        last = lab.save(&mut store, Some(&last)).0;
        let bytes: u64 =
            last.saved.files.iter().map(|file| last.directory.join(&file.name).metadata().unwrap().len()).sum();
        assert!(
            bytes <= 2 * full_bytes && last.saved.files.len() < 25,
            "{bytes} bytes in {} files",
            last.saved.files.len()
        );
    }
}

/// What each new task's list holds, after old tasks held the given letters.
fn deal(kind: Kind, state: StateKind, old: &[&str], parallelism: usize) -> Vec<String> {
    let mut lab = Lab::new();
    let (specs, backend) = (vec![spec("own", state, None)], lab.backend(kind));
    let save = |(index, letters): (usize, &&str)| {
        let mut store = Store::open(specs.clone(), &backend, Task { index, parallelism: old.len() }).unwrap();
        let slot = store.open_slots([Scope::Task]).unwrap()[0];
        for letter in letters.as_bytes().chunks(1) {
            match state {
                StateKind::Broadcast => store.map_put(StateId(0), slot, letter, b"").unwrap(),
                _ => store.list_append(StateId(0), slot, letter).unwrap(),
            }
        }
        store.commit().unwrap();
        lab.save(&mut store, None).0
    };
    let saved: Vec<_> = old.iter().enumerate().map(save).collect();
    let restore = |index| {
        let mut store =
            Store::restore(specs.clone(), &backend, Task { index, parallelism }, &saved, Timestamp(0)).unwrap();
        let slot = store.open_slots([Scope::Task]).unwrap()[0];
        let letters = match state {
            StateKind::Broadcast => map_of(&mut store, StateId(0), slot).into_iter().map(|entry| entry.0).collect(),
            _ => list_of(&mut store, StateId(0), slot),
        };
        String::from_utf8(letters.concat()).unwrap()
    };
    (0..parallelism).map(restore).collect()
}

#[test]
fn a_split_list_stays_put_or_is_dealt_round_robin() {
    for kind in KINDS {
        assert_eq!(deal(kind, StateKind::SplitList, &["ABC", "D"], 2), ["ABC", "D"]);
        assert_eq!(deal(kind, StateKind::SplitList, &["ABCD"], 2), ["AC", "BD"]);
        assert_eq!(deal(kind, StateKind::SplitList, &["AB", "", "CDE"], 2), ["ACE", "BD"]);
    }
}

#[test]
fn a_union_list_goes_whole_to_every_task_on_every_restore() {
    for kind in KINDS {
        assert_eq!(deal(kind, StateKind::UnionList, &["AB", "C"], 2), ["ABC"; 2]);
        assert_eq!(deal(kind, StateKind::UnionList, &["AB", "C"], 3), ["ABC"; 3]);
    }
}

#[test]
fn a_new_task_gets_one_old_tasks_copy_of_broadcast_state() {
    for kind in KINDS {
        assert_eq!(deal(kind, StateKind::Broadcast, &["A", "B"], 3), ["A", "B", "A"]);
    }
}

#[test]
fn a_state_that_is_declared_otherwise_starts_empty_and_leaves_the_others() {
    for kind in KINDS {
        let mut lab = Lab::new();
        let mut store = lab.open(kind, None);
        with_key(&mut store, "k", |store, slot| fill(store, slot, "a"));
        let saved = [lab.save(&mut store, None).0];
        let specs = vec![
            spec("value", StateKind::Value, None),
            spec("map", StateKind::List, None),
            spec("new", StateKind::Map, None),
        ];
        let mut restored = Store::restore(specs, &lab.backend(kind), Task::ONLY, &saved, Timestamp(0)).unwrap();
        assert_eq!(contents(&mut restored, "k"), "a||");
    }
}

#[test]
fn a_task_needs_the_keyed_files_only_of_saved_tasks_that_had_its_keys() {
    let mut lab = Lab::new();
    let mut store = lab.open(Kind::Heap, None);
    with_key(&mut store, "k", |store, slot| store.value_set(VALUE, slot, &[1; 8]));
    let mut saved = lab.save(&mut store, None).0.saved;
    saved.task = Task { index: 1, parallelism: 2 };
    let needs = |index| saved.files.iter().any(|file| saved.is_needed_by(Task { index, parallelism: 5 }, file));
    assert_eq!([0, 1, 2, 3, 4].map(needs), [false, false, true, true, true]);
}
