//! The size of one named state, over all its tasks.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use weir_checkpoint::StoredTask;
use weir_records::Timestamp;
use weir_state::{Count, KeySize, Usage};

/// The size of one named state, or of one domain's timers, over all the tasks of an operator.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateAccount {
    /// The state's name, or `timers/event` or `timers/processing`.
    pub name: String,
    /// Its kind and types, as in `map<text, int>`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its size in all.
    #[serde(flatten)]
    pub usage: Usage,
    /// Its size in each task.
    pub tasks: Vec<Usage>,
    /// Its largest keys, the largest first. Where the size is an estimate, they are the largest of a sample.
    pub largest: Vec<KeySize>,
    /// When the earliest and the latest of the timers are due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due: Option<[Timestamp; 2]>,
}

impl StateAccount {
    /// The accounts of an operator, from each task's census and files, with up to `largest` keys in each.
    pub fn of_tasks(counts: Vec<Vec<Count>>, tasks: &[StoredTask], largest: usize) -> Vec<Self> {
        let mut accounts: Vec<Self> = Vec::new();
        for (counts, task) in counts.into_iter().zip(tasks) {
            accounts.resize_with(counts.len(), Self::default);
            accounts.iter_mut().zip(counts).for_each(|(account, count)| account.add(count, task, largest));
        }
        // Every store has columns for timers, but most operators set none.
        accounts.retain(|account| !account.is_timers() || account.usage.entries + account.usage.disk_bytes > 0);
        accounts.sort_by_key(Self::is_timers);
        accounts
    }

    /// Whether this is about timers, and not about a state.
    pub fn is_timers(&self) -> bool {
        self.name.starts_with("timers/")
    }

    fn add(&mut self, Count { column, usage, largest, due }: Count, task: &StoredTask, most_keys: usize) {
        let files = task.saved.files.iter().zip(&task.objects);
        let own_files = files.filter(|(file, _)| file.column.as_ref() == Some(&column));
        let usage = Usage { disk_bytes: own_files.map(|(_, object)| object.bytes).sum(), ..usage };
        self.usage += usage;
        self.tasks.push(usage);
        self.largest.extend(largest);
        self.largest.sort_by_key(|key| Reverse(key.bytes));
        self.largest.truncate(most_keys);
        self.due = self.due.into_iter().chain(due).reduce(|[a, b], [c, d]| [a.min(c), b.max(d)]);
        self.name = column.strip_prefix("state/").unwrap_or(&column).to_owned();
        let spec = task.saved.states.iter().find(|spec| spec.name == self.name);
        self.type_name = spec.map_or_else(|| "timers".to_owned(), ToString::to_string);
    }
}
