use crate::{BACKENDS, Bench, batches_of, command, sorted};

async fn broadcast(bench: &mut Bench, commands: &str) -> Vec<String> {
    bench.feed(1, &commands.split("; ").map(|line| command(&format!("- {line}"))).collect::<Vec<_>>()).await.unwrap()
}

#[tokio::test]
async fn only_the_broadcast_side_writes_broadcast_state() {
    for backend in BACKENDS {
        let mut bench = Bench::start("census", backend, batches_of(10)).await;
        broadcast(&mut bench, "share 1").await;
        let expected = ["rejected 0: `shared` is broadcast state, which only a broadcast input may write", "k Some(1)"];
        assert_eq!(bench.run("k share 2; k shared").await, expected);
        assert!(bench.run("k visit").await[0].contains("only a broadcast input can have keys visited"));
    }
}

#[tokio::test]
async fn the_broadcast_side_has_no_key_for_state_or_timers() {
    let mut bench = Bench::start("census", "heap", batches_of(10)).await;
    let expected = [
        "rejected 0: state `total` is keyed, but there is no key here",
        "rejected 1: a timer belongs to a key, but there is no key here",
    ];
    assert_eq!(broadcast(&mut bench, "add 1; timer 1").await, expected);
}

#[tokio::test]
async fn a_visit_reaches_each_key_that_holds_the_state_before_the_next_record() {
    for (backend, batch_rows) in [("heap", 4096), ("heap", 7), ("rocksdb", 100)] {
        let mut bench = Bench::start("census", backend, batches_of(batch_rows)).await;
        bench
            .run(&(0..2000).map(|key| format!("k{key} add {key}; other{key} timer 1")).collect::<Vec<_>>().join("; "))
            .await;
        let seen = broadcast(&mut bench, "share 1; look; share 2; reset; look").await;
        let visit =
            |op, shared| sorted((0..2000).map(|key| format!("k{key} {op} Some({key}) Some({shared})")).collect());
        assert_eq!(seen.len(), 4000);
        assert_eq!(
            (sorted(seen[..2000].to_vec()), sorted(seen[2000..].to_vec())),
            (visit("look", 1), visit("reset", 2))
        );
    }
}
