//! Tokens into typed values.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::tokens::{Kind, Token, Tokens};
use super::{Decoder, Need, Wanted, is_json};
use crate::notation::Notation;
use crate::number::{is_json_number, looks_rounded, normalize_decimal, parse_float, parse_int, short_int};
use crate::text::{append_json_string, excerpt};
use crate::{Column, Scalar, TimeFormat, TimeParser, Timestamp};

/// What was expected in place of a value.
type Expected = &'static str;

/// Converts one path's tokens, and reports the row and the cause for each that will not do.
pub(super) fn column(
    tokens: &Tokens<'_>,
    wanted: Wanted,
    times: &TimeParser,
    notation: Notation,
    report: impl FnMut(u32, String),
) -> Column {
    let converter = Converter { tokens, wanted, report };
    match wanted.scalar {
        Scalar::Int => converter.whole_numbers(i64::MIN..i64::MAX, |kind, text| {
            number(notation.of_whole_number(text), kind, text, parse_int, "a 64-bit whole number")
        }),
        Scalar::Float => converter.run(|column, token| {
            match number(notation, token.kind(), tokens.text(token), parse_float, "a number")? {
                // This is how NumPy and others leave a value out.
                float if float.is_nan() && wanted.need == Need::Optional => return Err("a number"),
                float => column.push_word(float.to_le_bytes()),
            }
            Ok(())
        }),
        Scalar::Timestamp => {
            converter.whole_numbers(times.plain_millis(), |kind, text| Ok(time(times, notation, kind, text)?.0))
        }
        Scalar::Bool => converter.run(|column, token| push_bool(column, tokens.text(token))),
        Scalar::Decimal => converter.run(|column, token| {
            number(notation, token.kind(), tokens.text(token), |text| push_decimal(column, text), "a decimal number")
        }),
        Scalar::Bytes => converter.run(|column, token| push_bytes(column, token.kind(), tokens.text(token))),
        Scalar::Json => converter.run(|column, token| push_json(column, token.kind(), tokens.text(token))),
        Scalar::Text => converter.run(|column, token| {
            let (buffer, span) = tokens.locate(token);
            match token.kind() {
                Kind::Nested => return Err("text or a number"),
                Kind::Cell if span.is_empty() && wanted.need != Need::Required => return Err("text"),
                _ if wanted.need == Need::Key && span.len() > Decoder::MAX_KEY_BYTES => {
                    return Err("a key of at most 64 KiB");
                }
                Kind::Cell if wanted.need == Need::Key && looks_rounded(tokens.text(token)) => {
                    return Err("a key with all its digits (a spreadsheet has rounded this one)");
                }
                _ => column.push_span(buffer, span),
            }
            Ok(())
        }),
    }
}

struct Converter<'a, Report> {
    tokens: &'a Tokens<'a>,
    wanted: Wanted,
    report: Report,
}

impl<Report: FnMut(u32, String)> Converter<'_, Report> {
    /// Digits that make a number in `plain` are that number. `parse` reads all other text.
    fn whole_numbers(self, plain: Range<i64>, parse: impl Fn(Kind, &[u8]) -> Result<i64, Expected>) -> Column {
        let tokens = self.tokens;
        self.run(|column, token| {
            let (buffer, span) = tokens.locate(token);
            let number = match short_int(buffer, span).filter(|number| plain.contains(number)) {
                Some(number) => number,
                None => out_of_line(|| parse(token.kind(), tokens.text(token)))?,
            };
            column.push_word(number.to_le_bytes());
            Ok(())
        })
    }

    fn run(mut self, push: impl Fn(&mut Column, Token) -> Result<(), Expected>) -> Column {
        let rows = self.tokens.offsets.len();
        let mut column = Column::with_capacity(self.wanted.scalar, rows, rows * 16);
        for token in self.tokens.of_path(self.wanted.path) {
            let expected = match token.has_value().then(|| push(&mut column, token)) {
                Some(Ok(())) => continue,
                outcome => outcome.and_then(Result::err),
            };
            if self.wanted.need != Need::Optional || expected.is_some() && !spells_absence(self.tokens.text(token)) {
                self.explain(column.rows() as u32, token, expected);
            }
            column.push_absent();
        }
        column
    }

    /// Reports a token that gave no value, and is not rightly absent.
    #[cold]
    fn explain(&mut self, row: u32, token: Token, expected: Option<Expected>) {
        let text = self.tokens.text(token);
        let found = match token.kind() {
            Kind::Unreadable => return,
            Kind::String | Kind::Cell => format!("\"{}\"", excerpt(text)),
            _ => excerpt(text),
        };
        let cause = match expected {
            Some(expected) if !spells_absence(text) => format!("expected {expected}, found {found}"),
            _ => {
                let what = match self.wanted.need {
                    Need::Optional | Need::Required => "the value",
                    Need::Key => "the key",
                    Need::Time => "the event time",
                };
                let found = if token.kind() == Kind::Missing { String::new() } else { format!(" (found {found})") };
                format!("{what} is missing{found}")
            }
        };
        (self.report)(row, cause);
    }
}

/// Keeps long work out of a short loop.
#[inline(never)]
fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Whether text that is no value of its type is a usual way to leave a value out. In a text field, `NA` is text.
fn spells_absence(text: &[u8]) -> bool {
    ["", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "null", "None", "\\N"]
        .iter()
        .any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

fn push_bool(column: &mut Column, text: &[u8]) -> Result<(), Expected> {
    let is = |words: [&str; 2]| words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()));
    let value = [["false", "0"], ["true", "1"]].into_iter().position(is).ok_or("true or false")?;
    column.push(&[value as u8]);
    Ok(())
}

/// What `parse` makes of a number, which is respelt first if that is the only way to read it.
#[inline(always)]
fn number<T>(
    notation: Notation,
    kind: Kind,
    text: &[u8],
    mut parse: impl FnMut(&[u8]) -> Option<T>,
    expected: Expected,
) -> Result<T, Expected> {
    let is_literal = kind == Kind::Literal;
    match (is_literal || !notation.doubts(text)).then(|| parse(text)).flatten() {
        Some(number) => Ok(number),
        None if is_literal || notation == Notation::LikelyPoint && parse_float(text).is_some() => Err(expected),
        None => notation.respell(text)?.and_then(|text| parse(text.as_bytes())).ok_or(expected),
    }
}

/// As [`number`], for a time, which may be a number or not.
#[inline(always)]
fn time(times: &TimeParser, notation: Notation, kind: Kind, text: &[u8]) -> Result<Timestamp, Expected> {
    let time = times.parse_value(text, kind);
    if kind == Kind::Literal || time.is_ok() && !notation.doubts(text) || matches!(times.format, TimeFormat::Pattern(_))
    {
        return time;
    }
    match notation.respell(text)? {
        Some(number) if number.as_bytes() != text => times.parse_value(number.as_bytes(), kind),
        _ => time,
    }
}

fn push_decimal(column: &mut Column, text: &[u8]) -> Option<()> {
    if is_json_number(text) {
        column.push(text);
    } else {
        column.push(normalize_decimal(text)?.as_bytes());
    }
    Some(())
}

fn push_bytes(column: &mut Column, kind: Kind, text: &[u8]) -> Result<(), Expected> {
    match kind {
        Kind::Payload => column.push(text),
        Kind::String | Kind::Cell => column.push(&BASE64_STANDARD.decode(text).map_err(|_| "base64")?),
        _ => return Err("base64"),
    }
    Ok(())
}

fn push_json(column: &mut Column, kind: Kind, text: &[u8]) -> Result<(), Expected> {
    match kind {
        Kind::Cell if text.is_empty() => return Err("JSON"),
        Kind::Cell if is_json(text) => column.push(text),
        Kind::String | Kind::Cell => {
            let mut string = Vec::new();
            append_json_string(&mut string, text);
            column.push(&string);
        }
        _ => column.push(text),
    }
    Ok(())
}
