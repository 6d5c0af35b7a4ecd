//! Maps, of a key or broadcast.

use std::marker::PhantomData;

use super::{Declared, Handle, StateDescriptor, StateKind, common_methods};
use crate::bindings::weir::operator::types::MapType;
use crate::{Context, MapKey, Result, Value, packed};

/// A sorted map for each key or, made with [`Self::broadcast`], one that is the same in every task.
///
/// ```
/// # use weir_sdk::*;
/// const SPEND: MapState<String, i64> = MapState::new("spend");
///
/// fn spend(ctx: &Context, merchant: &str, amount: i64) -> Result<()> {
///     SPEND.put(ctx, merchant, SPEND.get(ctx, merchant)?.unwrap_or(0) + amount)
/// }
/// ```
pub struct MapState<K, V> {
    handle: Handle,
    kind: fn(MapType) -> StateKind,
    entry: PhantomData<fn() -> (K, V)>,
}

impl<K: MapKey, V: Value> MapState<K, V> {
    /// A handle to the keyed map of this name.
    pub const fn new(name: &'static str) -> Self {
        Self { handle: Handle::new(name), kind: StateKind::Map, entry: PhantomData }
    }

    /// A handle to broadcast state. Every function may read it, but only a broadcast input's may write it.
    pub const fn broadcast(name: &'static str) -> Self {
        Self { kind: StateKind::Broadcast, ..Self::new(name) }
    }

    common_methods!();

    /// The value under a key, if there is one.
    #[inline]
    pub fn get(&self, ctx: &Context, key: &K::Borrowed) -> Result<Option<V>> {
        K::with_key_bytes(key, |key| ctx.cache().map_get(self.handle.cell(ctx)?, key, V::decode))
    }

    /// Whether there is a value under a key.
    pub fn contains(&self, ctx: &Context, key: &K::Borrowed) -> Result<bool> {
        K::with_key_bytes(key, |key| Ok(ctx.cache().map_get(self.handle.cell(ctx)?, key, |_| Ok(()))?.is_some()))
    }

    /// Adds or replaces an entry.
    #[inline]
    pub fn put(&self, ctx: &Context, key: &K::Borrowed, value: V) -> Result<()> {
        K::with_key_bytes(key, |key| ctx.cache().map_put(self.handle.cell(ctx)?, key, |out| value.encode(out)))
    }

    /// Removes an entry, if it is there.
    pub fn remove(&self, ctx: &Context, key: &K::Borrowed) -> Result<()> {
        let cell = self.handle.cell(ctx)?;
        K::with_key_bytes(key, |key| ctx.cache().map_remove(cell, key));
        Ok(())
    }

    /// The entries in key order, read a page at a time. Entries that it has given may be changed or removed meanwhile.
    pub fn iter<'a>(&self, ctx: &'a Context) -> Result<impl Iterator<Item = Result<(K, V)>> + use<'a, K, V>> {
        self.iter_from(ctx, None)
    }

    /// As [`Self::iter`], from the first key after `key`.
    pub fn iter_after<'a>(
        &self,
        ctx: &'a Context,
        key: &K::Borrowed,
    ) -> Result<impl Iterator<Item = Result<(K, V)>> + use<'a, K, V>> {
        self.iter_from(ctx, Some(K::with_key_bytes(key, <[u8]>::to_vec)))
    }

    /// Whether the map has no entry.
    pub fn is_empty(&self, ctx: &Context) -> Result<bool> {
        Ok(ctx.cache().is_empty(self.handle.cell(ctx)?))
    }

    fn iter_from<'a>(
        &self,
        ctx: &'a Context,
        mut after: Option<Vec<u8>>,
    ) -> Result<impl Iterator<Item = Result<(K, V)>> + use<'a, K, V>> {
        let cell = self.handle.cell(ctx)?;
        let (mut page, mut position, mut is_last) = (Vec::new(), 0, false);
        Ok(std::iter::from_fn(move || {
            if position == page.len() && !is_last {
                (page, is_last) = ctx.cache().map_read(cell, after.as_deref());
                position = 0;
            }
            let mut rest = &page[position..];
            let (key, value) = packed::take(&mut rest).zip(packed::take(&mut rest))?;
            position = page.len() - rest.len();
            if rest.is_empty() && !is_last {
                after = Some(key.to_vec());
            }
            Some(K::from_key_bytes(key).and_then(|key| Ok((key, V::decode(value)?))))
        }))
    }
}

impl<K: MapKey, V: Value> Declared for MapState<K, V> {
    fn name(&self) -> &'static str {
        self.handle.name
    }

    fn check(&self, value: &[u8]) -> Result<()> {
        V::decode(value).map(drop)
    }

    fn describe(&self) -> StateDescriptor {
        self.handle.describe((self.kind)(MapType { key: K::TYPE, value: V::value_type() }))
    }
}
