//! Structs as rows of columns, and as stored values.

use std::ops::Range;

use crate::bindings::weir::operator::types::{Column, Field as FieldDescriptor};
use crate::{Error, Result, Scalar, packed};

/// A struct that is a row of an input or an output. Derive it.
pub trait Row<'a>: Sized {
    #[doc(hidden)]
    fn fields() -> Vec<FieldDescriptor>;

    #[doc(hidden)]
    fn read(columns: &'a [Column], row: usize) -> Result<Self>;

    #[doc(hidden)]
    fn write(&self, columns: &mut [Column]) -> Result<()>;
}

/// A type that a field of a [`Row`] may have: a [`Scalar`], or an `Option` of one.
pub trait Field<'a>: Sized {
    #[doc(hidden)]
    fn describe(name: &str) -> FieldDescriptor;

    #[doc(hidden)]
    fn read(column: &'a Column, row: usize) -> Result<Self>;

    #[doc(hidden)]
    fn write(&self, column: &mut Column) -> Result<()>;

    /// Appends the field to a stored row.
    #[doc(hidden)]
    fn pack(&self, out: &mut Vec<u8>) -> Result<()>;

    /// Takes the field off the front of a stored row.
    #[doc(hidden)]
    fn unpack(bytes: &mut &'a [u8]) -> Result<Self>;
}

impl<'a, T: Scalar<'a>> Field<'a> for T {
    fn describe(name: &str) -> FieldDescriptor {
        FieldDescriptor { name: name.to_owned(), type_: T::TYPE, optional: false }
    }

    #[inline]
    fn read(column: &'a Column, row: usize) -> Result<Self> {
        T::parse(&column.data[T::WIDTH.map_or_else(|| span(&column.ends, row), |width| row * width..(row + 1) * width)])
    }

    #[inline]
    fn write(&self, column: &mut Column) -> Result<()> {
        self.put(&mut column.data)?;
        if T::WIDTH.is_none() {
            push_end(column);
        }
        Ok(())
    }

    #[inline]
    fn pack(&self, out: &mut Vec<u8>) -> Result<()> {
        if T::WIDTH.is_some() { self.put(out) } else { packed::put_with(out, |out| self.put(out)).map(drop) }
    }

    #[inline]
    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        let value = match T::WIDTH {
            Some(width) => bytes.split_off(..width),
            None => packed::take(bytes),
        };
        T::parse(value.ok_or_else(packed::cut_short)?)
    }
}

impl<'a, T: Scalar<'a>> Field<'a> for Option<T> {
    fn describe(name: &str) -> FieldDescriptor {
        FieldDescriptor { optional: true, ..T::describe(name) }
    }

    #[inline]
    fn read(column: &'a Column, row: usize) -> Result<Self> {
        (column.present.get(row) != Some(&0)).then(|| T::read(column, row)).transpose()
    }

    #[inline]
    fn write(&self, column: &mut Column) -> Result<()> {
        column.present.push(self.is_some().into());
        match (self, T::WIDTH) {
            (Some(value), _) => value.write(column)?,
            (None, Some(width)) => column.data.resize(column.data.len() + width, 0),
            (None, None) => push_end(column),
        }
        Ok(())
    }

    fn pack(&self, out: &mut Vec<u8>) -> Result<()> {
        out.push(self.is_some().into());
        self.as_ref().map_or(Ok(()), |value| value.pack(out))
    }

    fn unpack(bytes: &mut &'a [u8]) -> Result<Self> {
        bool::unpack(bytes)?.then(|| T::unpack(bytes)).transpose()
    }
}

/// Names the field in an error.
#[inline]
pub fn in_field<T>(name: &str, result: Result<T>) -> Result<T> {
    result.map_err(|cause| Error::new(format_args!("field `{name}`: {cause}")))
}

/// One of the little-endian `u32`s in `bytes`.
#[inline]
pub(crate) fn u32_at(bytes: &[u8], position: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[position])
}

/// Where a value lies in the data, by the ends of all the values.
#[inline]
pub(crate) fn span(ends: &[u8], position: usize) -> Range<usize> {
    let start = if position == 0 { 0 } else { u32_at(ends, position - 1) };
    start as usize..u32_at(ends, position) as usize
}

#[inline]
fn push_end(column: &mut Column) {
    column.ends.extend_from_slice(&(column.data.len() as u32).to_le_bytes());
}
