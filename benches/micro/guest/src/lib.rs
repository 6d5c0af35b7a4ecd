//! Has an input for each operation, so that a record costs that operation and nothing else. A read that does not find
//! what was stored is an error.

#[path = "../../../../tests/conformance/rust/mean.rs"]
mod mean;

use std::hint::black_box;

use mean::Mean;
use weir_sdk::TimeDomain::Event;
use weir_sdk::{AggregatingState, Context, ListState, MapState, ReducingState, Result, Row};
use weir_sdk::{Timer, ValueState, bail};

/// How many a list or a map holds.
const ITEMS: i64 = 8;

#[derive(Row)]
struct Call {}

#[derive(Row)]
struct Fired {}

const VALUE: ValueState<i64> = ValueState::new("value");
const REDUCING: ReducingState<i64> = ReducingState::new("reducing", |so_far, more| so_far + more);
const AGGREGATING: AggregatingState<Mean> = AggregatingState::new("aggregating");
const LIST: ListState<i64> = ListState::new("list");
const MAP: MapState<i64, i64> = MapState::new("map");
const SPLIT: ListState<i64> = ListState::split("split");
const UNION: ListState<i64> = ListState::union("union");
const BROADCAST: MapState<i64, i64> = MapState::broadcast("broadcast");

fn found(value: Option<i64>) -> Result<()> {
    if black_box(value).is_none() {
        bail!("nothing is stored");
    }
    Ok(())
}

fn read_all<T>(mut items: impl Iterator<Item = Result<T>>) -> Result<()> {
    let count = items.try_fold(0, |count, item| black_box(item).map(|_| count + 1))?;
    found((count == ITEMS).then_some(count))
}

fn fill(ctx: &Context, map: &MapState<i64, i64>) -> Result<()> {
    (0..ITEMS).try_for_each(|key| map.put(ctx, &key, key))
}

fn on_timer(ctx: &Context, _: Timer) -> Result<()> {
    ctx.emit(Fired {})
}

weir_sdk::operator! {
    inputs: {
        value_get: |ctx, Call {}| found(VALUE.get(ctx)?),
        value_set: |ctx, Call {}| VALUE.set(ctx, 1),
        value_clear: |ctx, Call {}| VALUE.clear(ctx),
        reducing_add: |ctx, Call {}| REDUCING.add(ctx, 1),
        reducing_get: |ctx, Call {}| found(REDUCING.get(ctx)?),
        aggregating_add: |ctx, Call {}| AGGREGATING.add(ctx, 1),
        aggregating_get: |ctx, Call {}| found(AGGREGATING.get(ctx)?),
        list_append: |ctx, Call {}| LIST.push(ctx, 1),
        list_read: |ctx, Call {}| read_all(LIST.iter(ctx)?),
        list_replace: |ctx, Call {}| LIST.set(ctx, 0..ITEMS),
        list_clear: |ctx, Call {}| LIST.clear(ctx),
        map_get: |ctx, Call {}| found(MAP.get(ctx, &3)?),
        map_put: |ctx, Call {}| MAP.put(ctx, &3, 1),
        map_remove: |ctx, Call {}| MAP.remove(ctx, &3),
        map_iterate: |ctx, Call {}| read_all(MAP.iter(ctx)?),
        map_fill: |ctx, Call {}| fill(ctx, &MAP),
        map_clear: |ctx, Call {}| MAP.clear(ctx),
        split_append: |ctx, Call {}| SPLIT.push(ctx, 1),
        split_read: |ctx, Call {}| read_all(SPLIT.iter(ctx)?),
        split_replace: |ctx, Call {}| SPLIT.set(ctx, 0..ITEMS),
        union_append: |ctx, Call {}| UNION.push(ctx, 1),
        union_read: |ctx, Call {}| read_all(UNION.iter(ctx)?),
        union_replace: |ctx, Call {}| UNION.set(ctx, 0..ITEMS),
        broadcast_get: |ctx, Call {}| found(BROADCAST.get(ctx, &3)?),
        broadcast_iterate: |ctx, Call {}| read_all(BROADCAST.iter(ctx)?),
        timer_register: |ctx, Call {}| ctx.register_timer(Event, ctx.time()?),
        timer_delete: |ctx, Call {}| ctx.delete_timer(Event, ctx.time()?),
    },
    broadcast: {
        broadcast_put: |ctx, Call {}| BROADCAST.put(ctx, &3, 1),
        broadcast_fill: |ctx, Call {}| fill(ctx, &BROADCAST),
    },
    outputs: { fired: Fired },
    states: [VALUE, REDUCING, AGGREGATING, LIST, MAP, SPLIT, UNION, BROADCAST],
    on_timer: on_timer,
}
