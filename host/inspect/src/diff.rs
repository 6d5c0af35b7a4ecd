//! Which keys differ between two checkpoints, whatever their parallelisms and backends.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_state::{KeyGroup, Scope, Store, shown_key};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::checkpoint::{Column, Fetched, blocking, fetch_ahead};
use crate::{Checkpoint, Result, Scratch};

/// About how much of a value a change shows.
const SHOWN_BYTES: usize = 200;

/// What differs between two checkpoints. TTL stamps alone make no difference.
#[derive(Debug, Serialize, Deserialize)]
pub struct Diff {
    /// The checkpoint that is compared from.
    pub from: u64,
    /// The one that is compared with it.
    pub to: u64,
    /// Each state that either holds anything of.
    pub states: Vec<StateDiff>,
}

/// How many keys or windows of one state differ.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StateDiff {
    /// The operator's id.
    pub operator: String,
    /// The state, or the timers.
    pub state: String,
    /// Those that only the second checkpoint has.
    pub added: u64,
    /// Those that only the first has.
    pub removed: u64,
    /// Those that both have, with different contents.
    pub changed: u64,
    /// The rest.
    pub unchanged: u64,
    /// Some of the differences.
    pub examples: Vec<Change>,
}

/// One key or window that differs.
#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    /// The key, unless the state belongs to a task.
    pub key: Option<String>,
    /// The number of the window.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<i64>,
    /// The start of what the first checkpoint holds, as text.
    pub before: Option<String>,
    /// The start of what the second holds.
    pub after: Option<String>,
}

/// One column of one task's store, if the checkpoint has that.
type Side<'a> = Option<(&'a mut Store, Column)>;

impl Checkpoint {
    /// What differs in `later`, with up to `examples` keys of each state.
    pub async fn diff(&self, later: &Self, examples: usize, scratch: &Scratch) -> Result<Diff> {
        let sides = [self.fetch(scratch, |_| true).await?, later.fetch(scratch, |_| true).await?];
        let compare = move || {
            let ids: BTreeSet<_> = sides.iter().flat_map(|side| side.operators.keys()).collect();
            let mut states = Vec::new();
            for id in ids {
                let found = compare_operator(id, &sides, examples)?.into_values();
                states.extend(found.filter(|state| state.added + state.removed + state.changed + state.unchanged > 0));
            }
            Ok(states)
        };
        Ok(Diff { from: self.manifest.id, to: later.manifest.id, states: blocking(compare).await? })
    }
}

/// Goes through the key groups with one store of each checkpoint open at a time.
fn compare_operator(id: &str, sides: &[Fetched; 2], examples: usize) -> Result<BTreeMap<String, StateDiff>> {
    let (mut diffs, mut stores, mut group) = (BTreeMap::new(), [None::<Store>, None], KeyGroup(0));
    while group.0 < KeyGroup::COUNT {
        for (store, side) in stores.iter_mut().zip(sides) {
            if store.as_ref().is_none_or(|store| !store.task().groups().contains(&group)) {
                let task = side.operators.get(id).and_then(|tasks| tasks.get(group.owner(tasks.len())));
                *store = task.map(|task| side.open(task)).transpose()?;
            }
        }
        let end =
            stores.iter().flatten().map(|store| store.task().groups().end).min().unwrap_or(KeyGroup(KeyGroup::COUNT));
        let columns = stores.each_ref().map(|store| BTreeMap::from_iter(store.iter().flat_map(Column::all)));
        for name in columns.iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
            let new_diff = || StateDiff { operator: id.to_owned(), state: name.clone(), ..StateDiff::default() };
            let [old, new] = &mut stores;
            let (old, new) =
                (old.as_mut().zip(columns[0].get(name).copied()), new.as_mut().zip(columns[1].get(name).copied()));
            diffs.entry(name.clone()).or_insert_with(new_diff).compare(old, new, group..end, examples)?;
        }
        group = end;
    }
    Ok(diffs)
}

impl StateDiff {
    fn compare(
        &mut self,
        mut old: Side<'_>,
        mut new: Side<'_>,
        groups: Range<KeyGroup>,
        examples: usize,
    ) -> Result<()> {
        for_each_key_of(&mut old, &mut new, &groups, |old, new, scope| match digest(old, scope)? {
            None => Ok(()),
            before => self.note([before, digest(new, scope)?], old, new, scope, examples),
        })?;
        for_each_key_of(&mut new, &mut old, &groups, |new, old, scope| match digest(old, scope)? {
            None => self.note([None, digest(new, scope)?], old, new, scope, examples),
            Some(_) => Ok(()),
        })?;
        let digests = [digest(&mut old, Scope::Task)?, digest(&mut new, Scope::Task)?];
        self.note(digests, &mut old, &mut new, Scope::Task, examples)
    }

    fn note(
        &mut self,
        [before, after]: [Option<u64>; 2],
        old: &mut Side<'_>,
        new: &mut Side<'_>,
        scope: Scope<'_>,
        examples: usize,
    ) -> Result<()> {
        *match (before, after) {
            (None, None) => return Ok(()),
            (None, Some(_)) => &mut self.added,
            (Some(_), None) => &mut self.removed,
            _ if before == after => &mut self.unchanged,
            _ => &mut self.changed,
        } += 1;
        if before != after && self.examples.len() < examples {
            let (key, window) = match scope {
                Scope::Key(key) => (Some(shown_key(key)), None),
                Scope::Window(key, number) => (Some(shown_key(key)), Some(number)),
                Scope::Task => (None, None),
            };
            self.examples.push(Change { key, window, before: shown(old, scope)?, after: shown(new, scope)? });
        }
        Ok(())
    }
}

/// Calls `each` on those keys of one side that are in `groups`, once both sides have them at hand.
fn for_each_key_of(
    side: &mut Side<'_>,
    other: &mut Side<'_>,
    groups: &Range<KeyGroup>,
    mut each: impl FnMut(&mut Side<'_>, &mut Side<'_>, Scope<'_>) -> Result<()>,
) -> Result<()> {
    let Some((store, column)) = side else { return Ok(()) };
    column.for_each_batch(store, |store, mut keys| {
        keys.retain(|key| groups.contains(&KeyGroup::of(&key.key)));
        fetch_ahead(store, &keys)?;
        other.iter_mut().try_for_each(|(store, _)| fetch_ahead(store, &keys))?;
        let mut side = Some((store, *column));
        keys.iter().try_for_each(|key| each(&mut side, other, key.scope()))
    })
}

/// A hash of what the column holds for a scope, unless that is nothing.
fn digest(side: &mut Side<'_>, scope: Scope<'_>) -> Result<Option<u64>> {
    let mut hash = None;
    let mut add = |bytes: &[u8]| hash = Some(xxh3_64_with_seed(bytes, hash.unwrap_or(0)));
    match (side, scope) {
        (Some((store, Column::State(state))), _) => {
            store.items(*state, scope, |item| {
                add(item.key);
                add(item.value);
                Continue(())
            })?;
        }
        (Some((store, Column::Timers(domain))), Scope::Key(key)) => {
            store.timers_of(*domain, key, |timer| {
                add(&timer.time.0.to_le_bytes());
                add(timer.window.map(i64::to_le_bytes).as_slice().as_flattened());
                Continue(())
            })?;
        }
        _ => {}
    }
    Ok(hash)
}

fn shown(side: &mut Side<'_>, scope: Scope<'_>) -> Result<Option<String>> {
    let (mut text, is_cut) = match (side, scope) {
        (Some((store, Column::State(state))), _) => {
            store.content(*state, scope, SHOWN_BYTES)?.map(|content| (content.json, content.is_cut)).unwrap_or_default()
        }
        (Some((store, Column::Timers(domain))), Scope::Key(key)) => {
            let mut times = Vec::new();
            store.timers_of(*domain, key, |timer| {
                times.push(timer.time.to_string());
                if times.len() * "1970-01-01T00:00:00Z".len() > SHOWN_BYTES { Break(()) } else { Continue(()) }
            })?;
            (times.join(", "), false)
        }
        _ => return Ok(None),
    };
    if is_cut || text.len() > SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(SHOWN_BYTES));
        text.push('…');
    }
    Ok(Some(text).filter(|text| !text.is_empty()))
}
