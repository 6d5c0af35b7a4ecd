//! Criterion benchmarks of state, timers, windows and snapshots. `make bench-micro` runs them all, and a pattern picks
//! some:
//!
//! ```sh
//! make bench-micro ONLY='map_get/.*/heap'
//! ```
//!
//! An iteration is a pass over every key, in batches, and includes opening the keys and committing.

mod direct;
mod rig;
mod snapshots;

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};
use weir_operator::{Component, Settings, WindowShape, Windowing};
use weir_state::Ttl;

use direct::ITEMS;
use rig::{Rig, Storage, Way};

/// As in the `weir` binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static GUEST: LazyLock<Component> = LazyLock::new(|| rig::component("benches/micro/guest"));
/// It counts the records of any kind of window.
static COUNTER: LazyLock<Component> = LazyLock::new(|| rig::component("samples/nexmark/q11"));

const KEYS: usize = 20_000;

/// The operation that gives another something to work on. It is not timed.
#[derive(Clone, Copy)]
enum Before {
    FirstPass(&'static str),
    EachPass(&'static str),
}

/// A verb, what comes before it, and the elements that one call handles.
type Operation = (&'static str, Before, u64);

const VALUE: &[Operation] = &[
    ("get", Before::FirstPass("set"), 1),
    ("set", Before::FirstPass("set"), 1),
    ("clear", Before::EachPass("set"), 1),
];
const FOLD: &[Operation] = &[("add", Before::FirstPass("add"), 1), ("get", Before::FirstPass("add"), 1)];
const LIST: &[Operation] = &[
    ("append", Before::EachPass("replace"), 1),
    ("read", Before::FirstPass("replace"), ITEMS),
    ("replace", Before::FirstPass("replace"), ITEMS),
];
const MAP: &[Operation] = &[
    ("get", Before::FirstPass("fill"), 1),
    ("put", Before::FirstPass("fill"), 1),
    ("iterate", Before::FirstPass("fill"), ITEMS),
];

const KEYED: &[(&str, &[Operation])] = &[
    ("value", VALUE),
    ("reducing", FOLD),
    ("aggregating", FOLD),
    ("list", LIST),
    ("list", &[("clear", Before::EachPass("replace"), 1)]),
    ("map", MAP),
    ("map", &[("remove", Before::EachPass("fill"), 1), ("clear", Before::EachPass("fill"), 1)]),
];
const WITHOUT_TTL: &[(&str, &[Operation])] = &[
    ("split", LIST),
    ("union", LIST),
    ("broadcast", MAP),
    ("timer", &[("register", Before::EachPass("delete"), 1), ("delete", Before::EachPass("register"), 1)]),
];

const WINDOWS: [(&str, WindowShape); 4] = [
    ("tumbling", WindowShape::Periodic { size: 2, slide: 2, offset: 0 }),
    ("sliding", WindowShape::Periodic { size: 4, slide: 2, offset: 0 }),
    ("session", WindowShape::Session(2)),
    ("count", WindowShape::Count(2)),
];

fn main() {
    // There are some three hundred, so each gets about three quarters of a second.
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(450))
        .configure_from_args();
    for (table, has_ttl) in [(KEYED, false), (KEYED, true), (WITHOUT_TTL, false)] {
        for &(state, operations) in table {
            operations.iter().for_each(|&operation| state_operation(&mut criterion, state, operation, has_ttl));
        }
    }
    firing_timers(&mut criterion);
    windows(&mut criterion);
    snapshots::all(&mut criterion);
    criterion.final_summary();
}

/// Measures something on each storage. `iterate` gives the part of its time that counts, and `start` runs only for a
/// benchmark that is picked.
fn on_each_storage<T>(
    criterion: &mut Criterion,
    (name, variant): (&str, &str),
    elements: u64,
    start: impl Fn(Storage) -> T,
    iterate: impl Fn(&mut T) -> Duration,
) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(elements)).sampling_mode(SamplingMode::Flat);
    for (storage_name, storage) in Storage::ALL {
        let mut started = None;
        group.bench_function(format!("{variant}/{storage_name}"), |bencher| {
            let started = started.get_or_insert_with(|| start(storage));
            bencher.iter_custom(|iterations| (0..iterations).map(|_| iterate(started)).sum());
        });
    }
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn state_operation(criterion: &mut Criterion, state: &str, (verb, before, elements): Operation, has_ttl: bool) {
    let ttls = BTreeMap::from_iter(has_ttl.then(|| (state.to_owned(), Some(Ttl::of_millis(3_600_000)))));
    for (way_name, way) in Way::ALL {
        let start = |storage| {
            let mut rig = Rig::new(&GUEST, Settings { ttls: ttls.clone(), ..Settings::default() }, storage, KEYS);
            let (Before::FirstPass(prepare) | Before::EachPass(prepare)) = before;
            rig.pass(way, state, prepare);
            if KEYED.iter().any(|&(keyed, _)| keyed == state) {
                rig.check_cache();
            }
            rig
        };
        let iterate = |rig: &mut Rig| {
            if let Before::EachPass(prepare) = before {
                rig.pass(way, state, prepare);
            }
            timed(|| rig.pass(way, state, verb)).1
        };
        let variant = if has_ttl { format!("{way_name}-ttl") } else { way_name.to_owned() };
        on_each_storage(criterion, (&format!("{state}_{verb}"), &variant), KEYS as u64 * elements, start, iterate);
    }
}

fn firing_timers(criterion: &mut Criterion) {
    for (way_name, way) in Way::ALL {
        let start = |storage| Rig::new(&GUEST, Settings::default(), storage, KEYS);
        on_each_storage(criterion, ("timer_fire", way_name), KEYS as u64, start, |rig| {
            rig.pass(way, "timer", "register");
            let (fired, time) = timed(|| rig.advance(way, 1));
            assert_eq!(fired, KEYS);
            time
        });
    }
}

/// Each key gets two records, and then all its windows fire and close.
fn windows(criterion: &mut Criterion) {
    for (name, shape) in WINDOWS {
        let settings = Settings { windowing: Some(Windowing::new(shape)), ..Settings::default() };
        let start = |storage| Rig::new(&COUNTER, settings.clone(), storage, KEYS);
        on_each_storage(criterion, ("window", name), 2 * KEYS as u64, start, |rig| {
            let (rows, time) = timed(|| [1, 9].map(|millis| rig.send("bids", true) + rig.advance(Way::Guest, millis)));
            assert!(rows.iter().sum::<usize>() >= KEYS);
            time
        });
    }
}
