//! A component with its settings, from which each task's operator is started.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use weir_state::{Quota, StateSpec, Ttl};

use crate::descriptor::check_ttl;
use crate::host::Session;
use crate::instance::Instance;
use crate::{Component, Descriptor, Level, Windowing};

/// What a guest may take. A call with several rows gets a part of each limit, and is split if that is not enough.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// The size of all its linear memories together.
    pub memory_bytes: usize,
    /// How long it may compute or sleep for one record or timer.
    pub time: Duration,
    /// How much state and output one record or timer may add.
    pub growth_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory_bytes: 256 << 20, time: Duration::from_secs(5), growth_bytes: 512 << 20 }
    }
}

/// How a job runs a component.
#[derive(Debug, Clone)]
pub struct Settings {
    /// What the guest may take.
    pub limits: Limits,
    /// What the guest's memory counts against, together with that of other guests.
    pub memory_quota: Option<Quota>,
    /// The most rows in one call.
    pub batch_rows: usize,
    /// The values that the guest can ask for by name.
    pub config: BTreeMap<String, String>,
    /// TTLs that replace the component's, by state. `None` switches one off.
    pub ttls: BTreeMap<String, Option<Ttl>>,
    /// Rounds the times of the guest's timers up to a multiple of this many milliseconds, so that near ones coalesce.
    pub timer_resolution: i64,
    /// The windows of a windowed operator.
    pub windowing: Option<Windowing>,
    /// The least that a log line must matter to be kept.
    pub log_level: Level,
    /// Whether one instance handles many transactions. Tests switch that off, to expose state kept in guest memory.
    pub reuses_instance: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            memory_quota: None,
            batch_rows: 4096,
            config: BTreeMap::new(),
            ttls: BTreeMap::new(),
            timer_resolution: 1,
            windowing: None,
            log_level: Level::Info,
            reuses_instance: true,
        }
    }
}

/// A component with settings that fit it. Cloning is cheap.
#[derive(Clone)]
pub struct Blueprint {
    pub(crate) component: Component,
    pub(crate) settings: Arc<Settings>,
    states: Arc<[StateSpec]>,
}

impl Component {
    /// Checks the settings against the descriptor, or says what does not fit.
    pub fn configure(&self, settings: Settings) -> Result<Blueprint, String> {
        let descriptor = self.descriptor();
        let mut states = descriptor.states.clone();
        for (name, &ttl) in &settings.ttls {
            let state = states.iter_mut().find(|state| state.name == *name);
            let state = state.ok_or_else(|| format!("there is a TTL for `{name}`, but no state of that name"))?;
            state.ttl = ttl;
            check_ttl(state)?;
        }
        if settings.batch_rows == 0 || settings.timer_resolution < 1 {
            return Err("the batch size and the timer resolution must be positive".to_owned());
        }
        match (&settings.windowing, descriptor.windowed) {
            (Some(windowing), true) => states.extend(windowing.own_state(descriptor)?),
            (None, false) => {}
            (Some(_), false) => return Err("it is given a `window`, but has no function for windows".to_owned()),
            (None, true) => {
                return Err("it works on windows, so it needs one, such as `window.tumbling = \"1m\"`".to_owned());
            }
        }
        Ok(Blueprint { component: self.clone(), settings: Arc::new(settings), states: states.into() })
    }
}

impl Blueprint {
    /// What the component says about itself.
    pub fn descriptor(&self) -> &Descriptor {
        self.component.descriptor()
    }

    /// Has a new instance decode stored values of a state, and gives how many there were or the guest's message. A
    /// state that the component does not declare has none.
    pub async fn check_values(&self, state: &str, values: &[Vec<u8>]) -> Result<usize, String> {
        let Some(state) = self.descriptor().states.iter().position(|spec| spec.name == state) else { return Ok(0) };
        let mut instance = Instance::new(&self.component.0.linked, Arc::clone(&self.settings), Session::inert(None));
        instance.check(state as u32, values).await.map_err(|fault| fault.to_string())?;
        Ok(values.len())
    }

    /// The component.
    pub fn component(&self) -> &Component {
        &self.component
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The states to open each task's store with: the component's under the settings' TTLs, then the host's own.
    pub fn states(&self) -> &[StateSpec] {
        &self.states
    }
}
