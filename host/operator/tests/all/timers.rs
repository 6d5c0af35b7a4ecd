use serde_json::json;
use weir_operator::records::Timestamp;
use weir_operator::{Error, Origin, Settings};

use crate::{BACKENDS, Bench, NOTHING, batches_of, sorted};

async fn probe() -> Bench {
    Bench::start("probe", "heap", Settings::default()).await
}

#[tokio::test]
async fn a_keys_timers_fire_once_each_in_time_order_up_to_the_watermark() {
    for backend in BACKENDS {
        let mut bench = Bench::start("probe", backend, Settings::default()).await;
        bench.run("k timer 30; k timer -10; k timer 20; k timer 30; k timer 31; k timer 25").await;
        bench.run("k delete-timer 25; k delete-timer 7").await;
        assert_eq!(bench.watermark(30).await, ["k timer -10", "k timer 20", "k timer 30"]);
        assert_eq!(bench.watermark(i64::MAX).await, ["k timer 31"]);
        assert_eq!(bench.operator.store().rows_in_memory(), 0);
    }
}

#[tokio::test]
async fn a_due_timer_that_an_earlier_one_deletes_never_fires_at_any_batch_size() {
    for (backend, batch_rows) in BACKENDS.into_iter().flat_map(|backend| [1, 2, 7, 4096].map(|rows| (backend, rows))) {
        let mut bench = Bench::start("probe", backend, batches_of(batch_rows)).await;
        for key in 0..20 {
            bench.run(&format!("k{key} timer 1; k{key} timer 2; k{key} timer 4; k{key} on-timer 1 delete-timer")).await;
        }
        let expected = (0..20).flat_map(|key| [1, 4].map(|time| format!("k{key} timer {time}"))).collect();
        assert_eq!(sorted(bench.watermark(10).await), sorted(expected));
    }
}

#[tokio::test]
async fn a_timer_set_behind_the_watermark_fires_at_its_next_advance() {
    for backend in BACKENDS {
        let mut bench = Bench::start("probe", backend, Settings::default()).await;
        bench.watermark(100).await;
        assert_eq!(bench.run("k timer 50").await, NOTHING);
        // Enough other state that RocksDB's cache lets go of the key.
        bench.run(&(0..3000).map(|key| format!("k{key} set x")).collect::<Vec<_>>().join("; ")).await;
        assert_eq!(bench.watermark(100).await, NOTHING);
        assert_eq!(bench.watermark(101).await, ["k timer 50"]);
    }
}

#[tokio::test]
async fn a_timer_set_by_a_timer_fires_in_the_same_pass() {
    let mut bench = probe().await;
    bench.run("k timer 0; k on-timer 1 timer").await;
    assert_eq!(bench.watermark(499).await.len(), 500);
}

#[tokio::test]
async fn a_key_whose_timers_would_never_end_stops_the_operator() {
    for (step, watermark, circumstance) in
        [(1, i64::MAX, "past the newest event time while the input drains"), (0, 50, "no later than the last")]
    {
        let mut bench = probe().await;
        bench.feed(0, &[json!({ "key": "k", "op": "timer", "n": 0, "time": 500 })]).await.unwrap();
        bench.run(&format!("k on-timer {step} timer")).await;
        bench.operator.advance_watermark(Timestamp(watermark));
        let error = bench.settle().await.unwrap_err();
        assert!(
            matches!(&error, Error::EndlessTimers { key, .. } if key == "k")
                && error.to_string().contains(circumstance),
            "{error}"
        );
        assert_eq!(bench.seen.len(), if step == 1 { 501 + 99 } else { 99 });
    }
}

#[tokio::test]
async fn a_timer_at_the_end_of_time_fires_when_the_input_drains() {
    let mut bench = probe().await;
    bench.run(&format!("k timer {}", i64::MAX)).await;
    assert_eq!(bench.watermark(1 << 60).await, NOTHING);
    assert!(!bench.operator.has_fired_in_drain());
    assert_eq!(bench.watermark(i64::MAX).await, [format!("k timer {}", i64::MAX)]);
    assert!(bench.operator.has_fired_in_drain());
}

#[tokio::test]
async fn a_processing_time_timer_fires_when_its_millisecond_is_over_and_not_at_the_end_of_input() {
    for backend in BACKENDS {
        let mut bench = Bench::start("probe", backend, Settings::default()).await;
        assert_eq!(bench.run("k clock-timer 1010; k clock-timer 2000; k clock-timer 5").await, ["k timer 5"]);
        assert_eq!(bench.operator.next_wake(), Some(Timestamp(1011)));
        assert_eq!(bench.clock(1010).await, NOTHING);
        assert_eq!(bench.clock(1011).await, ["k timer 1010"]);
        assert_eq!(bench.watermark(i64::MAX).await, NOTHING);
    }
}

#[tokio::test]
async fn a_resolution_coalesces_timers_and_never_fires_one_early() {
    let mut bench = Bench::start("probe", "heap", Settings { timer_resolution: 100, ..Settings::default() }).await;
    bench.run("k timer 1; k timer 99; k timer 100; k timer 101; k timer -150; k timer 250; k delete-timer 260").await;
    assert_eq!(bench.watermark(1000).await, ["k timer -100", "k timer 100", "k timer 200"]);
}

#[tokio::test]
async fn output_inherits_its_records_time_and_watermark_or_its_timers() {
    let mut bench = probe().await;
    bench.watermark(10).await;
    let records = [(50, 40), (5, 0)]
        .map(|(time, watermark)| json!({ "key": "k", "op": "times", "time": time, "watermark": watermark }));
    assert_eq!(bench.feed(0, &records).await.unwrap(), ["k Some(50) Some(40)", "k Some(5) Some(10)"]);
    bench.run("k timer 60; k clock-timer 1000; k on-timer 0 times").await;
    assert_eq!(bench.watermark(90).await, ["k timer 60", "k Some(60) Some(90)"]);
    bench.clock(1001).await;

    let origin = |row, time, watermark| Origin { row, time: Timestamp(time), watermark: Timestamp(watermark) };
    bench.origins.dedup();
    assert_eq!(
        bench.origins,
        [origin(Some(0), 50, 40), origin(Some(1), 5, 10), origin(None, 60, 59), origin(None, i64::MIN, 90)]
    );
}

#[tokio::test]
async fn a_failing_timer_stops_the_operator_and_names_its_key() {
    let mut bench = probe().await;
    bench.run("a timer 1; b timer 1; b on-timer 0 fail; c timer 1").await;
    bench.operator.advance_watermark(Timestamp(1));
    let error = bench.settle().await.unwrap_err().to_string();
    assert_eq!(error, "the timer at 1970-01-01T00:00:00.001Z of key `b` failed: it was told to fail");
    assert!(bench.seen.iter().all(|row| !row.starts_with('b')));
}

#[tokio::test]
async fn many_timers_that_each_set_one_more_are_not_endless() {
    let mut bench = probe().await;
    let timers: Vec<_> = (0..300).map(|time| format!("k timer {}", time * 1000)).collect();
    bench.run(&format!("{}; k on-timer 1 timer-if-odd", timers.join("; "))).await;
    assert_eq!(bench.watermark(i64::MAX).await.len(), 600);
}

#[tokio::test]
async fn a_rejected_record_does_not_count_as_the_newest_event() {
    let mut bench = probe().await;
    bench
        .feed(0, &[("get", 5), ("fail", 900)].map(|(op, time)| json!({ "key": "k", "op": op, "time": time })))
        .await
        .unwrap();
    assert_eq!(bench.operator.store().clocks().newest_event, Timestamp(5));
}
