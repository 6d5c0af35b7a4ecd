use serde_json::json;
use weir_operator::records::Timestamp;
use weir_operator::state::{TimeDomain, Ttl};
use weir_operator::{Settings, WindowShape, Windowing};

use crate::{BACKENDS, Bench, NOTHING, batches_of, component, sorted};

const HOUR: i64 = 3_600_000;

fn periodic(size: i64, slide: i64, offset: i64) -> Windowing {
    Windowing::new(WindowShape::Periodic { size, slide, offset })
}

fn sessions(gap: i64) -> Windowing {
    Windowing::new(WindowShape::Session(gap))
}

async fn start(backend: &str, windowing: Windowing) -> Bench {
    Bench::start("windows", backend, Settings { windowing: Some(windowing), ..Settings::default() }).await
}

/// Passes a record for each time, numbered from `first`.
async fn add(bench: &mut Bench, first: i64, times: &[i64]) -> Vec<String> {
    let records: Vec<_> = (first..).zip(times).map(|(n, time)| json!({ "key": "k", "n": n, "time": time })).collect();
    bench.feed(0, &records).await.unwrap()
}

/// Checks that a closed window leaves no state or timer behind.
fn assert_nothing_left(bench: &Bench) {
    assert_eq!(bench.operator.store().rows_in_memory(), 0);
}

#[tokio::test]
async fn a_tumbling_window_fires_when_the_watermark_reaches_its_last_millisecond() {
    for backend in BACKENDS {
        let mut bench = start(backend, periodic(10, 10, 0)).await;
        add(&mut bench, 0, &[9, -1, 10, 0]).await;
        assert_eq!(bench.watermark(8).await, ["k -10 0 1"]);
        assert_eq!(bench.watermark(9).await, ["k 0 10 0,3"]);
        assert_eq!((bench.origins[1].time, bench.origins[1].watermark), (Timestamp(9), Timestamp(8)));
        assert_eq!(bench.watermark(i64::MAX).await, ["k 10 20 2"]);
        assert_nothing_left(&bench);
    }
}

#[tokio::test]
async fn sliding_windows_follow_their_offset_and_fire_in_time_order() {
    let mut bench = start("heap", periodic(10, 4, 1)).await;
    add(&mut bench, 0, &[9, 3]).await;
    assert_eq!(bench.watermark(100).await, ["k -3 7 1", "k 1 11 0,1", "k 5 15 0", "k 9 19 0"]);
    assert_nothing_left(&bench);
}

#[tokio::test]
async fn a_record_is_late_only_if_no_window_takes_it() {
    let mut bench = start("heap", periodic(10, 5, 0)).await;
    bench.watermark(9).await;
    assert_eq!(add(&mut bench, 0, &[7, 4]).await, ["late 1"]);
    // The record's own watermark counts where it is higher than the operator's.
    assert_eq!(bench.feed(0, &[json!({ "key": "k", "n": 2, "time": 7, "watermark": 14 })]).await.unwrap(), ["late 0"]);
    assert_eq!(bench.watermark(100).await, ["k 5 15 0"]);
}

#[tokio::test]
async fn a_window_fires_again_for_late_records_until_its_lateness_is_over() {
    for backend in BACKENDS {
        let mut bench = start(backend, Windowing { lateness: 5, ..periodic(10, 10, 0) }).await;
        add(&mut bench, 0, &[1]).await;
        assert_eq!(bench.watermark(13).await, ["k 0 10 0"]);
        assert_eq!(add(&mut bench, 1, &[2]).await, ["k 0 10 0,1"]);
        assert_eq!(bench.watermark(14).await, NOTHING);
        assert_eq!(add(&mut bench, 2, &[3]).await, ["late 0"]);
        assert_nothing_left(&bench);
    }
}

#[tokio::test]
async fn sessions_that_touch_merge_target_first_and_fire_when_the_watermark_reaches_their_end() {
    for backend in BACKENDS {
        let mut bench = start(backend, sessions(10)).await;
        add(&mut bench, 0, &[20, 0, 41, 22, 10]).await;
        assert_eq!(bench.watermark(31).await, NOTHING);
        assert_eq!(bench.watermark(32).await, ["k 0 32 1,0,3,4"]);
        assert_eq!(bench.origins[0].time, Timestamp(31));
        // It would join the open session, but a session refuses a record at or behind its watermark.
        assert_eq!(add(&mut bench, 5, &[32, 33]).await, ["late 0"]);
        assert_eq!(bench.watermark(i64::MAX).await, ["k 33 51 2,6"]);
        assert_nothing_left(&bench);
    }
}

#[tokio::test]
async fn a_late_record_joins_sessions_that_have_fired() {
    let mut bench = start("heap", Windowing { lateness: 50, ..sessions(10) }).await;
    add(&mut bench, 0, &[0, 20]).await;
    assert_eq!(bench.watermark(40).await, ["k 0 10 0", "k 20 30 1"]);
    assert_eq!(add(&mut bench, 2, &[10]).await, ["k 0 30 0,1,2"]);
    assert_eq!(bench.watermark(80).await, NOTHING);
    assert_nothing_left(&bench);
}

#[tokio::test]
async fn a_count_window_fires_and_purges_at_every_nth_record() {
    for backend in BACKENDS {
        let mut bench = start(backend, Windowing::new(WindowShape::Count(3))).await;
        let items =
            |rows: Vec<String>| rows.iter().map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect::<Vec<_>>();
        assert_eq!(items(add(&mut bench, 0, &[0; 7]).await), ["0,1,2", "3,4,5"]);
        assert_eq!(items(add(&mut bench, 7, &[0; 2]).await), ["6,7,8"]);
        assert_nothing_left(&bench);
    }
}

#[tokio::test]
async fn windows_on_processing_time_follow_the_clock() {
    let cases = [(periodic(10, 10, 0), 1010, "k 1000 1010 0,1"), (sessions(10), 1016, "k 1000 1015 0,1")];
    for (windowing, end, expected) in cases {
        let mut bench = start("heap", Windowing { domain: TimeDomain::Processing, ..windowing }).await;
        add(&mut bench, 0, &[77]).await;
        bench.clock(1005).await;
        add(&mut bench, 1, &[5]).await;
        assert_eq!(bench.clock(end - 1).await, NOTHING);
        assert_eq!(bench.clock(end).await, [expected]);
        assert_nothing_left(&bench);
    }
}

#[tokio::test]
async fn day_windows_follow_their_zone_through_daylight_saving() {
    // Midnight in New York on 2024-03-10, a day of 23 hours.
    let midnight = 1_710_046_800_000;
    let mut bench =
        start("heap", Windowing { zone: "America/New_York".parse().unwrap(), ..periodic(24 * HOUR, 24 * HOUR, 0) })
            .await;
    add(&mut bench, 0, &[midnight - 1, midnight, midnight + 23 * HOUR - 1, midnight + 23 * HOUR]).await;
    let day = |start: i64, end: i64, items| format!("k {} {} {items}", midnight + start * HOUR, midnight + end * HOUR);
    assert_eq!(bench.watermark(i64::MAX).await, [day(-24, 0, "0"), day(0, 23, "1,2"), day(23, 47, "3")]);
}

#[tokio::test]
async fn a_rejected_record_leaves_no_trace_in_any_window() {
    for windowing in [periodic(10, 5, 0), sessions(10), Windowing::new(WindowShape::Count(2))] {
        let mut results = Vec::new();
        for numbers in [&[0, 1][..], &[0, -1, 1]] {
            let mut bench = start("heap", windowing.clone()).await;
            let records: Vec<_> = numbers
                .iter()
                .map(|&n: &i64| json!({ "key": "k", "n": n, "time": if n < 0 { 8 } else { n * 16 } }))
                .collect();
            let rows = [bench.feed(0, &records).await.unwrap(), bench.watermark(i64::MAX).await].concat();
            assert_eq!(rows.contains(&"rejected 1: -1 is negative".to_owned()), numbers.len() == 3);
            results.push(rows.into_iter().filter(|row| !row.starts_with("rejected")).collect::<Vec<_>>());
            assert_nothing_left(&bench);
        }
        assert_eq!(results[0], results[1]);
    }
}

#[tokio::test]
async fn results_and_late_records_do_not_depend_on_the_batch_size_or_the_backend() {
    for windowing in [periodic(50, 20, 7), sessions(12), Windowing::new(WindowShape::Count(5))] {
        let mut random = fastrand::Rng::with_seed(3);
        let mut newest = 0;
        let record = |n: i64| {
            let (time, watermark) = (n + random.i64(0..120), newest - 60);
            newest = newest.max(time);
            json!({ "key": format!("k{}", random.u8(..9)), "n": n, "time": time, "watermark": watermark })
        };
        let records: Vec<_> = (0..1500).map(record).collect();
        let mut results = Vec::new();
        for (backend, batch_rows) in [("heap", 1), ("heap", 13), ("rocksdb", 200), ("heap", 1500)] {
            let mut bench = Bench::start(
                "windows",
                backend,
                Settings { windowing: Some(windowing.clone()), ..batches_of(batch_rows) },
            )
            .await;
            let mut rows = Vec::new();
            for batch in records.chunks(batch_rows) {
                rows.extend(bench.watermark(batch[0]["watermark"].as_i64().unwrap()).await);
                let name = |row: String| {
                    row.strip_prefix("late ")
                        .map_or(row.clone(), |late| format!("late {}", batch[late.parse::<usize>().unwrap()]))
                };
                rows.extend(bench.feed(0, batch).await.unwrap().into_iter().map(name));
            }
            rows.extend(bench.watermark(i64::MAX).await);
            results.push(sorted(rows));
        }
        assert!(results[0].len() > 100 && results.iter().all(|rows| *rows == results[0]), "{windowing}");
    }
}

#[tokio::test]
async fn windows_that_make_no_sense_are_refused() {
    let guest = component("windows").await;
    let refusal = |windowing| guest.configure(Settings { windowing, ..Settings::default() }).err().unwrap();
    assert!(refusal(None).contains("it needs one"));
    assert!(refusal(Some(periodic(0, 1, 0))).contains("must be positive"));
    assert!(refusal(Some(periodic(10, 5, 5))).contains("offset must be less than its slide"));
    assert!(refusal(Some(periodic(HOUR, 1, 0))).contains("more than 100000 windows"));
    let mut bench = start("heap", sessions(1)).await;
    assert_eq!(
        bench.feed(0, &[json!({ "key": "k", "n": 1 })]).await.unwrap(),
        ["rejected 0: it has no event time, which windows need"]
    );
}

#[tokio::test]
async fn each_moment_of_a_clock_change_is_in_one_day_window_wherever_the_day_starts() {
    // 04:00 UTC on the days on which New York's clocks went back in 2023 and forward in 2024.
    for (night, minutes) in [(1_699_156_800_000, 90), (1_710_043_200_000, 150)] {
        let zone = "America/New_York".parse().unwrap();
        let mut bench = start("heap", Windowing { zone, ..periodic(24 * HOUR, 24 * HOUR, minutes * 60_000) }).await;
        let times: Vec<_> = (0..20).map(|quarter| night + quarter * HOUR / 4).collect();
        add(&mut bench, 0, &times).await;
        let items: Vec<_> =
            bench.watermark(i64::MAX).await.iter().map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect();
        assert_eq!(items.len(), 2);
        assert_eq!(items.join(","), (0..20).map(|n| n.to_string()).collect::<Vec<_>>().join(","));
    }
}

#[tokio::test]
async fn a_merge_does_not_shorten_the_life_of_what_it_moves() {
    let ttls = [("joined".to_owned(), Some(Ttl { clock: TimeDomain::Event, ..Ttl::of_millis(15) }))].into();
    let mut bench =
        Bench::start("windows", "heap", Settings { windowing: Some(sessions(10)), ttls, ..Settings::default() }).await;
    add(&mut bench, 0, &[100, 120]).await;
    add(&mut bench, 2, &[110]).await;
    assert_eq!(bench.watermark(130).await, ["k 100 130 0,1,2"]);
}

#[tokio::test]
async fn sessions_refuse_state_that_cannot_merge() {
    let windowing = Some(sessions(1));
    let refusal = component("tally").await.configure(Settings { windowing, ..Settings::default() }).err().unwrap();
    assert!(refusal.contains("`count` is value state, which cannot"), "{refusal}");
}
