//! Keeps the highest bid of a window. Of equals, the lowest auction wins, and then the lowest bidder.

use std::cmp::{Reverse, min_by_key};

use weir_sdk::{Context, ReducingState, Result, Row, Window};

#[derive(Row)]
struct Bid {
    auction: i64,
    bidder: i64,
    price: i64,
}

#[derive(Row)]
struct Highest {
    end: i64,
    auction: i64,
    bidder: i64,
    price: i64,
}

const HIGHEST: ReducingState<Bid> =
    ReducingState::new("highest", |a, b| min_by_key(a, b, |bid| (Reverse(bid.price), bid.auction, bid.bidder)));

fn process(ctx: &Context, bid: Bid) -> Result<()> {
    HIGHEST.add(ctx, bid)
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    let Some(Bid { auction, bidder, price }) = HIGHEST.get(ctx)? else { return Ok(()) };
    ctx.emit(Highest { end: window.end.millis(), auction, bidder, price })
}

weir_sdk::operator! {
    inputs: { bids: process },
    outputs: { highest: Highest },
    states: [HIGHEST],
    on_window: on_window,
}
