//! Savepoints: a manifest and all its files in one place, in the format that no backend owns.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_state::{Backend, Store};

use crate::history::entry_ids;
use crate::manifest::Entry;
use crate::storage::blocking;
use crate::writer::file_path;
use crate::{Error, Manifest, Result, Storage, StoredTask};

pub(crate) const MANIFEST: &str = "savepoint.json";

/// Writes a checkpoint of `source` to `target` as a savepoint, without what had expired. It works in `scratch`,
/// and replays a heap checkpoint's logs on `backend`.
pub async fn write_savepoint<J: Serialize>(
    source: &Storage,
    checkpoint: Manifest<J>,
    target: &Storage,
    scratch: &Path,
    backend: &Backend,
) -> Result<Manifest<J>> {
    let taken = || Error::Location {
        location: target.location().to_owned(),
        problem: "there is a savepoint or a checkpoint here already".into(),
    };
    if target.read(MANIFEST).await?.is_some() || !entry_ids(target).await?.is_empty() {
        return Err(taken());
    }
    let mut operators = BTreeMap::new();
    for (operator, tasks) in &checkpoint.operators {
        let mut stored = Vec::new();
        for task in source.fetch(tasks, &scratch.join("fetched").join(operator), false).await? {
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
    if target.create(MANIFEST, &bytes).await? { Ok(savepoint) } else { Err(taken()) }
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
