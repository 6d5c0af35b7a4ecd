//! Each account's bursts of activity, with value state and a timer that every transaction moves.
//!
//! It expects each account's transactions in time order. Session windows do not.

use std::time::Duration;

use weir_sdk::TimeDomain::Event;
use weir_sdk::{Context, Result, Row, Timer, Timestamp, ValueState};

const GAP: Duration = Duration::from_secs(30);

#[derive(Row)]
struct Txn {
    amount: i64,
}

#[derive(Row)]
struct Session {
    start: Timestamp,
    end: Timestamp,
    count: i64,
    total: i64,
}

#[derive(Row)]
struct Closed<'a> {
    account: &'a str,
    start: i64,
    end: i64,
    count: i64,
    total: i64,
}

const SESSION: ValueState<Session> = ValueState::new("session");

fn process(ctx: &Context, txn: Txn) -> Result<()> {
    let time = ctx.time()?;
    let mut session = Session { start: time, end: time, count: 1, total: txn.amount };
    if let Some(open) = SESSION.get(ctx)? {
        ctx.delete_timer(Event, open.end + GAP)?;
        // The watermark trails the records, so the gap may be over before its timer has fired.
        if time > open.end + GAP {
            close(ctx, open)?;
        } else {
            session = Session { start: open.start, end: time, count: open.count + 1, total: open.total + txn.amount };
        }
    }
    SESSION.set(ctx, session)?;
    ctx.register_timer(Event, time + GAP)
}

fn on_timer(ctx: &Context, _: Timer) -> Result<()> {
    SESSION.take(ctx)?.map_or(Ok(()), |session| close(ctx, session))
}

fn close(ctx: &Context, Session { start, end, count, total }: Session) -> Result<()> {
    ctx.emit(Closed { account: ctx.key(), start: start.millis(), end: end.millis(), count, total })
}

weir_sdk::operator! {
    inputs: { txns: process },
    outputs: { sessions: Closed<'_> },
    states: [SESSION],
    on_timer: on_timer,
}
