//! Savepoints: a manifest and all its files in one place, in the format that no backend owns.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_state::{Backend, SavedTask, Store};

use crate::history::entry_ids;
use crate::manifest::Entry;
use crate::transfer::blocking;
use crate::writer::file_path;
use crate::{Error, Manifest, Result, Storage, StoredTask};

const MANIFEST: &str = "savepoint.json";

/// Writes a checkpoint of `source` to `target` as a savepoint, without what had expired. It works in `scratch`,
/// and replays a heap checkpoint's logs on `backend`.
pub async fn write_savepoint<J: Serialize>(
    source: &Storage,
    checkpoint: Manifest<J>,
    target: &Storage,
    scratch: &Path,
    backend: &Backend,
) -> Result<Manifest<J>> {
    check_vacant(target).await?;
    let mut fetched = BTreeMap::new();
    for (operator, tasks) in &checkpoint.operators {
        fetched.insert(operator.clone(), source.fetch(tasks, &scratch.join("fetched").join(operator), false).await?);
    }
    write_snapshots(fetched, checkpoint, target, scratch, backend).await
}

/// Fails if the storage has a savepoint or a checkpoint.
pub async fn check_vacant(target: &Storage) -> Result<()> {
    let is_vacant = !is_savepoint(target).await? && entry_ids(target).await?.is_empty();
    if is_vacant { Ok(()) } else { Err(taken(target)) }
}

fn taken(target: &Storage) -> Error {
    let problem = "there is a savepoint or a checkpoint here already".into();
    Error::Location { location: target.location().to_owned(), problem }
}

/// As [`write_savepoint`], for a vacant target and snapshots in local folders, which replace the checkpoint's own.
pub async fn write_snapshots<J: Serialize>(
    snapshots: BTreeMap<String, Vec<SavedTask>>,
    checkpoint: Manifest<J>,
    target: &Storage,
    scratch: &Path,
    backend: &Backend,
) -> Result<Manifest<J>> {
    let mut operators = BTreeMap::new();
    for (operator, tasks) in snapshots {
        let (operator, mut stored) = (&operator, Vec::new());
        for task in tasks {
            let (index, backend) = (task.saved.task.index, backend.in_directory(scratch));
            let directory = scratch.join("exported").join(operator).join(index.to_string());
            let export_to = directory.clone();
            let saved = blocking(move || Ok(Store::export(&task, &backend, &export_to)?)).await?;
            let mut objects = Vec::new();
            for file in &saved.files {
                let path = file_path(checkpoint.id, operator, index, &file.name);
                objects.push(target.upload(directory.join(&file.name), path, checkpoint.id).await?);
            }
            stored.push(StoredTask { saved, objects });
        }
        operators.insert(operator.clone(), stored);
    }
    let savepoint = Manifest { earlier: Vec::new(), operators, attachments: BTreeMap::new(), ..checkpoint };
    let bytes = Entry::Savepoint(&savepoint).to_bytes();
    if target.create(MANIFEST, &bytes).await? { Ok(savepoint) } else { Err(taken(target)) }
}

/// Whether the storage holds a savepoint, and not a job's checkpoints.
pub async fn is_savepoint(storage: &Storage) -> Result<bool> {
    Ok(storage.read(MANIFEST).await?.is_some())
}

/// Reads a savepoint's manifest. [`Storage::fetch`] gets its files.
pub async fn read_savepoint<J: DeserializeOwned>(storage: &Storage) -> Result<Manifest<J>> {
    let Some(bytes) = storage.read(MANIFEST).await? else {
        let problem =
            format!("there is no {MANIFEST} here; `weir savepoint` makes a savepoint from a checkpoint folder");
        return Err(Error::Location { location: storage.location().to_owned(), problem });
    };
    match Entry::parse(&bytes, storage.name_of(MANIFEST))? {
        Entry::Savepoint(manifest) => Ok(manifest),
        _ => Err(storage.damaged(MANIFEST, "is not a savepoint's manifest")),
    }
}
