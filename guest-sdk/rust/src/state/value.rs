//! Value state.

use std::marker::PhantomData;

use super::{Declared, Handle, StateDescriptor, StateKind, common_methods};
use crate::{Context, Result, Value};

/// One value for each key.
///
/// ```
/// # use weir_sdk::*;
/// const VISITS: ValueState<i64> = ValueState::new("visits");
///
/// fn count(ctx: &Context) -> Result<()> {
///     VISITS.set(ctx, VISITS.get(ctx)?.unwrap_or(0) + 1)
/// }
/// ```
pub struct ValueState<T> {
    handle: Handle,
    value: PhantomData<fn() -> T>,
}

impl<T: Value> ValueState<T> {
    /// A handle to the state of this name.
    pub const fn new(name: &'static str) -> Self {
        Self { handle: Handle::new(name), value: PhantomData }
    }

    common_methods!();

    /// The value, if there is one.
    #[inline]
    pub fn get(&self, ctx: &Context) -> Result<Option<T>> {
        self.handle.get(ctx)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&self, ctx: &Context, value: T) -> Result<()> {
        self.handle.set(ctx, &value)
    }

    /// Removes the value and returns it.
    #[inline]
    pub fn take(&self, ctx: &Context) -> Result<Option<T>> {
        let value = self.get(ctx)?;
        self.clear(ctx)?;
        Ok(value)
    }
}

impl Handle {
    #[inline]
    pub(super) fn get<T: Value>(&self, ctx: &Context) -> Result<Option<T>> {
        ctx.cache().value_get(self.cell(ctx)?, T::decode)
    }

    #[inline]
    pub(super) fn set<T: Value>(&self, ctx: &Context, value: &T) -> Result<()> {
        ctx.cache().value_set(self.cell(ctx)?, |out| value.encode(out))
    }
}

impl<T: Value> Declared for ValueState<T> {
    fn name(&self) -> &'static str {
        self.handle.name
    }

    fn check(&self, value: &[u8]) -> Result<()> {
        T::decode(value).map(drop)
    }

    fn describe(&self) -> StateDescriptor {
        self.handle.describe(StateKind::Value(T::value_type()))
    }
}
