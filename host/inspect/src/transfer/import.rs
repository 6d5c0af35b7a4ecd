//! Makes a savepoint from JSON lines.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

use serde_json::value::RawValue;
use weir_checkpoint::{Manifest, Storage, StoredTask};
use weir_job::{Job, JobState, Windows, Workspace, listed};
use weir_records::{Decoder, Timestamp};
use weir_state::{
    Backend, Clocks, Item, KeyGroup, Saved, SavedFormat, SavedTask, Scope, StateId, StateKind, StateSpec,
};
use weir_state::{Store, Task, TimeDomain, Timer};

use super::{Header, Line, values};
use crate::checkpoint::blocking;
use crate::{Error, Result, Scratch};

/// The largest value, with room to be written in base64.
const LONGEST_LINE: u64 = 128 << 20;
const LARGEST_VALUE: usize = 64 << 20;
/// What the host keeps of an open session: its number and its start.
const SESSION_BYTES: usize = 16;

/// Writes the lines' state to a new savepoint at `target`, and gives that and how many items and timers it has.
///
/// The lines start with an export's header, or else they seed a `job` that has read nothing by the time given.
pub async fn import(
    lines: impl BufRead + Send + 'static,
    job: Option<(&Job, Timestamp)>,
    target: &str,
    scratch: &Scratch,
) -> Result<(Manifest<JobState>, u64)> {
    let workspace = Workspace::create(scratch.folder.as_deref(), None)?;
    let (folder, backend) = (workspace.path(), scratch.backend.in_directory(workspace.path()));
    let (seed, own_backend) = (job.map(|(job, now)| unstarted(job, now)), backend.clone());
    let (mut manifest, snapshots, count) = blocking(move || load(lines, seed, &own_backend, &folder)).await?;
    // It is not the savepoint that was exported, and a job that started from that one must not take it for the same.
    manifest.run = format!("{:016x}", fastrand::u64(..));
    let target = Storage::open(target)?;
    weir_checkpoint::check_vacant(&target).await?;
    Ok((weir_checkpoint::write_snapshots(snapshots, manifest, &target, &workspace.path(), &backend).await?, count))
}

fn unstarted(job: &Job, now: Timestamp) -> Manifest<JobState> {
    let operators = job.operators().map(|(id, blueprint)| {
        let saved = Saved {
            task: Task::ONLY,
            clocks: Clocks { now, ..Clocks::START },
            fired: [Timestamp::MIN; 2],
            states: blueprint.states().to_vec(),
            format: SavedFormat::Log,
            files: Vec::new(),
            is_continuation: false,
        };
        (id.to_owned(), vec![StoredTask { saved, objects: Vec::new() }])
    });
    Manifest {
        id: 0,
        run: String::new(),
        earlier: Vec::new(),
        attachments: BTreeMap::new(),
        operators: operators.collect(),
        job: JobState::of(job).detached(),
    }
}

type Snapshots = BTreeMap<String, Vec<SavedTask>>;

fn load(
    mut lines: impl BufRead,
    seed: Option<Manifest<JobState>>,
    backend: &Backend,
    folder: &Path,
) -> Result<(Manifest<JobState>, Snapshots, u64)> {
    let (mut text, mut number) = (Vec::new(), 0);
    let mut next = |text: &mut Vec<u8>| -> Result<Option<u64>> {
        loop {
            text.clear();
            number += 1;
            match lines.by_ref().take(LONGEST_LINE).read_until(b'\n', text)? as u64 {
                0 => return Ok(None),
                LONGEST_LINE => return Err(Error::BadLine { line: number, problem: "it is too long".to_owned() }),
                _ if !text.trim_ascii().is_empty() => return Ok(Some(number)),
                _ => {}
            }
        }
    };
    let mut current = next(&mut text)?;
    let bad_header = |problem: String| Error::BadLine { line: 1, problem };
    let manifest = match (serde_json::from_slice::<Header>(&text), seed) {
        (Err(_), Some(seed)) => seed,
        (Ok(header), None) => {
            current = next(&mut text)?;
            header.manifest().map_err(bad_header)?
        }
        (Ok(_), Some(_)) => {
            return Err(bad_header("an export describes its own job; leave out this line or --job".into()));
        }
        (Err(_), None) => {
            return Err(bad_header(
                "this is not the first line of an export; to seed a job, name it with --job".into(),
            ));
        }
    };

    let (mut operators, mut count) = (Operator::all(&manifest, backend)?, 0);
    while let Some(line) = current {
        add(&mut operators, &text).map_err(|refusal| match refusal {
            Refusal::Line(problem) => Error::BadLine { line, problem },
            Refusal::Store(error) => error.into(),
        })?;
        (count, current) = (count + 1, next(&mut text)?);
    }
    let mut snapshots = Snapshots::new();
    for (number, (id, operator)) in operators.into_iter().enumerate() {
        for (mut store, stored) in operator.stores.into_iter().zip(&manifest.operators[&id]) {
            let directory = folder.join(format!("{number}-{}", store.task().index));
            let saved = Saved { fired: stored.saved.fired, ..store.snapshot(directory.clone()).write()? };
            snapshots.entry(id.clone()).or_default().push(SavedTask { saved, directory, may_share_files: false });
        }
    }
    Ok((manifest, snapshots, count))
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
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

fn add(operators: &mut BTreeMap<String, Operator>, text: &[u8]) -> Checked<()> {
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

struct Operator {
    stores: Vec<Store>,
    windows: Option<Windows>,
}

impl Operator {
    fn all(manifest: &Manifest<JobState>, backend: &Backend) -> Result<BTreeMap<String, Self>> {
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
