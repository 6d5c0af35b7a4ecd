//! Passes on the first transaction with each id. A TTL forgets an id after an hour.

use std::time::Duration;

use weir_sdk::{Context, Result, Row, Ttl, ValueState};

#[derive(Row)]
struct Txn {
    id: i64,
    amount: i64,
}

const SEEN: ValueState<bool> = ValueState::new("seen").with_ttl(Ttl::new(Duration::from_hours(1)));

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    if SEEN.get(ctx)?.is_some() {
        return Ok(());
    }
    SEEN.set(ctx, true)?;
    ctx.emit(txn)
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { unique: Txn },
    states: [SEEN],
}
