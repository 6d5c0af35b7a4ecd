//! Checkpoint storage that fails, fills up, or is shared by two processes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use futures_util::TryStreamExt;
use weir_checkpoint::object_store::memory::InMemory;
use weir_checkpoint::object_store::{ObjectStore, ObjectStoreExt};
use weir_checkpoint::{History, Storage};
use weir_job::{Environment, Error, JobState, Overrides};

use crate::faulty_store::{Fault, FaultyStore, Operation};
use crate::{Site, component, environment, run_during, wait};

fn balance(checkpoint_settings: &str) -> String {
    format!(
        "parallelism = 2\n[checkpoints]\ninterval = '100ms'\n{checkpoint_settings}\n\
         [inputs.txns]\npath = 'in.jsonl'\nfollow = true\n\
         [operators.balance]\ncomponent = '{}'\nkey = 'account'\n[outputs.balances]\npath = 'out'",
        component("samples/balance")
    )
}

fn pay(site: &Site) {
    site.append("in.jsonl", "{\"account\":\"a\",\"amount\":1}\n");
}

fn balances(count: usize) -> Vec<String> {
    (1..=count).map(|balance| format!("{{\"account\":\"a\",\"balance\":{balance}}}")).collect()
}

fn on(store: &FaultyStore) -> Environment {
    Environment { storage: store.storage(), ..environment() }
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_every_step_of_a_checkpoint_the_first_included_loses_and_repeats_nothing() {
    for fault in [Fault::CrashBefore, Fault::CrashAfter] {
        for step in 0.. {
            let (site, objects, job) = (Site::new(), Arc::new(InMemory::new()), balance("keep = 1"));
            let steps = AtomicUsize::new(0);
            let store = FaultyStore::new(&objects, move |_| (steps.fetch_add(1, Relaxed) == step).then_some(fault));
            pay(&site);
            let script = async {
                wait(300).await;
                pay(&site);
                wait(300).await;
            };
            let has_crashed = tokio::select! {
                () = store.crashed.notified() => true,
                outcome = run_during(&site, &job, on(&store), script) => outcome.map(|_| false).unwrap(),
            };
            wait(1).await;
            pay(&site);
            run_during(&site, &job, on(&FaultyStore::new(&objects, |_| None)), wait(300)).await.unwrap();
            assert_eq!(
                site.lines("out"),
                balances(std::fs::read_to_string(site.path("in.jsonl")).unwrap().lines().count()),
                "step {step}"
            );
            if !has_crashed {
                assert!(step > 15);
                break;
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_is_retried_and_then_stops_the_job_with_its_last_checkpoint_whole() {
    let cases = [("", "no space left on device"), ("timeout = '5s'", "did not finish within its timeout of 5s")];
    for (settings, cause) in cases {
        let (site, objects, is_down) = (Site::new(), Arc::new(InMemory::new()), Arc::new(AtomicBool::new(false)));
        let switch = Arc::clone(&is_down);
        let store = FaultyStore::new(&objects, move |_| switch.load(Relaxed).then_some(Fault::Refuse));
        pay(&site);
        let script = async {
            for outage in [2000, 60_000] {
                wait(3000).await;
                is_down.store(true, Relaxed);
                pay(&site);
                wait(outage).await;
                is_down.store(false, Relaxed);
            }
        };
        let error = run_during(&site, &balance(settings), on(&store), script).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
        assert_eq!(site.lines("out"), balances(2), "a short outage is ridden out");

        is_down.store(false, Relaxed);
        wait(1).await;
        run_during(&site, &balance(settings), on(&store), wait(300)).await.unwrap();
        assert_eq!(site.lines("out"), balances(3));
    }
}

#[tokio::test(start_paused = true)]
async fn checkpoints_keep_their_minimum_pause() {
    let site = Site::new();
    pay(&site);
    let script = async {
        for _ in 0..100 {
            wait(100).await;
            pay(&site);
        }
    };
    let summary = run_during(&site, &balance("min-pause = '2s'"), environment(), script).await.unwrap();
    assert_eq!(summary.checkpoints, 6);
}

#[tokio::test(start_paused = true)]
async fn a_second_process_fences_the_first_however_long_that_has_been_idle() {
    for successors_checkpoints in [0, 5] {
        let ([first, second], objects) = ([(); 2].map(|()| Site::new()), Arc::new(InMemory::new()));
        let (store, job) = (FaultyStore::new(&objects, |_| None), balance("keep = 1"));
        pay(&first);
        let takeover = async {
            wait(500).await;
            // Another machine, with a copy of the input and of the output so far.
            for file in ["in.jsonl", "out/.weir-run"] {
                second.append(file, std::fs::read(first.path(file)).unwrap());
            }
            let script = async {
                for _ in 0..successors_checkpoints {
                    wait(300).await;
                    pay(&second);
                }
                wait(50).await;
                pay(&first);
                wait(1000).await;
            };
            run_during(&second, &job, on(&store), script).await.unwrap();
        };
        let (fenced, ()) = tokio::join!(first.run(&job, Overrides::default(), on(&store)), takeover);
        assert!(matches!(fenced, Err(Error::Checkpoint(weir_checkpoint::Error::InUse(_)))), "{fenced:?}");
        assert_eq!(first.lines("out"), balances(1));

        pay(&second);
        run_during(&second, &job, on(&store), wait(300)).await.unwrap();
        assert_eq!(second.lines("out"), balances(successors_checkpoints + 2)[1..]);
    }
}

#[tokio::test(start_paused = true)]
async fn clean_up_leaves_exactly_what_the_kept_checkpoints_need() {
    let (site, objects) = (Site::new(), Arc::new(InMemory::new()));
    objects.put(&"files/notes.txt".into(), "not weir's".into()).await.unwrap();
    site.append(
        "in.jsonl",
        (0..20_000).map(|account| format!("{{\"account\":{account},\"amount\":1}}\n")).collect::<String>(),
    );
    for backend in ["heap", "rocksdb"] {
        let job = format!("backend = '{backend}'\n{}", balance("keep = 3"));
        let manifests = AtomicUsize::new(0);
        let crash = move |operation| {
            (operation == Operation::PutManifest && manifests.fetch_add(1, Relaxed) == 6).then_some(Fault::CrashBefore)
        };
        let store = FaultyStore::new(&objects, crash);
        let traffic = async || {
            for _ in 0..8 {
                pay(&site);
                wait(200).await;
            }
        };
        tokio::select! {
            () = store.crashed.notified() => {}
            outcome = run_during(&site, &job, on(&store), traffic()) => panic!("{outcome:?}"),
        }
        wait(1).await;
        run_during(&site, &job, on(&store), traffic()).await.unwrap();

        let storage = Storage::new(objects.clone(), "memory");
        let kept: Vec<_> =
            History::<JobState>::read(&storage).await.unwrap().checkpoints.into_iter().map(Result::unwrap).collect();
        assert_eq!(kept.len(), 3);
        assert!(kept[0].size().delta_bytes < kept[0].size().full_bytes / 10, "checkpoints share files");
        let mut needed = std::collections::BTreeSet::from(["files/notes.txt".to_owned()]);
        for manifest in &kept {
            storage.fetch(&manifest.operators["balance"], &site.path(&manifest.id.to_string()), false).await.unwrap();
            needed.extend(
                manifest
                    .objects()
                    .map(|object| object.path.clone())
                    .chain([format!("manifests/{:08}.json", manifest.id)]),
            );
        }
        assert_eq!(
            objects
                .list(None)
                .map_ok(|object| object.location.to_string())
                .try_collect::<std::collections::BTreeSet<_>>()
                .await
                .unwrap(),
            needed
        );
    }
}
