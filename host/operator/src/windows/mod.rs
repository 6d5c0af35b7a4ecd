//! Windows: which ones a record belongs to, and when each fires and closes.
//!
//! A window's state has a slot of its own, for the key and a number. Its timers belong to the key, and carry that
//! number, so a key's windows fire in time order.

mod count;
mod periodic;
mod sessions;

use std::fmt;

use weir_records::{Column, Scalar, Timestamp, ValueType, Zone};
use weir_state::{DueTimer, Slot, StateId, StateKind, StateSpec, Store, TimeDomain, Timer};

use crate::instance::Fault;
use crate::{Descriptor, Origin};

/// The most windows that one record may belong to.
const MOST_OVERLAP: i64 = 100_000;

/// Which windows there are. Durations are in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WindowShape {
    /// Windows of one size that start every `slide`, counted from 1970 plus `offset`. They tumble if they slide by
    /// their size.
    Periodic {
        /// How long each is.
        size: i64,
        /// How far apart they start.
        slide: i64,
        /// How far they are shifted.
        offset: i64,
    },
    /// A window for each run of records that are at most this far apart.
    Session(i64),
    /// One window for each key, which fires and is purged at every so many records.
    Count(i64),
}

/// The windows of an operator.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Windowing {
    /// Which windows there are.
    pub shape: WindowShape,
    /// The clock that they follow.
    pub domain: TimeDomain,
    /// How many milliseconds a window on event time stays open after it fires, to fire again for each late record.
    pub lateness: i64,
    /// The zone whose days are followed by windows of whole days.
    pub zone: Zone,
}

/// One record in one window.
#[derive(Clone, Copy)]
pub(crate) struct Member {
    /// A position among the records that were assigned.
    pub record: usize,
    pub slot: Slot,
    pub bounds: [Timestamp; 2],
}

/// Two sessions that have become one.
pub(crate) struct Merge {
    pub target: Slot,
    pub source: Slot,
    /// The time of the source's last record.
    pub newest: Timestamp,
}

/// Where the first few records of a batch belong.
#[derive(Default)]
pub(crate) struct Assignment {
    /// How many records it covers: at least one.
    pub records: usize,
    /// The rows of those that no window took.
    pub late: Vec<u32>,
    pub members: Vec<Member>,
    /// To be done before the members are added.
    pub merges: Vec<Merge>,
    /// The members that fill their count windows.
    pub complete: Vec<Member>,
    /// Whether a window that has fired before must fire again.
    pub has_overdue_timer: bool,
}

/// A window whose timer is due.
pub(crate) struct DueWindow {
    pub slot: Slot,
    pub bounds: [Timestamp; 2],
    pub fires: bool,
    pub closes: bool,
}

/// A record to be assigned.
struct Arrival<'a> {
    row: u32,
    key: &'a [u8],
    time: Timestamp,
    watermark: Timestamp,
}

impl Windowing {
    /// Windows on event time, with no lateness, in UTC.
    pub fn new(shape: WindowShape) -> Self {
        Self { shape, domain: TimeDomain::Event, lateness: 0, zone: Zone::default() }
    }

    /// Whether the windows need records to have an event time.
    pub fn needs_event_time(&self) -> bool {
        self.domain == TimeDomain::Event && !matches!(self.shape, WindowShape::Count(_))
    }

    /// How far the watermark of the operator's output must stay behind its own. A session fires only when the
    /// watermark reaches its end, but its result is dated a millisecond before that.
    pub fn watermark_lag(&self) -> i64 {
        i64::from(self.needs_event_time() && matches!(self.shape, WindowShape::Session(_)))
    }

    /// Checks the windows against an operator, and gives the state that the host keeps for them, if any.
    pub(crate) fn own_state(&self, descriptor: &Descriptor) -> Result<Option<StateSpec>, String> {
        if self.lateness < 0 || self.lateness > 0 && !self.needs_event_time() {
            return Err("only windows on event time can allow lateness".to_owned());
        }
        let bytes = ValueType::Scalar(Scalar::Bytes);
        match self.shape {
            WindowShape::Periodic { size: ..=0, .. }
            | WindowShape::Periodic { slide: ..=0, .. }
            | WindowShape::Session(..=0)
            | WindowShape::Count(..=0) => Err("a window's size, slide, gap or count must be positive".to_owned()),
            WindowShape::Periodic { slide, offset, .. } if offset.unsigned_abs() >= slide.unsigned_abs() => {
                Err("a window's offset must be less than its slide".to_owned())
            }
            WindowShape::Periodic { size, slide, .. } if size / slide > MOST_OVERLAP => {
                Err(format!("each record would be in more than {MOST_OVERLAP} windows; slide them further"))
            }
            WindowShape::Periodic { .. } => Ok(None),
            WindowShape::Count(_) => {
                Ok(Some(StateSpec::new("#count", StateKind::Value, ValueType::Scalar(Scalar::Int))))
            }
            WindowShape::Session(_) => {
                match descriptor.states.iter().find(|state| matches!(state.kind, StateKind::Value | StateKind::Map)) {
                    Some(state) => Err(format!(
                        "sessions merge, and `{}` is {} state, which cannot; use list, reducing or aggregating state",
                        state.name, state.kind
                    )),
                    None => Ok(Some(StateSpec {
                        key: Some(Scalar::Timestamp),
                        ..StateSpec::new("#sessions", StateKind::Map, bytes)
                    })),
                }
            }
        }
    }

    /// Opens the windows of the first few records, and sets their timers. It stops at about `most_members`.
    pub(crate) fn assign(
        &self,
        store: &mut Store,
        keys: &Column,
        origins: &[Origin],
        watermark: Timestamp,
        most_members: usize,
    ) -> Result<Assignment, Fault> {
        if let Some(timeless) =
            origins.iter().position(|origin| origin.time == Timestamp::MIN).filter(|_| self.needs_event_time())
        {
            return Err(Fault::Guest {
                row: Some(timeless as u32),
                message: "it has no event time, which windows need".into(),
            });
        }
        let now = store.clocks().now;
        let arrival = |origin: &Origin| {
            let row = origin.row.expect("a record has a row");
            let (time, watermark) =
                if self.needs_event_time() { (origin.time, origin.watermark) } else { (now, Timestamp::MIN) };
            Arrival { row, key: keys.value(row as usize), time, watermark }
        };
        let arrivals: Vec<_> = origins.iter().map(arrival).collect();
        let fired = if self.needs_event_time() { watermark } else { Timestamp::MIN };
        Ok(match self.shape {
            WindowShape::Periodic { .. } => self.assign_periodic(store, &arrivals, fired, most_members)?,
            WindowShape::Session(gap) => self.assign_sessions(store, &arrivals, fired, gap)?,
            WindowShape::Count(count) => count::assign(store, &arrivals, count)?,
        })
    }

    /// Opens the window of each timer. A session that closes is forgotten here.
    pub(crate) fn resolve(&self, store: &mut Store, due: &[DueTimer]) -> weir_state::Result<Vec<DueWindow>> {
        let number = |due: &DueTimer| due.timer.window.expect("a windowed operator has only the timers of windows");
        let slots = store.open_window_slots(due.iter().map(|due| (due.slot, number(due))))?;
        let window = |(slot, due): (Slot, &DueTimer)| {
            let (bounds, fire_time) = match self.shape {
                WindowShape::Session(_) => match self.due_session(store, due)? {
                    Some(bounds) => (bounds, bounds[1]),
                    None => return Ok(DueWindow { slot, bounds: [due.timer.time; 2], fires: false, closes: true }),
                },
                _ => {
                    let bounds = self.bounds(number(due));
                    (bounds, bounds[1].plus(-1))
                }
            };
            let time = due.timer.time;
            Ok(DueWindow { slot, bounds, fires: time == fire_time, closes: time == fire_time.plus(self.lateness) })
        };
        slots.into_iter().zip(due).map(window).collect()
    }

    /// The timers that fire a window and close it. Without lateness they are one.
    fn timers(&self, number: i64, fire_time: Timestamp) -> impl Iterator<Item = Timer> + use<> {
        let close_time = (self.lateness > 0).then(|| fire_time.plus(self.lateness));
        [fire_time].into_iter().chain(close_time).map(move |time| Timer { time, window: Some(number) })
    }
}

/// The state that the host keeps for the windows, which comes after the guest's.
fn own_state_id(store: &Store) -> StateId {
    StateId(store.specs().len() as u32 - 1)
}

/// All that decides what the stored windows mean.
impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape {
            WindowShape::Count(count) => return write!(f, "every {count} records"),
            WindowShape::Session(gap) => write!(f, "sessions with a gap of {gap} ms")?,
            WindowShape::Periodic { size, slide, offset } => {
                write!(f, "{size} ms every {slide} ms from {offset} ms")?;
                self.day_zone().map_or(Ok(()), |zone| write!(f, " in {zone}"))?;
            }
        }
        match self.domain {
            TimeDomain::Event => write!(f, " on event time, up to {} ms late", self.lateness),
            TimeDomain::Processing => write!(f, " on processing time"),
        }
    }
}
