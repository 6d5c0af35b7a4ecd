//! Tests of the store, on every backend, through the crate's public interface.

mod census;
mod conformance;
mod contents;
mod maps;
mod memory;
mod model;
mod snapshots;
mod ttl;

use std::fs;

use tempfile::TempDir;
use weir_records::{Scalar, Timestamp, ValueType};
use weir_state::{Backend, Clocks, SavedTask, Scope, Slot, StateId, StateKind, StateSpec, Store, Task, Ttl, packed};

const VALUE: StateId = StateId(0);
const LIST: StateId = StateId(1);
const MAP: StateId = StateId(2);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Heap,
    /// RocksDB, with a cache that holds everything.
    Cached,
    /// RocksDB, with a cache that holds next to nothing.
    Evicting,
}

const KINDS: [Kind; 3] = [Kind::Heap, Kind::Cached, Kind::Evicting];

/// A folder for backends and snapshots.
struct Lab {
    folder: TempDir,
    snapshots: usize,
}

impl Lab {
    fn new() -> Self {
        // RocksDB syncs each file that it writes, which takes far longer on a disk than the tests do.
        Self { folder: TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap(), snapshots: 0 }
    }

    fn backend(&self, kind: Kind) -> Backend {
        match kind {
            Kind::Heap => Backend::heap(None),
            Kind::Cached => Backend::rocksdb(self.folder.path(), 256 << 20),
            Kind::Evicting => Backend::rocksdb(self.folder.path(), 1 << 10),
        }
    }

    fn open(&self, kind: Kind, ttl: Option<Ttl>) -> Store {
        Store::open(keyed_states(ttl), &self.backend(kind), Task::ONLY).unwrap()
    }

    /// Takes a snapshot, and adds the files that it shares with the one before. It gives the bytes that were new.
    fn save(&mut self, store: &mut Store, before: Option<&SavedTask>) -> (SavedTask, u64) {
        self.snapshots += 1;
        let directory = self.folder.path().join(format!("snapshot-{}", self.snapshots));
        let saved = store.snapshot(directory.clone()).write().unwrap();
        let mut new_bytes = 0;
        for file in &saved.files {
            let path = directory.join(&file.name);
            match before
                .filter(|before| saved.is_continuation && file.column.is_some() && before.saved.files.contains(file))
            {
                Some(before) if !path.exists() => fs::hard_link(before.directory.join(&file.name), path).unwrap(),
                Some(_) => {}
                None => new_bytes += path.metadata().unwrap().len(),
            }
        }
        (SavedTask { saved, directory, may_share_files: true }, new_bytes)
    }

    fn restore(&self, kind: Kind, ttl: Option<Ttl>, saved: &SavedTask, now: i64) -> Store {
        Store::restore(keyed_states(ttl), &self.backend(kind), Task::ONLY, std::slice::from_ref(saved), Timestamp(now))
            .unwrap()
    }
}

fn spec(name: &str, kind: StateKind, ttl: Option<Ttl>) -> StateSpec {
    StateSpec { ttl, ..StateSpec::new(name, kind, ValueType::Scalar(Scalar::Bytes)) }
}

fn keyed_states(ttl: Option<Ttl>) -> Vec<StateSpec> {
    vec![spec("value", StateKind::Value, ttl), spec("list", StateKind::List, ttl), spec("map", StateKind::Map, ttl)]
}

fn set_now(store: &mut Store, now: i64) {
    store.advance(Clocks { now: Timestamp(now), ..Clocks::START });
}

/// Runs a transaction on one key.
fn with_key<T>(store: &mut Store, key: &str, work: impl FnOnce(&mut Store, Slot) -> T) -> T {
    let slot = store.open_slots([Scope::Key(key.as_bytes())]).unwrap()[0];
    let result = work(store, slot);
    store.commit().unwrap();
    result
}

/// Runs transactions on many keys, a thousand at a time.
fn with_keys(store: &mut Store, keys: impl IntoIterator<Item = usize>, mut work: impl FnMut(&mut Store, Slot)) {
    for keys in keys.into_iter().map(|key| format!("key-{key:08}")).collect::<Vec<_>>().chunks(1000) {
        for slot in store.open_slots(keys.iter().map(|key| Scope::Key(key.as_bytes()))).unwrap() {
            work(store, slot);
        }
        store.commit().unwrap();
    }
}

fn fill(store: &mut Store, slot: Slot, item: &str) {
    store.value_set(VALUE, slot, item.as_bytes());
    store.list_append(LIST, slot, item.as_bytes()).unwrap();
    store.map_put(MAP, slot, item.as_bytes(), b"").unwrap();
}

fn list_of(store: &mut Store, state: StateId, slot: Slot) -> Vec<Vec<u8>> {
    let mut elements = Vec::new();
    let collect = |_: &mut Store, element: &[u8]| {
        elements.push(element.to_vec());
        Ok(())
    };
    store.list_for_each(state, slot, collect).unwrap();
    elements
}

fn map_of(store: &mut Store, state: StateId, slot: Slot) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut entries: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    loop {
        let mut page = Vec::new();
        store.map_read(state, slot, entries.last().map(|last| &last.0[..]), &mut page).unwrap();
        if page.is_empty() {
            return entries;
        }
        entries.extend(packed::pairs(&page).map(|(key, value)| (key.to_vec(), value.to_vec())));
    }
}

/// What reading a key's value, list and map's keys gives, as `value|elements|keys`.
fn contents(store: &mut Store, key: &str) -> String {
    with_key(store, key, |store, slot| {
        let keys: Vec<_> = map_of(store, MAP, slot).into_iter().map(|entry| entry.0).collect();
        let parts =
            [store.value_get(VALUE, slot).unwrap_or_default(), list_of(store, LIST, slot).concat(), keys.concat()];
        String::from_utf8(parts.join(&b'|')).unwrap()
    })
}
