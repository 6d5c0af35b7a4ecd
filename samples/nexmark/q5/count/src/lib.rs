//! Counts an auction's bids in a window, from the bids themselves or from the counts of shorter windows.

use weir_sdk::{Context, ReducingState, Result, Row, Window};

#[derive(Row)]
struct Bids {
    /// A single bid has none.
    count: Option<i64>,
}

#[derive(Row)]
struct Count {
    end: i64,
    auction: i64,
    count: i64,
}

const COUNT: ReducingState<i64> = ReducingState::new("count", |so_far, more| so_far + more);

fn process(ctx: &Context, bids: Bids) -> Result<()> {
    COUNT.add(ctx, bids.count.unwrap_or(1))
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    ctx.emit(Count { end: window.end.millis(), auction: ctx.key().parse()?, count: COUNT.get(ctx)?.unwrap_or(0) })
}

weir_sdk::operator! {
    inputs: { bids: process },
    outputs: { counts: Count },
    states: [COUNT],
    on_window: on_window,
}
