//! The spellings of a date and time, other than ISO 8601, that can be read only one way.

use jiff::civil;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

/// Each has the year first, or the month by name. The longer of two that begin alike comes first.
const DATES: [&str; 13] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
    "%a, %d %b %Y",
    "%a %b %d %Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

/// What a wall clock shows, and its offset if the text has one.
pub(crate) fn parse(text: &[u8]) -> Option<(civil::DateTime, Option<Offset>)> {
    // Browsers and Java put a narrow space before `PM`.
    let text = str::from_utf8(text).ok()?.replace(['\u{202f}', '\u{a0}'], " ");
    let (date, rest) = take(&DATES, text.as_bytes(), |parts| parts.to_date().ok().filter(has_century))?;
    if rest.is_empty() {
        return Some((date.into(), None));
    }
    let [b' ' | b',' | b':' | b'T', rest @ ..] = rest else { return None };
    let (time, rest) = take(&TIMES, rest.trim_ascii(), |parts| parts.to_time().ok())?;
    let offset = match rest.trim_ascii() {
        b"" => None,
        b"Z" | b"UTC" | b"GMT" => Some(Offset::UTC),
        rest => Some(take(&["%z", "%:z"], rest, BrokenDownTime::offset).filter(|(_, rest)| rest.is_empty())?.0),
    };
    Some((date.to_datetime(time), offset))
}

/// Whether the text is a real date in this pattern.
#[cold]
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    civil::DateTime::strptime(pattern, text).is_ok()
}

/// A pattern's `%Y` takes `24` for the year 24, which nobody means.
pub(crate) fn has_century(date: &civil::Date) -> bool {
    date.year() >= 1000
}

/// Whether the text begins as `01/02/2024` does.
pub(crate) fn has_day_and_month_first(text: &[u8]) -> bool {
    let is_short_number = |part: &[u8]| (1..=2).contains(&part.len()) && part.iter().all(u8::is_ascii_digit);
    matches!(text.splitn(3, |byte| b"/.-".contains(byte)).collect::<Vec<_>>()[..],
        [first, second, _] if is_short_number(first) && is_short_number(second))
}

/// What the first pattern that fits the start of the text gives, and the rest of the text.
fn take<'a, T>(
    patterns: &[&str],
    text: &'a [u8],
    value: impl Fn(&BrokenDownTime) -> Option<T>,
) -> Option<(T, &'a [u8])> {
    patterns.iter().find_map(|pattern| {
        let (parts, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        Some((value(&parts)?, &text[length..]))
    })
}
