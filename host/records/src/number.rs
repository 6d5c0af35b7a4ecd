//! Numbers as JSON and spreadsheets spell them.

use std::ops::Range;

/// One in each byte of a word.
const EACH: u64 = u64::from_le_bytes([1; 8]);
/// From here on a spreadsheet saves a number as it shows it, rounded.
const LEAST_ROUNDED: u64 = 100_000_000_000;

/// The length of the JSON number at the start of `bytes`, if there is one.
#[inline(always)]
pub(crate) fn json_number_length(bytes: &[u8]) -> Option<usize> {
    let sign = usize::from(bytes.first() == Some(&b'-'));
    let mut end = after_digits(bytes, sign)?;
    if bytes[sign] == b'0' && end > sign + 1 {
        return None;
    }
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(bytes, end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = after_digits(bytes, end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

pub(crate) fn is_json_number(bytes: &[u8]) -> bool {
    json_number_length(bytes) == Some(bytes.len())
}

/// Where the run of one or more digits at `start` ends. It looks at eight bytes at a time.
#[inline(always)]
fn after_digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut end = start;
    loop {
        let Some(&word) = bytes.get(end..)?.first_chunk() else {
            end += bytes[end..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            break;
        };
        let others = above_nine(u64::from_le_bytes(word) ^ (EACH * b'0' as u64));
        end += others.trailing_zeros() as usize / 8;
        if others != 0 {
            break;
        }
    }
    (end > start).then_some(end)
}

/// The top bit of the first byte that is above 9, and of some after it.
#[inline(always)]
fn above_nine(bytes: u64) -> u64 {
    (bytes.wrapping_add(EACH * 0x76) | bytes) & (EACH * 0x80)
}

/// The number at `span`, if it is up to sixteen digits with or without a minus, and the buffer has sixteen bytes up
/// to its end. Reading them all saves a parser's branches on the length and the sign, which data makes hard to predict.
#[inline(always)]
pub(crate) fn short_int(buffer: &[u8], span: Range<usize>) -> Option<i64> {
    let is_negative = *buffer.get(span.start)? == b'-';
    let digits = Some(span.len().wrapping_sub(is_negative.into())).filter(|digits| (1..=16).contains(digits))?;
    let text = u128::from_le_bytes(*buffer[..span.end].last_chunk()?);
    let values = (text ^ u128::from_le_bytes([b'0'; 16])) & (u128::MAX << (8 * (16 - digits)));
    let (first, second) = (values as u64, (values >> 64) as u64);
    // Each step joins neighbours: digits into pairs, pairs into fours, and those into one.
    let join = |digits: u64| {
        let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(1 + (10_000 << 32)) >> 32).cast_signed()
    };
    let magnitude = (above_nine(first) | above_nine(second) == 0).then(|| join(first) * 100_000_000 + join(second))?;
    Some(std::hint::select_unpredictable(is_negative, -magnitude, magnitude))
}

/// A whole number, also one that is written as `+7`, `007`, `7.00` or `7.0E+00`.
#[inline(always)]
pub(crate) fn parse_int(text: &[u8]) -> Option<i64> {
    atoi_simd::parse::<i64, false, false>(text).ok().or_else(|| parse_padded_int(text))
}

#[cold]
fn parse_padded_int(text: &[u8]) -> Option<i64> {
    let text = str::from_utf8(text).ok()?.trim();
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent: u8 = exponent.parse().ok()?;
    let (moved, rest) = fraction.split_at_checked(fraction.len().min(exponent.into()))?;
    if !moved.bytes().all(|digit| digit.is_ascii_digit()) || rest.bytes().any(|digit| digit != b'0') {
        return None;
    }
    let written: i64 = if moved.is_empty() { whole.parse() } else { [whole, moved].concat().parse() }.ok()?;
    let number = written.checked_mul(10_i64.checked_pow(u32::from(exponent) - moved.len() as u32)?)?;
    (number == written || number.unsigned_abs() < LEAST_ROUNDED).then_some(number)
}

/// Whether this is how a spreadsheet saves a long number: as it shows it, rounded, as in `1.23457E+15`.
#[inline]
pub(crate) fn looks_rounded(text: &[u8]) -> bool {
    let [b'1'..=b'9', b'.' | b',', fraction @ .., b'E', b'+', tens, ones] = text else { return false };
    let is_cut = |exponent: i64| exponent >= LEAST_ROUNDED.ilog10().into() && (fraction.len() as i64) < exponent;
    fraction.iter().all(u8::is_ascii_digit) && parse_int(&[*tens, *ones]).is_some_and(is_cut)
}

pub(crate) fn parse_float(text: &[u8]) -> Option<f64> {
    str::from_utf8(text).ok()?.trim().parse().ok()
}

/// Spells a number such as `+.50` or `007.` in JSON's syntax, with every digit of its fraction.
pub(crate) fn normalize_decimal(text: &[u8]) -> Option<String> {
    let text = str::from_utf8(text).ok()?.trim();
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(unsigned) => ("-", unsigned),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let significant = unsigned.trim_start_matches('0').trim_end_matches('.');
    let zero = if significant.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    let number = format!("{sign}{zero}{significant}");
    let has_digit = unsigned.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
    (has_digit && is_json_number(number.as_bytes())).then_some(number)
}
