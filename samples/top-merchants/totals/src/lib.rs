//! The first stage: what each merchant has taken in each sliding window.

use weir_sdk::{Context, ReducingState, Result, Row, Timestamp, Window};

#[derive(Row)]
struct Txn {
    amount: i64,
}

#[derive(Row)]
struct Total<'a> {
    end: Timestamp,
    merchant: &'a str,
    total: i64,
}

const TOTAL: ReducingState<i64> = ReducingState::new("total", |so_far, more| so_far + more);

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    TOTAL.add(ctx, txn.amount)
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    ctx.emit(Total { end: window.end, merchant: ctx.key(), total: TOTAL.get(ctx)?.unwrap_or(0) })
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { totals: Total<'_> },
    states: [TOTAL],
    on_window: on_window,
}
