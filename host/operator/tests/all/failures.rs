//! A batch is a transaction, and only a record that fails alone is bad.

use weir_operator::Settings;

use crate::{BACKENDS, Bench, batches_of};

#[tokio::test]
async fn a_failing_record_comes_back_alone_with_its_effects_undone() {
    let causes = [
        ("fail", "it was told to fail"),
        ("panic", "panicked at tests/guests/probe/src/lib.rs:"),
        ("trap", "wasm trap: wasm `unreachable` instruction executed\nin probe::misbehave"),
        ("recurse", "wasm trap: "),
    ];
    for (backend, batch_rows) in [("heap", 4096), ("heap", 1), ("rocksdb", 3)] {
        for (harm, cause) in causes {
            let mut bench = Bench::start("probe", backend, batches_of(batch_rows)).await;
            let seen = bench.run(&format!("k set a; k push a; k get; k {harm}; k get; k list; j {harm}; j list")).await;
            assert!(
                seen[1].starts_with(&format!("rejected 3: {cause}")) && seen[4].starts_with("rejected 6"),
                "{seen:?}"
            );
            assert_eq!([&seen[0], &seen[2], &seen[3], &seen[5]], ["k a", "k a", "k false a", "j true "]);
            assert!(bench.watermark(i64::MAX).await.is_empty());
        }
    }
}

#[tokio::test]
async fn a_panic_is_reported_with_its_message_line_and_stack() {
    let source = include_str!("../../../../tests/guests/probe/src/lib.rs");
    let line = source.lines().position(|line| line.contains("panic!(")).unwrap() + 1;
    let seen = Bench::start("probe", "heap", Settings::default()).await.run("k panic").await;
    let message = format!("rejected 0: panicked at tests/guests/probe/src/lib.rs:{line}: it was told to panic");
    assert_eq!(seen, [format!("{message}\nin probe::misbehave\nin probe::process")]);
}

#[tokio::test]
async fn a_state_that_the_operator_does_not_list_is_named() {
    let seen = Bench::start("probe", "heap", Settings::default()).await.run("k unlisted").await;
    assert_eq!(seen, ["rejected 0: state `unlisted` is not listed under `states` in `operator!`"]);
}

#[tokio::test]
async fn a_misused_import_is_named() {
    let misuses = [
        ("bad-slot", "there is no slot 4 in this call"),
        ("bad-state", "there is no state 9"),
        ("bad-kind", "`value` is value state, but was used as a list"),
        ("bad-text", "output `answers`: field `answer` is not UTF-8"),
        ("bad-origin", "output `answers`: each row needs an origin among the call's rows, in ascending order"),
        ("bad-rows", "output `answers`: each row needs an origin among the call's rows, in ascending order"),
    ];
    let mut bench = Bench::start("raw", "heap", Settings::default()).await;
    for (op, message) in misuses {
        assert_eq!(bench.run(&format!("k {op}")).await, [format!("rejected 0: {message}")]);
    }
}

#[tokio::test]
async fn any_change_list_is_applied_or_refused() {
    for backend in BACKENDS {
        let mut bench = Bench::start("raw", backend, Settings::default()).await;
        let commands: Vec<_> = (0..1000).map(|seed| format!("k{} garbage {seed}", seed % 3)).collect();
        let refused = bench.run(&commands.join("; ")).await.iter().filter(|row| row.starts_with("rejected")).count();
        assert!((500..990).contains(&refused), "{refused} were refused");
        assert_eq!(bench.run("fresh exercise c").await, [r"fresh  \x01c \x01c\x01! true"]);
    }
}

#[tokio::test]
async fn a_line_is_logged_once_however_often_its_batch_is_tried() {
    let mut bench = Bench::start("probe", "heap", Settings::default()).await;
    bench.run("k log 1 before; k trap; k log 1 after").await;
    assert_eq!(bench.operator.take_log().into_iter().map(|line| line.message).collect::<Vec<_>>(), ["before", "after"]);
}
