//! Keeps a total for each key, and a broadcast map. A broadcast record can have every key visited.

use weir_sdk::{Context, ListState, MapState, Result, Row, TimeDomain, Timer, Timestamp, ValueState};

#[derive(Row)]
struct Command<'a> {
    op: &'a str,
    n: Option<i64>,
}

#[derive(Row)]
struct Answer<'a> {
    key: &'a str,
    answer: String,
}

const TOTAL: ValueState<i64> = ValueState::new("total");
const SHARED: MapState<String, i64> = MapState::broadcast("shared");
const RESTORES: ListState<i64> = ListState::split("restores");

fn say(ctx: &Context, answer: String) -> Result<()> {
    ctx.emit(Answer { key: ctx.key(), answer })
}

fn process(ctx: &Context, command: Command) -> Result<()> {
    let n = command.n.unwrap_or(0);
    match command.op {
        "add" => TOTAL.set(ctx, TOTAL.get(ctx)?.unwrap_or(0) + n),
        "share" => SHARED.put(ctx, "n", n),
        "shared" => say(ctx, format!("{:?}", SHARED.get(ctx, "n")?)),
        "timer" => ctx.register_timer(TimeDomain::Event, Timestamp(n)),
        _ => ctx.visit_keys(&TOTAL),
    }
}

fn visit(ctx: &Context, command: Command) -> Result<()> {
    let total = if command.op == "reset" { TOTAL.take(ctx)? } else { TOTAL.get(ctx)? };
    say(ctx, format!("{} {total:?} {:?}", command.op, SHARED.get(ctx, "n")?))
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    say(ctx, format!("timer {}", timer.time.millis()))
}

fn on_restore(ctx: &Context) -> Result<()> {
    RESTORES.push(ctx, ctx.task().into())
}

fn on_finish(ctx: &Context) -> Result<()> {
    say(ctx, format!("finished after {} restores", RESTORES.get(ctx)?.len()))
}

weir_sdk::operator! {
    inputs: { commands: process },
    broadcast: { control: process => visit },
    outputs: { answers: Answer<'_> },
    states: [TOTAL, SHARED, RESTORES],
    on_timer: on_timer,
    on_restore: on_restore,
    on_finish: on_finish,
}
