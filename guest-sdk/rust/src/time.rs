//! Times, timers and windows.

use std::ops::{Add, Sub};
use std::time::Duration;

#[doc(inline)]
pub use crate::bindings::weir::operator::types::TimeDomain;

/// Milliseconds since 1970-01-01T00:00:00Z. As a field of an output it is written in RFC 3339.
///
/// ```
/// use std::time::Duration;
/// use weir_sdk::Timestamp;
///
/// let minute = Duration::from_secs(60);
/// assert_eq!(Timestamp(90_000).floor(minute) + minute, Timestamp(120_000));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The final watermark. A timer at this time fires when the input has drained.
    pub const MAX: Self = Self(i64::MAX);

    /// The milliseconds since 1970.
    #[inline]
    pub const fn millis(self) -> i64 {
        self.0
    }

    /// The start of the period that holds this time, counting periods from 1970.
    #[inline]
    pub const fn floor(self, period: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(millis_in(period)))
    }
}

/// Stops at [`Timestamp::MAX`].
impl Add<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis_in(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis_in(duration)))
    }
}

#[inline]
pub(crate) const fn millis_in(duration: Duration) -> i64 {
    let millis = duration.as_millis();
    if millis > i64::MAX as u128 { i64::MAX } else { millis as i64 }
}

/// A timer that is due.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timer {
    /// The time that it was set for.
    pub time: Timestamp,
    /// Its clock.
    pub domain: TimeDomain,
}

/// The span of a window. A count window spans all of time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    /// The first millisecond.
    pub start: Timestamp,
    /// The first millisecond after it.
    pub end: Timestamp,
}
