//! A stage for pipelines of any shape. Each row that it emits depends on the order of all its key's records so far.

use weir_sdk::{Context, Result, Row, ValueState, bail};

#[derive(Row)]
struct Item {
    n: i64,
    trace: Option<i64>,
}

#[derive(Row)]
struct Relayed {
    n: i64,
    bucket: i64,
    trace: u64,
}

const TRACE: ValueState<i64> = ValueState::new("trace");

fn relay(ctx: &Context, item: Item) -> Result<()> {
    if ctx.config("fail-on")? == Some(item.n) {
        bail!("{} is not allowed", item.n);
    }
    let trace = (TRACE.get(ctx)?.unwrap_or(0) * 31 + item.n + item.trace.unwrap_or(0)) % 1_000_003;
    TRACE.set(ctx, trace)?;
    let bucket = item.n % ctx.config("buckets")?.unwrap_or(7);
    // A row that cannot be written must leave no part of itself among the others.
    assert!(ctx.emit(Relayed { n: item.n, bucket, trace: u64::MAX }).is_err());
    let row = || Relayed { n: item.n, bucket, trace: trace.unsigned_abs() };
    (0..ctx.config("copies")?.unwrap_or(1)).try_for_each(|_: u32| ctx.emit(row()))
}

fn absorb(ctx: &Context, item: Item) -> Result<()> {
    if ctx.config("both")?.unwrap_or(false) { relay(ctx, item) } else { Ok(()) }
}

weir_sdk::operator! {
    inputs: { left: relay, right: absorb },
    outputs: { relayed: Relayed },
    states: [TRACE],
}
