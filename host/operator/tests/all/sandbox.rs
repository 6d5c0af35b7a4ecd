//! What a guest may take and reach, and what is no operator.

use std::time::Duration;

use weir_operator::{Error, Exhausted, Level, Limits, LoadError, LogLine, Runtime, Settings};

use crate::{Bench, NOTHING, build};

const TIGHT: Limits = Limits { memory_bytes: 32 << 20, time: Duration::from_millis(200), growth_bytes: 8 << 20 };

async fn exhausted(guest: &'static str, commands: &str) -> (u32, Exhausted) {
    let mut bench = Bench::start(guest, "heap", Settings { limits: TIGHT, ..Settings::default() }).await;
    match bench.try_run(commands).await {
        Err(Error::RecordExhausts { row, limit }) => (row, limit),
        other => panic!("{commands}: {other:?}"),
    }
}

#[tokio::test]
async fn a_guest_that_spins_or_sleeps_runs_out_of_time() {
    assert_eq!(exhausted("probe", "k get; k get; k spin; k get").await, (2, Exhausted::Time(TIGHT.time)));
    assert_eq!(exhausted("raw", "k sleep 1; k sleep 3600000").await, (1, Exhausted::Time(TIGHT.time)));
    assert_eq!(exhausted("raw", "k doze").await, (0, Exhausted::Time(TIGHT.time)));
}

#[tokio::test]
async fn a_guest_that_hoards_runs_out_of_memory() {
    assert_eq!(exhausted("probe", "k get; k grow").await, (1, Exhausted::Memory(TIGHT.memory_bytes)));
}

#[tokio::test]
async fn a_guest_that_floods_state_or_output_is_stopped() {
    assert_eq!(exhausted("probe", "k flood-state").await, (0, Exhausted::Growth(TIGHT.growth_bytes)));
    assert_eq!(exhausted("probe", "k flood-output").await, (0, Exhausted::Growth(TIGHT.growth_bytes)));
}

#[tokio::test]
async fn records_that_are_too_slow_together_are_handled_apart() {
    let mut bench = Bench::start("raw", "heap", Settings { limits: TIGHT, ..Settings::default() }).await;
    assert_eq!(bench.run(&["k sleep 50"; 6].join("; ")).await, NOTHING);
}

#[tokio::test(flavor = "current_thread")]
async fn a_spinning_guest_gives_way_to_other_tasks() {
    let limits = Limits { time: Duration::from_secs(3600), ..Limits::default() };
    let mut spinner = Bench::start("probe", "heap", Settings { limits, ..Settings::default() }).await;
    let mut neighbour = Bench::start("probe", "heap", Settings::default()).await;
    tokio::select! {
        biased;
        _ = spinner.run("k spin") => panic!("it stopped spinning"),
        seen = neighbour.run("k echo served") => assert_eq!(seen, ["k served"]),
    }
}

#[tokio::test]
async fn wasi_offers_no_environment_files_or_network() {
    let seen = Bench::start("raw", "heap", Settings::default()).await.run("k look-around").await;
    assert_eq!(seen, ["k [] [] 0 folders, socket: false"]);
}

#[tokio::test]
async fn standard_output_goes_to_the_log() {
    let mut bench = Bench::start("raw", "heap", Settings::default()).await;
    bench.run("k print one\ntw; k print o").await;
    assert_eq!(
        bench.operator.take_log(),
        ["one", "two"].map(|message| LogLine { level: Level::Info, message: message.into() })
    );
}

#[tokio::test]
async fn the_log_is_bounded_and_says_what_it_dropped() {
    let mut bench = Bench::start("probe", "heap", Settings::default()).await;
    bench.run(&format!("k log 5000 {}", "x".repeat(10_000))).await;
    let log = bench.operator.take_log();
    assert_eq!((log.len(), log[0].message.len()), (1001, 8192));
    assert_eq!(log[1000].message, "4000 log lines were dropped");
}

#[tokio::test]
async fn a_file_that_is_no_operator_says_what_it_is() {
    let runtime = Runtime::new(None).unwrap();
    let load = async |bytes: &[u8]| runtime.load(bytes.to_vec(), Limits::default()).await.err().unwrap();
    assert!(matches!(load(b"[inputs]").await, LoadError::NotWasm));
    assert!(matches!(load(b"\0asm\x01\0\0\0").await, LoadError::CoreModule));
    assert!(matches!(load(b"\0asm\x0d\0\x01\0").await, LoadError::WrongWorld(_)));
    assert!(matches!(load(&build("raw")[..5000]).await, LoadError::Invalid(_)));
}

#[tokio::test]
async fn compiled_code_is_cached_across_runtimes() {
    let folder = tempfile::tempdir().unwrap();
    let (bytes, limits) = (build("raw"), Limits::default());
    let is_compiled = async || {
        let runtime = Runtime::new(Some(folder.path())).unwrap();
        runtime.load_compiled(weir_operator::Digest::of(&bytes), limits).await.unwrap().is_some()
    };
    assert!(!is_compiled().await);
    Runtime::new(Some(folder.path())).unwrap().load(bytes.clone(), limits).await.unwrap();
    assert!(is_compiled().await);

    let file = std::fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    std::fs::write(file, "cut short").unwrap();
    assert!(!is_compiled().await);
}
