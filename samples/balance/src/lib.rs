//! The running balance of each account, in value state.

use weir_sdk::{Context, Result, Row, ValueState};

#[derive(Row)]
struct Txn {
    amount: i64,
}

#[derive(Row)]
struct Update<'a> {
    account: &'a str,
    balance: i64,
}

const BALANCE: ValueState<i64> = ValueState::new("balance");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    let balance = BALANCE.get(ctx)?.unwrap_or(0) + txn.amount;
    BALANCE.set(ctx, balance)?;
    ctx.emit(Update { account: ctx.key(), balance })
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { balances: Update<'_> },
    states: [BALANCE],
}
