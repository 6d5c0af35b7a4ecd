//! Counts the bids of a bidder's session.

use weir_sdk::{Context, ReducingState, Result, Row, Window};

#[derive(Row)]
struct Bid {}

#[derive(Row)]
struct Session {
    bidder: i64,
    start: i64,
    end: i64,
    count: i64,
}

const COUNT: ReducingState<i64> = ReducingState::new("count", |so_far, more| so_far + more);

fn process(ctx: &Context, _: Bid) -> Result<()> {
    COUNT.add(ctx, 1)
}

fn on_window(ctx: &Context, Window { start, end }: Window) -> Result<()> {
    let count = COUNT.get(ctx)?.unwrap_or(0);
    ctx.emit(Session { bidder: ctx.key().parse()?, start: start.millis(), end: end.millis(), count })
}

weir_sdk::operator! {
    inputs: { bids: process },
    outputs: { sessions: Session },
    states: [COUNT],
    on_window: on_window,
}
