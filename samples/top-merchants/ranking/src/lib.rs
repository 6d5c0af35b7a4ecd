//! The second stage: buffers the totals of one window, and emits the highest.

use weir_sdk::{Context, ListState, Result, Row, Timestamp, Window};

#[derive(Row)]
struct Total {
    merchant: String,
    total: i64,
}

#[derive(Row)]
struct Ranked {
    end: Timestamp,
    rank: i64,
    merchant: String,
    total: i64,
}

const TOTALS: ListState<Total> = ListState::new("totals");

fn process(ctx: &Context, total: Total) -> Result<()> {
    TOTALS.push(ctx, total)
}

fn on_window(ctx: &Context, window: Window) -> Result<()> {
    let mut totals = TOTALS.get(ctx)?;
    totals.sort_unstable_by(|a, b| b.total.cmp(&a.total).then_with(|| a.merchant.cmp(&b.merchant)));
    let mut top = (1..=ctx.config("top")?.unwrap_or(10)).zip(totals);
    top.try_for_each(|(rank, Total { merchant, total })| ctx.emit(Ranked { end: window.end, rank, merchant, total }))
}

weir_sdk::operator! {
    inputs: { totals: process },
    outputs: { top: Ranked },
    states: [TOTALS],
    on_window: on_window,
}
