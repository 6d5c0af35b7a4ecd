//! What each account has spent at each merchant, in map state.

use weir_sdk::{Context, MapState, Result, Row};

#[derive(Row)]
struct Txn<'a> {
    merchant: &'a str,
    amount: i64,
}

#[derive(Row)]
struct Spend<'a> {
    account: &'a str,
    merchant: &'a str,
    total: i64,
}

const SPEND: MapState<String, i64> = MapState::new("spend");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    let total = SPEND.get(ctx, txn.merchant)?.unwrap_or(0) + txn.amount;
    SPEND.put(ctx, txn.merchant, total)?;
    ctx.emit(Spend { account: ctx.key(), merchant: txn.merchant, total })
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { totals: Spend<'_> },
    states: [SPEND],
}
