//! Joins each order with its payment, and reports an order that is not paid in time.
//!
//! The two inputs arrive in no fixed order. So both are only stored, and timers act on them in event-time order.

use std::time::Duration;

use weir_sdk::TimeDomain::Event;
use weir_sdk::{Context, Decimal, MapState, Result, Row, Timer, Timestamp, ValueState};

#[derive(Row)]
struct Order {
    total: Decimal,
}

#[derive(Row)]
struct Payment {
    amount: Decimal,
}

#[derive(Row)]
struct Open {
    total: Decimal,
    placed: Timestamp,
    deadline: Timestamp,
}

#[derive(Row)]
struct Paid<'a> {
    order: &'a str,
    total: Decimal,
    amount: Decimal,
    time: Timestamp,
}

#[derive(Row)]
struct Unpaid<'a> {
    order: &'a str,
    total: Decimal,
    deadline: Timestamp,
}

#[derive(Row)]
struct Unexpected<'a> {
    order: &'a str,
    amount: Decimal,
    time: Timestamp,
}

const OPEN: ValueState<Open> = ValueState::new("open");
const PAYMENTS: MapState<Timestamp, Decimal> = MapState::new("payments");

fn on_order(ctx: &Context, order: Order) -> Result<()> {
    let placed = ctx.time()?;
    let deadline = placed + Duration::from_mins(ctx.config("timeout-minutes")?.unwrap_or(30));
    OPEN.set(ctx, Open { total: order.total, placed, deadline })?;
    ctx.register_timer(Event, deadline)
}

fn on_payment(ctx: &Context, payment: Payment) -> Result<()> {
    let time = ctx.time()?;
    PAYMENTS.put(ctx, &time, PAYMENTS.get(ctx, &time)?.unwrap_or_default() + payment.amount)?;
    ctx.register_timer(Event, time)
}

fn on_timer(ctx: &Context, Timer { time, .. }: Timer) -> Result<()> {
    let order = ctx.key();
    let payment = PAYMENTS.get(ctx, &time)?;
    PAYMENTS.remove(ctx, &time)?;
    match (OPEN.get(ctx)?.filter(|open| open.placed <= time), payment) {
        (Some(Open { total, .. }), Some(amount)) => ctx.emit(Paid { order, total, amount, time })?,
        (Some(Open { total, deadline, .. }), None) if deadline == time => {
            ctx.emit(Unpaid { order, total, deadline })?
        }
        (None, Some(amount)) => return ctx.emit(Unexpected { order, amount, time }),
        (_, None) => return Ok(()),
    }
    OPEN.clear(ctx)
}

weir_sdk::operator! {
    inputs: { orders: on_order, payments: on_payment },
    outputs: { paid: Paid<'_>, unpaid: Unpaid<'_>, unexpected: Unexpected<'_> },
    states: [OPEN, PAYMENTS],
    on_timer: on_timer,
}
