//! The values that a job file and the command line spell as text.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};
use weir_records::Timestamp;

/// Reads a duration such as `250ms`, `5s` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let mut units = text.split(|c: char| !c.is_alphabetic());
    if units.any(|unit| unit == "M" || unit.starts_with("mo") || unit.starts_with('y')) {
        return Err(format!(
            "`{text}` is in months or years, whose lengths vary; give days, as in \"30d\", or \"m\" for minutes"
        ));
    }
    humantime::parse_duration(text)
        .map_err(|_| format!("`{text}` is not a duration such as \"250ms\", \"5s\" or \"1h\""))
}

/// Reads a size such as `512MiB` or `2GB`.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let size = text.parse::<bytesize::ByteSize>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.and_then(|size| size.0.try_into().ok()).ok_or_else(|| format!("`{text}` is not a size such as \"512MiB\""))
}

/// A duration.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span(pub Duration);

impl Span {
    pub fn millis(self) -> i64 {
        Timestamp::millis_in(self.0)
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_duration(text).map(Self)
    }
}

/// A duration, or `off`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct SpanOrOff(pub Option<Span>);

impl FromStr for SpanOrOff {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (text != "off").then(|| text.parse()).transpose().map(Self)
    }
}

/// A number of bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Size(pub usize);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_size(text).map(Self)
    }
}

/// A value that the job file gives as a string. A bare number gets the same message as a string with no unit.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(inline, with = "String", description = "", bound = "")]
pub(crate) struct Text<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ConfigValue::deserialize(deserializer)?.0.parse().map(Self).map_err(de::Error::custom)
    }
}

/// Any value, as the text that a guest gets: a string as it is, and anything else as JSON.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(inline, with = "serde_json::Value")]
pub(crate) struct ConfigValue(pub String);

impl<'de> Deserialize<'de> for ConfigValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Datetime(time) => time.to_string(),
            other => serde_json::to_string(&other).map_err(de::Error::custom)?,
        }))
    }
}

/// A table or a list, which may be shortened to the one string that matters most. Unlike an untagged enum, it keeps
/// the message and the place of an error in either form.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(inline, untagged, description = "")]
pub(crate) enum ShortOr<Short, Long> {
    Short(Short),
    Long(Long),
}

impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Deserialize<'de> for ShortOr<Short, Long> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<Short, Long>(PhantomData<(Short, Long)>);

        impl<'de, Short: Deserialize<'de>, Long: Deserialize<'de>> Visitor<'de> for Either<Short, Long> {
            type Value = ShortOr<Short, Long>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string in quotes")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Short::deserialize(text.into_deserializer()).map(ShortOr::Short)
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Long::deserialize(de::value::SeqAccessDeserializer::new(items)).map(ShortOr::Long)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
                Long::deserialize(de::value::MapAccessDeserializer::new(entries)).map(ShortOr::Long)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// The field or the fields that make a key.
pub(crate) type KeyFields = ShortOr<String, Vec<String>>;

impl KeyFields {
    pub fn to_vec(&self) -> Vec<String> {
        match self {
            Self::Short(field) => vec![field.clone()],
            Self::Long(fields) => fields.clone(),
        }
    }
}
