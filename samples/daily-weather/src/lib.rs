//! Each airport's lowest and highest temperature on each UTC day, with aggregating state and timers.
//!
//! Readings mostly come a day at a time, so one accumulator takes them. When a reading is of another day, the
//! accumulator is filed under its own day until that day's timer fires. So any order gives the same result.

use std::time::Duration;

use weir_sdk::{Aggregate, AggregatingState, Context, MapState, Result, Row, TimeDomain, Timer, Timestamp};

const DAY: Duration = Duration::from_hours(24);

#[derive(Row)]
struct Reading {
    temp: Option<f64>,
}

#[derive(Row)]
struct Summary<'a> {
    origin: &'a str,
    day: String,
    readings: i64,
    min: f64,
    max: f64,
}

#[derive(Row, Default)]
struct Extremes {
    day: Timestamp,
    readings: i64,
    min: f64,
    max: f64,
}

impl Aggregate for Extremes {
    type Input = (Timestamp, f64);
    type Output = Self;

    fn add(&mut self, (day, temp): Self::Input) {
        self.merge(Self { day, readings: 1, min: temp, max: temp });
    }

    fn merge(&mut self, other: Self) {
        *self = match self.readings {
            0 => other,
            readings => Self {
                readings: readings + other.readings,
                min: self.min.min(other.min),
                max: self.max.max(other.max),
                ..other
            },
        };
    }

    fn result(self) -> Self {
        self
    }
}

const CURRENT: AggregatingState<Extremes> = AggregatingState::new("current");
const FILED: MapState<Timestamp, Extremes> = MapState::new("filed");

fn process(ctx: &Context, reading: Reading) -> Result<()> {
    let Some(temp) = reading.temp else { return Ok(()) };
    let day = ctx.time()?.floor(DAY);
    if CURRENT.get(ctx)?.is_none_or(|current| current.day != day) {
        file_current(ctx)?;
        ctx.register_timer(TimeDomain::Event, day + DAY - Duration::from_millis(1))?;
    }
    CURRENT.add(ctx, (day, temp))
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    file_current(ctx)?;
    let start = timer.time.floor(DAY);
    let Extremes { readings, min, max, .. } = FILED.get(ctx, &start)?.unwrap_or_default();
    FILED.remove(ctx, &start)?;
    let day = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_millisecond(start.millis())?).date().to_string();
    ctx.emit(Summary { origin: ctx.key(), day, readings, min, max })
}

fn file_current(ctx: &Context) -> Result<()> {
    let Some(current) = CURRENT.get(ctx)? else { return Ok(()) };
    let day = current.day;
    let mut filed = FILED.get(ctx, &day)?.unwrap_or_default();
    filed.merge(current);
    FILED.put(ctx, &day, filed)?;
    CURRENT.clear(ctx)
}

weir_sdk::operator! {
    inputs: { weather: process },
    outputs: { days: Summary<'_> },
    states: [CURRENT, FILED],
    on_timer: on_timer,
}
