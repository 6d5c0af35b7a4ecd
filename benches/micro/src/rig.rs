//! An operator on a store, and passes of work over its keys.

use std::path::Path;
use std::sync::LazyLock;

use tempfile::TempDir;
use weir_operator::{Batch, Component, Effects, Limits, Operator, Runtime, Settings, system_clock};
use weir_records::{Column, Timestamp};
use weir_state::{Backend, Clocks, Scope, StateId, Store, Task, TimeDomain};

use crate::direct;

static TOKIO: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Builds and compiles the guest in a folder of the project.
pub fn component(folder: &str) -> Component {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let bytes = std::fs::read(weir_build::Project::open(&folder).unwrap().build().unwrap()).unwrap();
    TOKIO.block_on(async { Runtime::new(None).unwrap().load(bytes, Limits::default()).await.unwrap() })
}

/// Where state is kept.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Heap,
    /// RocksDB, with a cache that holds every key.
    Cached,
    /// RocksDB, with a cache that holds a small part of the keys.
    Evicting,
}

impl Storage {
    pub const ALL: [(&str, Self); 3] =
        [("heap", Self::Heap), ("rocksdb-cached", Self::Cached), ("rocksdb-evicting", Self::Evicting)];
}

/// How the store is reached.
#[derive(Clone, Copy)]
pub enum Way {
    Direct,
    Guest,
}

impl Way {
    pub const ALL: [(&str, Self); 2] = [("direct", Self::Direct), ("guest", Self::Guest)];
}

pub struct Rig {
    operator: Operator,
    keys: Column,
    rows: Vec<u32>,
    storage: Storage,
    pub folder: TempDir,
}

impl Rig {
    pub fn new(component: &Component, settings: Settings, storage: Storage, keys: usize) -> Self {
        let blueprint = component.configure(settings).unwrap();
        let folder = TempDir::new().unwrap();
        let store = Store::open(blueprint.states().to_vec(), &backend(storage, &folder, keys), Task::ONLY).unwrap();
        let mut operator = Operator::start(&blueprint, store, system_clock());
        operator.advance_watermark(Timestamp(-1));
        operator.read_clock();
        let rows = Vec::from_iter(0..keys as u32);
        // Keys in their stored order would flatter RocksDB.
        let keys: Vec<_> = rows.iter().map(|row| row.wrapping_mul(2_654_435_761).to_string()).collect();
        Self { operator, keys: Column::from_texts(keys.iter().map(String::as_str)), rows, storage, folder }
    }

    /// Another backend like that of the store, with memory of its own.
    pub fn backend(&self) -> Backend {
        backend(self.storage, &self.folder, self.rows.len())
    }

    pub fn store(&mut self) -> &mut Store {
        self.operator.store_mut()
    }

    pub fn scopes(&self) -> impl Iterator<Item = Scope<'_>> {
        self.rows.iter().map(|&row| Scope::Key(self.keys.value(row as usize)))
    }

    /// Checks that the cache holds what its name says, once every key has state.
    pub fn check_cache(&self) {
        let is_partial = self.operator.store().rows_in_memory() < self.rows.len();
        assert_eq!(is_partial, self.storage == Storage::Evicting);
    }

    /// Does an operation once for each key, in batches as a job would. Operator state gets as many calls.
    pub fn pass(&mut self, way: Way, state: &str, verb: &str) {
        match way {
            Way::Direct => self.call_store(state, verb, self.rows.len()),
            Way::Guest => assert_eq!(self.send(&format!("{state}_{verb}"), self.find(state).1), 0),
        }
    }

    /// Does an operation directly, for the first few keys.
    pub fn call_store(&mut self, state: &str, verb: &str, keys: usize) {
        let (call, batch_rows) = (direct::call(state, verb), self.operator.settings().batch_rows);
        let (id, is_keyed) = self.find(state);
        let (store, mut buffer) = (self.operator.store_mut(), Vec::new());
        let scope = |&row: &u32| if is_keyed { Scope::Key(self.keys.value(row as usize)) } else { Scope::Task };
        for rows in self.rows[..keys].chunks(batch_rows) {
            for slot in store.open_slots(rows.iter().map(scope)).unwrap() {
                buffer.clear();
                call(store, id, slot, &mut buffer).unwrap();
            }
            store.commit().unwrap();
            store.maintain().unwrap();
        }
    }

    /// Gives an input a record for each key, dated just after the watermark, and counts the rows that come out.
    pub fn send(&mut self, input: &str, is_keyed: bool) -> usize {
        let Self { operator, keys, rows, .. } = self;
        let inputs = &operator.descriptor().inputs;
        let input = inputs.iter().position(|known| known.name == input).expect("the guest has the input");
        let keys = is_keyed.then_some(&*keys);
        let times = vec![operator.watermark().plus(1); rows.len()];
        TOKIO.block_on(async {
            let mut emitted = 0;
            for rows in rows.chunks(operator.settings().batch_rows) {
                let mut batch = Batch { input, columns: Vec::new(), keys, times: &times, watermarks: &[], rows };
                while let Some(effects) = operator.process(&mut batch).await.unwrap() {
                    emitted += rows_of(&effects);
                }
                emitted += fire(operator).await;
            }
            emitted
        })
    }

    /// Moves the watermark on, and counts the timers that are due or the rows that the guest makes of them.
    pub fn advance(&mut self, way: Way, millis: i64) -> usize {
        match way {
            Way::Direct => {
                let batch_rows = self.operator.settings().batch_rows;
                let store = self.store();
                let watermark = store.clocks().watermark.plus(millis);
                store.advance(Clocks { watermark, ..Clocks::START });
                let take = || {
                    let due = store.take_due_timers(TimeDomain::Event, watermark, batch_rows).unwrap().len();
                    (due > 0).then(|| store.commit().map(|()| due).unwrap())
                };
                std::iter::from_fn(take).sum()
            }
            Way::Guest => {
                self.operator.advance_watermark(self.operator.watermark().plus(millis));
                TOKIO.block_on(fire(&mut self.operator))
            }
        }
    }

    /// A state's id, and whether it is keyed. Timers are keyed and need no id, so any name but a state's will do.
    fn find(&self, state: &str) -> (StateId, bool) {
        let found = (0..).zip(self.operator.store().specs()).find(|(_, spec)| spec.name == state);
        found.map_or((StateId(0), true), |(id, spec)| (StateId(id), spec.kind.is_keyed()))
    }
}

fn backend(storage: Storage, folder: &TempDir, keys: usize) -> Backend {
    match storage {
        Storage::Heap => Backend::heap(None),
        Storage::Cached => Backend::rocksdb(folder.path(), 1 << 30),
        Storage::Evicting => Backend::rocksdb(folder.path(), keys * 32),
    }
}

async fn fire(operator: &mut Operator) -> usize {
    let mut emitted = 0;
    while let Some(effects) = operator.fire_timers().await.unwrap() {
        emitted += rows_of(&effects);
    }
    emitted
}

fn rows_of(effects: &Effects) -> usize {
    assert_eq!((&effects.rejected, effects.late.len()), (&None, 0));
    effects.emitted.iter().map(|emitted| emitted.table.rows()).sum()
}
