//! What the server does unasked: it applies retention, measures disk use and keeps RocksDB within its memory.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use walkdir::WalkDir;
use walkdir::os::unix::MetadataExt;

use crate::tenant::Tenant;
use crate::{Result, Server};

const INTERVAL: Duration = Duration::from_secs(1);
const COLLECTION_INTERVAL: Duration = Duration::from_secs(600);

/// What is remembered of a tenant between rounds.
struct Round {
    measured_bytes: u64,
    next_measure: Instant,
    next_collection: Instant,
}

pub(crate) async fn run(server: &Arc<Server>) {
    let mut rounds = HashMap::new();
    loop {
        let tenants = server.tenants();
        let tending = tokio::task::spawn_blocking(move || tend_all(&tenants, rounds));
        rounds = tending.await.unwrap_or_default();
        if server.host.rocksdb.is_over_budget() {
            let jobs = server.tenants().into_iter().flat_map(|tenant| tenant.jobs());
            tokio::time::timeout(INTERVAL, join_all(jobs.map(async |job| job.make_room().await))).await.ok();
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn tend_all(tenants: &[Arc<Tenant>], mut rounds: HashMap<String, Round>) -> HashMap<String, Round> {
    let now = Instant::now();
    let tend_one = |tenant: &Arc<Tenant>| {
        let first = || Round { measured_bytes: 0, next_measure: now, next_collection: now + COLLECTION_INTERVAL };
        let mut round = rounds.remove(&tenant.name).unwrap_or_else(first);
        // A failure has been logged, and the next round tries again.
        tend(tenant, &mut round).ok();
        (tenant.name.clone(), round)
    };
    tenants.iter().map(tend_one).collect()
}

fn tend(tenant: &Tenant, round: &mut Round) -> Result<()> {
    let (started, disk) = (Instant::now(), &tenant.usage.disk);
    let is_due = started >= round.next_measure;
    if is_due && (tenant.has_disk_changed.swap(false, Relaxed) || disk.used() != round.measured_bytes) {
        round.measured_bytes = disk_bytes(tenant);
        disk.set_used(round.measured_bytes);
        // A large folder is measured less often, so that this takes at most a twentieth of a core.
        round.next_measure = started + started.elapsed() * 20;
    }
    if started >= round.next_collection {
        round.next_collection = started + COLLECTION_INTERVAL;
        tenant.collect_components()?;
    }
    let retention = tenant.quotas().retention;
    tenant.jobs().iter().map(|job| job.expire(retention)).fold(Ok(()), Result::and)
}

/// What the tenant's files take, less those that the admin has put there. Checkpoints link to RocksDB's files.
fn disk_bytes(tenant: &Tenant) -> u64 {
    let (files, mut linked) = (tenant.files_folder(), HashSet::new());
    let entries = WalkDir::new(&tenant.folder).into_iter().filter_entry(|entry| entry.path() != files);
    let all = entries.flatten().filter_map(|entry| entry.metadata().ok());
    all.filter(|file| file.nlink() == 1 || linked.insert(file.ino())).map(|file| file.blocks() * 512).sum()
}
