//! Points in time, and how input spells them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use crate::dates;
use crate::decode::Kind;
use crate::number::{looks_rounded, parse_float, parse_int};

/// Milliseconds since 1970-01-01T00:00:00Z.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// Before every time: the first watermark, and the time of a record that has none.
    pub const MIN: Self = Self(i64::MIN);
    /// After every time: the final watermark.
    pub const MAX: Self = Self(i64::MAX);

    /// This time moved by `millis`, stopping at [`Self::MIN`] and [`Self::MAX`].
    #[inline]
    pub const fn plus(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    /// A duration in milliseconds, for [`Self::plus`].
    pub fn millis_in(duration: Duration) -> i64 {
        i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
    }

    /// Bytes that sort as the times do.
    #[inline]
    pub const fn to_sortable(self) -> [u8; 8] {
        (self.0 ^ i64::MIN).to_be_bytes()
    }

    /// The time whose sortable bytes start `bytes`.
    #[inline]
    pub fn from_sortable(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().map(|&word| Self(i64::from_be_bytes(word) ^ i64::MIN))
    }

    /// Whether this time can be written as a date.
    #[inline]
    pub fn is_in_calendar(self) -> bool {
        (jiff::Timestamp::MIN.as_millisecond()..=jiff::Timestamp::MAX.as_millisecond()).contains(&self.0)
    }

    #[inline]
    fn instant(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_millisecond(self.0).ok()
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(instant: jiff::Timestamp) -> Self {
        Self(instant.as_nanosecond().div_euclid(1_000_000) as i64)
    }
}

/// RFC 3339 in UTC, or the bare number outside the calendar.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.instant() {
            Some(instant) => instant.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

/// The pauses between tries of a write that storage has refused. They double, and come to about thirteen seconds.
pub fn retry_pauses() -> impl Iterator<Item = Duration> {
    (0..7).map(|tries| Duration::from_millis(100 << tries))
}

/// A time zone of the IANA database. The default is UTC; the machine's zone is never used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Zone(TimeZone);

impl Zone {
    /// What a wall clock in this zone shows at `time`, as if that were UTC.
    pub fn to_local(&self, time: Timestamp) -> Timestamp {
        time.instant().map_or(time, |instant| time.plus(i64::from(self.0.to_offset(instant).seconds()) * 1000))
    }

    /// When a wall clock in this zone first reaches `local`.
    pub fn from_local(&self, local: Timestamp) -> Timestamp {
        let instant = local.instant().and_then(|local| self.0.to_timestamp(Offset::UTC.to_datetime(local)).ok());
        instant.map_or(local, Timestamp::from)
    }
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = |_| format!("unknown time zone `{name}`; use a name such as \"America/New_York\"");
        TimeZone::get(name).map(Self).map_err(unknown)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

/// How an input spells times. Every format also reads ISO 8601, and all but a pattern the other spellings that leave no doubt.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum TimeFormat {
    /// Numbers are milliseconds since 1970, but one that looks like seconds is refused.
    #[default]
    Auto,
    /// Numbers count from 1970, in units of which a second has this many.
    Epoch(i64),
    /// Numbers count days on a wall clock, as in a spreadsheet.
    Excel,
    /// A `strptime` pattern.
    Pattern(String),
}

impl FromStr for TimeFormat {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "s" => Ok(Self::Epoch(1)),
            "ms" => Ok(Self::Epoch(1_000)),
            "us" => Ok(Self::Epoch(1_000_000)),
            "ns" => Ok(Self::Epoch(1_000_000_000)),
            "excel" => Ok(Self::Excel),
            _ if text.contains('%') => Ok(Self::Pattern(text.to_owned())),
            _ => Err(format!(
                "unknown time format `{text}`; use s, ms, us, ns, excel or a pattern such as \"%d/%m/%Y %H:%M\""
            )),
        }
    }
}

/// Reads the times of one input.
#[derive(Debug, Clone, Default)]
pub struct TimeParser {
    /// How times are spelt.
    pub format: TimeFormat,
    /// The zone of a time that names none.
    pub zone: Zone,
}

/// As seconds, these are the years 1990 to 2286; as milliseconds, they are early 1970.
const LIKELY_SECONDS: Range<i64> = 631_152_000..10_000_000_000;
const EXCEL_DAYS_BEFORE_1970: f64 = 25_569.0;

const NO_TIME: &str = "a time such as 2024-05-01T12:00:00Z (for another spelling, set `time-format`)";
const DAY_OR_MONTH: &str = "a date that tells the day from the month (set `time-format` to a pattern such as \
    \"%d/%m/%Y %H:%M\" or \"%m/%d/%Y\")";

impl TimeParser {
    /// Reads a time, or says what was expected in its place.
    #[inline(always)]
    pub fn parse(&self, text: &[u8]) -> Result<Timestamp, &'static str> {
        let time = match (&self.format, parse_int(text)) {
            (TimeFormat::Pattern(pattern), _) => self.parse_pattern(pattern, text)?,
            (TimeFormat::Auto, Some(millis)) if !LIKELY_SECONDS.contains(&millis) => Timestamp(millis),
            (TimeFormat::Epoch(per_second), Some(count)) => {
                let millis = (i128::from(count) * 1000).div_euclid(i128::from(*per_second));
                i64::try_from(millis).map_or(Timestamp::MAX, Timestamp)
            }
            _ => self.parse_fraction_or_date(text)?,
        };
        let in_calendar = time.is_in_calendar().then_some(time);
        in_calendar
            .ok_or("a time before the year 10000 (if it is in other units, set `time-format` to \"us\" or \"ns\")")
    }

    /// As [`Self::parse`], for a record's value, where a bare number may be a date. A program that counts milliseconds
    /// from 0 passes through the short ones, so those are doubted only in text, and a count of days only in CSV.
    #[inline(always)]
    pub(crate) fn parse_value(&self, text: &[u8], kind: Kind) -> Result<Timestamp, &'static str> {
        if kind == Kind::Cell && looks_rounded(text) {
            return Err("a time with all its digits (a spreadsheet has rounded this one)");
        }
        let time = self.parse(text)?;
        let is_date = |pattern| self.is_bare_number(text) && dates::fits(pattern, &time.0.to_string());
        match time.0 {
            // The years 1982 to 2064.
            30_000..60_000 if kind == Kind::Cell && self.is_bare_number(text) => Err(
                "milliseconds since 1970 (this looks like a spreadsheet's date; set `time-format` to \"excel\" or \"ms\")",
            ),
            19_000_101..21_000_101 if kind != Kind::Literal && is_date("%Y%m%d") => {
                Err("milliseconds since 1970 (this looks like a date; set `time-format` to \"%Y%m%d\" or \"ms\")")
            }
            190_001_010_000..210_001_010_000 if is_date("%Y%m%d%H%M") => {
                Err("milliseconds since 1970 (this looks like a date; set `time-format` to \"%Y%m%d%H%M\" or \"ms\")")
            }
            19_000_101_000_000..21_000_101_000_000 if is_date("%Y%m%d%H%M%S") => {
                Err("milliseconds since 1970 (this looks like a date; set `time-format` to \"%Y%m%d%H%M%S\" or \"ms\")")
            }
            _ => Ok(time),
        }
    }

    /// Numbers that are milliseconds since 1970 beyond any doubt: from 1977 until 2500, or none.
    pub(crate) fn plain_millis(&self) -> Range<i64> {
        match self.format {
            TimeFormat::Auto | TimeFormat::Epoch(1000) => 220_924_800_000..16_725_225_600_000,
            _ => 0..0,
        }
    }

    #[cold]
    fn is_bare_number(&self, text: &[u8]) -> bool {
        self.format == TimeFormat::Auto && parse_float(text).is_some()
    }

    fn parse_fraction_or_date(&self, text: &[u8]) -> Result<Timestamp, &'static str> {
        let Some(count) = parse_float(text).filter(|count| count.is_finite()) else {
            let text = text.trim_ascii();
            return self
                .parse_date(text)
                .ok_or_else(|| if dates::has_day_and_month_first(text) { DAY_OR_MONTH } else { NO_TIME });
        };
        let per_second = match self.format {
            TimeFormat::Epoch(per_second) => per_second as f64,
            TimeFormat::Excel => {
                let millis = ((count - EXCEL_DAYS_BEFORE_1970) * 86_400_000.0).round();
                return Ok(self.zone.from_local(Timestamp(millis as i64)));
            }
            _ if LIKELY_SECONDS.contains(&(count as i64)) => {
                return Err("milliseconds since 1970 (this looks like seconds; set `time-format` to \"s\" or \"ms\")");
            }
            _ => 1000.0,
        };
        // Rounding to microseconds first keeps 0.001 s from becoming 0.99999 ms.
        Ok(Timestamp(((count * (1e6 / per_second)).round() / 1000.0).floor() as i64))
    }

    fn parse_date(&self, text: &[u8]) -> Option<Timestamp> {
        self.parse_iso(text)
            .or_else(|| dates::parse(text).and_then(|(local, offset)| self.resolve(local, offset, None)))
    }

    fn parse_iso(&self, text: &[u8]) -> Option<Timestamp> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(civil::Time::midnight()));
        self.resolve(local, pieces.to_numeric_offset(), pieces.to_time_zone().ok()?)
    }

    fn parse_pattern(&self, pattern: &str, text: &[u8]) -> Result<Timestamp, &'static str> {
        let text = text.trim_ascii();
        let by_pattern = || {
            let parts = BrokenDownTime::parse(pattern, text).ok()?;
            if parts.to_date().is_ok_and(|date| !dates::has_century(&date)) {
                return None;
            }
            let zone = parts.iana_time_zone().map(TimeZone::get).transpose().ok()?;
            let local = || self.resolve(parts.to_datetime().ok()?, parts.offset(), zone);
            parts.timestamp().map(Timestamp::from).or_else(local)
        };
        by_pattern().or_else(|| self.parse_iso(text)).ok_or("a time that matches `time-format`")
    }

    fn resolve(&self, local: civil::DateTime, offset: Option<Offset>, zone: Option<TimeZone>) -> Option<Timestamp> {
        let instant = match offset {
            Some(offset) => offset.to_timestamp(local),
            None => zone.as_ref().unwrap_or(&self.zone.0).to_timestamp(local),
        };
        instant.ok().map(Timestamp::from)
    }
}
