//! JSON in one spelling, so that values can be compared as text.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use toml::Value;
use weir_records::TimeParser;

/// Each level takes a frame of the stack.
const MOST_DEPTH: usize = 128;

/// The same value with no white space, no null members, members in order of name and no zeros that add nothing.
/// Numbers keep every digit. A value that is nested too deeply has no such form.
pub(crate) fn canonical(json: &str) -> Option<String> {
    canonical_within(json, MOST_DEPTH)
}

fn canonical_within(json: &str, depth: usize) -> Option<String> {
    let depth = depth.checked_sub(1)?;
    let json = serde_json::from_str::<&RawValue>(json).ok()?.get();
    Some(match json.as_bytes()[0] {
        b'{' => format!("{{{}}}", members_within(json, depth)?.join(",")),
        b'[' => {
            let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let elements =
                elements.iter().map(|element| canonical_within(element.get(), depth)).collect::<Option<Vec<_>>>()?;
            format!("[{}]", elements.join(","))
        }
        b'"' => quoted(&serde_json::from_str::<String>(json).ok()?),
        b'-' | b'0'..=b'9' if json.contains(['e', 'E']) => json.parse::<f64>().ok()?.to_string(),
        b'-' | b'0'..=b'9' if json.contains('.') => json.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => json.to_owned(),
    })
}

/// An object's members as `"name":value`, each in canonical form.
pub(crate) fn members(object: &str) -> Option<Vec<String>> {
    members_within(object, MOST_DEPTH)
}

fn members_within(object: &str, depth: usize) -> Option<Vec<String>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(object).ok()?;
    let present = members.iter().filter(|(_, value)| value.get() != "null");
    present.map(|(name, value)| Some(format!("{}:{}", quoted(name), canonical_within(value.get(), depth)?))).collect()
}

/// Each line in canonical form. One that is no JSON, as a payload may be, is a string.
pub(crate) fn rows(lines: &[u8]) -> Vec<String> {
    let lines = String::from_utf8_lossy(lines);
    let filled = lines.lines().filter(|line| !line.trim().is_empty());
    filled.map(|line| canonical(line).unwrap_or_else(|| quoted(line))).collect()
}

/// Times and numbers that JSON lacks are spelt as in an output.
pub(crate) fn of_toml(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(",");
    match value {
        Value::String(text) => quoted(text),
        Value::Float(number) if !number.is_finite() => quoted(&number.to_string()),
        Value::Datetime(time) => {
            let text = time.to_string();
            let instant = time.offset.and_then(|_| TimeParser::default().parse(text.as_bytes()).ok());
            quoted(&instant.map_or(text, |instant| instant.to_string()))
        }
        Value::Array(elements) => format!("[{}]", joined(elements.iter().map(of_toml).collect())),
        Value::Table(table) => {
            let members = table.iter().map(|(name, value)| format!("{}:{}", quoted(name), of_toml(value)));
            format!("{{{}}}", joined(members.collect()))
        }
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => value.to_string(),
    }
}

pub(crate) fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
