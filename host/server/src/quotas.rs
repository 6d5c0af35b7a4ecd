//! What a tenant may use. `docs/server.md` says what each quota means.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::time::Duration;

use weir_job::{alternatives, parse_duration, parse_size};

use crate::{Kind, Result};

/// The longest record, which is also as much as a chunk should hold.
const LARGEST_REQUEST: usize = 16 << 20;

const DEFAULTS: [(&str, &str); 17] = [
    ("backlog", "64MiB"),
    ("batch-output", "64MiB"),
    ("call-time", "5s"),
    ("compile-memory", "2GiB"),
    ("compile-time", "2m"),
    ("component-size", "64MiB"),
    ("disk", "20GiB"),
    ("guest-memory", "4GiB"),
    ("jobs", "256"),
    ("log-rate", "100"),
    ("readers", "256"),
    ("request-size", "8MiB"),
    ("requests", "64"),
    ("retention", "24h"),
    ("state", "2GiB"),
    ("tasks", "32"),
    ("timers", "20000000"),
];

#[derive(Debug, Clone)]
pub(crate) struct Quotas {
    /// Each as it is written.
    pub texts: BTreeMap<String, String>,
    pub backlog_bytes: u64,
    pub batch_output_bytes: usize,
    pub call_time: Duration,
    pub compile_memory_bytes: usize,
    pub compile_time: Duration,
    pub component_bytes: usize,
    pub threads: usize,
    pub disk_bytes: u64,
    pub guest_memory_bytes: usize,
    pub jobs: usize,
    pub log_lines_per_second: usize,
    pub readers_at_once: usize,
    pub request_bytes: usize,
    pub requests_at_once: usize,
    pub retention: Duration,
    pub state_bytes: u64,
    pub tasks: usize,
    pub timers: u64,
}

impl Quotas {
    /// The defaults, with some changed.
    pub fn with(changed: &BTreeMap<String, String>) -> Result<Self> {
        let mut texts = BTreeMap::from(DEFAULTS.map(|(name, text)| (name.to_owned(), text.to_owned())));
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        texts.insert("cpu".to_owned(), cores.min(4).to_string());
        for (name, text) in changed {
            if texts.insert(name.clone(), text.clone()).is_none() {
                let known = alternatives(name, texts.keys().filter(|known| *known != name).map(String::as_str));
                return Err(Kind::Invalid.because(format!("there is no quota `{name}`; there are {known}")));
            }
        }
        let invalid = |name: &str, problem: String| Kind::Invalid.because(format!("quota `{name}`: {problem}"));
        let time = |name: &str| parse_duration(&texts[name]).map_err(|problem| invalid(name, problem));
        let size_up_to = |name: &str, most: usize| match parse_size(&texts[name]) {
            Ok(size) if size > most => Err(invalid(name, format!("it may be at most {} MiB", most >> 20))),
            size => size.map_err(|problem| invalid(name, problem)),
        };
        let size = |name: &str| size_up_to(name, usize::MAX);
        let count_up_to = |name: &str, most: usize| {
            let count = texts[name].parse().ok().filter(|count| (1..=most).contains(count));
            count.ok_or_else(|| invalid(name, format!("`{}` is not a number from 1 to {most}", texts[name])))
        };
        let count = |name: &str| count_up_to(name, 1_000_000_000_000);
        Ok(Self {
            backlog_bytes: size("backlog")? as u64,
            batch_output_bytes: size("batch-output")?,
            call_time: time("call-time")?,
            compile_memory_bytes: size("compile-memory")?,
            compile_time: time("compile-time")?,
            component_bytes: size_up_to("component-size", weir_operator::Runtime::MAX_COMPONENT_BYTES)?,
            threads: count_up_to("cpu", 1024)?,
            disk_bytes: size("disk")? as u64,
            guest_memory_bytes: size("guest-memory")?,
            jobs: count("jobs")?,
            log_lines_per_second: count("log-rate")?,
            readers_at_once: count("readers")?,
            request_bytes: size_up_to("request-size", LARGEST_REQUEST)?,
            requests_at_once: count("requests")?,
            retention: time("retention")?,
            state_bytes: size("state")? as u64,
            tasks: count("tasks")?,
            timers: count("timers")? as u64,
            texts,
        })
    }

    /// A quota for a message, as in "the `disk` quota of 20GiB".
    pub fn named(&self, name: &str) -> String {
        format!("the `{name}` quota of {}", self.texts[name])
    }
}
