//! Keyed and operator state, TTL and timers, on the heap or in RocksDB.
//!
//! A [`Store`] holds the state of one task. Work on it comes in transactions: open the keys of a batch as [`Slot`]s,
//! read and write by state and slot, then commit or roll back.
//!
//! Both backends are one implementation. All state is byte *cells* in a table, with a row for each key and a column
//! for each state; long lists and maps are split into pages, which are cells too. On the heap that table is
//! everything. With RocksDB it is a write-back cache, and the database has a column family for each column.
//!
//! ```
//! use weir_records::{Scalar, ValueType};
//! use weir_state::{Backend, Scope, StateId, StateKind, StateSpec, Store, Task};
//!
//! let name = StateSpec::new("name", StateKind::Value, ValueType::Scalar(Scalar::Text));
//! let mut store = Store::open(vec![name], &Backend::heap(None), Task::ONLY)?;
//! let slots = store.open_slots([Scope::Key(b"user-1")])?;
//! store.value_set(StateId(0), slots[0], b"Ada");
//! store.commit()?;
//! # Ok::<(), weir_state::Error>(())
//! ```

mod address;
mod backend;
mod cell;
mod cells;
mod census;
mod contents;
mod error;
mod expiry;
mod items;
mod key_group;
mod key_scan;
mod kinds;
pub mod packed;
mod quota;
mod rocks;
mod snapshot;
mod sort_key;
mod spec;
mod store;
mod table;

pub use address::Scope;
pub use backend::Backend;
pub use cells::Slot;
pub use census::{Census, Count, Effort, KeySize, Usage, shown_key};
pub use contents::{Content, key_json, value_json};
pub use error::{Error, Result};
pub use items::Item;
pub use key_group::{KeyGroup, Task};
pub use key_scan::{KeyScan, StoredKey};
pub use kinds::{DueTimer, Loaded, Timer};
pub use quota::{Claim, OverQuota, Quota};
pub use snapshot::{Gathering, Saved, SavedFile, SavedFormat, SavedTask, Snapshot};
pub use spec::{StateId, StateKind, StateSpec, TimeDomain, Ttl};
pub use store::{Clocks, Store};
