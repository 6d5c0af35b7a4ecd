//! Writes a run's checkpoints, and deletes what none of the kept ones needs.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use futures_util::{StreamExt, TryStreamExt, future, stream};
use serde::Serialize;
use weir_state::Snapshot;

use crate::history::{MANIFESTS, entry_id, entry_ids, entry_path};
use crate::manifest::Entry;
use crate::storage::TRANSFERS_AT_ONCE;
use crate::transfer::blocking;
use crate::{Claim, History, Manifest, Result, Storage, StoredFile, StoredTask};

pub(crate) const FILES: &str = "files";

pub(crate) fn file_path(id: u64, operator: &str, task: usize, name: &str) -> String {
    format!("{FILES}/{id:08}.{operator}.{task}.{name}")
}

/// The checkpoint that wrote a file, if the name is that of a stored file.
fn file_id(name: &str) -> Option<u64> {
    let [id, _operator, task, _name] = name.splitn(4, '.').collect::<Vec<_>>()[..] else { return None };
    task.parse::<usize>().ok().filter(|_| id.len() >= 8).and(id.parse().ok())
}

/// The one process that may add checkpoints to a storage.
pub struct CheckpointWriter {
    storage: Storage,
    run: String,
    claim: u64,
    last_id: Arc<AtomicU64>,
    keep: usize,
    /// Each kept checkpoint and its files, the newest first.
    kept: VecDeque<(u64, HashSet<String>)>,
    /// The tasks of the checkpoint that the stores carry on from, whose files the next may share.
    base: BTreeMap<String, Vec<StoredTask>>,
}

impl CheckpointWriter {
    /// Takes the storage for the history's run, or for a new one. Any other process that writes there stops at its
    /// next checkpoint. It fails if one has written since the history was read.
    pub async fn claim<J>(storage: Storage, history: &History<J>, keep: usize) -> Result<Self> {
        let run = history.run.clone().unwrap_or_else(|| format!("{:016x}", fastrand::u64(..)));
        let claim = history.next_id;
        let entry = Entry::<()>::Claim { run: run.clone(), nonce: fastrand::u64(..) };
        let writer = Self {
            storage,
            run,
            claim,
            last_id: Arc::new(AtomicU64::new(claim)),
            keep: keep.max(1),
            kept: VecDeque::new(),
            base: BTreeMap::new(),
        };
        writer.append(claim, &entry.to_bytes()).await?;
        writer.storage.remove_staged(MANIFESTS, |name| entry_id(name).is_some());
        writer.storage.remove_staged(FILES, |name| file_id(name).is_some());
        Ok(writer)
    }

    /// What tells this run's checkpoints and output from any other's.
    pub fn run(&self) -> &str {
        &self.run
    }

    /// A number that no other process of this run has had.
    pub fn attempt(&self) -> u64 {
        self.claim
    }

    /// The number of the next checkpoint.
    pub fn next_id(&self) -> u64 {
        self.last_id.load(SeqCst) + 1
    }

    /// A way to ask whether the storage is still this writer's.
    pub fn held_claim(&self) -> Claim {
        Claim { storage: self.storage.clone(), last_id: Arc::clone(&self.last_id) }
    }

    /// Notes the checkpoint that has been restored. Newer ones are given up, and go at the next clean-up.
    pub fn resume_from<J>(&mut self, restored: &Manifest<J>, history: &History<J>) {
        let earlier = history.checkpoints.iter().flatten().filter(|older| restored.earlier.contains(&older.id));
        self.kept = [restored].into_iter().chain(earlier).map(files_of).take(self.keep).collect();
        self.base = restored.operators.clone();
    }

    /// Writes and stores the snapshots of every task, as the first half of the next checkpoint.
    pub async fn store_state(
        &self,
        snapshots: BTreeMap<String, Vec<Snapshot>>,
    ) -> Result<BTreeMap<String, Vec<StoredTask>>> {
        let operators = snapshots.into_iter().map(|(operator, tasks)| async move {
            let tasks =
                future::try_join_all(tasks.into_iter().map(|snapshot| self.store_task(&operator, snapshot))).await?;
            Ok((operator, tasks))
        });
        future::try_join_all(operators).await.map(BTreeMap::from_iter)
    }

    /// Stores files for the next checkpoint's attachments, each with its attachment's name.
    pub async fn attach(&self, files: Vec<(String, PathBuf)>) -> Result<BTreeMap<String, Vec<StoredFile>>> {
        let (id, mut attachments) = (self.next_id(), BTreeMap::<_, Vec<_>>::new());
        for (number, (name, file)) in files.into_iter().enumerate() {
            let stored = self.storage.upload(file.clone(), file_path(id, "output", number, "pending"), id).await?;
            tokio::fs::remove_file(&file).await.map_err(crate::Error::at(&file))?;
            attachments.entry(name).or_default().push(stored);
        }
        Ok(attachments)
    }

    /// Writes the manifest, from which moment the checkpoint exists. It fails if another process has taken over.
    pub async fn complete<J: Serialize>(
        &mut self,
        operators: BTreeMap<String, Vec<StoredTask>>,
        attachments: BTreeMap<String, Vec<StoredFile>>,
        job: J,
    ) -> Result<Manifest<J>> {
        let earlier = self.kept.iter().take(self.keep - 1).map(|&(id, _)| id).collect();
        let manifest = Manifest { id: self.next_id(), run: self.run.clone(), earlier, operators, attachments, job };
        let bytes = Entry::Checkpoint(&manifest).to_bytes();
        self.append(manifest.id, &bytes).await?;
        self.last_id.store(manifest.id, SeqCst);
        self.kept.push_front(files_of(&manifest));
        self.kept.truncate(self.keep);
        self.base = manifest.operators.clone();
        Ok(manifest)
    }

    /// Deletes the manifests that are not kept, and then every file that no kept one lists, a crash's leftovers
    /// included. It leaves alone whatever has a later number, as that is another process's.
    pub async fn clean_up(&self) -> Result<()> {
        let last_id = self.last_id.load(SeqCst);
        let is_kept = |id: u64| id >= last_id || self.kept.iter().any(|kept| kept.0 == id);
        self.storage
            .delete(entry_ids(&self.storage).await?.into_iter().filter(|&id| !is_kept(id)).map(entry_path).collect())
            .await?;
        let ours =
            self.storage.list(FILES).await?.into_iter().filter(|name| file_id(name).is_some_and(|id| id <= last_id));
        let unused = ours
            .map(|name| format!("{FILES}/{name}"))
            .filter(|path| !self.kept.iter().any(|kept| kept.1.contains(path)));
        self.storage.delete(unused.collect()).await
    }

    async fn append(&self, id: u64, entry: &[u8]) -> Result<()> {
        // The number may be free only because a later process has cleaned it up, so look for later ones too.
        let is_last =
            self.storage.create(&entry_path(id), entry).await? && entry_ids(&self.storage).await?.first() == Some(&id);
        if is_last { Ok(()) } else { Err(self.storage.in_use()) }
    }

    async fn store_task(&self, operator: &str, snapshot: Snapshot) -> Result<StoredTask> {
        let (id, directory) = (self.next_id(), snapshot.directory().to_owned());
        let saved = blocking(move || Ok(snapshot.write()?)).await?;
        let base =
            self.base.get(operator).and_then(|tasks| tasks.get(saved.task.index)).filter(|_| saved.is_continuation);
        let shared: HashMap<&str, &StoredFile> = base
            .into_iter()
            .flat_map(|base| base.saved.files.iter().zip(&base.objects))
            .filter_map(|(file, object)| file.column.as_ref().map(|_| (&*file.name, object)))
            .collect();
        let mut transfers = Vec::new();
        for file in &saved.files {
            let (source, path) = (directory.join(&file.name), file_path(id, operator, saved.task.index, &file.name));
            transfers.push(match shared.get(&*file.name) {
                Some(&object) => future::Either::Left(future::ready(Ok(object.clone()))),
                None => future::Either::Right(self.storage.upload(source, path, id)),
            });
        }
        let objects = stream::iter(transfers).buffered(TRANSFERS_AT_ONCE).try_collect().await?;
        blocking(move || std::fs::remove_dir_all(&directory).map_err(crate::Error::at(&directory))).await?;
        Ok(StoredTask { saved, objects })
    }
}

fn files_of<J>(manifest: &Manifest<J>) -> (u64, HashSet<String>) {
    (manifest.id, manifest.objects().map(|object| object.path.clone()).collect())
}
