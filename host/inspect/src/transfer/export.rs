//! Writes a checkpoint as JSON lines.

use std::io::{self, Write};
use std::ops::ControlFlow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use weir_records::Timestamp;
use weir_state::{Item, Scope, StateId, StateKind, StateSpec, Store, TimeDomain, key_json, value_json};

use super::{END, Header, Line, values};
use crate::checkpoint::{Column, Fetched};
use crate::{Checkpoint, Result, Scratch};

/// A checkpoint that is ready to be written out. A running job may delete its own copy from here on.
pub struct Export {
    header: Header,
    fetched: Fetched,
}

impl Checkpoint {
    /// Fetches all the state, for [`Export::write`].
    pub async fn export(&self, scratch: &Scratch) -> Result<Export> {
        let mut manifest = self.manifest.clone();
        (manifest.job, manifest.attachments) = (manifest.job.detached(), Default::default());
        for task in manifest.operators.values_mut().flatten() {
            (task.saved.files, task.objects) = Default::default();
        }
        Ok(Export { header: Header::of(&manifest), fetched: self.fetch(scratch, |_| true).await? })
    }
}

impl Export {
    /// Writes a line about the checkpoint, and one for each item and timer that has not expired. It blocks.
    pub fn write(self, out: impl Write) -> Result<()> {
        let mut lines = Lines { out: io::BufWriter::with_capacity(64 << 10, out), failure: None };
        _ = lines.write(&self.header);
        for (id, tasks) in &self.fetched.operators {
            for task in tasks {
                lines.write_task(id, &mut self.fetched.open(task)?)?;
            }
        }
        lines.check()?;
        writeln!(lines.out, "{END}")?;
        Ok(lines.out.flush()?)
    }
}

struct Lines<W> {
    out: W,
    /// Why the last line could not be written.
    failure: Option<io::Error>,
}

impl<W: Write> Lines<W> {
    fn write(&mut self, line: &impl Serialize) -> ControlFlow<()> {
        let written = serde_json::to_writer(&mut self.out, line).map_err(io::Error::from);
        self.failure = self.failure.take().or(written.and_then(|()| self.out.write_all(b"\n")).err());
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn check(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn write_task(&mut self, operator: &str, store: &mut Store) -> Result<()> {
        let task = store.task().index;
        for (_, column) in Column::all(store) {
            let line = || Line { operator: Some(operator.to_owned()), ..Line::default() };
            if let Column::State(state) = column {
                match store.specs()[state.0 as usize].kind {
                    StateKind::Broadcast if task > 0 => {}
                    StateKind::Broadcast => self.write_items(store, state, Scope::Task, line())?,
                    _ => self.write_items(store, state, Scope::Task, Line { task: Some(task), ..line() })?,
                }
            }
            column.for_each_key(store, |store, key| {
                let line = Line { key: Some(text(String::from_utf8_lossy(&key.key))), window: key.window, ..line() };
                match column {
                    Column::State(state) => self.write_items(store, state, key.scope(), line),
                    Column::Timers(domain) => self.write_timers(store, domain, &key.key, line),
                }
            })?;
        }
        Ok(())
    }

    fn write_items(&mut self, store: &mut Store, state: StateId, scope: Scope<'_>, mut line: Line) -> Result<()> {
        let spec = store.specs()[state.0 as usize].clone();
        line.state = Some(spec.name.clone());
        store.items(state, scope, |item| {
            line.fill(&spec, item);
            self.write(&line)
        })?;
        self.check()
    }

    fn write_timers(&mut self, store: &mut Store, domain: TimeDomain, key: &[u8], mut line: Line) -> Result<()> {
        store.timers_of(domain, key, |timer| {
            (line.timer, line.time, line.window) = (Some(domain), Some(text(timer.time)), timer.window);
            self.write(&line)
        })?;
        self.check()
    }
}

impl Line {
    fn fill(&mut self, spec: &StateSpec, item: Item<'_>) {
        (self.value, self.value_base64) =
            exactly(item.value, value_json(&spec.value, item.value), |json| values::value(&spec.value, json));
        if let Some(of) = spec.key {
            (self.entry, self.entry_base64) =
                exactly(item.key, key_json(of, item.key), |json| values::map_key(of, json));
        }
        self.stamp = item.stamp.map(text);
        // A map's newest stamp may be that of an entry which has gone. On event time it still decides later stamps.
        let matters = spec.kind == StateKind::Map && spec.ttl.is_some_and(|ttl| ttl.clock == TimeDomain::Event);
        self.newest_stamp = item.newest.filter(|&newest: &Timestamp| matters && Some(newest) != item.stamp).map(text);
    }
}

/// The JSON if it reads back as the very same bytes, and otherwise those in base64.
fn exactly(
    bytes: &[u8],
    json: Option<String>,
    read_back: impl Fn(&RawValue) -> std::result::Result<Vec<u8>, String>,
) -> (Option<Box<RawValue>>, Option<String>) {
    match json.and_then(|json| RawValue::from_string(json).ok()) {
        Some(json) if read_back(&json).is_ok_and(|read| read == bytes) => (Some(json), None),
        _ => (None, Some(BASE64_STANDARD.encode(bytes))),
    }
}

fn text(shown: impl ToString) -> Box<RawValue> {
    to_raw_value(&shown.to_string()).expect("a string is JSON")
}
