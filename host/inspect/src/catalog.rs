//! What a storage holds: a job's kept checkpoints, or a savepoint.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};
use weir_checkpoint::{History, Manifest, Size, Storage};
use weir_job::JobState;
use weir_records::Timestamp;

use crate::{Checkpoint, Error, Result};

/// A job's kept checkpoints, or a savepoint.
pub struct Catalog {
    pub(crate) storage: Storage,
    /// The newest first.
    pub(crate) manifests: Vec<Manifest<JobState>>,
    pub(crate) is_savepoint: bool,
    damage: Vec<String>,
}

/// The checkpoints of a storage, and what holds its space.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// The oldest first.
    pub checkpoints: Vec<Listed>,
    /// The size of all the stored files.
    pub stored_bytes: u64,
    /// The part of that which no kept checkpoint needs: one that is under way, or a crash's leftovers.
    pub unlisted_bytes: u64,
    /// The rest by state, the largest first.
    pub holders: Vec<Holder>,
    /// What is wrong with the manifests that cannot be read.
    pub damage: Vec<String>,
}

/// One checkpoint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    /// Its number.
    pub id: u64,
    /// When it was taken.
    pub time: Option<Timestamp>,
    /// Its size.
    #[serde(flatten)]
    pub size: Size,
    /// The files that it needs and no later checkpoint does.
    pub held_bytes: u64,
    /// Its size by operator, task and column.
    pub parts: Vec<Part>,
}

/// One task's files for one column.
#[derive(Debug, Serialize, Deserialize)]
pub struct Part {
    /// The operator's id.
    pub operator: String,
    /// The task's number.
    pub task: usize,
    /// `state/NAME` or `timers/DOMAIN`, or empty for RocksDB's own records.
    pub column: String,
    /// Their size.
    #[serde(flatten)]
    pub size: Size,
}

/// The stored files of one state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Holder {
    /// The operator's id.
    pub operator: String,
    /// The state or the timers, or nothing for RocksDB's own records.
    pub state: Option<String>,
    /// What the last checkpoint needs.
    pub last_bytes: u64,
    /// What only earlier ones do.
    pub earlier_bytes: u64,
}

impl Catalog {
    /// Reads the manifests. A job may be running on them.
    pub async fn read(storage: Storage) -> Result<Self> {
        if weir_checkpoint::is_savepoint(&storage).await? {
            let manifests = vec![weir_checkpoint::read_savepoint(&storage).await?];
            return Ok(Self { storage, manifests, is_savepoint: true, damage: Vec::new() });
        }
        let history = History::read(&storage).await?;
        let mut catalog = Self { storage, manifests: Vec::new(), is_savepoint: false, damage: Vec::new() };
        for checkpoint in history.checkpoints {
            match checkpoint {
                Ok(manifest) => catalog.manifests.push(manifest),
                Err(damage) => catalog.damage.push(damage.to_string()),
            }
        }
        if history.run.is_none() && catalog.damage.is_empty() {
            let location = catalog.storage.location();
            return Err(Error::NotFound(format!("{location} is not a checkpoint folder or a savepoint")));
        }
        Ok(catalog)
    }

    /// What is wrong with the manifests that cannot be read.
    pub fn damage(&self) -> &[String] {
        &self.damage
    }

    /// The checkpoint of this number, or else the last.
    pub fn checkpoint(&self, id: Option<u64>) -> Result<Checkpoint> {
        self.first(|manifest| id.is_none_or(|id| manifest.id == id)).ok_or_else(|| {
            let kept: Vec<_> = self.manifests.iter().rev().map(|manifest| manifest.id.to_string()).collect();
            Error::NotFound(match id.filter(|_| !kept.is_empty()) {
                Some(id) => format!("there is no checkpoint {id}; those that are kept are {}", kept.join(", ")),
                None => "there is no checkpoint yet".to_owned(),
            })
        })
    }

    /// The last checkpoint before this one.
    pub fn before(&self, later: &Checkpoint) -> Result<Checkpoint> {
        let id = later.manifest.id;
        self.first(|manifest| manifest.id < id).ok_or_else(|| {
            Error::NotFound(format!("no checkpoint before {id} is kept, so there is none to compare with"))
        })
    }

    /// The checkpoints' sizes, and what holds the storage.
    pub async fn list(&self) -> Result<Listing> {
        let (mut seen, mut holders, mut checkpoints) = (HashSet::new(), BTreeMap::<_, [u64; 2]>::new(), Vec::new());
        for (age, manifest) in self.manifests.iter().enumerate() {
            let mut held_bytes = manifest.attachments.values().flatten().map(|object| object.bytes).sum();
            for (operator, task) in
                manifest.operators.iter().flat_map(|(id, tasks)| tasks.iter().map(move |task| (id, task)))
            {
                for (file, object) in
                    task.saved.files.iter().zip(&task.objects).filter(|(_, object)| seen.insert(&object.path))
                {
                    let state = file.column.as_deref().map(|column| column.strip_prefix("state/").unwrap_or(column));
                    holders.entry((operator, state)).or_default()[age.min(1)] += object.bytes;
                    held_bytes += object.bytes;
                }
            }
            checkpoints.push(Listed::of(manifest, held_bytes));
        }
        checkpoints.reverse();
        let holders = holders.into_iter().map(|((operator, state), [last_bytes, earlier_bytes])| Holder {
            operator: operator.clone(),
            state: state.map(str::to_owned),
            last_bytes,
            earlier_bytes,
        });
        let mut holders: Vec<_> = holders.collect();
        holders.sort_by_key(|holder| std::cmp::Reverse(holder.last_bytes + holder.earlier_bytes));
        let listed_bytes = checkpoints.iter().map(|checkpoint| checkpoint.held_bytes).sum();
        let stored_bytes = self.storage.file_bytes().await?.max(listed_bytes);
        let (unlisted_bytes, damage) = (stored_bytes - listed_bytes, self.damage.clone());
        Ok(Listing { checkpoints, stored_bytes, unlisted_bytes, holders, damage })
    }

    fn first(&self, is_wanted: impl Fn(&Manifest<JobState>) -> bool) -> Option<Checkpoint> {
        let manifest = self.manifests.iter().find(|manifest| is_wanted(manifest))?.clone();
        Some(Checkpoint { storage: self.storage.clone(), manifest, is_savepoint: self.is_savepoint })
    }
}

impl Listed {
    fn of(manifest: &Manifest<JobState>, held_bytes: u64) -> Self {
        let parts = manifest.sizes().into_iter().map(|((operator, task, column), size)| Part {
            operator: operator.to_owned(),
            task,
            column: column.to_owned(),
            size,
        });
        let time = manifest.job.ledger.history.last().map(|sample| sample.time);
        Self { id: manifest.id, time, size: manifest.size(), held_bytes, parts: parts.collect() }
    }
}
