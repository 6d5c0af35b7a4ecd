//! Counts each key's records over two inputs, for benchmarks.

use weir_sdk::{Context, Result, Row, ValueState};

#[derive(Row)]
struct Item;

#[derive(Row)]
struct Counted<'a> {
    k: &'a str,
    n: i64,
}

const COUNT: ValueState<i64> = ValueState::new("count");

fn process(ctx: &Context, _: Item) -> Result<()> {
    let n = COUNT.get(ctx)?.unwrap_or(0) + 1;
    COUNT.set(ctx, n)?;
    ctx.emit(Counted { k: ctx.key(), n })
}

weir_sdk::operator! {
    inputs: { left: process, right: process },
    outputs: { counts: Counted<'_> },
    states: [COUNT],
}
