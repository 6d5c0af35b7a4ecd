//! What a job's storage holds when a process starts.

use serde::de::DeserializeOwned;

use crate::manifest::Entry;
use crate::{Error, Manifest, Result, Storage};

pub(crate) const MANIFESTS: &str = "manifests";

pub(crate) fn entry_path(id: u64) -> String {
    format!("{MANIFESTS}/{id:08}.json")
}

pub(crate) fn entry_id(name: &str) -> Option<u64> {
    name.strip_suffix(".json").filter(|digits| digits.len() >= 8)?.parse().ok()
}

/// The numbers of the entries, the highest first.
pub(crate) async fn entry_ids(storage: &Storage) -> Result<Vec<u64>> {
    let mut ids: Vec<u64> = storage.list(MANIFESTS).await?.iter().filter_map(|name| entry_id(name)).collect();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    Ok(ids)
}

/// The checkpoints of the latest run in a storage.
#[derive(Debug)]
pub struct History<J> {
    /// The run, unless the storage is new.
    pub run: Option<String>,
    /// Its checkpoints, the newest first. An entry that cannot be read is here as its damage, since it may be one.
    pub checkpoints: Vec<Result<Manifest<J>>>,
    pub(crate) next_id: u64,
}

impl<J: DeserializeOwned> History<J> {
    /// Reads the manifests, and changes nothing.
    pub async fn read(storage: &Storage) -> Result<Self> {
        // Its files would pass for a crash's leftovers, and be deleted.
        if crate::is_savepoint(storage).await? {
            let problem = "this is a savepoint, and takes no checkpoints; start from it with --from-savepoint".into();
            return Err(Error::Location { location: storage.location().to_owned(), problem });
        }
        let ids = entry_ids(storage).await?;
        let mut history = Self { run: None, checkpoints: Vec::new(), next_id: ids.first().map_or(0, |last| last + 1) };
        let mut lineage: Option<Vec<u64>> = None;
        for id in ids {
            // A process that had been fenced may have left a manifest that no later checkpoint follows from.
            if lineage.as_ref().is_some_and(|lineage| !lineage.contains(&id)) {
                continue;
            }
            let Some(bytes) = storage.read(&entry_path(id)).await? else { continue };
            let (run, manifest) = match Entry::<Manifest<J>>::parse(&bytes, storage.name_of(&entry_path(id))) {
                Ok(Entry::Claim { run, .. }) => (run, None),
                Ok(Entry::Checkpoint(manifest) | Entry::Savepoint(manifest)) => (manifest.run.clone(), Some(manifest)),
                Err(damage @ Error::Damaged { .. }) => {
                    history.checkpoints.push(Err(damage));
                    continue;
                }
                Err(error) => return Err(error),
            };
            if *history.run.get_or_insert_with(|| run.clone()) != run {
                break;
            }
            if let Some(manifest) = manifest {
                lineage.get_or_insert_with(|| manifest.earlier.clone());
                history.checkpoints.push(Ok(manifest));
            }
        }
        Ok(history)
    }

    /// Forgets the run, so that a claim starts a new one. Its checkpoints are deleted then.
    pub fn start_over(&mut self) {
        self.run = None;
        self.checkpoints.clear();
    }
}
