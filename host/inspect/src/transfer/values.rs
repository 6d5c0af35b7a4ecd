//! JSON into the bytes that state holds: the reverse of what `weir_state` shows. An error says what was expected.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::value::RawValue;
use weir_records::{Column, Scalar, TimeParser, Timestamp, ValueType};
use weir_state::packed;

pub(super) fn value(of: &ValueType, json: &RawValue) -> Result<Vec<u8>, String> {
    let fields = match of {
        ValueType::Scalar(of) => return scalar(*of, json),
        ValueType::Row(fields) => fields,
    };
    let mut members: BTreeMap<String, &RawValue> =
        serde_json::from_str(json.get()).map_err(|_| format!("expected an object of {of}"))?;
    let mut bytes = Vec::new();
    for field in fields {
        let is_null = |json: &&RawValue| json.get() == "null" && (field.optional || field.scalar != Scalar::Json);
        let json = members.remove(&field.name).filter(|json| !is_null(json));
        bytes.extend(field.optional.then_some(u8::from(json.is_some())));
        match json.map(|json| scalar(field.scalar, json)) {
            Some(Ok(value)) if field.scalar.width().is_some() => bytes.extend(value),
            Some(Ok(value)) => packed::put(&mut bytes, &value),
            Some(Err(problem)) => return Err(format!("field `{}`: {problem}", field.name)),
            None if field.optional => {}
            None => return Err(format!("field `{}` is missing", field.name)),
        }
    }
    members.keys().next().map_or(Ok(bytes), |name| Err(format!("there is no field `{name}` in {of}")))
}

pub(super) fn map_key(of: Scalar, json: &RawValue) -> Result<Vec<u8>, String> {
    let bytes = scalar(of, json)?;
    Ok(match (of, bytes.first_chunk()) {
        (Scalar::Int | Scalar::Timestamp, Some(&word)) => Timestamp(i64::from_le_bytes(word)).to_sortable().to_vec(),
        _ => bytes,
    })
}

/// Milliseconds since 1970, or a time in ISO 8601.
pub(super) fn time(json: &RawValue) -> Result<Timestamp, String> {
    let text = plain(json).unwrap_or_default();
    let time = text.parse().map(Timestamp).or_else(|_| TimeParser::default().parse(text.as_bytes()));
    time.map_err(|_| "expected milliseconds, or a time such as 2024-05-01T12:00:00Z".to_owned())
}

pub(super) fn base64(text: &str) -> Result<Vec<u8>, String> {
    BASE64_STANDARD.decode(text).map_err(|_| "expected base64".to_owned())
}

/// A string's content, or the text of a number or a truth value.
pub(super) fn plain(json: &RawValue) -> Option<Cow<'_, str>> {
    match json.get().as_bytes() {
        [b'"', ..] => serde_json::from_str(json.get()).ok().map(Cow::Owned),
        [b'[' | b'{' | b'n', ..] => None,
        _ => Some(json.get().into()),
    }
}

/// Numbers may be in quotes, which keeps them exact in tools that would round them.
fn scalar(of: Scalar, json: &RawValue) -> Result<Vec<u8>, String> {
    let bytes = match of {
        Scalar::Json => Some(json.get().into()),
        Scalar::Timestamp => Some(time(json)?.0.to_le_bytes().into()),
        Scalar::Text | Scalar::Decimal => plain(json).map(|text| text.as_bytes().into()),
        Scalar::Bytes => plain(json).and_then(|text| base64(&text).ok()),
        Scalar::Bool => plain(json).and_then(|text| Some(vec![u8::from(text.parse::<bool>().ok()?)])),
        Scalar::Int => plain(json).and_then(|text| Some(text.parse::<i64>().ok()?.to_le_bytes().into())),
        Scalar::Float => plain(json).and_then(|text| Some(text.parse::<f64>().ok()?.to_le_bytes().into())),
    };
    let excerpt = &json.get()[..json.get().floor_char_boundary(60)];
    bytes
        .filter(|bytes: &Vec<u8>| Column::of_value(of, bytes).is_some())
        .ok_or_else(|| format!("expected {of}, found {excerpt}"))
}
