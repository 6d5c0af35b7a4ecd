//! Holds records back and releases them in bursts. It has no key, so each task has one buffer, in split list state.
//!
//! When the parallelism changes, the host deals the buffered records among the new tasks.

use weir_sdk::{Context, ListState, Result, Row};

#[derive(Row)]
struct Txn {
    id: i64,
    amount: i64,
}

const BUFFER: ListState<Txn> = ListState::split("buffer");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    BUFFER.push(ctx, txn)?;
    if BUFFER.iter(ctx)?.count() >= ctx.config("size")?.unwrap_or(16) { flush(ctx) } else { Ok(()) }
}

fn flush(ctx: &Context) -> Result<()> {
    BUFFER.take(ctx)?.into_iter().try_for_each(|txn| ctx.emit(txn))
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { released: Txn },
    states: [BUFFER],
    on_finish: flush,
}
