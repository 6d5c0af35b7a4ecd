//! A windowed operator with value state, which suits any windows but sessions.

use weir_sdk::{Context, Result, Row, ValueState, Window};

#[derive(Row)]
struct Item;

#[derive(Row)]
struct Tally {
    count: i64,
}

const COUNT: ValueState<i64> = ValueState::new("count");

fn process(ctx: &Context, _: Item) -> Result<()> {
    COUNT.set(ctx, COUNT.get(ctx)?.unwrap_or(0) + 1)
}

fn on_window(ctx: &Context, _: Window) -> Result<()> {
    ctx.emit(Tally { count: COUNT.get(ctx)?.unwrap_or(0) })
}

weir_sdk::operator! {
    inputs: { items: process },
    outputs: { tallies: Tally },
    states: [COUNT],
    on_window: on_window,
}
