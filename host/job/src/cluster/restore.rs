//! Builds a task's store from what the engine has kept, or from a savepoint of weir's own.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_checkpoint::StoredTask;
use weir_operator::Operator;
use weir_state::{Gathering, Saved, SavedTask, Scope, StateId, StateSpec, Store, Task, packed};

use super::cut::Cut;
use super::shares::Share;
use super::{Intake, Outlet, Plan, Worker, archive, from_json};
use crate::plan::{Stage, Stream};
use crate::recovery::{OperatorState, SplitState, Workspace};
use crate::{Error, Part, Result};

/// How far each input has been read, by its name.
pub(super) type Positions = BTreeMap<String, Vec<SplitState>>;

/// What a task's state means, and how far the task has read its own inputs.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub operator: OperatorState,
    pub states: Vec<StateSpec>,
    pub inputs: Positions,
    pub has_visited_keys: bool,
}

/// A task that is being given its saved state, if it has any.
pub struct Restoring {
    plan: Plan,
    stage: usize,
    index: usize,
    workspace: Arc<Workspace>,
    kept: Option<Kept>,
}

/// What the engine has handed back so far.
struct Kept {
    header: Header,
    /// Where the task goes on from.
    cut: Cut,
    keyed: Gathering,
    task_items: Vec<(StateId, Vec<u8>)>,
}

impl Restoring {
    /// Task `index` of an operator, which keeps its working files in a new folder within `directory`.
    pub fn new(plan: &Plan, operator: usize, index: usize, directory: &Path) -> Result<Self> {
        let workspace = Arc::new(Workspace::create(Some(directory), None)?);
        Ok(Self { plan: plan.clone(), stage: operator, index, workspace, kept: None })
    }

    /// Takes what [`Worker::header`] has given, and says whether the rest is wanted. It fails if the job has changed
    /// so that it would misread the state.
    pub fn add_header(&mut self, header: &[u8]) -> Result<bool> {
        let header: Header = from_json(header)?;
        let dropped = header.operator.check(&self.plan.job, self.stage(), &header.states)?;
        let keyed = Gathering::new(header.states.clone(), self.workspace.path().join("fetched"));
        let cut = Cut::new(&header.inputs, header.has_visited_keys);
        let kept = Kept { header, cut, keyed: keyed.map_err(Error::State)?, task_items: Vec::new() };
        self.kept = Some(kept).filter(|_| !dropped.contains(&Part::Operator(self.stage().id.clone())));
        Ok(self.kept.is_some())
    }

    /// Takes a frame of one of the task's key groups, after the header.
    pub fn add_frame(&mut self, frame: &[u8]) -> Result<()> {
        let Some(kept) = &mut self.kept else { return Ok(()) };
        if archive::gather(&mut kept.keyed, frame)?.is_none_or(|cut| cut.agrees_with(kept.cut)) {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the tasks of operator `{}` were saved at different places in a broadcast input, so a rescale could visit \
             keys twice or never\n  help: resume at the saved parallelism, and take a savepoint while that input is \
             quiet",
            self.stage().id
        )))
    }

    /// Takes an item that [`Worker::task_items`] has given, after the header.
    pub fn add_task_item(&mut self, state: &str, item: &[u8]) {
        let specs = self.plan.job.stages[self.stage].blueprint.states();
        let Some(kept) = &mut self.kept else { return };
        let is_readable = |spec: &StateSpec| kept.header.states.iter().any(|old| spec.can_read(old));
        let found = (0..).zip(specs).find(|(_, spec)| spec.name == state && is_readable(spec));
        kept.task_items.extend(found.map(|(id, _)| (StateId(id), item.to_vec())));
    }

    /// Opens the store. Give the worker no packet until it [has loaded](Worker::has_loaded).
    pub fn start(mut self, outlet: &mut dyn Outlet) -> Result<Worker> {
        let fetched = self.workspace.path().join("fetched");
        let (snapshots, mut positions, task_items) = match self.kept.take() {
            Some(Kept { header, keyed, task_items, .. }) => {
                (vec![keyed.finish().map_err(Error::State)?], header.inputs, task_items)
            }
            None => self.fetch_savepoint(&fetched).map(|(snapshots, positions)| (snapshots, positions, Vec::new()))?,
        };
        let (plan, stage) = (&self.plan, self.stage());
        let store = self.open_store(&snapshots, &task_items).map_err(Error::in_operator(&stage.id))?;
        if fetched.exists() {
            std::fs::remove_dir_all(&fetched).map_err(Error::at(&fetched))?;
        }
        let is_own = |&input: &usize| plan.is_read_by_tasks(input) && stage.reads(Stream::Input(input));
        let open = |input: usize| {
            let name = &plan.job.inputs[input].name;
            let saved = positions.remove(name).filter(|splits| !splits.is_empty());
            let splits = saved.or_else(|| plan.starts.get(name).cloned()).unwrap_or_default();
            Ok((input, Intake::at(plan, input, &Share { splits, takes_new: true })?))
        };
        let inputs = (0..plan.job.inputs.len()).filter(is_own).map(open).collect::<Result<_>>()?;
        let operator = Operator::start(&stage.blueprint, store, Arc::clone(&plan.clock));
        let mut worker = Worker::new(self.plan, self.stage, operator, inputs, self.workspace);
        worker.start(!snapshots.is_empty(), outlet).map(|()| worker)
    }

    fn stage(&self) -> &Stage {
        &self.plan.job.stages[self.stage]
    }

    fn task(&self) -> Task {
        Task { index: self.index, parallelism: self.plan.job.parallelism }
    }

    /// The operator's snapshots and the inputs' positions in the job's savepoint, if it has one.
    fn fetch_savepoint(&self, directory: &Path) -> Result<(Vec<SavedTask>, Positions)> {
        let id = &self.stage().id;
        let savepoint =
            self.plan.savepoint()?.filter(|savepoint| !savepoint.dropped.contains(&Part::Operator(id.clone())));
        let Some(savepoint) = savepoint else { return Ok(Default::default()) };
        let Some(tasks) = savepoint.manifest.operators.get(id) else { return Ok(Default::default()) };
        let tasks: Vec<_> = tasks.iter().map(|old| needed_by(self.task(), old)).collect();
        let snapshots = self.plan.runtime.block_on(savepoint.storage.fetch(&tasks, directory, false))?;
        Ok((snapshots, savepoint.state.inputs.into_iter().map(|(name, input)| (name, input.splits)).collect()))
    }

    fn open_store(&self, snapshots: &[SavedTask], task_items: &[(StateId, Vec<u8>)]) -> weir_state::Result<Store> {
        let job = &self.plan.job;
        let (states, task) = (self.stage().blueprint.states().to_vec(), self.task());
        // One task of each operator runs in the same slot, and they share the job's memory for state.
        let backend = job.backend_with_share(&self.workspace.path(), job.stages.len());
        if snapshots.is_empty() {
            return Store::open(states, &backend, task);
        }
        let mut store = Store::restore(states, &backend, task, snapshots, (self.plan.clock)())?;
        for items in task_items.chunks(1024) {
            let slot = store.open_slots([Scope::Task])?[0];
            for (state, item) in items {
                for (key, value) in packed::pairs(item) {
                    match store.specs()[state.0 as usize].key {
                        Some(_) => store.map_put(*state, slot, key, value)?,
                        None => store.list_append(*state, slot, value)?,
                    }
                }
            }
            store.commit()?;
        }
        Ok(store)
    }
}

/// A saved task with only the files that `task` reads. Its clocks count even if there are none.
fn needed_by(task: Task, old: &StoredTask) -> StoredTask {
    let all = old.saved.files.iter().cloned().zip(old.objects.iter().cloned());
    let (files, objects) = all.filter(|(file, _)| old.saved.is_needed_by(task, file)).unzip();
    StoredTask { saved: Saved { files, ..old.saved.clone() }, objects }
}
