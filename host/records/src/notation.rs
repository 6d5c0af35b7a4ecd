//! Numbers as people and their spreadsheets write them: with a decimal comma, groups of digits, or another minus.

use serde::Deserialize;

/// What comes before a number's fraction. The other of the two may then group its digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum DecimalMark {
    /// As in `1,234.5`.
    #[serde(rename = ".")]
    Point,
    /// As in `1.234,5`.
    #[serde(rename = ",")]
    Comma,
}

/// What is known of an input's decimal mark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Notation {
    /// The job names it.
    Stated(DecimalMark),
    /// It is the point, unless a number suggests otherwise.
    LikelyPoint,
    /// It may be either, as in CSV with semicolons.
    Unknown,
}

const GROUP_SEPARATORS: [char; 7] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\'', '’'];
const AMBIGUOUS: &str = "a number that reads only one way (set `decimal` to \".\" or \",\")";

impl Notation {
    /// Whether a number that a program could have written may mean something else.
    #[inline]
    pub fn doubts(self, text: &[u8]) -> bool {
        matches!(self, Self::Stated(DecimalMark::Comma) | Self::Unknown) && text.contains(&b'.')
    }

    /// What is known where a whole number is wanted. There `12.000` is as likely to be twelve thousand.
    #[inline]
    pub fn of_whole_number(self, text: &[u8]) -> Self {
        if self == Self::LikelyPoint && text.ends_with(b".000") { Self::Unknown } else { self }
    }

    /// Spells a number as a program would. It gives none for what is no number, or else what was expected.
    #[cold]
    pub fn respell(self, text: &[u8]) -> Result<Option<String>, &'static str> {
        let Ok(text) = str::from_utf8(text).map(str::trim) else { return Ok(None) };
        let in_brackets = || text.strip_prefix('(')?.strip_suffix(')');
        let negated = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-')).or_else(in_brackets);
        let magnitude = negated.or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let number = match (self, read(magnitude, '.'), read(magnitude, ',')) {
            (_, None, None) => None,
            (Self::Stated(DecimalMark::Point), None, _) => return Err("a number with a decimal point"),
            (Self::Stated(DecimalMark::Comma), _, None) => return Err("a number with a decimal comma"),
            (Self::Stated(DecimalMark::Point), number, _) | (Self::Stated(DecimalMark::Comma), _, number) => number,
            (Self::LikelyPoint, None, _) => return Err("a number with a decimal point (or set `decimal` to \",\")"),
            (_, Some(with_point), Some(with_comma)) if with_point != with_comma => return Err(AMBIGUOUS),
            (_, with_point, with_comma) => with_point.or(with_comma),
        };
        Ok(number.map(|number| if negated.is_some() { format!("-{number}") } else { number }))
    }
}

/// A number with no sign, if it can be read with this decimal mark.
fn read(text: &str, mark: char) -> Option<String> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let mut groups = whole.split(GROUP_SEPARATORS);
    let first = groups.next()?;
    let is_well_grouped = first == whole
        || (1..=3).contains(&first.len()) && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    let digits = || whole.replace(GROUP_SEPARATORS, "");
    let whole = is_well_grouped.then(digits).filter(|whole| is_digits(whole) && is_digits(fraction))?;
    match (whole.is_empty(), fraction.is_empty()) {
        (true, true) => None,
        (_, true) => Some(format!("{whole}{exponent}")),
        (_, false) => Some(format!("{whole}.{fraction}{exponent}")),
    }
}
