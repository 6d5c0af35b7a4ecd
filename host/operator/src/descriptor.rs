//! What a component says about itself, checked.

use std::collections::HashSet;

use weir_records::{Field, Printable, Scalar, ValueType};
use weir_state::{StateKind, StateSpec, TimeDomain, Ttl};

use crate::bindings::weir::operator::types as wit;

const MOST_STREAMS: usize = 64;
const MOST_STATES: usize = 256;
const MOST_FIELDS: usize = 4096;
const LONGEST_NAME: usize = 255;

/// An operator's inputs, outputs and states.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Descriptor {
    /// The streams that it reads.
    pub inputs: Vec<Input>,
    /// The streams that it writes.
    pub outputs: Vec<Output>,
    /// The states that it keeps.
    pub states: Vec<StateSpec>,
    /// Whether it needs the job to give it windows.
    pub windowed: bool,
}

/// A stream that an operator reads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    /// Its name.
    pub name: String,
    /// The fields that the operator needs of it.
    pub fields: Vec<Field>,
    /// Whether every task gets every record.
    pub broadcast: bool,
}

/// A stream that an operator writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    /// Its name.
    pub name: String,
    /// The fields of its rows.
    pub fields: Vec<Field>,
}

impl TryFrom<wit::Descriptor> for Descriptor {
    type Error = String;

    fn try_from(described: wit::Descriptor) -> Result<Self, String> {
        check_names("input", described.inputs.iter().map(|input| &input.name), MOST_STREAMS)?;
        check_names("output", described.outputs.iter().map(|output| &output.name), MOST_STREAMS)?;
        check_names("state", described.states.iter().map(|state| &state.name), MOST_STATES)?;
        if described.inputs.is_empty() {
            return Err("it has no input".to_owned());
        }
        let input = |input: wit::InputDescriptor| {
            Ok(Input { fields: fields(input.fields, &input.name)?, name: input.name, broadcast: input.broadcast })
        };
        Ok(Self {
            inputs: described.inputs.into_iter().map(input).collect::<Result<_, String>>()?,
            outputs: described.outputs.into_iter().map(output).collect::<Result<_, _>>()?,
            states: described.states.into_iter().map(state).collect::<Result<_, _>>()?,
            windowed: described.windowed,
        })
    }
}

/// These names become parts of paths and of the command line, so they are kept plain.
fn check_names<'a>(what: &str, names: impl ExactSizeIterator<Item = &'a String>, most: usize) -> Result<(), String> {
    if names.len() > most {
        return Err(format!("it has more than {most} {what}s"));
    }
    let mut seen = HashSet::new();
    for name in names {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
        if !is_plain || name.is_empty() || name.len() > LONGEST_NAME {
            let shown: String = name.chars().take(60).collect();
            return Err(format!(
                "the {what} name `{}` must be 1 to 255 letters, digits, `_` or `-`",
                Printable(&shown)
            ));
        }
        if !seen.insert(name) {
            return Err(format!("two {what}s are named `{name}`"));
        }
    }
    Ok(())
}

fn fields(described: Vec<wit::Field>, owner: &str) -> Result<Vec<Field>, String> {
    if described.len() > MOST_FIELDS {
        return Err(format!("`{owner}` has more than {MOST_FIELDS} fields"));
    }
    let field = |field: wit::Field| {
        let field = Field { name: field.name, scalar: field.type_.into(), optional: field.optional };
        if field.name.len() > LONGEST_NAME || field.name.contains(char::is_control) {
            return Err(format!("a field name of `{owner}` is over {LONGEST_NAME} bytes or has a control character"));
        }
        if field.is_payload() && !matches!(field.scalar, Scalar::Text | Scalar::Bytes | Scalar::Json) {
            return Err(format!("the payload field of `{owner}` must be text, bytes or json"));
        }
        Ok(field)
    };
    described.into_iter().map(field).collect()
}

fn output(described: wit::OutputDescriptor) -> Result<Output, String> {
    let (fields, name) = (fields(described.fields, &described.name)?, described.name);
    if fields.iter().any(|field| field.is_payload() && (fields.len() > 1 || field.optional)) {
        return Err(format!("the payload field of output `{name}` must be its only field, and not optional"));
    }
    let mut seen = HashSet::new();
    if let Some(twice) = fields.iter().find(|field| !seen.insert(&field.name)) {
        return Err(format!("output `{name}` has two fields named `{}`", twice.name));
    }
    Ok(Output { name, fields })
}

fn state(described: wit::StateDescriptor) -> Result<StateSpec, String> {
    let name = described.name;
    let (kind, key, value) = match described.kind {
        wit::StateKind::Value(value) => (StateKind::Value, None, value),
        wit::StateKind::List(value) => (StateKind::List, None, value),
        wit::StateKind::Map(map) => (StateKind::Map, Some(map.key.into()), map.value),
        wit::StateKind::Reducing(value) => (StateKind::Reducing, None, value),
        wit::StateKind::Aggregating(value) => (StateKind::Aggregating, None, value),
        wit::StateKind::SplitList(value) => (StateKind::SplitList, None, value),
        wit::StateKind::UnionList(value) => (StateKind::UnionList, None, value),
        wit::StateKind::Broadcast(map) => (StateKind::Broadcast, Some(map.key.into()), map.value),
    };
    if matches!(key, Some(Scalar::Float | Scalar::Decimal | Scalar::Json)) {
        return Err(format!("the keys of map `{name}` must be bool, int, text, bytes or timestamp"));
    }
    let value = match value {
        wit::ValueType::Scalar(scalar) => ValueType::Scalar(scalar.into()),
        wit::ValueType::Row(row) => ValueType::Row(fields(row, &name)?),
    };
    let ttl = described.ttl.map(|ttl| Ttl {
        millis: i64::try_from(ttl.millis).unwrap_or(i64::MAX),
        clock: ttl.clock.into(),
        refresh_on_read: ttl.refresh_on_read,
        return_expired: ttl.return_expired,
    });
    let spec = StateSpec { name, kind, key, value, ttl };
    check_ttl(&spec).map(|()| spec)
}

pub(crate) fn check_ttl(spec: &StateSpec) -> Result<(), String> {
    match spec.ttl {
        Some(_) if !spec.kind.is_keyed() => {
            Err(format!("`{}` is {} state, which cannot have a TTL", spec.name, spec.kind))
        }
        Some(ttl) if ttl.millis <= 0 => Err(format!("the TTL of `{}` must be at least a millisecond", spec.name)),
        _ => Ok(()),
    }
}

impl From<wit::Scalar> for Scalar {
    fn from(scalar: wit::Scalar) -> Self {
        match scalar {
            wit::Scalar::Bool => Self::Bool,
            wit::Scalar::Int => Self::Int,
            wit::Scalar::Float => Self::Float,
            wit::Scalar::Decimal => Self::Decimal,
            wit::Scalar::Text => Self::Text,
            wit::Scalar::Bytes => Self::Bytes,
            wit::Scalar::Timestamp => Self::Timestamp,
            wit::Scalar::Json => Self::Json,
        }
    }
}

impl From<wit::TimeDomain> for TimeDomain {
    fn from(domain: wit::TimeDomain) -> Self {
        match domain {
            wit::TimeDomain::Event => Self::Event,
            wit::TimeDomain::Processing => Self::Processing,
        }
    }
}

impl From<TimeDomain> for wit::TimeDomain {
    fn from(domain: TimeDomain) -> Self {
        match domain {
            TimeDomain::Event => Self::Event,
            TimeDomain::Processing => Self::Processing,
        }
    }
}
