//! Whole jobs under seeded crashes, storage faults, rescaling and changes of backend, against a clean run.
//!
//! `WEIR_SEED=N cargo test -p weir-job simulation` replays one seed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::sync::Arc;

use fastrand::Rng;
use tokio::time::Instant;
use weir_checkpoint::object_store::memory::InMemory;
use weir_job::{BackendName, Environment, Error, Overrides};

use crate::faulty_store::{Fault, FaultyStore, Operation};
use crate::{Site, component, environment, wait};

const FILES: usize = 2;

fn job(seed: u64) -> String {
    let one = |sample: &str, key: &str| {
        format!("[operators.only]\ncomponent = '{}'\n{key}", component(&format!("samples/{sample}")))
    };
    let (operators, output) = match seed % 6 {
        0 => (one("merchant-spend", "key = 'account'"), "totals"),
        1 => (one("sessions", "key = 'account'"), "sessions"),
        2 => (one("window-median", "key = 'account'"), "medians"),
        3 => (one("split-buffer", ""), "released"),
        4 => (one("union-buffer", ""), "released"),
        _ => {
            let [totals, ranking] =
                ["totals", "ranking"].map(|stage| component(&format!("samples/top-merchants/{stage}")));
            let first = format!(
                "[operators.totals]\ncomponent = '{totals}'\nkey = 'merchant'\n\
                 window = {{ session = '9s', late = 'fail' }}"
            );
            (
                format!(
                    "{first}\n[operators.ranking]\ncomponent = '{ranking}'\nkey = 'merchant'\n\
                     window = {{ tumbling = '1m', late = 'fail' }}"
                ),
                "top",
            )
        }
    };
    format!(
        "dead-letter = 'dead'\n[checkpoints]\ninterval = '60ms'\nkeep = 2\n[outputs.{output}]\npath = 'out'\n\
         [inputs.txns]\npath = 'in'\ntime = 'ts'\ndisorder = '5s'\n{operators}"
    )
}

/// The input in the pieces in which it arrives, each with its file. A piece may end within a line.
fn input(random: &mut Rng) -> Vec<(usize, Vec<u8>)> {
    let mut pieces = Vec::new();
    for id in 0..300_usize {
        let account = if id < FILES { id } else { random.usize(..24) };
        let (merchant, time) = (random.u8(..6), 1_700_000_000_000 + id * 1500 - account * 150);
        let amount =
            if id >= FILES && random.u8(..40) == 0 { "\"bad\"".to_owned() } else { random.u16(..).to_string() };
        let line = format!(
            "{{\"id\":{id},\"account\":\"a{account}\",\"merchant\":\"m{merchant}\",\
             \"amount\":{amount},\"ts\":{time}}}\n"
        );
        let (start, end) = line.as_bytes().split_at(if id < FILES { 0 } else { random.usize(..line.len()) });
        pieces.extend([start, end].map(|piece| (account % FILES, piece.to_vec())));
    }
    pieces
}

fn deliver(site: &Site, pieces: impl IntoIterator<Item = (usize, Vec<u8>)>) {
    pieces.into_iter().for_each(|(file, bytes)| site.append(&format!("in/{file}.jsonl"), bytes));
}

/// Runs one process's life. Dropping its runtime ends all that it had started.
fn live<T>(life: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(life)
}

/// The fault of an operation follows from the moment at which it is made, and not from how many came before it.
fn faults(seed: u64, rarity: u64) -> impl Fn(Operation) -> Option<Fault> {
    let start = Instant::now();
    move |operation| {
        let mut hasher = DefaultHasher::new();
        (seed, operation, start.elapsed()).hash(&mut hasher);
        let faults =
            [Fault::Refuse, Fault::Refuse, Fault::LoseReply, Fault::Tear, Fault::CrashBefore, Fault::CrashAfter];
        faults.get((hasher.finish() % rarity) as usize).copied()
    }
}

/// Runs one seed, and tells what each process did.
fn simulate(seed: u64) -> Vec<String> {
    let mut random = Rng::with_seed(seed);
    let (job, pieces) = (job(seed), input(&mut random));
    let clean = Site::new();
    deliver(&clean, pieces.clone());
    live(async {
        clean.run(&job, Overrides { interleave: true, ..Overrides::default() }, environment()).await.unwrap()
    });

    let (site, objects, mut story) = (Site::new(), Arc::new(InMemory::new()), Vec::new());
    let mut pieces = pieces.into_iter();
    deliver(&site, pieces.by_ref().take(2 * FILES));
    loop {
        let follow = pieces.len() > 0;
        let flags = Overrides {
            backend: Some(if random.u8(..3) == 0 { BackendName::RocksDb } else { BackendName::Heap }),
            parallelism: NonZero::new(random.usize(1..4)),
            batch_size: NonZero::new(1 << random.u8(..7)),
            interleave: true,
            follow,
            ..Overrides::default()
        };
        let flags = Overrides {
            state_memory: (flags.backend == Some(BackendName::RocksDb) && random.u8(..4) == 0).then_some(20 << 10),
            ..flags
        };
        let (fault_seed, rarity, rounds, is_stopped) =
            (random.u64(..), random.u64(30..300), random.usize(..25), random.bool());
        let (ending, progress) = live(async {
            let store = FaultyStore::new(&objects, faults(fault_seed, rarity));
            let environment = Environment { storage: store.storage(), ..environment() };
            let feed = async {
                for _ in 0..rounds {
                    wait(31).await;
                    deliver(&site, pieces.by_ref().take(20));
                }
                if follow && is_stopped {
                    environment.stop.notify_one();
                }
                if !follow || is_stopped {
                    std::future::pending::<()>().await;
                }
            };
            let ending = tokio::select! {
                biased;
                () = store.crashed.notified() => "crashed in storage",
                () = feed => "killed",
                outcome = site.run(&job, flags, environment.clone()) => match outcome {
                    Ok(summary) if summary.was_stopped => "stopped",
                    Ok(_) => "drained",
                    // Its own torn manifest looks like another process's.
                    Err(Error::Checkpoint(weir_checkpoint::Error::InUse(_))) => "tore a manifest",
                    Err(error) => panic!("seed {seed}, after {story:?}: {error}"),
                },
            };
            (ending, environment.progress.summary())
        });
        story
            .push(format!("{ending} after {} records and {} checkpoints", progress.records_read, progress.checkpoints));
        let expected = clean.lines("out");
        assert!(
            site.lines("out").iter().all(|line| expected.binary_search(line).is_ok()),
            "seed {seed}: a wrong row, after {story:?}"
        );
        if ending == "drained" {
            break;
        }
    }
    assert!(!clean.lines("out").is_empty());
    assert_eq!(site.lines("out"), clean.lines("out"), "seed {seed}, after {story:?}");
    let dead_letters = |site: &Site| -> Vec<_> {
        site.lines("dead").iter().map(|line| line.replace(site.path("").to_str().unwrap(), "")).collect()
    };
    assert_eq!(dead_letters(&site), dead_letters(&clean), "seed {seed}, after {story:?}");
    story
}

fn simulate_all(seeds: std::ops::Range<u64>) {
    if let Ok(seed) = std::env::var("WEIR_SEED") {
        return println!("{:#?}", simulate(seed.parse().unwrap()));
    }
    let stories: Vec<_> = seeds.flat_map(simulate).collect();
    for ending in ["crashed", "killed", "stopped", "tore"] {
        assert!(stories.iter().any(|story| story.starts_with(ending)), "no process {ending}");
    }
}

#[test]
fn any_history_of_faults_gives_the_clean_output() {
    simulate_all(0..150);
}

#[test]
fn any_other_history_of_faults_gives_the_clean_output() {
    simulate_all(150..300);
}

#[test]
fn a_seed_tells_the_same_story_each_time() {
    for seed in 0..12 {
        assert_eq!(simulate(seed), simulate(seed));
    }
}
