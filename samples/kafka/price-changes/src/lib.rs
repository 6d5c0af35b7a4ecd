//! How each product's price changes, from one compacted Kafka topic to another.

use weir_sdk::{Context, Result, Row, Timestamp, ValueState, bail};

#[derive(Row)]
struct Listing {
    /// A tombstone has none.
    cents: Option<i64>,
    #[row(name = "@time")]
    time: Timestamp,
    #[row(name = "@tombstone")]
    is_withdrawn: bool,
}

#[derive(Row)]
struct Change<'a> {
    product: &'a str,
    was: Option<i64>,
    now: Option<i64>,
    time: Timestamp,
    withdrawn: bool,
}

const CENTS: ValueState<i64> = ValueState::new("cents");

fn process(ctx: &Context, listing: Listing) -> Result<()> {
    let (was, now) = (CENTS.get(ctx)?, listing.cents);
    match now {
        _ if listing.is_withdrawn => CENTS.clear(ctx)?,
        Some(cents) => CENTS.set(ctx, cents)?,
        None => bail!("a listing needs `cents`"),
    }
    if was == now {
        return Ok(());
    }
    ctx.emit(Change { product: ctx.key(), was, now, time: listing.time, withdrawn: listing.is_withdrawn })
}

weir_sdk::operator! {
    inputs: { prices: process },
    outputs: { changes: Change<'_> },
    states: [CENTS],
}
