//! Reducing and aggregating state: values that the SDK folds inputs into.

use std::marker::PhantomData;

use super::{Declared, Handle, StateDescriptor, StateKind, common_methods};
use crate::{Context, Result, Value};

/// For each key, what a function makes of all the values that were added.
///
/// ```
/// # use weir_sdk::*;
/// const HIGHEST: ReducingState<i64> = ReducingState::new("highest", i64::max);
///
/// fn bid(ctx: &Context, price: i64) -> Result<Option<i64>> {
///     HIGHEST.add(ctx, price)?;
///     HIGHEST.get(ctx)
/// }
/// ```
pub struct ReducingState<T> {
    handle: Handle,
    reduce: fn(T, T) -> T,
}

impl<T: Value> ReducingState<T> {
    /// A handle to the state of this name. `reduce` takes the value so far, and then the new one.
    pub const fn new(name: &'static str, reduce: fn(T, T) -> T) -> Self {
        Self { handle: Handle::new(name), reduce }
    }

    common_methods!();

    /// Folds in a value. The first is kept as it is.
    #[inline]
    pub fn add(&self, ctx: &Context, value: T) -> Result<()> {
        let reduced = match self.handle.get(ctx)? {
            Some(so_far) => (self.reduce)(so_far, value),
            None => value,
        };
        self.handle.set(ctx, &reduced)
    }

    /// The value so far, if any was added.
    #[inline]
    pub fn get(&self, ctx: &Context) -> Result<Option<T>> {
        self.handle.get(ctx)
    }
}

/// An accumulator for [`AggregatingState`]. It starts as its default.
pub trait Aggregate: Value + Default {
    /// What is added.
    type Input;
    /// What is read.
    type Output;

    /// Folds in an input.
    fn add(&mut self, input: Self::Input);

    /// Folds in another accumulator, as two session windows become one.
    fn merge(&mut self, other: Self);

    /// The result so far.
    fn result(self) -> Self::Output;
}

/// For each key, an accumulator of the inputs that were added.
///
/// ```
/// # use weir_sdk::*;
/// #[derive(Row, Default)]
/// struct Mean {
///     sum: f64,
///     count: i64,
/// }
///
/// impl Aggregate for Mean {
///     type Input = f64;
///     type Output = f64;
///
///     fn add(&mut self, input: f64) {
///         self.merge(Self { sum: input, count: 1 });
///     }
///
///     fn merge(&mut self, other: Self) {
///         self.sum += other.sum;
///         self.count += other.count;
///     }
///
///     fn result(self) -> f64 {
///         self.sum / self.count as f64
///     }
/// }
///
/// const MEAN: AggregatingState<Mean> = AggregatingState::new("mean");
/// ```
pub struct AggregatingState<A> {
    handle: Handle,
    accumulator: PhantomData<fn() -> A>,
}

impl<A: Aggregate> AggregatingState<A> {
    /// A handle to the state of this name.
    pub const fn new(name: &'static str) -> Self {
        Self { handle: Handle::new(name), accumulator: PhantomData }
    }

    common_methods!();

    /// Folds in an input.
    #[inline]
    pub fn add(&self, ctx: &Context, input: A::Input) -> Result<()> {
        let mut accumulator: A = self.handle.get(ctx)?.unwrap_or_default();
        accumulator.add(input);
        self.handle.set(ctx, &accumulator)
    }

    /// The result so far, if any input was added.
    #[inline]
    pub fn get(&self, ctx: &Context) -> Result<Option<A::Output>> {
        Ok(self.handle.get(ctx)?.map(A::result))
    }
}

fn merged<T: Value>(target: &[u8], source: &[u8], merge: impl FnOnce(T, T) -> T) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    merge(T::decode(target)?, T::decode(source)?).encode(&mut out)?;
    Ok(out)
}

impl<T: Value> Declared for ReducingState<T> {
    fn name(&self) -> &'static str {
        self.handle.name
    }

    fn check(&self, value: &[u8]) -> Result<()> {
        T::decode(value).map(drop)
    }

    fn describe(&self) -> StateDescriptor {
        self.handle.describe(StateKind::Reducing(T::value_type()))
    }

    fn merge(&self, target: &[u8], source: &[u8]) -> Result<Vec<u8>> {
        merged(target, source, self.reduce)
    }
}

impl<A: Aggregate> Declared for AggregatingState<A> {
    fn name(&self) -> &'static str {
        self.handle.name
    }

    fn check(&self, value: &[u8]) -> Result<()> {
        A::decode(value).map(drop)
    }

    fn describe(&self) -> StateDescriptor {
        self.handle.describe(StateKind::Aggregating(A::value_type()))
    }

    fn merge(&self, target: &[u8], source: &[u8]) -> Result<Vec<u8>> {
        merged(target, source, |mut target: A, source| {
            target.merge(source);
            target
        })
    }
}
