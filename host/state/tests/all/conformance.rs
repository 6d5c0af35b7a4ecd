//! Seeded random operations on each backend, against the model.

use std::collections::BTreeMap;

use fastrand::Rng;
use weir_records::Timestamp;
use weir_state::{Clocks, KeyGroup, Loaded, SavedTask, Scope, Slot, Store, Task, TimeDomain, Timer, Ttl, packed};

use crate::model::{KeyModel, read};
use crate::{KINDS, Kind, LIST, Lab, MAP, VALUE, keyed_states, list_of, map_of};

/// Records run this far ahead of the watermark.
const EVENT_LEAD: i64 = 7;

struct Run {
    lab: Lab,
    random: Rng,
    ttl: Option<Ttl>,
    time: i64,
    stores: Vec<Store>,
    saved: Vec<SavedTask>,
    model: BTreeMap<String, KeyModel>,
}

impl Run {
    fn bytes(&mut self) -> Vec<u8> {
        let length = match self.random.u8(..40) {
            0 => self.random.usize(..3000),
            1..4 => self.random.usize(..200),
            _ => self.random.usize(..20),
        };
        vec![self.random.u8(..); length]
    }

    fn map_key(&mut self) -> Vec<u8> {
        let number = self.random.u32(..2000) >> self.random.u32(..10);
        let padding = if number % 50 == 49 { 600 } else { number as usize % 12 };
        [&number.to_be_bytes()[2 + usize::from(number < 256)..], &vec![0; padding]].concat()
    }

    fn transaction(&mut self) {
        let task = self.random.usize(..self.stores.len());
        let keys =
            (0..self.random.usize(1..30)).map(|_| format!("key {}", self.random.u32(..40) >> self.random.u32(..4)));
        let keys: Vec<_> = keys.filter(|key| KeyGroup::of(key.as_bytes()).owner(self.stores.len()) == task).collect();
        let before: Vec<_> = keys.iter().map(|key| self.model.get(key).cloned().unwrap_or_default()).collect();
        let slots = self.stores[task].open_slots(keys.iter().map(|key| Scope::Key(key.as_bytes()))).unwrap();
        for (key, slot) in keys.iter().zip(slots) {
            self.stores[task].note_event_time(slot, Timestamp(self.time + EVENT_LEAD));
            let (operation, times) = (self.random.u8(..24), if self.random.u8(..6) == 0 { 150 } else { 1 });
            (0..if operation < 12 { times } else { 1 }).for_each(|_| self.operate(task, key, slot, operation));
        }
        if self.random.u8(..6) == 0 {
            self.stores[task].rollback();
            self.model.extend(keys.into_iter().zip(before));
        } else {
            self.stores[task].commit().unwrap();
        }
    }

    fn operate(&mut self, task: usize, key: &str, slot: Slot, operation: u8) {
        let (bytes, map_key, domain) = (self.bytes(), self.map_key(), self.random.choice(TimeDomain::ALL).unwrap());
        let timer = self.time + self.random.i64(-5..400);
        let stamp = self.time + if self.ttl.is_some_and(|ttl| ttl.clock == TimeDomain::Event) { EVENT_LEAD } else { 0 };
        let refresh = self.ttl.filter(|ttl| ttl.refresh_on_read).map(|_| stamp);
        let (store, model) = (&mut self.stores[task], self.model.entry(key.to_owned()).or_default());
        model.expire(self.ttl, self.time);
        match operation {
            0 => {
                store.value_set(VALUE, slot, &bytes);
                model.value = Some((bytes, stamp));
            }
            1 | 2 => {
                store.list_append(LIST, slot, &bytes).unwrap();
                model.list.push((bytes, stamp));
            }
            3..6 => {
                store.map_put(MAP, slot, &map_key, &bytes).unwrap();
                model.map.insert(map_key, (bytes, stamp));
            }
            6 | 7 => {
                let map_key = model
                    .map
                    .range(map_key.clone()..)
                    .next()
                    .filter(|_| operation == 6)
                    .map_or(map_key, |entry| entry.0.clone());
                store.map_remove(MAP, slot, &map_key).unwrap();
                model.map.remove(&map_key);
            }
            8 => assert_eq!(
                store.map_get(MAP, slot, &map_key).unwrap(),
                model.map.get_mut(&map_key).map(|entry| read(entry, refresh))
            ),
            9 | 10 => {
                store.register_timer(domain, slot, Timer::at(Timestamp(timer))).unwrap();
                model.timers[domain as usize].insert(timer);
            }
            11 => {
                let timer = model.timers[domain as usize].range(timer - 200..).next().copied().unwrap_or(timer);
                store.delete_timer(domain, slot, Timer::at(Timestamp(timer))).unwrap();
                model.timers[domain as usize].remove(&timer);
            }
            12 | 13 => assert_eq!(store.value_get(VALUE, slot), model.value.as_mut().map(|value| read(value, refresh))),
            14 | 15 => assert_eq!(
                list_of(store, LIST, slot),
                model.list.iter_mut().map(|entry| read(entry, refresh)).collect::<Vec<_>>()
            ),
            16 | 17 => {
                let expected: Vec<_> =
                    model.map.iter_mut().map(|(key, entry)| (key.clone(), read(entry, refresh))).collect();
                assert_eq!(map_of(store, MAP, slot), expected);
            }
            18 => {
                store.clear(VALUE, slot);
                model.value = None;
            }
            19 => {
                store.clear(LIST, slot);
                model.list.clear();
            }
            20 if self.random.bool() => {
                store.clear(MAP, slot);
                model.map.clear();
            }
            _ => check_without_touching(store, slot, model),
        }
    }

    fn advance(&mut self) {
        self.time += self.random.i64(1..25);
        let time = Timestamp(self.time);
        for domain in TimeDomain::ALL {
            let mut fired = BTreeMap::<String, Vec<i64>>::new();
            for store in &mut self.stores {
                store.advance(Clocks { watermark: time, now: time, newest_event: time });
                while let due @ [_, ..] = &store.take_due_timers(domain, time, self.random.usize(1..50)).unwrap()[..] {
                    if self.random.u8(..10) == 0 {
                        store.rollback();
                        continue;
                    }
                    for due in due {
                        fired
                            .entry(String::from_utf8(store.key(due.slot).to_vec()).unwrap())
                            .or_default()
                            .push(due.timer.time.0);
                    }
                    store.commit().unwrap();
                }
                store.maintain().unwrap();
            }
            for (key, model) in &mut self.model {
                let due: Vec<_> = model.timers[domain as usize].extract_if(..=self.time, |_| true).collect();
                assert_eq!(fired.remove(key).unwrap_or_default(), due, "the timers of {key}");
            }
        }
    }

    fn save(&mut self) {
        let before = std::mem::take(&mut self.saved);
        self.saved =
            self.stores.iter_mut().enumerate().map(|(task, store)| self.lab.save(store, before.get(task)).0).collect();
    }

    fn restart(&mut self, kind: Kind, parallelism: usize) {
        let (backend, now) = (self.lab.backend(kind), Timestamp(self.time));
        let restore = |index| {
            Store::restore(keyed_states(self.ttl), &backend, Task { index, parallelism }, &self.saved, now).unwrap()
        };
        self.stores = (0..parallelism).map(restore).collect();
    }
}

fn check_without_touching(store: &Store, slot: Slot, model: &KeyModel) {
    let mut list = Vec::new();
    model.list.iter().for_each(|entry| packed::put(&mut list, &entry.0));
    let mut map = Vec::new();
    model.map.iter().flat_map(|(key, entry)| [key, &entry.0]).for_each(|bytes| packed::put(&mut map, bytes));
    let filled = |bytes: Vec<u8>| Some(bytes).filter(|bytes| !bytes.is_empty());
    for (state, expected) in
        [(VALUE, model.value.clone().map(|value| value.0)), (LIST, filled(list)), (MAP, filled(map))]
    {
        assert_eq!(store.is_empty(state, slot).unwrap(), expected.is_none());
        let mut loaded = Vec::new();
        match store.load(state, slot, 2048, &mut loaded) {
            Loaded::Nothing => assert_eq!(expected, None),
            Loaded::Whole => assert_eq!(expected, Some(loaded)),
            Loaded::Skipped => {}
        }
    }
}

fn conform(kinds: &[Kind], seeds: std::ops::Range<u64>) {
    for seed in seeds {
        println!("seed {seed}");
        let lasting = Ttl::of_millis(150);
        let ttls = [
            None,
            Some(lasting),
            Some(Ttl { refresh_on_read: true, ..lasting }),
            Some(Ttl { clock: TimeDomain::Event, ..lasting }),
        ];
        let (lab, random, ttl) = (Lab::new(), Rng::with_seed(seed), ttls[seed as usize % ttls.len()]);
        let mut run =
            Run { lab, random, ttl, time: 1000, stores: Vec::new(), saved: Vec::new(), model: BTreeMap::new() };
        run.restart(kinds[0], 1);
        run.advance();
        let mut saved_model = (run.model.clone(), run.time);
        run.save();
        for _ in 0..300 {
            match run.random.u8(..50) {
                0..3 => {
                    run.save();
                    saved_model = (run.model.clone(), run.time);
                }
                3 => {
                    (run.model, run.time) = saved_model.clone();
                    let parallelism = if run.random.bool() { run.saved.len() } else { run.random.usize(1..4) };
                    let kind = *run.random.choice(kinds).unwrap();
                    run.restart(kind, parallelism);
                }
                4..12 => run.advance(),
                _ => run.transaction(),
            }
        }
    }
}

#[test]
fn the_heap_follows_the_model() {
    conform(&[Kind::Heap], 0..24);
}

#[test]
fn rocksdb_follows_the_model() {
    conform(&[Kind::Cached], 24..32);
}

#[test]
fn rocksdb_follows_the_model_with_a_tiny_cache() {
    conform(&[Kind::Evicting], 32..40);
}

#[test]
fn state_follows_the_model_across_changes_of_backend() {
    conform(&KINDS, 40..56);
}
