//! State as a guest sees it, through the SDK's bulk tier and through plain calls.

use std::collections::BTreeMap;

use weir_operator::Settings;
use weir_operator::state::{TimeDomain, Ttl};

use crate::{BACKENDS, Bench, NOTHING, batches_of, command, component};

#[derive(Default)]
struct Model {
    value: Option<String>,
    list: Vec<String>,
    map: BTreeMap<i64, String>,
    folded: Option<(String, i64, i64)>,
}

impl Model {
    fn apply(&mut self, op: &str, n: i64, text: String) -> Option<String> {
        let entries =
            |map: &BTreeMap<i64, String>| map.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>();
        match op {
            "set" => self.value = Some(text),
            "get" => return Some(self.value.clone().unwrap_or("-".into())),
            "clear" => self.value = None,
            "push" => self.list.push(text),
            "list" => return Some(format!("{} {}", self.list.is_empty(), self.list.join(","))),
            "replace-list" => self.list = vec![text; n.max(0) as usize],
            "put" => drop(self.map.insert(n, text)),
            "lookup" => {
                return Some(format!("{} {}", self.map.contains_key(&n), self.map.get(&n).map_or("-", |value| value)));
            }
            "remove" => drop(self.map.remove(&n)),
            "entries" => return Some(format!("{} {}", self.map.is_empty(), entries(&self.map).join(","))),
            "first" => return Some(entries(&self.map).into_iter().next().unwrap_or_default()),
            "remove-while-iterating" => self.map.retain(|&key, _| key <= n),
            "clear-map" => self.map.clear(),
            "fold" => {
                let (joined, sum, count) = self.folded.take().unwrap_or_default();
                self.folded = Some((joined + &text, sum + n, count + 1));
            }
            _ => {
                let folded = self.folded.as_ref();
                return Some(format!(
                    "{:?} {:?}",
                    folded.map(|folded| &folded.0),
                    folded.map(|folded| folded.1 / folded.2)
                ));
            }
        }
        None
    }
}

#[tokio::test]
async fn every_kind_follows_a_model_at_any_batch_size() {
    let common =
        ["set", "get", "push", "push", "list", "put", "put", "put", "lookup", "remove", "entries", "first", "folded"];
    let rare = ["clear", "replace-list", "remove-while-iterating", "clear-map", "fold"];
    for (seed, batch_rows) in [1, 3, 50, 4096].into_iter().cycle().take(12).enumerate() {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        // A TTL that never ends changes the layout of cells and the path of reads, but no answer.
        let ttl = [None, Some(Ttl::of_millis(10)), Some(Ttl { refresh_on_read: true, ..Ttl::of_millis(10) })][seed / 4];
        let ttls = ["value", "list", "map", "joined"].map(|state| (state.to_owned(), ttl)).into();
        let mut bench =
            Bench::start("probe", BACKENDS[seed % 3 % 2], Settings { ttls, ..batches_of(batch_rows) }).await;
        let mut models = BTreeMap::<String, Model>::new();
        let (mut records, mut expected) = (Vec::new(), Vec::new());
        for _ in 0..1500 {
            let key = format!("k{}", random.u32(..32) >> random.u32(..6));
            let op = *if random.u8(..12) == 0 { random.choice(&rare) } else { random.choice(&common) }.unwrap();
            let length = if random.u8(..30) == 0 { random.usize(..3000) } else { random.usize(..20) };
            let (n, text) = (random.i64(-20..40), random.alphabetic().to_string().repeat(length));
            records.push(serde_json::json!({ "key": key, "op": op, "n": n, "text": text }));
            expected.extend(
                models.entry(key.clone()).or_default().apply(op, n, text).map(|answer| format!("{key} {answer}")),
            );
        }
        let found = bench.feed(0, &records).await.unwrap();
        assert_eq!(found.len(), expected.len(), "seed {seed}");
        found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(*found, expected, "seed {seed}"));
    }
}

#[tokio::test]
async fn plain_calls_are_enough_for_a_guest_with_no_sdk() {
    for backend in BACKENDS {
        let mut bench = Bench::start("raw", backend, Settings::default()).await;
        let expected = [r"k  \x01a  false", r"j  \x01c \x01c\x01! true", r"k a \x01a\x01b \x01b\x01! true"];
        assert_eq!(bench.run("k exercise a; j exercise c; k exercise b").await, expected);
        assert_eq!(bench.watermark(9).await, ["k timer 6 true", "j timer 6 true"]);
    }
}

fn with_ttl(ttl: Ttl) -> Settings {
    Settings {
        ttls: ["value", "list", "map", "joined", "mean"].map(|state| (state.to_owned(), Some(ttl))).into(),
        ..Settings::default()
    }
}

const WRITE_ALL: &str = "k set a; k push a; k put 1 a; k put 2 b; k fold 4 a";
const READ_ALL: &str = "k get; k list; k entries; k folded";
const ALL_GONE: [&str; 4] = ["k -", "k true ", "k true ", "k None None"];

#[tokio::test]
async fn no_call_reveals_what_has_expired() {
    for backend in BACKENDS {
        let mut bench = Bench::start("probe", backend, with_ttl(Ttl::of_millis(10))).await;
        bench.run(WRITE_ALL).await;
        bench.clock(1009).await;
        assert_eq!(bench.run(READ_ALL).await, ["k a", "k false a", "k false 1=a,2=b", "k Some(\"a\") Some(4)"]);
        bench.now.store(1010, std::sync::atomic::Ordering::Relaxed);
        assert_eq!(bench.run(READ_ALL).await, ALL_GONE);
        assert_eq!(bench.run("k fold 8 b; k folded").await, ["k Some(\"b\") Some(8)"]);
    }
}

#[tokio::test]
async fn only_the_reads_that_a_guest_makes_refresh_though_its_sdk_loads_every_key() {
    for backend in BACKENDS {
        let mut bench =
            Bench::start("probe", backend, with_ttl(Ttl { refresh_on_read: true, ..Ttl::of_millis(10) })).await;
        bench.run(&format!("{WRITE_ALL}; k put 3 c; {}", WRITE_ALL.replace("k ", "unread "))).await;
        bench.clock(1009).await;
        bench.run("unread echo x; k get; k list; k first; k lookup 3").await;
        bench.clock(1018).await;
        assert_eq!(bench.run(READ_ALL).await, ["k a", "k false a", "k false 1=a,3=c", "k None None"]);
        assert_eq!(
            bench.run(&READ_ALL.replace("k ", "unread ")).await,
            ALL_GONE.map(|row| row.replace("k ", "unread "))
        );
    }
}

#[tokio::test]
async fn an_expired_accumulator_that_may_be_returned_is_folded_in_and_revived() {
    let mut bench = Bench::start("probe", "heap", with_ttl(Ttl { return_expired: true, ..Ttl::of_millis(10) })).await;
    bench.run(WRITE_ALL).await;
    bench.now.store(1010, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(bench.run("k get; k get; k fold 8 b; k folded").await, ["k a", "k -", "k Some(\"ab\") Some(6)"]);
}

#[tokio::test]
async fn a_timer_sees_event_time_state_as_it_was_at_its_own_time() {
    for backend in BACKENDS {
        let mut bench =
            Bench::start("probe", backend, with_ttl(Ttl { clock: TimeDomain::Event, ..Ttl::of_millis(10) })).await;
        let mut records = ["k set a", "k timer 109", "k timer 110", "k on-timer 0 get"].map(command);
        records.iter_mut().for_each(|record| record["time"] = 100.into());
        assert_eq!(bench.feed(0, &records).await.unwrap(), NOTHING);
        assert_eq!(bench.watermark(5000).await, ["k timer 109", "k a", "k timer 110", "k -"]);
    }
}

#[tokio::test]
async fn settings_that_do_not_fit_the_component_are_refused() {
    let census = component("census").await;
    let refusal = |state: &str, millis| {
        census
            .configure(Settings {
                ttls: [(state.to_owned(), Some(Ttl::of_millis(millis)))].into(),
                ..Settings::default()
            })
            .err()
            .unwrap()
    };
    assert_eq!(refusal("shared", 1), "`shared` is broadcast state, which cannot have a TTL");
    assert_eq!(refusal("restores", 1), "`restores` is split-list state, which cannot have a TTL");
    assert_eq!(refusal("total", 0), "the TTL of `total` must be at least a millisecond");
    assert_eq!(refusal("totl", 1), "there is a TTL for `totl`, but no state of that name");
}

#[tokio::test]
async fn a_guest_reads_its_configuration() {
    for (value, expected) in [
        (None, "k None"),
        (Some("7"), "k Some(7)"),
        (Some("x"), "rejected 0: config `limit`: invalid digit found in string"),
    ] {
        let config = value.map(|value| ("limit".to_owned(), value.to_owned())).into_iter().collect();
        assert_eq!(
            Bench::start("probe", "heap", Settings { config, ..Settings::default() }).await.run("k config").await,
            [expected]
        );
    }
}
