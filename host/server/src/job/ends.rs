//! A job's inboxes and outboxes, which outlast its versions.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weir_job::{DEAD_LETTERS, Hosting, Job};

use super::HostedJob;
use crate::durable::{self, blocking};
use crate::inbox::Inbox;
use crate::outbox::Outbox;
use crate::{Result, lock};

impl HostedJob {
    pub(super) async fn open_ends_of(self: &Arc<Self>, plan: &Arc<Job>) -> Result<()> {
        let (job, plan) = (Arc::clone(self), Arc::clone(plan));
        blocking(move || job.open_ends(plan.posted_inputs(), plan.folder_outputs().chain([DEAD_LETTERS]))).await
    }

    /// Opens these inboxes and outboxes, and any others that are on disk, unless they are open. It blocks.
    pub(super) fn open_ends<'a>(
        &self,
        inputs: impl Iterator<Item = &'a str>,
        outputs: impl Iterator<Item = &'a str>,
    ) -> Result<()> {
        fn open_missing<'a, T>(
            open: &Mutex<BTreeMap<String, Arc<T>>>,
            wanted: impl Iterator<Item = &'a str>,
            folder: &Path,
            open_one: impl Fn(&str, PathBuf) -> Result<T>,
        ) -> Result<()> {
            for name in wanted.map(str::to_owned).chain(durable::entries(folder)?.into_iter().map(|(name, _)| name)) {
                if let Entry::Vacant(missing) = lock(open).entry(name.clone()) {
                    missing.insert(Arc::new(open_one(&name, folder.join(&name))?));
                }
            }
            Ok(())
        }
        open_missing(&self.inboxes, inputs, &self.folder.join("inputs"), |name, folder| {
            Inbox::open(&self.id, name, folder)
        })?;
        open_missing(&self.outboxes, outputs, &Hosting::output_folder(&self.folder, ""), |_, folder| {
            Outbox::open(folder)
        })
    }

    /// Applies retention. It blocks.
    pub fn expire(&self, retention: Duration) -> Result<()> {
        let inboxes: Vec<_> = lock(&self.inboxes).values().cloned().collect();
        let outboxes: Vec<_> = lock(&self.outboxes).values().cloned().collect();
        let inputs = inboxes.iter().map(|inbox| inbox.expire(retention));
        for has_removed in inputs.chain(outboxes.iter().map(|outbox| outbox.expire(retention))) {
            if has_removed? {
                self.tenant.note_disk_change();
            }
        }
        Ok(())
    }

    pub(super) fn inbox(&self, input: &str) -> Option<Arc<Inbox>> {
        lock(&self.inboxes).get(input).cloned()
    }
}
