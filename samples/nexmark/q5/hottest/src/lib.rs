//! Keeps the auction with the most bids in a window. Of equals, the lowest id wins.

use std::cmp::{Reverse, min_by_key};

use weir_sdk::{Context, ReducingState, Result, Row, Window};

#[derive(Row)]
struct Count {
    end: i64,
    auction: i64,
    count: i64,
}

const HOTTEST: ReducingState<Count> =
    ReducingState::new("hottest", |a, b| min_by_key(a, b, |row| (Reverse(row.count), row.auction)));

fn process(ctx: &Context, count: Count) -> Result<()> {
    HOTTEST.add(ctx, count)
}

fn on_window(ctx: &Context, _: Window) -> Result<()> {
    HOTTEST.get(ctx)?.map_or(Ok(()), |hottest| ctx.emit(hottest))
}

weir_sdk::operator! {
    inputs: { counts: process },
    outputs: { hot: Count },
    states: [HOTTEST],
    on_window: on_window,
}
