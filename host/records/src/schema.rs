//! The types of fields and of state values.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The type of a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scalar {
    /// One byte, 0 or 1.
    Bool,
    /// A little-endian `i64`.
    Int,
    /// A little-endian `f64`.
    Float,
    /// An exact number, as text in JSON's number syntax.
    Decimal,
    /// UTF-8.
    Text,
    /// Any bytes; base64 in JSON and CSV.
    Bytes,
    /// Milliseconds since 1970, as a little-endian `i64`.
    Timestamp,
    /// Any JSON value, as text.
    Json,
}

impl Scalar {
    /// The size of every value, for the types that have one.
    pub const fn width(self) -> Option<usize> {
        match self {
            Self::Bool => Some(1),
            Self::Int | Self::Float | Self::Timestamp => Some(8),
            Self::Decimal | Self::Text | Self::Bytes | Self::Json => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A named, typed part of a row.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The name, or a path such as `user.id`. The empty name stands for the whole record.
    pub name: String,
    /// The type.
    #[serde(rename = "type")]
    pub scalar: Scalar,
    /// Whether the value may be absent.
    pub optional: bool,
}

impl Field {
    /// A field that every row has.
    pub fn required(name: impl Into<String>, scalar: Scalar) -> Self {
        Self { name: name.into(), scalar, optional: false }
    }

    /// A field that a row may lack.
    pub fn optional(name: impl Into<String>, scalar: Scalar) -> Self {
        Self { name: name.into(), scalar, optional: true }
    }

    /// Whether this field stands for the whole record.
    pub fn is_payload(&self) -> bool {
        self.name.is_empty()
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}{}", self.name, self.scalar, if self.optional { "?" } else { "" })
    }
}

/// The type of a state's values.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ValueType {
    /// One value.
    Scalar(Scalar),
    /// A flat row.
    Row(Vec<Field>),
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => write!(f, "{scalar}"),
            Self::Row(fields) => {
                write!(f, "{{{}}}", fields.iter().map(Field::to_string).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
