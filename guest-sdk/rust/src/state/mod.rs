//! Typed handles to state. A handle is a constant; the state itself is in the host.

mod fold;
mod list;
mod map;
mod value;

use std::time::Duration;

pub use fold::{Aggregate, AggregatingState, ReducingState};
pub use list::ListState;
pub use map::MapState;
pub use value::ValueState;

use crate::bindings::weir::operator::types::{self, StateDescriptor, StateKind};
use crate::cache::Cell;
use crate::time::millis_in;
use crate::{Context, Result, TimeDomain, bail};

/// How long an entry lives after it was last written. Each element of a list or a map expires by itself.
///
/// ```
/// use std::time::Duration;
/// use weir_sdk::{Ttl, ValueState};
///
/// const HOUR: Duration = Duration::from_secs(3600);
/// const SEEN: ValueState<bool> = ValueState::new("seen").with_ttl(Ttl::new(HOUR).on_event_time());
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Ttl(types::Ttl);

impl Ttl {
    /// A TTL on processing time. A write refreshes an entry, and no read returns one that has expired.
    pub const fn new(lifetime: Duration) -> Self {
        let millis = millis_in(lifetime) as u64;
        Self(types::Ttl { millis, clock: TimeDomain::Processing, refresh_on_read: false, return_expired: false })
    }

    /// Goes by the watermark. An entry then lives at least this long past the newest record that wrote it.
    pub const fn on_event_time(mut self) -> Self {
        self.0.clock = TimeDomain::Event;
        self
    }

    /// Has reads refresh an entry too.
    pub const fn refresh_on_read(mut self) -> Self {
        self.0.refresh_on_read = true;
        self
    }

    /// Lets a read see an expired entry that has not been reclaimed yet.
    pub const fn return_expired(mut self) -> Self {
        self.0.return_expired = true;
        self
    }
}

/// A handle to state.
pub trait Declared {
    #[doc(hidden)]
    fn name(&self) -> &'static str;

    #[doc(hidden)]
    fn describe(&self) -> StateDescriptor;

    #[doc(hidden)]
    fn check(&self, value: &[u8]) -> Result<()>;

    #[doc(hidden)]
    fn merge(&self, _target: &[u8], _source: &[u8]) -> Result<Vec<u8>> {
        bail!("state `{}` cannot be merged", self.name())
    }
}

/// What every handle has.
#[derive(Clone, Copy)]
struct Handle {
    name: &'static str,
    ttl: Option<Ttl>,
}

impl Handle {
    const fn new(name: &'static str) -> Self {
        Self { name, ttl: None }
    }

    #[inline]
    fn cell(&self, ctx: &Context) -> Result<Cell> {
        ctx.cell(self.name)
    }

    fn describe(&self, kind: StateKind) -> StateDescriptor {
        StateDescriptor { name: self.name.to_owned(), kind, ttl: self.ttl.map(|ttl| ttl.0) }
    }
}

/// The methods that are the same for every kind of handle.
macro_rules! common_methods {
    () => {
        /// Gives the state a TTL. The job file can override it.
        pub const fn with_ttl(mut self, ttl: $crate::Ttl) -> Self {
            self.handle.ttl = Some(ttl);
            self
        }

        /// Removes all that the state holds.
        #[inline]
        pub fn clear(&self, ctx: &$crate::Context) -> $crate::Result<()> {
            ctx.cache().clear(self.handle.cell(ctx)?);
            Ok(())
        }
    };
}
use common_methods;
