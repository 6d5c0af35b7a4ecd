//! Lists, of a key or of a task.

use std::marker::PhantomData;

use super::{Declared, Handle, StateDescriptor, StateKind, common_methods};
use crate::bindings::weir::operator::types::ValueType;
use crate::{Context, Result, Value, packed};

/// A list for each key or, made with [`Self::split`] or [`Self::union`], for each task.
///
/// ```
/// # use weir_sdk::*;
/// const PRICES: ListState<i64> = ListState::new("prices");
///
/// fn highest(ctx: &Context, price: i64) -> Result<Option<i64>> {
///     PRICES.push(ctx, price)?;
///     Ok(PRICES.get(ctx)?.into_iter().max())
/// }
/// ```
pub struct ListState<T> {
    handle: Handle,
    kind: fn(ValueType) -> StateKind,
    element: PhantomData<fn() -> T>,
}

impl<T: Value> ListState<T> {
    /// A handle to the keyed list of this name.
    pub const fn new(name: &'static str) -> Self {
        Self { handle: Handle::new(name), kind: StateKind::List, element: PhantomData }
    }

    /// A handle to a list of the task. When parallelism changes, all tasks' elements are dealt round-robin.
    pub const fn split(name: &'static str) -> Self {
        Self { kind: StateKind::SplitList, ..Self::new(name) }
    }

    /// A handle to a list of the task. On every restore it gets all tasks' elements; keep this task's part of them
    /// in `on_restore`.
    pub const fn union(name: &'static str) -> Self {
        Self { kind: StateKind::UnionList, ..Self::new(name) }
    }

    common_methods!();

    /// Adds an element to the end. It never reads the list.
    #[inline]
    pub fn push(&self, ctx: &Context, element: T) -> Result<()> {
        ctx.cache().list_append(self.handle.cell(ctx)?, |out| element.encode(out))
    }

    /// Adds elements to the end.
    pub fn extend(&self, ctx: &Context, elements: impl IntoIterator<Item = T>) -> Result<()> {
        elements.into_iter().try_for_each(|element| self.push(ctx, element))
    }

    /// Replaces the elements.
    pub fn set(&self, ctx: &Context, elements: impl IntoIterator<Item = T>) -> Result<()> {
        self.clear(ctx)?;
        self.extend(ctx, elements)
    }

    /// All the elements. For a list that may be long, use [`Self::iter`].
    pub fn get(&self, ctx: &Context) -> Result<Vec<T>> {
        self.iter(ctx)?.collect()
    }

    /// Removes all the elements and returns them.
    pub fn take(&self, ctx: &Context) -> Result<Vec<T>> {
        let elements = self.get(ctx)?;
        self.clear(ctx)?;
        Ok(elements)
    }

    /// The elements in order, read a page at a time. Do not change the list meanwhile.
    pub fn iter<'a>(&self, ctx: &'a Context) -> Result<impl Iterator<Item = Result<T>> + use<'a, T>> {
        let cell = self.handle.cell(ctx)?;
        let (mut page, mut position, mut cursor) = (Vec::new(), 0, Some(0));
        Ok(std::iter::from_fn(move || {
            while position == page.len() {
                (page, cursor) = ctx.cache().list_read(cell, cursor?);
                position = 0;
            }
            let mut rest = &page[position..];
            let element = T::decode(packed::take(&mut rest)?);
            position = page.len() - rest.len();
            Some(element)
        }))
    }

    /// Whether the list has no element.
    pub fn is_empty(&self, ctx: &Context) -> Result<bool> {
        Ok(ctx.cache().is_empty(self.handle.cell(ctx)?))
    }
}

impl<T: Value> Declared for ListState<T> {
    fn name(&self) -> &'static str {
        self.handle.name
    }

    fn check(&self, value: &[u8]) -> Result<()> {
        T::decode(value).map(drop)
    }

    fn describe(&self) -> StateDescriptor {
        self.handle.describe((self.kind)(T::value_type()))
    }
}
