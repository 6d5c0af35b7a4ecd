//! A limit that many stores or guests count against together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A limit that many users count against together. Clones are the same quota.
#[derive(Debug, Clone)]
pub struct Quota(Arc<Counter>);

#[derive(Debug)]
struct Counter {
    name: &'static str,
    limit: AtomicU64,
    used: AtomicU64,
}

/// A quota has been used up. It has the quota's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the `{0}` quota is used up")]
pub struct OverQuota(pub &'static str);

/// One user's part of a quota, which is given back when this is dropped.
#[derive(Debug)]
pub struct Claim {
    quota: Quota,
    amount: u64,
}

impl Quota {
    /// A quota of which nothing is used. Errors call it `name`.
    pub fn new(name: &'static str, limit: u64) -> Self {
        Self(Arc::new(Counter { name, limit: limit.into(), used: 0.into() }))
    }

    /// What errors call it.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// How much may be used.
    pub fn limit(&self) -> u64 {
        self.0.limit.load(Relaxed)
    }

    /// Changes the limit. What is used beyond it stays, but cannot grow.
    pub fn set_limit(&self, limit: u64) {
        self.0.limit.store(limit, Relaxed);
    }

    /// How much is used.
    pub fn used(&self) -> u64 {
        self.0.used.load(Relaxed)
    }

    /// Replaces the count, for a quota whose use is measured and not claimed.
    pub fn set_used(&self, used: u64) {
        self.0.used.store(used, Relaxed);
    }

    /// Uses up an amount, if there is room for it.
    pub fn spend(&self, amount: u64) -> Result<(), OverQuota> {
        let within = |used: u64| used.checked_add(amount).filter(|&total| total <= self.limit());
        self.0.used.fetch_update(Relaxed, Relaxed, within).map(drop).map_err(|_| OverQuota(self.0.name))
    }

    /// A claim to nothing yet.
    pub fn claim(&self) -> Claim {
        Claim { quota: self.clone(), amount: 0 }
    }
}

impl Claim {
    /// Changes the amount. Only a larger one can fail, which leaves the claim as it was.
    pub fn set(&mut self, amount: u64) -> Result<(), OverQuota> {
        match amount.checked_sub(self.amount) {
            Some(0) => {}
            Some(more) => self.quota.spend(more)?,
            None => drop(self.quota.0.used.fetch_sub(self.amount - amount, Relaxed)),
        }
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.quota.0.used.fetch_sub(self.amount, Relaxed);
    }
}
