//! The lower median of each account's amounts in each minute, with list state and a timer for each minute.

use std::time::Duration;

use weir_sdk::{Context, ListState, Result, Row, TimeDomain, Timer, Timestamp};

const MINUTE: Duration = Duration::from_mins(1);

#[derive(Row)]
struct Txn {
    amount: i64,
}

#[derive(Row)]
struct Buffered {
    time: Timestamp,
    amount: i64,
}

#[derive(Row)]
struct Median<'a> {
    account: &'a str,
    start: i64,
    count: i64,
    median: i64,
}

const BUFFERED: ListState<Buffered> = ListState::new("buffered");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    let time = ctx.time()?;
    BUFFERED.push(ctx, Buffered { time, amount: txn.amount })?;
    ctx.register_timer(TimeDomain::Event, time.floor(MINUTE) + MINUTE - Duration::from_millis(1))
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    let (mut due, later): (Vec<_>, Vec<_>) = BUFFERED.get(ctx)?.into_iter().partition(|entry| entry.time <= timer.time);
    BUFFERED.set(ctx, later)?;
    due.sort_unstable_by_key(|entry| entry.amount);
    let (start, median) = (timer.time.floor(MINUTE).millis(), due[(due.len() - 1) / 2].amount);
    ctx.emit(Median { account: ctx.key(), start, count: due.len() as i64, median })
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { medians: Median<'_> },
    states: [BUFFERED],
    on_timer: on_timer,
}
