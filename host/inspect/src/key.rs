//! All that one key holds: its states, in each of its windows, and its timers.

use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use weir_job::{Control, Job, JobState, Windows};
use weir_records::Timestamp;
use weir_state::{KeyGroup, Scope, StateId, StateKind, Store, Task, TimeDomain};

use crate::checkpoint::blocking;
use crate::{Checkpoint, Result, Scratch};

/// Past this, a list or a map is cut.
const MOST_VALUE_BYTES: usize = 64 << 10;
/// Past this, one task's further states and windows are left out.
const MOST_TASK_BYTES: usize = 1 << 20;
const MOST_TIMERS: usize = 1000;

/// All that one key holds in every operator or, without a key, what belongs to tasks.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct KeyState {
    /// The states that hold anything.
    pub states: Vec<KeyValue>,
    /// The timers, the earliest of each domain first.
    pub timers: Vec<KeyTimer>,
    /// Whether there are more timers or windows than these.
    pub is_cut: bool,
}

/// What one state holds for a key, a window or a task.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeyValue {
    /// The operator's id.
    pub operator: String,
    /// The state's name.
    pub state: String,
    /// The task that has it.
    pub task: usize,
    /// The number of the window: its start or, for a session, its first record's time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<i64>,
    /// A value as it would be in an output, a list as an array, and a map as an object.
    pub value: Box<RawValue>,
    /// Whether a list or a map goes on.
    pub is_cut: bool,
}

/// One of a key's timers.
#[derive(Debug, Serialize, Deserialize)]
pub struct KeyTimer {
    /// The operator's id.
    pub operator: String,
    /// The clock that it follows.
    pub domain: TimeDomain,
    /// When it is due.
    pub time: Timestamp,
    /// The window that it fires or closes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<i64>,
}

impl Checkpoint {
    /// All that a key holds or, without one, the states that belong to tasks.
    pub async fn key(&self, key: Option<String>, scratch: &Scratch) -> Result<KeyState> {
        let fetched = self.fetch(scratch, |task| holds(task, key.as_deref())).await?;
        let job = self.manifest.job.clone();
        blocking(move || {
            let mut found = KeyState::default();
            for (id, tasks) in &fetched.operators {
                for task in tasks {
                    let mut store = fetched.open_for(key.as_deref(), task)?;
                    found.extend(KeyState::of_task(id, job.windows(id), &mut store, key.as_deref())?);
                }
            }
            Ok(found)
        })
        .await
    }
}

impl KeyState {
    /// As [`Checkpoint::key`], for a running job at this moment.
    pub async fn of_running(job: &Job, control: &Control, key: Option<String>) -> Result<Self> {
        let job = JobState::of(job);
        let tasks = control.visit(move |id, operator| {
            let (store, key) = (operator.store_mut(), key.as_deref());
            holds(store.task(), key).then(|| Self::of_task(id, job.windows(id), store, key))
        });
        let mut found = Self::default();
        tasks.await?.into_iter().try_for_each(|task| task.map(|task| found.extend(task)))?;
        Ok(found)
    }

    fn extend(&mut self, more: Self) {
        self.states.extend(more.states);
        self.timers.extend(more.timers);
        self.is_cut |= more.is_cut;
    }

    fn of_task(operator: &str, windows: Option<Windows>, store: &mut Store, key: Option<&str>) -> Result<Self> {
        let mut found = Self::default();
        let Some(key) = key.map(str::as_bytes) else {
            found.add_states(operator, store, [Scope::Task])?;
            return Ok(found);
        };
        for domain in TimeDomain::ALL {
            store.timers_of(domain, key, |timer| {
                found.is_cut |= found.timers.len() == MOST_TIMERS;
                if found.is_cut {
                    return ControlFlow::Break(());
                }
                found.timers.push(KeyTimer {
                    operator: operator.to_owned(),
                    domain,
                    time: timer.time,
                    window: timer.window,
                });
                ControlFlow::Continue(())
            })?;
        }
        let count = if let Some(Windows::Count(size)) = windows { Some(size) } else { None };
        let scopes = store.open_windows(key, count)?.into_iter().map(|number| Scope::Window(key, number));
        found.add_states(operator, store, [Scope::Key(key)].into_iter().chain(scopes))?;
        Ok(found)
    }

    fn add_states<'a>(
        &mut self,
        operator: &str,
        store: &mut Store,
        scopes: impl IntoIterator<Item = Scope<'a>>,
    ) -> Result<()> {
        let (specs, task, mut bytes) = (store.specs().to_vec(), store.task().index, 0);
        for scope in scopes {
            for (state, spec) in (0..).map(StateId).zip(&specs) {
                // The host's own states are about windows, which are shown as such.
                if spec.name.starts_with('#') || spec.kind == StateKind::Broadcast && task > 0 {
                    continue;
                }
                let Some(content) = store.content(state, scope, MOST_VALUE_BYTES)? else { continue };
                if bytes > MOST_TASK_BYTES {
                    self.is_cut = true;
                    return Ok(());
                }
                bytes += content.json.len();
                self.states.push(KeyValue {
                    operator: operator.to_owned(),
                    state: spec.name.clone(),
                    task,
                    window: if let Scope::Window(_, number) = scope { Some(number) } else { None },
                    value: RawValue::from_string(content.json).map_err(std::io::Error::from)?,
                    is_cut: content.is_cut,
                });
            }
        }
        Ok(())
    }
}

fn holds(task: Task, key: Option<&str>) -> bool {
    key.is_none_or(|key| task.groups().contains(&KeyGroup::of(key.as_bytes())))
}
