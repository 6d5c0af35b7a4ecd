//! A store's part in a checkpoint and in a restore, with a value for each key.

use std::fs;

use criterion::Criterion;
use weir_operator::Settings;
use weir_records::Timestamp;
use weir_state::{SavedTask, StateId, Store, Task};

use crate::rig::{Rig, Storage};
use crate::{GUEST, on_each_storage, timed};

/// Enough that opening a database is not all that is measured.
const KEYS: usize = 100_000;

pub fn all(criterion: &mut Criterion) {
    checkpoint(criterion, "all-changed", KEYS);
    checkpoint(criterion, "hundredth-changed", KEYS / 100);
    restore(criterion, "same-task", 1);
    restore(criterion, "into-two-tasks", 2);
}

/// Freezes the store and writes what has changed. An element is a changed key.
fn checkpoint(criterion: &mut Criterion, name: &str, changed: usize) {
    on_each_storage(criterion, ("checkpoint", name), changed as u64, saved_rig, |(rig, _)| {
        rig.call_store("value", "add", changed);
        let (next, time) = timed(|| save(rig, "next"));
        assert!(!next.saved.files.is_empty());
        fs::remove_dir_all(next.directory).unwrap();
        time
    });
}

/// Makes the stores of all the tasks. One that keeps its RocksDB files only opens them.
fn restore(criterion: &mut Criterion, name: &str, parallelism: usize) {
    let restore_all = |(rig, saved): &(Rig, SavedTask)| -> Vec<_> {
        let (specs, backend) = (&saved.saved.states, rig.backend());
        backend.expect_stores(parallelism);
        let restore = |task| Store::restore(specs.clone(), &backend, task, std::slice::from_ref(saved), Timestamp::MIN);
        (0..parallelism).map(|index| restore(Task { index, parallelism }).unwrap()).collect()
    };
    let start = |storage| {
        let started = saved_rig(storage);
        let found = restore_all(&started).iter_mut().map(|store| count_values(&started.0, store)).sum::<usize>();
        assert_eq!(found, KEYS);
        started
    };
    on_each_storage(criterion, ("restore", name), KEYS as u64, start, |started| timed(|| restore_all(started)).1);
}

fn saved_rig(storage: Storage) -> (Rig, SavedTask) {
    let mut rig = Rig::new(&GUEST, Settings::default(), storage, KEYS);
    rig.call_store("value", "set", KEYS);
    rig.check_cache();
    let saved = save(&mut rig, "first");
    (rig, saved)
}

fn save(rig: &mut Rig, name: &str) -> SavedTask {
    let directory = rig.folder.path().join(name);
    SavedTask { saved: rig.store().snapshot(directory.clone()).write().unwrap(), directory, may_share_files: true }
}

fn count_values(rig: &Rig, store: &mut Store) -> usize {
    let slots = store.open_slots(rig.scopes()).unwrap();
    slots.into_iter().filter(|&slot| store.value_get(StateId(0), slot).is_some()).count()
}
