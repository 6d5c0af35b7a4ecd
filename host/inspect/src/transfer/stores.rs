//! Checks each line of an import against its operator, and puts it in the right store.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use weir_checkpoint::{Manifest, StoredTask};
use weir_job::{JobState, Windows, listed};
use weir_records::{Decoder, Timestamp};
use weir_state::{Backend, Clocks, Item, KeyGroup, Scope, StateId, StateKind, StateSpec, Store, TimeDomain, Timer};
use weir_state::{key_json, value_json};

use super::{Line, values};
use crate::Result;
use crate::checkpoint::Column;

const LARGEST_VALUE: usize = 64 << 20;
/// What the host keeps of an open session: its number and its start.
const SESSION_BYTES: usize = 16;

/// Why a line has not been added.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Line(String),
    #[error(transparent)]
    Store(#[from] weir_state::Error),
}

type Checked<T> = std::result::Result<T, Refusal>;

fn require(holds: bool, problem: &str) -> Checked<()> {
    if holds { Ok(()) } else { Err(Refusal::Line(problem.to_owned())) }
}

fn in_field(name: &str) -> impl Fn(String) -> Refusal {
    move |problem| Refusal::Line(format!("`{name}`: {problem}"))
}

/// Adds one line's item or timer to the stores.
pub(super) fn add(operators: &mut BTreeMap<String, Operator>, text: &[u8]) -> Checked<()> {
    let line: Line = serde_json::from_slice(text).map_err(|error| {
        let message = error.to_string();
        Refusal::Line(message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem).to_owned())
    })?;
    let id = line.operator.clone().or_else(|| operators.keys().next().cloned().filter(|_| operators.len() == 1));
    let Some(operator) = id.and_then(|id| operators.get_mut(&id)) else {
        return Err(in_field("operator")(format!("expected one of {}", listed(operators.keys().map(String::as_str)))));
    };
    let key = line.key.as_deref().map(|key| values::plain(key).filter(|key| key.len() <= Decoder::MAX_KEY_BYTES));
    let key =
        key.map(|key| key.ok_or_else(|| in_field("key")("expected a string of at most 64 KiB".into()))).transpose()?;
    match (&line.state, line.timer, key.as_deref().map(str::as_bytes)) {
        (Some(state), None, key) => operator.add_item(state, key, &line),
        (None, Some(domain), Some(key)) => operator.add_timer(domain, key, &line),
        _ => require(false, "a line needs a `state`, or else a `timer` and a `key`"),
    }
}

/// One operator's stores, as they are being filled.
pub(super) struct Operator {
    pub stores: Vec<Store>,
    windows: Option<Windows>,
}

impl Operator {
    pub fn all(manifest: &Manifest<JobState>, backend: &Backend) -> Result<BTreeMap<String, Self>> {
        backend.expect_stores(manifest.operators.values().map(Vec::len).sum());
        let open = |StoredTask { saved, .. }: &StoredTask| {
            let mut store = Store::open(saved.states.clone(), backend, saved.task)?;
            store.advance(saved.clocks);
            Ok(store)
        };
        let operator = |(id, tasks): (&String, &Vec<StoredTask>)| {
            Ok((
                id.clone(),
                Self { stores: tasks.iter().map(open).collect::<Result<_>>()?, windows: manifest.job.windows(id) },
            ))
        };
        manifest.operators.iter().map(operator).collect()
    }

    /// Says what is wrong with the first window that holds state, but that would never fire or be freed.
    pub fn find_stranded_window(&mut self) -> Result<Option<String>> {
        let Some(windows) = self.windows else { return Ok(None) };
        let (count, needs) = match windows {
            Windows::Count(size) => (Some(size), "a `#count` that falls within it"),
            Windows::Sessions => (None, "a timer and a `#sessions` entry"),
            Windows::Periodic => (None, "a timer"),
        };
        let mut problem = None;
        for store in &mut self.stores {
            let (specs, own) = (store.specs().to_vec(), StateId(store.specs().len().saturating_sub(1) as u32));
            for (state, _) in (0..).map(StateId).zip(&specs).filter(|(_, spec)| spec.kind.is_keyed()) {
                Column::State(state).for_each_key(store, |store, stored| {
                    let Some(window) = stored.window.filter(|_| problem.is_none()) else { return Ok(()) };
                    let is_known = !matches!(windows, Windows::Sessions)
                        || store.content(own, Scope::Key(&stored.key), 1)?.is_some();
                    if !is_known || !store.open_windows(&stored.key, count)?.contains(&window) {
                        let key = String::from_utf8_lossy(&stored.key);
                        problem = Some(format!("window {window} of key `{key}` would never close; it needs {needs}"));
                    }
                    Ok(())
                })?;
            }
        }
        Ok(problem)
    }

    fn owner(&self, key: &[u8]) -> usize {
        KeyGroup::of(key).owner(self.stores.len())
    }

    fn add_timer(&mut self, domain: TimeDomain, key: &[u8], line: &Line) -> Checked<()> {
        require(!matches!(self.windows, Some(Windows::Count(_))), "count windows have no timers")?;
        require(
            line.window.is_some() == self.windows.is_some(),
            "a timer has a `window` just if its operator has windows",
        )?;
        let time =
            line.time.as_deref().map_or(Err("a timer needs one".to_owned()), values::time).map_err(in_field("time"))?;
        let owner = self.owner(key);
        let store = &mut self.stores[owner];
        let slot = store.open_slots([Scope::Key(key)])?[0];
        store.register_timer(domain, slot, Timer { time, window: line.window })?;
        Ok(store.commit()?)
    }

    fn add_item(&mut self, name: &str, key: Option<&[u8]>, line: &Line) -> Checked<()> {
        let specs = self.stores[0].specs();
        let Some((state, spec)) = (0..).map(StateId).zip(specs).find(|(_, spec)| spec.name == name) else {
            return Err(in_field("state")(format!("expected one of {}", listed(specs.iter().map(|spec| &*spec.name)))));
        };
        let (scope, tasks) = self.place(spec, key, line)?;
        let value = bytes("value", &line.value, &line.value_base64, |json| values::value(&spec.value, json))?;
        let entry =
            spec.key.map(|of| bytes("entry", &line.entry, &line.entry_base64, |json| values::map_key(of, json)));
        let entry = entry.transpose()?.unwrap_or_default();
        require(spec.key.is_some() || line.entry.is_none(), "only a map has an `entry`")?;
        require(
            value.len() <= LARGEST_VALUE && entry.len() <= Decoder::MAX_KEY_BYTES,
            "the value or the entry is too long",
        )?;
        require(value_json(&spec.value, &value).is_some(), "`value_base64` is no value of the state's type")?;
        require(
            spec.key.is_none_or(|of| key_json(of, &entry).is_some()),
            "`entry_base64` is no key of the map's type",
        )?;
        require(name != "#sessions" || value.len() == SESSION_BYTES, "this is not the value of a session")?;
        let stamp = stamp(spec, line, self.stores[tasks.start].clocks())?;
        let newest = line.newest_stamp.as_deref().map(values::time).transpose().map_err(in_field("newest_stamp"))?;
        for store in &mut self.stores[tasks] {
            let slot = store.open_slots([scope])?[0];
            store.put_item(state, slot, Item { key: &entry, value: &value, stamp, newest })?;
            store.commit()?;
        }
        Ok(())
    }

    /// What an item belongs to, and the tasks that get it.
    fn place<'a>(
        &self,
        spec: &StateSpec,
        key: Option<&'a [u8]>,
        line: &Line,
    ) -> Checked<(Scope<'a>, std::ops::Range<usize>)> {
        let is_in_window = self.windows.is_some() && spec.kind.is_keyed() && !spec.name.starts_with('#');
        require(
            line.window.is_some() == is_in_window,
            "a keyed state has a `window` just if its operator has windows",
        )?;
        require(key.is_some() == spec.kind.is_keyed(), "a state has a `key` just if it is keyed")?;
        let (scope, task) = match key {
            Some(key) => (line.window.map_or(Scope::Key(key), |window| Scope::Window(key, window)), self.owner(key)),
            None if spec.kind == StateKind::Broadcast => return Ok((Scope::Task, 0..self.stores.len())),
            None => (Scope::Task, line.task.unwrap_or(0) % self.stores.len()),
        };
        Ok((scope, task..task + 1))
    }
}

/// The bytes of a field that is given as JSON or in base64.
fn bytes(
    name: &str,
    json: &Option<Box<RawValue>>,
    base64: &Option<String>,
    decode: impl Fn(&RawValue) -> std::result::Result<Vec<u8>, String>,
) -> Checked<Vec<u8>> {
    match (json, base64) {
        (Some(json), None) => decode(json),
        (None, Some(text)) => values::base64(text),
        _ => Err(format!("expected either this or `{name}_base64`")),
    }
    .map_err(in_field(name))
}

/// An item's stamp. Without one, its life starts now, as when a TTL is switched on.
fn stamp(spec: &StateSpec, line: &Line, clocks: Clocks) -> Checked<Option<Timestamp>> {
    let stamp = match (spec.ttl.map(|ttl| ttl.clock), &line.stamp) {
        (None, _) => return Ok(None),
        (_, Some(stamp)) => values::time(stamp).map_err(in_field("stamp"))?,
        (Some(TimeDomain::Processing), None) => clocks.now,
        (Some(TimeDomain::Event), None) => clocks.newest_event.max(clocks.watermark),
    };
    require(
        stamp != Timestamp::MIN,
        "the state's TTL is on event time and the job has none yet, so the line needs a `stamp`",
    )?;
    Ok(Some(stamp))
}
