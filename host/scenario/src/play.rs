//! Plays a scenario's steps, and notes all that each one gives.

use std::collections::BTreeMap;
use std::num::NonZero;

use weir_job::{BackendName, BadRecord, Components, Control, Effects, Error, Job, Overrides, Rehearsal, Result};
use weir_state::{Scope, StateId, StateKind, StateSpec, Store};

use crate::file::{Action, Step};
use crate::{Scenario, json};

/// How a job is set up for one stretch between restarts.
#[derive(Clone, Copy)]
pub(crate) struct Setup {
    pub parallelism: usize,
    /// The job's own, if this is 0.
    pub batch_size: usize,
    pub backend: BackendName,
}

/// A way of playing a scenario.
#[derive(Clone)]
pub(crate) struct Way {
    /// Each restart goes on to the next.
    pub setups: Vec<Setup>,
    pub restarts_before_each_step: bool,
    pub fresh_instances: bool,
}

/// What a step has given. Rows and state are in canonical form.
#[derive(Default)]
pub(crate) struct Observed {
    pub rows: BTreeMap<String, Vec<String>>,
    pub bad_records: Vec<BadRecord>,
    pub log: Vec<String>,
    /// Each state's content after the step, by `OPERATOR.STATE`.
    pub state: BTreeMap<String, (StateKind, String)>,
    /// Why the job stopped, if it did. No step follows.
    pub error: Option<Error>,
}

impl Way {
    pub fn plain(scenario: &Scenario) -> Self {
        let parallelism = scenario.parallelism.map_or(1, NonZero::get);
        let setup = Setup { parallelism, batch_size: 0, backend: BackendName::Heap };
        Self { setups: vec![setup], restarts_before_each_step: false, fresh_instances: false }
    }

    pub fn flags(&self, restarts: usize) -> Overrides {
        let Setup { parallelism, batch_size, backend } = self.setups[restarts % self.setups.len()];
        Overrides {
            parallelism: NonZero::new(parallelism),
            batch_size: NonZero::new(batch_size),
            backend: Some(backend),
            fresh_instances: self.fresh_instances,
            verbose: true,
            is_rehearsal: true,
            ..Overrides::default()
        }
    }
}

pub(crate) async fn play(
    scenario: &Scenario,
    steps: &[Step],
    way: &Way,
    components: &dyn Components,
) -> Result<Vec<Observed>> {
    let mut rehearsal = Rehearsal::new(scenario.clock);
    let mut starts = 0..;
    let mut start = async |rehearsal: &mut Rehearsal| {
        let flags = way.flags(starts.next().expect("the range is endless"));
        rehearsal.start(Job::load(&scenario.job, flags, components).await?).await
    };
    start(&mut rehearsal).await?;

    let mut observed = Vec::new();
    for step in steps {
        let played = async {
            if way.restarts_before_each_step {
                start(&mut rehearsal).await?;
            }
            match &step.action {
                Action::Nothing => {}
                Action::Send { input, name, records } => rehearsal.send(input, name, records.clone()).await?,
                Action::Watermark(watermark) => rehearsal.advance_watermark(*watermark).await?,
                Action::Advance(millis) => rehearsal.advance_clock(*millis).await?,
                Action::Restart => start(&mut rehearsal).await?,
                Action::Finish => return rehearsal.finish().await.map(|()| BTreeMap::new()),
            }
            read_state(rehearsal.control()?).await
        };
        let (state, error) = played.await.map_or_else(|error| (BTreeMap::new(), Some(error)), |state| (state, None));
        let (effects, has_stopped) = (rehearsal.take_effects(), error.is_some());
        if effects.is_cut() {
            return Err(
                scenario.invalid(step, &format!("the step gives over {} MiB of output", Effects::MOST_BYTES >> 20))
            );
        }
        observed.push(Observed {
            rows: effects.outputs.into_iter().map(|(output, lines)| (output, json::rows(&lines))).collect(),
            bad_records: effects.bad_records,
            log: effects.log.into_iter().map(|line| line.message).collect(),
            state,
            error,
        });
        if has_stopped {
            break;
        }
    }
    Ok(observed)
}

/// What one task holds of one state: each key or none, each window or none, and the content.
type Cells = Vec<((String, Option<i64>), String)>;

async fn read_state(control: &Control) -> Result<BTreeMap<String, (StateKind, String)>> {
    let tasks = control.visit(|id, operator| {
        // The host's own states come after those that the component declares.
        let specs = operator.descriptor().states.clone();
        let read = |(state, spec): (u32, StateSpec)| {
            let cells = read_cells(operator.store_mut(), StateId(state), spec.kind).map_err(Error::in_operator(id))?;
            Ok((format!("{id}.{}", spec.name), spec.kind, cells))
        };
        Some((0..).zip(specs).map(read).collect::<Result<Vec<_>>>())
    });
    let mut states = BTreeMap::<_, (_, Cells)>::new();
    for task in tasks.await? {
        for (name, kind, cells) in task? {
            states.entry(name).or_insert((kind, Vec::new())).1.extend(cells);
        }
    }
    Ok(states.into_iter().map(|(name, (kind, cells))| (name, (kind, whole_state(kind, cells)))).collect())
}

fn read_cells(store: &mut Store, state: StateId, kind: StateKind) -> weir_state::Result<Cells> {
    if !kind.is_keyed() {
        let content = store.content(state, Scope::Task, usize::MAX)?;
        return Ok(content.map(|content| (Default::default(), content.json)).into_iter().collect());
    }
    let (mut scan, mut cells) = (store.scan_keys(state)?, Vec::new());
    for stored in store.next_keys(&mut scan, usize::MAX)? {
        let place = (String::from_utf8_lossy(&stored.key).into_owned(), stored.window);
        cells.extend(store.content(state, stored.scope(), usize::MAX)?.map(|content| (place, content.json)));
    }
    Ok(cells)
}

/// Keyed state is an object, with a list for the windows of a key. The tasks' lists are joined.
fn whole_state(kind: StateKind, mut cells: Cells) -> String {
    let json = match kind {
        StateKind::Broadcast => cells.pop().map_or("{}".to_owned(), |(_, map)| map),
        StateKind::SplitList | StateKind::UnionList => {
            format!("[{}]", cells.iter().map(|(_, list)| &list[1..list.len() - 1]).collect::<Vec<_>>().join(","))
        }
        _ => {
            cells.sort();
            let member = |own: &[((String, Option<i64>), String)]| {
                let ((key, window), _) = &own[0];
                let contents = own.iter().map(|(_, content)| content.as_str()).collect::<Vec<_>>().join(",");
                format!("{}:{}", json::quoted(key), if window.is_some() { format!("[{contents}]") } else { contents })
            };
            format!("{{{}}}", cells.chunk_by(|a, b| a.0.0 == b.0.0).map(member).collect::<Vec<_>>().join(","))
        }
    };
    json::canonical(&json).unwrap_or(json)
}
