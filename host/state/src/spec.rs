//! What an operator declares about its state.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_records::{Scalar, ValueType};

/// A position among a store's states.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StateId(pub u32);

/// Which clock a timer or a TTL follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeDomain {
    /// The watermark.
    Event,
    /// The wall clock.
    Processing,
}

impl TimeDomain {
    /// Both domains, in the order of their discriminants.
    pub const ALL: [Self; 2] = [Self::Event, Self::Processing];
}

/// What a state holds, and what it belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StateKind {
    /// One value for each key.
    Value,
    /// A list for each key.
    List,
    /// A map for each key.
    Map,
    /// A value for each key, which the guest folds inputs into.
    Reducing,
    /// An accumulator for each key, which the guest folds inputs into.
    Aggregating,
    /// A list for each task, dealt round-robin when parallelism changes.
    SplitList,
    /// A list for each task, which holds every task's elements after a restore.
    UnionList,
    /// A map that is the same in every task.
    Broadcast,
}

impl StateKind {
    /// Whether it belongs to a key, and not to a task.
    pub const fn is_keyed(self) -> bool {
        !matches!(self, Self::SplitList | Self::UnionList | Self::Broadcast)
    }

    /// The operations that it has: those of [`Self::Value`], [`Self::List`] or [`Self::Map`].
    pub const fn shape(self) -> Self {
        match self {
            Self::Value | Self::Reducing | Self::Aggregating => Self::Value,
            Self::List | Self::SplitList | Self::UnionList => Self::List,
            Self::Map | Self::Broadcast => Self::Map,
        }
    }
}

impl fmt::Display for StateKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How long an entry lives. It has expired once its last access plus `millis` is at or before the clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ttl {
    /// The lifetime, which is positive.
    pub millis: i64,
    /// The clock.
    pub clock: TimeDomain,
    /// Whether a read counts as an access, as a write always does.
    pub refresh_on_read: bool,
    /// Whether a read may see an expired entry that has not been reclaimed yet.
    pub return_expired: bool,
}

impl Ttl {
    /// A TTL on processing time that writes refresh and that hides what has expired.
    pub const fn of_millis(millis: i64) -> Self {
        Self { millis, clock: TimeDomain::Processing, refresh_on_read: false, return_expired: false }
    }
}

/// One named state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateSpec {
    /// The name by which checkpoints know it.
    pub name: String,
    /// Its kind.
    pub kind: StateKind,
    /// The type of a map's keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<Scalar>,
    /// The type of its values or elements.
    pub value: ValueType,
    /// Its TTL, if it is keyed and has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<Ttl>,
}

impl StateSpec {
    /// A state with no TTL and no key type.
    pub fn new(name: impl Into<String>, kind: StateKind, value: ValueType) -> Self {
        Self { name: name.into(), kind, key: None, value, ttl: None }
    }

    /// Whether what was stored under `saved` means the same under this declaration. The TTL may differ.
    pub fn can_read(&self, saved: &Self) -> bool {
        (&self.name, self.kind, self.key, &self.value) == (&saved.name, saved.kind, saved.key, &saved.value)
    }
}

/// The kind and the types, as in `map<text, int>`.
impl fmt::Display for StateSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key {
            Some(key) => write!(f, "{}<{key}, {}>", self.kind, self.value),
            None => write!(f, "{}<{}>", self.kind, self.value),
        }
    }
}

/// A column of the table: first the timers of each domain, then the states.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ColumnId(pub usize);

impl ColumnId {
    pub const TIMER_COLUMNS: usize = TimeDomain::ALL.len();

    /// The names by which snapshots and RocksDB know the columns.
    pub fn names(specs: &[StateSpec]) -> Vec<String> {
        let timers = ["timers/event", "timers/processing"].map(str::to_owned);
        timers.into_iter().chain(specs.iter().map(|spec| format!("state/{}", spec.name))).collect()
    }

    pub fn timer_domain(self) -> Option<TimeDomain> {
        TimeDomain::ALL.get(self.0).copied()
    }

    pub fn spec(self, specs: &[StateSpec]) -> Option<&StateSpec> {
        specs.get(self.0.checked_sub(Self::TIMER_COLUMNS)?)
    }
}

impl From<StateId> for ColumnId {
    #[inline]
    fn from(state: StateId) -> Self {
        Self(Self::TIMER_COLUMNS + state.0 as usize)
    }
}

impl From<TimeDomain> for ColumnId {
    #[inline]
    fn from(domain: TimeDomain) -> Self {
        Self(domain as usize)
    }
}
