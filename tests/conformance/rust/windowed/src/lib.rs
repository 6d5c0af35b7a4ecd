//! Sums up each window's readings with every kind of state that sessions can merge.

#[path = "../../mean.rs"]
mod mean;

use mean::Mean;
use weir_sdk::{AggregatingState, Context, ListState, ReducingState, Result, Row, Timestamp, Window};

#[derive(Row)]
struct Reading {
    n: i64,
}

#[derive(Row)]
struct Summary<'a> {
    key: &'a str,
    start: Timestamp,
    end: Timestamp,
    highest: Option<i64>,
    mean: Option<i64>,
    count: i64,
}

const HIGHEST: ReducingState<i64> = ReducingState::new("highest", i64::max);
const MEAN: AggregatingState<Mean> = AggregatingState::new("mean");
const SEEN: ListState<i64> = ListState::new("seen");

fn process(ctx: &Context, reading: Reading) -> Result<()> {
    HIGHEST.add(ctx, reading.n)?;
    MEAN.add(ctx, reading.n)?;
    SEEN.push(ctx, reading.n)
}

fn on_window(ctx: &Context, Window { start, end }: Window) -> Result<()> {
    let count = SEEN.get(ctx)?.len() as i64;
    ctx.emit(Summary { key: ctx.key(), start, end, highest: HIGHEST.get(ctx)?, mean: MEAN.get(ctx)?, count })
}

weir_sdk::operator! {
    inputs: { readings: process },
    outputs: { summaries: Summary<'_> },
    states: [HIGHEST, MEAN, SEEN],
    on_window: on_window,
}
