//! How many earthquakes each seismic network has reported for each UTC day, in tumbling windows.

use weir_sdk::{Context, ReducingState, Result, Row, Window};

#[derive(Row)]
struct Quake;

#[derive(Row)]
struct Count<'a> {
    net: &'a str,
    start: i64,
    count: i64,
}

const COUNT: ReducingState<i64> = ReducingState::new("count", |so_far, more| so_far + more);

fn process(ctx: &Context, _: Quake) -> Result<()> {
    COUNT.add(ctx, 1)
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    ctx.emit(Count { net: ctx.key(), start: window.start.millis(), count: COUNT.get(ctx)?.unwrap_or(0) })
}

weir_sdk::operator! {
    inputs: { quakes: process },
    outputs: { counts: Count<'_> },
    states: [COUNT],
    on_window: on_window,
}
