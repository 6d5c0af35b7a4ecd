//! Does one state operation for each record and little else, for benchmarks. Its rows are commands, so it can be chained.

use weir_sdk::{Context, ListState, MapState, Result, Row, TimeDomain, Timer, Timestamp, ValueState, bail};

#[derive(Row)]
struct Command<'a> {
    op: &'a str,
    n: i64,
    text: Option<&'a str>,
}

#[derive(Row)]
struct Answer<'a> {
    k: &'a str,
    op: &'a str,
    n: i64,
}

const COUNT: ValueState<i64> = ValueState::new("count");
const TEXT: ValueState<String> = ValueState::new("text");
const LIST: ListState<i64> = ListState::new("list");
const MAP: MapState<i64, i64> = MapState::new("map");

fn process(ctx: &Context, Command { op, n, text }: Command) -> Result<()> {
    let answer = match op {
        "append" => return LIST.push(ctx, n),
        "put" => return MAP.put(ctx, &n, n),
        "timer" => return ctx.register_timer(TimeDomain::Event, Timestamp(n)),
        "get" => MAP.get(ctx, &n)?.unwrap_or(-1),
        "sum-list" => LIST.iter(ctx)?.sum::<Result<_>>()?,
        "sum-map" => MAP.iter(ctx)?.map(|entry| Ok(entry?.1)).sum::<Result<_>>()?,
        "count" => {
            let count = COUNT.get(ctx)?.unwrap_or(0) + 1;
            COUNT.set(ctx, count)?;
            count
        }
        "replace" => {
            let old_length = TEXT.get(ctx)?.map_or(0, |old| old.len());
            TEXT.set(ctx, text.unwrap_or_default().to_owned())?;
            old_length.try_into()?
        }
        _ => bail!("{op} is no operation"),
    };
    ctx.emit(Answer { k: ctx.key(), op, n: answer })
}

fn on_timer(ctx: &Context, timer: Timer) -> Result<()> {
    ctx.emit(Answer { k: ctx.key(), op: "timer", n: timer.time.millis() })
}

weir_sdk::operator! {
    inputs: { commands: process },
    outputs: { answers: Answer<'_> },
    states: [COUNT, TEXT, LIST, MAP],
    on_timer: on_timer,
}
