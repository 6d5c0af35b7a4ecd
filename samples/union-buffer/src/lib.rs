//! Holds records back and releases them in bursts, with each task's buffer in union list state.
//!
//! After a restore every task has all the buffered records, and chooses its own.

use weir_sdk::{Context, ListState, Result, Row};

#[derive(Row)]
struct Txn {
    id: i64,
    amount: i64,
}

const BUFFER: ListState<Txn> = ListState::union("buffer");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    BUFFER.push(ctx, txn)?;
    if BUFFER.iter(ctx)?.count() >= ctx.config("size")?.unwrap_or(16) { flush(ctx) } else { Ok(()) }
}

fn flush(ctx: &Context) -> Result<()> {
    BUFFER.take(ctx)?.into_iter().try_for_each(|txn| ctx.emit(txn))
}

fn keep_own_share(ctx: &Context) -> Result<()> {
    let is_own = |txn: &Txn| txn.id.rem_euclid(ctx.parallelism().into()) == i64::from(ctx.task());
    BUFFER.set(ctx, BUFFER.get(ctx)?.into_iter().filter(is_own))
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { released: Txn },
    states: [BUFFER],
    on_restore: keep_own_share,
    on_finish: flush,
}
