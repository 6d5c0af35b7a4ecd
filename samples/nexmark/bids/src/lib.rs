//! Picks the bids out of the events. It has no key, as no field is in every kind of event.

use weir_sdk::{Context, Result, Row, bail};

#[derive(Row)]
struct Event {
    #[row(name = "bid.auction")]
    auction: Option<i64>,
    #[row(name = "bid.bidder")]
    bidder: Option<i64>,
    #[row(name = "bid.price")]
    price: Option<i64>,
}

#[derive(Row)]
struct Bid {
    auction: i64,
    bidder: i64,
    price: i64,
}

fn process(ctx: &Context, event: Event) -> Result<()> {
    match (event.auction, event.bidder, event.price) {
        (Some(auction), Some(bidder), Some(price)) => ctx.emit(Bid { auction, bidder, price }),
        (None, None, None) => Ok(()),
        _ => bail!("a bid needs an auction, a bidder and a price"),
    }
}

weir_sdk::operator! {
    inputs: { events: process },
    outputs: { bids: Bid },
}
