//! The types of fields, state values and map keys, and their bytes.

use crate::bindings::weir::operator::types::{Scalar as Type, ValueType};
use crate::{Result, Timestamp, packed};

/// A type that a field of a row may have.
///
/// | Rust | Field |
/// |---|---|
/// | `bool` | bool |
/// | `i64`, `i32`, `u32`, `u64` | int; a value that does not fit is an error |
/// | `f64` | float |
/// | `Decimal` | decimal |
/// | `&str`, `String` | text |
/// | `&[u8]`, `Vec<u8>` | bytes |
/// | [`Timestamp`] | timestamp |
/// | `Json<T>` | json |
pub trait Scalar<'a>: Sized {
    #[doc(hidden)]
    const TYPE: Type;

    #[doc(hidden)]
    const WIDTH: Option<usize> = width(Self::TYPE);

    #[doc(hidden)]
    fn put(&self, out: &mut Vec<u8>) -> Result<()>;

    #[doc(hidden)]
    fn parse(bytes: &'a [u8]) -> Result<Self>;
}

/// The size of every value, for the types that have one.
pub(crate) const fn width(of: Type) -> Option<usize> {
    match of {
        Type::Bool => Some(1),
        Type::Int | Type::Float | Type::Timestamp => Some(8),
        Type::Decimal | Type::Text | Type::Bytes | Type::Json => None,
    }
}

/// A type that state may hold: a [`Scalar`] or a [`Row`](crate::Row) that borrows nothing.
pub trait Value: Sized {
    #[doc(hidden)]
    fn value_type() -> ValueType;

    #[doc(hidden)]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()>;

    #[doc(hidden)]
    fn decode(bytes: &[u8]) -> Result<Self>;
}

impl<T: for<'a> Scalar<'a>> Value for T {
    fn value_type() -> ValueType {
        ValueType::Scalar(T::TYPE)
    }

    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.put(out)
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Result<Self> {
        T::parse(bytes)
    }
}

/// A type that a map may be keyed by: `String`, `Vec<u8>`, `i64`, [`Timestamp`] or `bool`. Maps iterate in its order.
pub trait MapKey: for<'a> Scalar<'a> {
    /// What a lookup takes: `str` for a `String`.
    type Borrowed: ?Sized;

    #[doc(hidden)]
    fn with_key_bytes<T>(key: &Self::Borrowed, use_bytes: impl FnOnce(&[u8]) -> T) -> T;

    #[doc(hidden)]
    fn from_key_bytes(bytes: &[u8]) -> Result<Self> {
        Self::parse(bytes)
    }
}

#[inline]
fn word(bytes: &[u8]) -> Result<[u8; 8]> {
    bytes.first_chunk().copied().ok_or_else(packed::cut_short)
}

macro_rules! scalar {
    ($rust:ty as $type:ident, |$value:ident, $out:ident| $put:expr, |$bytes:ident| $parse:expr) => {
        impl<'a> Scalar<'a> for $rust {
            const TYPE: Type = Type::$type;

            #[inline]
            fn put(&self, $out: &mut Vec<u8>) -> Result<()> {
                let $value = self;
                $put;
                Ok(())
            }

            #[inline]
            fn parse($bytes: &'a [u8]) -> Result<Self> {
                Ok($parse)
            }
        }
    };
}

scalar!(bool as Bool, |value, out| out.push(u8::from(*value)), |bytes| bytes != [0]);
scalar!(i64 as Int, |value, out| out.extend_from_slice(&value.to_le_bytes()), |bytes| Self::from_le_bytes(word(
    bytes
)?));
scalar!(i32 as Int, |value, out| i64::from(*value).put(out)?, |bytes| i64::parse(bytes)?.try_into()?);
scalar!(u32 as Int, |value, out| i64::from(*value).put(out)?, |bytes| i64::parse(bytes)?.try_into()?);
scalar!(u64 as Int, |value, out| i64::try_from(*value)?.put(out)?, |bytes| i64::parse(bytes)?.try_into()?);
scalar!(f64 as Float, |value, out| out.extend_from_slice(&value.to_le_bytes()), |bytes| Self::from_le_bytes(word(
    bytes
)?));
scalar!(Timestamp as Timestamp, |value, out| value.0.put(out)?, |bytes| Self(i64::parse(bytes)?));
scalar!(&'a str as Text, |value, out| packed::append(out, value.as_bytes()), |bytes| str::from_utf8(bytes)?);
scalar!(String as Text, |value, out| packed::append(out, value.as_bytes()), |bytes| str::from_utf8(bytes)?.to_owned());
scalar!(&'a [u8] as Bytes, |value, out| packed::append(out, value), |bytes| bytes);
scalar!(Vec<u8> as Bytes, |value, out| packed::append(out, value), |bytes| bytes.to_vec());
#[cfg(feature = "decimal")]
scalar!(
    crate::Decimal as Decimal,
    |value, out| packed::append(out, value.array_string().as_ref().as_bytes()),
    |bytes| {
        let text = str::from_utf8(bytes)?;
        if text.contains(['e', 'E']) { Self::from_scientific(text)? } else { Self::from_str_exact(text)? }
    }
);

/// A nested value, carried as JSON: any type that serde can read and write.
///
/// ```
/// use weir_sdk::{Json, ValueState};
///
/// const RECENT: ValueState<Json<Vec<String>>> = ValueState::new("recent");
/// ```
#[cfg(feature = "json")]
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Json<T>(pub T);

#[cfg(feature = "json")]
impl<T: serde::Serialize + serde::de::DeserializeOwned> Scalar<'_> for Json<T> {
    const TYPE: Type = Type::Json;

    fn put(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(serde_json::to_writer(out, &self.0)?)
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        Ok(Self(serde_json::from_slice(bytes)?))
    }
}

impl MapKey for String {
    type Borrowed = str;

    #[inline]
    fn with_key_bytes<T>(key: &str, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        use_bytes(key.as_bytes())
    }
}

impl MapKey for Vec<u8> {
    type Borrowed = [u8];

    #[inline]
    fn with_key_bytes<T>(key: &[u8], use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        use_bytes(key)
    }
}

impl MapKey for bool {
    type Borrowed = Self;

    fn with_key_bytes<T>(key: &Self, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        use_bytes(&[u8::from(*key)])
    }
}

/// Big-endian with the sign flipped, so that the bytes sort as the numbers do.
impl MapKey for i64 {
    type Borrowed = Self;

    #[inline]
    fn with_key_bytes<T>(key: &Self, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        use_bytes(&(key ^ Self::MIN).to_be_bytes())
    }

    #[inline]
    fn from_key_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self::from_be_bytes(word(bytes)?) ^ Self::MIN)
    }
}

impl MapKey for Timestamp {
    type Borrowed = Self;

    #[inline]
    fn with_key_bytes<T>(key: &Self, use_bytes: impl FnOnce(&[u8]) -> T) -> T {
        i64::with_key_bytes(&key.0, use_bytes)
    }

    #[inline]
    fn from_key_bytes(bytes: &[u8]) -> Result<Self> {
        i64::from_key_bytes(bytes).map(Self)
    }
}
