//! Tests of the operator host, with the real components of `tests/guests`.

mod broadcast;
mod failures;
mod sandbox;
mod state;
mod timers;
mod windows;

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::Mutex;
use weir_operator::records::{Decoder, Format, JsonEncoder, Projection, TimeParser, Timestamp};
use weir_operator::state::{Backend, Store, Task};
use weir_operator::{Batch, Blueprint, Component, Effects, Error, Limits, Operator, Origin, Runtime, Settings};

const BACKENDS: [&str; 2] = ["heap", "rocksdb"];

fn build(guest: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests").join(guest);
    std::fs::read(weir_build::Project::open(&folder).unwrap().build().unwrap()).unwrap()
}

async fn component(guest: &'static str) -> Component {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new(None).unwrap());
    static LOADED: LazyLock<Mutex<HashMap<&str, Component>>> = LazyLock::new(Mutex::default);
    let mut loaded = LOADED.lock().await;
    if !loaded.contains_key(guest) {
        loaded.insert(guest, RUNTIME.load(build(guest), Limits::default()).await.unwrap());
    }
    loaded[guest].clone()
}

/// An operator, and all that has come out of it.
struct Bench {
    blueprint: Blueprint,
    operator: Operator,
    now: Arc<AtomicI64>,
    /// Each row as its values with spaces between, each late row, and each rejection.
    seen: Vec<String>,
    origins: Vec<Origin>,
    _folder: TempDir,
}

/// A record for the guests that take commands: `KEY OP [NUMBER] [TEXT]`.
fn command(line: &str) -> Value {
    let mut words = line.split(' ').peekable();
    let (key, op) = (words.next(), words.next());
    let number = words.next_if(|word| word.parse::<i64>().is_ok());
    json!({ "key": key, "op": op, "n": number, "text": words.next().or(number) })
}

impl Bench {
    async fn start(guest: &'static str, backend: &str, settings: Settings) -> Self {
        let blueprint = component(guest).await.configure(settings).unwrap();
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let backend = if backend == "heap" { Backend::heap(None) } else { Backend::rocksdb(folder.path(), 64 << 10) };
        let store = Store::open(blueprint.states().to_vec(), &backend, Task::ONLY).unwrap();
        let now = Arc::new(AtomicI64::new(1000));
        let clock = Arc::clone(&now);
        let operator = Operator::start(&blueprint, store, Arc::new(move || Timestamp(clock.load(Relaxed))));
        Self { blueprint, operator, now, seen: Vec::new(), origins: Vec::new(), _folder: folder }
    }

    /// Runs commands, which are separated by `;`, as one batch. It gives what came out.
    async fn run(&mut self, commands: &str) -> Vec<String> {
        self.try_run(commands).await.unwrap()
    }

    async fn try_run(&mut self, commands: &str) -> Result<Vec<String>, Error> {
        self.feed(0, &commands.split("; ").map(command).collect::<Vec<_>>()).await
    }

    /// Passes records as one batch, with their `key`, and their `time` and `watermark` where they have them.
    async fn feed(&mut self, input: usize, records: &[Value]) -> Result<Vec<String>, Error> {
        let described = self.blueprint.descriptor().inputs[input].clone();
        let mut projection = Projection::default();
        let positions: Vec<_> = described.fields.iter().map(|field| projection.field(field)).collect();
        let key = projection.key("key");
        let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
        let decoded =
            Decoder::new(projection, TimeParser::default()).decode(&Format::JsonLines, lines.as_bytes()).unwrap();
        assert_eq!(decoded.bad, []);
        let times = |field: &str| -> Vec<_> {
            records.iter().map(|record| record[field].as_i64().map_or(Timestamp::MIN, Timestamp)).collect()
        };
        let (columns, rows) = (decoded.table.columns(), Vec::from_iter(0..records.len() as u32));
        let mut batch = Batch {
            input,
            columns: positions.iter().map(|&position| &columns[position]).collect(),
            keys: (!described.broadcast).then(|| &columns[key]),
            times: &times("time"),
            watermarks: &times("watermark"),
            rows: &rows,
        };
        while let Some(effects) = self.operator.process(&mut batch).await? {
            self.note(effects);
        }
        self.settle().await
    }

    async fn watermark(&mut self, watermark: i64) -> Vec<String> {
        self.operator.advance_watermark(Timestamp(watermark));
        self.settle().await.unwrap()
    }

    async fn clock(&mut self, now: i64) -> Vec<String> {
        self.now.store(now, Relaxed);
        self.settle().await.unwrap()
    }

    async fn settle(&mut self) -> Result<Vec<String>, Error> {
        while let Some(effects) = self.operator.fire_timers().await? {
            self.note(effects);
        }
        Ok(std::mem::take(&mut self.seen))
    }

    fn note(&mut self, effects: Effects) {
        self.seen.extend(effects.late.iter().map(|row| format!("late {row}")));
        self.seen.extend(effects.rejected.map(|rejected| format!("rejected {}: {}", rejected.row, rejected.cause)));
        for emitted in effects.emitted {
            let (fields, mut lines) = (&self.blueprint.descriptor().outputs[emitted.output].fields, Vec::new());
            JsonEncoder::new(fields).encode(&emitted.table, &mut lines);
            for row in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().map(Result::unwrap) {
                let values = fields.iter().map(|field| &row[&field.name]);
                self.seen.push(
                    values
                        .map(|value| value.as_str().map_or(value.to_string(), str::to_owned))
                        .collect::<Vec<_>>()
                        .join(" "),
                );
            }
            self.origins.extend(emitted.origins());
        }
    }
}

fn batches_of(batch_rows: usize) -> Settings {
    Settings { batch_rows, ..Settings::default() }
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

const NOTHING: [&str; 0] = [];
